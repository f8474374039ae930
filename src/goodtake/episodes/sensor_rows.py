"""Matches a sensor's samples, each at its own time, to an episode's rows."""

import numpy as np
from numpy.typing import NDArray

from goodtake.episodes.capture import Nanoseconds

_MAX_OFFSET_NS = 50_000_000
"""How far from a row its sample may lie. A gap of twice this is what counts as silence from a leader too."""
_MAX_OFFSET_PERIODS = 1.25
"""How far a slow sensor's sample may lie from its row, in its own periods. One lost sample is then no gap."""


def max_offset_ns(rate_hz: float) -> int:
    """Return how far from a row a sample of a sensor with this rate may lie, and still count as fresh."""
    return max(_MAX_OFFSET_NS, round(_MAX_OFFSET_PERIODS * 1e9 / rate_hz))


def latest_samples(sample_ns: Nanoseconds, at_ns: Nanoseconds) -> NDArray[np.intp]:
    """Return for each time the index of the last sample up to then, or 0 before the first sample."""
    return np.maximum(np.searchsorted(sample_ns, at_ns, side="right") - 1, 0)


def nearest_samples(
    captured_mono_ns: Nanoseconds, row_mono_ns: Nanoseconds, rate_hz: float
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Return for each row the index of its sample, and whether that sample is fresh.

    A row gets the sample nearest in time if that is fresh, and otherwise the last one before it. Nothing is
    interpolated, since a channel may be a switch or a count. Without any samples, every index is 0.
    """
    if not len(captured_mono_ns):
        return np.zeros(len(row_mono_ns), np.intp), np.zeros(len(row_mono_ns), bool)
    before = latest_samples(captured_mono_ns, row_mono_ns)
    after = np.minimum(before + 1, len(captured_mono_ns) - 1)
    before_ns, after_ns = np.abs(captured_mono_ns[[before, after]] - row_mono_ns)
    is_fresh = np.minimum(before_ns, after_ns) <= max_offset_ns(rate_hz)
    return np.where(is_fresh & (after_ns < before_ns), after, before), is_fresh
