"""Samples one bag's streams at the times of an episode's rows."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from goodtake.base.errors import DamagedError
from goodtake.datasets.formats import limits
from goodtake.datasets.formats.bags.bag import Bag
from goodtake.datasets.formats.bags.clocks import common_clock, first_row_ns, rate_hz
from goodtake.datasets.formats.bags.joint_matching import BagChannel
from goodtake.datasets.formats.bags.mapping import SIGNAL_QUANTITIES, TopicMapping
from goodtake.datasets.formats.bags.pictures import BagPictures
from goodtake.datasets.formats.bags.streams import CAMERA_INFO, VALUE, TopicStream
from goodtake.episodes.capture import Nanoseconds
from goodtake.episodes.dataset import ROW_TASK
from goodtake.episodes.episode import ACTION, CAPTURE_TIME, SENSOR_FRESH_PREFIX, SENSOR_PREFIX, STATE, Column
from goodtake.episodes.sensor_rows import latest_samples, nearest_samples

_LATE_COMMAND_NS = 500_000_000
"""Rows wait this long for a joint's first command. Before a later one, its target is where it stands."""
_WORTH_A_NOTE_NS = 500_000_000
"""A silence, or a stretch that only some streams cover, is named from this length on."""
_USUAL_FPS, _FASTEST_FPS_WITHOUT_CAMERAS = 30, 60

type _Series = tuple[Nanoseconds, NDArray[np.float64]]


class BagSampler:
    """One bag's streams on a common clock, with rows wherever the state and all cameras overlap."""

    def __init__(
        self, bag: Bag, mapping: TopicMapping, streams: Mapping[str, TopicStream], fps: float | None
    ) -> None:
        self._bag, self._mapping, self._streams = bag, mapping, streams
        roles = mapping.roles
        for source in (*roles.state, *roles.action, *roles.cameras.values()):
            if source not in streams or not streams[source].log_ns:
                why = streams[source].unreadable if source in streams else None
                raise DamagedError(
                    f"{bag.path}: {why or f'it has no message on {source}, as other bags do.'}"
                )
        self.clock = common_clock({source: own for source, own in streams.items() if own.log_ns})
        self._cameras = {source: np.sort(self.clock.times_ns[source]) for source in roles.cameras.values()}
        measured = mapping.joints.state or (() if self._cameras else mapping.joints.action)
        self._steady = {each.source: self._series(each)[0] for each in measured} | self._cameras
        pacer = min(self._cameras.values(), key=rate_hz, default=None)
        self.fps = fps or self._natural_fps(pacer)
        self.row_ns = self._row_times(pacer)

    def columns(self) -> dict[str, Column]:
        joints, columns = self._mapping.joints, {CAPTURE_TIME: Column(self.row_ns)}
        if joints.state:
            columns[STATE] = _column(joints.state, [self._nearest(each) for each in joints.state])
        if self._mapping.action_from_next_state and joints.state:
            state = columns[STATE]
            columns[ACTION] = Column(np.concatenate([state.values[1:], state.values[-1:]]), state.names)
        elif joints.action:
            columns[ACTION] = _column(joints.action, [self._commanded(each) for each in joints.action])
        for key, channels in self._mapping.signals.items():
            columns[key] = _column(
                channels, [self._nearest(each, SIGNAL_QUANTITIES[key]) for each in channels]
            )
        for name, channels in self._mapping.sensors.items():
            values, is_fresh = zip(*map(self._sensed, channels), strict=True)
            columns[SENSOR_PREFIX + name] = _column(channels, values)
            stream = self._streams.get(channels[0].source)
            is_constant = stream is not None and stream.topic.type == CAMERA_INFO
            columns[SENSOR_FRESH_PREFIX + name] = Column(np.all(is_fresh, axis=0) | is_constant)
        if len(set(tasks := self.tasks())) > 1:
            columns[ROW_TASK] = Column(np.array(tasks))
        return columns

    def tasks(self) -> list[str]:
        """Return each row's task: the latest text, or the first before there is one. None gives no rows."""
        source = self._mapping.roles.task or ""
        texts = self._streams[source].texts if source in self._streams else []
        if not (said := [at for at, text in enumerate(texts) if text.strip()]):
            return []
        in_force = latest_samples(self.clock.times_ns[source][said], self.row_ns)
        return [texts[said[at]].strip() for at in in_force]

    def pictures(self, source: str, swap_red_blue: bool) -> BagPictures:
        """Return a camera whose picture in each row is the one that was taken nearest to the row's time."""
        stream, ties, keys = self._streams[source], Counter[int](), []
        if stream.layout is None:
            raise DamagedError(f"{self._bag.path} has no picture on {source}.")
        for log_ns in stream.log_ns:
            keys.append((log_ns, ties[log_ns]))
            ties[log_ns] += 1
        order = np.argsort(self.clock.times_ns[source], kind="stable")
        picks = order[self._nearest_samples(self._cameras[source])[0]]
        return BagPictures(stream.layout, self._bag, stream.topic, np.array(keys)[picks], swap_red_blue)

    def by_log_time(self) -> dict[str, str]:
        """Say of each source that is not aligned by its header why that is. The task never has one."""
        return {key: why for key, why in self.clock.by_log_time.items() if key != self._mapping.roles.task}

    def gaps(self) -> Iterator[str]:
        """Describe each long silence of the state or a camera, and how much lies outside the rows."""
        for source, times_ns in self._steady.items():
            steps_ns = np.diff(times_ns)
            if len(steps_ns) and steps_ns.max() > max(_WORTH_A_NOTE_NS, 3e9 / rate_hz(times_ns)):
                at_s = (times_ns[steps_ns.argmax()] - self.row_ns[0]) / 1e9
                silent_s = steps_ns.max() / 1e9
                yield f"{source} is silent for {silent_s:.1f} s from {at_s:.1f} s, where rows repeat it"
        starts, ends = ({source: int(own[at]) for source, own in self._steady.items()} for at in (0, -1))
        for edges, latest, words in (
            (starts, max, "starts {:.1f} s late"),
            (ends, min, "ends {:.1f} s early"),
        ):
            if (lost_ns := max(edges.values()) - min(edges.values())) > _WORTH_A_NOTE_NS:
                source = latest(edges, key=edges.__getitem__)
                yield f"{source} {words.format(lost_ns / 1e9)}, and so do the rows"

    def _natural_fps(self, pacer_ns: Nanoseconds | None) -> float:
        rate = max(
            round(min(map(rate_hz, self._steady.values())) if pacer_ns is None else rate_hz(pacer_ns)), 1
        )
        return float(_USUAL_FPS if pacer_ns is None and rate > _FASTEST_FPS_WITHOUT_CAMERAS else rate)

    def _row_times(self, pacer_ns: Nanoseconds | None) -> Nanoseconds:
        start_ns = max(int(own[0]) for own in self._steady.values())
        end_ns = min(int(own[-1]) for own in self._steady.values())
        joints, waited_ns = self._mapping.joints, start_ns + _LATE_COMMAND_NS
        measured = {each.name for each in joints.state}
        for each in joints.action:
            if (first_ns := int(self._series(each)[0][0])) <= waited_ns or each.name not in measured:
                start_ns = max(start_ns, first_ns)
        start_ns = first_row_ns(start_ns, self.fps, pacer_ns)
        rows = int(np.floor((end_ns - start_ns) * self.fps / 1e9 + 0.25)) + 1
        if rows < 2:
            cause = self._bag.loss or "its state, commands and cameras do not overlap in time"
            raise DamagedError(f"{self._bag.path} is too short for two rows: {cause}.")
        limits.require_at_most(limits.EPISODE_ROWS, rows, "rows in an episode", self._bag.path)
        return start_ns + np.rint(np.arange(rows) * 1e9 / self.fps).astype(np.int64)

    def _series(self, channel: BagChannel, quantity: str = VALUE) -> _Series:
        """Return a value's times in order, and the value at each."""
        stream = self._streams[channel.source]
        samples, values = stream.series(channel.key, quantity)
        if not len(samples):
            raise DamagedError(
                f"{self._bag.path} has no {quantity} of {channel.name} on {channel.source}, as other bags do."
            )
        sent_ns = self.clock.times_ns[channel.source][samples]
        times_ns = sent_ns + np.asarray(stream.ahead_ns)[samples]
        # A new trajectory replaces the points of the one before that were not yet due.
        sendings_ns = np.append(np.unique(sent_ns), np.iinfo(np.int64).max)
        kept = np.flatnonzero(
            (times_ns < sendings_ns[np.searchsorted(sendings_ns, sent_ns, "right")]) | (times_ns == sent_ns)
        )
        order = kept[np.argsort(times_ns[kept], kind="stable")]
        return times_ns[order], values[order]

    def _nearest_samples(self, times_ns: Nanoseconds) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        return nearest_samples(times_ns, self.row_ns, rate_hz(times_ns))

    def _nearest(self, channel: BagChannel, quantity: str = VALUE) -> NDArray[np.float64]:
        times_ns, values = self._series(channel, quantity)
        return values[self._nearest_samples(times_ns)[0]]

    def _commanded(self, channel: BagChannel) -> NDArray[np.float64]:
        """Return the command in force at each row, which is never one that was sent after it."""
        times_ns, values = self._series(channel)
        commanded = values[latest_samples(times_ns, self.row_ns)]
        measured = next((each for each in self._mapping.joints.state if each.name == channel.name), None)
        if measured and times_ns[0] > self.row_ns[1]:
            return np.where(self.row_ns < times_ns[0], self._nearest(measured), commanded)
        return commanded

    def _sensed(self, channel: BagChannel) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return a sensor's value in each row and whether it is fresh. A bag without it gives stale zeros."""
        if channel.source not in self._streams or channel.key not in self._streams[channel.source].names():
            return np.zeros(len(self.row_ns)), np.zeros(len(self.row_ns), bool)
        times_ns, values = self._series(channel)
        # A switch that is published only when it changes must not be read ahead, as a slow sensor may be.
        samples, is_fresh = nearest_samples(times_ns, self.row_ns, max(rate_hz(times_ns), 5))
        return values[samples], is_fresh


def _column(channels: Sequence[BagChannel], values: Sequence[NDArray[np.float64]]) -> Column:
    return Column(np.stack(values, axis=1).astype(np.float32), tuple(each.name for each in channels))
