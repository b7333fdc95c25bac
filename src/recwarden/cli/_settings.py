"""Merging a `--config` file with the options that were typed."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

FOLDER = click.Path(file_okay=False, path_type=Path)
config_option = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="TOML settings. Options override it.",
)
device_option = click.option("--device", metavar="D", help="cpu, cuda or cuda:N.  [default: cpu]")
seed_option = click.option("--seed", type=int, metavar="N", help="[default: 0]")
filter_seen_option = click.option("--filter-seen", is_flag=True, help="Keep a history's own items out of its list.")


def typed(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user gave. The others take their defaults from the Python interface."""
    source = click.get_current_context().get_parameter_source
    return {name: value for name, value in options.items() if source(name) != ParameterSource.DEFAULT}


def read_config(path: Path | None) -> dict[str, Any]:
    """The file's tables, with the paths in it taken from the file's own folder."""
    from recwarden.defences.remedy import anchored_remedy
    from recwarden.errors import RecwardenError
    from recwarden.files import read_toml
    from recwarden.plugins import anchored

    if path is None:
        return {}
    config = read_toml(path)
    for name in ("log", "training", "copies", "options", "detection"):
        if not isinstance(config.get(name, {}), dict):
            raise RecwardenError(f"{path}: {name} is a table of settings, written [{name}]")
    if "out" in config:
        raise RecwardenError(f"{path}: give the folder with --out")
    for table, names in ((config, ("target", "twin", "reuse")), (config.get("log", {}), ("titles",))):
        table.update({name: str(path.parent / table[name]) for name in names if isinstance(table.get(name), str)})
    components = {name: config[name] for name in ("model", "attacks", "copies") if name in config}
    config.update(anchored(components, path.parent))
    if isinstance(given := config.get("defences"), str | list):
        remedies = [given] if isinstance(given, str) else given
        config["defences"] = [
            anchored_remedy(name, path.parent) if isinstance(name, str) else name for name in remedies
        ]
    return config
