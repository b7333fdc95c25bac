"""From scores to lists."""

import numpy as np
import torch
from torch import Tensor

from recwarden.data.histories import MISSING, Ints


def best_items(scores: Tensor, k: int) -> Ints:
    """The `[rows, k]` columns with the highest scores, best first. NaN and minus infinity are never listed.

    Ties go to the lower column.

    >>> best_items(torch.tensor([[0.5, 2.0, float("nan"), 0.5]]), 4).tolist()
    [[1, 0, 3, -1]]
    """
    if not scores.is_cpu:
        # topk would order ties as it likes.
        values, columns = scores.nan_to_num(-torch.inf, torch.inf, -torch.inf).sort(descending=True, stable=True)
        return columns[:, :k].masked_fill(values[:, :k] == -torch.inf, MISSING).cpu().numpy()

    # The k-th highest of the maxima of about 4k groups is a bar that k scores reach, and few more. Sorting only those
    # is several times quicker than torch.topk.
    rows, items = scores.shape
    size = max(1, items // (4 * k))
    maxima = scores[:, : items - items % size].unflatten(1, (size, -1)).amax(1).numpy()
    bars = np.partition(np.fmax(maxima, np.finfo(np.float32).min), -k)[:, -k, None]
    flat = scores.numpy().reshape(-1)
    reached = np.flatnonzero(flat.reshape(rows, items) >= bars)
    row = reached // items

    # One integer key holds the row, the score's bits in falling order, and the column.
    bits = (flat[reached] + np.float32(0)).view(np.int32)
    falling = np.int64(2**31 - 1) - (bits ^ ((bits >> 31) & 0x7FFFFFFF))
    shift = items.bit_length()
    keys = np.sort((((row << 32) | falling) << shift) | (reached - row * items))
    bounds = np.searchsorted(row, np.arange(rows + 1))
    wanted = bounds[:-1, None] + np.arange(k)
    lists: Ints = np.append(keys, 0).take(wanted, mode="clip") & ((1 << shift) - 1)
    return np.where(wanted < bounds[1:, None], lists, MISSING)
