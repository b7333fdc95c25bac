"""A bounded table of accounts' records."""

from collections import OrderedDict

import numpy as np

from recwarden.data.histories import Ints
from recwarden.detection.evidence import States


class AccountTable:
    """When it is full, the account that has been silent longest makes room."""

    def __init__(self, record: np.dtype[np.void], most: int) -> None:
        self._most = most
        self._records = np.zeros(most + 1, record)
        """The last stays blank, for accounts that are not held."""
        self._slots: OrderedDict[int, int] = OrderedDict()
        # Records are copied as bytes, since numpy copies a nested one field by field.
        self._whole = record if record.hasobject else np.dtype((np.void, record.itemsize))

    def __len__(self) -> int:
        return len(self._slots)

    def get(self, accounts: Ints) -> States:
        return self._records.take([self._slots.get(account, self._most) for account in accounts.tolist()])

    def put(self, accounts: Ints, records: States) -> None:
        slots, places = self._slots, []
        for account in accounts.tolist():
            if (slot := slots.get(account)) is None:
                slots[account] = slot = len(slots) if len(slots) < self._most else slots.popitem(last=False)[1]
            else:
                slots.move_to_end(account)
            places.append(slot)
        self._records.view(self._whole)[places] = records.view(self._whole)
