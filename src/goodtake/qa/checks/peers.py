"""Groups an episode with its peers (episodes of the same cell, task or rig), and says what is usual there."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import log
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from goodtake.qa.checks.stored_measurements import (
    EpisodeMeasurements,
    from_json,
    selected_field,
    unpack_measurements,
)

if TYPE_CHECKING:
    from goodtake.qa.checks.check import Check

FEWEST_PEERS = 4
"""With fewer episodes than this, a median says nothing about what is usual."""
FEWEST_CLOSE_PEERS = 8
"""A cell or a task needs this many episodes to be preferred to the wider group around it."""
MOST_PEERS = 200
"""A larger group is sampled, so that judging takes linear time."""
MAD_TO_SIGMA = 1.4826
"""Scales a median absolute deviation to the standard deviation of normally distributed values."""
OUTLIER_SIGMAS = 5.0
"""A value this many robust standard deviations above the median is an outlier, unless a check says less."""
LOW_SIGMAS = 4
"""Brightness or sharpness within this many robust standard deviations below the peers' is normal."""
_FALSE_ALARM_SHARE, _CHECKS_WITH_CHANCE_OUTLIERS = 0.01, 12
"""The share of sound episodes that the whole gate may flag by chance, and how many checks divide it."""
_GUMBEL_MEDIAN, _GUMBEL_MAD = 0.3665, 0.767
"""The median and the MAD of the standard Gumbel distribution, which the largest of many values follows."""
_GATE_SIGMAS = (
    (log(_CHECKS_WITH_CHANCE_OUTLIERS / _FALSE_ALARM_SHARE) - _GUMBEL_MEDIAN) / _GUMBEL_MAD / MAD_TO_SIGMA
)
"""How many robust standard deviations above its median such a value lies at one check's share: about 6."""
_ALIKE_SHARE = 1 / 6
"""An episode is like its peers in some respect if more than this share of them are near it."""
_CACHED_GROUPS = 16


@dataclass(frozen=True)
class MeasuredEpisode:
    """An episode's packed gate 1 measurements, and the keys that decide who its peers are."""

    label: str
    """The episode's index or id, as findings name it."""
    measurements: bytes
    task: str
    cell: str = ""
    rig: str = ""

    def unpacked(self) -> EpisodeMeasurements:
        """Return the measurements, which are shared and must not be changed."""
        return _unpacked(self.measurements)


_unpacked = lru_cache(maxsize=MOST_PEERS)(unpack_measurements)


@dataclass(frozen=True)
class RobustStats:
    """Median and MAD of one measurement over an episode's peers.

    Both are arrays if the measurement is one. A quarter of the peers can be faulty without moving them much.
    """

    median: Any
    sigma: Any
    """The MAD, scaled to a standard deviation."""
    values: Any
    """The peers' own values, one in each row."""
    from_wider_group: bool = False
    """True if the episode's own cell or task had too few episodes, so that it may rightly differ."""

    @classmethod
    def of(cls, values: ArrayLike) -> "RobustStats":
        """Return the statistics of numbers, or of equally long arrays element by element."""
        array = np.array(values, dtype=float)
        median = np.median(array, axis=0)
        return cls(median, MAD_TO_SIGMA * np.median(abs(array - median), axis=0), array)

    def upper_limit(self, times_median: float, sigmas: float = OUTLIER_SIGMAS) -> Any:
        """Return the largest normal value: a multiple of the median, or more if the peers vary widely."""
        return np.maximum(times_median * self.median, self.median + sigmas * self.sigma)

    def widened_for_chance(self, limit: Any) -> Any:
        """Return upper limits, raised until a sound episode is unlikely to pass any of them by chance.

        Among dozens of joints and checks, something is always an outlier. So each peer's worst ratio to
        the limits is taken, and the limits are scaled to a far quantile of those. They are never lowered.
        """
        ratios = np.divide(self.values, limit, out=np.zeros(self.values.shape), where=np.greater(limit, 0))
        worst = RobustStats.of(ratios.reshape(len(ratios), -1).max(axis=1))
        return limit * max(1.0, float(worst.median + _GATE_SIGMAS * worst.sigma))


def distance_from_peers(distances: Any) -> Any:
    """Return how far one must look to find a sixth of the peers, given the distances [..., peers] to all.

    The episode itself is among them. Unlike the distance from the median, this is small for each of several
    usual ways, such as two home poses.
    """
    count = np.shape(distances)[-1]
    return np.sort(distances, axis=-1)[..., min(1 + int(_ALIKE_SHARE * count), count - 1)]


class PeerGroup:
    """The episodes of one cell, task or rig. Statistics use at most MOST_PEERS of them, evenly spaced.

    A peer that was measured with another version of a check is left out of that check's statistics.
    """

    def __init__(self, members: Sequence[MeasuredEpisode]) -> None:
        self.size = len(members)
        self._members = members
        self._summaries: dict[object, Any] = {}

    @cached_property
    def sampled(self) -> list[MeasuredEpisode]:
        """The members from which the statistics are taken."""
        picks = np.linspace(0, self.size - 1, min(self.size, MOST_PEERS)).round().astype(int)
        return [self._members[pick] for pick in picks]

    @cached_property
    def _sample(self) -> list[EpisodeMeasurements]:
        return [member.unpacked() for member in self.sampled]

    def streams(self, check: "Check[Any]") -> list[str]:
        """Return every stream on which some peer has a measurement from this check."""
        return sorted({stream for peer in self._sample for stream in current_readings(peer, check)})

    def summary[M, V, T](
        self,
        check: "Check[M]",
        stream: str,
        select: Callable[[M], V | None],
        summarise: Callable[[list[V]], T],
    ) -> T:
        """Return `summarise` of the peers' values of one field, skipping None. The result is cached."""
        field = selected_field(check.measurement, select)
        if (key := (check.name, stream, field.key, summarise)) not in self._summaries:
            values = (current_readings(peer, check).get(stream, {}).get(field.key) for peer in self._sample)
            typed = [from_json(field.kind, value) for value in values if value is not None]
            self._summaries[key] = summarise(typed)
        result: T = self._summaries[key]
        return result

    def summary_of_members[M, T](
        self, check: "Check[M]", stream: str, summarise: Callable[[list[tuple[MeasuredEpisode, M]]], T]
    ) -> T:
        """Return `summarise` of the peers, each paired with its whole measurement. The result is cached."""
        if (key := (check.name, stream, summarise)) not in self._summaries:
            stored = (current_readings(peer, check).get(stream) for peer in self._sample)
            pairs = zip(self.sampled, stored, strict=True)
            typed = [(peer, from_json(check.measurement, own)) for peer, own in pairs if own is not None]
            self._summaries[key] = summarise(typed)
        result: T = self._summaries[key]
        return result

    def stats[M](
        self,
        check: "Check[M]",
        stream: str,
        select: Callable[[M], Any],
        fewest: int = FEWEST_PEERS,
        shape: tuple[int, ...] = (),
    ) -> RobustStats | None:
        """Return the statistics of one field over the peers whose value has this shape, if enough do."""
        count, stats = self.summary(check, stream, select, _stats_by_shape).get(shape, (0, None))
        return stats if count >= fewest else None

    def measured_before[M](self, label: str, check: "Check[M]", stream: str) -> tuple[str, M] | None:
        """Return the label and measurement of the member before this one, in the order of recording."""
        if not (position := self._positions.get(label)):
            return None
        before = self._members[position - 1]
        stored = current_readings(before.unpacked(), check).get(stream)
        return None if stored is None else (before.label, from_json(check.measurement, stored))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {member.label: at for at, member in enumerate(self._members)}

    def labels_by_item[M](
        self, check: "Check[M]", stream: str, select: Callable[[M], list[int]]
    ) -> dict[int, list[str]]:
        """Index the whole group, not only its sample, by the items of a field that holds a list."""
        field = selected_field(check.measurement, select)
        if (key := (check.name, stream, field.key)) not in self._summaries:
            self._summaries[key] = defaultdict(list)
            for member in self._members:
                readings = current_readings(member.unpacked(), check)
                for item in readings.get(stream, {}).get(field.key, ()):
                    self._summaries[key][item].append(member.label)
        labels: dict[int, list[str]] = self._summaries[key]
        return labels


def current_readings(peer: EpisodeMeasurements, check: "Check[Any]") -> dict[str, Any]:
    """Return a check's measurements as JSON by stream, or none if another version of it made them."""
    is_current = peer.versions.get(check.name) == check.measuring_version
    return peer.readings.get(check.name, {}) if is_current else {}


def current_measurements[M](stored: EpisodeMeasurements, check: "Check[M]") -> dict[str, M]:
    """Return a check's up-to-date stored measurements of an episode as its own dataclass, by stream."""
    return {
        stream: from_json(check.measurement, each) for stream, each in current_readings(stored, check).items()
    }


def _stats_by_shape(values: list[Any]) -> dict[tuple[int, ...], tuple[int, RobustStats]]:
    by_shape = defaultdict(list)
    for value in values:
        by_shape[getattr(value, "shape", ())].append(value)
    return {shape: (len(alike), RobustStats.of(alike)) for shape, alike in by_shape.items()}


class Population:
    """All the episodes that are judged together, grouped by rig, task and cell."""

    def __init__(self, episodes: Sequence[MeasuredEpisode]) -> None:
        self._members: dict[tuple[str, ...], list[MeasuredEpisode]] = defaultdict(list)
        for episode in episodes:
            for key in _group_keys(episode):
                self._members[key].append(episode)
        self._group = lru_cache(maxsize=_CACHED_GROUPS)(lambda key: PeerGroup(self._members[key]))
        self.judged: dict[object, Any] = {}
        """What gate 1 has already worked out about these episodes, by keys that include the limits."""

    def peer_groups(self, episode: MeasuredEpisode) -> list[PeerGroup]:
        """Return the groups of the episode's cell, task and rig, leaving out any that adds no episode."""
        by_size = {len(self._members[key]): key for key in _group_keys(episode)}
        return [self._group(key) for key in by_size.values()]

    def rig_groups(self) -> list[PeerGroup]:
        """Return one group for each rig."""
        return [self._group(key) for key in list(self._members) if len(key) == 1]


def _group_keys(episode: MeasuredEpisode) -> list[tuple[str, ...]]:
    return [(episode.rig, episode.task, episode.cell), (episode.rig, episode.task), (episode.rig,)]
