"""The acceptance-sampling plan, which decides which episodes of a lot (batch) a person must review.

A lot is put in a random order once. The sample is the start of that order, and each bad episode in it doubles
the sample. In addition, one episode of every operator is reviewed; five once one of theirs is bad; and all
of theirs once two are.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from math import ceil

from goodtake.catalog import review_queue

_TAKES_AFTER_ONE_BAD = 5


class QueueReason(StrEnum):
    """Why an episode is queued for review. Only SAMPLE and ESCALATION enter the lot's bound."""

    SAMPLE = "sample"
    ESCALATION = "escalation"
    OPERATOR = "operator"
    FLAGGED = review_queue.FLAGGED
    RETURNED = review_queue.RETURNED
    AUDIT = "audit"
    """Drawn at random from the automatic rejects, to check the gates."""


@dataclass(frozen=True)
class LotMember:
    """An episode of a lot, with its operator and its review's outcome."""

    id: str
    operator: str | None
    good: bool | None
    """Whether the reviewer accepted it, or None until it has been reviewed."""


@dataclass(frozen=True)
class SamplingPlan:
    """The reviews that a lot needs, given those done so far."""

    sample: int
    """How far into the lot's order the sample reaches, with what is known so far."""
    bad: int
    """The number of bad episodes in the sample."""
    wanted: Mapping[str, QueueReason]
    """Every episode that the plan asks for, reviewed or not."""
    chance: Mapping[str, float]
    """For each wanted episode, the share of episodes like it that the plan asks for."""
    waiting: tuple[str, ...]


def share_of(count: int, share: float) -> int:
    """Return a share of a count, rounded up exactly: 7% of 100 is 7, which in floating point it is not."""
    return ceil(count * Fraction(str(share)))


def drawn_order(ids: Iterable[str], seed: str) -> list[str]:
    """Shuffle ids uniformly, in a way that anyone can repeat from the seed with any version of any
    library.
    """
    return sorted(ids, key=lambda id: hashlib.sha256(f"{seed}:{id}".encode()).digest())


def sample_size(size: int, drawn: int, bad: int) -> int:
    """Return how large a lot's sample must be once it has shown so many bad episodes."""
    return min(size, drawn << bad)


def plan_reviews(members: Sequence[LotMember], drawn: int, extended_to: int = 0) -> SamplingPlan:
    """Apply the sampling plan to a lot whose `members` are in the drawn order.

    `extended_to` is the sample size that a lead asked for, if any.
    """
    sample, bad = max(drawn, extended_to), 0
    while (found := _count_bad(members[:sample])) > bad:
        bad = found
        sample = max(sample, sample_size(len(members), drawn, bad))
    wanted = {
        member.id: QueueReason.SAMPLE if at < drawn else QueueReason.ESCALATION
        for at, member in enumerate(members[:sample])
    }
    chance = dict.fromkeys(wanted, sample / len(members))

    by_operator = defaultdict(list)
    for member in members:
        if member.operator is not None:
            by_operator[member.operator].append(member)
    for takes in by_operator.values():
        sampled = sum(take.id in wanted for take in takes)
        if (shown := _takes_to_review(takes, sampled)) > sampled or _count_bad(takes[:shown]) > 1:
            for take in takes[:shown]:
                wanted.setdefault(take.id, QueueReason.OPERATOR)
                chance[take.id] = max(shown / len(takes), sample / len(members))
    waiting = tuple(member.id for member in members if member.id in wanted and member.good is None)
    return SamplingPlan(sample, bad, wanted, chance, waiting)


def _takes_to_review(takes: Sequence[LotMember], sampled: int) -> int:
    shown = max(sampled, 1)
    if _count_bad(takes[:shown]) == 1:
        shown = max(shown, _TAKES_AFTER_ONE_BAD)
    return len(takes) if _count_bad(takes[:shown]) > 1 else min(shown, len(takes))


def _count_bad(members: Iterable[LotMember]) -> int:
    return sum(member.good is False for member in members)
