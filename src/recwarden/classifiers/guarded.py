"""A classifier with the detector around it."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor, nn

from recwarden.classifiers.images import resized
from recwarden.classifiers.probe import Probe, Readings
from recwarden.classifiers.traffic import DETECTION, Traffic
from recwarden.detection.base import DetectionSettings
from recwarden.detection.table import AccountTable
from recwarden.errors import RecwardenError, one_line_errors
from recwarden.guard.accounts import Account

_MOST_ACCOUNTS = 200_000


class AccountFlaggedError(RecwardenError):
    """What an enforcing classifier raises in place of an answer. It gives no reason, since clients may see it."""


class GuardedClassifier(nn.Module):
    """Fits and calibrates the detector for `model`, which maps images from 0 to 1 to logits, and then stands in for it.

    `images` are `[count, channels, height, width]` honest ones that the model was not trained on. `others`, from any
    other collection, let it learn the Knockoff attack. Further keywords are the fields of `DetectionSettings`.
    """

    def __init__(
        self,
        model: nn.Module,
        images: Tensor,
        *,
        others: Tensor | None = None,
        layers: Sequence[str] | None = None,
        enforce: bool = False,
        seed: int = 0,
        **detection: Any,
    ) -> None:
        super().__init__()
        with one_line_errors("settings"):
            settings = DetectionSettings(**DETECTION.model_dump() | detection)
        if images.ndim != 4 or not images.is_floating_point() or not 0 <= images.min() <= images.max() <= 1:
            raise RecwardenError(
                "images are [count, channels, height, width], from 0 to 1: normalise them inside the model"
            )
        images = images.cpu().float()
        self.model, self.enforce = model.eval(), enforce
        self._probe = Probe(model, images, layers)
        traffic = Traffic(
            self._probe, images, None if others is None else resized(others.cpu().float(), images), settings, seed
        )
        self.screen = traffic.monitored(traffic.screen("seinspect"), settings)
        self.horizon = min(settings.horizon, len(traffic.thirds[1]))
        """The rate holds for this many of an account's queries. Then its record starts afresh."""
        self.flags: dict[str, str] = {}
        """Each flagged account's reason. Delete an entry to clear it."""
        self.global_alarm: str | None = None
        """The reason for the latest."""
        self._watch, self._table = self.screen.watch(), AccountTable(self.screen.state, _MOST_ACCOUNTS)
        self._lock = threading.Lock()

    def forward(self, images: Tensor, account: str | Sequence[str] = "anonymous") -> Any:
        """The model's output. `account` names who asks, for all images or for each. One flag refuses the batch."""
        names = [account] * len(images) if isinstance(account, str) else list(account)
        if len(names) != len(images):
            raise RecwardenError(f"there are {len(names)} accounts for {len(images)} images")
        tags = {name: Account.named(name, public=True).tag for name in set(names)}
        # The probe's hooks would hear another thread's pass.
        with self._lock:
            logits, readings = self._probe(images, np.array([tags[name] for name in names], np.int64))
            if watched := [row for row, name in enumerate(names) if name not in self.flags]:
                self._observe(readings if len(watched) == len(names) else readings.take(np.array(watched)), tags)
        if self.enforce and not self.flags.keys().isdisjoint(tags):
            raise AccountFlaggedError("too many requests")
        return logits

    def _observe(self, readings: Readings, tags: dict[str, int]) -> None:
        found = self.screen.observe(readings, states := self._table.get(readings.distinct), self._watch)
        names = {tag: name for name, tag in tags.items()} if found.alarms else {}
        for alarm in found.alarms:
            self.flags[names[alarm.account]] = alarm.reason
            states[readings.slots[alarm.row]] = 0
        states[states["detector"]["calls"] >= self.horizon] = 0
        self._table.put(readings.distinct, states)
        for general in found.global_alarms:
            self.global_alarm = general.reason
