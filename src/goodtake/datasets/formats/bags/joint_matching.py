"""Names the values of a bag's state and action, matches them by joint, and refuses where that is unclear."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goodtake.base.errors import GoodtakeError
from goodtake.base.listing import some_of
from goodtake.datasets.formats.bags.streams import TopicStream, is_unnamed
from goodtake.datasets.formats.bags.topic_roles import COMMAND_WORDS, TopicRoles, words_of
from goodtake.datasets.formats.bags.topics_file import TopicsFile

_ROLE_WORDS = COMMAND_WORDS | {"follower", "puppet", "slave"}
_CLEARLY_CLOSER = 0.5
"""Another order of an array's values is the true one if it brings them this much closer to the state."""


@dataclass(frozen=True)
class BagChannel:
    """One value of a column, and where the bag has it."""

    source: str
    key: str
    """Its name in the source's messages."""
    name: str


@dataclass(frozen=True)
class MatchedJoints:
    """The values of the state and of the action, the latter in the order of the former."""

    state: tuple[BagChannel, ...]
    action: tuple[BagChannel, ...]
    by_place: tuple[BagChannel, ...]
    """The values of the action that had no names, and were given the state's in order."""


def match_joints(
    roles: TopicRoles, streams: Mapping[str, TopicStream], given: TopicsFile, where: object
) -> MatchedJoints:
    """Join the sources of the state and of the action. `where` names the file of overrides, for errors."""
    names = {f"/{source.lstrip('/')}": own for source, own in given.names.items()}
    if strange := set(names) - {f"/{source.lstrip('/')}" for source in roles.sources}:
        raise GoodtakeError(f"{where} gives names for {some_of(strange)}, which is not read.")
    own = {
        source: named_channels(source, streams[source], given, where)
        for source in (*roles.state, *roles.action)
    }
    if given.state is None and (pair := _rivals(roles.state, own)):
        raise GoodtakeError(
            f"{pair[0]} and {pair[1]} have the same joints, and their names do not say which is the state "
            f"and which the action. Say so in {where}, for example:\n"
            f'  state = "{pair[0]}"\n  action = "{pair[1]}"'
        )
    state = _joined([own[source] for source in roles.state], ())
    state = [replace(each, name=_name_by_source(each)) if is_unnamed(each.name) else each for each in state]
    action = _joined([own[source] for source in roles.action], [each.name for each in state])
    kept = _chosen(state, given.joints, where)
    bare = {_bare(each.name): each.name for each in state}
    if len(bare) == len(state):
        action = [replace(each, name=bare.get(_bare(each.name), each.name)) for each in action]
    unnamed = [each for each in action if is_unnamed(each.name)]
    left = [each.name for each in kept if each.name not in {other.name for other in action}]
    if given.action is None and (pair := _rivals(roles.action, own) or _surplus(action, unnamed, left)):
        raise GoodtakeError(
            f"{pair[0]} and {pair[1]} could each be the action of the same joints. Say which in {where}, for "
            f'example:\n  action = "{pair[0]}"'
        )
    placed = dict(zip(unnamed, left, strict=True)) if len(unnamed) == len(left) else {}
    action = [
        replace(each, name=placed.get(each) or _name_by_source(each)) if each in unnamed else each
        for each in action
    ]
    order = {each.name: at for at, each in enumerate(kept)}
    dropped = {each.name for each in state} - order.keys()
    action = sorted(
        (each for each in action if each.name not in dropped),
        key=lambda each: order.get(each.name, len(order)),
    )
    by_place = tuple(replace(each, name=name) for each, name in placed.items())
    return MatchedJoints(tuple(kept), tuple(action), by_place)


def named_channels(source: str, stream: TopicStream, given: TopicsFile, where: object) -> list[BagChannel]:
    """Return a source's values, under the names that the file of overrides gives them, or else their own."""
    keys = stream.names()
    names = next((own for key, own in given.names.items() if key.lstrip("/") == source.lstrip("/")), keys)
    if len(names) != len(keys):
        raise GoodtakeError(f"{where} gives {len(names)} names for {source}, which has {len(keys)} values.")
    return [BagChannel(source, key, name) for key, name in zip(keys, names, strict=True)]


def require_assumed_order(
    joints: MatchedJoints, state: NDArray[Any], action: NDArray[Any], where: object
) -> None:
    """Refuse an unnamed array whose values follow the state's joints in another order than was assumed.

    A controller's array has the order of its own configuration, which `/joint_states` need not share.
    """
    from scipy.optimize import linear_sum_assignment

    names = [each.name for each in joints.by_place]
    commanded = action[:, [joints.action.index(each) for each in joints.by_place]]
    measured = state[:, [[each.name for each in joints.state].index(name) for name in names]]
    apart = np.nan_to_num([np.abs(measured - column[:, None]).mean(axis=0) for column in commanded.T])
    values, best = linear_sum_assignment(apart)
    if apart[values, best].sum() < _CLEARLY_CLOSER * np.trace(apart):
        lines = (
            f"  {json.dumps(source)} = "
            + json.dumps(
                [names[at] for at, each in zip(best, joints.by_place, strict=True) if each.source == source]
            )
            for source in dict.fromkeys(each.source for each in joints.by_place)
        )
        raise GoodtakeError(
            "The action's values have no names, and they do not follow the state's joints in the state's "
            f"order. Name them in {where}. By their values, they are:\n  [names]\n" + "\n".join(lines)
        )


def _side(source: str) -> str | None:
    sides = {"left", "right"} & set(words_of(source))
    return sides.pop() if len(sides) == 1 else None


def _bare(name: str) -> str:
    """Return a joint's name without words such as `leader` and `follower`."""
    return "_".join(word for word in words_of(name) if word not in _ROLE_WORDS)


def _name_by_source(channel: BagChannel) -> str:
    return "_".join(words_of(f"{channel.source} {channel.key}"))


def _rivals(sources: Sequence[str], channels: Mapping[str, list[BagChannel]]) -> tuple[str, str] | None:
    """Return two sources that have joints in common, unless one is for the left and one for the right."""
    for one, other in combinations(sources, 2):
        names = [{_bare(each.name) for each in channels[source] if each.name} for source in (one, other)]
        shared = names[0] & names[1]
        is_two_parts = all(map(is_unnamed, shared)) and len(names[0]) != len(names[1])
        if shared and not is_two_parts and {_side(one), _side(other)} != {"left", "right"}:
            return one, other
    return None


def _surplus(action: list[BagChannel], unnamed: list[BagChannel], left: list[str]) -> tuple[str, str] | None:
    """Return a source with names and an array without, if the array has more values than joints are left."""
    named = [each for each in action if each not in unnamed]
    return (named[0].source, unnamed[0].source) if named and len(unnamed) > max(len(left), 1) else None


def _joined(sources: list[list[BagChannel]], state_names: Sequence[str]) -> list[BagChannel]:
    """Join sources. Where names would repeat, each starts with its topic's side, or else with the topic."""
    channels = [each for source in sources for each in source]
    counts = Counter(each.name for each in channels if not is_unnamed(each.name))
    clashing = {each.source for each in channels if counts[each.name] > 1}
    sides = Counter(map(_side, clashing))
    joined = []
    for each in channels:
        side = _side(each.source)
        if each.source in clashing:
            prefix = side if side and sides[side] == 1 else "_".join(words_of(each.source))
            each = replace(each, name=f"{prefix}_{each.name}")
        elif each.name not in state_names and f"{side}_{each.name}" in state_names:
            each = replace(each, name=f"{side}_{each.name}")
        joined.append(each)
    return joined


def _chosen(state: list[BagChannel], wanted: Sequence[str] | None, where: object) -> list[BagChannel]:
    by_name = {each.name: each for each in state}
    if strange := [name for name in wanted or () if name not in by_name]:
        raise GoodtakeError(f"{where} names the joint {strange[0]}. The state has: {some_of(by_name, 40)}.")
    return state if wanted is None else [by_name[name] for name in dict.fromkeys(wanted)]
