"""Collect robot demonstrations that are worth training on.

The names in `__all__` are the Python API, and keep working in later releases. Everything else is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from goodtake.api import check, convert
    from goodtake.api_delivery import verify
    from goodtake.api_workspace import create_workspace, open_workspace
    from goodtake.base.errors import GoodtakeError
    from goodtake.datasets.formats.registry import open_dataset
    from goodtake.episodes.episode import Episode, TaskOutcome
    from goodtake.qa.checks.registry import add_check
    from goodtake.qa.findings import Finding, Verdict
    from goodtake.rigs.cameras.interface import Camera, CameraInfo, Frame
    from goodtake.rigs.composed_arms import ComposedArms
    from goodtake.rigs.interface import Arms, Follower, FollowerSample, Leader, LeaderSample, Rig, RigInfo
    from goodtake.rigs.limits import Limits
    from goodtake.rigs.python_rigs import add_rig
    from goodtake.rigs.sensors.added import add_sensor
    from goodtake.rigs.sensors.interface import Sensor, SensorInfo, SensorSample
    from goodtake.robots.embodiment import Embodiment, Joint

__all__ = [
    "Arms",
    "Camera",
    "CameraInfo",
    "ComposedArms",
    "Embodiment",
    "Episode",
    "Finding",
    "Follower",
    "FollowerSample",
    "Frame",
    "GoodtakeError",
    "Joint",
    "Leader",
    "LeaderSample",
    "Limits",
    "Rig",
    "RigInfo",
    "Sensor",
    "SensorInfo",
    "SensorSample",
    "TaskOutcome",
    "Verdict",
    "add_check",
    "add_rig",
    "add_sensor",
    "check",
    "convert",
    "create_workspace",
    "open_dataset",
    "open_workspace",
    "verify",
]

# Imported on first use, so that the command line starts at once.
_MODULES = {
    "rigs.cameras.interface": ("Camera", "CameraInfo", "Frame"),
    "rigs.composed_arms": ("ComposedArms",),
    "rigs.sensors.interface": ("Sensor", "SensorInfo", "SensorSample"),
    "rigs.sensors.added": ("add_sensor",),
    "rigs.python_rigs": ("add_rig",),
    "rigs.interface": ("Arms", "Follower", "FollowerSample", "Leader", "LeaderSample", "Rig", "RigInfo"),
    "rigs.limits": ("Limits",),
    "datasets.formats.registry": ("open_dataset",),
    "episodes.episode": ("Episode", "TaskOutcome"),
    "base.errors": ("GoodtakeError",),
    "qa.checks.registry": ("add_check",),
    "qa.findings": ("Finding", "Verdict"),
    "robots.embodiment": ("Embodiment", "Joint"),
    "api": ("check", "convert"),
    "api_delivery": ("verify",),
    "api_workspace": ("create_workspace", "open_workspace"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"goodtake.{module}"), name)
    raise AttributeError(f"module 'goodtake' has no attribute '{name}'")
