"""Chooses cells from a scene grid so that every pair of axis values occurs, and each value about equally
often.

This is a pairwise covering design, found by a greedy choice and then improved by local changes.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

_EXCHANGES_PER_CELL = 12
"""How often each chosen cell is put back and the best one chosen again, to improve on the greedy choice."""

type Cells = NDArray[np.int64]
"""An array of [cells, axes] that holds, for each axis, the index of the cell's value."""

# A missing pair outweighs any imbalance of values, which outweighs any imbalance of pairs.
_MISSING_PAIR_COST = 1e7
_VALUE_IMBALANCE_COST = 1e3
_MOST_EXCHANGES = 1_500
_MOST_REPAIRS = 1_500


class _PairCounts:
    """Counts how often the chosen cells hold each value, and each pair of values."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.offsets = np.cumsum([0, *sizes[:-1]])
        self.axes = len(sizes)
        # A value's own count is on the diagonal.
        self.counts = np.zeros((sum(sizes), sum(sizes)), dtype=np.int32)

    def add(self, cell: Cells, times: int) -> NDArray[np.int32]:
        """Count a cell so many more times, and return its pairs' earlier counts as [axes, axes]."""
        at = np.ix_(cell + self.offsets, cell + self.offsets)
        before: NDArray[np.int32] = self.counts[at]
        self.counts[at] += times
        return before

    def counts_of(self, cells: Cells) -> NDArray[np.int32]:
        """Return the counts of each cell's pairs, as [cells, axes, axes]."""
        values = cells + self.offsets
        counts: NDArray[np.int32] = self.counts[values[:, :, None], values[:, None, :]]
        return counts


def choose_balanced(
    pool: Cells,
    sizes: Sequence[int],
    count: int,
    *,
    already: int = 0,
    beside: Iterable[tuple[Cells, int]] = (),
    permitted: Callable[[Cells], NDArray[np.bool_]] | None = None,
) -> Cells:
    """Choose `count` different cells from a pool, each of whose cells has been chosen `already` times before.

    The choice is balanced together with the cells `beside` it, each given with how often it counts.
    Given `permitted`, the choice may leave the pool for permitted cells, where that covers more pairs.
    """
    if count == 0 or count >= len(pool):
        return pool[:count]
    tally = _PairCounts(sizes)
    for cell in pool if already else ():
        tally.add(cell, already)
    for cell, times in beside:
        tally.add(cell, times)
    above = np.triu(np.ones((tally.axes, tally.axes), dtype=bool), 1)
    counts = tally.counts_of(pool)
    # What choosing each cell would add to the sums of squared counts, less the pairs that it would cover.
    cost = _VALUE_IMBALANCE_COST * counts.trace(axis1=1, axis2=2) + counts[:, above].sum(axis=1)
    cost -= _MISSING_PAIR_COST * (counts[:, above] == 0).sum(axis=1)
    columns = np.ascontiguousarray(pool.T)
    barred = np.zeros(len(pool))

    def move(index: int, times: int) -> None:
        same = (columns == pool[index][:, None]).astype(np.float32)
        shared = same.sum(axis=0)
        cost[:] += times * (_VALUE_IMBALANCE_COST * shared + shared * (shared - 1) / 2)
        if (turned := above & (tally.add(pool[index], times) == (times < 0))).any():
            cost[:] += (
                times
                * _MISSING_PAIR_COST
                * ((turned.astype(np.float32) @ same) * same).sum(axis=0, dtype=float)
            )
        barred[index] = np.inf if times > 0 else 0

    def take_best(rng: np.random.Generator) -> int:
        total = cost + barred
        move(index := int(rng.choice(np.flatnonzero(total == total.min()))), 1)
        return index

    rng = np.random.default_rng(0)
    chosen = [take_best(rng) for _ in range(count)]
    for step in range(min(_MOST_EXCHANGES, _EXCHANGES_PER_CELL * count)):
        move(chosen[step % count], -1)
        chosen[step % count] = take_best(rng)
    cells = pool[chosen]
    if permitted is not None and tally.axes > 1:
        _cover_missing_pairs(cells, tally, pool, permitted, rng)
    _even_out(cells, tally, sizes, permitted or _member_of(pool))
    return cells


def _member_of(pool: Cells) -> Callable[[Cells], NDArray[np.bool_]]:
    members = {cell.tobytes() for cell in pool}
    return lambda cells: np.array([cell.tobytes() in members for cell in cells], dtype=bool)


def _set_value(
    cells: Cells,
    tally: _PairCounts,
    rows: Cells,
    axis: int,
    value: int,
    permitted: Callable[[Cells], NDArray[np.bool_]],
) -> tuple[Cells, NDArray[np.int64]]:
    """Return the rows that could take `value` on `axis`, and how many more pairs each would then cover."""
    changed = cells[rows]
    changed[:, axis] = value
    present = {cell.tobytes() for cell in cells[cells[:, axis] == value]}
    usable = permitted(changed) & np.array([cell.tobytes() not in present for cell in changed], dtype=bool)
    rows, changed = rows[usable], changed[usable]
    others = np.arange(tally.axes) != axis
    lost = (tally.counts_of(cells[rows])[:, axis, others] == 1).sum(axis=1)
    won = (tally.counts_of(changed)[:, axis, others] == 0).sum(axis=1)
    return rows, won - lost


def _change(cells: Cells, tally: _PairCounts, row: int, axis: int, value: int) -> None:
    tally.add(cells[row], -1)
    cells[row, axis] = value
    tally.add(cells[row], 1)


def _cover_missing_pairs(
    cells: Cells,
    tally: _PairCounts,
    pool: Cells,
    permitted: Callable[[Cells], NDArray[np.bool_]],
    rng: np.random.Generator,
) -> None:
    """Cover missing pairs by changing one value at a time, never for the worse.

    Changes that gain nothing are made too, since they open up ones that do.
    """
    values = pool + tally.offsets
    possible = np.zeros_like(tally.counts, dtype=bool)
    possible[values[:, :, None], values[:, None, :]] = True
    first, second = np.nonzero(possible)
    if len(first) > len(cells) * tally.axes**2:
        return  # Far more pairs than these cells could hold.
    axis_of = np.searchsorted(tally.offsets, np.arange(len(possible)), side="right") - 1
    for _ in range(_MOST_REPAIRS):
        if not len(missing := np.flatnonzero(tally.counts[first, second] == 0)):
            return
        pair = rng.choice(missing)
        kept, axis = axis_of[first[pair]], axis_of[second[pair]]
        value = second[pair] - tally.offsets[axis]
        rows = np.flatnonzero(cells[:, kept] == first[pair] - tally.offsets[kept])
        rows, gains = _set_value(cells, tally, rows, axis, value, permitted)
        if len(rows) and gains.max() >= 0:
            _change(cells, tally, rng.choice(rows[gains == gains.max()]), axis, value)


def _even_out(
    cells: Cells, tally: _PairCounts, sizes: Sequence[int], permitted: Callable[[Cells], NDArray[np.bool_]]
) -> None:
    """Move cells from an axis's common values to its rarest, while that loses no pair."""
    for axis, size in enumerate(sizes):
        for _ in range(len(cells)):
            counts = tally.counts.diagonal()[tally.offsets[axis] :][:size]
            rarest = int(counts.argmin())
            rows = np.flatnonzero(counts[cells[:, axis]] > counts[rarest] + 1)
            rows, gains = _set_value(cells, tally, rows, axis, rarest, permitted)
            if not len(rows := rows[gains >= 0]):
                break
            _change(cells, tally, rows[counts[cells[rows, axis]].argmax()], axis, rarest)
