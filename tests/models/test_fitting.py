import json

import numpy as np
import pytest
import torch

import recwarden
from recwarden import RecwardenError
from recwarden.data.splits import Split
from recwarden.models import listwise, optimiser
from recwarden.models.architectures import ARCHITECTURES, architecture, build
from recwarden.models.listwise import ListwiseLoss
from recwarden.models.network import Shape
from recwarden.models.quality import judge, ndcg
from recwarden.models.training import Schedule, fit

SMALL = {"width": 16, "dropout": 0.0, "weight_decay": 0.0, "learning_rate": 0.02, "batch_tokens": 128}


def counting_log(users=120, items=30):
    """Everyone counts upwards from some item."""
    return {f"u{user}": [f"i{(user + step) % items}" for step in range(6 + user % 7)] for user in range(users)}


@pytest.mark.parametrize(
    ("model", "catalogue"), [*((name, "small") for name in ARCHITECTURES), ("sasrec", "large"), ("sasrec", "huge")]
)
def test_each_architecture_learns_a_rule_and_survives_its_folder(monkeypatch, tmp_path, model, catalogue):
    if catalogue == "huge":
        monkeypatch.setattr(optimiser, "HUGE_CATALOGUE", 29)
    if catalogue != "small":
        monkeypatch.setattr(listwise, "FULL_SOFTMAX_ITEMS", 0)
        monkeypatch.setattr(listwise, "_SAMPLED_ITEMS", 8)
    recipe = SMALL | {"learning_rate": 0.01, "mask_share": 0.3, "epochs": round(16 * architecture(model).epochs_needed)}
    trained = recwarden.train(counting_log(), model=model, out=tmp_path, **recipe)
    histories = [[f"i{(start + step) % 30}" for step in range(4)] for start in range(30)]
    lists = recwarden.load(tmp_path).recommend(histories, 3)
    assert lists == trained.recommend(histories, 3)
    assert sum(found[0] == f"i{(start + 4) % 30}" for start, found in enumerate(lists)) >= 28


def test_training_does_not_stall_where_the_loss_samples_a_middling_catalogue(data_folder):
    log = recwarden.read_log(data_folder / "native" / "ratings.csv")
    trained = recwarden.train(log, epochs=2, seed=1)
    assert ndcg(judge(trained, Split.leave_one_out(log.histories).test).sampled_ranks) > 0.42


def test_the_seed_alone_decides_the_weights_and_torchs_own_seed_is_left_alone():
    def fingerprint(seed):
        return recwarden.train(counting_log(), seed=seed, epochs=1, width=8).fingerprint

    state = torch.get_rng_state()
    first = fingerprint(1)
    assert torch.equal(state, torch.get_rng_state())
    torch.manual_seed(99)
    assert first == fingerprint(1) != fingerprint(2)


def test_neither_test_items_nor_held_out_users_reach_the_weights():
    def fingerprint(log):
        return recwarden.train(log, epochs=1, holdout=0.25, **SMALL).fingerprint

    log = counting_log()
    baseline = fingerprint(log)
    assert fingerprint({user: [*items[:-1], "i0"] for user, items in log.items()}) == baseline
    ignored = [fingerprint(log | {user: log[user][::-1]}) == baseline for user in list(log)[:12]]
    assert 0 < sum(ignored) < 12


def test_training_stops_early_and_keeps_the_best_weights():
    rng = np.random.default_rng(0)
    network = build("sasrec", Shape(items=30, width=8), rng)
    histories = recwarden.read_log(counting_log()).histories
    values, snapshots = iter([0.1, 0.5, 0.4, 0.3, 0.9]), []

    def validate():
        snapshots.append(network.vectors.detach().clone())
        return next(values)

    schedule = Schedule(epochs=10, learning_rate=0.01, patience=2)
    loss = ListwiseLoss(np.ones(30), rng)
    assert fit(network, lambda: network.next_item_batches(histories, 500, rng), loss, schedule, validate, "") == 0.5
    assert len(snapshots) == 4
    assert torch.equal(network.vectors, snapshots[1])
    assert not torch.equal(network.vectors, snapshots[3])


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"model": "gru"}, "unknown model 'gru'"),
        ({"device": "cuda:99"}, "not available"),
        ({"device": "toaster"}, "unknown device"),
        ({"widht": 8}, "widht"),
        ({"width": 10}, "multiple"),
        ({"seed": -1}, "seed"),
        ({"learning_rate": 1e30, "epochs": 3}, "diverged"),
    ],
)
def test_bad_settings_are_named(settings, reason):
    with pytest.raises(RecwardenError, match=reason):
        recwarden.train(counting_log(), **settings)


def test_a_folder_with_content_is_not_overwritten(tiny_log, tiny_model_folder):
    with pytest.raises(RecwardenError, match="not empty"):
        recwarden.train(tiny_log, out=tiny_model_folder)


@pytest.mark.parametrize(
    ("histories", "k", "reason"),
    [([[]], 5, "empty"), ([["nope"]], 5, "'nope' is not in"), ([["album-001"]], 121, "120 items"), (["ab"], 5, "list")],
)
def test_bad_questions_are_named(tiny_model_folder, histories, k, reason):
    with pytest.raises(RecwardenError, match=reason):
        recwarden.load(tiny_model_folder).recommend(histories, k)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"format": 2}, "upgrade recwarden"),
        ({"architecture": "narm"}, "from another model"),
        ({"architecture": "mine.py:Net"}, "trust_code"),
        ({"items": ["a"]}, "damaged"),
    ],
)
def test_a_changed_model_card_is_refused(tiny_model_folder, tmp_path, change, reason):
    recwarden.load(tiny_model_folder).save(tmp_path)
    card = tmp_path / "model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(RecwardenError, match=reason):
        recwarden.load(tmp_path)
