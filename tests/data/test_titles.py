import pytest

from recwarden import RecwardenError
from recwarden.data.reading import read_log

HISTORIES = {"u": ["1", "2", "3"]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("movies.csv", 'movieId,title,genres\n1,"Tea, Green",x|y\n2,Café,x\n9,Other,x\n1,Again,x\n'),
        ("movies.dat", "1::Tea, Green::x|y\n2::Café::x\n"),
        ("u.item", "1|Tea, Green|1995\n2|Café|1996\n3||1997\n"),
        ("shop.csv", "Products\n\nName;Price;ID\nTea, Green;1,5;1\nCafé;2,5;2\n"),
        ("ml.item", "item_id:token\tmovie_title:token_seq\tyear:token\n1\tTea, Green\t1\n2\tCafé\t2\n"),
        ("items.jsonl", '{"asin": 1, "title": "Tea, Green"}\n{"asin": 2, "title": "Café"}\n'),
    ],
)
def test_titles_come_from_any_table(write, name, content):
    log = read_log(HISTORIES, titles=write(content, name))
    assert log.titles == {"1": "Tea, Green", "2": "Café"}
    assert log.notes == (f"{name}: titles for 2 of 3 items.",)


def test_a_malformed_title_is_counted_and_not_cut_short(write):
    log = read_log(HISTORIES, titles=write("item,title\n1,Jam\n\n2,Tea, Green\n"))
    assert log.titles == {"1": "Jam"}
    assert "1 malformed row, the first on line 4" in log.notes[0]


@pytest.mark.parametrize(
    ("content", "message"), [("item,title\n01,Tea\n", "none of the log's items"), ("item,a,b\n1,x,y\n", "'title'")]
)
def test_a_table_that_gives_no_titles_is_refused(write, content, message):
    with pytest.raises(RecwardenError, match=message):
        read_log(HISTORIES, titles=write(content))


def test_movielens_titles(data_folder):
    log = read_log({"u": ["1", "73"]}, titles=data_folder / "ml-1m.movies.dat", encoding="latin-1")
    assert log.titles == {"1": "Toy Story (1995)", "73": "Misérables, Les (1995)"}
