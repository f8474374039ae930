"""Flags an episode that its own dataset, or a later label, marks as failed."""

from dataclasses import dataclass

from goodtake.episodes.episode import TaskOutcome
from goodtake.qa.checks.check import WHOLE_EPISODE, Check, CheckContext, CheckLimits, Findings
from goodtake.qa.checks.peers import PeerGroup
from goodtake.qa.checks.signals import Signals, Span
from goodtake.qa.findings import Finding, Verdict

_FAILURE, _SUCCESS = 0, 1


@dataclass(frozen=True)
class StoredOutcome:
    """The outcome that an episode's source stores. An episode without one has no measurement."""

    success: list[int]
    """`[1]` for a success and `[0]` for a failure. As a list it indexes all peers, and not only a sample."""
    span_s: Span


def _measure(signals: Signals) -> dict[str, StoredOutcome]:
    if (outcome := signals.episode.outcome) is TaskOutcome.UNKNOWN:
        return {}
    mark = _SUCCESS if outcome is TaskOutcome.SUCCESS else _FAILURE
    return {WHOLE_EPISODE: StoredOutcome([mark], signals.whole_span_s)}


def _judge(context: CheckContext[StoredOutcome]) -> Findings:
    if _FAILURE in context.measured.success:
        message = (
            "Its dataset or a label marks it as failed, and a policy that imitates it learns the failure."
        )
        yield context.flag(message, span_s=context.measured.span_s)


def _count_failures(peers: PeerGroup, _: CheckLimits) -> Findings:
    labels = peers.labels_by_item(STORED_OUTCOME, WHOLE_EPISODE, lambda peer: peer.success)
    if failed := len(labels.get(_FAILURE, ())):
        message = f"The source marks {failed} of the {peers.size} episodes as failed"
        if _SUCCESS in labels:
            message += "."
        else:
            message += (
                ", and none as a success. Watch a few: if they do the task, the recorder never set the mark, "
                f"and you can switch {STORED_OUTCOME.name} off."
            )
        yield Finding(STORED_OUTCOME.name, Verdict.FLAG, message, value=failed)


STORED_OUTCOME: Check[StoredOutcome] = Check(
    "stored_outcome",
    "The take was saved as a failure: record it again.",
    StoredOutcome,
    _measure,
    _judge,
    judge_dataset=_count_failures,
)
