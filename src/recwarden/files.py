"""How recwarden's own files are written and read: atomically, for their owner only, and with a format number."""

import hashlib
import json
import os
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from recwarden.errors import RecwardenError


def make_private_folder(folder: Path) -> None:
    """Create `folder` if need be, and close it to everyone but its owner."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)


def write_atomically(path: Path, content: bytes) -> None:
    """Leave either the old file or the whole new one at `path`, whenever the process dies."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as draft:
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)


def write_json(path: Path, document: dict[str, Any], *, version: int) -> None:
    text = json.dumps({"format": version, **document}, indent=1, ensure_ascii=False, allow_nan=False)
    write_atomically(path, f"{text}\n".encode())


def read_json(path: Path, *, version: int) -> dict[str, Any]:
    """Read what `write_json` wrote, less its format number."""
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise RecwardenError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise RecwardenError(f"{path} is damaged: {error}") from None
    if not isinstance(document, dict) or "format" not in document:
        raise RecwardenError(f"{path} was not written by recwarden")
    check_format(path, document.pop("format"), version)
    return document


def check_format(path: Path, found: object, version: int) -> None:
    if found != version:
        advice = ": upgrade recwarden" if isinstance(found, int) and found > version else ""
        raise RecwardenError(f"{path} has format {found}, and this release reads format {version}{advice}")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise RecwardenError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise RecwardenError(f"{path} is not valid TOML: {error}") from None


def digest(settings: object) -> str:
    """A short, stable name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
