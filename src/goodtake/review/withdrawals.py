"""Decides which episodes must not be used, taking into account their copies in other campaigns."""

import shlex
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from goodtake.catalog.database import Transaction
from goodtake.catalog.deliveries import list_deliveries, recipients
from goodtake.catalog.episodes import EpisodeRow, EpisodeStatus, copies_by_identity
from goodtake.catalog.names import name_key
from goodtake.catalog.reviews import (
    PRIVACY,
    Review,
    ReviewAction,
    entries_of,
    open_returns,
    standing_decisions,
)
from goodtake.episodes.episode import Ending
from goodtake.review.decisions import REASONS


class WithdrawalCause(StrEnum):
    """Why an episode must not be used. Notices to customers carry these values."""

    PURGED = "purged"
    REJECTED = "rejected"
    DISCARDED = "discarded"
    RETURNED = "returned"


@dataclass(frozen=True)
class Withdrawal:
    """Why an episode must not be used, and which of its copies that was decided on."""

    cause: WithdrawalCause
    reason: str
    """The reason in words that a customer may read. It never holds a reviewer's note."""
    decided_on: EpisodeRow


def withdrawals_of(
    tx: Transaction,
    rows: Iterable[EpisodeRow],
    returned: Container[str] = (),
    as_failures: Container[str] = (),
) -> dict[str, Withdrawal]:
    """Return by id why any of these episodes must not be used. The others are left out.

    A purge, a discard or a reject for privacy holds for every copy. A lead's reject for any other reason
    holds for the copies with the same instruction, unless the lead only rejected a duplicate within a
    campaign. A gate's reject holds for its own copy alone, since limits and peers differ between campaigns.
    A return that no lead has answered yet holds only for the customer whose `returned` ids are given.
    An episode that is used `as_failures` stays usable after any reject but one for privacy.
    """
    rows = list(rows)
    copies = copies_by_identity(tx, (row.identity for row in rows))
    unusable = (copy.id for same in copies.values() for copy in same if _is_unusable(copy))
    entries = entries_of(tx, unusable)
    purged = {entry.episode_id for entry in entries if entry.action is ReviewAction.PURGE}
    rejects = {key: review for key, review in standing_decisions(entries).items() if not review.accepted}
    unanswered = open_returns(entries)
    found = {}
    for row in rows:
        theirs = [copy for copy in copies[row.identity] if copy.id in unanswered and copy.id in returned]
        if row.id in as_failures:
            concerned = [
                copy
                for copy in copies[row.identity]
                if copy.id in purged
                or copy.ending is Ending.DISCARDED
                or (copy.id in rejects and rejects[copy.id].reason == PRIVACY)
            ]
            if withdrawal := _withdrawal(row, concerned, purged, rejects):
                found[row.id] = withdrawal
        elif withdrawal := _withdrawal(row, copies[row.identity], purged, rejects):
            found[row.id] = withdrawal
        elif theirs:
            found[row.id] = Withdrawal(WithdrawalCause.RETURNED, "You returned it", theirs[0])
        elif row.status is EpisodeStatus.REJECTED and row.id not in unanswered:
            found[row.id] = Withdrawal(WithdrawalCause.REJECTED, "Failed an automatic check", row)
    return found


def advice_to_tell_customers(tx: Transaction, row: EpisodeRow) -> str:
    """Return a sentence on how to tell whoever was given a copy of this episode that is now withdrawn."""
    copies = copies_by_identity(tx, [row.identity])[row.identity]
    holders = {
        copy.id: [each for each in list_deliveries(tx, holding=copy.id) if not each.void] for copy in copies
    }
    withdrawn = withdrawals_of(tx, (copy for copy in copies if holders[copy.id]))
    if not (keys := sorted({delivery.customer_key for key in withdrawn for delivery in holders[key]})):
        return ""
    names = recipients(tx)
    commands = " and ".join(f"`{notice_command(names[key])}`" for key in keys)
    return f"It has been delivered. To withdraw it, send what {commands} writes."


def notice_command(customer: str) -> str:
    return f"goodtake delivery notice {shlex.quote(customer)} DST"


def _is_unusable(row: EpisodeRow) -> bool:
    return row.status in (EpisodeStatus.REJECTED, None)


def _withdrawal(
    row: EpisodeRow, copies: Sequence[EpisodeRow], purged: set[str], rejects: Mapping[str, Review]
) -> Withdrawal | None:
    for copy in copies:
        if copy.id in purged:
            return Withdrawal(WithdrawalCause.PURGED, "Deleted for good. Delete your copies too", copy)
    for copy in copies:
        if copy.status is None:
            return Withdrawal(WithdrawalCause.DISCARDED, "Discarded by its operator", copy)
        if (review := rejects.get(copy.id)) and (
            copy.id == row.id or review.reason == PRIVACY or _reject_carries_over(copy, row, copies)
        ):
            return Withdrawal(WithdrawalCause.REJECTED, REASONS[review.reason or "other"], copy)
    return None


def _reject_carries_over(rejected: EpisodeRow, row: EpisodeRow, copies: Sequence[EpisodeRow]) -> bool:
    beside_it = (copy for copy in copies if copy.campaign_id == rejected.campaign_id)
    return bool(_wordings(rejected) & _wordings(row)) and all(map(_is_unusable, beside_it))


def _wordings(row: EpisodeRow) -> set[str]:
    """Return the instruction as recorded and as corrected, so that mending a typo lifts no reject."""
    return {name_key(row.task), name_key(row.instruction)}
