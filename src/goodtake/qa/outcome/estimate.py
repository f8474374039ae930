"""Estimates each episode's outcome among its peers: `success`, `failure`, or `unknown` if nothing tells."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from goodtake.episodes.episode import TaskOutcome
from goodtake.episodes.row_filters import Mask
from goodtake.qa.classifier.comparison import FEWEST_TAKES
from goodtake.qa.classifier.features import Features
from goodtake.qa.outcome.agreement import Agreement, agreement
from goodtake.qa.outcome.evidence import END, LOOK, START, SceneEvidence
from goodtake.qa.outcome.joint_signs import joint_signs
from goodtake.qa.outcome.resemblance import near_duplicates, strangeness
from goodtake.qa.outcome.scene_change import BACKBONE_PREFIX, CHANGED, Vector

MODEL_NAME = "outcome-1"
"""The name under which a workspace keeps the estimates. Raise its number when they change."""

_LEAST_CHANGED_SHARE = 0.001
"""A camera in which the usual episode changes less of the picture than this does not see the task."""
_MOST_SPREAD = 0.25
"""If the agreement varies more than this, an episode in which nothing changed hardly stands out."""
_SUCCESS_SIGMAS, _SUCCESS_SHORTFALLS = 2.5, (0.07, 0.3)
"""A success falls short of the usual agreement by less than this many spreads, kept within these bounds."""
_FAILURE_SIGMAS, _FAILURE_SHORTFALLS = 5.0, (0.2, 0.65)
"""A failure by the pictures alone falls short by more. Between the two, the grippers decide."""
_NEW_SCENE_TIMES_USUAL, _FEWEST_OF_A_SCENE = 3.0, 2
"""A start is new if there are not this many others within this multiple of the usual gap between starts."""
_OUTLIER_TIMES_USUAL = 4.0

NO_CAMERA = "there are no pictures of its start and end"
_TOO_FEW = f"too few episodes of this task have these cameras (it takes {FEWEST_TAKES})"
_NO_CHANGE = "the task changes nothing that the cameras see"
_TOO_VARIED = "the episodes change the scene in too many different ways"
_NEW_SCENE = "it starts from a scene that is new among its peers"
_IN_BETWEEN = "the scene changes somewhat less as usual than in a success"


@dataclass(frozen=True)
class OutcomeInput:
    """What the estimate is given of one episode."""

    scene: SceneEvidence
    motion: Features
    known: TaskOutcome = TaskOutcome.UNKNOWN
    """The outcome according to a person or the dataset, from which the estimate learns. Never an estimate."""


@dataclass(frozen=True)
class OutcomeEstimate:
    """One episode's estimated outcome, and how it resembles the others."""

    outcome: TaskOutcome
    reason: str
    """Why, as a clause."""
    agreement: float | None = None
    """How much of the usual change the pictures show: about 1 if all, and 0 if none. None if they can't tell."""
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
        text += f" ({reason})" if count == reasons.total() else f" (for {count} of them, {reason})"
    return f"{text}."


def estimate_outcomes(episodes: Sequence[OutcomeInput]) -> list[OutcomeEstimate]:
    """Estimate the outcomes of one task's episodes, which have the same cameras and the same joints."""
    if not episodes[0].scene.cameras or len(episodes) < FEWEST_TAKES:
        reason = _TOO_FEW if episodes[0].scene.cameras else NO_CAMERA
        return [OutcomeEstimate(TaskOutcome.UNKNOWN, reason)] * len(episodes)
    vectors = _stacked([each.scene for each in episodes])
    succeeded, failed = (
        np.array([each.known is outcome for each in episodes])
        for outcome in (TaskOutcome.SUCCESS, TaskOutcome.FAILURE)
    )
    views = [
        view
        for own in vectors.values()
        if np.median(own[CHANGED].mean(axis=1)) >= _LEAST_CHANGED_SHARE
        for name, view in own.items()
        if name not in (START, END, LOOK)
    ]
    signs, agreed = joint_signs([each.motion for each in episodes]), agreement(views, succeeded, failed)
    thumbnails = _joined(vectors, START, END)
    copies = near_duplicates(thumbnails, signs.paths)
    looks = _joined(vectors, LOOK) if all(LOOK in own for own in vectors.values()) else thumbnails
    is_outlier = (strangeness(looks) > _OUTLIER_TIMES_USUAL).tolist()
    if agreed is None or agreed.spread > _MOST_SPREAD:
        reason = _TOO_VARIED if views else _NO_CHANGE
        return [
            OutcomeEstimate(
                TaskOutcome.UNKNOWN, reason, duplicate_of=copies.get(at), is_outlier=is_outlier[at]
            )
            for at in range(len(episodes))
        ]

    success_above, failure_under = _limits(agreed, succeeded, failed)
    is_new = strangeness(_joined(vectors, START), _FEWEST_OF_A_SCENE) > _NEW_SCENE_TIMES_USUAL
    estimates = []
    for at, share in enumerate(agreed.shares.tolist()):
        outcome, reason = _decide(
            share >= success_above,
            share < failure_under,
            bool(signs.lacks_a_grasp[at]),
            bool(signs.ends_elsewhere[at]),
            bool(is_new[at]),
        )
        # It is highest between the limits, and falls off over the same width on either side.
        beyond = max(share - success_above, failure_under - share, 0) / max(1 - failure_under, 1e-9)
        doubt = 1.0 if outcome is TaskOutcome.UNKNOWN else 0.8 / (1 + 3 * beyond)
        estimates.append(
            OutcomeEstimate(outcome, reason, share, failure_under, doubt, copies.get(at), is_outlier[at])
        )
    return estimates


def _decide(
    looks_done: bool, looks_undone: bool, lacks_a_grasp: bool, ends_elsewhere: bool, is_new_scene: bool
) -> tuple[TaskOutcome, str]:
    """Weigh the pictures against the joints. The joints alone never make a failure."""
    if looks_done and lacks_a_grasp:
        return TaskOutcome.UNKNOWN, "the scene changes as usual, but the grippers take hold less often"
    if looks_done and ends_elsewhere:
        return TaskOutcome.UNKNOWN, "the scene changes as usual, but the arm ends somewhere else"
    if looks_done:
        return TaskOutcome.SUCCESS, "the scene changes as in the other episodes"
    if lacks_a_grasp:
        return (
            TaskOutcome.FAILURE,
            "the scene does not change as in the other episodes, and the grippers take hold less often",
        )
    if is_new_scene:
        return TaskOutcome.UNKNOWN, _NEW_SCENE
    if looks_undone:
        return TaskOutcome.FAILURE, "the scene does not change as in the other episodes"
    return TaskOutcome.UNKNOWN, _IN_BETWEEN


def _limits(agreed: Agreement, succeeded: Mask, failed: Mask) -> tuple[float, float]:
    """Return the agreement from which the pictures show a success, and that under which they show a failure."""
    success_above = 1 - float(np.clip(_SUCCESS_SIGMAS * agreed.spread, *_SUCCESS_SHORTFALLS))
    failure_under = 1 - float(np.clip(_FAILURE_SIGMAS * agreed.spread, *_FAILURE_SHORTFALLS))
    return success_above, failure_under


def _stacked(scenes: Sequence[SceneEvidence]) -> dict[str, dict[str, Vector]]:
    """Return by camera and name each vector [episodes, n] that all have. Backbones' count only if they agree."""
    is_one_backbone = len({scene.backbone for scene in scenes}) == 1
    return {
        camera: {
            name: np.array([scene.cameras[camera][name] for scene in scenes], np.float32)
            for name in own
            if is_one_backbone or not name.startswith(BACKBONE_PREFIX)
        }
        for camera, own in scenes[0].cameras.items()
    }


def _joined(vectors: dict[str, dict[str, Vector]], *names: str) -> Vector:
    return np.hstack([own[name] for own in vectors.values() for name in names])
