"""Reads and writes a task's start pose, the joint angles at which each of its takes begins."""

import numpy as np
import tomlkit

from goodtake.base.errors import RefusedError
from goodtake.campaigns.campaign import Campaign, get_campaign
from goodtake.catalog.episodes import EpisodeRow, get_episode, list_episodes
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import STATE
from goodtake.episodes.sealed import open_episode
from goodtake.robots.embodiment import Embodiment
from goodtake.robots.kinematics import Floats


def start_pose_rad(campaign: Campaign, embodiment: Embodiment) -> Floats:
    """Return a campaign's start pose [joints]. Raises RefusedError unless it has just these joints."""
    advice = f"A lead gets the lines for its file from `goodtake campaign start-pose {campaign.name}`."
    if not (pose_deg := campaign.recordable().task.start_pose_deg):
        raise RefusedError(f"'{campaign.name}' has no start pose. {advice}")
    names = [joint.name for joint in embodiment.joints]
    if strange := [name for name in pose_deg if name not in names]:
        raise RefusedError(f"The start pose names {strange[0]}, which this rig does not have. {advice}")
    if missing := [name for name in names if name not in pose_deg]:
        raise RefusedError(f"The start pose lacks this rig's {missing[0]}. {advice}")
    return np.radians([pose_deg[name] for name in names])


def first_pose_deg(
    workspace: Workspace, campaign: str, episode_id: str | None = None
) -> tuple[EpisodeRow, dict[str, float]]:
    """Return a take, by default the campaign's latest, with each follower joint's angle at its start."""
    with workspace.reading() as tx:
        campaign_id = get_campaign(tx, campaign).id
        takes = (
            [get_episode(tx, episode_id)]
            if episode_id
            else list_episodes(tx, campaign_id=campaign_id, last=1)
        )
    if not takes:
        raise RefusedError(
            f"'{campaign}' has no take yet. Record one with `goodtake record --practice`, and start it with "
            "the arms in the pose that you want."
        )
    episode = open_episode(workspace.episode_folder((take := takes[0]).id))
    if episode.embodiment is None or not episode.rows:
        raise RefusedError(
            f"Take {take.id[:8]} is empty, or its robot is unknown. Name another with --episode."
        )
    pose_deg = np.degrees(episode.embodiment.from_lerobot(episode.columns[STATE].values[0]))
    names = (joint.name for joint in episode.embodiment.joints)
    return take, {name: round(float(angle), 1) + 0.0 for name, angle in zip(names, pose_deg, strict=True)}


def start_pose_lines(take: EpisodeRow, pose_deg: dict[str, float]) -> str:
    """Return a pose as TOML that can be added to the end of a campaign's file."""
    table = tomlkit.dumps({"task": {"start_pose_deg": pose_deg}})
    return f"# The pose in which take {take.id[:8]} began.\n{table}".rstrip()
