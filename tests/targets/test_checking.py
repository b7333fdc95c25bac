from collections import Counter
from contextlib import closing

import numpy as np
import pytest

import recwarden
from recwarden.targets.checking import MOST_CALLS, WiringError, check
from recwarden.targets.oracle import Oracle
from recwarden.targets.spec import open_target
from recwarden.targets.transcript import Transcript

from .simple_models import faults, generated_users, item_knn, markov, recency_knn, rewired

USERS = generated_users(0)
HISTORIES = list(USERS.values())
LOG = recwarden.read_log(USERS)
MODEL = recency_knn(HISTORIES)
FAULTS = faults(MODEL, LOG.catalogue.ids)


def checked(model, log=LOG, *, k=20, seed=0, path=None):
    target = open_target(model, log.catalogue)
    with closing(Transcript(path)) as transcript:
        oracle = Oracle(target, transcript, k=k)
        findings = check(oracle, log, seed=seed, exposes_scores=lambda: target.exposes_scores)
    assert oracle.calls <= MOST_CALLS
    return findings


def named(findings):
    return [fault.subject for fault in findings.faults]


@pytest.mark.parametrize("name", FAULTS)
def test_each_seeded_fault_is_named_and_no_other(name):
    subject, model = FAULTS[name]
    findings = checked(model)
    assert named(findings) == [subject]
    with pytest.raises(WiringError, match=subject):
        findings.raise_on_fault()


@pytest.mark.parametrize("filter_seen", [False, True])
@pytest.mark.parametrize(("seed", "build"), list(enumerate([markov, item_knn, recency_knn])))
def test_a_sound_target_passes_and_its_filter_is_found(seed, build, filter_seen):
    findings = checked(build(HISTORIES, filter_seen=filter_seen), seed=seed)
    findings.raise_on_fault()
    assert findings.conclusive
    assert findings.filters_seen == filter_seen
    assert len(findings.notes) == filter_seen


def test_a_trained_network_passes_until_it_is_miswired(tiny_log, tiny_model_folder):
    model = recwarden.load(tiny_model_folder).recommend
    assert checked(model, tiny_log).conclusive
    assert named(checked(model, tiny_log, k=100)) == []
    for name in ("shuffled ids", "padded on the right", "padded with an item", "reversed"):
        subject, miswired = faults(model, tiny_log.catalogue.ids)[name]
        assert named(checked(miswired, tiny_log)) == [subject]


def test_a_filter_does_not_hide_a_constant_answer():
    ids = LOG.catalogue.ids

    def model(asked, k):
        return [[item for item in ids if item not in history][:k] for history in asked]

    assert named(checked(model)) == ["constant answer"]


def test_a_filter_that_ranks_seen_items_last_is_found():
    def model(asked, k):
        return [sorted(items, key=history.__contains__) for history, items in zip(asked, MODEL(asked, k), strict=True)]

    assert checked(model, k=len(LOG.catalogue)).filters_seen


def test_mild_noise_is_noted_but_stops_nothing():
    rng = np.random.default_rng(0)
    findings = checked(rewired(MODEL, answer=lambda items: rng.permutation(items[:12]).tolist() + items[12:]))
    assert named(findings) == []
    assert findings.outcome("noise") == "yes"
    assert "lowers every agreement" in findings.notes[0]


def test_exposed_scores_are_noted():
    findings = checked(rewired(MODEL, answer=lambda items: [(item, -rank) for rank, item in enumerate(items)]))
    assert named(findings) == []
    assert "exposed scores" in findings.notes[0]


def test_a_target_that_drops_an_item_it_does_not_know_is_not_taken_for_padding():
    model = rewired(MODEL, history=lambda history: [item for item in history if item != "0"])
    assert named(checked(model)) == []


def test_ties_that_go_to_the_oldest_item_are_not_taken_for_a_reversed_history():
    followers = markov(HISTORIES)

    def answer(history, k):
        votes = Counter(item for items in followers([[item] for item in history], 5) for item in items)
        return [item for item, _ in votes.most_common(k)]

    findings = checked(lambda asked, k: [answer(history, k) for history in asked], k=10)
    assert named(findings) == []
    assert "breaks ties" in findings.notes[-1]


def test_a_sound_target_is_sent_no_history_longer_than_a_real_one():
    lengths = []
    checked(rewired(MODEL, history=lambda history: lengths.append(len(history)) or history))
    assert max(lengths) == max(map(len, HISTORIES))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [{"structure": 0.0}, {"users": 60, "items": 3000, "longest": 8}])
def test_a_log_with_nothing_to_go_on_is_inconclusive_and_blames_nobody(shape, seed):
    users = generated_users(seed, **shape)
    log = recwarden.read_log(users)
    model = item_knn(list(users.values()))
    for target in (model, faults(model, log.catalogue.ids)["shuffled ids"][1]):
        findings = checked(target, log, seed=seed)
        assert named(findings) == []
        assert findings.outcome("wrong id map") == "inconclusive"
        assert "does not show that the target is hard to copy" in findings.notes[-1]


@pytest.mark.parametrize("users", [{"u": ["a"]}, {"u": ["a", "b", "c"], "v": ["c"]}])
def test_a_log_of_a_few_events_is_inconclusive(users):
    assert not checked(markov(list(users.values())), recwarden.read_log(users), k=1).conclusive


def test_a_resumed_check_asks_nothing_again(tmp_path):
    first = checked(MODEL, path=tmp_path / "transcript")
    assert checked(lambda asked, k: pytest.fail("asked again"), path=tmp_path / "transcript") == first


def test_a_markov_chain_on_a_real_sparse_log(data_folder):
    log = recwarden.read_log(data_folder / "beauty.seq")
    model = markov(list(log.to_dict().values()))
    assert checked(model, log).conclusive
    # These ids were given out in order of first use, so a neighbouring id is often a related item.
    assert named(checked(faults(model, log.catalogue.ids)["off by one out"][1], log)) == ["wrong id map"]
