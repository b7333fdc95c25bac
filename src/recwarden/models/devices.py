"""Where a network runs, and what a GPU needs done differently."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from recwarden.errors import RecwardenError

_GPU_FACTOR = 64


def check_device(name: str) -> torch.device:
    try:
        device = torch.device(name)
    except RuntimeError:
        raise RecwardenError(f"unknown device {name!r}: choose cpu, cuda or cuda:N") from None
    if device.type != "cpu" and (device.type != "cuda" or (device.index or 0) >= torch.cuda.device_count()):
        raise RecwardenError(f"device {name!r} is not available here: use cpu")
    return device


def tile_size(on_a_cpu: int, like: Tensor) -> int:
    """How much work to hand over at once. What fits a CPU's cache takes a GPU longer to start than to do."""
    return on_a_cpu if like.is_cpu else on_a_cpu * _GPU_FACTOR


class _Repeatable:
    """torch's switch holds for the whole process, so the first training sets it and the last puts it back."""

    def __init__(self) -> None:
        self._lock, self._trainings, self._before = threading.Lock(), 0, 0

    @contextmanager
    def __call__(self, device: torch.device) -> Iterator[None]:
        """Here a GPU adds up gradients in a fixed order, as a CPU does anyway."""
        if device.type == "cpu":
            yield
            return
        with self._lock:
            if not self._trainings:
                self._before = torch.get_deterministic_debug_mode()
                # A user's own architecture may need an operation with no fixed order, and should not fail for that.
                torch.set_deterministic_debug_mode(self._before or "warn")
            self._trainings += 1
        try:
            yield
        finally:
            with self._lock:
                self._trainings -= 1
                if not self._trainings:
                    torch.set_deterministic_debug_mode(self._before)


repeatable = _Repeatable()
