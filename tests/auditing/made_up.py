"""Results with invented figures, for testing what is said about them."""

from dataclasses import replace

from recwarden.auditing.results import (
    DataSummary,
    Likeness,
    NoCallCopy,
    RemedyCost,
    Results,
    Run,
    Sample,
    TargetSummary,
)

MARGIN = 0.01
HOSTILE = "</title></svg></style><img src=x><script>document.title=1</script>\"'&amp; {{ 7 * 7 }}"


def _figures(agreement):
    interval = (max(agreement - MARGIN, 0), min(agreement + MARGIN, 1))
    return {
        "agreement_at_10": agreement,
        "agreement_at_10_interval": interval,
        "agreement_at_1": agreement * 0.8,
        "agreement_at_1_interval": (interval[0] * 0.8, interval[1] * 0.8),
        "ndcg_at_10": agreement / 5,
        "recall_at_10": agreement / 3,
    }


def likeness(agreement):
    return Likeness(**_figures(agreement))


def no_call_copy(agreement, leaked=0.1):
    return NoCallCopy(leaked=leaked, **_figures(agreement))


def curve(points, *, attack="blend", leaked=0.0, **more):
    """One run for each entry of `{calls: agreement}`."""
    same = {"attack": attack, "leaked": leaked, "copy": "copy", "architecture": "sasrec", **more}
    return [Run(budget=calls, calls=calls, **same, **_figures(share)) for calls, share in points.items()]


def limited(defence, calls, agreement, **more):
    """The run of an attacker whose accounts are stopped after `calls` calls."""
    figures = {"detected_share": 1.0, "calls_to_detection": calls, "calls_per_account": calls, "leaked": 0.1}
    return curve({calls: agreement}, defence=defence, agreement_at_detection=agreement, **figures | more)


def cost(defence, lost=0.0, **more):
    return RemedyCost(defence=defence, ndcg_lost=lost, ndcg_lost_interval=(lost - 0.002, lost + 0.002), **more)


def typical(**changes):
    results = Results(
        version="0.1.0",
        seed=0,
        k=100,
        data=DataSummary(name="films", generated=False, users=6000, items=3400, events=10**6, evaluation_users=2000),
        target=TargetSummary(
            description="sasrec",
            trained_here=False,
            filters_seen=False,
            evaluation_calls=2000,
            ndcg_at_10=0.17,
            recall_at_10=0.29,
            sampled_ndcg_at_10=0.62,
            sampled_recall_at_10=0.82,
        ),
        floor=likeness(0.05),
        twin=likeness(0.66),
        no_call_copies=[no_call_copy(0.32)],
        runs=curve({1000: 0.15, 5000: 0.38, 20_000: 0.61, 100_000: 0.81})
        + curve({1000: 0.35, 5000: 0.5, 20_000: 0.68, 100_000: 0.85}, leaked=0.1),
        samples=[Sample(history=list("stuvwxyz"), target=list("abcdefghij"), copy=list("bacdekgflh"))] * 2,
        titles={"a": "The First Film (1999)", "k": "A Much Longer Title, or How It Came to Wrap (1964)"},
    )
    return replace(results, **changes)


def hostile(text=HOSTILE):
    """`text` in every field that takes text from outside."""
    base = typical()
    return typical(
        version=text,
        currency=text,
        calls_per_day=1000,
        price_per_1000_calls=2,
        data=replace(base.data, name=text),
        target=replace(base.target, description=text),
        runs=[replace(run, attack=text, architecture=text) for run in base.runs] + limited(text, 900, 0.4, attack=text),
        remedies=[cost(text, watermark_p_value=0.0)],
        samples=[Sample(history=[text], target=[text, "a"], copy=["a", text])],
        titles={"a": text},
        notes=[text],
    )


def crowded():
    """Many attacks, a wide range of calls, no twin, and references that nearly coincide."""
    base = typical()
    runs = [
        run
        for place, attack in enumerate(["blend", "few-shot", "autoregressive", "random"])
        for leaked in (0, 0.01, 0.1)
        for run in curve(
            {100: 0.1 - place / 50, 10_000: 0.6 - place / 8, 10**6: 0.55 - place / 9, 10**7: 1 - place / 5},
            attack=attack,
            leaked=leaked,
        )
    ]
    return typical(
        runs=runs,
        twin=None,
        floor=likeness(0.01),
        no_call_copies=[no_call_copy(0.02, 0.01), no_call_copy(0.32)],
        data=replace(base.data, generated=True),
        calls_per_day=50,
        price_per_1000_calls=1250,
    )


def cut_short():
    """One weak copy of a target that shows 5 items."""
    return typical(k=5, runs=curve({730: 0.04}), no_call_copies=[], samples=[], stopped_early=True)
