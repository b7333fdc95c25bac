from functools import partial

import numpy as np
import pytest

from recwarden.classifiers.attacks import ATTACKS, ImageOracle, Thief, copy_from, steal
from recwarden.classifiers.networks import probabilities

from .generated import blots


def theft(classifier, images, attack, budget):
    oracle = ImageOracle(partial(probabilities, classifier), budget)
    return *steal(attack, images.pixels[:20], Thief(oracle, np.random.default_rng(0), blots(50))), oracle


@pytest.mark.parametrize("attack", ATTACKS)
def test_an_attack_spends_its_budget_on_valid_images_and_makes_a_copy(classifier, images, attack):
    pixels, answers, oracle = theft(classifier, images, attack, 137)
    assert len(pixels) == len(answers) == oracle.calls == 137
    assert 0 <= pixels.min() <= pixels.max() <= 1
    copy = copy_from(pixels, answers, np.random.default_rng(0))
    assert (probabilities(copy, images.pixels[:300]).argmax(1) == images.labels[:300]).float().mean() > 0.9


@pytest.mark.parametrize(("attack", "step"), [("jbda", 0.1), ("n-fgsm", 0.25), ("t-rnd-fgsm", 0.25)])
def test_a_new_query_lies_one_step_from_a_held_image(classifier, images, attack, step):
    pixels = theft(classifier, images, attack, 40)[0]
    distances = (pixels[20:, None] - pixels[None, :20]).abs().amax((2, 3, 4)).amin(1)
    assert distances.tolist() == pytest.approx([step] * 20, abs=1e-5)


def test_jbda_climbs_towards_the_label_and_fgsm_away(classifier, images):
    confidence = {
        attack: theft(classifier, images, attack, 40)[1][20:].amax(1).mean() for attack in ("jbda", "n-i-fgsm")
    }
    assert confidence["jbda"] > confidence["n-i-fgsm"]
