"""Describes episodes for a lead who browses them, and withholds what a blind spot check must not show."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any

from goodtake.base.errors import GoodtakeError
from goodtake.campaigns.verdict_log import latest_results
from goodtake.catalog.database import Transaction
from goodtake.catalog.episode_search import awaiting_blind_review
from goodtake.catalog.episodes import EpisodeRow, EpisodeStatus, episodes_by_id, get_episode
from goodtake.catalog.labels import LabelEntry, corrections_of, label_history, labels_of_entries
from goodtake.catalog.reviews import Review, entries_of, purged_ids
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import Ending, TaskOutcome, is_candidate
from goodtake.episodes.labels import EpisodeLabels, LabelKind, in_seconds, merged
from goodtake.episodes.manifest import read_manifest
from goodtake.episodes.sealed import sealed_outcome
from goodtake.qa.findings import Finding, GateResult, Verdict
from goodtake.review.episode_status import gates_verdict
from goodtake.review.history import HistoryEntry, deliveries_holding, episode_history
from goodtake.review.proposed_labels import open_proposals, proposals_in_force
from goodtake.review.search import PURGED, EpisodeQuery, count_left_out, find_episodes
from goodtake.review.stale_decisions import is_purged


@dataclass(frozen=True)
class EpisodeSummary:
    """An episode as a list shows it."""

    id: str
    campaign: str
    status: str
    """One of `search.STATUSES`."""
    instruction: str
    source_index: int | None
    cell: dict[str, str]
    start_cm: tuple[float, float] | None
    """Where the scene check measured its object, as x and y."""
    started_at: datetime
    duration_s: float
    simulated: bool
    leader: str | None
    """What drove the arms, if that is known."""
    blind: bool
    """True while it waits for a blind spot check. It is then pending, and the fields below are empty."""
    may_be_drawn: bool
    """True if it has passed the gates and its lot is not settled, so the spot check may yet draw it."""
    operator: str | None
    rig: str | None
    score: float | None
    findings: tuple[Finding, ...]

    def without_verdicts(self) -> "EpisodeSummary":
        """Return the summary without what a blind review hides."""
        return replace(self, operator=None, rig=None, score=None, findings=())

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        del fields["may_be_drawn"]
        return fields | {"started_at": self.started_at.isoformat(), "findings": list(fields["findings"])}


@dataclass(frozen=True)
class SearchResult:
    """One page of the episodes that match a search."""

    episodes: list[EpisodeSummary]
    has_more: bool
    total: int | None
    """How many match on all pages, or None if they are too many to count quickly."""
    left_out: int
    """How many were passed over because they wait for a blind spot check."""

    def as_json(self) -> dict[str, Any]:
        episodes = [each.as_json() for each in self.episodes]
        return {"episodes": episodes, "has_more": self.has_more, "left_out_blind": self.left_out}


@dataclass(frozen=True)
class CurrentLabels:
    """An episode's labels as they now stand, and which of them goodtake only proposes."""

    labels: EpisodeLabels
    proposed_by: dict[LabelKind, str]
    """The model's name, for each kind of label that is its proposal."""


@dataclass(frozen=True)
class EpisodeDetails:
    """An episode with all that has been logged about it. A blind one has only its corrections."""

    summary: EpisodeSummary
    reviews: list[Review]
    labels: list[LabelEntry]
    deliveries: list[dict[str, Any]]
    history: list[HistoryEntry]
    proposals: dict[LabelKind, LabelEntry]
    """goodtake's proposals that no lead has answered."""

    def without_verdicts(self) -> "EpisodeDetails":
        """Return the details without what a blind review hides."""
        history = [entry for entry in self.history if entry.is_label]
        labels = [entry for entry in self.labels if not entry.is_proposal]
        return EpisodeDetails(self.summary.without_verdicts(), [], labels, self.deliveries, history, {})

    def as_json(self, standing: CurrentLabels) -> dict[str, Any]:
        """Return what `goodtake episodes show --json` prints, given the `current_labels`."""
        current = standing.labels
        return self.summary.as_json() | {
            "paraphrases": list(current.paraphrases or ()),
            "outcome": current.outcome,
            "subtasks": [asdict(span) for span in current.subtasks or ()],
            "mistakes": [asdict(span) for span in current.mistakes or ()],
            "proposed_by": {kind.value: name for kind, name in standing.proposed_by.items()},
            "reviews": [asdict(review) | {"at": review.at.isoformat()} for review in self.reviews],
            "labels": [entry.as_json() for entry in self.labels],
            "deliveries": self.deliveries,
            "history": [
                {"at": each.at.isoformat(), "by": each.by, "text": each.text} for each in self.history
            ],
        }


def search(tx: Transaction, query: EpisodeQuery, skip: int = 0, limit: int | None = None) -> SearchResult:
    """Return the episodes that match, after the first `skip` and up to `limit`."""
    found = find_episodes(tx, query, skip, limit)
    rows = episodes_by_id(tx, found.ids)
    summaries = _summaries(tx, [rows[key] for key in found.ids])
    return SearchResult(summaries, found.has_more, found.total, count_left_out(tx, query))


def details_of(tx: Transaction, id_or_prefix: str) -> EpisodeDetails:
    """Return one episode with its reviews, labels, deliveries and history."""
    row = get_episode(tx, id_or_prefix)
    [summary] = _summaries(tx, [row])
    logs = entries_of(tx, [row.id]), label_history(tx, row.id), deliveries_holding(tx, row.id)
    details = EpisodeDetails(summary, *logs, episode_history(tx, row), open_proposals(tx, [row.id])[row.id])
    return details.without_verdicts() if summary.blind else details


def current_labels(workspace: Workspace, details: EpisodeDetails) -> CurrentLabels:
    """Return an episode's labels, with any proposals in `details`. Sealed ones need its files."""
    summary = details.summary
    labels = EpisodeLabels(summary.instruction, (), TaskOutcome.UNKNOWN, (), ())
    with suppress(GoodtakeError):
        manifest = read_manifest(workspace.episode_folder(summary.id))
        subtasks = in_seconds(manifest.subtasks, manifest.fps)
        labels = replace(labels, outcome=sealed_outcome(manifest), subtasks=subtasks)
    proposals = proposals_in_force(details.proposals, labels)
    labels = merged(labels, labels_of_entries(proposals.values()))
    with workspace.reading() as tx:
        labels = merged(labels, corrections_of(tx, [summary.id])[summary.id])
    return CurrentLabels(labels, {kind: entry.by for kind, entry in proposals.items()})


def ids_to_label(tx: Transaction, query: EpisodeQuery) -> list[str]:
    """Return the ids of all the episodes that match, apart from purged ones, which have no labels."""
    purged = purged_ids(tx)
    return [key for key in find_episodes(tx, query).ids if key not in purged]


def was_purged(tx: Transaction, row: EpisodeRow) -> bool:
    return row.status is None and is_purged(entries_of(tx, [row.id]))


def _summaries(tx: Transaction, rows: Sequence[EpisodeRow]) -> list[EpisodeSummary]:
    ids = [row.id for row in rows]
    blind, results = awaiting_blind_review(tx, ids), latest_results(tx, ids)
    return [_summary(row, results[row.id], row.id in blind, was_purged(tx, row)) for row in rows]


def _summary(row: EpisodeRow, gates: Sequence[GateResult], blind: bool, purged: bool) -> EpisodeSummary:
    is_scored = all(gate.ran for gate in gates)
    summary = EpisodeSummary(
        id=row.id,
        campaign=row.campaign,
        status=str(EpisodeStatus.PENDING if blind else PURGED if purged else _status_word(row)),
        instruction=row.instruction,
        source_index=row.source_index,
        cell=row.cell,
        start_cm=row.start_cm,
        started_at=row.started_at,
        duration_s=row.duration_s,
        simulated=row.simulated,
        blind=blind,
        may_be_drawn=blind or (row.status is EpisodeStatus.PENDING and gates_verdict(row) is Verdict.PASS),
        operator=row.operator,
        rig=row.rig,
        leader=row.leader,
        score=row.score if is_scored else None,
        findings=tuple(finding for gate in gates for finding in gate.findings),
    )
    return summary.without_verdicts() if blind else summary


def _status_word(row: EpisodeRow) -> str:
    return row.status or (row.ending if is_candidate(row.kind, Ending.COMPLETE) else row.kind)
