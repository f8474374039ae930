"""Plots an episode's joint values over time as SVG, marking where the quality checks found problems."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup

from goodtake.base.html.plots import MarkedSpan, time_series_plot
from goodtake.episodes.episode import Episode
from goodtake.episodes.joint_corrections import NO_CORRECTIONS, JointCorrections
from goodtake.episodes.joint_signals import JointSignals
from goodtake.episodes.joint_track import JointTrack
from goodtake.qa.findings import Finding


def row_at(episode: Episode, time_s: float) -> int:
    """Return the row at a finding's time.

    The checks count rows at the declared rate, whatever the dataset's own timestamps say.
    """
    return max(0, min(round(time_s * episode.fps), episode.rows - 1))


def plotting_order(track: JointTrack) -> list[int]:
    """Return the column indices of a joint time series: grippers first, then those that move most.

    Velocities, efforts and ignored dimensions come last.
    """
    spread = np.ma.masked_invalid(track.raw).std(axis=0).filled(0)
    return sorted(
        range(len(spread)),
        key=lambda at: (at not in track.kept, not track.dimensions[at].is_gripper, -spread[at]),
    )


def joint_plot(
    episode: Episode,
    findings: Sequence[Finding],
    most_lanes: int,
    corrections: JointCorrections = NO_CORRECTIONS,
) -> Markup:
    """Return an SVG with one subplot (lane) per joint, up to `most_lanes`. Empty without joint data.

    Joints that a finding names come first. Marked spans are numbered as `findings` are, from 1.
    """
    joints = JointSignals(episode, corrections)
    if episode.rows < 2 or (motion := joints.motion) is None:
        return Markup()
    values, names = motion.raw, [dimension.name for dimension in motion.dimensions]
    unmentioned = [not any(name in finding.message for finding in findings) for name in names]
    lanes = sorted(sorted(plotting_order(motion), key=lambda at: unmentioned[at])[:most_lanes])

    # Actions that are changes or velocities would only flatten the positions.
    targets = None if joints.targets is None else joints.targets[:, lanes]

    spans = [
        MarkedSpan(
            row_at(episode, finding.start_s) / episode.fps,
            row_at(episode, finding.start_s if finding.end_s is None else finding.end_s) / episode.fps,
            finding.verdict,
            str(number),
        )
        for number, finding in enumerate(findings, 1)
        if finding.start_s is not None
    ]
    time_s = np.arange(len(values)) / episode.fps
    return time_series_plot(time_s, values[:, lanes], [names[lane] for lane in lanes], spans, targets)
