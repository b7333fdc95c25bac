import html
import re
from urllib.parse import quote

import pytest

from ..clients import needs_chromium, rendered, send

MARKUP = "</bdi><img src=x><script>document.body.remove()</script>&amp;{{7*7}}"


@pytest.mark.parametrize(
    ("method", "path"), [("GET", "/"), ("GET", "/metrics"), ("GET", "/flags"), ("DELETE", "/flags/a")]
)
def test_all_but_health_needs_the_token(guarded, method, path):
    front = guarded()
    for value in "", "Bearer wrong", "Basic !", "Basic dXNlcjo=":
        assert send(front.admin_port, path, None, {"Authorization": value}, method).status == 401
    assert send(front.admin_port, "/health", method="GET").json == {"status": "ok"}
    assert send(front.port, path, method=method).status == 404


@pytest.mark.parametrize("by", ["id", "account"])
def test_an_operator_explains_and_clears_a_flag(guarded, junk, by):
    front = guarded(enforce=True)
    assert front.walk("a/b c", junk[:60])[-1] == 429
    flag = front.flagged()["a/b c"]
    path = f"/flags/{quote(flag[by], safe='')}"
    assert front.admin(path).json == flag
    assert front.metric("flags") == 1
    assert front.admin(path, "DELETE").status == 200
    assert front.walk("a/b c", junk[:2]) == [200, 200]
    assert front.admin(path).status == 404
    assert front.walk("a/b c", junk[:60])[-1] == 429


@needs_chromium
def test_the_status_page_shows_markup_as_text(guarded, junk, tmp_path):
    front = guarded()
    front.walk(MARKUP, junk[:60])
    page = rendered(f"http://operator:{front.token}@127.0.0.1:{front.admin_port}/", tmp_path)
    assert MARKUP in map(html.unescape, re.findall("<bdi>([^<]*)</bdi>", page))
    assert not re.search("<(img|script)", page)
    assert "resemble the attack" in page
