"""Divides an episode into subtasks at its grasps and releases, and names them.

A task's steps are used only if their verbs call for the grasps and releases that were seen, in that order.
"""

from collections.abc import Iterator, Sequence

from goodtake.episodes.labels import LabelledSpan
from goodtake.qa.proposals.events import HandEvent
from goodtake.qa.proposals.steps import StepVerb, verbs_of

_SHORTEST_SUBTASK_S = 0.3
_TOGETHER_S = 1.0
"""Two hands that grasp or release within this time of each other do one thing."""
_HAND_OVER_S = 1.5
"""A hand that lets go within this time of the other's grasp has passed its object on."""
_SHORTEST_ENDING_S = 1.0
"""Less than this after the last grasp or release is part of that subtask."""


_NEEDS = {
    StepVerb.GRASP: (True,),
    StepVerb.PLACE: (False,),
    StepVerb.RELEASE: (False,),
    StepVerb.HAND_OVER: (True, False),
}
"""The events that each verb calls for: True for a grasp, and False for a release."""


def propose_subtasks(
    events: Sequence[HandEvent], duration_s: float, steps: Sequence[str] = ()
) -> tuple[LabelledSpan, ...]:
    """Return subtasks that cover the episode, or none if nothing was grasped."""
    if not events:
        return ()
    for grouped in ([[each] for each in events], _by_both_hands(events)):
        if (ends := _ends_of_steps(grouped, steps, duration_s)) and len(spans := _spans(ends)) == len(ends):
            return spans
    ends = list(_plain_ends(_by_both_hands(events)))
    if duration_s - ends[-1][0] < _SHORTEST_ENDING_S:
        return _spans([*ends[:-1], (duration_s, ends[-1][1])])
    return _spans([*ends, (duration_s, "move while holding" if events[-1].is_grasp else "move away")])


def _ends_of_steps(
    groups: Sequence[Sequence[HandEvent]], steps: Sequence[str], duration_s: float
) -> list[tuple[float, str]] | None:
    """Return when each step ends, or None unless the steps account for the events.

    A step ends when its last grasp or release is done. One that has none, such as lining a part up, ends as
    the fingers start to move, provided that the next step is that very move. If the events run out after two
    steps or more, the task was left unfinished, and the rest of the steps are not used.
    """
    verbs, left, ends = [verbs_of(step) for step in steps], list(groups), []
    for at, (step, own) in enumerate(zip(steps, verbs, strict=True)):
        following = verbs[at + 1][:1] if at + 1 < len(steps) else []
        needs = [need for verb in own for need in _NEEDS.get(verb, ())]
        if own[-1:] == [StepVerb.PLACE] and following == [StepVerb.RELEASE]:
            needs, own = needs[:-1], []
        elif own[-2:] == [StepVerb.PLACE, StepVerb.RELEASE]:
            needs = needs[:-1]
        if own[:1] == [StepVerb.PLACE] and left and left[0][0].is_grasp:
            needs.insert(0, True)  # What is to be put somewhere has yet to be picked up.
        taken, left = left[: len(needs)], left[len(needs) :]
        if [group[0].is_grasp for group in taken] != needs:
            return None
        if StepVerb.HAND_OVER in own and len({each.hand for group in taken for each in group}) < 2:
            return None
        if at + 1 == len(steps) or (at > 0 and not left and any(each in _NEEDS for each in following)):
            ends.append((duration_s, step))
            break
        if needs and own:
            ends.append((max(each.done_s for each in taken[-1]), step))
        elif left and (
            following == [StepVerb.RELEASE] or (StepVerb.REACH in own and following == [StepVerb.GRASP])
        ):
            ends.append((left[0][0].start_s, step))
        else:
            return None
    is_accounted_for = len(left) < len(groups) and not any(group[0].is_grasp for group in left)
    return ends if is_accounted_for else None


def _by_both_hands(events: Sequence[HandEvent]) -> list[list[HandEvent]]:
    """Group the events, so that what two hands do at once is one."""
    groups: list[list[HandEvent]] = []
    for event in events:
        last = groups[-1][0] if groups and len(groups[-1]) == 1 else None
        is_alike = last is not None and last.is_grasp == event.is_grasp and last.hand != event.hand
        if last and is_alike and event.start_s - last.start_s < _TOGETHER_S:
            groups[-1].append(event)
        else:
            groups.append([event])
    return groups


def _plain_ends(groups: Sequence[Sequence[HandEvent]]) -> Iterator[tuple[float, str]]:
    """Yield the end of each subtask, with a name that says only what the hands did."""
    left = list(groups)
    while left:
        first, *others = group = left.pop(0)
        giver = left[0][0] if left and first.is_grasp and not others and len(left[0]) == 1 else None
        if (
            giver
            and not giver.is_grasp
            and giver.hand != first.hand
            and giver.start_s - first.start_s < _HAND_OVER_S
        ):
            yield left.pop(0)[0].done_s, f"hand over to the {first.side or 'other'} hand"
            continue
        hands = " with both hands" if others else f" with the {first.side} hand" if first.side else ""
        yield max(each.done_s for each in group), ("grasp" if first.is_grasp else "move and release") + hands


def _spans(ends: Sequence[tuple[float, str]]) -> tuple[LabelledSpan, ...]:
    """Turn ends into spans that meet. One that would be too short joins the one before it."""
    spans: list[LabelledSpan] = []
    for end_s, text in ends:
        start_s = spans[-1].end_s if spans else 0.0
        if end_s - start_s >= _SHORTEST_SUBTASK_S:
            spans.append(LabelledSpan(start_s, end_s, text))
        elif spans and end_s > start_s:
            spans[-1] = LabelledSpan(spans[-1].start_s, end_s, spans[-1].text)
    return tuple(spans)
