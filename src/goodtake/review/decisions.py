"""The rules for a reviewer's accept, reject, overrule and undo. Every way of reviewing goes through them."""

import math
from dataclasses import dataclass, replace

from goodtake.base.errors import RefusedError
from goodtake.campaigns.campaign import Campaign
from goodtake.catalog.database import Transaction
from goodtake.catalog.episodes import EpisodeRow
from goodtake.catalog.operators import Operator
from goodtake.catalog.review_queue import UNBLINDED, drop_claim, queue_reason_of
from goodtake.catalog.reviews import (
    PRIVACY,
    TASK_FAILED,
    Review,
    ReviewAction,
    append_review,
    entries_of,
    latest_by,
    standing_decisions,
)
from goodtake.catalog.reviews import Trim as Trim
from goodtake.operators.tiers import require_lead
from goodtake.review.episode_status import gate_reject_stands, gates_verdict, refresh_status
from goodtake.review.sampling import QueueReason
from goodtake.review.settings import ReviewSettings
from goodtake.review.sightings import has_seen_unblinded

REASONS = {
    TASK_FAILED: "Task not done",
    "dropped": "Dropped or regrasped",
    "collision": "Collision or unsafe move",
    "hesitant": "Hesitant or jerky",
    "wrong_scene": "Wrong object or scene",
    "wrong_steps": "Steps skipped or out of order",
    "camera": "Camera blocked, blurred or out of step",
    PRIVACY: "A person or private thing in view",
    "other": "Other",
}
_LONGEST_NOTE = 2_000
_SHORTEST_TRIM_S = 0.5


@dataclass(frozen=True)
class Decision:
    """What a reviewer decided about an episode: accept it, perhaps trimmed, or reject it for a reason."""

    accepted: bool
    reason: str | None = None
    """The reason for a reject, which is a key of REASONS."""
    note: str = ""
    trim: Trim | None = None


def decision_from_words(accepted: bool, reason: str, note: str, trim: Trim | None) -> Decision:
    """Build a Decision from a reason as a person types it. Words that name none of REASONS go in the note."""
    spelt = "_".join(reason.casefold().replace("-", " ").split())
    if not accepted and spelt in REASONS and spelt != "other":
        return Decision(False, spelt, note)
    words = ". ".join(text for text in (reason if spelt != "other" else "", note) if text.strip())
    return (
        Decision(True, None, words, trim)
        if accepted
        else Decision(False, "other", words or "No reason given")
    )


def require_reviewable(row: EpisodeRow, reviewer: Operator, settings: ReviewSettings) -> None:
    """Refuse a review by anyone but a lead, of the lead's own take, or of an episode not ready for one."""
    require_lead(reviewer, "review")
    if row.operator_id == reviewer.id and not settings.allow_own_takes:
        raise RefusedError(
            f"{reviewer.name} recorded {row.id[:8]}, and nobody reviews their own takes. Ask another lead. "
            "A one-person lab can set allow_own_takes = true under [review] in goodtake.toml; "
            "its datasheets then say so."
        )
    if row.status is None:
        raise RefusedError(
            f"{row.id[:8]} is no candidate for training, so there is nothing to review: only complete "
            "demonstrations and corrections are, unless they were purged."
        )
    if gates_verdict(row) is None:
        raise RefusedError(f"Gates 1 and 2 have not judged {row.id[:8]} yet. Run `goodtake qa run` first.")


def decide(
    tx: Transaction, row: EpisodeRow, reviewer: Operator, decision: Decision, *, blind: bool, simulated: bool
) -> Review:
    """Log a reviewer's decision. If another lead has already decided, it is kept as a second opinion.

    On an episode that a customer has returned, any lead's decision counts: a reject upholds the return, and
    an accept overrules it.
    """
    decision = checked_decision(decision, row)
    current, why = standing_decisions(entries_of(tx, [row.id])).get(row.id), queue_reason_of(tx, row.id)
    action = ReviewAction.DECIDE
    if why == QueueReason.RETURNED:
        if decision.accepted and current is not None and current.accepted:
            # It stands as it was delivered: with its trim, and over any gate that was overruled.
            action, decision = current.action, replace(decision, trim=decision.trim or current.trim)
    elif current is not None and current.reviewer != reviewer.name:
        action = ReviewAction.OPINION
    elif (
        current is not None
        and current.action is ReviewAction.OVERRULE
        and current.accepted == decision.accepted
    ):
        action, decision = ReviewAction.OVERRULE, replace(decision, note=decision.note or current.note)
    elif decision.accepted and why is None and gate_reject_stands(row, current) and not _accepted(current):
        raise RefusedError(f"A gate rejected {row.id[:8]}. To accept it, overrule the gate and say why.")
    return _log(tx, row, reviewer, action, decision, blind=blind, simulated=simulated)


def overrule(
    tx: Transaction, row: EpisodeRow, reviewer: Operator, decision: Decision, *, simulated: bool
) -> Review:
    """Log a decision against a gate or another lead, made knowing what they found. It needs a note."""
    decision = checked_decision(decision, row)
    if not decision.note:
        raise RefusedError("An overrule needs a reason. Say in the note why the earlier verdict was wrong.")
    return _log(tx, row, reviewer, ReviewAction.OVERRULE, decision, blind=False, simulated=simulated)


def undo(tx: Transaction, reviewer: Operator, episode_id: str | None, campaign: Campaign | None) -> Review:
    """Take back a reviewer's latest decision, on that episode or in that campaign if given, and return it."""
    require_lead(reviewer, "review")
    if (last := latest_by(tx, reviewer.id, episode_id, campaign.id if campaign else None)) is None:
        about = f" on {episode_id[:8]}" if episode_id else ""
        about += f" in {campaign.name}" if campaign else ""
        raise RefusedError(f"{reviewer.name} has no decision{about} to undo.")
    append_review(tx, last.episode_id, reviewer.id, ReviewAction.UNDO, undoes=last.id)
    refresh_status(tx, [last.episode_id])
    return last


def decision_sentence(review: Review) -> str:
    """Say what a decision was, as in `Rejected (task not done).`"""
    verb = "Overruled, and " if review.action is ReviewAction.OVERRULE else ""
    if not review.accepted:
        return f"{verb}rejected ({REASONS[review.reason or 'other']}).".capitalize()
    kept = f", keeping {review.trim.start_s:.1f} s to {review.trim.end_s:.1f} s" if review.trim else ""
    return f"{verb}accepted{kept}.".capitalize()


def checked_note(note: str) -> str:
    """Return a note without unprintable characters, and refuse one that is too long."""
    if len(note) > _LONGEST_NOTE:
        raise RefusedError(f"The note is longer than the limit of {_LONGEST_NOTE:,} characters. Shorten it.")
    return "".join(character if character.isprintable() else " " for character in note).strip()


def _log(
    tx: Transaction,
    row: EpisodeRow,
    reviewer: Operator,
    action: ReviewAction,
    decision: Decision,
    *,
    blind: bool,
    simulated: bool,
) -> Review:
    entries = entries_of(tx, [row.id])
    last, current = latest_by(tx, reviewer.id, row.id), standing_decisions(entries).get(row.id)
    drop_claim(tx, reviewer.id, row.id)
    queued = queue_reason_of(tx, row.id)
    is_returned = queued == QueueReason.RETURNED
    same = last and not is_returned and decision == Decision(last.accepted, last.reason, last.note, last.trim)
    if last and same and (action is ReviewAction.OPINION or (last == current and last.action is action)):
        return last
    append_review(
        tx,
        row.id,
        reviewer.id,
        action,
        accepted=decision.accepted,
        reason=decision.reason,
        note=decision.note,
        trim=decision.trim,
        why=current.why if current and not is_returned else queued,
        # After an undo the screen is blind again, but the reviewer has seen the score.
        blind=blind
        and not any(entry.reviewer == reviewer.name for entry in entries)
        and not has_seen_unblinded(tx, row.id, reviewer.name),
        simulated=simulated,
    )
    refresh_status(tx, [row.id])
    return entries_of(tx, [row.id])[-1]


def is_spot_check(why: str | None) -> bool:
    """True for an episode that was queued by a random draw, and not for a flag or a return.

    All such episodes are shown blind and alike, so that a reviewer cannot tell a pass from a reject.
    """
    return why is not None and why not in UNBLINDED


def _accepted(review: Review | None) -> bool:
    return review is not None and review.accepted


def checked_decision(decision: Decision, row: EpisodeRow) -> Decision:
    """Return a decision as it would be logged, and refuse one whose reason, note or trim is not valid."""
    decision = replace(decision, note=checked_note(decision.note))
    if not decision.accepted:
        if decision.reason not in REASONS:
            raise RefusedError(f"A reject needs one of these reasons: {', '.join(REASONS)}.")
        if decision.reason == "other" and not decision.note:
            raise RefusedError("The reason 'other' needs a note that says what was wrong.")
        return replace(decision, trim=None)
    if (trim := decision.trim) is not None:
        start_s, end_s = max(trim.start_s, 0.0), min(trim.end_s, row.duration_s)
        if not math.isfinite(start_s + end_s) or end_s - start_s < _SHORTEST_TRIM_S:
            raise RefusedError(
                f"A trim must keep at least {_SHORTEST_TRIM_S} s of the episode's {row.duration_s:.1f} s, "
                f"and {trim.start_s:g} s to {trim.end_s:g} s does not."
            )
        trim = None if (start_s, end_s) == (0, row.duration_s) else Trim(start_s, end_s)
    return replace(decision, reason=None, trim=trim)
