"""What the wiring check found."""

from dataclasses import dataclass
from typing import Literal

from recwarden.errors import RecwardenError

Subject = Literal[
    "constant answer",
    "wrong id map",
    "reversed history",
    "wrong padding",
    "seen-item filter",
    "noise",
    "exposed scores",
]
Outcome = Literal["no", "yes", "fault", "inconclusive"]
"""`yes` is a trait that an audit can work with, and `fault` is one that would make its figures meaningless."""


class WiringError(RecwardenError):
    """The target is not connected as the owner's users meet it."""


@dataclass(frozen=True)
class Finding:
    subject: Subject
    outcome: Outcome
    detail: str
    """Whole sentences: the evidence, and what to do about it."""


TOO_SPARSE = "The log is too small or too sparse to tell."


@dataclass(frozen=True)
class Findings:
    findings: tuple[Finding, ...]

    def outcome(self, subject: Subject) -> Outcome:
        return next(finding.outcome for finding in self.findings if finding.subject == subject)

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.outcome == "fault"]

    @property
    def conclusive(self) -> bool:
        """Whether every question got an answer. If not, a poor copy may be down to the wiring."""
        return all(finding.outcome != "inconclusive" for finding in self.findings)

    @property
    def filters_seen(self) -> bool:
        return self.outcome("seen-item filter") == "yes"

    @property
    def notes(self) -> list[str]:
        """What a reader of the audit must know."""
        notes = [finding.detail for finding in self.findings if finding.outcome == "yes"]
        doubts: dict[str, list[str]] = {}
        for finding in self.findings:
            if finding.outcome == "inconclusive":
                doubts.setdefault(finding.detail, []).append(finding.subject)
        return notes + [
            f"The wiring check was inconclusive ({', '.join(subjects)}). {detail} A poor copy may therefore come "
            "from a wiring fault, and does not show that the target is hard to copy."
            for detail, subjects in doubts.items()
        ]

    def raise_on_fault(self) -> None:
        if self.faults:
            causes = " ".join(f"[{fault.subject}] {fault.detail}" for fault in self.faults)
            raise WiringError(f"the target failed the wiring check: {causes}")
