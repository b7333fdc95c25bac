import math

import pytest

from recwarden.wire.documents import WireError, dump, load, parse_path


@pytest.mark.parametrize(
    ("path", "values", "document"),
    [
        ("k", 5, {"k": 5}),
        ("a.b[]", [1, 2], {"a": {"b": [1, 2]}}),
        ("[][]", [[1], []], [[1], []]),
        ("[].Id", ["x", "y"], [{"Id": "x"}, {"Id": "y"}]),
        ("rows[].events[].item.sku", [["x"]], {"rows": [{"events": [{"item": {"sku": "x"}}]}]}),
    ],
)
def test_a_path_builds_and_reads_its_document(path, values, document):
    assert parse_path(path).put(None, values) == document
    assert parse_path(path).get(document) == values
    assert str(parse_path(path)) == path


@pytest.mark.parametrize("text", ["", "a..b", "a[0]", "a[]b", ".a", "a.", "a["])
def test_a_malformed_path_is_refused(text):
    with pytest.raises(ValueError, match="not a field path"):
        parse_path(text)


def test_a_wrong_path_is_an_error_that_lists_the_keys_but_no_values():
    with pytest.raises(WireError, match=r"expects the key 'items'.*\['recs'\]") as error:
        parse_path("items[]").get({"recs": ["private"]})
    assert "private" not in str(error.value)


def test_bare_nan_survives_a_round_trip():
    assert math.isnan(load(b"[NaN]")[0])
    assert dump(load(b"[NaN, -Infinity]")) == b"[NaN,-Infinity]"


@pytest.mark.parametrize("body", [b"", b'{"items": [[', b"\xff", b"[" * 100_000, b'"\\ud800"'])
def test_a_broken_body_is_a_wire_error(body):
    with pytest.raises(WireError, match="not JSON"):
        load(body)
