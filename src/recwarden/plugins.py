"""Finding a component by its registered name, or as `file.py:name` in the user's own file."""

import hashlib
import importlib.util
import sys
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from recwarden.errors import RecwardenError
from recwarden.files import digest


def is_file_reference(name: str) -> bool:
    return name.rpartition(":")[0].endswith(".py")


def anchored(settings: Any, folder: Path) -> Any:
    """`settings` with each `file.py:name` in it taken from `folder`."""
    if isinstance(settings, dict):
        return {name: anchored(value, folder) for name, value in settings.items()}
    if isinstance(settings, list):
        return [anchored(value, folder) for value in settings]
    return str(folder / settings) if isinstance(settings, str) and is_file_reference(settings) else settings


def short_name(name: str) -> str:
    """A component's name without its file."""
    return name.rpartition(":")[2]


def by_content(value: object) -> object:
    """Settings in which each path and `file.py:name` stands for the file's content, and not for where it lies."""
    if isinstance(value, dict):
        return {name: by_content(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [by_content(inner) for inner in value]
    if isinstance(value, str) and is_file_reference(value):
        file, _, name = value.rpartition(":")
        return [by_content(Path(file)), name]
    if isinstance(value, Path):
        if not value.is_file():
            raise RecwardenError(f"cannot read {value}: no such file")
        return _file_digest(value, value.stat().st_mtime_ns, value.stat().st_size)
    return value


@cache
def _file_digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def load_from_file(reference: str) -> Any:
    """Run the file of `file.py:name`, once per process, and return its `name`. It can import its neighbours."""
    file, _, name = reference.rpartition(":")
    path = Path(file).resolve()
    module_name = f"recwarden_plugin_{digest(str(path))}"
    if module_name not in sys.modules:
        spec = importlib.util.spec_from_file_location(module_name, path)
        if spec is None or spec.loader is None or not path.is_file():
            raise RecwardenError(f"no such Python file: {file}")
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        sys.modules[module_name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[module_name]
            raise
    if not hasattr(sys.modules[module_name], name):
        raise RecwardenError(f"{file} defines no {name!r}")
    return getattr(sys.modules[module_name], name)


def resolve(kind: str, name: str, registry: Mapping[str, str]) -> Any:
    """The `kind` of component called `name`. `registry` maps built-in names to `module:attribute`."""
    if is_file_reference(name):
        return load_from_file(name)
    if name not in registry:
        raise RecwardenError(f"unknown {kind} {name!r}: choose {', '.join(registry)}, or give file.py:Class")
    module, attribute = registry[name].split(":")
    return getattr(import_module(module), attribute)
