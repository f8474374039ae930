"""Estimates each episode's outcome among its peers: `success`, `failure`, or `unknown` if nothing tells."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from goodtake.episodes.episode import TaskOutcome
from goodtake.episodes.row_filters import Mask
from goodtake.qa.classifier.comparison import FEWEST_TAKES
from goodtake.qa.classifier.features import Features
from goodtake.qa.outcome.agreement import FEWEST_OF_A_VARIANT, ChangeAgreement, PriorKnowledge, agreement
from goodtake.qa.outcome.evidence import END, LOOK, START, WHOLE_PICTURES, SceneEvidence
from goodtake.qa.outcome.joint_signs import JointSigns, joint_signs
from goodtake.qa.outcome.resemblance import near_duplicates, strangeness
from goodtake.qa.outcome.scene_change import BACKBONE_PREFIX, CHANGED, Vector

type _Vectors = dict[str, dict[str, Vector]]

MODEL_NAME = "outcome-1"
"""The name under which a workspace keeps the estimates. Raise its number when they change."""

_LEAST_CHANGED_SHARE = 0.001
"""A camera in which the usual episode changes less of the picture than this does not see the task."""
_UNCHANGED_TIMES_USUAL = 0.2
"""An episode that changes less than this share of the usual area, in every camera, has done nothing."""
_MOST_SPREAD = 0.25
"""If the agreement varies more than this, an episode in which nothing changed hardly stands out."""
_SUCCESS_SHORTFALL, _DOUBT_SHORTFALL, _FAILURE_SHORTFALL = (
    (2.5, 0.1, 0.3),
    (5.5, 0.16, 0.55),
    (7.0, 0.3, 0.65),
)
"""How far each limit lies under the usual agreement: so many spreads, kept within these two bounds."""
_STRAY_LABELS = 0.1
"""This share of the labelled episodes may lie on the wrong side of a limit without moving it."""
_FEWEST_LABELS_OF_A_SIGN = 2
"""It takes this many labels to prove a sign in the joints, or to dismiss it."""
_NEW_SCENE_TIMES_USUAL, _FEWEST_OF_A_SCENE = 3.0, 2
"""A start is new if there are not this many others within this multiple of the usual gap between starts."""
_OUTLIER_TIMES_USUAL = 4.0

NO_CAMERA = "there are no pictures of its start and end"
_TOO_FEW = f"too few episodes of this task have these cameras (it takes {FEWEST_TAKES})"
_NO_CHANGE = "the task changes nothing that the cameras see"
_TOO_VARIED = "the episodes change the scene in too many different ways"
_NEW_START = "its starting scene, or the arm that it begins with, is new among its peers"
_UNCHANGED = "it ends as it began, and the other episodes change the scene"
_NO_GRASP = "the grippers hardly move, unlike those of the other episodes"
_UNLIKE = "the scene does not change as in the other episodes"
_FEWER_GRASPS, _ENDS_ELSEWHERE = "the grippers take hold less often", "the arm ends somewhere else"
_IN_BETWEEN = "the scene shows only part of the usual change"


@dataclass(frozen=True)
class OutcomeInput:
    """One episode's picture features and motion features, from which its outcome is estimated."""

    scene: SceneEvidence
    motion: Features
    known: TaskOutcome = TaskOutcome.UNKNOWN
    """The outcome according to a person or the dataset, from which the estimate learns. Never an estimate."""


@dataclass(frozen=True)
class OutcomeEstimate:
    """One episode's estimated outcome, and how it resembles the others."""

    outcome: TaskOutcome
    reason: str
    """The reason for the estimate, worded as a clause to follow a colon."""
    agreement: float | None = None
    """How closely the scene changed from start to end as in the peers: about 1 if alike, 0 if not at all.

    None if the pictures cannot tell.
    """
    limit: float | None = None
    """The agreement under which the pictures alone make it a failure."""
    doubt: float = 0.0
    """From 0 to 1, how much a person's label of this episode would add."""
    duplicate_of: int | None = None
    """The place, among the inputs, of an earlier episode of which this is nearly a copy."""
    is_outlier: bool = False
    is_doubtful: bool = False
    """True if it is `unknown` although much speaks against a success, so that a person should look."""

    def as_json(self) -> dict[str, object]:
        agreement = None if self.agreement is None else round(self.agreement, 3)
        return {"outcome": self.outcome, "reason": self.reason, "agreement": agreement}


@dataclass(frozen=True)
class _AgreementLimits:
    """The agreement from which an episode is a success, and those under which it is doubtful or a failure."""

    success: float
    doubt: float
    failure: float


@dataclass(frozen=True)
class _SignOfFailure:
    """Something in the joints that speaks against a success."""

    text: str
    episodes: Mask
    is_proven: bool
    """True if the labelled episodes that show it have failed, so that it is enough by itself."""


def outcomes_sentence(estimates: Iterable[OutcomeEstimate]) -> str:
    """Count the estimated outcomes, and give the commonest reason for `unknown`. Empty without any."""
    counts, reasons = Counter[TaskOutcome](), Counter[str]()
    for each in estimates:
        counts[each.outcome] += 1
        reasons.update([each.reason] if each.outcome is TaskOutcome.UNKNOWN else [])
    if not counts:
        return ""
    text = "Estimated outcomes: " + ", ".join(f"{counts[outcome]} {outcome}" for outcome in TaskOutcome)
    for reason, count in reasons.most_common(1):
        share = "" if count == reasons.total() else f", for {count} of them"
        text += f". Why unknown{share}: {reason}"
    return f"{text}."


def estimate_outcomes(episodes: Sequence[OutcomeInput]) -> list[OutcomeEstimate]:
    """Estimate the outcomes of one task's episodes, which have the same cameras and the same joints."""
    if not episodes[0].scene.cameras or len(episodes) < FEWEST_TAKES:
        reason = _TOO_FEW if episodes[0].scene.cameras else NO_CAMERA
        return [OutcomeEstimate(TaskOutcome.UNKNOWN, reason)] * len(episodes)
    vectors = _stacked([each.scene for each in episodes])
    signs = joint_signs([each.motion for each in episodes])
    thumbnails = _joined(vectors, START, END)
    copies = near_duplicates(thumbnails, signs.paths)
    looks = _joined(vectors, LOOK) if all(LOOK in own for own in vectors.values()) else thumbnails
    is_outlier = (strangeness(looks) > _OUTLIER_TIMES_USUAL).tolist()
    return [
        replace(estimate, duplicate_of=copies.get(at), is_outlier=is_outlier[at])
        for at, estimate in enumerate(_estimates(vectors, signs, [each.known for each in episodes]))
    ]


def _estimates(vectors: _Vectors, signs: JointSigns, known: Sequence[TaskOutcome]) -> list[OutcomeEstimate]:
    changed = {camera: own[CHANGED].mean(axis=1) for camera, own in vectors.items()}
    if not (seeing := [camera for camera in vectors if np.median(changed[camera]) >= _LEAST_CHANGED_SHARE]):
        return [OutcomeEstimate(TaskOutcome.UNKNOWN, _NO_CHANGE)] * len(known)
    times_usual = np.max([changed[camera] / np.median(changed[camera]) for camera in seeing], axis=0)
    is_unchanged = times_usual < _UNCHANGED_TIMES_USUAL
    succeeded, failed = (
        np.array([each is outcome for each in known])
        for outcome in (TaskOutcome.SUCCESS, TaskOutcome.FAILURE)
    )
    against = _signs_against(signs, succeeded, failed)
    is_suspect = np.any([is_unchanged, *(sign.episodes for sign in against)], axis=0)
    prior = PriorKnowledge(succeeded, failed, is_suspect, signs.variants)
    views = [
        view for camera in seeing for name, view in vectors[camera].items() if name not in WHOLE_PICTURES
    ]
    if (agreed := agreement(views, prior)) is None or agreed.spread > _MOST_SPREAD:
        return [
            OutcomeEstimate(TaskOutcome.FAILURE, _UNCHANGED)
            if each
            else OutcomeEstimate(TaskOutcome.UNKNOWN, _TOO_VARIED)
            for each in is_unchanged
        ]

    limits = _limits(agreed, prior)
    is_new = strangeness(_joined(vectors, START), _FEWEST_OF_A_SCENE) > _NEW_SCENE_TIMES_USUAL
    is_new |= np.bincount(signs.variants)[signs.variants] < FEWEST_OF_A_VARIANT
    is_new &= ~is_unchanged
    estimates = []
    for at, share in enumerate(agreed.shares.tolist()):
        shown = [sign for sign in against if sign.episodes[at]]
        estimate = _decide(share, limits, shown, bool(is_new[at]))
        if estimate.outcome is TaskOutcome.UNKNOWN and signs.never_grasps[at] and shown:
            estimate = OutcomeEstimate(TaskOutcome.UNKNOWN, _NO_GRASP, is_doubtful=True)
        # It is highest between the limits, and falls off over the same width on either side.
        beyond = max(share - limits.success, limits.failure - share, 0) / (1 - limits.failure)
        doubt = 1.0 if estimate.outcome is TaskOutcome.UNKNOWN else 0.8 / (1 + 3 * beyond)
        estimates.append(replace(estimate, agreement=share, limit=limits.failure, doubt=doubt))
    return estimates


def _signs_against(signs: JointSigns, succeeded: Mask, failed: Mask) -> list[_SignOfFailure]:
    """Return the joints' signs of a failure, without one that the labels show to be harmless in this task."""
    kept = []
    for text, episodes in ((_FEWER_GRASPS, signs.lacks_a_grasp), (_ENDS_ELSEWHERE, signs.ends_elsewhere)):
        for_it, against_it = int(failed[episodes].sum()), int(succeeded[episodes].sum())
        if against_it <= for_it or against_it < _FEWEST_LABELS_OF_A_SIGN:
            is_proven = for_it >= _FEWEST_LABELS_OF_A_SIGN and against_it <= _STRAY_LABELS * for_it
            kept.append(_SignOfFailure(text, episodes, is_proven))
    return kept


def _decide(
    share: float, limits: _AgreementLimits, signs: Sequence[_SignOfFailure], is_new: bool
) -> OutcomeEstimate:
    """Weigh the pictures against the joints. Without labels, the joints alone never make a failure."""
    for sign in signs:
        if share < (limits.success if sign.text == _FEWER_GRASPS else limits.doubt):
            return OutcomeEstimate(TaskOutcome.FAILURE, f"{_UNLIKE}, and {sign.text}")
        if sign.is_proven:
            return OutcomeEstimate(
                TaskOutcome.FAILURE, f"{sign.text}, as in the episodes known to have failed"
            )
    if share >= limits.success and signs:
        return OutcomeEstimate(TaskOutcome.UNKNOWN, f"the scene changes as usual, but {signs[0].text}")
    if share >= limits.success:
        return OutcomeEstimate(TaskOutcome.SUCCESS, "the scene changes as in the other episodes")
    if is_new:
        return OutcomeEstimate(TaskOutcome.UNKNOWN, _NEW_START)
    if share < limits.failure:
        return OutcomeEstimate(TaskOutcome.FAILURE, _UNLIKE)
    return OutcomeEstimate(TaskOutcome.UNKNOWN, _IN_BETWEEN, is_doubtful=share < limits.doubt)


def _limits(agreed: ChangeAgreement, prior: PriorKnowledge) -> _AgreementLimits:
    """Set the limits by the spread, and move them to take in the episodes of known outcome."""
    success, doubt, failure = (
        1 - float(np.clip(sigmas * agreed.spread, least, most))
        for sigmas, least, most in (_SUCCESS_SHORTFALL, _DOUBT_SHORTFALL, _FAILURE_SHORTFALL)
    )
    # A labelled episode's share comes from a fit without it, so it is what one like it would get.
    failures, successes = agreed.shares[prior.failed], agreed.shares[prior.succeeded]
    if (seen := failures[failures < success]).size:
        failure = max(failure, min(float(np.quantile(seen, 1 - _STRAY_LABELS)) + agreed.spread / 2, doubt))
    if (seen := successes[successes > failure]).size:
        low = float(np.quantile(seen, _STRAY_LABELS))
        if low > failures.max(initial=0):
            success, doubt = min(success, max(low, doubt)), min(doubt, low)
    return _AgreementLimits(success, doubt, failure)


def _stacked(scenes: Sequence[SceneEvidence]) -> _Vectors:
    """Return each vector [episodes, n] by camera and name. A backbone's count only if all episodes had it."""
    is_one_backbone = len({scene.backbone for scene in scenes}) == 1
    return {
        camera: {
            name: np.array([scene.cameras[camera][name] for scene in scenes], np.float32)
            for name in own
            if is_one_backbone or not name.startswith(BACKBONE_PREFIX)
        }
        for camera, own in scenes[0].cameras.items()
    }


def _joined(vectors: _Vectors, *names: str) -> Vector:
    return np.hstack([own[name] for own in vectors.values() for name in names])
