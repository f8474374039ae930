"""Puts the samples of a bag's topics on one clock, and chooses the times of an episode's rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from goodtake.datasets.formats.bags.streams import TopicStream
from goodtake.episodes.capture import Nanoseconds

_SAME_CLOCK_NS = 1e9
"""A topic whose stamps are typically further than this from the common clock has a clock of its own."""
_WILD_STAMP_NS = 10e9
"""A single stamp this far off is wrong. It is generous, since a busy recorder logs right ones late."""


@dataclass(frozen=True)
class CommonClock:
    """The time of each sample of each source, and where the headers could not be used."""

    times_ns: dict[str, Nanoseconds]
    by_log_time: dict[str, str]
    """Why a source is aligned by the time at which the recorder logged it."""


def common_clock(streams: Mapping[str, TopicStream]) -> CommonClock:
    """Time each sample by its header, or else by its log time.

    The common clock is the recorder's. If no header is on that one, as under simulated time, it is the
    clock of the first source that has stamps.
    """
    logs = {source: np.asarray(stream.log_ns) for source, stream in streams.items()}
    stamps = {source: np.asarray(stream.header_ns) for source, stream in streams.items()}
    stamped = [source for source, own in stamps.items() if _are_times(own, logs[source])]
    leads = {source: (stamps[source] - logs[source])[stamps[source] > 0] for source in stamped}
    if stamped and all(abs(np.median(lead)) > _SAME_CLOCK_NS for lead in leads.values()):
        lead, at_ns = leads[stamped[0]], logs[stamped[0]][stamps[stamped[0]] > 0]
        order, first_ns = np.argsort(at_ns), at_ns[0]
        known = (at_ns - first_ns)[order], (lead - lead[0])[order]  # Floats cannot hold Unix nanoseconds.
        logs = {
            source: own + lead[0] + np.interp(own - first_ns, *known).astype(np.int64)
            for source, own in logs.items()
        }
    times, by_log_time = {}, {}
    for source, own in stamps.items():
        times[source], ahead_ns = logs[source], own - logs[source]
        if source not in stamped:
            by_log_time[source] = "its stamps do not advance" if own.any() else "it has no stamps"
        elif abs(usual_ns := int(np.median(ahead_ns[own > 0]))) > _SAME_CLOCK_NS:
            by_log_time[source] = "its stamps are on another clock"
        else:
            is_right = (own > 0) & (np.abs(ahead_ns - usual_ns) < _WILD_STAMP_NS)
            times[source] = np.where(is_right, own, logs[source] + usual_ns)
    return CommonClock(times, by_log_time)


def rate_hz(times_ns: Nanoseconds) -> float:
    """Return the rate of a stream with jitter and dropped samples, or 1 if it has a single sample."""
    steps_ns = np.diff(np.unique(times_ns))
    if not len(steps_ns):
        return 1.0
    unbroken = steps_ns[steps_ns <= 1.75 * np.median(steps_ns)]
    mean_ns = float(np.mean(steps_ns))
    return 1e9 / (mean_ns if mean_ns < 1.02 * np.mean(unbroken) else float(np.mean(unbroken)))


def first_row_ns(start_ns: int, fps: float, camera_ns: Nanoseconds | None) -> int:
    """Return the first time from `start_ns` that is in step with a camera of the rows' rate.

    Rows that fell halfway between its pictures would repeat one and skip the next at every jitter.
    """
    if camera_ns is None:
        return start_ns
    phases = np.exp(2j * np.pi * (camera_ns - start_ns) * fps / 1e9)
    periods = float(np.angle(phases.mean())) / (2 * np.pi)
    # A picture that is itself the start may be a little late, and its row then comes just before it.
    return start_ns + round((periods if periods > -0.25 else periods + 1) * 1e9 / fps)


def _are_times(stamps_ns: Nanoseconds, log_ns: Nanoseconds) -> bool:
    """True if most messages have stamps, and those are not one time that is sent again and again."""
    given = stamps_ns[stamps_ns > 0]
    return 2 * len(given) > len(stamps_ns) and bool(np.ptp(given) > 0 or np.ptp(log_ns) == 0)
