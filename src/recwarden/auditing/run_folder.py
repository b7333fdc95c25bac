"""The folder of one audit: private, used by one process at a time, and able to resume."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from recwarden.errors import RecwardenError, one_line_errors
from recwarden.files import make_private_folder, read_json, write_json
from recwarden.models.recommender import Recommender, is_model_folder, load
from recwarden.targets.transcript import Transcript

FORMAT = 1
_MANIFEST = "run.json"
_LOCK = ".lock"


@dataclass(frozen=True)
class RunFolder:
    path: Path
    device: str

    def model(self, name: str, make: Callable[[], Recommender]) -> Recommender:
        """The model stored as `name`, made first if need be."""
        if not is_model_folder(self.path / name):
            make().save(self.path / name)
        return self.load(name)

    def load(self, name: str) -> Recommender:
        # The manifest matched, so any architecture file here is one that the caller named.
        return load(self.path / name, device=self.device, trust_code=True)

    def stored[T](self, name: str, kind: type[T]) -> T | None:
        path = self._stage(name)
        if not path.exists():
            return None
        with one_line_errors(str(path)):
            return TypeAdapter(kind).validate_python(read_json(path, version=FORMAT))

    def store[T](self, name: str, result: T) -> T:
        write_json(self._stage(name), TypeAdapter(type(result)).dump_python(result, mode="json"), version=FORMAT)
        return result

    def transcript(self, name: str) -> closing[Transcript]:
        return closing(Transcript(self._transcript(name)))

    def has_transcript(self, name: str) -> bool:
        return self._transcript(name).exists()

    def forget_transcript(self, name: str) -> None:
        self._transcript(name).unlink()

    def _transcript(self, name: str) -> Path:
        return self.path / "transcripts" / f"{name}.sqlite"

    def _stage(self, name: str) -> Path:
        return self.path / "stages" / f"{name}.json"


@contextmanager
def open_run_folder(path: Path, identity: dict[str, Any], device: str) -> Iterator[RunFolder]:
    """Start or resume the run that `identity` describes. A folder that holds anything else is left untouched."""
    _refuse_other_content(path, identity)
    make_private_folder(path)
    try:
        lock = FileLock(path / _LOCK, mode=0o600).acquire(blocking=False)
    except Timeout:
        raise RecwardenError(f"another audit is running in {path}") from None
    with lock:
        _refuse_other_content(path, identity)
        if _changes(path, identity):
            shutil.rmtree(path / "copies", ignore_errors=True)
        write_json(path / _MANIFEST, identity, version=FORMAT)
        for part in ("stages", "transcripts", "copies"):
            make_private_folder(path / part)
        yield RunFolder(path, device)


def _changes(path: Path, identity: dict[str, Any]) -> list[str]:
    """The settings that differ from those of the run in `path`, if there is one."""
    found = read_json(path / _MANIFEST, version=FORMAT) if (path / _MANIFEST).exists() else identity
    return [name for name in identity if found.get(name) != identity[name]]


def _refuse_other_content(path: Path, identity: dict[str, Any]) -> None:
    """The copies' settings may change until a copy is scored, so that no paid call is lost."""
    if (path / _MANIFEST).exists():
        differing = _changes(path, identity)
        if differing and (differing != ["copies"] or any(path.glob("stages/*-leaked-*.json"))):
            raise RecwardenError(f"{path} holds a different run (other {', '.join(differing)}): choose another folder")
    elif path.is_file():
        raise RecwardenError(f"{path} is a file, not a folder")
    elif path.exists() and any(not entry.name.startswith((_LOCK, f".{_MANIFEST}.")) for entry in path.iterdir()):
        raise RecwardenError(f"{path} is not empty, and holds no audit: choose another folder")
