"""A bag's topics, and the deserialising of their messages, which needs no ROS."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

_STORES = {"ros1": Stores.ROS1_NOETIC, "cdr": Stores.ROS2_HUMBLE}
"""The standard types by message encoding. Those that goodtake maps are the same in every ROS 2 release."""


@dataclass(frozen=True)
class BagTopic:
    """One topic of a bag."""

    name: str
    type: str
    """As ROS 2 spells it: `sensor_msgs/msg/JointState`."""
    encoding: str
    definition: str
    """The text of its `.msg` file and of those that it uses, or empty if the bag has none."""

    @property
    def short_type(self) -> str:
        return self.type.rpartition("/")[2]


class RawMessage(NamedTuple):
    """A serialised message, and when the recorder got it."""

    topic: str
    log_ns: int
    data: bytes


@lru_cache(256)
def deserialiser(topic: BagTopic) -> Callable[[bytes], Any] | None:
    """Return the function that parses a topic's messages, or None if their encoding or type is unknown."""
    if topic.encoding not in _STORES:
        return None
    store = _standard_types(topic.encoding)
    if topic.type not in store.fielddefs:
        if not topic.definition:
            return None
        store = get_typestore(Stores.EMPTY)
        try:
            own = get_types_from_msg(topic.definition, topic.type)
            store.register({**_standard_types(topic.encoding).fielddefs, **own})
        except TypesysError:
            return None
    parse = store.deserialize_ros1 if topic.encoding == "ros1" else store.deserialize_cdr
    return partial(parse, typename=topic.type)


def nanoseconds(time: Any) -> int:
    """Convert a ROS time or duration."""
    return int(time.sec) * 10**9 + int(time.nanosec)


def header_ns(message: Any) -> int:
    """Return the time in a message's header, or 0 if it has no header."""
    stamp = getattr(getattr(message, "header", None), "stamp", None)
    return nanoseconds(stamp) if hasattr(stamp, "nanosec") else 0


@cache
def _standard_types(encoding: str) -> Typestore:
    return get_typestore(_STORES[encoding])
