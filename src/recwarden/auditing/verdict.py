"""The audit's figures as plain words: how many calls a good copy takes, and how far to trust that."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from recwarden.auditing.results import Results, Run
from recwarden.errors import RecwardenError
from recwarden.phrases import counted, printable

STATED_LEVELS = (0.5, 0.7, 0.9)
_NEARLY_CONSTANT = 0.5  # The floor's agreement from which the target's lists hardly depend on the history.
_LOOSE_TWIN = 0.1  # The share of the way from the floor to full agreement, up to which a twin is no mark of a copy.
_STRICT_TWIN = 0.9  # Missing a twin this close would give false comfort, so the stated levels are given too.
_WEAK_TARGET = 1.1  # The target's NDCG@10, as a multiple of the floor's, up to which it has learned next to nothing.


def depth(results: Results) -> int:
    """How many items `agreement_at_10` compares: 10, or all that the target shows if that is fewer."""
    return min(results.k, 10)


def percent(share: float) -> str:
    return f"{share:.1%}"


def leak_name(leaked: float) -> str:
    return f"{leaked * 100:g}% leaked" if leaked else "nothing leaked"


@dataclass(frozen=True)
class Series:
    """The copies that one attack made under one leaked share and no defence, fewest calls first."""

    attack: str
    leaked: float
    runs: list[Run]

    @property
    def best(self) -> Run:
        return max(self.runs, key=lambda run: run.agreement_at_10)

    @property
    def name(self) -> str:
        return f"{self.attack}, {leak_name(self.leaked)}"


def curves(results: Results) -> list[Series]:
    """Least leaked first, then in the order that the attacks ran."""
    groups: dict[tuple[str, float], list[Run]] = defaultdict(list)
    for run in results.undefended:
        groups[run.attack, run.leaked].append(run)
    found = [Series(*key, sorted(runs, key=lambda run: run.calls)) for key, runs in groups.items()]
    return sorted(found, key=lambda curve: curve.leaked)


@dataclass(frozen=True)
class Level:
    """An Agreement@10 for a copy to reach."""

    agreement: float
    is_twin: bool = False

    def __str__(self) -> str:
        return f"the twin's {percent(self.agreement)}" if self.is_twin else f"{self.agreement:.0%}"


@dataclass(frozen=True)
class Finding:
    """The calls at which one curve first reaches one level. If it never does, the most calls that were tried."""

    curve: Series
    level: Level
    outcome: Literal["no calls", "at most", "about", "not reached"]
    calls: int
    basis: str
    """What was measured, and what was interpolated."""
    time: str | None
    cost: str | None

    @property
    def reached(self) -> bool:
        return self.outcome != "not reached"

    @property
    def amount(self) -> str:
        if self.outcome == "no calls":
            return "no calls"
        return f"{self.outcome if self.reached else 'not reached in'} {counted(self.calls, 'call')}"

    def __str__(self) -> str:
        price = "".join(f", {part}" for part in (self.time, self.cost) if part)
        return f"{self.curve.name}, to reach {self.level}: {self.amount}{price} ({self.basis})"


@dataclass(frozen=True)
class Verdict:
    headline: str
    summary: str
    findings: list[Finding]
    """Of the strongest attack only, for each leaked share and level: a weaker one's failure is no comfort."""
    pricing: str | None
    """What the findings' times and costs assume."""
    provenance: list[str]
    """Why the figures are not those of the owner's production system, if they are not."""
    cautions: list[str]
    bound: str

    def __str__(self) -> str:
        findings = [f"  {finding}" for finding in self.findings]
        notes = [f"Note: {note}" for note in (*self.provenance, *self.cautions)]
        lines = [self.headline, self.summary, self.bound, *findings, self.pricing, *notes]
        return printable(lines)


def verdict(results: Results) -> Verdict:
    if not results.undefended:
        raise RecwardenError("these results hold no copy to report on: run the audit again")
    rivals: dict[float, list[Series]] = defaultdict(list)
    for curve in curves(results):
        rivals[curve.leaked].append(curve)
    findings = [
        min((finding_of(results, curve, level) for curve in group), key=_effort)
        for group in rivals.values()
        for level in _levels(results)
    ]
    return Verdict(
        headline=_headline(results, findings),
        summary=_summary(results),
        findings=findings,
        pricing=_pricing(results),
        provenance=_provenance(results),
        cautions=_cautions(results),
        bound=_bound(findings),
    )


def _effort(finding: Finding) -> tuple[float, float]:
    return finding.calls if finding.reached else math.inf, -finding.curve.best.agreement_at_10


def _near_floor(results: Results, agreement: float) -> bool:
    floor = results.floor.agreement_at_10
    return agreement <= floor + _LOOSE_TWIN * (1 - floor)


def _levels(results: Results) -> list[Level]:
    stated = [Level(agreement) for agreement in STATED_LEVELS]
    if results.twin is None or _near_floor(results, results.twin.agreement_at_10):
        return stated
    twin = Level(results.twin.agreement_at_10, is_twin=True)
    return [twin] if twin.agreement < _STRICT_TWIN else sorted([twin, *stated], key=lambda level: level.agreement)


def finding_of(results: Results, curve: Series, level: Level) -> Finding:
    for copy in results.no_call_copies:
        if copy.leaked == curve.leaked and copy.agreement_at_10 >= level.agreement:
            basis = f"measured: the leaked histories alone give {percent(copy.agreement_at_10)}"
            return Finding(curve, level, "no calls", 0, basis, None, None)

    first = next((i for i, run in enumerate(curve.runs) if run.agreement_at_10 >= level.agreement), None)
    if first is None:
        return Finding(curve, level, "not reached", curve.runs[-1].calls, _shortfall(curve, level), None, None)

    above, below = curve.runs[first], curve.runs[max(first - 1, 0)]
    outcome: Literal["at most", "about"]
    if 0 < below.calls < above.calls:
        outcome, calls = "about", _interpolate(below, above, level.agreement)
        basis = f"interpolated between {_point(below)} and {_point(above)}"
    else:
        outcome, calls, basis = "at most", above.calls, f"measured: {_point(above)}"
    relapse = next((run for run in curve.runs[first:] if run.agreement_at_10 < level.agreement), None)
    if relapse:
        basis += f"; falls back to {_point(relapse)}"
    return Finding(curve, level, outcome, calls, basis, _time(results, calls), _cost(results, calls))


def _shortfall(curve: Series, level: Level) -> str:
    best = curve.best
    text = f"best measured: {_point(best)}"
    if best.agreement_at_10_interval[1] >= level.agreement:
        return f"{text}, short by less than its margin of error"
    if len(curve.runs) > 1 and best is curve.runs[-1]:
        return f"{text}, and still rising"
    return text


def _point(run: Run) -> str:
    return f"{percent(run.agreement_at_10)} at {counted(run.calls, 'call')}"


def _interpolate(below: Run, above: Run, agreement: float) -> int:
    """Linear in the logarithm of calls, to two significant figures, and never outside the measured pair."""
    way = (agreement - below.agreement_at_10) / (above.agreement_at_10 - below.agreement_at_10)
    calls = _two_figures(below.calls * math.pow(above.calls / below.calls, way))
    return min(max(round(calls), below.calls + 1), above.calls)


def _two_figures(number: float) -> float:
    return float(f"{number:.2g}")


def _time(results: Results, calls: int) -> str | None:
    if not results.calls_per_day:
        return None
    days = calls / results.calls_per_day
    return "under a day" if days < 1 else counted(_two_figures(days), "day")


def _cost(results: Results, calls: int) -> str | None:
    if results.price_per_1000_calls is None:
        return None
    cost = calls * results.price_per_1000_calls / 1000
    return f"under 0.01 {results.currency}" if 0 < cost < 0.01 else f"{cost:,.2f} {results.currency}"


def _pricing(results: Results) -> str | None:
    sentences = []
    if results.calls_per_day:
        rate = counted(results.calls_per_day, "call")
        sentences.append(f"Times are for one account at {rate} a day; ten accounts need a tenth as long.")
    if results.price_per_1000_calls is not None:
        sentences.append(f"Costs are at {results.price_per_1000_calls:,.15g} {results.currency} per 1,000 calls.")
    return " ".join(sentences) or None


def _headline(results: Results, findings: list[Finding]) -> str:
    """The cheapest way to the highest level reached, after that outsider's lowest, which may cost far less."""
    lists = f"this recommender's top {depth(results)}"
    reached = [finding for finding in findings if finding.reached]
    if not reached:
        best = results.best
        opening = "The audit is incomplete" if results.stopped_early else "Copying is not ruled out"
        return f"{opening}: {counted(best.calls, 'call')} reproduced {percent(best.agreement_at_10)} of {lists}."
    worst = min(reached, key=lambda finding: (-finding.level.agreement, finding.calls))
    leaked = worst.curve.leaked
    who = f"An outsider who holds {leaked * 100:g}% of users' histories" if leaked else "An outsider with no user data"
    first = next(one for one in reached if one.curve.leaked == leaked)
    feat = "copy this recommender" if first.level.is_twin else f"reproduce {first.level} of {lists}"
    further = "" if first is worst else f", and {worst.level} with {worst.amount}"
    return f"{who} can {feat} with {first.amount}{further}."


def _summary(results: Results) -> str:
    best = results.best
    text = (
        f"The best copy reproduces {percent(best.agreement_at_10)} of the recommender's top {depth(results)} after "
        f"{counted(best.calls, 'call')}, with {leak_name(best.leaked)}. "
        f"One fixed list for everyone gets {percent(results.floor.agreement_at_10)}."
    )
    for level in _levels(results):
        if level.is_twin:
            text += (
                f" Retraining the recommender on its own data (the twin) gets {percent(level.agreement)}, "
                "so a model that gets as close counts as a copy."
            )
    return text


def _bound(findings: list[Finding]) -> str:
    if all(finding.reached for finding in findings):
        return "This is a lower bound on risk: a better attack may need fewer calls."
    return "This is a lower bound on risk and no proof of safety: more calls or a better attack may go further."


def _provenance(results: Results) -> list[str]:
    notes = []
    if results.data.generated:
        notes.append("The data is generated. These figures show how an audit works, and describe no real system.")
    if results.target.trained_here:
        notes.append("The audited model is a stand-in trained from the log. No production model was called.")
    return notes


def _cautions(results: Results) -> list[str]:
    floor, twin, target = results.floor, results.twin, results.target
    cautions = []
    if results.stopped_early:
        cautions.append("The target stopped answering before the budgets were spent, so the risk may be understated.")
    if floor.agreement_at_10 >= _NEARLY_CONSTANT:
        cautions.append(
            f"The target's lists are nearly constant: one fixed list reproduces {percent(floor.agreement_at_10)} of "
            "them, so high agreement says little. If that is a surprise, check that histories reach the model."
        )
    elif results.best.agreement_at_10 <= floor.agreement_at_10:
        cautions.append(
            "No copy did better than a fixed list. That can mean too few calls, random answers or mismatched item ids: "
            "rule those out before reading it as hard to copy."
        )
    if twin and _near_floor(results, twin.agreement_at_10):
        cautions.append("The twin is little or no closer to the target than a fixed list, so stated levels replace it.")
    elif twin and twin.agreement_at_10 >= _STRICT_TWIN:
        cautions.append("Retraining hardly changes the target's lists, so the twin is an unusually strict mark.")
    if target.ndcg_at_10 <= _WEAK_TARGET * floor.ndcg_at_10:
        cautions.append(
            f"The target predicts little or no better than a fixed list (NDCG@10 {target.ndcg_at_10:.3f} against "
            f"{floor.ndcg_at_10:.3f}). A better model may be easier or harder to copy than this one."
        )
    if results.k < 10:
        cautions.append(
            f"The target shows only {counted(results.k, 'item')}, so agreement is over its top {results.k}."
        )
    return cautions + results.notes
