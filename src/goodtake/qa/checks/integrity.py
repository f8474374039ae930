"""Checks for data that is missing or broken: NaNs, absent streams, damaged or short videos, no task text."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from goodtake.base.errors import DamagedError
from goodtake.episodes.episode import ACTION, CUT_SHORT, STATE
from goodtake.episodes.row_filters import longest_run
from goodtake.qa.checks.check import WHOLE_EPISODE, Check, CheckContext, CheckLimits, Findings, during
from goodtake.qa.checks.irregularities import irregularity_finding, missing_videos
from goodtake.qa.checks.peers import FEWEST_PEERS, PeerGroup
from goodtake.qa.checks.signals import Signals, Span
from goodtake.qa.checks.stored_measurements import StoredAs
from goodtake.qa.findings import Finding, Verdict


@dataclass(frozen=True)
class BadNumbers:
    """The NaN, null and infinite values of one column."""

    rows: int
    first_dimension: Annotated[str | None, StoredAs("name")]
    is_unused: Annotated[bool, StoredAs("unused")]
    """True if the dimensions with bad values have no good ones, like a sensor that is not fitted."""
    span_s: Span


def _measure_numbers(signals: Signals) -> dict[str, BadNumbers]:
    episode, measured = signals.episode, {}
    columns = {key: (column.values, column.names) for key, column in episode.columns.items()}
    for key, (values, names) in {**columns, "timestamp": (episode.time_s, None)}.items():
        if values.dtype.kind != "f" or not values.size or np.isfinite(values).all():
            continue
        bad = ~np.isfinite(values).reshape(len(values), -1)
        first = int(bad.any(axis=0).argmax())
        measured[key] = BadNumbers(
            rows=int(np.count_nonzero(bad.any(axis=1))),
            first_dimension=names[first] if names and len(names) == bad.shape[1] else None,
            is_unused=bool(np.array_equal(bad.any(axis=0), bad.all(axis=0))),
            span_s=signals.span_s(*longest_run(bad.any(axis=1))),
        )
    return measured


def _judge_numbers(context: CheckContext[BadNumbers]) -> Findings:
    bad, is_trained_on = context.measured, context.stream in (STATE, ACTION, "timestamp")
    where = f"{context.stream} ({bad.first_dimension})" if bad.first_dimension else context.stream
    verdict = Verdict.REJECT if is_trained_on else Verdict.PASS if bad.is_unused else Verdict.FLAG
    message = f"{where} has no valid number (NaN, null or infinite) in {bad.rows} of the rows"
    yield context.finding(verdict, f"{message}, {during(bad.span_s)}.", bad.rows, 0, bad.span_s)


@dataclass(frozen=True)
class DecodedVideo:
    """How many frames of one camera's video could be decoded, beside the episode's count of rows."""

    frames: int
    rows: int
    damage: str | None
    """Why decoding stopped early, if it did."""
    span_s: Span


def _measure_videos(signals: Signals) -> dict[str, DecodedVideo]:
    rows, measured = signals.episode.rows, {}
    for name, video in signals.episode.cameras.items():
        frames, damage = 0, None
        if video.is_depth:
            try:
                for _ in video.images():
                    frames += 1
            except DamagedError as error:
                damage = str(error)
        else:
            frames, damage = signals.videos[name].frames, signals.videos[name].damage
        if not damage:
            frames = signals.episode.source_frames.get(name, frames)
        measured[name] = DecodedVideo(frames, rows, damage, signals.span_s(*sorted((frames, rows))))
    return measured


def _judge_decoding(context: CheckContext[DecodedVideo]) -> Findings:
    if (video := context.measured).damage:
        message = f"The video of camera {context.stream} cannot be played from frame {video.frames} on"
        yield context.finding(
            Verdict.REJECT, f"{message}: {video.damage}", video.frames, video.rows, video.span_s
        )


def _judge_frame_count(context: CheckContext[DecodedVideo]) -> Findings:
    video = context.measured
    if not video.damage and video.frames != video.rows:
        is_short = video.frames < video.rows
        message = (
            f"The video of camera {context.stream} is too {'short' if is_short else 'long'}: "
            f"{video.frames} frames for {video.rows} rows of joint data."
        )
        message += "" if is_short else " Each row gets the frame nearest to its time."
        verdict = Verdict.REJECT if is_short else Verdict.FLAG
        yield context.finding(verdict, message, video.frames, video.rows, video.span_s)


@dataclass(frozen=True)
class PresentStreams:
    """Which of the state, the actions and the cameras an episode has."""

    streams: list[str]
    span_s: Span
    missing_videos: Finding | None = None
    """The reject of an episode whose dataset declares cameras, and has no video at all."""
    source_damage: list[Finding] = field(default_factory=list)
    """What is missing from the episode's whole dataset, for which no single episode is blamed."""
    cut_short: str | None = None
    """Why the end of its own recording is lost, if it is."""


def _measure_streams(signals: Signals) -> dict[str, PresentStreams]:
    episode = signals.episode
    streams = [*(key for key in (STATE, ACTION) if key in episode.columns), *episode.cameras]
    missing = missing_videos(episode.source_damage, episode.cameras)
    damage = [irregularity_finding(each) for each in episode.source_damage if each.kind != CUT_SHORT]
    cut_short = next((each.message for each in episode.source_damage if each.kind == CUT_SHORT), None)
    return {WHOLE_EPISODE: PresentStreams(streams, signals.whole_span_s, missing, damage, cut_short)}


def _streams_of_most(by_episode: list[list[str]]) -> list[str]:
    """Return the streams that more than half of the episodes have."""
    streams = sorted({stream for streams in by_episode for stream in streams})
    common = [stream for stream in streams if sum(stream in own for own in by_episode) > len(by_episode) / 2]
    return common if len(by_episode) >= FEWEST_PEERS - 1 else []


def _judge_streams(context: CheckContext[PresentStreams]) -> Findings:
    present, rig = context.measured, context.peer_groups[-1]
    if present.missing_videos:
        yield present.missing_videos
    if present.cut_short:
        yield context.flag(present.cut_short, span_s=present.span_s)
    for stream in rig.summary(context.check, WHOLE_EPISODE, lambda peer: peer.streams, _streams_of_most):
        if stream not in present.streams:
            message = f"{stream} is missing, and most other episodes have it."
            yield context.finding(Verdict.REJECT, message, span_s=present.span_s)
    if not {STATE, ACTION} & set(present.streams):
        message = "The episode has neither state nor actions, so its motion could not be checked."
        yield context.flag(message, span_s=present.span_s)


def _distinct(by_episode: list[list[Finding]]) -> list[Finding]:
    return list(dict.fromkeys(finding for findings in by_episode for finding in findings))


def _judge_sources(peers: PeerGroup, _: CheckLimits) -> Findings:
    return peers.summary(MISSING_STREAM, WHOLE_EPISODE, lambda peer: peer.source_damage, _distinct)


@dataclass(frozen=True)
class TaskText:
    """Whether an episode lacks its instruction."""

    is_empty: Annotated[bool, StoredAs("empty")]
    span_s: Span


def _judge_task(context: CheckContext[TaskText]) -> Findings:
    if context.measured.is_empty:
        message = "The task text is empty, so a policy is not told what this episode shows."
        yield context.flag(message, span_s=context.measured.span_s)


NOT_A_NUMBER = Check(
    "not_a_number",
    "A sensor gave no reading: check the arm's cables.",
    BadNumbers,
    _measure_numbers,
    _judge_numbers,
)
UNDECODABLE_VIDEO = Check(
    "undecodable_video",
    "A video file is damaged: check the disk, and run `goodtake doctor`.",
    DecodedVideo,
    _measure_videos,
    _judge_decoding,
)
FRAME_COUNT = Check(
    "frame_count",
    "A camera lost frames: check its cable and the disk's free space.",
    DecodedVideo,
    _measure_videos,
    _judge_frame_count,
)
MISSING_STREAM: Check[PresentStreams] = Check(
    "missing_stream",
    "A camera or an arm was not recorded: run `goodtake rig check`.",
    PresentStreams,
    _measure_streams,
    _judge_streams,
    judge_dataset=_judge_sources,
)
EMPTY_TASK = Check(
    "empty_task",
    "Ask a lead to give the task its instruction.",
    TaskText,
    lambda signals: {"task": TaskText(not signals.episode.task.strip(), signals.whole_span_s)},
    _judge_task,
)
