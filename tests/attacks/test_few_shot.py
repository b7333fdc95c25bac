import math

import numpy as np
import pytest
import torch

import recwarden
from recwarden.attacks.base import Knowledge
from recwarden.attacks.few_shot import FewShot
from recwarden.attacks.guide import Guide, Predictions, position_codes
from recwarden.attacks.recipe import CopyRecipe
from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import MISSING, Histories
from recwarden.models.batches import Batch
from recwarden.models.network import Shape
from recwarden.targets.base import Target
from recwarden.targets.oracle import Oracle
from recwarden.targets.transcript import Transcript

ITEMS, K = 40, 8


class Ring(Target):
    """Lists the items that follow the newest one."""

    catalogue = Catalogue(tuple(map(str, range(ITEMS))))

    def top_k(self, histories, k):
        return (histories.final_items[:, None] + 1 + np.arange(k)) % ITEMS


def people(count=400):
    """They pick multiples of four. Those who start below 20 stay in their list, and the others always leave it."""
    rng = np.random.default_rng(0)
    starts = 4 * rng.integers(10, size=count)
    return Histories.from_rows((starts[:, None] + np.where(starts < 20, 4, 20)[:, None] * np.arange(4)) % ITEMS)


def queried(budgets, leaked=None, transcript=None, **options):
    knowledge = Knowledge(Ring.catalogue, people() if leaked is None else leaked, np.array([3]), 3)
    attack = FewShot(knowledge, CopyRecipe(), "cpu", FewShot.Options(**options))
    oracle = Oracle(Ring(), transcript or Transcript(), K)
    for budget in budgets:
        oracle.budget = budget + attack.overhead
        attack.query(oracle, np.random.default_rng(budget))
    return attack, oracle


def steps(oracle):
    """Each generated history's first and second item, and whether the second was listed."""
    first, second = oracle.examples().sequences.padded()[:-1, :2].T
    return first, second, (second - first - 1) % ITEMS < K


def test_position_codes_are_the_usual_sinusoids():
    expected = [math.sin(3), math.cos(3), math.sin(3 / 100), math.cos(3 / 100)]
    assert position_codes(5, 4)[3].tolist() == pytest.approx(expected)


def test_the_guide_is_causal_and_stepping_equals_a_full_pass():
    guide = Guide(Shape(items=ITEMS, width=8, max_length=6)).eval().requires_grad_(False)
    tokens = torch.as_tensor(np.random.default_rng(0).integers(ITEMS, size=(3, 6)))
    step = guide.stepper(3, 6)
    stepped = torch.stack([step(column) for column in tokens.T], dim=1)
    torch.testing.assert_close(stepped, guide(tokens, torch.full((3,), 6), None))


def test_the_losses_of_an_undecided_guide_as_worked_on_paper():
    guide = Guide(Shape(items=ITEMS, width=8)).eval().requires_grad_(False)
    for weight in guide.parameters():
        weight.zero_()
    # The next items are 5, which is listed among four, 9, which is not listed, and 2, which is listed among two.
    lists = np.array([[5, 4, 5, 6, 7], [9, 1, 2, 3, 4], [2, 2, 3, MISSING, MISSING]])
    predictions = Predictions.of(guide, Batch(np.array([[1, 5, 9]]), np.array([3]), None, np.array([[0, 1, 2]]), lists))
    assert predictions.sampler_loss().item() == pytest.approx(-math.log(1 / 4 * (3 / 4) ** 3 * 1 / 2 * 1 / 2))
    assert predictions.signal_loss().item() == pytest.approx(3 * math.log(2))


def test_the_guide_learns_what_people_pick_and_when_they_leave_the_list():
    attack, oracle = queried([6000], probes_apart=True)
    assert attack.details["sampler_auc"] > 0.9
    assert attack.details["signal_auc"] > 0.9
    first, second, listed = steps(oracle)
    stays, leaves = (first % 4 == 0) & (first < 20), (first % 4 == 0) & (first >= 20)
    assert listed[stays].mean() > 0.8 > 0.45 > listed[leaves].mean()
    assert (second[stays & listed] % 4 == 0).mean() > 0.8


def test_each_part_can_be_switched_off():
    first, second, listed = steps(queried([6000], signal=False)[1])
    assert listed.all()
    assert (second[(first % 4 == 0) & (first < 20)] % 4 == 0).mean() > 0.8

    first, second, listed = steps(queried([6000], sampler=False)[1])
    assert not listed.all()
    assert (second[listed] % 4 == 0).mean() == pytest.approx(0.25, abs=0.06)

    attack, oracle = queried([600], sampler=False, signal=False)
    assert (attack.details, steps(oracle)[2].all()) == ({"probe_calls": 0}, True)


def test_probes_count_as_calls_and_never_teach_the_copy():
    attack, oracle = queried([600, 2100])
    assert (oracle.calls, attack.details["probe_calls"], len(oracle.examples())) == (2100, 420, 1680)
    attack, oracle = queried([500, 2000], probes_apart=True)
    assert (oracle.calls, attack.details["probe_calls"], len(oracle.examples())) == (3200, 1200, 2000)


def test_too_few_users_give_no_auc():
    assert queried([100], leaked=people(3))[0].details == {"probe_calls": 9}


def test_querying_again_repeats_the_recorded_calls(monkeypatch):
    transcript = Transcript()
    first = queried([300, 900], transcript=transcript)[1].examples()
    monkeypatch.delattr(Ring, "top_k")
    monkeypatch.setattr(Ring, "__abstractmethods__", frozenset())
    assert np.array_equal(first.lists, queried([300, 900], transcript=transcript)[1].examples().lists)


def test_it_stands_beside_blend_in_one_report(tiny_log, tmp_path):
    small = {"width": 8, "epochs": 1}
    settings = {"calls": 500, "k": 20, "twin": False, "training": small, "copies": small}
    options = {"few-shot": {"probe_share": 0.3}}
    runs = recwarden.audit(tiny_log, out=tmp_path, attacks=["few-shot", "blend"], options=options, **settings).runs
    assert [(run.attack, run.leaked, run.calls) for run in runs] == [
        ("blend", 0, 500),
        ("blend", 0.1, 500),
        ("few-shot", 0.1, 500),
    ]
    assert runs[2].details["probe_calls"] == 150
    assert "few-shot" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"attacks": "few-shot", "leaked": 0}, "needs a leaked share"),
        ({"attacks": "few-shot", "options": {"few-shot": {"sampeler": False}}}, "sampeler"),
        ({"options": {"few-shot": {"sampler": False}}}, "not among the attacks"),
        ({"copies": {"loss": "hinge"}}, "unknown loss"),
    ],
)
def test_settings_that_cannot_work_are_refused(tiny_log, tmp_path, settings, reason):
    with pytest.raises(recwarden.RecwardenError, match=reason):
        recwarden.audit(tiny_log, out=tmp_path, **settings)
