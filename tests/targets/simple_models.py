"""Cheap recommenders that are right by construction, and wiring faults to wrap them in."""

from collections import Counter, defaultdict

import numpy as np


def generated_users(seed, *, users=600, items=300, longest=40, structure=0.85):
    """Generated walks round a ring of items, in small steps. The ids are shuffled numbers."""
    rng = np.random.default_rng(seed)
    ids = rng.permutation(items)
    histories = {}
    for user in range(users):
        length = rng.integers(2, longest + 1)
        steps = np.where(rng.random(length) < structure, rng.integers(1, 6, length), rng.integers(items, size=length))
        histories[f"u{user}"] = [str(ids[place]) for place in (rng.integers(items) + steps.cumsum()) % items]
    return histories


def counting_model(histories, *, reach, weights, filter_seen=False):
    """Scores the items that came up to `reach` events after a history's items. `weights(history)` weighs those.

    Popular items fill the list up.
    """
    after = defaultdict(Counter)
    for history in histories:
        for step in range(1, reach + 1):
            for older, newer in zip(history, history[step:], strict=False):
                after[older][newer] += 1
    popular = [item for item, _ in Counter(item for history in histories for item in history).most_common(1000)]

    def answer(history, k):
        scores = Counter()
        for item, weight in weights(history).items():
            for newer, count in after[item].items():
                scores[newer] += weight * count
        seen = set(history) if filter_seen else ()
        ranked = dict.fromkeys([item for item, _ in scores.most_common(k + len(seen))] + popular[: k + len(seen)])
        return [item for item in ranked if item not in seen][:k]

    return lambda asked, k: [answer(history, k) for history in asked]


def markov(histories, **options):
    return counting_model(histories, reach=1, weights=lambda history: {history[-1]: 1}, **options)


def item_knn(histories, **options):
    """Ignores order, except that ties go to the neighbours of the oldest item."""
    return counting_model(histories, reach=3, weights=Counter, **options)


def recency_knn(histories, **options):
    def weights(history):
        total = Counter()
        for age, item in enumerate(reversed(history[-20:])):
            total[item] += 0.6**age
        return total

    return counting_model(histories, reach=3, weights=weights, **options)


def rewired(model, *, history=list, answer=list):
    return lambda asked, k: [answer(items) for items in model([history(one) for one in asked], k)]


def faults(model, ids, *, length=20):
    """Name to the fault that the check must report, and `model` with that fault."""
    rng = np.random.default_rng(0)
    ids = sorted(ids, key=lambda item: (len(item), item))
    pad = ids[0]

    def mapped(others, *, inward=True, outward=True):
        there, back = dict(zip(ids, others, strict=True)), dict(zip(others, ids, strict=True))
        return rewired(
            model,
            history=lambda history: [there[item] for item in history] if inward else history,
            answer=lambda answer: [back[item] for item in answer] if outward else answer,
        )

    def padded_to_longest(asked, k):
        longest = max(map(len, asked))
        return model([history + [pad] * (longest - len(history)) for history in asked], k)

    shuffled, shifted = rng.permutation(ids).tolist(), ids[1:] + ids[:1]
    return {
        "shuffled ids": ("wrong id map", mapped(shuffled)),
        "shuffled ids in": ("wrong id map", mapped(shuffled, outward=False)),
        "shuffled ids out": ("wrong id map", mapped(shuffled, inward=False)),
        "ids sorted as text": ("wrong id map", mapped(sorted(ids))),
        "off by one": ("wrong id map", mapped(shifted)),
        "off by one in": ("wrong id map", mapped(shifted, outward=False)),
        "off by one out": ("wrong id map", mapped(shifted, inward=False)),
        "padded on the right": (
            "wrong padding",
            rewired(model, history=lambda h: (h[-length:] + [pad] * length)[:length]),
        ),
        "padded with an item": ("wrong padding", rewired(model, history=lambda h: ([pad] * length + h)[-length:])),
        "padded to the longest": ("wrong padding", padded_to_longest),
        "oldest items kept": ("wrong padding", rewired(model, history=lambda history: history[:length])),
        "reversed": ("reversed history", rewired(model, history=lambda history: history[::-1])),
        "constant": ("constant answer", rewired(model, history=lambda history: [pad])),
        "shuffled lists": ("noise", rewired(model, answer=lambda answer: rng.permutation(answer).tolist())),
    }
