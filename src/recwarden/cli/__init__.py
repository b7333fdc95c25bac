"""The `recwarden` command. Each public module of this package is a subcommand, and defines `command`.

A command imports what it needs when it runs, so that `--help` stays quick.
"""

import pkgutil
from importlib import import_module
from typing import Any

import click


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in self.list_commands(ctx) else None

    def invoke(self, ctx: click.Context) -> Any:
        from recwarden.errors import RecwardenError

        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (RecwardenError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="recwarden")
def main() -> None:
    """Measure how cheaply your sequential recommender can be copied through its top-k API, and guard it."""
