"""From what the user names after `--target` to a `Target`."""

from pathlib import Path
from typing import Any, cast

from recwarden.data.catalogue import Catalogue
from recwarden.errors import RecwardenError
from recwarden.files import read_toml
from recwarden.plugins import is_file_reference, load_from_file
from recwarden.targets.base import Target
from recwarden.targets.function import FunctionTarget, Recommend, owners_code
from recwarden.targets.items import read_items
from recwarden.targets.model_files import beside

_KINDS = "function", "onnx", "http", "recbole", "rectools"
_PICKLES = ".pth", ".pt", ".pkl", ".pickle", ".ckpt"


def open_target(
    spec: str | Path | Recommend | Target,
    catalogue: Catalogue,
    *,
    trust_pickle: bool = False,
    filter_seen: bool = False,
    device: str = "cpu",
) -> Target:
    """Open a model folder, `file.py:function`, a TOML file or a callable. The caller closes the target.

    `catalogue` is the log's. A target with an item list of its own has that as its catalogue instead.
    `filter_seen` keeps a history's items out of its list where recwarden runs the model. A function or a server
    decides that for itself.
    """
    if isinstance(spec, Target):
        return spec
    if type(spec).__module__ == "recwarden.models.recommender":  # Told so, since importing it brings torch.
        from recwarden.targets.local import LocalTarget

        return LocalTarget(cast(Any, spec), filter_seen=filter_seen)
    if callable(spec):
        return FunctionTarget(spec, catalogue)
    if is_file_reference(str(spec)):
        return _open_function(str(spec), catalogue)
    path = Path(spec).expanduser()
    if path.is_dir():
        from recwarden.models.recommender import load
        from recwarden.targets.local import LocalTarget

        return LocalTarget(load(path, device=device, trust_code=trust_pickle), filter_seen=filter_seen)
    if path.suffix.lower() != ".toml":
        raise RecwardenError(_advice(str(spec)))
    return _open_described(path, catalogue, trust_pickle=trust_pickle, filter_seen=filter_seen)


def _open_described(path: Path, catalogue: Catalogue, *, trust_pickle: bool, filter_seen: bool) -> Target:
    table = read_toml(path)
    kind = str(table.pop("kind", "")).lower()
    if kind not in _KINDS:
        raise RecwardenError(f"{path}: set kind to one of {', '.join(_KINDS)}")
    if kind == "onnx":
        from recwarden.targets.onnx import open_onnx

        return open_onnx(table, path, catalogue, filter_seen=filter_seen)
    if kind in ("recbole", "rectools"):
        from recwarden.targets.bridges.target import open_bridge

        return open_bridge(kind, table, path, trust_pickle=trust_pickle, filter_seen=filter_seen)
    if "items" in table:
        catalogue = Catalogue(tuple(sorted(read_items(beside(path, table.pop("items"))))))
    if kind == "http":
        from recwarden.targets.http import open_http

        return open_http(table, catalogue)
    return _open_function(str(beside(path, _function_reference(table, path))), catalogue)


def _function_reference(table: dict[str, Any], path: Path) -> str:
    if table.keys() != {"function"} or not is_file_reference(reference := str(table["function"])):
        raise RecwardenError(f'{path}: a function target takes function = "file.py:name", and optionally items')
    return reference


def _open_function(reference: str, catalogue: Catalogue) -> Target:
    with owners_code(f"loading {reference}"):
        function = load_from_file(reference)
    if not callable(function):
        raise RecwardenError(f"{reference} is not a function")
    return FunctionTarget(function, catalogue)


def _advice(spec: str) -> str:
    suffix = Path(spec).suffix.lower()
    if "://" in spec:
        return 'to audit a server, give a TOML file with kind = "http" and its address: see docs/http.md'
    if suffix == ".py":
        return f"name the function too, as in {spec}:recommend"
    if suffix == ".onnx" or suffix in _PICKLES:
        return f"{spec} needs a TOML file that describes it: see docs/targets.md"
    return f"{spec} is no model folder, file.py:function or TOML file"
