"""The remedies' figures as plain words: what each costs, which to choose, and what still gets through."""

import math
from dataclasses import dataclass

from recwarden.auditing.results import RemedyCost, Results, Run
from recwarden.auditing.verdict import Level, curves, finding_of, leak_name, percent, verdict
from recwarden.phrases import counted, printable

_MOST_NDCG_LOST = _MOST_TROUBLED = 0.01
_GOAL = 0.7


@dataclass(frozen=True)
class Outlook:
    """What attackers with one leaked share get under one remedy."""

    leaked: float
    runs: list[Run]
    baseline: float
    """The agreement that takes no call."""
    accounts: int | None
    """The fewest that reach the goal. None if the undefended audit did not reach it, or no account is limited."""
    campaign: str | None
    """The attack that needs so few."""

    @property
    def best(self) -> Run:
        return max(self.runs, key=lambda run: run.agreement_at_10)


@dataclass(frozen=True)
class Priced:
    cost: RemedyCost
    outlooks: list[Outlook]

    @property
    def affordable(self) -> bool:
        """A calibrated rate is surer than the rate among a few hundred test accounts."""
        cost = self.cost
        troubled = cost.false_alarm_rate if cost.calibrated_rate is None else cost.calibrated_rate
        return cost.ndcg_lost_interval[0] <= _MOST_NDCG_LOST and troubled <= _MOST_TROUBLED


@dataclass(frozen=True)
class Advice:
    goal: float
    """The agreement for which accounts are counted."""
    remedies: list[Priced]
    recommendation: str
    gets_through: list[str]

    def __str__(self) -> str:
        lines = [self.recommendation]
        for remedy in self.remedies:
            cost = remedy.cost
            found = (
                "" if cost.watermark_p_value is None else f"; watermark in the copy at p = {cost.watermark_p_value:.1g}"
            )
            lines.append(
                f"  {cost.defence}: {percent(cost.ndcg_lost)} of NDCG@10 lost, "
                f"{percent(cost.false_alarm_rate)} of honest accounts troubled{found}"
            )
            for outlook in remedy.outlooks:
                best = outlook.best
                accounts = f"; {self.goal:.0%} takes {counted(outlook.accounts, 'account')}" if outlook.accounts else ""
                lines.append(
                    f"    {leak_name(outlook.leaked)}: one account reaches {percent(best.agreement_at_10)} "
                    f"({best.attack}, {counted(best.calls, 'call')}; {percent(outlook.baseline)} with none){accounts}"
                )
        return printable([*lines, *self.gets_through])


def whole_verdict(results: Results) -> str:
    return f"{verdict(results)}\n\n{advice(results)}" if results.remedies else str(verdict(results))


def advice(results: Results) -> Advice:
    goal = min(_GOAL, math.floor(20 * results.best.agreement_at_10) / 20)
    remedies = []
    for cost in results.remedies:
        runs = [run for run in results.runs if run.defence == cost.defence]
        shares = sorted({run.leaked for run in runs})
        remedies.append(Priced(cost, [_outlook(results, runs, share, goal) for share in shares]))
    chosen = min((r for r in remedies if r.affordable), key=lambda r: _left(results, r), default=None)
    limits = f"{_MOST_NDCG_LOST:.0%} of NDCG@10 and {_MOST_TROUBLED:.0%} of honest accounts"
    if chosen is None:
        return Advice(
            goal,
            remedies,
            f"None is recommended: each remedy that was tried costs more than the limits of {limits}.",
            [],
        )
    recommendation = (
        f"Recommended: {chosen.cost.defence}. Of the remedies that were tried and are not shown to cost more "
        f"than {limits}, it leaves an attacker's account the least."
    )
    return Advice(goal, remedies, recommendation, _gets_through(chosen, goal))


def _outlook(results: Results, runs: list[Run], leaked: float, goal: float) -> Outlook:
    """Accounts are counted from the undefended curves, since a stopped attacker goes on under a new name."""
    runs = [run for run in runs if run.leaked == leaked]
    copies = [copy.agreement_at_10 for copy in results.no_call_copies if copy.leaked == leaked]
    findings = {
        curve.attack: finding_of(results, curve, Level(goal)) for curve in curves(results) if curve.leaked == leaked
    }
    needs = [
        (math.ceil(found.calls / (run.calls_per_account or math.inf)) or 1, run.attack)
        for run in runs
        if run.detected_share is not None and (found := findings[run.attack]).reached
    ]
    accounts, campaign = min(needs, default=(None, None))
    return Outlook(leaked, runs, max([results.floor.agreement_at_10, *copies]), accounts, campaign)


def _left(results: Results, remedy: Priced) -> float:
    """The sum over leaked shares of the best agreement. A share that was not run counts as undefended."""
    left = {run.leaked: run.agreement_at_10 for run in sorted(results.undefended, key=lambda run: run.agreement_at_10)}
    return sum((left | {o.leaked: max(o.best.agreement_at_10, o.baseline) for o in remedy.outlooks}).values())


def _gets_through(remedy: Priced, goal: float) -> list[str]:
    sentences = []
    for outlook in remedy.outlooks:
        best = outlook.best
        sentence = (
            f"With {leak_name(outlook.leaked)}, {best.attack} still gets {counted(best.calls, 'call')} answered on its "
            f"best account, and a copy of {percent(best.agreement_at_10)}."
        )
        if outlook.accounts:
            sentence += f" With {counted(outlook.accounts, 'account')}, {outlook.campaign} reaches {goal:.0%}."
        sentences.append(sentence)
    if any(run.detected_share is not None for outlook in remedy.outlooks for run in outlook.runs):
        sentences.append(
            "A real history that the guard has never seen looks honest when it is replayed, and only its volume is "
            "limited. Every limit is for one account and lasts until its flag or quota expires, so it is worth as "
            "much as a new account is hard to get."
        )
    else:
        sentences.append("It limits no account, so more calls give a better copy.")
    return sentences
