"""Text files, in the one form that DuckDB is given."""

import codecs
import gzip
import tempfile
import zlib
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from recwarden.errors import RecwardenError

SAMPLE_ROWS = 1000
"""A file's layout and columns are worked out from this many of its first rows."""


@dataclass(frozen=True)
class Text:
    """A copy of the file `name`: uncompressed UTF-8 in which every line ends with a line feed."""

    name: str
    path: Path
    lines: int
    has_quotes: bool

    def open(self) -> TextIO:
        return self.path.open(encoding="utf-8", newline="\n")

    def head(self) -> list[str]:
        with self.open() as lines:
            return list(islice(lines, SAMPLE_ROWS))


def copy_text(path: Path, encoding: str, folder: Path) -> Text:
    """DuckDB needs a download for most encodings and miscounts mixed line ends, so Python does the decoding."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    lines, has_quotes, is_blank, block = 0, False, True, ""
    try:
        with (
            opener(path, "rt", encoding=codec) as original,
            tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="\n", dir=folder, delete=False) as copy,
        ):
            for block in iter(lambda: original.read(1 << 20), ""):
                copy.write(block)
                lines += block.count("\n")
                has_quotes = has_quotes or '"' in block
                is_blank = is_blank and block.isspace()
            if not block.endswith("\n"):
                lines += copy.write("\n")
    except UnicodeError:
        raise RecwardenError(
            f"{path.name} is not {encoding} text: name its encoding with --encoding, such as latin-1 or utf-16"
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise RecwardenError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if is_blank:
        raise RecwardenError(f"{path.name} is empty")
    return Text(path.name, Path(copy.name), lines, has_quotes)
