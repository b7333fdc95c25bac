"""Parts that the architectures share."""

import numpy as np
import torch
from torch import Tensor, nn

from recwarden.models.network import Shape, pick


class Dropout(nn.Module):
    """Dropout that slices its mask from a pool at a random offset: on a CPU, drawing each mask costs ten times more."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share
        self._rng = np.random.default_rng(int(torch.randint(2**62, ())))
        self._pool = torch.empty(0)

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.share):
            return values
        size = values.numel()
        if len(self._pool) < 2 * size:
            kept = self._rng.random(4 * size, np.float32) >= self.share
            self._pool = torch.from_numpy(kept).to(values) / (1 - self.share)
        start = self._rng.integers(len(self._pool) - size)
        return values * self._pool[start : start + size].view(values.shape)


def angles(length: int, pairs: int) -> Tensor:
    """`[length, pairs]`: each position's phase on waves from about 3 positions to a few times `length` long."""
    return torch.arange(length)[:, None] * 2 * (2.0 * length) ** -torch.linspace(0, 1, pairs)


def position_table(shape: Shape) -> nn.Parameter:
    """Learned position vectors. They start as waves, so attending to neighbours need not be learned per position."""
    phases = angles(shape.max_length, shape.width // 2)
    return nn.Parameter(0.2 * torch.cat([phases.sin(), phases.cos()], dim=1))


def plain_attention(queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor | None, is_causal: bool) -> Tensor:
    scores: Tensor = (queries * queries.shape[-1] ** -0.5) @ keys.mT
    if is_causal:
        visible = scores.new_ones(scores.shape[-2:], dtype=torch.bool).tril()
    return (scores if visible is None else scores.where(visible, -torch.inf)).softmax(-1) @ values


class Attention(nn.Module):
    """Multi-head self-attention, in two halves so that a caller can cache or rotate what lies between them."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads = shape.heads
        self.query, self.key, self.value, self.out = (nn.Linear(shape.width, shape.width, bias=False) for _ in range(4))

    def project(self, states: Tensor, places: Tensor | None) -> list[Tensor]:
        """Queries at `places`, and keys and values everywhere, each `[rows, heads, columns, width / heads]`."""
        parts = self.query(pick(states, places)), self.key(states), self.value(states)
        return [part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts]

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor | None, causal: bool) -> Tensor:
        # A GPU's fused attention adds up gradients in no fixed order.
        fused = queries.is_cpu or not queries.requires_grad
        attend = nn.functional.scaled_dot_product_attention if fused else plain_attention
        mixed = attend(queries, keys, values, visible, is_causal=causal)
        output: Tensor = self.out(mixed.transpose(1, 2).flatten(2))
        return output
