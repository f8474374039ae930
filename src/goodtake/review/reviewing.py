"""The operations of the human spot check: list and claim episodes, then accept, reject, overrule or undo.

The command line, the terminal UI and the browser share them. Each runs in a transaction. A lot is a batch
of passed episodes that is sampled together. A campaign of None means all campaigns.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from goodtake.base.plurals import counted
from goodtake.campaigns.campaign import get_campaign
from goodtake.catalog.database import Transaction
from goodtake.catalog.episodes import get_episode
from goodtake.catalog.lots import lot_of
from goodtake.catalog.operators import Operator, get_operator
from goodtake.catalog.review_queue import (
    RETURNED,
    Claimant,
    QueueFilter,
    count_queue,
    drop_claims,
    list_queue,
)
from goodtake.catalog.reviews import entries_of, open_returns
from goodtake.catalog.workspace import Workspace
from goodtake.operators.tiers import get_lead
from goodtake.qa.findings import Verdict
from goodtake.review import claims, decisions
from goodtake.review import stale_decisions as stale
from goodtake.review.decisions import Decision, Trim, decision_from_words, decision_sentence
from goodtake.review.episode_status import gate_reject_stands, gates_verdict
from goodtake.review.episode_view import ReviewView, reason_shown_to_reviewer, view_of
from goodtake.review.lot_state import LotState, lot_state
from goodtake.review.settings import review_settings
from goodtake.review.training_labels import TrainingLabel, list_training_labels
from goodtake.review.withdrawals import advice_to_tell_customers


@dataclass(frozen=True)
class QueuedEpisode:
    """An episode in the review queue, as a reviewer may see it."""

    id: str
    campaign: str
    why: str
    claimed_by: str | None
    returned: str | None = None
    """Which customer has sent it back, and why."""


@dataclass(frozen=True)
class ReviewOutcome:
    """The result of a decision or an undo: the episode as it now stands, and a message for the reviewer."""

    view: ReviewView
    message: str
    can_overrule: bool = False
    """True if a gate's reject or another lead's decision stands against what the reviewer said."""
    saved: bool = True
    """False if the decision was not logged, or was logged earlier and has been overtaken since."""

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.view.id,
            "status": self.view.status,
            "score": self.view.score,
            "message": self.message,
            "gate2_ran": any(gate.gate == 2 and gate.ran for gate in self.view.gates),
        }


def require_reviewer(workspace: Workspace, reviewer: str) -> str:
    """Refuse anyone but a lead (the highest operator tier), and return their name as it is registered."""
    with workspace.reading() as tx:
        return _lead(tx, reviewer).name


def queue(workspace: Workspace, campaign: str | None, reviewer: str | None = None) -> list[QueuedEpisode]:
    """Return the episodes that wait for a review. With a reviewer, return only those that they may review."""
    with workspace.reading() as tx:
        rows = list_queue(tx, _queue_filter(workspace, tx, campaign, reviewer))
        held = claims.claimants(tx)
        returns = open_returns(entries_of(tx, (row.id for row in rows if row.why == RETURNED)))
    said = {key: entry.note for key, entry in returns.items()}
    return [
        QueuedEpisode(
            row.id, row.campaign, reason_shown_to_reviewer(row.why), held.get(row.id), said.get(row.id)
        )
        for row in rows
    ]


def waiting_count(workspace: Workspace, campaign: str | None, reviewer: str | None = None) -> int:
    with workspace.reading() as tx:
        return count_queue(tx, _queue_filter(workspace, tx, campaign, reviewer))


def claim(
    workspace: Workspace,
    campaign: str | None,
    reviewer: str,
    count: int = 1,
    *,
    skip: Collection[str] = (),
    second_opinion: bool = False,
    holder: str = "",
) -> list[ReviewView]:
    """Reserve and return a reviewer's next episodes. Asking again gives the same ones.

    `holder` names the server or terminal that asks. Claims made elsewhere, or for another campaign, are kept.
    """
    with workspace.writing() as tx:
        lead, queue_filter = _lead(tx, reviewer), _queue_filter(workspace, tx, campaign, reviewer)
        claimant = Claimant(lead.id, holder, queue_filter.campaign_id)
        chosen = claims.claim_next(tx, claimant, queue_filter, count, skip, second_opinion)
        return [view_of(workspace, tx, get_episode(tx, episode_id), lead) for episode_id in chosen]


def release(workspace: Workspace, reviewer: str | None = None, *, holder: str | None = None) -> None:
    """Give up claims, so that others are offered those episodes.

    `reviewer` limits it to one lead's, and `holder` to those that one server or terminal made.
    """
    with workspace.writing() as tx:
        drop_claims(tx, None if reviewer is None else get_operator(tx, reviewer).id, holder)


def view(workspace: Workspace, episode_id: str, reviewer: str) -> ReviewView:
    """Return an episode as this reviewer may see it.

    A spot check is blind: it hides who recorded the episode and what the automatic checks said.
    """
    with workspace.reading() as tx:
        return view_of(workspace, tx, get_episode(tx, episode_id), _lead(tx, reviewer))


def rejected_by_a_gate(workspace: Workspace, episode_id: str) -> bool:
    """True if the heuristic checks or the classifier rejected the episode, whatever a reviewer said since."""
    with workspace.reading() as tx:
        return gates_verdict(get_episode(tx, episode_id)) is Verdict.REJECT


def submit(
    workspace: Workspace,
    episode_id: str,
    reviewer: str,
    decision: Decision,
    *,
    simulated: bool = False,
    seen: int | None = None,
) -> ReviewOutcome:
    """Log a reviewer's decision on an episode. Sending the same decision twice logs it once.

    `seen` is that of the view on which it was made. It then raises StaleDecisionError, and logs nothing,
    where it would replace what has been logged since.
    """
    return _decide(workspace, episode_id, reviewer, decision, simulated, seen, overruling=False)


def overrule(
    workspace: Workspace,
    episode_id: str,
    reviewer: str,
    decision: Decision,
    *,
    simulated: bool = False,
    seen: int | None = None,
) -> ReviewOutcome:
    """Log a decision that overrides an automatic reject or another reviewer's. The note must say why."""
    return _decide(workspace, episode_id, reviewer, decision, simulated, seen, overruling=True)


def submit_in_words(
    workspace: Workspace,
    episode_id: str,
    reviewer: str,
    accepted: bool,
    reason: str,
    note: str,
    trim: Trim | None,
    *,
    overruling: bool,
    simulated: bool,
) -> ReviewOutcome:
    """Log a decision as it is typed. An accept with a reason overrules a gate that rejected the episode."""
    against_gate = bool(accepted and reason) and rejected_by_a_gate(workspace, episode_id)
    decision = decision_from_words(accepted, reason, note, trim)
    return _decide(workspace, episode_id, reviewer, decision, simulated, None, overruling or against_gate)


def undo(
    workspace: Workspace,
    reviewer: str,
    episode_id: str | None = None,
    *,
    campaign: str | None = None,
    seen: int | None = None,
    holder: str = "",
) -> ReviewOutcome:
    """Take back the reviewer's latest decision: of all, on one episode, or in one campaign.

    The episode is then the next that they get. `seen` is as for `submit`, and needs `episode_id`.
    """
    with workspace.writing() as tx:
        lead = _lead(tx, reviewer)
        if episode_id:
            row = get_episode(tx, episode_id)
            episode_id = row.id
            if changes := stale.changes_since(entries_of(tx, [row.id]), seen, lead.name):
                blind = view_of(workspace, tx, row, lead).blind
                raise stale.StaleDecisionError(f"undo of {row.id[:8]}", changes, lead.name, blind=blind)
        within = None if campaign is None else get_campaign(tx, campaign)
        undone = decisions.undo(tx, lead, episode_id or None, within)
        claims.claim_first(tx, lead, holder, undone.episode_id)
        shown = view_of(workspace, tx, get_episode(tx, undone.episode_id), lead)
    return ReviewOutcome(shown, f"Undid the {'accept' if undone.accepted else 'reject'} of {shown.id[:8]}.")


def labels(workspace: Workspace) -> list[TrainingLabel]:
    """Return the workspace's reviews as labels for the classifier."""
    with workspace.reading() as tx:
        return list_training_labels(tx)


def _lead(tx: Transaction, name: str) -> Operator:
    return get_lead(tx, name, "review")


def _queue_filter(
    workspace: Workspace, tx: Transaction, campaign: str | None, reviewer: str | None
) -> QueueFilter:
    campaign_id = None if campaign is None else get_campaign(tx, campaign).id
    lead = None if reviewer is None else _lead(tx, reviewer)
    return QueueFilter(
        campaign_id, lead.id if lead and not review_settings(workspace).allow_own_takes else None
    )


def _decide(
    workspace: Workspace,
    episode_id: str,
    reviewer: str,
    decision: Decision,
    simulated: bool,
    seen: int | None,
    overruling: bool,
) -> ReviewOutcome:
    settings = review_settings(workspace)
    with workspace.writing() as tx:
        row, lead = get_episode(tx, episode_id), _lead(tx, reviewer)
        current = view_of(workspace, tx, row, lead)
        changes = stale.changes_since(entries_of(tx, [row.id]), seen, lead.name)
        word = "accept" if decision.accepted else "reject"
        if stale.is_purged(changes):
            raise stale.StaleDecisionError(word, changes, lead.name, blind=current.blind)
        decisions.require_reviewable(row, lead, settings)
        decision = decisions.checked_decision(decision, row)
        lot = lot_of(tx, row.id)
        before = lot and lot_state(tx, lot)
        if logged := stale.earlier_sending(changes, lead.name, decision, overruling=overruling):
            if later := changes[changes.index(logged) + 1 :]:
                since = stale.changes_sentences(later, lead.name, blind=current.blind)
                return ReviewOutcome(current, f"Your {word} had been saved already. {since}", saved=False)
        elif changes and (overruling or not stale.is_only_an_opinion(changes, lead.name)):
            raise stale.StaleDecisionError(word, changes, lead.name, blind=current.blind)
        elif overruling:
            logged = decisions.overrule(tx, row, lead, decision, simulated=simulated)
        else:
            logged = decisions.decide(tx, row, lead, decision, blind=current.blind, simulated=simulated)
        shown = view_of(workspace, tx, get_episode(tx, row.id), lead)
        news = _lot_change_sentence(before, lot_state(tx, before.lot)) if before else ""
        if current.returned:
            news = f"The customer's return is {'overruled' if logged.accepted else 'upheld'}. {news}".strip()
        if not logged.accepted:
            news = f"{news} {advice_to_tell_customers(tx, row)}".strip()
    if shown.review and shown.review != logged:
        agreed = shown.review.accepted == logged.accepted
        theirs = f"{shown.review.reviewer} had already decided: {decision_sentence(shown.review).lower()}"
        return ReviewOutcome(shown, f"Kept as a second opinion. {theirs}", can_overrule=not agreed)
    if logged.accepted and gate_reject_stands(row, logged):
        message = "You accepted it, but a gate rejected it. It stays rejected unless you overrule the gate."
        return ReviewOutcome(shown, message, can_overrule=True)
    return ReviewOutcome(shown, f"{decision_sentence(logged)} {news}".strip())


def _lot_change_sentence(before: LotState, after: LotState) -> str:
    number = after.lot.number
    if more := len(set(after.plan.waiting) - set(before.plan.waiting)):
        return f"That escalates the spot check: {counted(more, 'more episode')} of lot {number} to review."
    return f"Lot {number} is done." if before.plan.waiting and not after.plan.waiting else ""
