"""A log, once read."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import Histories


@dataclass(frozen=True, eq=False)
class Log:
    """`histories[i]` is what `users[i]` did, oldest first, as indices into `catalogue`."""

    name: str
    users: Sequence[str]
    catalogue: Catalogue
    histories: Histories
    titles: Mapping[str, str] = field(default_factory=dict)
    """Item id to the title that a report shows."""
    generated: bool = False
    """Whether a program made the events up. Reports say so."""
    notes: Sequence[str] = ()
    """How the file was read, and every row that was left out."""

    def to_dict(self) -> dict[str, list[str]]:
        return dict(zip(self.users, self.catalogue.decode(self.histories), strict=True))

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two logs exactly when training on them is the same."""
        state = hashlib.sha256(json.dumps(self.catalogue.ids).encode())
        state.update(self.histories.items.astype(np.int32).tobytes())
        state.update(self.histories.offsets.astype(np.int64).tobytes())
        return state.hexdigest()[:16]
