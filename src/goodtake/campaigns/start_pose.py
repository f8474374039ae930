"""A task's start pose: from the campaign file's degrees by joint name to a rig's joint positions."""

import numpy as np

from goodtake.base.errors import RefusedError
from goodtake.campaigns.campaign import Campaign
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
