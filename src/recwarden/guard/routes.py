"""Which requests are guarded, however their path is spelt."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import translate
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
            joined = "/" + "/".join(filter(None, segments))
            found |= {joined, normal := posixpath.normpath(joined), posixpath.splitext(normal)[0].rstrip(".")}
    return found


class Routes:
    def __init__(self, routes: Sequence[Route]) -> None:
        self._routes = [(_pattern(route.path), make_format(route.preset, route.format)) for route in routes]

    def format_of(self, scope: Scope) -> Format | None:
        """None if the route is not guarded."""
        path, root = scope["path"], scope.get("root_path")
        candidates = spellings(path) | spellings(path.removeprefix(root)) if root else spellings(path)
        for pattern, wire in self._routes:
            if any(map(pattern.match, candidates)):
                return wire
        return None


def _pattern(path: str) -> re.Pattern[str]:
    return re.compile(translate(posixpath.normpath(path.casefold()).replace("[", "[[]").replace("?", "[?]")))
