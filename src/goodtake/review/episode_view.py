"""Decides what a reviewer is shown of an episode. A spot check hides the operator and automatic verdicts."""

from dataclasses import dataclass, replace
from pathlib import Path

from goodtake.campaigns.campaign import get_campaign
from goodtake.campaigns.verdict_log import latest_results
from goodtake.catalog.database import Transaction
from goodtake.catalog.episodes import EpisodeRow
from goodtake.catalog.operators import Operator
from goodtake.catalog.review_queue import queue_reason_of
from goodtake.catalog.reviews import Review, Trim, entries_of, in_force, open_returns, standing_decisions
from goodtake.catalog.workspace import Workspace
from goodtake.qa.findings import Finding, GateResult
from goodtake.qa.trims import suggested_trim
from goodtake.review.claims import claimants
from goodtake.review.decisions import is_spot_check
from goodtake.review.stale_decisions import is_purged


@dataclass(frozen=True)
class ReviewView:
    """An episode as one reviewer may see it now."""

    id: str
    campaign: str
    task: str
    steps: tuple[str, ...]
    success: str
    cell: dict[str, str]
    duration_s: float
    simulated: bool
    workspace: Workspace
    why: str
    suggested_trim: Trim | None
    seen: int = 0
    """The id of the episode's last review entry. A decision that carries it cannot replace a later one."""
    undone: Review | None = None
    """The decision that this reviewer has just taken back, whose note and trim are offered again."""
    purged: bool = False
    returned: str | None = None
    """Which customer has sent it back and why, until a lead upholds or overrules that."""
    blind: bool = True
    """True while the operator, verdicts, score, status and review are withheld. Those fields are
    then empty.
    """
    operator: str | None = None
    gates: tuple[GateResult, ...] = ()
    score: float | None = None
    status: str | None = None
    review: Review | None = None
    """The decision that currently counts, if there is one."""

    @property
    def folder(self) -> Path:
        """The episode's folder. Asking for it may download the episode from the shared store."""
        return self.workspace.episode_folder(self.id)

    @property
    def shown_score(self) -> float | None:
        """The score, or None if gate 2 could not run, and so gave the episode only a placeholder."""
        return self.score if all(gate.ran for gate in self.gates) else None

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for gate in self.gates for finding in gate.findings)


def reason_shown_to_reviewer(why: str | None) -> str:
    """Word the reason why an episode is queued, without revealing whether the gates passed or rejected it."""
    return "spot check" if is_spot_check(why) else why or "chosen"


def view_of(workspace: Workspace, tx: Transaction, row: EpisodeRow, reviewer: Operator) -> ReviewView:
    """Build a reviewer's view of an episode, which is blind for a spot check or a second opinion."""
    entries = entries_of(tx, [row.id])
    review, queued = standing_decisions(entries).get(row.id), queue_reason_of(tx, row.id)
    gates = tuple(latest_results(tx, [row.id])[row.id])
    trim = suggested_trim(gates, row.duration_s)
    if returned := open_returns(entries).get(row.id):
        review, trim = None, (review and review.trim) or trim
    own = [entry for entry in entries if entry.reviewer == reviewer.name]
    has_spoken = any(entry.reviewer == reviewer.name for entry in in_force(entries))
    second_opinion = review is not None and not has_spoken and claimants(tx).get(row.id) == reviewer.name
    task = spec.task_in(row.cell) if (spec := get_campaign(tx, row.campaign).spec) else None
    view = ReviewView(
        id=row.id,
        campaign=row.campaign,
        task=row.instruction,
        steps=task.steps if task else (),
        success=task.success if task else "",
        cell=row.cell,
        duration_s=row.duration_s,
        simulated=row.simulated,
        workspace=workspace,
        why="second opinion"
        if second_opinion
        else reason_shown_to_reviewer(review.why if review else queued),
        suggested_trim=trim,
        seen=entries[-1].id if entries else 0,
        undone=next((entry for entry in own if entry.id == own[-1].undoes), None),
        purged=is_purged(entries),
        returned=returned.note if returned else None,
    )
    if second_opinion or is_spot_check(queued):
        return view
    return replace(
        view,
        blind=False,
        operator=row.operator,
        gates=gates,
        score=row.score,
        status=row.status,
        review=review,
    )
