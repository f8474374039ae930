"""Collects the times and the numbers of a bag's topics in one pass. No picture is kept."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goodtake.base.errors import DamagedError, GoodtakeError
from goodtake.datasets.formats import limits
from goodtake.datasets.formats.bags.bag import Bag
from goodtake.datasets.formats.bags.messages import BagTopic, header_ns, nanoseconds
from goodtake.datasets.formats.bags.pictures import PICTURE_TYPES, layout_of_message
from goodtake.datasets.formats.image_sequence import PictureLayout

JOINT_STATE = "sensor_msgs/msg/JointState"
JOINT_TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
STRING = "std_msgs/msg/String"
VALUE, VELOCITY, EFFORT = "position", "velocity", "effort"
"""The quantities of a JointState. Every other type's numbers are filed under the first."""

_PLAIN = ("Float64", "Float32", "Int64", "Int32", "Int16", "UInt16", "Int8", "UInt8")
_GEOMETRY = {"Wrench": "wrench", "Pose": "pose", "Twist": "twist", "Point": "point", "Vector3": "vector"}
NUMBER_FIELDS: dict[str, tuple[str, ...]] = {
    **{f"std_msgs/msg/{name}{many}": ("data",) for name in _PLAIN for many in ("", "MultiArray")},
    "std_msgs/msg/Bool": ("data",),
    **{f"geometry_msgs/msg/{name}": ("",) for name in _GEOMETRY},
    **{f"geometry_msgs/msg/{name}Stamped": (inner,) for name, inner in _GEOMETRY.items()},
    "geometry_msgs/msg/TransformStamped": ("transform",),
    "nav_msgs/msg/Odometry": ("pose.pose", "twist.twist"),
    "sensor_msgs/msg/Imu": ("orientation", "angular_velocity", "linear_acceleration"),
    "sensor_msgs/msg/Joy": ("axes", "buttons"),
    "sensor_msgs/msg/Range": ("range",),
}
"""The fields that hold the numbers of each plain type. An empty name stands for the whole message."""

type _Reading = tuple[str, tuple[str, ...], Sequence[float]]


@dataclass
class TopicStream:
    """The samples of one topic, or of one field of it, in the order in which they were logged."""

    topic: BagTopic
    path: str | None = None
    """The field that was asked for, such as `command.position`."""
    log_ns: "array[int]" = field(default_factory=lambda: array("q"))
    header_ns: "array[int]" = field(default_factory=lambda: array("q"))
    """0 for a message without a header."""
    ahead_ns: "array[int]" = field(default_factory=lambda: array("q"))
    """How long after its message a trajectory's point is due. 0 for every other sample."""
    texts: list[str] = field(default_factory=list)
    layout: PictureLayout | None = None
    unreadable: str | None = None
    """Why the pictures cannot be decoded, if that is so."""
    _blocks: dict[tuple[str, tuple[str, ...]], tuple["array[int]", "array[float]"]] = field(
        default_factory=lambda: defaultdict(lambda: (array("q"), array("d")))
    )
    """By quantity and names, the samples' numbers and their values. Publishers that share a topic differ."""

    def names(self, quantity: str = VALUE) -> list[str]:
        """Return the names of the topic's values of a quantity, those of its longest message first."""
        lists = sorted((names for own, names in self._blocks if own == quantity), key=len, reverse=True)
        return list(dict.fromkeys(name for names in lists for name in names))

    def series(self, name: str, quantity: str = VALUE) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Return the numbers of the samples that hold a named value, and that value in each."""
        samples: list[NDArray[np.int64]] = [np.empty(0, np.int64)]
        values: list[NDArray[np.float64]] = [np.empty(0)]
        for (own, names), (numbers, block) in self._blocks.items():
            if own == quantity and name in names:
                samples.append(np.asarray(numbers))
                values.append(np.asarray(block)[names.index(name) :: len(names)])
        return np.concatenate(samples), np.concatenate(values)

    def add(self, log_ns: int, message: Any) -> None:
        kind = None if self.path else self.topic.type
        if kind == JOINT_TRAJECTORY:
            for point in message.points:
                ahead_ns = nanoseconds(point.time_from_start) if len(message.points) > 1 else 0
                self._append(
                    log_ns, message, [_joints(VALUE, message.joint_names, point.positions)], ahead_ns
                )
        elif kind == JOINT_STATE:
            quantities = (VALUE, VELOCITY, EFFORT)
            self._append(
                log_ns, message, [_joints(each, message.name, getattr(message, each)) for each in quantities]
            )
        elif kind in PICTURE_TYPES:
            self._add_picture(log_ns, message)
        elif kind == STRING:
            self.texts.append(message.data)
            self._append(log_ns, message, [])
        else:
            named = dict(_intrinsics(message) if kind == CAMERA_INFO else self._numbers(message))
            self._append(log_ns, message, [(VALUE, tuple(named), list(named.values()))])

    def _append(self, log_ns: int, message: Any, readings: list[_Reading], ahead_ns: int = 0) -> None:
        for quantity, names, values in readings:
            if names and len(names) == len(values):
                numbers, block = self._blocks[quantity, names]
                numbers.append(len(self.log_ns))
                block.extend(values)
                limits.require_at_most(
                    limits.BLOCK_BYTES, len(block) * 8, "bytes of numbers", self.topic.name
                )
        self.log_ns.append(log_ns)
        self.header_ns.append(header_ns(message))
        self.ahead_ns.append(ahead_ns)

    def _add_picture(self, log_ns: int, message: Any) -> None:
        if not len(message.data):
            return
        if self.layout is None:
            try:
                self.layout, self.unreadable = layout_of_message(message, self.topic.name), None
            except DamagedError as error:
                self.unreadable = str(error)
                return
        self._append(log_ns, message, [])

    def _numbers(self, message: Any) -> Iterator[tuple[str, float]]:
        paths = (self.path,) if self.path else NUMBER_FIELDS[self.topic.type]
        for path in paths:
            try:
                content = attrgetter(path)(message) if path else message
            except AttributeError:
                raise GoodtakeError(
                    f"{self.topic.name} has no field '{path}'. Its fields are: {', '.join(_fields(message))}."
                ) from None
            yield from _flattened(content, path.rpartition(".")[2] if len(paths) > 1 else "")


def read_streams(bag: Bag, topics: Mapping[str, BagTopic], sources: Sequence[str]) -> dict[str, TopicStream]:
    """Read each source, which is a topic's name or `TOPIC:FIELD`. One that the bag lacks is left out."""
    streams, of_topic = {}, defaultdict[str, list[TopicStream]](list)
    for source in dict.fromkeys(sources):
        name, _, path = source.partition(":")
        if name in topics:
            streams[source] = TopicStream(topics[name], path or None)
            of_topic[name].append(streams[source])
    for name, log_ns, message in bag.messages({name: topics[name] for name in of_topic}):
        for stream in of_topic[name]:
            stream.add(log_ns, message)
    return streams


def is_unnamed(name: str) -> bool:
    """True for a value that has only a place in an array, or is a message's single number."""
    return not name or name.isdigit()


def _joints(quantity: str, names: list[str], values: NDArray[np.float64]) -> _Reading:
    return quantity, tuple(names or map(str, range(len(values)))), values.tolist()


def _intrinsics(message: Any) -> Iterator[tuple[str, float]]:
    matrix, distortion = (message.k, message.d) if hasattr(message, "k") else (message.K, message.D)
    yield from zip(("fx", "fy", "cx", "cy"), matrix[[0, 4, 2, 5]].tolist(), strict=True)
    yield from _flattened(distortion, "distortion")


def _fields(message: Any) -> list[str]:
    """Return a message's fields, without its header and its constants."""
    fields = getattr(message, "__dataclass_fields__", ())
    return [name for name in fields if name not in ("header", "__msgtype__") and name in vars(message)]


def _flattened(content: Any, name: str) -> Iterator[tuple[str, float]]:
    """Yield every number within a field, named by its path, as in `force_x`."""
    if isinstance(content, int | float):
        yield name, float(content)
    elif not isinstance(content, str):
        is_array = isinstance(content, np.ndarray | list)
        items = content.tolist() if isinstance(content, np.ndarray) else content
        parts = enumerate(items) if is_array else ((key, getattr(content, key)) for key in _fields(content))
        for key, part in parts:
            yield from _flattened(part, f"{name}_{key}" if name else str(key))
