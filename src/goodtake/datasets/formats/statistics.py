"""Computes a dataset's normalisation statistics as LeRobot stores them, exactly and in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goodtake.datasets.formats.spool import ColumnSpool
from goodtake.robots.kinematics import Floats

QUANTILES = {"q01": 0.01, "q10": 0.10, "q50": 0.50, "q90": 0.90, "q99": 0.99}
NAMES = ("min", "max", "mean", "std", *QUANTILES)
MAX_VALUES_IN_MEMORY = 500_000
"""Above this many values, a column is described in several passes over the scratch file."""
_SHARES = np.array([0, 1, *QUANTILES.values()])
_DIGIT_BITS = 16
_SIGN = np.uint64(1 << 63)
_MIN_RANGE = 0.002
"""A smaller range is sensor noise even in radians or metres."""
_MIN_RANGE_FRACTION = 0.005
"""So is a range below this fraction of the upper quartile of the column's other ranges."""

type Stats = dict[str, list[Any]]


def of_rows(values: NDArray[Any]) -> Stats:
    """Return the statistics of a column that is in memory."""
    return _as_stored(_describe(values.reshape(len(values), -1).T), values.shape[1:], len(values))


def of_spooled(spool: ColumnSpool, key: str, rows: int) -> Stats:
    """Return the statistics of a whole dataset's column, whose rows wait in a temporary file."""
    column = spool.columns[key]
    step = max(MAX_VALUES_IN_MEMORY // rows, 1)
    parts = []
    for start in range(0, column.width, step):
        stop = min(start + step, column.width)
        if rows <= MAX_VALUES_IN_MEMORY:
            parts.append(_describe(np.concatenate(list(spool.values(key, start, stop)), axis=1)))
        else:
            parts.append(_describe_in_passes(lambda: spool.values(key, start, stop)))  # noqa: B023
    return _as_stored(np.concatenate(parts, axis=1), column.shape, rows)


def of_histogram(levels: Floats, counts: NDArray[np.int64], frames: int) -> Stats:
    """Return the statistics of images, from how often each of the rising `levels` occurs in each channel."""
    channels = []
    for own in counts:
        ends, mean = np.cumsum(own), np.average(levels, weights=own)
        below, above, part = _ranks(int(ends[-1]))
        low, high = (levels[np.searchsorted(ends, ranks, side="right")] for ranks in (below, above))
        std = np.sqrt(np.average((levels - mean) ** 2, weights=own))
        channels.append(_in_order(low + part * (high - low), mean, std))
    return _as_stored(np.stack(channels, axis=1), (len(counts), 1, 1), frames)


def barely_moving(stats: Stats) -> list[int]:
    """Return the indices of values whose range is so small that normalising by it would magnify noise."""
    spans = np.subtract(stats["q99"], stats["q01"]).ravel()
    least = max(_MIN_RANGE, _MIN_RANGE_FRACTION * np.quantile(spans, 0.75))
    return np.flatnonzero(spans < least).tolist()  # type: ignore[no-any-return]


def _as_stored(table: Floats, shape: Sequence[int], count: int) -> Stats:
    table = np.nan_to_num(table)
    return {name: row.reshape(shape or (1,)).tolist() for name, row in zip(NAMES, table, strict=True)} | {
        "count": [count]
    }


def _in_order(at_shares: Floats, mean: Any, std: Any) -> Floats:
    return np.array([at_shares[0], at_shares[1], mean, std, *at_shares[2:]])


def _ranks(count: int) -> tuple[NDArray[np.int64], NDArray[np.int64], Floats]:
    """Return the ranks on either side of each quantile and the fraction between them, as NumPy
    interpolates.
    """
    places = _SHARES * (count - 1)
    below = np.floor(places).astype(np.int64)
    return below, np.minimum(below + 1, count - 1), places - below


def _describe(block: NDArray[Any]) -> Floats:
    """Compute [statistics, values] from [values, rows], ignoring whatever is not finite."""
    block = np.sort(block, axis=1).astype(np.float64)
    if not np.isfinite(block).all():
        finite = (row[np.isfinite(row)] for row in block)
        return np.concatenate([_describe((row if len(row) else np.zeros(1))[None]) for row in finite], axis=1)
    below, above, part = _ranks(block.shape[1])
    at_shares = block[:, below] + part * (block[:, above] - block[:, below])
    return _in_order(at_shares.T, block.mean(axis=1), block.std(axis=1))


def _describe_in_passes(read: Callable[[], Iterator[NDArray[Any]]]) -> Floats:
    """Compute the statistics of one value whose rows do not fit in memory, by radix selection, 16 bits a
    pass.
    """

    def batches() -> Iterator[Floats]:
        held: list[Floats] = []
        size = 0
        for block in read():
            held.append(block[np.isfinite(block)].astype(np.float64))
            if (size := size + block.size) >= MAX_VALUES_IN_MEMORY // 2:
                yield np.concatenate(held)
                held, size = [], 0
        yield np.concatenate([np.empty(0), *held])

    count, total = map(sum, zip(*((len(batch), batch.sum()) for batch in batches()), strict=True))
    if not count:
        return np.zeros((len(NAMES), 1))
    mean = total / count
    std = np.sqrt(sum(((batch - mean) ** 2).sum() for batch in batches()) / count)
    below, above, part = _ranks(count)
    ranks = [*below.tolist(), *above.tolist()]
    prefixes = [0] * len(ranks)
    for shift in range(64 - _DIGIT_BITS, -1, -_DIGIT_BITS):
        tallies = {prefix: np.zeros(1 << _DIGIT_BITS, np.int64) for prefix in prefixes}
        for batch in batches():
            bits = batch.view(np.uint64)
            leading = np.where(bits & _SIGN, ~bits, bits | _SIGN) >> shift  # in the order of the floats
            prefix_of = leading >> _DIGIT_BITS
            for prefix, tally in tallies.items():
                tally += np.bincount(leading[prefix_of == prefix].astype(np.uint16), minlength=len(tally))
        for place, prefix in enumerate(prefixes):
            ends = np.cumsum(tallies[prefix])
            digit = int(np.searchsorted(ends, ranks[place], side="right"))
            ranks[place] -= int(ends[digit - 1]) if digit else 0
            prefixes[place] = prefix << _DIGIT_BITS | digit
    keys = np.array(prefixes, np.uint64)
    low, high = np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float64).reshape(2, -1)
    return _in_order(low + part * (high - low), mean, std)[:, None]
