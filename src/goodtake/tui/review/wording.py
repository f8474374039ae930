"""The texts of the review screen: about an episode, about a decision, and for an empty queue."""

from collections.abc import Sequence

from rich.text import Text

from goodtake.catalog.episodes import EpisodeStatus
from goodtake.catalog.workspace import Workspace
from goodtake.qa.findings import Verdict, worst
from goodtake.review import assurance
from goodtake.review.decisions import REASONS
from goodtake.review.episode_view import ReviewView
from goodtake.review.lot_report import LotReport
from goodtake.review.queue_summary import queue_remainder
from goodtake.review.reviewing import ReviewOutcome
from goodtake.tui.palette import ACCENT, MUTED, VIOLET, WARN, marked, plain
from goodtake.tui.widgets.panel import lines

_LOTS_SHOWN = 5
"""How many of the latest lots are listed once the queue is empty. More would not fit 24 rows."""


def episode_text(view: ReviewView, note: str, damage: str | None) -> Text:
    """Return what a reviewer may know of an episode. The most pressing comes first, for small terminals."""
    parts = [marked("fail", damage)] if damage else []
    parts += [plain(f"Note: {note}", WARN)] if note else []
    parts.append(plain(view.task or "No task text.", "bold"))
    if not view.blind:
        parts.append(_gates(view))
        for finding in view.findings:
            if finding.verdict is not Verdict.PASS:
                parts.append(marked(finding.verdict, finding.message))
    if view.status == EpisodeStatus.REJECTED:
        parts.append(Text.assemble(("o ", f"bold {ACCENT}"), "overrules the reject"))
    if view.returned:
        parts.append(plain(f"{view.returned} Reject to uphold that, or accept to overrule it.", VIOLET))
    if review := view.review:
        said = "accepted" if review.accepted else f"rejected: {REASONS[review.reason or 'other']}"
        parts.append(plain(f"{review.reviewer} {said}. {review.note}", VIOLET))
    for label, words in (("Scene", ", ".join(view.cell.values())), ("Success", view.success)):
        if words:
            parts.append(Text.assemble((f"{label}: ", MUTED), plain(words)))
    if trim := view.suggested_trim:
        parts.append(
            Text.assemble(("t ", f"bold {ACCENT}"), f"keeps {trim.start_s:.1f} to {trim.end_s:.1f} s")
        )
    if view.blind:
        parts.append(Text("Blind: the operator and the score appear once you decide.", MUTED))
    return lines(*parts)


def decision_text(outcome: ReviewOutcome) -> Text:
    """Return what a decision did, with the operator and the gates' verdict that a blind review hid."""
    view = outcome.view
    said = marked(view.status or "", outcome.message)
    if outcome.can_overrule:
        said.append("  o overrules", f"bold {WARN}")
    if view.blind:
        return said
    fault = next((finding.message for finding in view.findings if finding.verdict is not Verdict.PASS), "")
    return lines(
        said, Text.assemble("  ", (f"{view.id[:8]} ", MUTED), _gates(view), " ", plain(fault, MUTED))
    )


def _gates(view: ReviewView) -> Text:
    score = "" if view.shown_score is None else f", score {view.shown_score:.2f}"
    by = f", by {view.operator}" if view.operator else ""
    verdict = marked(worst(gate.verdict for gate in view.gates if gate.ran))
    if all(gate.ran for gate in view.gates):
        return Text.assemble(("Gates: ", MUTED), verdict, score, plain(by))
    return Text.assemble(("Gate 1: ", MUTED), verdict, ", gate 2 did not run", plain(by))


def empty_queue_text(
    workspace: Workspace, campaign: str | None, reviewer: str, skipped: Sequence[str]
) -> Text:
    """Return why the reviewer has nothing more to review, and what the reviews have shown."""
    left = queue_remainder(workspace, campaign, reviewer, skipped)
    parts = [Text("Nothing more for you to review.", "bold"), Text()]
    if count := left.skipped:
        parts.append(marked("warn", f"You skipped {count}. Skipped takes come back when you review again."))
    if count := left.with_another_lead:
        parts.append(marked("warn", f"Another lead is reviewing the other {count}."))
    if count := left.own_takes:
        advice = "Add another lead, or set allow_own_takes = true under [review] in goodtake.toml."
        parts.append(
            marked(
                "warn", f"You recorded {count} of the waiting takes, and may not review your own. {advice}"
            )
        )
    parts += [lot_line(lot) for lot in assurance.lots(workspace, campaign)[-_LOTS_SHOWN:]] if campaign else []
    return lines(*parts, Text(), Text.assemble(("esc", f"bold {ACCENT}"), " leaves the review."))


def lot_line(lot: LotReport) -> Text:
    """Return one line on a lot's spot check, marked by whether it is done and proves enough."""
    state = "ok" if lot.done and not lot.proves_little else "warn" if lot.done else "waiting"
    return marked(state, f"Lot {lot.number}: {lot.sentence}")
