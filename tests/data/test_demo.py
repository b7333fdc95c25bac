import numpy as np

from recwarden.data.demo import demo_log


def test_the_demo_is_seeded_and_labelled():
    assert demo_log(50).fingerprint == demo_log(50).fingerprint != demo_log(50, seed=1).fingerprint
    assert demo_log(50).generated


def test_the_demo_has_a_long_tail_tastes_and_drift():
    log = demo_log()
    counts = np.sort(np.bincount(log.histories.items))[::-1]
    assert counts[: len(counts) // 5].sum() > 0.4 * counts.sum()

    genres = [[log.titles[item].split(",")[0] for item in items] for items in log.to_dict().values()]

    def same_genre(gap):
        return np.mean([a == b for history in genres for a, b in zip(history, history[gap:], strict=False)])

    assert same_genre(1) > same_genre(4) > same_genre(16) > 1 / 12
