import gzip
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from recwarden import RecwardenError, read_log
from recwarden.data.named import DATA_SETS

# Made up. Item 99 is too rare, which leaves user 5 too short; items 7 to 10 then stay with four events each.
EVENTS = [(user, item, day) for user in (1, 2, 3, 4) for item, day in ((11, 3), (10, 2), (9, 2), (8, 1), (7, 4))]
EVENTS += [(5, item, 1) for item in (7, 8, 9, 10, 99)] + [(6, 11, 1)]


class Publisher(SimpleHTTPRequestHandler):
    def copyfile(self, source, output):
        output.write(source.read(self.server.limit))


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "ml-1m.zip", "w") as archive:
        archive.writestr("ml-1m/ratings.dat", "".join(f"{u}::{i}::5::97830000{day}\n" for u, i, day in EVENTS))
    (tmp_path / "ratings_Beauty.csv").write_text("".join(f"A{u},0{i},5.0,136969920{day}\n" for u, i, day in EVENTS))
    reviews = [
        f"{{u'username': u'Zo\\xeb {u}', u'text': u\"it's ok\", u'early_access': False, u'product_id': u'{i}', "
        f"u'date': u'2017-12-0{day}'}}\n"
        for u, i, day in EVENTS
    ]
    (tmp_path / "steam_reviews.json.gz").write_bytes(gzip.compress("".join(reviews).encode()))
    monkeypatch.setenv("RECWARDEN_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Publisher, directory=tmp_path)) as server:
        server.limit = -1
        for name, data_set in DATA_SETS.items():
            url = f"http://127.0.0.1:{server.server_port}/{data_set.url.rpartition('/')[2]}"
            monkeypatch.setitem(DATA_SETS, name, replace(data_set, url=url))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "users", "history"),
    [
        ("ml-1m", "1 2 3 4", "8 9 10 11 7"),
        ("beauty", "A1 A2 A3 A4", "08 010 09 011 07"),
        ("steam", "0 1 2 3", "8 10 9 11 7"),
    ],
)
def test_a_data_set_is_downloaded_filtered_once_and_cached(publisher, name, users, history):
    expected = dict.fromkeys(users.split(), history.split())
    assert read_log(name).to_dict() == expected
    publisher.limit = 0
    assert read_log(name).to_dict() == expected


def test_a_broken_download_says_where_to_put_the_file_and_that_works(publisher, tmp_path):
    publisher.limit = 100
    with pytest.raises(RecwardenError, match=r"cannot download .* save it as") as refusal:
        read_log("beauty")
    (tmp_path / "ratings_Beauty.csv").rename(str(refusal.value).rpartition(" as ")[2])
    assert len(read_log("beauty").users) == 4


@pytest.mark.parametrize("name", DATA_SETS)
def test_a_page_in_place_of_the_file_is_named(publisher, tmp_path, name):
    (tmp_path / DATA_SETS[name].url.rpartition("/")[2]).write_text("<html>Moved</html>")
    with pytest.raises(RecwardenError, match="not the publisher's file"):
        read_log(name)
