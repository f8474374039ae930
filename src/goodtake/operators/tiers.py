"""The permissions of each operator tier (junior, senior or lead): which tasks it may record, and who reviews.

Juniors record L1 tasks, the easiest, and seniors L2 too. Leads record every level, and only they may review.
"""

import shlex
from enum import StrEnum

from goodtake.base.errors import RefusedError
from goodtake.catalog.database import Transaction
from goodtake.catalog.operators import Operator, Tier, get_operator, list_operators
from goodtake.episodes.episode import EpisodeKind


class TaskLevel(StrEnum):
    """A task's difficulty, from L1, which any operator may record, to L3, which needs a lead."""

    L1 = "L1"
    L2 = "L2"
    L3 = "L3"


_LEVELS = {
    Tier.JUNIOR: (TaskLevel.L1,),
    Tier.SENIOR: (TaskLevel.L1, TaskLevel.L2),
    Tier.LEAD: tuple(TaskLevel),
}


def why_ineligible(
    operator: Operator, level: TaskLevel, kind: EpisodeKind = EpisodeKind.DEMONSTRATION
) -> str | None:
    """Say why an operator may not record a task of this level, or return None. Any tier may practise."""
    if not operator.active:
        return _deactivated(operator)
    if kind is EpisodeKind.PRACTICE or level in _LEVELS[operator.tier]:
        return None
    needed = next(tier for tier in Tier if level in _LEVELS[tier])
    allowed = " and ".join(_LEVELS[operator.tier])
    return (
        f"{operator.name} is a {operator.tier} and records {allowed} only; this is an {level} task, "
        f"which needs a {needed}. Practice takes are allowed, and never count."
    )


def require_lead(operator: Operator, action: str) -> None:
    """Raise RefusedError unless the operator is an active lead, the highest tier.

    `action` ends the sentence "Only a lead may ...".
    """
    require_active(operator)
    if operator.tier is not Tier.LEAD:
        raise RefusedError(f"Only a lead may {action}, and {operator.name} is a {operator.tier}.")


def get_lead(tx: Transaction, name: str, action: str) -> Operator:
    """Return the operator of this name, and refuse one who is no active lead, as `require_lead` does."""
    require_lead(lead := get_operator(tx, name), action)
    return lead


def acting_lead(tx: Transaction, name: str | None, action: str) -> Operator:
    """Return the lead of this name or, without a name, the workspace's only active lead."""
    if name is not None:
        return get_lead(tx, name, action)
    leads = [each for each in list_operators(tx) if each.active and each.tier == Tier.LEAD]
    if len(leads) != 1:
        choices = (
            ", ".join(each.name for each in leads) or "there is none, so add one with `goodtake operator add`"
        )
        raise RefusedError(f"Only a lead may {action}, and it is logged. Name one with --by: {choices}.")
    return leads[0]


def require_active(operator: Operator) -> None:
    """Raise RefusedError if the operator has been deactivated."""
    if not operator.active:
        raise RefusedError(_deactivated(operator))


def _deactivated(operator: Operator) -> str:
    return (
        f"{operator.name} has been deactivated. "
        f"A lead can undo that: goodtake operator reactivate {shlex.quote(operator.name)} --by LEAD"
    )
