"""Which requests are guarded, however their path is spelt."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import translate
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from recwarden.asgi import Scope
from recwarden.guard.settings import Route
from recwarden.wire.base import Format
from recwarden.wire.presets import make_format

_SHORT = 500
_PLAIN = re.compile(r"(/[a-z0-9_-]+)+")
_ORIGIN = re.compile(r"^[a-z][a-z0-9+.-]*://[^/]*")


def spellings(path: str) -> set[str]:
    r"""What servers of any kind may take `path` for. A path is guarded if one of these is.

    >>> "/recommend" in spellings("//x\\..%252fRecommend;v=1/")
    True
    """
    if _PLAIN.fullmatch(path):
        return {path}
    found = set()
    for decoded in {path, unquote(path), unquote(unquote(path))}:
        text = _ORIGIN.sub("", decoded.casefold().replace("\\", "/"))
        for cut in {text, re.split(r"[?#\0]", text)[0]}:
            segments = [segment.partition(";")[0].strip() for segment in cut.split("/")]
            # `..` may or may not count an empty segment as a step.
            kept = posixpath.normpath("/" + "/".join(segment or "\0" for segment in segments[1:])).replace("/\0", "")
            joined = "/" + "/".join(filter(None, segments))
            normal = posixpath.normpath(joined)
            found |= {joined, kept, unquote(normal), normal, posixpath.splitext(normal)[0].rstrip(".")}
    return found


class Guarded(NamedTuple):
    wire: Format
    default_k: int | None


class Routes:
    def __init__(self, routes: Sequence[Route]) -> None:
        self._routes = [(_pattern(r.path), Guarded(make_format(r.preset, r.format), r.default_k)) for r in routes]
        self._remembered = lru_cache(1024)(self._find)

    def find(self, scope: Scope) -> Guarded | None:
        path, raw = scope["path"], scope.get("raw_path") or b""
        return (self._remembered if len(path) + len(raw) < _SHORT else self._find)(
            path, raw, scope.get("root_path") or ""
        )

    def _find(self, path: str, raw: bytes, root: str) -> Guarded | None:
        candidates = set().union(*map(spellings, {path, raw.decode("latin-1") or path, path.removeprefix(root)}))
        return next((route for pattern, route in self._routes if any(map(pattern.match, candidates))), None)


def _pattern(path: str) -> re.Pattern[str]:
    return re.compile(translate(posixpath.normpath(path.casefold()).replace("[", "[[]").replace("?", "[?]")))
