"""`recwarden serve`."""

import re
from pathlib import Path

import click

from recwarden.cli._settings import FOLDER, filter_seen_option
from recwarden.cli._target_options import trust_pickle_option


@click.command()
@click.argument("folder", metavar="MODEL_DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--host", default="127.0.0.1", show_default=True, help="The server asks for no credentials.")
@click.option("--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 takes a free one.")
@click.option("--name", default="recommender", show_default=True, help="The model's name in V2 addresses.")
@filter_seen_option
@trust_pickle_option
@click.option("--device", default="cpu", show_default=True, help="Where the model runs, such as cuda.")
@click.option("--guard", type=FOLDER, metavar="DIR", help="A guard folder, to run in the same process.")
def command(
    folder: Path,
    host: str,
    port: int,
    name: str,
    filter_seen: bool,
    trust_pickle: bool,
    device: str,
    guard: Path | None,
) -> None:
    """Serve a model folder as plain JSON and as Open Inference Protocol V2.

    Requests that arrive together share one pass through the model.
    """
    from recwarden.asgi import listen, run
    from recwarden.models.recommender import load
    from recwarden.serving.app import make_app

    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name):
        raise click.BadParameter("use letters, digits, '_', '.' and '-'", param_hint="--name")
    model = load(folder, device=device, trust_code=trust_pickle)
    model.filter_seen |= filter_seen
    app = make_app(model.catalogue, model.top_k, name)
    if guard:
        from recwarden.guard.middleware import GuardMiddleware

        app = GuardMiddleware(app, guard)
    listener, address = listen(host, port)
    with listener:
        click.echo(f"Serving {address}/recommend and {address}/v2/models/{name}/infer")
        if not run(app, listener):
            raise SystemExit(1)
