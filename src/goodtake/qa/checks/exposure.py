"""Checks for video frames that are black, dark or overexposed.

Brightness and contrast are in grey levels from 0 to 255.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from goodtake.episodes.row_filters import longest_run, rolling_median, run_around
from goodtake.qa.checks.check import Check, CheckContext, CheckLimits, Findings, during
from goodtake.qa.checks.peers import LOW_SIGMAS, OUTLIER_SIGMAS, PeerGroup
from goodtake.qa.checks.signals import Signals, Span
from goodtake.qa.checks.stored_measurements import StoredAs
from goodtake.qa.findings import Finding, Verdict

_DARK_WINDOW_S, _WHITE_WINDOW_S = 0.5, 0.25
"""Each measure is a median over this time, so that a passing shadow or glint does not count."""
_DEAD_SHARE = 0.5
"""A camera that shows nothing in this share of its frames makes the episode unusable."""
FLAT_CONTRAST = 5
"""A frame with less contrast than this shows nothing but noise."""

_BLACK_LEVEL, _BLACK_LEVEL_IF_FLAT = 6, 20
"""A frame is black under the first brightness, or under the second if it has no contrast."""
_BLANK_CONTRAST, _BLANK_MOST_WHITE_SHARE = 1, 0.5
"""A frame is blank if it is of one colour, unless that is white, which `blown_out_video` reports."""
_ALWAYS_BLANK_SHARE, _CONTRAST_BEFORE_FAILURE = 0.9, 15
"""Blank frames are a fault if nearly all are, or if they follow a frame with this much contrast. A camera
may come to fill its view with a plain table, but one that fails gets there in a single frame."""
_DIM_SPAN_TIMES_LEVEL = 1.5
"""A finding covers the time during which the brightness is under this multiple of its lowest."""
_BLACK_TIMES_PEERS, _MOST_USUAL_BLACK_SHARE = 2, 0.1
"""Black frames are only a remark if the peers have half as many, and they are under this share."""
_DARK_SHARE_IN_WIDER_GROUP = 0.7
"""The factor on the least normal brightness when an episode is compared with other cells or tasks."""

_ALL_WHITE_SHARE, _ALL_WHITE_CONTRAST = 0.98, 3
"""A frame shows nothing if more than this share is white, and it has less contrast than this."""
_WHITE_SPAN_SHARE = 0.7
"""A finding covers the time during which the white area is above this share of its peak."""


@dataclass(frozen=True)
class Darkness:
    """One camera's black or blank frames, and its dimmest moment."""

    black_s: float
    black_share: Annotated[float, StoredAs("share")]
    colour: str
    """The message's word for the bad frames: `black`, or `blank` if they are all one colour but not black."""
    span_s: Span
    dimmest_level: Annotated[float, StoredAs("dimmest")]
    dim_span_s: Span


def _measure_black(signals: Signals) -> dict[str, Darkness]:
    measured = {}
    for camera, video in signals.readable_videos.items():
        black = video.brightness < np.where(
            video.contrast < FLAT_CONTRAST, _BLACK_LEVEL_IF_FLAT, _BLACK_LEVEL
        )
        blank = (video.contrast < _BLANK_CONTRAST) & (video.blown < _BLANK_MOST_WHITE_SHARE)
        colour = "black" if black.any() else "blank"
        start, stop = longest_run(blank)
        if blank.mean() > _ALWAYS_BLANK_SHARE or video.contrast[max(start - 1, 0)] > _CONTRAST_BEFORE_FAILURE:
            black[start:stop] = True
        level = rolling_median(video.brightness.astype(float), signals.rows(_DARK_WINDOW_S, 3))
        dimmest = int(level.argmin())
        measured[camera] = Darkness(
            black_s=int(np.count_nonzero(black)) / signals.fps,
            black_share=black.mean(),
            colour=colour,
            span_s=signals.span_s(*longest_run(black)),
            dimmest_level=level[dimmest],
            dim_span_s=signals.span_s(*run_around(level < _DIM_SPAN_TIMES_LEVEL * level[dimmest], dimmest)),
        )
    return measured


def _judge_black(context: CheckContext[Darkness]) -> Findings:
    dark = context.measured
    if dark.black_s > (limit := context.limits["longest_s"]):
        normal_s = context.peer_limit(lambda peer: peer.black_s, _BLACK_TIMES_PEERS)
        is_usual = dark.black_s <= normal_s and dark.black_share < _MOST_USUAL_BLACK_SHARE
        verdict = (
            Verdict.REJECT if dark.black_share >= _DEAD_SHARE else Verdict.PASS if is_usual else Verdict.FLAG
        )
        message = (
            f"Camera {context.stream} is {dark.colour} {during(dark.span_s)}. "
            f"In all, {dark.black_share:.0%} of its frames are."
        )
        yield context.finding(verdict, message, dark.black_s, limit, dark.span_s)
        return
    limit = context.limits["darkest_level"]
    if peers := context.peer_stats(lambda peer: peer.dimmest_level):
        share = context.limits["share_of_typical"] * (
            _DARK_SHARE_IN_WIDER_GROUP if peers.from_wider_group else 1
        )
        limit = min(share * peers.median, max(limit, peers.median - LOW_SIGMAS * peers.sigma))
    if dark.dimmest_level < limit:
        message = (
            f"Camera {context.stream} is too dark {during(dark.dim_span_s)}: its brightness is "
            f"{dark.dimmest_level:.0f} out of 255, where {limit:.0f} or more is normal."
        )
        yield context.flag(message, dark.dimmest_level, limit, dark.dim_span_s)


@dataclass(frozen=True)
class Overexposure:
    """The largest share of one camera's picture that is white."""

    white_share: Annotated[float, StoredAs("white")]
    is_dead: Annotated[bool, StoredAs("dead")]
    """True if half of the frames show nothing but white."""
    span_s: Span


def _measure_overexposure(signals: Signals) -> dict[str, Overexposure]:
    measured = {}
    for camera, video in signals.readable_videos.items():
        white = rolling_median(video.blown.astype(float), signals.rows(_WHITE_WINDOW_S, 3))
        all_white = (video.blown > _ALL_WHITE_SHARE) & (video.contrast < _ALL_WHITE_CONTRAST)
        span_s = signals.span_of_peak_s(white, _WHITE_SPAN_SHARE)
        measured[camera] = Overexposure(white.max(), bool(all_white.mean() >= _DEAD_SHARE), span_s)
    return measured


def _judge_overexposure(context: CheckContext[Overexposure]) -> Findings:
    worst, limit = context.measured, context.limits["share_white"]
    if peers := context.peer_stats(lambda peer: peer.white_share):
        limit = peers.median + max(
            limit if peers.from_wider_group else limit / 2, OUTLIER_SIGMAS * peers.sigma
        )
    if worst.white_share > limit or worst.is_dead:
        message = (
            f"Camera {context.stream} is overexposed {during(worst.span_s)}: {worst.white_share:.0%} of the "
            "picture is blown out to white."
        )
        verdict = Verdict.REJECT if worst.is_dead else Verdict.FLAG
        yield context.finding(verdict, message, worst.white_share, limit, worst.span_s)


def _judge_dataset_overexposure(peers: PeerGroup, limits: CheckLimits) -> Findings:
    for camera in peers.streams(BLOWN_OUT_VIDEO):
        white = peers.stats(BLOWN_OUT_VIDEO, camera, lambda peer: peer.white_share)
        if white and white.median > limits["share_white"]:
            message = f"Camera {camera} is {white.median:.0%} white in most episodes, and may be overexposed."
            yield Finding(BLOWN_OUT_VIDEO.name, Verdict.FLAG, message, camera)


BLACK_VIDEO = Check(
    "black_video",
    "A camera saw nothing: check the lens cap, the lights and the camera's cable.",
    Darkness,
    _measure_black,
    _judge_black,
    {"longest_s": 0.0, "darkest_level": 25.0, "share_of_typical": 0.45},
)
BLOWN_OUT_VIDEO: Check[Overexposure] = Check(
    "blown_out_video",
    "Turn the camera away from lamps and windows, or lower its exposure.",
    Overexposure,
    _measure_overexposure,
    _judge_overexposure,
    {"share_white": 0.4},
    judge_dataset=_judge_dataset_overexposure,
)
