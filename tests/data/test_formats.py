from datetime import datetime

import duckdb
import pytest

from recwarden import RecwardenError
from recwarden.data.reading import read_log


@pytest.mark.parametrize(
    "content",
    [
        '{"session": 1, "events": [{"aid": 7, "ts": 2}, {"aid": "007", "ts": 1}]}',
        '{"user": 1, "items": ["007", 7], "country": "NZ"}',
        '{"user": 1, "items": [7, "007"], "timestamps": [2, 1]}',
        '{"user": {"id": 1}, "item": {"id": "007"}, "tags": ["x", "y"], "ts": 1}\n'
        '{"ts": 2, "item": {"id": 7}, "user": {"id": "1"}, "extra": {}}',
    ],
)
def test_json_events_may_be_nested(read, content):
    assert read(content, "log.jsonl").to_dict() == {"1": ["007", "7"]}


def test_large_json_numbers_keep_every_digit(read):
    log = read('{"user": 123456789012345678901234, "item": 9007199254740993}', "log.txt")
    assert log.to_dict() == {"123456789012345678901234": ["9007199254740993"]}


def test_broken_json_is_counted_on_its_own_line(read):
    content = '\n{"user": 1, "items": [1]}\n\n{"user": 2, "ite\n \n{"user": 3, "items": []}\n[4]\n'
    log = read(content, "log.jsonl", max_bad_share=1)
    assert log.to_dict() == {"1": ["1"]}
    assert log.notes[1:] == (
        "log.jsonl: left out 1 row with broken JSON (line 4).",
        "log.jsonl: left out 2 rows with no item (lines 6, 7).",
    )


def test_a_seq_user_may_have_several_lines_or_no_events(read):
    log = read('u  b\ta \r\n\r\nv\r\nu "b\r\n', "log.SEQ")
    assert log.to_dict() == {"u": ["b", "a", '"b']}
    assert log.notes[1] == "log.SEQ: left out 1 row with no event (line 3)."


def test_parquet_may_hold_typed_and_nested_columns(tmp_path):
    duckdb.sql("""
        SELECT 5 AS position, 1.0::DOUBLE AS user, [
            {'item': 20, 'time': TIMESTAMPTZ '2026-01-01 09:00:00+00'},
            {'item': 10, 'time': TIMESTAMPTZ '2026-01-01 10:00:00+02'}
        ] AS record
    """).write_parquet(str(tmp_path / "log.parquet"))
    assert read_log(tmp_path / "log.parquet").to_dict() == {"1": ["10", "20"]}


@pytest.mark.parametrize(("library", "maker"), [("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "table")])
def test_data_frames_are_read_like_files(library, maker):
    days = [datetime(2026, 1, day) for day in (2, 1, 3)]
    frame = getattr(pytest.importorskip(library), maker)({"user": [1, 1, None], "item": ["7", "007", "x"], "ts": days})
    log = read_log(frame)
    assert log.to_dict() == {"1": ["007", "7"]}
    assert log.notes[1] == "data frame: left out 1 row with no known user (row 3)."


def test_a_stream_loses_no_row_to_the_sample():
    table = pytest.importorskip("pyarrow").table({"user": ["u"] * 3000, "item": list(range(3000))})
    assert read_log(table.to_reader(100)).to_dict() == {"u": [str(item) for item in range(3000)]}


@pytest.mark.parametrize(("name", "lines"), [("log.seq", "u a b\n"), ("log.csv", "user,item\n")])
def test_a_line_past_the_limit_is_named_as_the_cause(read, name, lines):
    with pytest.raises(RecwardenError, match="a line is longer than 16 MiB"):
        read(lines + "u,a\n" * 5000 + "u," + "a" * (17 << 20) + "\nu,b\n", name)
