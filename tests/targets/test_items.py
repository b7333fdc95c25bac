import pytest

from recwarden import RecwardenError
from recwarden.targets.items import read_items


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("items.txt", b"007\n7\ncaf\xc3\xa9 noir\n"),
        ("items.txt", b"\xef\xbb\xbf007 \r\n7\r\ncaf\xc3\xa9 noir\r\n\r\n"),
        ("items.csv", b'"007"\n"7"\n"caf\xc3\xa9 noir"'),
        ("items.JSON", b'["007", 7, "caf\\u00e9 noir"]'),
        ("items.json", b'{"7": 2, "007": 1, "caf\\u00e9 noir": 3}'),
    ],
)
def test_every_form_of_item_list_reads_alike(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_items(tmp_path / name, first_index=1) == {"007": 1, "7": 2, "café noir": 3}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("items.txt", b"a\n\nb\n", "line 2"),
        ("items.txt", b"a\nb\na\n", "id 'a' 2 times"),
        ("items.txt", b"\n", "no item"),
        ("items.txt", b"caf\xe9", "utf-8"),
        ("items.csv", b"a,0\nb,1\n", "line 1"),
        ("items.json", b'{"a": 0, "b": 0}', "index 0 2 times"),
        ("items.json", b'{"0": "a"}', "array of ids"),
        ("items.json", b'{"0": "17"}', "array of ids"),
        ("items.json", b"[1.5]", "array of ids"),
        ("items.json", b"[", "cannot read"),
    ],
)
def test_a_doubtful_item_list_is_refused_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(RecwardenError, match=cause):
        read_items(tmp_path / name)
