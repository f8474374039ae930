"""Reads from the English wording of a task's steps what they tell the hands to do."""

import re
from enum import Enum

_FINGERS = r"(?:the|your|both) (?:\w+ )?(?:gripper|hand|finger)s?"


class StepVerb(Enum):
    """What a step tells the hands to do, with the words that say so at the start of a clause."""

    RELEASE = rf"let go|release|open {_FINGERS}"
    HAND_OVER = r"pass|hand|give|transfer"
    GRASP = rf"pick|grasp|grab|grip|take|hold|pinch|close {_FINGERS}"
    PLACE = r"put|place|lay|set|drop|stack|hang|leave"
    REACH = r"reach|approach"


_CLAUSE_BREAK = r"[,;.]|\b(?:and|then)\b"
_ANY_VERB = "|".join(verb.value for verb in StepVerb)
_BEFORE_A_VERB = re.compile(rf"(?:(?:{_CLAUSE_BREAK}) ?)+(?=(?:{_ANY_VERB})\b)", re.IGNORECASE)
_PLACED_OBJECT = re.compile(
    rf"(?:{StepVerb.PLACE.value}) ((?:the|an?) .+?) (?:on|onto|in|into|inside|next to) ", re.IGNORECASE
)


def verbs_of(step: str) -> list[StepVerb]:
    """Return the verbs with which the clauses of a step begin, in order."""
    clauses = [clause.strip() for clause in re.split(_CLAUSE_BREAK, step.lower())]
    return [verb for clause in clauses for verb in StepVerb if re.match(rf"(?:{verb.value})\b", clause)]


def steps_of_instruction(instruction: str) -> tuple[str, ...]:
    """Return the steps that an instruction spells out, for a task that lists none. Many spell out none.

    `pick the pear and place it in the bowl` has two. So has `put the pear in the bowl`, since the pear must
    first be picked up.
    """
    clauses = (each.strip(" .") for each in _BEFORE_A_VERB.split(" ".join(instruction.split())))
    if (steps := [each for each in clauses if each]) and (placed := _PLACED_OBJECT.match(steps[0])):
        steps.insert(0, f"{'Pick' if steps[0][0].isupper() else 'pick'} up {placed[1]}")
    return tuple(steps) if len(steps) > 1 else ()
