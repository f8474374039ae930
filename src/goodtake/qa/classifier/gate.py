"""Gate 2: scores how well each take was done, and gives its verdict with the main reasons."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from goodtake.base.error_messages import describe_error
from goodtake.base.errors import DamagedError, GoodtakeError, UnreachableError
from goodtake.episodes.episode import STATE
from goodtake.qa.classifier import label_free
from goodtake.qa.classifier.comparison import (
    ENDING_S,
    FEWEST_TAKES,
    PeerComparison,
    TakeFeatures,
    compare,
    task_groups,
)
from goodtake.qa.classifier.effort import describe_effort, overall_effort
from goodtake.qa.classifier.features import FEATURES_VERSION
from goodtake.qa.classifier.measures import MEASURES
from goodtake.qa.classifier.model import REJECT_BELOW
from goodtake.qa.classifier.visual import ending_features
from goodtake.qa.findings import CRASHED, SCORING_CHECK, Finding, GateResult, Verdict, crash_finding
from goodtake.robots.kinematics import Floats

if TYPE_CHECKING:
    from goodtake.qa.classifier.store import StoredModel

CHECK = SCORING_CHECK
PICTURE_CHECK = "task_finished"
FLAG_BELOW = 0.5
"""A take that scores under this is flagged. It is also the score of a take that could not be scored."""
_MOST_REASONS = 3
_REMARK_SIGMAS, _REASON_SIGMAS = 2.5, 1.0
"""How far above the usual a measure must be to be mentioned on a take that passed, and on one that did
not."""
_REMARK_EFFORT = 1.5
"""A take's effort is remarked on from this multiple of the usual, which few real takes reach."""
_LEAST_REASON_SHARE = 0.04
"""A measure with less than this share of the largest penalty is not given as a reason."""
_USUAL_REJECT_SHARES = (0.15, 0.25)
"""The band in which a healthy campaign's share of rejects lies."""
_FEWEST_FOR_A_NOTICE, _FEWEST_IF_MOST_FAIL = 100, 20
"""With fewer takes, a share outside that band is likely to be chance. Over a half rejected shows sooner."""


def judging_versions(model: "StoredModel | None") -> dict[str, str]:
    """Return the versions of the features and the model, which a verdict records."""
    return {"features": FEATURES_VERSION, "model": model.card.name if model else label_free.VERSION}


def judge(
    takes: Sequence[TakeFeatures], model: "StoredModel | None" = None, peers: Sequence[TakeFeatures] = ()
) -> list[GateResult]:
    """Return a result for each of `takes`, compared with each other and with `peers`. No quota is filled.

    If the gate's own code crashes, the takes concerned are flagged with the error.
    """
    everyone, results = [*takes, *peers], dict[int, GateResult]()
    for task in task_groups(everyone):
        if not (due := {number for number in task.judged if number < len(takes)}):
            continue
        group = {number: everyone[number] for number in task.members}
        try:
            comparisons = compare(list(group.values()))
        except Exception as error:
            results |= dict.fromkeys(due, _crashed(describe_error(error), model))
            continue
        for (number, take), comparison in zip(group.items(), comparisons, strict=True):
            try:
                if number in due:
                    results[number] = _judge_take(take, comparison, model)
                    # NaN is below no limit, so it would pass.
                    if not np.isfinite(results[number].score or 0):
                        results[number] = _crashed("its score is not a number.", model)
            except GoodtakeError:
                raise  # A missing extra or missing weights are for the user to mend, and concern every take.
            except Exception as error:
                results[number] = _crashed(describe_error(error), model)
    return [results[number] for number in range(len(takes))]


def reject_rate_notice(rejected: int, takes: int, undecided: int = 0) -> str | None:
    """Return a warning if a campaign's rejects leave the usual band, whichever way `undecided` takes go."""
    low, high = _USUAL_REJECT_SHARES
    fewest = _FEWEST_IF_MOST_FAIL if 2 * rejected > takes else _FEWEST_FOR_A_NOTICE
    if takes < fewest or (rejected <= high * takes and rejected + undecided >= low * takes):
        return None
    advice = (
        "Look for one cause: an operator, a cell, the rig or too tight a limit."
        if rejected > high * takes
        else "The takes may simply be good; the spot check tells whether bad ones slip through."
    )
    waiting = f" and {undecided} more undecided" if undecided else ""
    share = f"{rejected} of {takes} takes ({rejected / takes:.0%})"
    return f"{share} are rejected{waiting}; 15-25% is usual. {advice}"


def not_run_notices(reasons: Iterable[str]) -> list[str]:
    """Return a sentence for each reason why the gate did not run, given the reason of each such take."""
    return [
        f"Gate 2 did not run on {count} {'take' if count == 1 else 'takes'}: {why}."
        for why, count in Counter(reasons).most_common()
    ]


def _crashed(error: str, model: "StoredModel | None") -> GateResult:
    findings = (crash_finding(CHECK, error),)
    return GateResult(2, Verdict.FLAG, FLAG_BELOW, findings, {CHECK: CRASHED}, judging_versions(model))


def _judge_take(
    take: TakeFeatures, comparison: PeerComparison | None, model: "StoredModel | None"
) -> GateResult:
    if take.error:
        return _crashed(take.error, model)
    if comparison is None:
        too_few = f"too few episodes of this task to compare (it takes {FEWEST_TAKES})"
        why = too_few if take.features else "there is no joint motion to measure"
        return GateResult(2, Verdict.PASS, FLAG_BELOW, (), {CHECK: why}, judging_versions(model))
    if model is not None:
        return _judge_with_model(take, comparison, model)
    score = float(label_free.score(comparison))
    verdict = Verdict.FLAG if score < FLAG_BELOW else Verdict.PASS
    reasons = _reasons(comparison, label_free.fault_penalties(comparison), verdict)
    reasons += _remarks_on_waste(comparison)
    return GateResult(2, verdict, score, tuple(reasons[:_MOST_REASONS]), {}, judging_versions(model))


def _remarks_on_waste(comparison: PeerComparison) -> list[Finding]:
    """Return remarks on what makes a take inefficient. They are no fault, whatever its verdict."""
    remarks = _reasons(comparison, label_free.waste_penalties(comparison), Verdict.PASS)
    if (effort := overall_effort(comparison.effort)) >= _REMARK_EFFORT:
        message = describe_effort(comparison.effort)
        remarks.insert(0, Finding(CHECK, Verdict.PASS, message, STATE, value=effort, limit=1.0))
    return remarks


def _judge_with_model(take: TakeFeatures, comparison: PeerComparison, model: "StoredModel") -> GateResult:
    card, classifier = model.card, model.classifier
    seen = ending_features(take, card.sight, model.folder.parent) if card.sight else None
    not_run = {PICTURE_CHECK: "its last frames cannot be read"} if card.sight and seen is None else {}
    pictures = np.empty((1, 0)) if seen is None else seen[None]
    score = float(classifier.chance_good(comparison.excess[None], pictures)[0])

    verdict = Verdict.FLAG if score < FLAG_BELOW else Verdict.PASS
    if score < REJECT_BELOW and not not_run and _may_reject(model, take):
        verdict = Verdict.REJECT
    findings = []
    if pictures.size and classifier.vision_model:
        finished, end_s = (
            float(classifier.vision_model.predict_proba(pictures)[0, 1]),
            take.features["duration_s"],
        )
        if finished < FLAG_BELOW:
            message = f"The last pictures do not look like a finished task ({finished:.0%} likely to be one)."
            findings.append(
                Finding(PICTURE_CHECK, verdict, message, None, max(0, end_s - ENDING_S), end_s, finished)
            )
    penalties = classifier.penalties(comparison.excess[None])[0]
    findings += _reasons(comparison, penalties, verdict, is_explained=bool(findings))
    return GateResult(2, verdict, score, tuple(findings), not_run, judging_versions(model))


def _may_reject(model: "StoredModel", take: TakeFeatures) -> bool:
    """True if the model's validation applies to this take: to its task, and to real takes if it is one."""
    if model.card.why_it_only_flags or take.task not in model.card.tasks:
        return False
    try:
        return not model.card.simulated_labels or (take.open is not None and take.open().simulated)
    except (DamagedError, UnreachableError):
        return False


def _reasons(
    comparison: PeerComparison, penalties: Floats, verdict: Verdict, is_explained: bool = False
) -> list[Finding]:
    """Return findings for the measures that cost the take most. On a take that passed they are remarks."""
    least_excess = _REMARK_SIGMAS if verdict is Verdict.PASS or is_explained else _REASON_SIGMAS
    least_penalty = max(0, _LEAST_REASON_SHARE * penalties.max())
    findings: dict[str, Finding] = {}
    for number in np.argsort(-penalties):
        if penalties[number] > least_penalty and comparison.excess[number] >= least_excess:
            measure, value, usual = (
                MEASURES[number],
                float(comparison.values[number]),
                float(comparison.usual[number]),
            )
            start_s, end_s = comparison.spans_s.get(measure.name, (None, None))
            finding = Finding(
                CHECK, verdict, measure.describe(value, usual), STATE, start_s, end_s, value, usual
            )
            findings.setdefault(measure.fault, finding)
    if not findings and not is_explained and verdict is not Verdict.PASS:
        return [
            Finding(
                CHECK, verdict, "No single fault stands out, but the take resembles ones that leads rejected."
            )
        ]
    return list(findings.values())[:_MOST_REASONS]
