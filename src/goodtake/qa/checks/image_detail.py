"""Checks for video frames that have too little fine detail, being blurred, or too much, being noisy."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from goodtake.episodes.row_filters import longest_run, rolling_max, rolling_median, run_around
from goodtake.qa.checks.check import Check, CheckContext, CheckLimits, Findings, during
from goodtake.qa.checks.exposure import FLAT_CONTRAST
from goodtake.qa.checks.peers import LOW_SIGMAS, PeerGroup
from goodtake.qa.checks.signals import NotRunError, Signals, Span
from goodtake.qa.checks.stored_measurements import StoredAs
from goodtake.qa.findings import Finding, Verdict

_BLUR_WINDOW_S = 1.0
"""Sharpness is a median over this time, so that a fast move does not count."""
_BLUR_SHARE_IN_WIDER_GROUP = 0.85
"""The factor on the least normal sharpness when an episode is compared with other cells or tasks."""
_LEAST_STRUCTURE, _MOST_WHITE_SHARE, _FEWEST_FRAMES = 2, 0.95, 3
"""Sharpness is measured only on frames that have coarse edges and are not all white, and needs this many."""
_CODEC_DETAIL = 2.5
"""The fine detail that compression alone leaves in a picture that has none."""
_USUAL_SHARPNESS_QUANTILE = 0.75
"""An episode's usual sharpness is this quantile, since motion blurs many frames of a good take."""
_BLUR_SPAN_TIMES_SHARPNESS = 1.3
"""A finding covers the time during which the sharpness is under this multiple of its lowest."""
_BLURRED_SHARE_OF_USUAL = 0.45
"""Under this share of the usual sharpness a picture is blurred, however much the peers vary."""
_SHARP_ENOUGH = 0.33
"""A smooth object that fills the view lowers the sharpness too, but not below this."""
_SOFT_SHARPNESS, _LEAST_SOFT_S = 0.1, 4.0
"""A camera whose peers all dip under `least_sharpness` comes close to smooth things, as one on a wrist does.
It is blurred only if it stays under this sharpness for this long, and for longer than they do."""
_DEFOCUS_SHARE_OF_PEERS, _ENOUGH_EDGES = 0.4, 0.4
"""A camera is out of focus if its coarse edges are under this share of the peers', and under this level."""

_CALM_SHARE = 0.15
"""Sensor noise is measured on this share of the blocks and of the frames: those that change least."""
_LEAST_FLICKER, _FLICKER_TIMES_PEERS = 0.3, 1.5
"""A camera is noisy only if still parts of its picture change by this many grey levels from frame to frame,
and by this many times as much as in the peers."""


@dataclass(frozen=True)
class Sharpness:
    """One camera's sharpness: the strength of its fine edges over that of its coarse ones."""

    least: float
    usual: float
    span_s: Span
    coarse_edges: Annotated[float, StoredAs("edges")]
    """The strength of the coarse edges over the contrast. Far out of focus they vanish, whereas sensor noise
    still looks like fine detail."""
    whole_s: float
    soft_s: float
    """The longest time for which the picture has almost no fine detail."""
    soft_span_s: Span


def _measure_blur(signals: Signals) -> dict[str, Sharpness]:
    measured = {}
    for camera, video in signals.readable_videos.items():
        usable = (video.structure > _LEAST_STRUCTURE) & (video.contrast > FLAT_CONTRAST)
        usable &= video.blown < _MOST_WHITE_SHARE
        if np.count_nonzero(usable) < _FEWEST_FRAMES:
            continue
        detail = np.sqrt((video.detail.astype(float) ** 2 - _CODEC_DETAIL**2).clip(0))
        sharpness = detail / np.maximum(video.structure, 1e-6)
        usual = float(np.quantile(sharpness[usable], _USUAL_SHARPNESS_QUANTILE))
        sharpness = rolling_median(np.where(usable, sharpness, usual), signals.rows(_BLUR_WINDOW_S, 3))
        worst, soft_span_s = (
            int(sharpness.argmin()),
            signals.span_s(*longest_run(sharpness < _SOFT_SHARPNESS)),
        )
        measured[camera] = Sharpness(
            least=sharpness[worst],
            usual=usual,
            span_s=signals.span_s(
                *run_around(sharpness < _BLUR_SPAN_TIMES_SHARPNESS * sharpness[worst], worst)
            ),
            coarse_edges=np.median(video.structure[usable] / video.contrast[usable]),
            whole_s=signals.episode.duration_s,
            soft_s=soft_span_s.length_s,
            soft_span_s=soft_span_s,
        )
    return measured


def _judge_blur(context: CheckContext[Sharpness]) -> Findings:
    sharpness = context.measured
    limit = max(context.limits["least_sharpness"], _BLURRED_SHARE_OF_USUAL * sharpness.usual)
    if peers := context.peer_stats(lambda peer: peer.least):
        share = context.limits["share_of_typical"] * (
            _BLUR_SHARE_IN_WIDER_GROUP if peers.from_wider_group else 1
        )
        lowest_normal = max(peers.median - LOW_SIGMAS * peers.sigma, _BLURRED_SHARE_OF_USUAL * peers.median)
        limit = min(share * peers.median, lowest_normal)
    soft = context.peer_stats(lambda peer: peer.soft_s)
    has_close_ups = peers is not None and limit < _SOFT_SHARPNESS
    if has_close_ups and soft and sharpness.soft_s > (limit_s := soft.widened_for_chance(_LEAST_SOFT_S)):
        message = f"Camera {context.stream} is blurred {during(sharpness.soft_span_s)}."
        yield context.flag(message, sharpness.soft_s, limit_s, sharpness.soft_span_s)
    elif not has_close_ups and sharpness.least < (limit := min(limit, _SHARP_ENOUGH)):
        message = f"Camera {context.stream} is blurred {during(sharpness.span_s)}."
        yield context.flag(message, sharpness.least, limit, sharpness.span_s)
    elif edges := context.peer_stats(lambda peer: peer.coarse_edges):
        limit = min(
            _DEFOCUS_SHARE_OF_PEERS * edges.median, edges.median - LOW_SIGMAS * edges.sigma, _ENOUGH_EDGES
        )
        if sharpness.coarse_edges < limit:
            message = f"Camera {context.stream} is blurred from start to end, and may be out of focus."
            yield context.flag(message, sharpness.coarse_edges, limit, Span(0.0, sharpness.whole_s))


def _judge_dataset_blur(peers: PeerGroup, limits: CheckLimits) -> Findings:
    for camera in peers.streams(BLURRED_VIDEO):
        sharpness = peers.stats(BLURRED_VIDEO, camera, lambda peer: peer.usual)
        if sharpness and sharpness.median < limits["least_sharpness"]:
            message = f"Camera {camera} is blurred in most episodes. Check its focus and its lens."
            yield Finding(BLURRED_VIDEO.name, Verdict.FLAG, message, camera)


@dataclass(frozen=True)
class Graininess:
    """One camera's fine detail over its coarse edges, in most frames. Noise adds only to the first."""

    ratio: float
    flicker: float
    """How much the calmer blocks change in the calmer frames. A rough table adds detail, but no flicker."""
    span_s: Span


def _measure_noise(signals: Signals) -> dict[str, Graininess]:
    measured = {}
    for camera, video in signals.readable_videos.items():
        blocks = np.sort(video.block_steps, axis=1)
        calm = rolling_max(blocks[:, int(_CALM_SHARE * blocks.shape[1])], 3)  # A slow camera repeats frames.
        ratio = np.median(video.detail / (video.structure + _LEAST_STRUCTURE))
        measured[camera] = Graininess(ratio, float(np.quantile(calm, _CALM_SHARE)), signals.whole_span_s)
    return measured


def _judge_noise(context: CheckContext[Graininess]) -> Findings:
    grain, peers = context.measured, context.peer_stats(lambda peer: peer.ratio)
    if peers is None or peers.from_wider_group:
        raise NotRunError("too few episodes show the same scene")
    if grain.flicker < max(
        _LEAST_FLICKER, context.peer_limit(lambda peer: peer.flicker, _FLICKER_TIMES_PEERS, 0)
    ):
        return
    if grain.ratio > (limit := peers.widened_for_chance(context.limits["times_typical"] * peers.median)) > 0:
        message = (
            f"Camera {context.stream} is noisy: its picture has {grain.ratio / peers.median:.1f} times the "
            "fine grain of other episodes'."
        )
        yield context.flag(message, grain.ratio, limit, grain.span_s)


BLURRED_VIDEO: Check[Sharpness] = Check(
    "blurred_video",
    "Wipe the lens and check its focus.",
    Sharpness,
    _measure_blur,
    _judge_blur,
    {"least_sharpness": 0.16, "share_of_typical": 0.7},
    explained_by=("black_video", "blown_out_video", "camera_framing"),
    judge_dataset=_judge_dataset_blur,
    can_be_shared=True,
    version="2",
)
NOISY_VIDEO = Check(
    "noisy_video",
    "A camera's picture is grainy: add light, or lower its gain.",
    Graininess,
    _measure_noise,
    _judge_noise,
    {"times_typical": 1.5},
    explained_by=("black_video", "blown_out_video", "camera_swapped", "camera_framing"),
    can_be_shared=True,
)
