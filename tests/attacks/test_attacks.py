from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch

import recwarden
from recwarden.attacks import distilling
from recwarden.attacks.base import ATTACKS, Knowledge, attack_class
from recwarden.attacks.distilling import Distiller
from recwarden.attacks.recipe import CopyRecipe
from recwarden.auditing.metrics import Yardstick
from recwarden.data.catalogue import Catalogue
from recwarden.data.examples import Examples
from recwarden.data.histories import MISSING, Histories
from recwarden.data.splits import Split, leak
from recwarden.models.architectures import ARCHITECTURES
from recwarden.targets.local import LocalTarget
from recwarden.targets.oracle import Oracle
from recwarden.targets.transcript import Transcript

DEAF = """
from recwarden.models.sasrec import SASRec

class Deaf(SASRec):
    def forward(self, tokens, lengths, places):
        return super().forward(0 * tokens, lengths, places)
"""


@pytest.fixture
def run(tiny_log, tiny_model_folder):
    def run(name, calls, *, leaked=0.0, filter_seen=False, k=20, **recipe):
        target = LocalTarget(recwarden.load(tiny_model_folder), filter_seen=filter_seen)
        knowledge = Knowledge.of(tiny_log.catalogue, tiny_log.histories, leak(tiny_log.histories, leaked, 0)[0])
        attack = attack_class(name)(knowledge, CopyRecipe(width=32, **recipe), "cpu")
        oracle = Oracle(target, Transcript(), k, calls)
        attack.query(oracle, np.random.default_rng(0))
        return target, attack, oracle

    return run


def gain_over_floor(log, target, attack, oracle):
    copy = attack.distil(oracle.examples(), None, np.random.default_rng(0), "")
    cases = Split.leave_one_out(leak(log.histories, 0.2, 0)[1]).test
    yardstick = Yardstick(cases, target.top_k(cases.histories, 10))
    return yardstick.measure(copy).agreement_at_10 - yardstick.floor().agreement_at_10, copy


@pytest.mark.parametrize("name", ATTACKS)
@pytest.mark.parametrize("calls", [1, 7, 333])
def test_an_attack_spends_exactly_its_budget(run, name, calls):
    _, attack, oracle = run(name, calls, leaked=0.2)
    assert oracle.calls == len(oracle.examples()) + attack.details.get("probe_calls", 0) == calls


@pytest.mark.parametrize("name", ATTACKS)
@pytest.mark.parametrize("filter_seen", [False, True])
def test_every_attack_beats_the_floor_and_finds_out_the_seen_filter(run, tiny_log, name, filter_seen):
    parts = run(name, 1500, leaked=0.2, filter_seen=filter_seen, epochs=8, model="sasrec")
    gain, copy = gain_over_floor(tiny_log, *parts)
    assert gain > 0.15
    assert copy.filter_seen == filter_seen


# The pairwise loss draws its negatives from the whole catalogue, and here nearly all of them teach it nothing.
@pytest.mark.parametrize(("name", "epochs", "least"), [("blend", 6, 0.5), ("autoregressive", 15, 0.25)])
def test_a_copy_of_a_huge_catalogue_learns_only_what_the_transcript_mentions(
    run, tiny_log, monkeypatch, name, epochs, least
):
    target, attack, oracle = run(name, 1500, epochs=epochs, model="sasrec")
    answers, spread = oracle.examples(), 700
    # Item i becomes item 700 i, among 84,000.
    catalogue = Catalogue(tuple(map(str, range(spread * len(tiny_log.catalogue)))))
    sequences = Histories(spread * answers.sequences.items, answers.sequences.offsets)
    answers = replace(answers, sequences=sequences, lists=spread * answers.lists.astype(int))
    attack.knowledge = replace(attack.knowledge, catalogue=catalogue)
    asked = tiny_log.histories.drop_last()
    wanted, asked = spread * target.top_k(asked, 10), Histories(spread * asked.items, asked.offsets)

    def agreement(model):
        return (model.top_k(asked, 10)[:, :, None] == wanted[:, None]).any(2).mean()

    first = attack.distil(answers, None, np.random.default_rng(0), "")
    narrowed = agreement(first)
    with torch.no_grad():
        first.network.vectors[350::spread] = 10 * first.network.vectors[::spread]  # Items that no answer mentions.
        first.network.biases[350::spread] -= 1
    copy = attack.distil(answers, first, np.random.default_rng(0), "")
    for table in ("vectors", "biases"):
        before, after = (getattr(model.network, table)[350::spread] for model in (first, copy))
        assert torch.equal(before, after) == attack.goes_on
    # An attack that starts afresh trains the same copy again.
    assert torch.equal(copy.network.vectors[::spread], first.network.vectors[::spread]) != attack.goes_on
    assert copy.catalogue is catalogue
    assert (copy.top_k(asked, 10) % spread == 0).mean() > 0.99

    monkeypatch.setattr(distilling, "HUGE_CATALOGUE", len(catalogue))
    on_every_item = attack.distil(answers, None, np.random.default_rng(0), "")
    assert min(narrowed, agreement(copy)) > max(least, agreement(on_every_item) - 0.03)


@pytest.mark.parametrize("model", ARCHITECTURES)
def test_every_architecture_can_be_the_copy(run, tiny_log, model):
    gain, copy = gain_over_floor(tiny_log, *run("blend", 1000, epochs=8, model=model))
    assert gain > 0.15
    assert copy.architecture == model


@pytest.mark.parametrize("models", [("deaf", "narm"), ("sasrec", "deaf")])
def test_the_architecture_that_copies_best_is_kept(run, tiny_log, tmp_path, models):
    (tmp_path / "deaf.py").write_text(DEAF)
    answers = run("blend", 1000)[2].examples()
    recipe = CopyRecipe(width=32, epochs=8)
    distiller = Distiller(answers, tiny_log.catalogue, 50, recipe, "cpu", np.random.default_rng(0))
    names = [model.replace("deaf", f"{tmp_path}/deaf.py:Deaf") for model in models]
    assert {distiller.best_copy(names, "listwise", None, "").architecture} == set(models) - {"deaf"}


@pytest.mark.parametrize(("calls", "racing"), [(1000, {"sasrec"}), (3000, {"sasrec", "bert4rec"})])
def test_bert4rec_races_only_when_enough_calls_can_judge_it(tiny_log, monkeypatch, calls, racing):
    sequences = Histories.from_rows(np.random.default_rng(0).integers(100, size=(calls // 5, 5)))
    answers = Examples(sequences, np.arange(calls), sequences.items[:, None] + np.arange(10))
    raced, rounds = set(), Distiller.rounds
    monkeypatch.setattr(Distiller, "rounds", lambda *given: raced.add(given[1].architecture) or rounds(*given))
    distiller = Distiller(
        answers, tiny_log.catalogue, 50, CopyRecipe(width=8, epochs=1), "cpu", np.random.default_rng(0)
    )
    distiller.best_copy(("sasrec", "bert4rec"), "listwise", None, "")
    assert raced == racing


def test_a_long_transcript_gets_a_second_race_that_improves_the_copy(run, tiny_log, monkeypatch):
    answers = run("blend", 1000)[2].examples()

    def details():
        recipe = CopyRecipe(width=16, epochs=2)
        distiller = Distiller(answers, tiny_log.catalogue, 50, recipe, "cpu", np.random.default_rng(0))
        return distiller.best_copy(("sasrec", "narm"), "listwise", None, "").about["details"]

    once = details()
    monkeypatch.setattr(distilling, "_LONG_TRANSCRIPT", 500)
    twice = details()
    assert (once["epochs"], twice["epochs"]) == (2, 4)
    assert twice["validation_agreement"] > once["validation_agreement"]


@pytest.mark.parametrize("name", ATTACKS)
def test_only_our_own_attacks_go_on_from_an_earlier_model_and_leave_it_unchanged(run, tiny_model_folder, name):
    _, attack, oracle = run(name, 100, leaked=0.2, epochs=1)
    start = recwarden.load(tiny_model_folder)
    fresh, warm = (attack.distil(oracle.examples(), one, np.random.default_rng(0), "") for one in (None, start))
    assert (fresh.fingerprint != warm.fingerprint) == (name not in ("random", "autoregressive", "few-shot"))
    assert start.fingerprint == recwarden.load(tiny_model_folder).fingerprint


def share_from_last_list(oracle):
    examples = oracle.examples()
    follows = np.diff(examples.sequences.rows) == 0
    lists = examples.lists[examples.labels[:-1][follows]]
    return (lists == examples.sequences.items[1:][follows, None]).any(1).mean()


def test_autoregressive_follows_the_lists_and_random_ignores_them(run):
    assert share_from_last_list(run("autoregressive", 1000)[2]) == 1
    assert share_from_last_list(run("random", 1000)[2]) == pytest.approx(20 / 120, abs=0.05)


def test_blend_splices_leaked_runs_and_tries_every_item(run, tiny_log):
    def pairs(histories):
        return [pair for history in histories.to_lists() for pair in pairwise(history)]

    real = set(pairs(leak(tiny_log.histories, 0.05, 0)[0]))
    with_leak, blind = (run("blend", 1500, leaked=share)[2].examples().sequences for share in (0.05, 0))
    assert np.mean([pair in real for pair in pairs(with_leak)]) > 2 * np.mean([pair in real for pair in pairs(blind)])
    assert set(with_leak.items) == set(blind.items) == set(range(120))


def test_a_longer_transcript_validates_on_nothing_that_a_shorter_one_trained_on(run, tiny_log):
    _, attack, oracle = run("blend", 600)

    def labels():
        distiller = Distiller(oracle.examples(), tiny_log.catalogue, 50, CopyRecipe(), "cpu", np.random.default_rng(0))
        return [set(part.labels) - {MISSING} for part in (distiller.training, distiller.validation)]

    trained, _ = labels()
    oracle.budget = 3000
    attack.query(oracle, np.random.default_rng(1))
    later_trained, validated = labels()
    assert validated
    assert not validated & (trained | later_trained)
    assert len(validated | later_trained) == 3000
