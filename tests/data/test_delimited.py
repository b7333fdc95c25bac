import pytest

from recwarden import RecwardenError

SAME_LOG = {
    "semicolons and decimal commas": "user;item;rating;time\nu;b;4,5;2\nu;a;3,0;1\n",
    "tabs": "user\titem\ttime\nu\tb\t2\nu\ta\t1\n",
    "spaces": "user item time\nu b 2\nu a 1\n",
    "quotes everywhere": '"user","item","time"\n"u","b","2"\n"u","a","1"\n',
    "spaces around values": 'user , item, time\nu, "b", 2\n u , a ,1\n',
    "mixed line ends": "user,item,time\r\nu,b,2\ru,a,1",
    "a separator hint": "sep=;\nuser;item;time\nu;b;2\nu;a;1\n",
    "padded titles": "User report,,\nDate,2026-01-01,\n,,\nUSER_ID,Item Id,Time (UTC)\nu,b,2\nu,a,1\n",
    "a title of two lines": '"Views\nin March",,\n\nuser,item,time\nu,b,2\nu,a,1\n',
    "empty rows": "user,item,time\n\nu,b,2\n   \n,,\nu,a,1\n,,\n\n",
    "an index and a trailing separator": ",user,item,time,\n0,u,b,2,\n1,u,a,1,\n",
    "totals": "user,item,time\nu,b,2\nu,a,1\nTotal,,3\n",
    "two files end to end": "user,item,time\nu,b,2\nuser,item,time\nu,a,1\n",
    "date and time apart": "user,item,date,time\nu,b,2026-01-02,08:00\nu,a,2026-01-01,09:00\n",
    "ids beside names": "user,user_id,product,product_id,time\nAl,u,Tea,b,2\nAl,u,Jam,a,1\n",
    "sessions of unknown users": "user_id,session_id,item_id,ts\nNA,u,b,2\n,u,a,1\n",
    "no header": "u,b,5,1700000002\nu,a,4,1700000001\n",
    "no header, with dates": "Export\nu,b,2026-01-02 10:00\nu,a,2026-01-01 10:00\n",
    "no header and no time": "u a\nu b\n",
    "no time": "user,item,rating\nu,a,5\nu,b,1\n",
}


@pytest.mark.parametrize("content", SAME_LOG.values(), ids=SAME_LOG)
def test_the_ways_people_save_a_table_give_the_same_log(read, content):
    assert read(content).to_dict() == {"u": ["a", "b"]}


@pytest.mark.parametrize(
    ("content", "advice", "options"),
    [
        ("user,item,when\nu,b,2\nu,a,1\n", "--time-column", {"time_column": "WHEN"}),
        ("u,a,5\nu,b,1\n", "--file-order", {"file_order": True}),
        ("wer,was,wann\nu,b,2\nu,a,1\n", "--user-column", {"user_column": "1", "item_column": 2, "time_column": 3}),
        ("u,2026-01-02,b\nu,2026-01-01,a\n", "--item-column", {"item_column": 3}),
        ("user,item,item\nu,x,a\nu,y,b\n", "position", {"item_column": 3}),
        ("u a b\n", "--format seq", {"format": "seq"}),
        ("user~item\nu~a\nu~b\n", "--separator", {"separator": "~"}),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(read, content, advice, options):
    with pytest.raises(RecwardenError, match=advice):
        read(content)
    assert read(content, **options).to_dict() == {"u": ["a", "b"]}


DAMAGED = """Views

user,item,time,remark
secret,a,1,"two
lines"

secret,,2,
secret,tea, green,3,x
secret,ghost,soon,
NA,c,4,
secret
loner,c,,
secret,b,5,
"""


def test_every_row_left_out_is_counted_on_its_own_line(read):
    log = read(DAMAGED, max_bad_share=1)
    assert log.to_dict() == {"secret": ["a", "b"]}
    assert log.catalogue.ids == ("a", "b")
    assert "2 lines above the table left out" in log.notes[0]
    assert log.notes[1:] == (
        "log.csv: left out 1 row with no known user (line 10).",
        "log.csv: left out 1 row with too many fields (line 8).",
        "log.csv: left out 2 rows with no item (lines 7, 11).",
        "log.csv: left out 2 rows with a missing or unreadable time (lines 9, 12).",
    )


def test_notes_hold_no_ids_even_when_data_is_taken_for_a_header(read):
    log = read("secret,hidden\nu,a\n", header=True, user_column=1, item_column=2)
    assert "secret" not in log.notes[0]
    assert "hidden" not in log.notes[0]


def test_one_bad_row_in_a_hundred_passes_and_two_do_not(read):
    assert len(read("user,item\n" + "u,a\n" * 99 + "u,\n").histories.items) == 99
    with pytest.raises(RecwardenError, match=r"2 of 100 rows.*lines 100, 101.*--max-bad-share"):
        read("user,item\n" + "u,a\n" * 98 + "u,\n" * 2)


def test_a_long_list_of_lines_is_cut_short_but_counted(read):
    note = read("user,item\nu,a\n" + "NULL,a\n" * 25).notes[-1]
    assert "25 rows" in note
    assert "11, 12 and 15 more" in note


@pytest.mark.parametrize("rest", ["u,c,3\nu,d,4\n", 'u,c,3\nu,"d",4\nu,e,5\n', ""])
def test_an_unclosed_quote_cannot_swallow_rows(read, rest):
    with pytest.raises(RecwardenError, match=r"line 3\b"):
        read('user,item,time\nu,a,1\nu,"b,2\n' + rest)


def test_a_quote_inside_a_value_is_part_of_it(read):
    assert read('user,item\nu,5" disk\n\nu,b\n').to_dict() == {"u": ['5" disk', "b"]}
