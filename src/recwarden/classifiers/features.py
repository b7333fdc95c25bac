"""The semantic features of a query to a classifier: of its pixels, its activations at each depth, and its answer."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recwarden.classifiers.probe import Readings
from recwarden.detection.evidence import Evidence, Floats, States, Vocabulary

_AXES = 32
_SHOWN_AXES = 4
_LARGEST = 1e4
_MARGIN = 0.5 / 255


def _dots(first: Floats, second: Floats) -> Floats:
    """Row by row."""
    dots: Floats = (first[:, None] @ second[:, :, None])[:, 0, 0]
    return dots


@dataclass(frozen=True)
class _Depth:
    """Honest activations of one layer, whitened by their spread within a class."""

    centre: Floats
    whitening: Floats
    classes: Floats
    """The whitened mean of each predicted class."""

    @classmethod
    def fit(cls, activations: Floats, labels: np.typing.NDArray[np.intp], classes: int) -> Self:
        centre, members = activations.mean(0), np.eye(classes, dtype=np.float32)[labels]
        means = members.T @ (activations - centre) / np.maximum(members.sum(0), 1)[:, None]
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(activations - centre - means[labels], rowvar=False)))
        whitening = (axes / np.sqrt(variances.clip(0) + 1e-4 * variances.max() + 1e-12))[:, ::-1]
        # An axis that few images span, or none, would make every other image look strange.
        spanned = min(int((variances > 1e-6 * variances.max()).sum()), (len(labels) - len(set(labels))) // 4)
        whitening = whitening[:, : max(spanned, 1)]
        # The widest axes say what an image shows, and the narrowest whether it is of a usual kind.
        if whitening.shape[1] > _AXES:
            whitening = np.hstack([whitening[:, : _AXES // 2], whitening[:, -_AXES // 2 :]])
        return cls(centre, whitening.astype(np.float32), (means @ whitening).astype(np.float32))

    def columns(self, activations: Floats, labels: np.typing.NDArray[np.intp]) -> dict[str, Floats]:
        white = (activations - self.centre) @ self.whitening
        gaps = white - self.classes[labels]
        return {
            "the distance from the predicted class": np.log1p(_dots(gaps, gaps)),
            "the strength of the activations": np.log1p(_dots(activations, activations)),
            **{
                f"the activation along axis {axis + 1}": gaps[:, axis]
                for axis in range(min(_SHOWN_AXES, gaps.shape[1]))
            },
        }


@dataclass(frozen=True)
class ImageFeatures:
    layers: tuple[str, ...]
    ends: tuple[int, ...]
    depths: tuple[_Depth, ...]
    darkest: float
    """The least value of an honest pixel."""

    @classmethod
    def fit(cls, honest: Readings, layers: list[str], widths: tuple[int, ...]) -> Self:
        ends, labels = tuple(np.cumsum(widths).tolist()), honest.logits.argmax(1)
        parts = np.split(honest.activations, ends[:-1], axis=1)
        depths = tuple(_Depth.fit(part, labels, honest.logits.shape[1]) for part in parts)
        return cls(tuple(layers), ends, depths, float(honest.pixels.min()))

    @property
    def state(self) -> np.dtype[np.void]:
        """A print of the account's last query."""
        return np.dtype([("print", "f8")])

    def vocabulary(self, example: Readings) -> Vocabulary:
        return Vocabulary(tuple(self._columns(example.take(slice(1)))), ("queries",))

    def describe(self, calls: Readings, states: States) -> Evidence:
        prints = calls.logits.astype(float) @ np.arange(1.0, calls.logits.shape[1] + 1) + np.pi
        new = calls.before(prints, states["print"]) != prints
        columns = np.array(list(self._columns(calls).values()), np.float32)
        return Evidence(
            accounts=calls.accounts,
            features=np.fmin(np.fmax(columns, -_LARGEST), _LARGEST).T.copy(),  # Unlike `clip`, these remove NaN.
            telling=new,
            volumes=new[:, None].astype(np.float32),
            traces=np.zeros(len(calls), np.int64),
            points=calls.pixels.reshape(len(calls), -1),
            classes=calls.logits.argmax(1),
            suspects=np.zeros(len(calls), bool),
        )

    def describe_anew(self, calls: Readings) -> Evidence:
        return self.describe(calls, np.zeros(len(calls.distinct), self.state))

    def _columns(self, calls: Readings) -> dict[str, Floats]:
        pixels, labels = calls.pixels.reshape(len(calls), -1), calls.logits.argmax(1)
        mean = np.full(pixels.shape[1], 1 / pixels.shape[1], np.float32)
        energy = _dots(pixels, pixels) * mean[0]
        likeness = _dots(pixels[:, 1:], pixels[:, :-1]) * mean[0]
        logits = np.sort(calls.logits, axis=1)
        chances = np.exp(logits - logits[:, -1:])
        columns = {
            "the brightness": pixels @ mean,
            "the energy of the pixels": energy,
            "the roughness": np.log((energy - likeness).clip(0) + 1e-4),
            "the share of black pixels": (pixels <= self.darkest + _MARGIN).astype(np.float32) @ mean,
            "the brightest pixel": pixels.max(1),
            "the confidence": 1 / chances.sum(1),
            "the lead of the predicted class": logits[:, -1] - logits[:, -2],
            "the largest logit": logits[:, -1],
        }
        for layer, depth, part in zip(
            self.layers, self.depths, np.split(calls.activations, self.ends[:-1], axis=1), strict=True
        ):
            columns |= {f"{name} in layer {layer}": values for name, values in depth.columns(part, labels).items()}
        return columns
