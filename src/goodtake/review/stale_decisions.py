"""Keeps a decision that was made on an older state of an episode from replacing a newer one.

A screen sends `seen`, the id of the episode's last review entry when it showed the episode, or 0 for none.
"""

from goodtake.base.errors import RefusedError
from goodtake.catalog.reviews import Review, ReviewAction, standing_decisions
from goodtake.review.decisions import REASONS, Decision


class StaleDecisionError(RefusedError):
    """Raised when an episode's reviews have changed since the reviewer saw it. Nothing was logged.

    To go ahead all the same, send the decision again with this error's `seen`.
    """

    def __init__(self, refused: str, changes: list[Review], reviewer: str, *, blind: bool) -> None:
        told = changes_sentences(changes, reviewer, blind=blind)
        super().__init__(f"Your {refused} was not saved, because the episode changed meanwhile. {told}")
        self.seen = changes[-1].id
        self.purged = is_purged(changes)


def changes_since(entries: list[Review], seen: int | None, reviewer: str) -> list[Review]:
    """Return an episode's entries after `seen`, less other leads' second opinions, which change nothing."""
    if seen is None:
        return []
    opinions = {
        entry.id for entry in entries if entry.action is ReviewAction.OPINION and entry.reviewer != reviewer
    }
    return [entry for entry in entries if entry.id > seen and not {entry.id, entry.undoes} & opinions]


def is_purged(entries: list[Review]) -> bool:
    return any(entry.action is ReviewAction.PURGE for entry in entries)


def earlier_sending(
    changes: list[Review], reviewer: str, decision: Decision, *, overruling: bool
) -> Review | None:
    """Return the entry that this very decision made, if it is sent again because its answer was lost."""
    for entry in reversed(changes):
        is_overrule = entry.action is ReviewAction.OVERRULE
        if (
            entry.reviewer != reviewer
            or entry.action is ReviewAction.UNDO
            or (overruling and not is_overrule)
        ):
            continue
        # A decision without a note that repeats an overrule is logged with that overrule's note.
        note = "" if is_overrule and not decision.note else entry.note
        if decision == Decision(entry.accepted, entry.reason, note, entry.trim):
            return entry
    return None


def is_only_an_opinion(changes: list[Review], reviewer: str) -> bool:
    """True if only other leads have acted and their decision stands, so that this one replaces nothing."""
    return bool(standing_decisions(changes)) and all(entry.reviewer != reviewer for entry in changes)


def changes_sentences(changes: list[Review], reviewer: str, *, blind: bool) -> str:
    """Say who did what, and when. In a blind review, what another lead said is left out."""
    return " ".join(_sentence(entry, reviewer, blind) for entry in changes)


def _sentence(entry: Review, reviewer: str, blind: bool) -> str:
    is_own = entry.reviewer == reviewer
    start = f"On {entry.at.astimezone():%d %b at %H:%M}, {'you' if is_own else entry.reviewer}"
    if entry.action is ReviewAction.UNDO:
        return f"{start} undid {'your' if is_own else 'their'} decision."
    if entry.action is ReviewAction.RETURN:
        did = "entered a customer's return"
    elif entry.action is ReviewAction.PURGE:
        did = "purged it"
    elif blind and not is_own:
        return f"{start} decided it."
    elif not entry.accepted:
        did = f"rejected it ({REASONS[entry.reason or 'other']})"
    else:
        trim = entry.trim
        did = f"accepted it, keeping {trim.start_s:.1f} s to {trim.end_s:.1f} s" if trim else "accepted it"
    return f'{start} {did}, noting "{entry.note}".' if entry.note else f"{start} {did}."
