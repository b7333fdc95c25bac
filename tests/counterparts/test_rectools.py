import pytest

from .example_models import blend_copies_the_model, bridge_gives_the_librarys_own_lists, trained
from .example_servers import program

OWN_LISTS = """
import json, os, pandas
from rectools.dataset import Dataset
from rectools.models import load_model

path = os.environ["RECWARDEN_DATA"] + "/native/u.data"
events = pandas.read_csv(path, sep="\\t", names=["user_id", "item_id", "weight", "datetime"])
events = events[events.user_id <= 30].drop_duplicates(["user_id", "datetime"])
events["datetime"] = pandas.to_datetime(events.datetime, unit="s")
model = load_model("sasrec.pkl")
table = model.recommend(list(range(1, 31)), Dataset.construct(events), 20, filter_viewed=False)
known = events[events.item_id.isin(model.data_preparator.get_known_item_ids())]
parts = known.sort_values("datetime"), table.sort_values("rank")
print(json.dumps([[list(map(str, items)) for _, items in part.groupby("user_id").item_id] for part in parts]))
"""


@pytest.fixture(scope="module")
def python():
    return program("RECWARDEN_RECTOOLS_VENV", "python")


@pytest.fixture(scope="module")
def folder(python, data_folder, tmp_path_factory):
    return trained("rectools", python, data_folder / "native" / "u.data", tmp_path_factory)


def test_the_bridge_gives_the_lists_that_rectools_gives(folder, python):
    bridge_gives_the_librarys_own_lists(folder, python, OWN_LISTS)


def test_an_audit_of_a_rectools_sasrec(folder, data_folder, tmp_path):
    blend_copies_the_model(folder, data_folder / "native" / "u.data", tmp_path)
