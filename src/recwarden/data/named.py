"""The papers' data sets by name: downloaded from their publishers, preprocessed as in the papers, and cached."""

import ast
import csv
import gzip
import io
import os
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import BinaryIO
from urllib.request import urlopen

from filelock import FileLock
from platformdirs import user_cache_path

from recwarden.data.events import read_events
from recwarden.data.filters import active_items_then_users
from recwarden.data.options import LogOptions
from recwarden.errors import RecwardenError
from recwarden.files import write_atomically
from recwarden.progress import progress, say

Event = tuple[object, object, object]
"""A user, an item and a time. Events at the same time stay in the order given."""
_MIN_EVENTS = 5


def _movielens(file: BinaryIO) -> Iterable[Event]:
    with zipfile.ZipFile(file) as archive:
        rows = [line.split("::") for line in archive.read("ml-1m/ratings.dat").decode().splitlines()]
    # Many ratings share a second. The papers' code leaves those in the order of their item ids.
    return sorted(((user, item, time) for user, item, _, time in rows), key=lambda event: int(event[1]))


def _amazon(file: BinaryIO) -> Iterable[Event]:
    return ((user, item, time) for user, item, _, time in csv.reader(io.StringIO(file.read().decode())))


def _steam(file: BinaryIO) -> Iterator[Event]:
    """Despite the file's name, each line is a Python literal. Names may hold spaces, so users are numbered."""
    users: dict[str, int] = {}
    with gzip.open(file, "rt", encoding="utf-8") as lines, progress("Reading", os.fstat(file.fileno()).st_size) as done:
        read = 0
        for review in map(ast.literal_eval, lines):
            yield users.setdefault(review["username"], len(users)), review["product_id"], review["date"]
            done(file.tell() - read)
            read = file.tell()


@dataclass(frozen=True)
class DataSet:
    url: str
    events: Callable[[BinaryIO], Iterable[Event]]
    users_and_items: tuple[int, int]
    """After preprocessing, by table 1 of Zhang and Liu (2024)."""


DATA_SETS = {
    "ml-1m": DataSet("https://files.grouplens.org/datasets/movielens/ml-1m.zip", _movielens, (6040, 3416)),
    "beauty": DataSet(
        "https://snap.stanford.edu/data/amazon/productGraph/categoryFiles/ratings_Beauty.csv", _amazon, (40226, 54542)
    ),
    "steam": DataSet("https://cseweb.ucsd.edu/~wckang/steam_reviews.json.gz", _steam, (334542, 13046)),
}


def data_folder() -> Path:
    return Path(os.environ.get("RECWARDEN_DATA") or user_cache_path("recwarden")).expanduser()


def fetch(name: str) -> Path:
    """`NAME.seq` in the data folder. If it is not there, it is made from the publisher's file."""
    path, data_set = data_folder() / f"{name}.seq", DATA_SETS[name]
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            original = path.with_name(data_set.url.rpartition("/")[2])
            if not original.exists():
                _download(data_set.url, original)
            _preprocess(data_set, original, path)
    return path


def _download(url: str, path: Path) -> None:
    draft = path.with_name(f"{path.name}.part")
    say(f"Downloading {url}. Its publisher's terms of use apply.")
    try:
        with urlopen(url, timeout=60) as answer, draft.open("wb") as file:
            with progress("Downloading", answer.length or 1) as advance:
                while block := answer.read(1 << 20):
                    advance(file.write(block))
            if answer.length:
                raise ConnectionError("the connection broke")
    except (OSError, HTTPException) as error:
        draft.unlink(missing_ok=True)
        raise RecwardenError(f"cannot download {url} ({error}): fetch it another way, and save it as {path}") from None
    draft.replace(path)


def _preprocess(data_set: DataSet, original: Path, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "events.csv")
        with original.open("rb") as source, table.open("w", newline="") as file, _damage_errors(original):
            csv.writer(file).writerow(("user", "item", "time"))
            csv.writer(file).writerows(data_set.events(source))
        log = active_items_then_users(read_events(original.name, [table], LogOptions()), _MIN_EVENTS)
    found, published = (len(log.users), len(log.catalogue)), data_set.users_and_items
    if found != published:
        say("Note: {:,} users and {:,} items remain; the paper has {:,} and {:,}.".format(*found, *published))
    write_atomically(path, "".join(f"{user} {' '.join(items)}\n" for user, items in log.to_dict().items()).encode())


@contextmanager
def _damage_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError, LookupError, SyntaxError, EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error:
        raise RecwardenError(f"{path} is not the publisher's file, or is damaged: delete it and try again") from None
