"""The mapping from a bag's topics to an episode's columns and cameras, which all bags of a dataset share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from goodtake.base.errors import DamagedError
from goodtake.base.listing import some_of
from goodtake.datasets.formats.bags.joint_matching import (
    BagChannel,
    MatchedJoints,
    match_joints,
    named_channels,
)
from goodtake.datasets.formats.bags.messages import BagTopic
from goodtake.datasets.formats.bags.streams import EFFORT, VELOCITY, TopicStream, is_unnamed
from goodtake.datasets.formats.bags.topic_roles import TopicRoles
from goodtake.datasets.formats.bags.topics_file import TopicsFile
from goodtake.episodes.episode import ACTION, SENSOR_PREFIX, STATE

SIGNAL_QUANTITIES = {"signal.velocity": VELOCITY, "signal.torque": EFFORT}
"""The column of each further quantity of a JointState. Under `observation.`, it would be a policy's input."""


@dataclass(frozen=True)
class TopicMapping:
    """Where in a bag each of an episode's values and pictures comes from."""

    roles: TopicRoles
    joints: MatchedJoints
    signals: dict[str, tuple[BagChannel, ...]]
    sensors: dict[str, tuple[BagChannel, ...]]
    action_from_next_state: bool


def map_topics(
    roles: TopicRoles, streams: Mapping[str, TopicStream], given: TopicsFile, where: object
) -> TopicMapping:
    """Complete the roles with what one bag's messages hold. A topic with nothing readable is left out."""
    roles = replace(
        roles,
        state=tuple(source for source in roles.state if streams[source].names()),
        action=tuple(source for source in roles.action if streams[source].names()),
        sensors={name: source for name, source in roles.sensors.items() if streams[source].names()},
        cameras={name: source for name, source in roles.cameras.items() if streams[source].layout},
    )
    joints = match_joints(roles, streams, given, where)
    signals = {
        key: tuple(
            each
            for each in joints.state
            if np.isfinite(streams[each.source].series(each.key, quantity)[1]).any()
        )
        for key, quantity in SIGNAL_QUANTITIES.items()
    }
    sensors = {
        name: tuple(
            replace(each, name=f"{name}_{each.name}".rstrip("_")) if is_unnamed(each.name) else each
            for each in named_channels(source, streams[source], given, where)
        )
        for name, source in roles.sensors.items()
    }
    present = {key: channels for key, channels in signals.items() if channels}
    return TopicMapping(roles, joints, present, sensors, given.action_from_next_state)


def require_something_to_read(
    mapping: TopicMapping, topics: Mapping[str, BagTopic], bag: object, where: object
) -> None:
    if not (mapping.joints.state or mapping.joints.action or mapping.roles.cameras):
        foreign = {each.encoding for each in topics.values()} - {"cdr", "ros1"}
        advice = (
            f"goodtake reads ROS messages, and not {some_of(sorted(foreign))}."
            if foreign
            else f'If one of them holds the state, name it in {where}: state = "TOPIC:FIELD"'
        )
        raise DamagedError(
            f"{bag} has no topic of joints or pictures. Its topics are {_with_types(topics)}. {advice}"
        )


def mapping_sentences(mapping: TopicMapping, topics: Mapping[str, BagTopic], where: object) -> Iterator[str]:
    """Say how the topics were mapped, and which were not."""
    roles, joints = mapping.roles, mapping.joints
    parts = {
        STATE: joints.state,
        ACTION: joints.action,
        **mapping.signals,
        **{SENSOR_PREFIX + name: channels for name, channels in mapping.sensors.items()},
    }
    said = [
        f"{key} from {' and '.join(dict.fromkeys(each.source for each in channels))} ({len(channels)})"
        for key, channels in parts.items()
        if channels
    ]
    said += (f"camera {name} from {source}" for name, source in roles.cameras.items())
    said += [f"the task from {roles.task}"] if roles.task else []
    yield f"The topics are read as: {'; '.join(said)}. To change that, use {where}."
    state_names = {each.name for each in joints.state}
    if mapping.action_from_next_state:
        yield "Each row's action is the next row's state."
    elif not joints.action:
        yield (
            "No topic is a command by its type or its name, so there is no action. Name one as `action`, or "
            "set `action_from_next_state = true`."
        )
    elif joints.by_place:
        names = some_of((each.name for each in joints.by_place), 20)
        yield f"The action's array has no names, so its values are taken to be, in order: {names}."
    elif state_names and (strange := [each.name for each in joints.action if each.name not in state_names]):
        yield f"These values of the action match no joint of the state by name: {some_of(strange)}."
    used = {source.partition(":")[0] for source in roles.sources}
    if unread := {name: topic for name, topic in topics.items() if name not in used}:
        yield f"These topics are not read: {_with_types(unread)}."


def _with_types(topics: Mapping[str, BagTopic]) -> str:
    return some_of((f"{name} ({topic.short_type})" for name, topic in sorted(topics.items())), 12)
