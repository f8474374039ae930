"""Gathers what the browser's player shows of an episode: its cameras, joint plots and findings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from markupsafe import Markup

from goodtake.episodes.episode import Episode
from goodtake.qa.findings import Finding
from goodtake.qa.report.joints import joint_plot, row_at
from goodtake.web.clips import cameras_in_order

if TYPE_CHECKING:
    from goodtake.catalog.reviews import Trim


@dataclass(frozen=True)
class PlayedCamera:
    """A camera in the player, and the address of its video."""

    name: str
    url: str
    width: int
    height: int


@dataclass(frozen=True)
class Playback:
    """An episode as `player.html` shows it. The timeline counts rows, so row i is at i / fps."""

    rows: int
    fps: float
    cameras: list[PlayedCamera]
    joints: Markup
    findings: Sequence[Finding]
    finding_rows: list[int]
    suggested_trim: "Trim | None"


def playback_of(
    episode: Episode,
    findings: Sequence[Finding],
    cameras_url: str,
    suggested_trim: "Trim | None" = None,
    *,
    most_joints: int,
) -> Playback:
    """Prepare an episode for the player. Camera number n is served at `cameras_url`/n."""
    cameras = [
        PlayedCamera(
            name, f"{cameras_url}/{number}", episode.cameras[name].width, episode.cameras[name].height
        )
        for number, name in enumerate(cameras_in_order(episode))
        if not episode.cameras[name].is_depth
    ]
    rows = [row_at(episode, finding.start_s) for finding in findings if finding.start_s is not None]
    joints = joint_plot(episode, findings, most_joints)
    return Playback(episode.rows, episode.fps, cameras, joints, findings, rows, suggested_trim)
