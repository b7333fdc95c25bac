"""One audit, from a log to `results.json` and `report.html`."""

import os
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

from recwarden.attacks.base import Knowledge, attack_class
from recwarden.auditing.config import DEMO, AuditConfig, check_calls, check_components, check_leak
from recwarden.auditing.curves import Curve
from recwarden.auditing.evaluation import Evaluation, evaluate, evaluation_cases
from recwarden.auditing.observations import Observations
from recwarden.auditing.pricing import Prices, Pricing, most_calls
from recwarden.auditing.references import References
from recwarden.auditing.report import write_report
from recwarden.auditing.results import DataSummary, NoCallCopy, Results, write_results
from recwarden.auditing.run_folder import RunFolder, open_run_folder
from recwarden.data.demo import demo_log
from recwarden.data.log import Log
from recwarden.data.reading import read_log
from recwarden.data.splits import Cases, check_size, leak, restrict
from recwarden.errors import RecwardenError, one_line_errors
from recwarden.models.devices import check_device
from recwarden.models.fitting import can_train_on_leaked
from recwarden.models.recommender import Recommender
from recwarden.models.side_by_side import side_by_side
from recwarden.progress import say
from recwarden.simulation.users import HOLDOUT, Users, holdout_of
from recwarden.targets.base import Target, TargetStoppedError
from recwarden.targets.checking import WiringError
from recwarden.targets.local import LocalTarget
from recwarden.targets.oracle import Oracle
from recwarden.targets.spec import open_target

_EVALUATION_USERS, _EVALUATION_USERS_OUTSIDE = 10_000, 2000


def audit(log: Any = None, *, out: str | os.PathLike[str], target: Any = None, **settings: Any) -> Results:
    """Measure how well `target` can be copied, and write the run folder `out`, or resume the run in it.

    `log` is anything that `read_log` takes, or None for the generated demo. `target` is a `Recommender`, a model
    folder, a function, `file.py:function` or a TOML file; without one, a stand-in is trained on the log. Further
    keywords are the fields of `AuditConfig`.
    """
    with one_line_errors("settings"):
        config = AuditConfig(**(DEMO if log is None else {}) | settings)
    _check_settings(config, has_log=log is not None, has_target=target is not None)
    log = demo_log() if log is None else read_log(log)
    with ExitStack() as stack:
        if target is not None:
            options = config.model_dump(include={"trust_pickle", "filter_seen", "device"})
            target = stack.enter_context(closing(open_target(target, log.catalogue, **options)))
            log = restrict(log, target.catalogue)
        check_size(log, config.k)
        users = config.evaluation_users or (_EVALUATION_USERS if target is None else _EVALUATION_USERS_OUTSIDE)
        cases = evaluation_cases(log, max(config.leaked), users, config.seed)
        if config.detects and target is None and not config.training.holdout:
            config = config.model_copy(update={"training": config.training.model_copy(update={"holdout": HOLDOUT})})
        holdout = config.training.holdout if target is None else holdout_of(target)
        accounts = (
            Users.of(log.histories, holdout or HOLDOUT, config.detection, config.seed) if config.detects else None
        )
        references = References(log, config)
        references.check_reuse()
        twin = references.given_twin()
        identity = config.identity() | {
            "log": log.fingerprint,
            "target": None if target is None else target.identity,
            "twin": config.twin if twin is None else twin.fingerprint,
        }
        folder = stack.enter_context(open_run_folder(Path(out), identity, config.device))
        trained_here = target is None
        if trained_here:
            roles = ("target", "twin") if config.twin is True else ("target",)
            stand_in, *twins = side_by_side([partial(references.stand_in, role, folder) for role in roles])
            target, twin = LocalTarget(stand_in), twins[0] if twins else twin
        results = _measure(target, twin, cases, references, folder, accounts, trained_here=trained_here)
        write_results(results, folder.path)
        write_report(results, folder.path)
        return results


def _check_settings(config: AuditConfig, *, has_log: bool, has_target: bool) -> None:
    """Every refusal that needs no log, so that none comes after minutes of work."""
    if has_target and not has_log:
        raise RecwardenError("auditing your own target needs your own log too")
    if has_target and (unused := config.model_fields_set & {"model", "training", "reuse"}):
        raise RecwardenError(f"{' and '.join(sorted(unused))} cannot go with a target, which is not trained here")
    check_calls(len(_plan(config)) * sum(config.calls))
    check_device(config.device)
    check_components(config.model, config.copies)
    for name in config.attacks:
        config.options_of(name)
        check_leak(name, max(config.leaked))


def _measure(
    target: Target,
    twin: Recommender | None,
    cases: Cases,
    references: References,
    folder: RunFolder,
    accounts: Users | None,
    trained_here: bool,
) -> Results:
    log, config = references.log, references.config
    plan = _plan(config)
    leaks = {share: leak(log.histories, share, config.seed)[0] for _, share in plan}
    curves = [
        Curve.of(name, Knowledge.of(log.catalogue, log.histories, leaks[share]), share, config, folder)
        for name, share in plan
        if name in config.attacks or can_train_on_leaked(leaks[share])
    ]
    calls = len(cases) + sum(max(config.calls) + curve.attack.overhead for curve in curves)
    target.announce(calls + most_calls(config, len(curves), len(cases)))
    evaluation, remarks, stop = _make_calls(target, cases, curves, references, folder, trained_here)
    yardstick, filters_seen = evaluation.yardstick, evaluation.summary.filters_seen

    no_call = {share: references.no_call_copy(share, leaked, filters_seen, folder) for share, leaked in leaks.items()}
    runs = list(chain(*side_by_side([partial(curve.distil, no_call[curve.leaked], yardstick) for curve in curves])))
    if stop and not runs:
        raise stop
    stops = [f"The target stopped answering: {stop}"] if stop else []

    best = max(runs, key=lambda run: run.agreement_at_10)
    samples = evaluation.samples(folder.load(best.copy))
    priced = Prices([], [], [])
    if config.defences and not stop:
        try:
            priced = Pricing(target, log, config, folder, yardstick, curves, no_call, best, accounts).price()
        except TargetStoppedError as error:
            stops = [f"The target stopped answering before the remedies were priced: {error}"]
    shown = {item for sample in samples for item in (*sample.history, *sample.target, *sample.copy)}
    return Results(
        version=version("recwarden"),
        **config.model_dump(include={"seed", "k", "calls_per_day", "price_per_1000_calls", "currency"}),
        data=_summary(log, cases),
        target=evaluation.summary,
        floor=yardstick.floor(),
        twin=None if twin is None else yardstick.measure(replace(twin, filter_seen=filters_seen)),
        no_call_copies=[
            NoCallCopy(**asdict(yardstick.measure(copy)), leaked=share) for share, copy in no_call.items() if copy
        ],
        runs=runs + priced.runs,
        remedies=priced.costs,
        samples=samples,
        titles={item: log.titles[item] for item in sorted(shown) if item in log.titles},
        stopped_early=bool(stops),
        notes=[*stops, *remarks, *priced.notes, *evaluation.notes, *log.notes],
    )


def _make_calls(
    target: Target, cases: Cases, curves: list[Curve], references: References, folder: RunFolder, trained_here: bool
) -> tuple[Evaluation, list[str], TargetStoppedError | None]:
    """The evaluation lists first, then each attack's. Also the remarks on the answers, and any stop."""
    log, config, observations = references.log, references.config, Observations(target, folder)
    if not trained_here and folder.has_transcript("evaluation"):
        say(f"Resuming: answers in {folder.path} are not asked again. If the model has changed, use a new folder.")
    try:
        with folder.transcript("evaluation") as transcript:
            oracle = Oracle(target, transcript, config.k)
            evaluation = evaluate(target, oracle, log, cases, observations, trained_here=trained_here, seed=config.seed)
    except WiringError:
        # The owner will mend the target, and its faulty answers must not be replayed then.
        folder.forget_transcript("evaluation")
        raise
    except BaseException:
        observations.save()
        raise
    try:
        for curve in curves:
            observations.save()
            curve.collect(target)
    except TargetStoppedError as error:
        return evaluation, observations.remarks(), error
    finally:
        observations.save()
    return evaluation, observations.remarks(), None


def _plan(config: AuditConfig) -> list[tuple[str, float]]:
    """Each curve's attack and leaked share. An attack that has no use for leaked histories runs once, with none.

    A remedy that limits accounts also meets the attacks that try to pass for honest users.
    """
    adaptive = ("replay", "imitate") if any(remedy.limits_accounts for remedy in config.remedies.values()) else ()
    kinds = {name: attack_class(name) for name in (*config.attacks, *adaptive)}
    return [
        (name, share)
        for name, kind in kinds.items()
        for share in (config.leaked if kind.uses_leaked else (0.0,))
        if share or not kind.needs_leaked
    ]


def _summary(log: Log, cases: Cases) -> DataSummary:
    return DataSummary(
        name=log.name,
        generated=log.generated,
        users=len(log.users),
        items=len(log.catalogue),
        events=len(log.histories.items),
        evaluation_users=len(cases),
    )
