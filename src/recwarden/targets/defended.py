"""A target behind defences. It is still a target."""

from dataclasses import dataclass, field

from recwarden.data.histories import MISSING, Histories, Ints
from recwarden.defences.base import Chain
from recwarden.targets.base import Meter, Session, Target, histories_of


class DefendedTarget(Target):
    def __init__(self, target: Target, chain: Chain) -> None:
        self.catalogue, self.description, self.identity = target.catalogue, target.description, target.identity
        self.batch_size, self.free = target.batch_size, target.free
        self._target, self._chain = target, chain

    def depth(self, k: int) -> int:
        return min(self._chain.depths(k)[0], len(self.catalogue))

    def serve(self, histories: Histories, lists: Ints, k: int) -> Ints:
        """What the defences make of the target's `lists`."""
        calls = zip(self.catalogue.decode(histories), self.catalogue.decode(lists), strict=True)
        served = self.catalogue.encode([self._chain.serve(history, ranked, k) for history, ranked in calls])
        return served.padded(MISSING, k)

    def top_k(self, histories: Histories, k: int) -> Ints:
        return self.serve(histories, self._target.top_k(histories, self.depth(k)), k)

    def ask(self, histories: Histories, k: int, meter: Meter) -> None:
        self._target.ask(histories, self.depth(k), _Meter(self, meter, histories, k))

    def session(self, rows: int, steps: int) -> Session | None:
        session = self._target.session(rows, steps)
        return session and _Session(self, session)


@dataclass(frozen=True)
class _Meter:
    target: DefendedTarget
    meter: Meter
    histories: Histories
    k: int

    def charge(self, rows: Ints) -> Ints:
        return self.meter.charge(rows)

    def record(self, rows: Ints, lists: Ints) -> None:
        self.meter.record(rows, self.target.serve(self.histories.take(rows), lists, self.k))


@dataclass(frozen=True)
class _Session:
    target: DefendedTarget
    session: Session
    columns: list[Ints] = field(default_factory=list)

    def append(self, items: Ints) -> None:
        self.columns.append(items)
        self.session.append(items)

    def top_k(self, k: int) -> Ints:
        return self.target.serve(histories_of(self.columns), self.session.top_k(self.target.depth(k)), k)
