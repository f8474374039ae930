"""Decides by type and name which topics are the state, the action, cameras, sensors and the task."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from goodtake.base.errors import GoodtakeError
from goodtake.base.listing import some_of
from goodtake.datasets.formats.bags.messages import BagTopic, deserialiser
from goodtake.datasets.formats.bags.pictures import PICTURE_TYPES
from goodtake.datasets.formats.bags.streams import (
    CAMERA_INFO,
    JOINT_STATE,
    JOINT_TRAJECTORY,
    NUMBER_FIELDS,
    STRING,
)
from goodtake.datasets.formats.bags.topics_file import TopicsFile

COMMAND_WORDS = {
    *("command", "commands", "commanded", "cmd", "action", "actions", "target", "targets", "goal"),
    *("desired", "setpoint", "reference", "leader", "master", "teleop", "gello"),
}
_TASK_WORDS = {"task", "instruction", "prompt", "language"}
_TRANSPORT_WORDS = {"image", "images", "raw", "rect", "color", "rgb", "compressed", "info", "aligned", "to"}
_JOINT_TYPES = (JOINT_STATE, JOINT_TRAJECTORY)
_NUMBER_TYPES = (*_JOINT_TYPES, *NUMBER_FIELDS, CAMERA_INFO)


@dataclass(frozen=True)
class TopicRoles:
    """The sources of each part of an episode. A source is a topic's name, or `TOPIC:FIELD`."""

    state: tuple[str, ...]
    action: tuple[str, ...]
    cameras: dict[str, str]
    sensors: dict[str, str]
    task: str | None

    @property
    def sources(self) -> list[str]:
        task = [self.task] if self.task else []
        return [*self.state, *self.action, *self.cameras.values(), *self.sensors.values(), *task]


def words_of(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def assign_roles(topics: Mapping[str, BagTopic], given: TopicsFile, where: object) -> TopicRoles:
    """Give each topic its role, as `given` says or else by its type. `where` names the file of overrides."""

    def checked(source: str, types: tuple[str, ...]) -> str:
        return _checked_source(source, topics, types, where)

    state, action = (
        own and tuple(checked(each, _NUMBER_TYPES) for each in own) for own in (given.state, given.action)
    )
    cameras = given.cameras and {name: checked(each, PICTURE_TYPES) for name, each in given.cameras.items()}
    sensors = given.sensors and {name: checked(each, _NUMBER_TYPES) for name, each in given.sensors.items()}
    task = given.task_topic and checked(given.task_topic, (STRING,))
    taken = {
        source.partition(":")[0] for source in (*(state or ()), *(action or ()), *(sensors or {}).values())
    }
    free = {
        name: topic.type
        for name, topic in sorted(topics.items())
        if name not in taken
        and not any(fnmatchcase(name, pattern) for pattern in given.ignore)
        and topic.type in (*_NUMBER_TYPES, *PICTURE_TYPES, STRING)
        and deserialiser(topic)
    }
    if state is None:
        state = tuple(name for name, kind in free.items() if kind == JOINT_STATE and not _is_command(name))
    if action is None:
        action = tuple(
            name
            for name, kind in free.items()
            if not given.action_from_next_state
            and (kind == JOINT_TRAJECTORY or (_is_command(name) and _can_hold_targets(name, kind)))
        )
    if cameras is None:
        cameras = _named(
            [name for name, kind in free.items() if kind in PICTURE_TYPES and _is_original(name, free)]
        )
    if sensors is None:
        rest = [
            name for name, kind in free.items() if kind in _NUMBER_TYPES and name not in (*state, *action)
        ]
        sensors = {"_".join(words_of(name)): name for name in rest if free[name] != CAMERA_INFO}
        for name in (name for name in rest if free[name] == CAMERA_INFO):
            beside = (
                own for own, topic in cameras.items() if topic.startswith(name.rpartition("/")[0] + "/")
            )
            sensors |= {f"{camera}_intrinsics": name for camera in beside}
    if task is None:
        texts = [name for name, kind in free.items() if kind == STRING and _TASK_WORDS & set(words_of(name))]
        if len(texts) > 1:
            raise GoodtakeError(
                f"{' and '.join(texts)} could each hold the task. Say which in {where}:\n"
                f'  task_topic = "{texts[0]}"'
            )
        task = next(iter(texts), None)
    return TopicRoles(state, action, cameras, sensors, task or None)


def _is_command(name: str) -> bool:
    return bool(COMMAND_WORDS & set(words_of(name)))


def _can_hold_targets(name: str, kind: str) -> bool:
    """True for joint states, arrays of floats, and a single float if it is for a gripper or a joint."""
    is_for_a_joint = bool(re.search("grip|finger|joint", name.lower()))
    return kind == JOINT_STATE or (
        kind.startswith("std_msgs/msg/Float") and (kind.endswith("Array") or is_for_a_joint)
    )


def _is_original(name: str, topics: Mapping[str, str]) -> bool:
    """False for image_transport's compressed copy of a topic that the bag has too."""
    original, _, transport = name.rpartition("/")
    return not (transport.startswith("compressed") and topics.get(original) in PICTURE_TYPES)


def _named(topics: list[str]) -> dict[str, str]:
    """Name cameras after their topics, as `wrist` after `/camera/wrist/image_raw`, unless two would clash."""
    short = {}
    for topic in topics:
        parts = [part for part in topic.split("/") if part not in ("camera", "cameras", "camera_info")]
        words = [word for word in dict.fromkeys(words_of("/".join(parts))) if word not in _TRANSPORT_WORDS]
        short[topic] = "_".join(words if set(words) - {"depth"} else ["camera", *words])
    counts = Counter(short.values())
    return {name if counts[name] == 1 else "_".join(words_of(topic)): topic for topic, name in short.items()}


def _checked_source(
    source: str, topics: Mapping[str, BagTopic], types: tuple[str, ...], where: object
) -> str:
    """Return a source as the bag spells it, and refuse one that it lacks or that has the wrong type."""
    name, colon, path = source.strip().partition(":")
    topic = topics.get(name) or topics.get(f"/{name}")
    if topic is None:
        fitting = some_of((own for own, each in sorted(topics.items()) if each.type in types), 20) or "none"
        raise GoodtakeError(
            f"{where} names {name}, on which the bag has no messages. Of a fitting type: {fitting}."
        )
    if deserialiser(topic) is None:
        raise GoodtakeError(
            f"{where} names {name}, but the bag does not define its type, {topic.type}, as a ROS message. "
            "ROS 2 stores definitions in MCAP, and in SQLite from Iron on."
        )
    if topic.type not in types and not (path and types is _NUMBER_TYPES):
        advice = f' Name the field that holds its numbers: "{name}:FIELD".' if types is _NUMBER_TYPES else ""
        raise GoodtakeError(f"{where} names {name}, whose type {topic.type} does not fit there.{advice}")
    return f"{topic.name}{colon}{path}"
