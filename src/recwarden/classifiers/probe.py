"""Reading a classifier's activations at several depths, in the pass that answers the query."""

import time
import timeit
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from recwarden.classifiers.networks import probabilities
from recwarden.data.histories import Ints
from recwarden.detection.evidence import Floats, Stream
from recwarden.errors import RecwardenError

_DEPTHS = 3
_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Readings(Stream):
    pixels: Floats
    """`[queries, channels, height, width]`."""
    activations: Floats
    """Each probed layer's mean for each channel, side by side."""
    logits: Floats


class Probe:
    def __init__(self, model: nn.Module, example: Tensor, layers: Sequence[str] | None = None) -> None:
        """Without `layers`, it takes the smallest output in each third of the modules that run before the last."""
        self.model = model
        modules = dict(model.named_modules())
        if unknown := set(layers or ()) - modules.keys():
            raise RecwardenError(f"the classifier has no module {min(unknown)!r}")
        leaves = [name for name, module in modules.items() if not any(module.children())]
        with torch.no_grad(), self._listening(layers or leaves) as outputs:
            model(self._on_device(example[:1]))
        self.layers = list(outputs)
        if not layers:
            thirds = (part for part in np.array_split(self.layers[:-1] or self.layers, _DEPTHS) if len(part))
            self.layers = [
                str(min(part[::-1], key=lambda name: (outputs[name].numel(), -outputs[name].ndim))) for part in thirds
            ]
        self.widths = tuple(_pooled(outputs[name]).shape[1] for name in self.layers)

    def __call__(self, pixels: Tensor, accounts: Ints) -> tuple[Any, Readings]:
        """The classifier's own output, and what was read."""
        with self._listening(self.layers) as outputs:
            output = self.model(pixels)
        activations = torch.cat([_pooled(outputs[name]) for name in self.layers], 1)
        return output, Readings(
            accounts, *(part.detach().float().cpu().numpy() for part in (pixels, activations, _logits(output)))
        )

    @torch.no_grad()
    def read(self, pixels: Tensor) -> Readings:
        """As one account's."""
        return Readings.concatenate(
            [self(self._on_device(part), np.zeros(len(part), np.int64))[1] for part in pixels.split(_AT_ONCE)]
        )

    def answers(self, pixels: Tensor) -> Tensor:
        """Probabilities, on the CPU."""
        return probabilities(lambda part: _logits(self.model(self._on_device(part))).float().cpu(), pixels)

    def _on_device(self, pixels: Tensor) -> Tensor:
        return pixels.to(next(self.model.parameters(), pixels))

    def seconds_of_pooling(self, pixels: Tensor) -> float:
        """What reading adds to the classifier's own pass, for each image."""
        with torch.no_grad(), self._listening(self.layers) as outputs:
            self.model(self._on_device(pixels))
        return (
            min(timeit.repeat(lambda: list(map(_pooled, outputs.values())), timer=time.process_time, number=5))
            / 5
            / len(pixels)
        )

    @contextmanager
    def _listening(self, names: Sequence[str]) -> Iterator[dict[str, Tensor]]:
        outputs: dict[str, Tensor] = {}

        def keep(name: str, module: nn.Module, inputs: Any, output: Any) -> None:
            if isinstance(output, Tensor) and output.ndim > 1:
                outputs[name] = output.detach()

        with ExitStack() as stack:
            for name in names:
                stack.enter_context(self.model.get_submodule(name).register_forward_hook(partial(keep, name)))
            yield outputs


def _logits(output: Any) -> Tensor:
    """Hugging Face's models wrap theirs. A single logit is for the second of two classes."""
    logits: Tensor = getattr(output, "logits", output)
    logits = logits.reshape(len(logits), -1)
    return logits if logits.shape[1] > 1 else torch.cat([torch.zeros_like(logits), logits], 1)


def _pooled(output: Tensor) -> Tensor:
    """Channels come second in a feature map, and last in a sequence of tokens."""
    return output if output.ndim == 2 else output.mean(1 if output.ndim == 3 else tuple(range(2, output.ndim)))
