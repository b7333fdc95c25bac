"""What the cells of studies share: folders that are made once, by whichever process needs them first."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from recwarden.files import make_private_folder


@dataclass(frozen=True)
class Store:
    path: Path

    def place(self, kind: str, key: str) -> Path:
        """Where a folder lies once it is whole."""
        return self.path / kind / key

    def shared(self, kind: str, key: str, make: Callable[[Path], object]) -> Path:
        """The folder `kind/key`. If it is missing, one process has `make` fill it while the others wait."""
        folder = self.place(kind, key)
        if folder.exists():
            return folder
        make_private_folder(folder.parent)
        with FileLock(folder.with_name(f".{key}.lock"), mode=0o600):
            if not folder.exists():
                draft = folder.with_name(f".{key}.draft")
                if draft.exists():
                    shutil.rmtree(draft)
                make_private_folder(draft)
                make(draft)
                draft.replace(folder)
        return folder
