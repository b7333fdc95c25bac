"""A GPU gives what the CPU gives. These tests are skipped without one."""

import numpy as np
import pytest
import torch

import recwarden
from recwarden.attacks.base import ATTACKS
from recwarden.attacks.losses import LOSSES, loss_class
from recwarden.attacks.recipe import CopyRecipe
from recwarden.classifiers.images import Images
from recwarden.classifiers.networks import cnn, train
from recwarden.data.histories import Histories
from recwarden.models.architectures import ARCHITECTURES, build
from recwarden.models.batches import Batch
from recwarden.models.network import HUGE_CATALOGUE, Shape
from recwarden.models.ranking import best_items
from recwarden.models.scoring import top_lists

from .classifiers.generated import blots, strokes

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

DEVICES = "cpu", "cuda"
CATALOGUES = 200, 7000, HUGE_CATALOGUE + 1
SMALL = {"k": 20, "calls": [1500], "leaked": 0.2, "copies": {"width": 32, "epochs": 8, "model": "sasrec"}}


def on_both(name, **shape):
    return [build(name, Shape(**shape), np.random.default_rng(0), device) for device in DEVICES]


def assert_close(found, expected, share):
    assert torch.dist(found.cpu(), expected) <= share * expected.norm() + 1e-6


@pytest.mark.parametrize("name", ARCHITECTURES)
@torch.no_grad()
def test_states_are_the_cpus(name):
    error = 1e-3 if name == "narm" else 1e-5  # torch runs a GRU in TensorFloat-32.
    here, there = on_both(name, items=200)
    tokens = np.random.default_rng(0).integers(200, size=(256, 50))
    histories = Histories.from_rows(tokens)
    expected = here.final_states(histories)
    assert_close(there.final_states(histories), expected, error)
    if step := there.stepper(*tokens.shape):
        assert_close([step(there.tensor(column)) for column in tokens.T][-1], expected, error)


@pytest.mark.parametrize("name", ARCHITECTURES)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("items", CATALOGUES[:2])
def test_losses_and_gradients_are_the_cpus(name, loss, items):
    rng = np.random.default_rng(0)
    lists = np.stack([rng.choice(items, 10, replace=False) for _ in range(320)])
    batch = Batch(rng.integers(items, size=(8, 40)), np.full(8, 40), None, np.arange(320).reshape(8, 40), lists)

    def value_and_gradient(network):
        value = loss_class(loss)(CopyRecipe(), np.ones(items), True, np.random.default_rng(0))(network.train(), batch)
        parts = torch.autograd.grad(value, list(network.parameters()), materialize_grads=True)
        return value, torch.cat([part.to_dense().flatten() for part in parts])

    for expected, found in zip(*map(value_and_gradient, on_both(name, items=items, dropout=0.2)), strict=True):
        assert_close(found, expected, 1e-2)


@pytest.mark.parametrize("seed", range(8))
def test_ties_infinities_and_nans_rank_as_on_the_cpu(seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(7, 400)).round(seed % 4).astype(np.float32)
    odd = rng.random(scores.shape) < [0.05, 0.97][seed // 4]
    scores[odd] = rng.choice([np.nan, np.inf, -np.inf, -0.0], odd.sum())
    for k in (5, 400):
        expected, found = (best_items(torch.tensor(scores, device=device), k) for device in DEVICES)
        assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("items", [*CATALOGUES, 1_000_003])
def test_lists_are_the_cpus(items):
    def lists(network):
        rng = np.random.default_rng(0)
        # Whole numbers add up exactly, and often tie.
        network.requires_grad_(False).vectors[:] = torch.tensor(rng.integers(-9, 10, (items, 4)))
        states = network.tensor(rng.integers(-9, 10, (300, 4))).float()
        best = top_lists(network, states, None, 20)
        return best.tolist(), top_lists(network, states, Histories.from_rows(best[:, ::3]), 20).tolist()

    expected, found = map(lists, on_both("sasrec", items=items, width=4))
    assert found == expected


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_model_trained_on_a_gpu_follows_from_its_seed_and_opens_on_a_cpu(tiny_log, tmp_path, name):
    long = {str(user): np.random.default_rng(user).choice(tiny_log.catalogue.ids, 300).tolist() for user in range(40)}
    log = recwarden.read_log(tiny_log.to_dict() | long)
    trained, again = (recwarden.train(log, model=name, epochs=2, max_length=300, device="cuda") for _ in range(2))
    trained.save(tmp_path)
    assert trained.network.vectors.is_cuda
    assert trained.fingerprint == again.fingerprint
    found, expected = (model.top_k(tiny_log.histories, 10) for model in (trained, recwarden.load(tmp_path)))
    assert (found == expected).mean() > 0.995


@pytest.mark.parametrize(("attack", "model"), [*((name, "sasrec") for name in ATTACKS), ("blend", "bert4rec")])
def test_an_audit_agrees_with_the_cpus_and_with_itself(tiny_log, tiny_model_folder, tmp_path, attack, model):
    settings = SMALL | {"target": tiny_model_folder, "attacks": [attack], "copies": SMALL["copies"] | {"model": model}}
    expected, found, again = (
        recwarden.audit(tiny_log, device=device, out=tmp_path / str(run), **settings)
        for run, device in enumerate([*DEVICES, "cuda"])
    )
    assert found.best.agreement_at_10 > found.floor.agreement_at_10 + 0.15
    assert found.best.agreement_at_10 == pytest.approx(expected.best.agreement_at_10, abs=0.05)
    assert found.runs == again.runs


def test_a_guarded_audit_of_a_stand_in_resumes_on_either_device(guard_log, tmp_path):
    settings = SMALL | {
        "attacks": ["random"],
        "defences": ["guard", "watermark"],
        "detection": {"rate": 0.02},
        "training": {"width": 32, "epochs": 5},
    }
    first, resumed, moved = (
        recwarden.audit(guard_log, device=device, out=tmp_path, **settings).runs for device in ("cuda", "cuda", "cpu")
    )
    assert resumed == first
    # The detector is fitted again, on lists whose near ties fall differently.
    for before, after in zip(first, moved, strict=True):
        assert before == after or before.defence == "guard"
    assert [run.detected_share for run in first + moved if (run.defence, run.attack) == ("guard", "random")] == [1, 1]


def test_a_huge_catalogue_is_trained_on_and_copied(tmp_path):
    counting = {str(user): [str((user + step) % 50) for step in range(12)] for user in range(3000)}
    rest = {f"r{user}": [f"r{user}-{step}" for step in range(10)] for user in range(HUGE_CATALOGUE // 10 + 1)}
    log = recwarden.read_log(counting | rest)
    trained, again = (recwarden.train(log, epochs=3, width=16, device="cuda") for _ in range(2))
    assert trained.fingerprint == again.fingerprint
    assert trained.recommend([["3", "4", "5"]], 1) == [["6"]]
    results = recwarden.audit(log, target=trained, device="cuda", out=tmp_path, **SMALL)
    assert results.best.recall_at_10 > results.floor.recall_at_10 + 0.15


def test_a_classifier_on_a_gpu_keeps_its_answers_and_flags_a_thief():
    training, rng = Images.of(*strokes(1000, 0)), np.random.default_rng(0)
    model = train(cnn(training.pixels, 4, 8, rng), training.pixels, training.labels, 100, rng).cuda()
    held_out, fresh = (Images.of(*strokes(3000, seed)).pixels.cuda() for seed in (1, 2))
    guarded = recwarden.GuardedClassifier(model, held_out, others=blots(500).cuda(), rate=0.02, global_rate=1e-4)
    for part in fresh.split(50):
        assert torch.equal(guarded(part, [f"user {row}" for row in range(50)]), model(part))
    assert len(guarded.flags) <= 4
    guarded(blots(150).cuda(), "thief")
    assert "thief" in guarded.flags
