import csv
import gzip
import json
import random
import tempfile
from pathlib import Path

import duckdb
import pytest

from recwarden import RecwardenError
from recwarden.data.database import open_database
from recwarden.data.reading import read_log

AWKWARD = Path(__file__).parent / "awkward"
EXPECTED = json.loads((AWKWARD / "expected.json").read_text(encoding="utf-8"))
CLEAN = "user,item,time\nu,b,2\nu,a,1\n"


@pytest.mark.parametrize("name", [name for name, expected in EXPECTED.items() if isinstance(expected, dict)])
def test_awkward_files_need_no_options(name):
    assert read_log(AWKWARD / name).to_dict() == EXPECTED[name]


def test_ambiguous_dates_are_refused_until_the_order_is_given():
    path = AWKWARD / "ambiguous-dates.csv"
    with pytest.raises(RecwardenError, match="--date-order"):
        read_log(path)
    assert read_log(path, date_order="day-first").to_dict() == {"u1": ["b", "c", "a"]}
    assert read_log(path, date_order="month-first").to_dict() == {"u1": ["a", "b", "c"]}


def test_an_unknown_item_column_is_refused_until_it_is_picked():
    path = AWKWARD / "no-item-column.csv"
    with pytest.raises(RecwardenError, match=r"'user', 'colour', 'timestamp'.*--item-column"):
        read_log(path)
    assert read_log(path, item_column="colour").to_dict() == {"u1": ["red", "blue"]}


@pytest.mark.parametrize(
    ("name", "options", "counts"),
    [
        ("ml-1m.seq", {}, (6040, 3416, 999_611)),
        ("native/u.data", {}, (943, 1682, 100_000)),
        ("native/ml-100k.inter", {}, (943, 1682, 100_000)),
        ("native/ratings.csv", {}, (671, 9066, 100_004)),
        ("native/sample_train-item-views.csv", {}, (2986, 7139, 12_391)),
        ("native/otto.jsonl", {}, (20, 510, 862)),
        ("native/Magazine_Subscriptions.csv", {"item_column": 1}, (535, 22, 546)),
    ],
)
def test_public_logs_load_with_their_known_counts(data_folder, name, options, counts):
    log = read_log(data_folder / name, **options)
    assert (len(log.users), len(log.catalogue), len(log.histories.items)) == counts


@pytest.mark.parametrize("seed", range(4))
def test_every_format_gives_what_a_stable_sort_gives(tmp_path, seed):
    rng = random.Random(seed)
    ids = ["007", "7", "1e3", "Z", "a", "é", "介", "😀", "ｚ", "a,b", "x;y", 'q"q', "it's", "two\nlines", "a b"]  # noqa: RUF001
    rows = [(rng.choice(ids), rng.choice(ids), rng.randrange(20)) for _ in range(120)]
    expected = {}
    for user, item, _ in sorted(rows, key=lambda row: row[2]):
        expected.setdefault(user, []).append(item)

    with (tmp_path / "log.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=",;\t|"[seed]).writerows([("user", "item", "time"), *rows])
    lines = "".join(json.dumps({"user": user, "item": item, "time": time}) + "\n" for user, item, time in rows)
    (tmp_path / "log.jsonl").write_text(lines)
    (tmp_path / "log.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    duckdb.read_json(str(tmp_path / "log.jsonl")).write_parquet(str(tmp_path / "log.parquet"))

    for source in [expected, *tmp_path.iterdir()]:
        log = read_log(source)
        assert log.to_dict() == expected
        assert list(log.users) == sorted(expected)
        assert list(log.catalogue.ids) == sorted({item for _, item, _ in rows})


def test_ties_keep_file_order_in_a_file_large_enough_to_be_split(read):
    items = [str(i * 7919 % 1000) for i in range(300_000)]
    log = read("user,item,time\n" + "".join(f"u{i % 3},{item},5\n" for i, item in enumerate(items)))
    assert log.to_dict() == {f"u{user}": items[user::3] for user in range(3)}


def test_several_files_are_one_log_whatever_their_layouts(write):
    first = write("user,item,time\nu,c,3\nu,a,1\n", "a.csv")
    second = write('{"ts": 1, "item_id": "b", "user_id": "u"}\n', "b.jsonl")
    write("", "_SUCCESS")
    for source in ([first, second], first.parent, str(first.parent / "[ab].*")):
        assert read_log(source).to_dict() == {"u": ["a", "b", "c"]}
    assert read_log([second, first]).to_dict() == {"u": ["b", "a", "c"]}


def test_files_that_cannot_be_one_log_are_refused(write):
    timed = write(CLEAN)
    with pytest.raises(RecwardenError, match="twice"):
        read_log([timed, timed])
    with pytest.raises(RecwardenError, match=r"b\.seq has no times"):
        read_log([timed, write("u x y\n", "b.seq")])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_file_name_is_neither_a_pattern_nor_sql(tmp_path, suffix):
    folder = tmp_path / "item=z"
    folder.mkdir()
    for item, name in [("right", "it's [1]*"), ("wrong", "it's 1")]:
        duckdb.sql(f"COPY (SELECT 'u' AS user, '{item}' AS item) TO '{tmp_path}/draft.{suffix}'")
        (tmp_path / f"draft.{suffix}").rename(folder / f"{name}.{suffix}")
    assert read_log(folder / f"it's [1]*.{suffix}").to_dict() == {"u": ["right"]}


def test_a_column_name_is_not_sql(read):
    name = """it's "x"); --: null"""
    assert read(json.dumps({"user": "u", name: "a"}), "log.jsonl", item_column=name).to_dict() == {"u": ["a"]}
    assert read("user,it's\nu,a\n", item_column="it's", anonymous=["o'brien"]).to_dict() == {"u": ["a"]}


def test_duckdb_may_not_fetch_extensions():
    with open_database() as database:
        settings = dict(database.rows("SELECT name, value FROM duckdb_settings()"))
    assert settings["autoinstall_known_extensions"] == settings["autoload_known_extensions"] == "false"


def test_no_copy_of_the_log_is_left_behind(read, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    read(CLEAN)
    with pytest.raises(RecwardenError):
        read(CLEAN, item_column="absent")
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_another_encoding_is_read_once_it_is_named(read, encoding):
    content = "user,item\nZoë,café\n".encode(encoding)
    with pytest.raises(RecwardenError, match="--encoding"):
        read(content)
    assert read(content, encoding=encoding).to_dict() == {"Zoë": ["café"]}


@pytest.mark.parametrize(
    ("content", "name", "options", "message"),
    [
        ("", "log.csv", {}, "is empty"),
        ("user,item,time\n", "log.csv", {}, "holds no events"),
        ("a\nb\n", "log.csv", {}, "only one column"),
        ("u,a\n", "log.seq", {}, "separated by spaces"),
        ('[\n{\n"user": 1\n}\n]\n', "log.json", {}, "not JSON Lines"),
        (CLEAN, "log.parquet", {}, "cannot read log.parquet"),
        (CLEAN, "log.xlsx", {}, "save it as CSV"),
        (gzip.compress(CLEAN.encode())[:-9], "log.csv.gz", {}, "cannot read"),
        (CLEAN, "log.csv", {"encoding": "hex"}, "encoding"),
        (CLEAN, "log.csv", {"colour": "red"}, "colour"),
        (CLEAN, "log.csv", {"item_column": 9}, "no column 9"),
        (CLEAN, "log.csv", {"item_column": "user"}, "different columns"),
        (CLEAN, "log.csv", {"time_format": "%Q"}, "not a strptime pattern"),
    ],
)
def test_bad_input_gets_one_line(read, content, name, options, message):
    with pytest.raises(RecwardenError, match=message) as refusal:
        read(content, name, **options)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("source", ["absent.csv", [], 5, [["a"]], {}, {"u": "abc"}, {"u": [1.5]}, {1: [1], "1": [2]}])
def test_what_is_not_a_log_is_refused(source):
    with pytest.raises(RecwardenError):
        read_log(source)


def test_histories_may_hold_numbers_and_a_log_passes_through():
    log = read_log({10: [9, 10], 9: (7,), 8: []})
    assert list(log.to_dict().items()) == [("10", ["9", "10"]), ("9", ["7"])]
    assert log.notes == ("Left out 1 user with no event.",)
    assert read_log(log) is log
