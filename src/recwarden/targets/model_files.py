"""The files that a target's TOML file names."""

import hashlib
from pathlib import Path

from recwarden.errors import RecwardenError


def beside(toml: Path, name: object) -> Path:
    """A relative path starts from the TOML file, so that it means the same from any working directory."""
    return toml.absolute().parent / Path(str(name)).expanduser()


def content_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise RecwardenError(f"cannot read {path}: {error.strerror}") from None
