"""An operator's scorecard: accept rate, throughput, score, commonest faults, trend, and notice of fatigue."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise, takewhile
from statistics import fmean

from goodtake.base.proportions import is_higher, wilson_interval
from goodtake.catalog.database import Transaction
from goodtake.catalog.episodes import EpisodeRow, EpisodeStatus, list_episodes
from goodtake.catalog.operators import Operator, operator_totals
from goodtake.catalog.reviews import standing_reviews
from goodtake.catalog.verdicts import latest_verdicts
from goodtake.episodes.episode import TRAINING_KINDS, Ending, EpisodeKind
from goodtake.qa.classifier.gate import CHECK as GATE2_CHECK

_TAKES_READ = 1_000
"""Trends and faults go by this many of the latest takes, so that a scorecard is quick after any career."""
_SHIFT_BREAK = timedelta(hours=3)
_RECENT_TAKES = 10
_TREND_TAKES = 50
_SCORED_TAKES = 50
"""The mean score is over this many of the latest takes, so that it shows how the operator works now."""
_FAULTY_TAKES = 200
"""How many of the latest faulty takes the commonest faults are counted over."""
_HISTORY_BLOCK_TAKES = 10
"""The accept rate is plotted for blocks of this many takes. A first block under half full is left out."""
_MIN_TREND_TAKES = 10
"""With fewer takes than this in each half, no trend is stated."""
_TREND_SIGNIFICANCE = 0.05
_QUALITY_DROP_SIGNIFICANCE = 0.01
"""Stricter than usual, because the test is repeated after every take."""


@dataclass(frozen=True)
class Scorecard:
    """The totals and trends of one operator's takes, across all campaigns."""

    operator: Operator
    accepted: int
    rejected: int
    pending: int
    reviewed: int
    """The number of takes that a lead has decided on."""
    abandoned: int
    """The number of takes that the operator discarded or marked as failed."""
    practice: int
    work_hours: float
    faults: list[tuple[str, int]]
    """The failed checks and reviewers' reasons, commonest first, each with its number of takes."""
    history: list[float]
    """The accept rate of each ten decided takes, oldest first."""
    trend: str
    """The direction of the accept rate: `improving`, `steady`, `declining`, or `too few takes` under 20."""
    quality_drop: str | None
    """A notice when quality has dropped within the latest shift."""
    scores: list[float]
    """Gate 2's scores of the latest takes, oldest first. Wasted time and motion lower them."""

    @property
    def decided(self) -> int:
        return self.accepted + self.rejected

    @property
    def accept_rate(self) -> float | None:
        return self.accepted / self.decided if self.decided else None

    @property
    def accept_interval(self) -> tuple[float, float]:
        """The 95% Wilson interval of the accept rate."""
        return wilson_interval(self.accepted, self.decided)

    @property
    def accepted_an_hour(self) -> float | None:
        return self.accepted / self.work_hours if self.work_hours else None

    @property
    def mean_score(self) -> float | None:
        return fmean(self.scores) if self.scores else None

    def score_sentence(self) -> str:
        if self.mean_score is None:
            return "none scored yet"
        takes = "take" if len(self.scores) == 1 else f"{len(self.scores)} takes"
        return f"{self.mean_score:.2f} over the latest {takes}"

    def rate_sentence(self) -> str:
        if self.accept_rate is None:
            return "none decided yet"
        # A gate rejects at once and an accept waits for its lot, so the first takes decided are the worst.
        if self.pending > self.decided:
            return f"too early: {self.pending} of {self.pending + self.decided} pending"
        low, high = self.accept_interval
        return f"{self.accept_rate:.0%} ({low:.0%} to {high:.0%})"


def scorecard(tx: Transaction, operator: Operator) -> Scorecard:
    """Compute an operator's scorecard from the catalogue."""
    totals = operator_totals(tx, operator.id)
    latest = list_episodes(tx, operator_id=operator.id, last=_TAKES_READ)
    takes = [take for take in latest if take.kind in TRAINING_KINDS]
    reviews = {review.episode_id: review for review in standing_reviews(tx, operator=operator.name)}
    decided = _outcomes_for_trend(takes)

    faulty = [take.id for take in takes if take.status and _went_badly(take)][-_FAULTY_TAKES:]
    faults = {
        (verdict["episode_id"], finding["check"])
        for verdict in latest_verdicts(tx, faulty)
        for finding in verdict["findings"]
        if finding["verdict"] != "pass"
    }
    faults |= {(take, reason) for take in faulty if take in reviews and (reason := reviews[take].reason)}
    size = _HISTORY_BLOCK_TAKES
    blocks = [decided[max(end - size, 0) : end] for end in range(len(decided), size // 2 - 1, -size)][::-1]
    return Scorecard(
        operator,
        accepted=totals.accepted,
        rejected=totals.rejected,
        pending=totals.pending,
        reviewed=len(reviews),
        abandoned=totals.abandoned,
        practice=totals.practice,
        work_hours=totals.work_s / 3600,
        faults=Counter(sorted(name for _, name in faults)).most_common(),
        history=[sum(block) / len(block) for block in blocks],
        trend=_trend(decided),
        quality_drop=quality_drop_notice(takes),
        scores=_latest_scores(tx, takes),
    )


def quality_drop_notice(takes: Sequence[EpisodeRow]) -> str | None:
    """Return a notice if the last ten takes went significantly worse than the rest of the shift.

    It goes by the gates' verdicts at the rig, since reviews come too late to help in the same shift.
    """
    takes = [
        take
        for take in takes
        if take.kind is EpisodeKind.DEMONSTRATION and take.ending is not Ending.INTERRUPTED
    ]
    breaks = [
        at for at, (a, b) in enumerate(pairwise(takes), 1) if b.started_at - a.started_at > _SHIFT_BREAK
    ]
    shift = [_went_badly(take) for take in takes[breaks[-1] if breaks else 0 :]]
    before, latest = shift[:-_RECENT_TAKES], shift[-_RECENT_TAKES:]
    if len(before) < _RECENT_TAKES or not is_higher(latest, before, level=_QUALITY_DROP_SIGNIFICANCE):
        return None
    return (
        f"{sum(latest)} of the last {len(latest)} takes went badly, against {sum(before)} of "
        f"{len(before)} earlier in this shift. A break may help."
    )


def _outcomes_for_trend(takes: Sequence[EpisodeRow]) -> list[bool]:
    """Return whether each decided take was accepted, oldest first.

    Rejects among the pending takes at the end are left out, or every day's work would look like a decline
    until its spot check.
    """
    statuses = [take.status for take in takes if take.status]
    latest = list(takewhile(lambda status: status is not EpisodeStatus.ACCEPTED, reversed(statuses)))
    if EpisodeStatus.PENDING in latest:
        del statuses[-len(latest) :]
    return [status is EpisodeStatus.ACCEPTED for status in statuses if status is not EpisodeStatus.PENDING]


def _latest_scores(tx: Transaction, takes: Sequence[EpisodeRow]) -> list[float]:
    """Return gate 2's scores of the latest takes that count, without the placeholders of those that it could
    not score."""
    judged = [(take.id, take.score) for take in takes if take.status and take.score is not None]
    latest = dict(judged[-_SCORED_TAKES:])
    unscored = {each["episode_id"] for each in latest_verdicts(tx, latest) if GATE2_CHECK in each["not_run"]}
    return [score for key, score in latest.items() if key not in unscored]


def _went_badly(take: EpisodeRow) -> bool:
    if take.status is EpisodeStatus.ACCEPTED:
        return False
    doubted = {take.gate1, take.gate2} & {"flag", "reject"}
    return (
        take.status is EpisodeStatus.REJECTED
        or take.ending in (Ending.FAILED, Ending.DISCARDED)
        or bool(doubted)
    )


def _trend(accepted: Sequence[bool]) -> str:
    half = min(len(accepted) // 2, _TREND_TAKES)
    if half < _MIN_TREND_TAKES:
        return "too few takes"
    before, latest = accepted[-2 * half : -half], accepted[-half:]
    if is_higher(latest, before, level=_TREND_SIGNIFICANCE):
        return "improving"
    return "declining" if is_higher(before, latest, level=_TREND_SIGNIFICANCE) else "steady"
