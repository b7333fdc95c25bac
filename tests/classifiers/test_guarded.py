from functools import partial

import numpy as np
import pytest
import torch

from recwarden import GuardedClassifier, RecwardenError
from recwarden.classifiers.attacks import ImageOracle, Thief, steal
from recwarden.classifiers.guarded import AccountFlaggedError
from recwarden.classifiers.images import Images
from recwarden.classifiers.networks import probabilities

from .generated import blots, strokes

FRESH = Images.of(*strokes(3000, 2)).pixels


@pytest.fixture(scope="module")
def guarded(classifier, images):
    return GuardedClassifier(classifier, images.pixels, others=blots(500), rate=0.02, global_rate=1e-4)


def test_honest_accounts_get_the_models_own_answers(guarded, classifier):
    for part in FRESH.split(50):
        assert torch.equal(guarded(part, [f"user {row}" for row in range(50)]), classifier(part))
    assert sum(name.startswith("user") for name in guarded.flags) <= 4


@pytest.mark.parametrize("attack", ["jbda", "tramer"])
def test_a_thief_is_flagged_with_a_reason(guarded, attack):
    oracle = ImageOracle(partial(probabilities, partial(guarded, account=attack)), 150)
    steal(attack, FRESH[:100], Thief(oracle, np.random.default_rng(0)))
    assert "resemble the attack" in guarded.flags[attack]


def test_enforcing_refuses_until_the_flag_is_deleted(guarded, monkeypatch):
    monkeypatch.setattr(guarded, "enforce", True)
    for batch in blots(60), FRESH[:1]:
        with pytest.raises(AccountFlaggedError):
            guarded(batch, "thief")
    del guarded.flags["thief"]
    assert guarded(FRESH[:5], "thief").shape == (5, 4)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"images": 255 * FRESH}, "from 0 to 1"),
        ({"images": FRESH[:50]}, "600 honest images"),
        ({"layers": ["x"]}, "no module 'x'"),
    ],
)
def test_what_cannot_work_is_refused(classifier, change, cause):
    with pytest.raises(RecwardenError, match=cause):
        GuardedClassifier(classifier, **{"images": FRESH} | change)


def test_a_pixel_that_is_no_number_does_not_switch_detection_off(guarded):
    guarded(torch.full((1, 1, 12, 12), torch.nan), "poisoner")
    guarded(blots(150), "poisoner")
    assert "poisoner" in guarded.flags


def test_an_attack_that_we_did_not_write_is_flagged(guarded):
    pytest.importorskip("art", reason="pip install adversarial-robustness-toolbox to run it")
    from art.attacks.extraction import KnockoffNets
    from art.estimators.classification import BlackBoxClassifier, PyTorchClassifier

    def predict(batch):
        return probabilities(partial(guarded, account="art"), torch.as_tensor(batch)).numpy()

    copy = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(144, 4))
    thieved = PyTorchClassifier(copy, torch.nn.CrossEntropyLoss(), (1, 12, 12), 4, torch.optim.Adam(copy.parameters()))
    attack = KnockoffNets(BlackBoxClassifier(predict, (1, 12, 12), 4), nb_stolen=200, nb_epochs=1, verbose=False)
    attack.extract(blots(2000)[500:].numpy(), thieved_classifier=thieved)
    assert "art" in guarded.flags
