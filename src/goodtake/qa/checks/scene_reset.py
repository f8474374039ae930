"""The check for a scene that was not reset: it starts as the last episode ended, and unlike the others."""

from dataclasses import dataclass

import numpy as np

from goodtake.qa.checks.camera_views import BAD_EXPOSURE_CHECKS
from goodtake.qa.checks.check import TOO_FEW_PEERS, Check, CheckContext, Findings
from goodtake.qa.checks.peers import FEWEST_PEERS
from goodtake.qa.checks.scene_pictures import SMALLEST_THING_PX, ScenePicture, encode_scene
from goodtake.qa.checks.signals import NotRunError, Signals, Span

_CHANGED_LEVELS = 30
"""An episode has changed a pixel whose start and end differ by this much."""
_SAME_SHARE, _SAME_LEVELS = 0.35, 20
"""A colour is as it was left within this share of that change. A peer's may always differ by these levels."""
_MOST_MOVED_SHARE = 0.06
"""Other things may show in this many pixels for each one that was left, since a resting arm sways."""
_NEAREST_PEERS, _MOST_ALIKE_SHARE = 8, 0.25
"""A pixel is unusual if at most this share of the most similar starts have its colour near it."""
_NEAR_PX = 6
"""That is a tenth of the picture's width, by which an object's starting place may well vary."""


@dataclass(frozen=True)
class SceneEnds:
    """What one camera shows as an episode starts and as it ends, from `encode_scene`."""

    start: str
    end: str
    span_s: Span


def _measure(signals: Signals) -> dict[str, SceneEnds]:
    span_s = signals.span_s(0, min(signals.start_rows, signals.episode.rows))
    return {
        camera: SceneEnds(encode_scene(start), encode_scene(end), span_s)
        for camera, (start, end) in signals.end_pictures.items()
    }


def _judge(context: CheckContext[SceneEnds]) -> Findings:
    rig, own = context.peer_groups[-1], context.measured
    if rig.size < FEWEST_PEERS:
        raise NotRunError(TOO_FEW_PEERS)
    if (found := rig.measured_before(context.label, context.check, context.stream)) is None:
        return
    label, before = found
    start, left = ScenePicture.decoded(own.start), ScenePicture.decoded(before.end)
    change = left.difference(ScenePicture.decoded(before.start))
    is_left = (change > _CHANGED_LEVELS) & (start.difference(left) < _SAME_SHARE * change)
    left_px = np.count_nonzero(is_left)
    # If only the arm has stayed where it was, the objects have moved.
    if left_px < SMALLEST_THING_PX or start.other_things_px(left) > _MOST_MOVED_SHARE * left_px:
        return
    starts = rig.summary(context.check, context.stream, lambda peer: peer.start, _decoded)
    others = [picture for text, picture in starts if text != own.start]
    others.sort(key=lambda other: np.count_nonzero(other.difference(start) > _CHANGED_LEVELS))
    if len(others) < FEWEST_PEERS - 1:
        raise NotRunError(TOO_FEW_PEERS)
    allowed = np.maximum(_SAME_SHARE * change[is_left], _SAME_LEVELS)
    alike = [left.nearest_colours(each, is_left, _NEAR_PX) < allowed for each in others[:_NEAREST_PEERS]]
    unusual_px = np.count_nonzero(np.mean(alike, axis=0) <= _MOST_ALIKE_SHARE)
    share, limit = unusual_px / left_px, context.limits["unusual_share"]
    if unusual_px >= SMALLEST_THING_PX and share > limit:
        message = (
            f"Camera {context.stream} shows the scene as episode {label[:8]} left it, and unlike other "
            "episodes' starts. It may not have been reset."
        )
        yield context.flag(message, share, limit, own.span_s)


def _decoded(starts: list[str]) -> list[tuple[str, ScenePicture]]:
    return [(text, ScenePicture.decoded(text)) for text in starts]


SCENE_NOT_RESET = Check(
    "scene_not_reset",
    "Put the objects back at their starting places before you start the take.",
    SceneEnds,
    _measure,
    _judge,
    {"unusual_share": 0.02},
    explained_by=("scene_not_reset", "frozen_video", "stray_frame", *BAD_EXPOSURE_CHECKS),
    can_be_shared=True,
)
