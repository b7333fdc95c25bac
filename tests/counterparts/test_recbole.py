import pytest

from .example_models import blend_copies_the_model, bridge_gives_the_librarys_own_lists, trained
from .example_servers import program

OWN_LISTS = """
import json, torch
from recbole.data import create_dataset, data_preparation
from recbole.model.sequential_recommender import SASRec
from recbole.utils.case_study import full_sort_topk

checkpoint = torch.load("sasrec.pth", weights_only=False)
config = checkpoint["config"]
test = data_preparation(config, create_dataset(config))[2]
model = SASRec(config, test.dataset)
model.load_state_dict(checkpoint["state_dict"])
rows = test.dataset[test.dataset.inter_feat["item_length"].argsort()[:30]]
lists = full_sort_topk(rows["user_id"], model, test, k=20)[1]
histories = [items[:length] for items, length in zip(rows["item_id_list"], rows["item_length"])]
print(json.dumps([[test.dataset.id2token("item_id", row).tolist() for row in part] for part in (histories, lists)]))
"""


@pytest.fixture(scope="module")
def python():
    return program("RECWARDEN_RECBOLE_VENV", "python")


@pytest.fixture(scope="module")
def folder(python, data_folder, tmp_path_factory):
    return trained("recbole", python, data_folder / "native" / "ml-100k.inter", tmp_path_factory)


def test_the_bridge_gives_the_lists_that_recbole_gives(folder, python):
    bridge_gives_the_librarys_own_lists(folder, python, OWN_LISTS)


def test_an_audit_of_a_recbole_sasrec(folder, data_folder, tmp_path):
    blend_copies_the_model(folder, data_folder / "native" / "ml-100k.inter", tmp_path)
