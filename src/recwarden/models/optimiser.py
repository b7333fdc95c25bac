"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each matrix's gradient covariances."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from recwarden.models.listwise import FULL_SOFTMAX_ITEMS
from recwarden.models.network import HUGE_CATALOGUE

_LONGEST_ROTATED_SIDE = 256
_LARGEST_ROTATED_MATRIX = 2**20
_STEPS_PER_BASIS = 10
_BETAS = 0.9, 0.99


class _Rotated:
    """One matrix's state. A side that is too long keeps its own basis."""

    def __init__(self, weight: nn.Parameter) -> None:
        self.weight = weight
        sides = [side for side in (0, 1) if weight.shape[side] <= _LONGEST_ROTATED_SIDE]
        self.covariances = {side: weight.new_zeros(weight.shape[side], weight.shape[side]) for side in sides}
        self.bases: dict[int, Tensor] = {}
        self.mean, self.square = torch.zeros_like(weight), torch.zeros_like(weight)

    def direction(self, gradient: Tensor, step: int) -> Tensor:
        for side, covariance in self.covariances.items():
            lines = gradient.T if side else gradient
            covariance.addmm_(lines, lines.T, beta=_BETAS[1])
        if step < _STEPS_PER_BASIS or step % _STEPS_PER_BASIS == 0:
            self._refresh()
        rotated = self._rotate(gradient)
        self.mean.lerp_(rotated, 1 - _BETAS[0])
        self.square.mul_(_BETAS[1]).addcmul_(rotated, rotated, value=1 - _BETAS[1])
        return self._rotate(self.mean / self.square.sqrt().add_(1e-9), back=True)

    def _rotate(self, matrix: Tensor, back: bool = False) -> Tensor:
        for side, basis in self.bases.items():
            basis = basis.T if back else basis
            matrix = matrix @ basis if side else basis.T @ matrix
        return matrix

    def _refresh(self) -> None:
        """One step of subspace iteration: the bases turn slowly, so that the second moments stay valid."""
        mean = self._rotate(self.mean, back=True)
        for side, covariance in self.covariances.items():
            ridge = torch.eye(len(covariance), device=covariance.device) * (1e-6 * covariance.trace() + 1e-20)
            basis = self.bases[side] if side in self.bases else torch.linalg.eigh(covariance + ridge)[1].flip(1)
            self.bases[side] = torch.linalg.qr((covariance + ridge) @ basis)[0]
        self.mean = self._rotate(mean)


class _Rowwise:
    """A huge item table's state: RMSprop on the rows that a step looked up, with one second moment for each row."""

    def __init__(self, weight: nn.Parameter, weight_decay: float) -> None:
        self.weight, self.weight_decay = weight, weight_decay
        self.squares, self.updates = weight.new_zeros(2, len(weight), 1)
        self.decayed = weight.new_zeros(len(weight), 1)
        """The sum of the rates when each row last decayed. It catches up when it is next looked up."""

    def step(self, rate: float, rates_so_far: float) -> None:
        if self.weight.grad is None:
            return
        gradient = (self.weight.grad if self.weight.grad.is_sparse else self.weight.grad.to_sparse(1)).coalesce()
        rows, slopes, self.weight.grad = gradient.indices()[0], gradient.values(), None
        latest = torch.linalg.vector_norm(slopes, dim=1, keepdim=True).square_() / slopes.shape[1]
        self.updates[rows] = updates = self.updates[rows] + 1
        self.squares[rows] = squares = self.squares[rows].lerp(latest, updates.reciprocal().clamp(min=1 - _BETAS[1]))
        weights = self.weight.index_select(0, rows).mul_(
            ((self.decayed[rows] - rates_so_far) * self.weight_decay).exp()
        )
        self.weight.index_copy_(0, rows, weights.addcdiv_(slopes, squares.sqrt().add_(1e-9), value=-rate))
        self.decayed[rows] = rates_so_far


class Optimiser:
    """SOAP for matrices, and AdamW for vectors and for large item tables. Only matrices decay.

    Where the loss samples the items, rotating their table makes training stall near the popularity ranking.
    """

    def __init__(self, parameters: Iterable[nn.Parameter], weight_decay: float, *, rotate: bool = True) -> None:
        """Without `rotate` it is AdamW throughout."""
        self._parameters, self._tables = [], []
        for parameter in parameters:
            if parameter.ndim == 2 and len(parameter) > HUGE_CATALOGUE:
                self._tables.append(_Rowwise(parameter, weight_decay * (parameter.shape[1] > 1)))
            else:
                self._parameters.append(parameter)
        self._weight_decay = weight_decay
        self._steps, self._rates = 0, 0.0
        self._rotated, large, others = [], [], []
        for parameter in self._parameters:
            # A dense gradient that is already there takes the sparse gradients of lookups in place.
            parameter.grad = torch.zeros_like(parameter)
            if parameter.ndim != 2 or parameter.shape[1] == 1:
                others.append(parameter)
            elif not rotate or len(parameter) > FULL_SOFTMAX_ITEMS or parameter.numel() > _LARGEST_ROTATED_MATRIX:
                large.append(parameter)
            else:
                self._rotated.append(_Rotated(parameter))
        groups = [{"params": others, "weight_decay": 0}, {"params": large, "weight_decay": weight_decay}]
        self._adam = torch.optim.AdamW(groups, betas=_BETAS, fused=True)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Apply the gradients and clear them."""
        self._steps, self._rates = self._steps + 1, self._rates + rate
        for table in self._tables:
            table.step(rate, self._rates)
        unbias = (1 - _BETAS[1] ** self._steps) ** 0.5 / (1 - _BETAS[0] ** self._steps)
        for state in self._rotated:
            assert state.weight.grad is not None
            direction = state.direction(state.weight.grad, self._steps)
            state.weight.mul_(1 - rate * self._weight_decay).sub_(direction, alpha=rate * unbias)
        for group in self._adam.param_groups:
            group["lr"] = rate
        self._adam.step()
        for parameter in self._parameters:
            assert parameter.grad is not None
            parameter.grad.zero_()
