"""The check for video that is out of step with the joints.

The offset is the lag at which the joints' velocities best explain the optical flow. Where no lag stands out,
the episode is timed by its peers' flow pattern.
"""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from goodtake.episodes.row_filters import peak_position
from goodtake.episodes.video_summary import VideoSummary
from goodtake.qa.checks.check import JOINTS, Check, CheckContext, CheckLimits, Findings
from goodtake.qa.checks.flow_pattern import (
    UsualPattern,
    VideoTiming,
    encode_pattern,
    patterns_by_lag,
    principal_components,
)
from goodtake.qa.checks.flow_regression import (
    GOOD_CLARITY,
    LEAST_CLARITY,
    LONGEST_OFFSET_S,
    SURE_CLARITY,
    fit_by_lag,
    peak_clarity,
    usable_steps,
)
from goodtake.qa.checks.peers import FEWEST_CLOSE_PEERS, FEWEST_PEERS, PeerGroup, RobustStats
from goodtake.qa.checks.signals import NotRunError, Signals, Span
from goodtake.qa.checks.stored_measurements import StoredAs
from goodtake.qa.findings import Finding, Verdict

NOTICEABLE_FRAMES = 1.5
"""A smaller offset is within the estimate's error, and is not reported."""
_LEAST_LIMIT_FRAMES = 2
"""Without peers, no offset up to this is flagged, however slow the frame rate."""
_SIGMAS = 4
"""An offset or a clarity within this many robust standard deviations of the peers' is normal."""
_TIMED_SHARE = 0.5
"""A camera has a usual offset if this share of the peers can be timed. Noise alone times a few by chance."""
ENOUGH_FLOW_SHARE = 0.6
"""Footage with this share of the peers' optical flow should be as easy to time as theirs."""
_MISMATCH_CLARITY_SHARE = 0.3
"""If such footage has under this share of the peers' clarity, it does not show these joints."""


@dataclass(frozen=True)
class VideoOffset:
    """The evidence on one camera's offset. All but the first two fields are None if too little moves."""

    fps: float
    span_s: Span
    clarity: float | None = None
    """How far the best lag stands out from the others, from 0 to 1."""
    total_flow_px: Annotated[float | None, StoredAs("motion")] = None
    best_guess_frames: int | None = None
    """The best lag, however little it stands out."""
    timing: VideoTiming | None = None


def _measure_camera(signals: Signals, video: VideoSummary) -> VideoOffset:
    motion, fps = signals.motion, signals.fps
    if (fits := fit_by_lag(motion, video)) is None:
        return VideoOffset(fps, signals.whole_span_s)
    clarity, most_lag, best = peak_clarity(fits, fps), len(fits) // 2, int(fits.argmax())
    patterns, timing = patterns_by_lag(motion, video, usable_steps(motion, video), most_lag), VideoTiming(fps)
    if clarity >= LEAST_CLARITY:
        timing = VideoTiming(fps, peak_position(fits) - most_lag, encode_pattern(patterns[best]))
    if not clarity >= SURE_CLARITY:
        components, strengths = principal_components(patterns)
        timing = replace(timing, components=components, strengths=strengths)
    total_flow_px = abs(video.flow).sum(dtype=float)
    return VideoOffset(fps, signals.whole_span_s, clarity, total_flow_px, best - most_lag, timing)


def _measure(signals: Signals) -> dict[str, VideoOffset]:
    return {camera: _measure_camera(signals, video) for camera, video in signals.readable_videos.items()}


class _PeerTimings:
    """One camera's offsets over a peer group, each improved with the group's usual flow pattern."""

    def __init__(self, timings: list[VideoTiming]) -> None:
        self._pattern = UsualPattern([each.pattern for each in timings if each.pattern])
        offsets = [frames for frames in map(self.offset_frames, timings) if frames is not None]
        self.count = len(offsets)
        self.stats = (
            RobustStats.of(offsets)
            if len(offsets) >= max(FEWEST_PEERS, _TIMED_SHARE * len(timings))
            else None
        )

    def offset_frames(self, timing: VideoTiming) -> float | None:
        """Return the lag at which an episode clearly shows the usual pattern, or else its own estimate."""
        fits = self._pattern.similarity_by_lag(timing)
        if fits is not None and fits.max() > 0 and peak_clarity(fits, timing.fps) >= SURE_CLARITY:
            return peak_position(fits) - len(fits) // 2
        return timing.offset_frames


def offset_frames(context: CheckContext[VideoOffset]) -> tuple[float | None, RobustStats | None]:
    """Return the episode's offset, positive if the video is late, and its peers'. Either may be unknown."""
    for peers in context.peer_groups:
        timings = peers.summary(context.check, context.stream, lambda peer: peer.timing, _PeerTimings)
        if timings.count >= FEWEST_CLOSE_PEERS:
            break
    own = context.measured.timing
    return timings.offset_frames(own) if own else None, timings.stats


def _describe(camera: str, frames: float, fps: float) -> str:
    amount = f"{abs(frames) / fps * 1000:.0f} ms ({abs(frames):.1f} frames)"
    return (
        f"The video of camera {camera} is offset {amount} {'behind' if frames > 0 else 'ahead of'} the joints"
    )


def _mismatch(context: CheckContext[VideoOffset]) -> Finding | None:
    """Return a finding if footage fits no lag, although it moves as much as that of peers that are clear."""
    own = context.measured
    clarity, flow = (
        context.peer_stats(lambda peer: peer.clarity),
        context.peer_stats(lambda peer: peer.total_flow_px),
    )
    if own.clarity is None or clarity is None or flow is None or clarity.from_wider_group:
        return None
    if clarity.median < GOOD_CLARITY or own.total_flow_px < ENOUGH_FLOW_SHARE * flow.median:
        return None
    # Motion that repeats itself fits at several lags. If the best of them is the usual one, nothing is amiss.
    guess = context.peer_stats(lambda peer: peer.best_guess_frames)
    if guess and abs(own.best_guess_frames - guess.median) <= NOTICEABLE_FRAMES:
        return None
    limit = min(clarity.median - _SIGMAS * clarity.sigma, _MISMATCH_CLARITY_SHARE * clarity.median)
    message = (
        f"The motion that camera {context.stream} shows does not match the joints, although it does in other "
        f"episodes. The video may be another episode's, or offset by over {LONGEST_OFFSET_S:g} s."
    )
    return context.flag(message, own.clarity, limit, own.span_s) if own.clarity < limit else None


def _judge(context: CheckContext[VideoOffset]) -> Findings:
    (frames, peers), fps, span_s = offset_frames(context), context.measured.fps, context.measured.span_s
    if frames is not None and peers is None:
        # Where the peers cannot be timed the camera does not see the arm, and only a clear fit is no chance.
        has_peers = context.peer_stats(lambda peer: peer.clarity) is not None
        if (context.measured.clarity or 0) < (SURE_CLARITY if has_peers else GOOD_CLARITY):
            frames = None
    if frames is None:
        if (finding := _mismatch(context)) is None:
            raise NotRunError(f"camera {context.stream} shows too little of the arm's motion to tell")
        yield finding
    elif peers:
        limit = max(context.limits["from_typical_s"] * fps, NOTICEABLE_FRAMES, _SIGMAS * peers.sigma)
        if abs(extra := frames - peers.median) > limit:
            message = f"{_describe(context.stream, extra, fps)}, compared with the other episodes."
            yield context.flag(message, extra, np.copysign(limit, extra), span_s)
    elif abs(frames) >= NOTICEABLE_FRAMES:
        verdict, limit = _against_fixed_limits(frames, fps, context.limits)
        yield context.finding(verdict, f"{_describe(context.stream, frames, fps)}.", frames, limit, span_s)


def _against_fixed_limits(frames: float, fps: float, limits: CheckLimits) -> tuple[Verdict, float]:
    """Return the verdict on an offset, and the limit for it. Every camera is somewhat late; none is early."""
    limit = max(_LEAST_LIMIT_FRAMES, limits["longest_s" if frames > 0 else "from_typical_s"] * fps)
    return Verdict.FLAG if abs(frames) > limit else Verdict.PASS, float(np.copysign(limit, frames))


def _judge_dataset(peers: PeerGroup, limits: CheckLimits) -> Findings:
    for camera in peers.streams(VIDEO_OFFSET):
        frames = peers.summary(VIDEO_OFFSET, camera, lambda peer: peer.timing, _PeerTimings).stats
        fps = peers.stats(VIDEO_OFFSET, camera, lambda peer: peer.fps)
        if frames and fps and abs(frames.median) >= NOTICEABLE_FRAMES:
            verdict, limit = _against_fixed_limits(frames.median, fps.median, limits)
            message = f"{_describe(camera, frames.median, fps.median)}, throughout the dataset."
            yield Finding(
                VIDEO_OFFSET.name, verdict, message, camera, value=float(frames.median), limit=limit
            )


VIDEO_OFFSET: Check[VideoOffset] = Check(
    "video_offset",
    "The video is out of step with the arms: close other programs, and tell a lead if it goes on.",
    VideoOffset,
    _measure,
    _judge,
    {"from_typical_s": 0.075, "longest_s": 0.15},
    depends_on=(JOINTS,),
    explained_by=(
        "black_video",
        "frozen_video",
        "frozen_state",
        "undecodable_video",
        "blown_out_video",
        "camera_framing",
    ),
    judge_dataset=_judge_dataset,
    can_be_shared=True,
    version="3",
)
