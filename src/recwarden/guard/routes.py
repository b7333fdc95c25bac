"""Which requests are guarded, however their path is spelt."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import translate
from typing import NamedTuple
from urllib.parse import unquote

from recwarden.asgi import Scope
from recwarden.guard.settings import Route
from recwarden.wire.base import Format
from recwarden.wire.presets import make_format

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

    def find(self, scope: Scope) -> Guarded | None:
        path, root = scope["path"], scope.get("root_path")
        raw = (scope.get("raw_path") or b"").decode("latin-1") or path
        candidates = set().union(*map(spellings, {path, raw, path.removeprefix(root or "")}))
        for pattern, route in self._routes:
            if any(map(pattern.match, candidates)):
                return route
        return None


def _pattern(path: str) -> re.Pattern[str]:
    return re.compile(translate(posixpath.normpath(path.casefold()).replace("[", "[[]").replace("?", "[?]")))
