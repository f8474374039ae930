"""Gathers what the browser's player shows of an episode: its cameras, plots and findings."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from goodtake.episodes.episode import Episode
from goodtake.episodes.joint_corrections import NO_CORRECTIONS, JointCorrections
from goodtake.episodes.trim import Trim
from goodtake.qa.findings import Finding
from goodtake.qa.report.efforts import effort_plots
from goodtake.qa.report.joints import joint_plot, row_at
from goodtake.web.pictures import cameras_in_order, depth_legend


@dataclass(frozen=True)
class PlayedCamera:
    """A camera in the player, and the address of its video."""

    name: str
    url: str
    width: int
    height: int
    legend: str
    """What the colours mean, for a depth camera."""


@dataclass(frozen=True)
class Playback:
    """An episode as `player.html` shows it. The timeline counts rows, so row i is at i / fps."""

    rows: int
    fps: float
    cameras: list[PlayedCamera]
    joints: Markup
    efforts: dict[str, Markup]
    findings: Sequence[Finding]
    finding_rows: list[int]
    suggested_trim: Trim | None


def playback_of(
    episode: Episode,
    findings: Sequence[Finding],
    cameras_url: str,
    suggested_trim: Trim | None = None,
    *,
    most_joints: int = 48,
    corrections: JointCorrections = NO_CORRECTIONS,
) -> Playback:
    """Prepare an episode for the player. Camera number n is served at `cameras_url`/n."""
    cameras = []
    for number, name in enumerate(cameras_in_order(episode)):
        video = episode.cameras[name]
        legend = depth_legend(video) if video.is_depth else ""
        cameras.append(PlayedCamera(name, f"{cameras_url}/{number}", video.width, video.height, legend))
    return Playback(
        rows=episode.rows,
        fps=episode.fps,
        cameras=cameras,
        joints=joint_plot(episode, findings, most_joints, corrections),
        efforts=effort_plots(episode, most_joints),
        findings=findings,
        finding_rows=[row_at(episode, each.start_s) for each in findings if each.start_s is not None],
        suggested_trim=suggested_trim,
    )
