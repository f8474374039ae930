"""Shares a campaign's target out over its cells (scenes) again, without undoing work that is done."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from goodtake.campaigns.balanced_cells import Cells, choose_balanced

type Counts = NDArray[np.int64]

_BISECTIONS = 60


def share_out(
    total: int, cells: Cells, sizes: Sequence[int], *, recorded: Counts, weights: Counts, before: Counts
) -> Counts:
    """Return quotas that add up to `total`, and are as near to the ratio of `weights` as they can be.

    No cell gets less than it has `recorded`, unless the total is less than all that is recorded. Among equal
    choices, cells keep the quota that they had `before`, and then the axis values are balanced.
    """
    has_room = recorded.sum() <= total
    least, most = np.where(has_room, recorded, 0), np.where(has_room, total, recorded)

    def at(level: float) -> Counts:
        quotas: Counts = np.clip(np.floor(level * weights), least, most).astype(np.int64)
        return quotas

    low, high = 0.0, total + 1.0
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if at(middle).sum() <= total else (low, middle)
    quotas = at(low)
    is_next = at(high) > quotas
    index_of = {cell.tobytes(): index for index, cell in enumerate(cells)}
    for is_tied in (is_next & (before > quotas), is_next & (before <= quotas)):
        left = total - int(quotas.sum())
        for cell in choose_balanced(cells[is_tied], sizes, left, beside=zip(cells, quotas, strict=True)):
            quotas[index_of[cell.tobytes()]] += 1
    return quotas
