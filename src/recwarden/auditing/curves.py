"""One attack's agreement against calls. Each point goes on from the transcript and the copy of the one before."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial

from recwarden.attacks.base import Knowledge, attack_class
from recwarden.auditing.config import AuditConfig
from recwarden.auditing.metrics import Yardstick
from recwarden.auditing.results import Run
from recwarden.auditing.run_folder import RunFolder
from recwarden.errors import RecwardenError
from recwarden.files import digest
from recwarden.models.recommender import Recommender
from recwarden.plugins import is_file_reference
from recwarden.progress import progress, say
from recwarden.seeds import stream
from recwarden.targets.base import Target, TargetStoppedError
from recwarden.targets.oracle import Oracle


@dataclass(frozen=True)
class Curve:
    attack: str
    leaked: float
    knowledge: Knowledge
    no_call_copy: Recommender | None

    @property
    def name(self) -> str:
        """Fit to be a file's name."""
        attack = self.attack
        if is_file_reference(attack):
            attack = re.sub(r"\W", "_", attack.rpartition(":")[2]) + "-" + digest(attack)[:6]
        return f"{attack}-leaked-{self.leaked}"


def trace(curve: Curve, config: AuditConfig, target: Target, yardstick: Yardstick, folder: RunFolder) -> Iterator[Run]:
    """A run for each budget. If the target stops, a last run on what it answered comes before `TargetStoppedError`."""
    stored = [folder.stored(f"{curve.name}-{budget}", Run) for budget in config.calls]
    if all(stored):
        yield from filter(None, stored)
        return
    attack = attack_class(curve.attack)(curve.knowledge, config.copies, config.device)
    copy, answered = curve.no_call_copy, 0
    with folder.transcript(curve.name) as transcript:
        oracle = Oracle(target, transcript, config.k)
        for budget, run in zip(config.calls, stored, strict=True):
            label = f"{curve.attack}, {curve.leaked:.0%} leaked, {budget:,} calls"
            oracle.budget, stop = budget, None
            try:
                with progress(f"Querying ({label})", oracle.remaining) as oracle.on_calls:
                    attack.query(oracle, stream(config.seed, curve.name, budget, "query"))
            except TargetStoppedError as error:
                stop = error
            answers = oracle.examples()
            if stop and len(answers) == answered:
                raise stop
            if not (answered := len(answers)):
                raise RecwardenError(f"none of {oracle.calls:,} calls brought a list, so there is nothing to copy")

            # A resumed run may get further, so what a stop cut short is kept apart and is no finished stage.
            name = f"{curve.name}-{budget}" + (f"-stopped-at-{answered}" if stop else "")
            rng = stream(config.seed, curve.name, budget, "distil")
            copy = folder.model(f"copies/{name}", partial(attack.distil, answers, copy, rng, f"Distilling ({label})"))
            if run is None:
                run = Run(
                    **asdict(yardstick.measure(copy)),
                    attack=curve.attack,
                    leaked=curve.leaked,
                    budget=budget,
                    calls=oracle.calls,
                    copy=f"copies/{name}",
                    architecture=copy.architecture,
                    details=copy.about.get("details", {}),
                )
                say(f"Agreement@10 ({label}): {run.agreement_at_10:.3f}")
            yield run if stop else folder.store(name, run)
            if stop:
                raise stop
