"""Gathers the origin, verdicts and reviews of delivered episodes for the manifest, with people
pseudonymised.
"""

import hashlib
import hmac
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import batched
from pathlib import PurePath
from typing import Any

from goodtake.campaigns.shared_findings import shared_findings
from goodtake.campaigns.verdict_log import latest_results
from goodtake.catalog.database import Transaction
from goodtake.catalog.episodes import EpisodeRow, EpisodeStatus
from goodtake.catalog.labels import LabelEntry, labels_in_force, labels_of_entries
from goodtake.catalog.lots import list_lots
from goodtake.catalog.reviews import Review, ReviewAction, Trim, standing_reviews
from goodtake.datasets.reshaping.repairs import Repairs
from goodtake.delivery.label_sources import label_sources
from goodtake.delivery.manifest import CampaignRecord, EpisodeRecord, ReviewRecord
from goodtake.delivery.order import Split
from goodtake.delivery.preparing import PreparedEpisode
from goodtake.delivery.training_labels import with_training_labels
from goodtake.episodes.episode import TaskOutcome
from goodtake.episodes.labels import EpisodeLabels, LabelKind, LabelSource
from goodtake.qa.findings import SCORING_CHECK, GateResult, Verdict
from goodtake.qa.trims import suggested_trim
from goodtake.review.episode_status import gate_reject_stands, gates_verdict
from goodtake.review.labelling import sealed_labels
from goodtake.review.lot_report import report_of
from goodtake.review.lot_state import lot_state
from goodtake.review.proposed_labels import proposals_in_force
from goodtake.tabletop.start_scene import parse_start_scene

_READ_AT_ONCE = 200


@dataclass
class DeliveryProvenance:
    """All that the manifest needs from the catalogue, read at once so that slow writing needs no
    transaction.
    """

    pseudonym_key: str
    gates: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    idle_trims: dict[str, Trim | None] = field(default_factory=dict)
    repairs: dict[str, Repairs] = field(default_factory=dict)
    """Each episode's repairs, which are only worked out for `--repair`."""
    reviews: dict[str, Review] = field(default_factory=dict)
    labels: dict[str, dict[LabelKind, LabelEntry]] = field(default_factory=dict)
    proposals: dict[str, dict[LabelKind, LabelEntry]] = field(default_factory=dict)
    """The open proposals of each episode, which are only read for `--with`."""
    lot_numbers: dict[str, int] = field(default_factory=dict)
    campaigns: list[CampaignRecord] = field(default_factory=list)
    calibrations: dict[str, dict[str, Any]] = field(default_factory=dict)
    gate_versions: dict[str, dict[str, str]] = field(default_factory=dict)
    failures: set[str] = field(default_factory=set)
    """The ids of the episodes that go as failed takes."""

    def add_failures(self, rows: Iterable[EpisodeRow]) -> None:
        """Note that these go as failed takes. One that its operator ended so has no verdicts."""
        for row in rows:
            self.failures.add(row.id)
            if row.id not in self.gates:
                self.add_gates(row, ())

    def add_gates(self, row: EpisodeRow, gates: Sequence[GateResult]) -> None:
        self.idle_trims[row.id] = suggested_trim(gates, row.duration_s)
        self.gates[row.id] = [
            asdict(gate, dict_factory=_without_message)
            | {"versions": _intern(gate.versions, self.gate_versions)}
            for gate in gates
        ]

    def trim_of(self, row: EpisodeRow, trim_idle: bool) -> Trim | None:
        """Return the trim to apply: the reviewer's, else gate 1's if `trim_idle` is set, else none."""
        if (review := self.reviews.get(row.id)) and review.trim:
            return review.trim
        return self.idle_trims[row.id] if trim_idle else None

    def labels_of(self, row: EpisodeRow) -> EpisodeLabels:
        """Return the corrections to apply."""
        labels = labels_of_entries(self.labels[row.id].values())
        return replace(labels, outcome=TaskOutcome.FAILURE) if row.id in self.failures else labels

    def with_extras(
        self, row: EpisodeRow, prepared: PreparedEpisode, extras: tuple[str, ...]
    ) -> PreparedEpisode:
        """Add these values of `--with`. A proposed failure does not count against a lead's accept."""
        proposals = proposals_in_force(self.proposals[row.id], sealed_labels(row, prepared.sealed))
        outcome, review = proposals.get(LabelKind.OUTCOME), self.reviews.get(row.id)
        is_overruled = (
            outcome and outcome.labels.outcome is TaskOutcome.FAILURE and review and not review.simulated
        )
        if is_overruled or (outcome and row.id in self.failures):
            del proposals[LabelKind.OUTCOME]
        score = None if any(SCORING_CHECK in gate["not_run"] for gate in self.gates[row.id]) else row.score
        return with_training_labels(prepared, extras, proposals, self.labels_of(row), score)

    def record(self, row: EpisodeRow, split: Split, index: int, prepared: PreparedEpisode) -> EpisodeRecord:
        """Build one delivered episode's entry in the manifest."""
        review, times, calibration = (
            self.reviews.get(row.id),
            prepared.row_unix_ns,
            prepared.sealed.calibration,
        )
        origin = prepared.sealed.provenance
        mark_m = scene.grid.mark_of(row.cell) if (scene := parse_start_scene(origin.scene)) else None
        sources = label_sources(row, prepared, self.labels[row.id])
        if row.id in self.failures and LabelKind.OUTCOME not in self.labels[row.id]:
            is_scripted = review.simulated if review else row.simulated
            sources[LabelKind.OUTCOME] = (LabelSource.SIMULATOR if is_scripted else LabelSource.PERSON).value
        return EpisodeRecord(
            id=row.id,
            identity=row.identity,
            split=split,
            index=index,
            frames=prepared.episode.rows,
            campaign=row.campaign,
            task=row.instruction,
            kind=row.kind,
            cell=row.cell,
            recorded_as_cell=origin.cell if row.cell and origin.cell != row.cell else None,
            start_cm=row.start_cm,
            mark_cm=(round(100 * mark_m[0], 2), round(100 * mark_m[1], 2)) if mark_m else None,
            simulated=row.simulated,
            randomised=prepared.sealed.provenance.randomised,
            operator=row.operator and self._pseudonym(row.operator),
            rig=row.rig,
            leader=row.leader,
            calibration=_intern(calibration, self.calibrations) if calibration else None,
            source=row.source and PurePath(row.source).name,
            source_index=row.source_index,
            outcome=prepared.outcome,
            paraphrases=self.labels_of(row).paraphrases or (),
            subtasks=prepared.episode.subtasks,
            mistakes=prepared.mistakes,
            label_sources=sources,
            proposed_by=prepared.proposed_by,
            trim_s=prepared.trim_s,
            changes=prepared.edited.changes,
            not_repaired=prepared.edited.not_repaired,
            captured_unix_ns=None if times is None else (int(times[0]), int(times[-1])),
            timing=prepared.sealed.timing and {**prepared.sealed.timing, "events": _events(prepared)},
            gates=self.gates[row.id],
            lot=self.lot_numbers.get(row.id),
            review=self._review(review) if review else None,
        )

    def _review(self, review: Review) -> ReviewRecord:
        return ReviewRecord(
            reviewer=self._pseudonym(review.reviewer),
            overruled=review.action is ReviewAction.OVERRULE,
            blind=review.blind,
            simulated=review.simulated,
        )

    def _pseudonym(self, name: str) -> str:
        return f"op-{hmac.digest(self.pseudonym_key.encode(), name.encode(), 'sha256').hex()[:8]}"


def read_provenance(
    tx: Transaction, candidates: Sequence[EpisodeRow], chosen: set[str], pseudonym_key: str
) -> DeliveryProvenance:
    """Read the verdicts, labels, reviews and lots of the `chosen` episodes, and each campaign's totals."""
    found = DeliveryProvenance(pseudonym_key, labels=labels_in_force(tx, chosen))
    for batch in batched((row for row in candidates if row.id in chosen), _READ_AT_ONCE):
        results = latest_results(tx, [row.id for row in batch])
        for row in batch:
            found.add_gates(row, results[row.id])
    for campaign_id, name in dict.fromkeys((row.campaign_id, row.campaign) for row in candidates):
        rows = [row for row in candidates if row.campaign_id == campaign_id]
        found.reviews |= {
            review.episode_id: review for review in standing_reviews(tx, campaign_id=campaign_id)
        }
        reviewed = [(row, found.reviews[row.id]) for row in rows if row.id in found.reviews]
        lots = []
        for lot in list_lots(tx, campaign_id):
            state = lot_state(tx, lot)
            if delivered := chosen & state.rows.keys():
                found.lot_numbers |= dict.fromkeys(delivered, lot.number)
                lots.append(report_of(state))
        rejects = Counter(_rejecting_gate(row, found.reviews.get(row.id)) for row in rows)
        record = CampaignRecord(
            name=name,
            recorded=len(rows),
            rejected_by_gate=(rejects[1], rejects[2], rejects[3]),
            flagged=sum(gates_verdict(row) is Verdict.FLAG for row in rows),
            reviewed=len(reviewed),
            simulated_reviews=sum(review.simulated for _, review in reviewed),
            own_take_reviews=sum(review.reviewer == row.operator for row, review in reviewed),
            findings=shared_findings(tx, campaign_id),
            lots=lots,
        )
        found.campaigns.append(record)
    return found


def _intern(value: Mapping[str, Any], table: dict[str, dict[str, Any]]) -> str:
    """Store a value that many episodes share once in `table`, and return its key, a hash of its content."""
    key = hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
    table[key] = dict(value)
    return key


def _rejecting_gate(row: EpisodeRow, review: Review | None) -> int | None:
    if gate_reject_stands(row, review):
        return 1 if row.gate1 == Verdict.REJECT else 2
    return 3 if row.status is EpisodeStatus.REJECTED else None


def _events(prepared: PreparedEpisode) -> list[dict[str, Any]]:
    events = (prepared.sealed.timing or {}).get("events", ())
    return [_without_message(list(event.items())) for event in events]


def _without_message(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """Drop the `message` field, which is written for the lab and may name its folders and machines."""
    return {name: value for name, value in fields if name != "message"}
