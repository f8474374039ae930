"""Derives each episode's status and its place in the review queue from the logs of verdicts and reviews."""

from collections.abc import Iterable

from goodtake.catalog.database import Transaction
from goodtake.catalog.episodes import EpisodeRow, EpisodeStatus, episodes_by_id, set_statuses
from goodtake.catalog.lots import drawn_for_audit, lots_holding
from goodtake.catalog.review_queue import set_queued
from goodtake.catalog.reviews import Review, ReviewAction, entries_of, open_returns, standing_decisions
from goodtake.episodes.episode import is_candidate
from goodtake.qa.findings import Verdict, worst
from goodtake.review.lot_state import lot_state
from goodtake.review.sampling import QueueReason


def gates_verdict(row: EpisodeRow) -> Verdict | None:
    """Return the worse of gate 1's and gate 2's verdicts, or None until both have judged or one has
    rejected.
    """
    said = [Verdict(verdict) for verdict in (row.gate1, row.gate2) if verdict]
    return worst(said) if len(said) == 2 or Verdict.REJECT in said else None


def gate_reject_stands(row: EpisodeRow, review: Review | None) -> bool:
    """True if a gate has rejected the episode and no review lifts that.

    Only an overrule lifts a reject, since a lead who decides blind has not seen what the gate found. One
    exception: the classifier learns from leads, so a later model does not undo a lead's accept.
    """
    if gates_verdict(row) is not Verdict.REJECT:
        return False
    if review is None or not review.accepted:
        return True
    return review.action is not ReviewAction.OVERRULE and (
        row.gate1 == Verdict.REJECT or review.why == QueueReason.AUDIT
    )


def status_of(row: EpisodeRow, review: Review | None, lot_done: bool) -> EpisodeStatus:
    """Return an episode's status, given the decision in force and whether its lot's reviews are done."""
    if gate_reject_stands(row, review):
        return EpisodeStatus.REJECTED
    if review is not None:
        return EpisodeStatus.ACCEPTED if review.accepted else EpisodeStatus.REJECTED
    return (
        EpisodeStatus.ACCEPTED if lot_done and gates_verdict(row) is Verdict.PASS else EpisodeStatus.PENDING
    )


def refresh_status(tx: Transaction, episode_ids: Iterable[str]) -> None:
    """Update the status and queue entry of these episodes and of the rest of their lots.

    Call it after anything is logged about them, in the same transaction.
    """
    ids = set(episode_ids)
    rows: dict[str, EpisodeRow] = {}
    entries: list[Review] = []
    wanted: dict[str, QueueReason] = {}
    in_done_lots: set[str] = set()
    for lot in lots_holding(tx, ids):
        state = lot_state(tx, lot)
        rows |= state.rows
        entries += state.entries
        wanted |= state.plan.wanted
        if not state.plan.waiting:
            in_done_lots.update(state.rows)
    entries += entries_of(tx, ids - rows.keys())
    rows |= episodes_by_id(tx, ids - rows.keys())

    reviews, returned = standing_decisions(entries), open_returns(entries)
    purged = {entry.episode_id for entry in entries if entry.action is ReviewAction.PURGE}
    audited = drawn_for_audit(tx, rows)
    statuses: dict[str, EpisodeStatus | None] = dict.fromkeys(rows)
    waiting: dict[str, str] = {}
    for key, row in rows.items():
        if key in purged or not is_candidate(row.kind, row.ending):
            continue
        if key in returned:
            statuses[key], waiting[key] = EpisodeStatus.REJECTED, QueueReason.RETURNED
            continue
        statuses[key] = status_of(row, reviews.get(key), key in in_done_lots)
        if key not in reviews and (why := wanted.get(key) or _why_outside_a_sample(row, key in audited)):
            waiting[key] = why
    set_statuses(tx, {key: status for key, status in statuses.items() if status is not rows[key].status})
    set_queued(tx, rows, waiting)


def _why_outside_a_sample(row: EpisodeRow, audited: bool) -> QueueReason | None:
    verdict = gates_verdict(row)
    if verdict is Verdict.FLAG:
        return QueueReason.FLAGGED
    return QueueReason.AUDIT if audited and verdict is Verdict.REJECT else None
