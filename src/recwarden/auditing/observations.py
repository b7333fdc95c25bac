"""What was noticed about a target's answers. A transcript holds only cleaned lists, so a resume could not tell."""

from dataclasses import dataclass, field

from recwarden.auditing.run_folder import RunFolder
from recwarden.targets.base import Target

_STAGE = "observations"


@dataclass(frozen=True)
class _Seen:
    exposes_scores: bool = False
    remarks: list[list[str]] = field(default_factory=list)
    """Those of each process that had any."""


class Observations:
    def __init__(self, target: Target, folder: RunFolder) -> None:
        self._target = target
        self._folder = folder
        self._earlier = folder.stored(_STAGE, _Seen) or _Seen()

    def exposes_scores(self) -> bool:
        return self._earlier.exposes_scores or self._target.exposes_scores

    def remarks(self) -> list[str]:
        *earlier, last = self._seen().remarks or [[]]
        return [f"Before a resume: {remark}" for remarks in earlier for remark in remarks] + last

    def save(self) -> None:
        if (seen := self._seen()) != self._earlier:
            self._folder.store(_STAGE, seen)

    def _seen(self) -> _Seen:
        return _Seen(self.exposes_scores(), [*self._earlier.remarks, *filter(None, [self._target.remarks()])])
