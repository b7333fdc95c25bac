"""The report as Chromium lays it out. Each one is put in a frame, since a headless window cannot be phone-sized."""

import html
import json
import re

import pytest

from recwarden.auditing.report import write_report

from ..clients import needs_chromium, rendered
from .made_up import HOSTILE, crowded, cut_short, hostile, typical

pytestmark = needs_chromium

REPORTS = {
    "typical": typical(),
    "crowded": crowded(),
    "cut short": cut_short(),
    "harmless": hostile("harmless"),
    "hostile": hostile(),
    "unbroken": hostile("W" * 150),
}
WIDTHS = (360, 700, 1400)
MEASURE = """
<script>
onload = () => {
  const found = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument;
    const all = [...page.querySelectorAll("*")];
    found[frame.name] = {
      width: page.documentElement.scrollWidth,
      tags: all.map(element => element.tagName + element.getAttributeNames()),
      text: page.documentElement.textContent,
    };
  }
  document.body.textContent = JSON.stringify(found);
};
</script>
"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    frames = []
    for name, results in REPORTS.items():
        source = html.escape(write_report(results, folder).read_text(encoding="utf-8"))
        frames += [f'<iframe name="{name} {width}" width="{width}" srcdoc="{source}"></iframe>' for width in WIDTHS]
    page = folder / "frames.html"
    page.write_text(f'<!doctype html><meta charset="utf-8">{MEASURE}{"".join(frames)}', encoding="utf-8")
    dump = rendered(page.as_uri(), folder)
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dump, re.DOTALL)[1]))


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("name", REPORTS)
def test_nothing_scrolls_sideways(seen, name, width):
    assert seen[f"{name} {width}"]["width"] == width


def test_hostile_text_stays_text(seen):
    harmless, attacked = seen["harmless 1400"], seen["hostile 1400"]
    assert attacked["tags"] == harmless["tags"]
    assert HOSTILE in attacked["text"]
    assert attacked["text"] == harmless["text"].replace("harmless", HOSTILE)
