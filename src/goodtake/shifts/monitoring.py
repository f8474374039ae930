"""Reads a rig's joints, buses and cameras for `rig monitor`. It asks nothing of the arms."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.catalog.workspace import Workspace
from goodtake.collect.control.client import arms_in_use
from goodtake.collect.joint_readings import JointSnapshot, joint_readings
from goodtake.collect.station import open_station
from goodtake.collect.status import ArmsStatus, ArmState, CameraStatus
from goodtake.rigs.file_rig import FileRig
from goodtake.rigs.followers.lerobot import LeRobotFile
from goodtake.rigs.interface import Rig
from goodtake.rigs.stepped import SteppedRig
from goodtake.shifts.confirmations import is_unasked_hold
from goodtake.shifts.incident_log import enter_incidents
from goodtake.sim.twin.live import LiveTwin


@dataclass(frozen=True)
class RigReading:
    """A rig's joints and health at one moment."""

    arms: ArmsStatus
    joints: list[JointSnapshot]
    cameras: tuple[CameraStatus, ...] = ()
    recorder_pid: int | None = None
    """The process that has the rig, if another does. Its cameras cannot be read then."""

    @property
    def problems(self) -> list[str]:
        """A sentence for each thing that stops the arms or a camera. Warnings are among `arms.warnings`."""
        arms = self.arms
        is_stopped = is_unasked_hold(arms) or (arms.cause and arms.state in (ArmState.OFF, ArmState.FAULT))
        return [arms.reason] * bool(is_stopped) + [each.problem for each in self.cameras if each.problem]


@contextmanager
def monitored(workspace: Workspace, rig: Rig) -> Iterator[Callable[[float], RigReading]]:
    """Yield a function that lets so many seconds pass, and then reads the rig.

    A rig that a recorder has is read through its control process. Any other is opened, and kept meanwhile.
    """
    embodiment = rig.info.embodiment

    def read_beside_recorder(seconds: float) -> RigReading:
        time.sleep(seconds)
        if (in_use := arms_in_use(rig.info)) is None:
            raise GoodtakeError(f"The recorder has left the rig {rig.info.name}. Monitor it again.")
        return RigReading(in_use[1], joint_readings(embodiment, in_use[1]), recorder_pid=in_use[0])

    def read_station(seconds: float) -> RigReading:
        station.advance(seconds)
        status = station.status()
        return RigReading(status.arms, joint_readings(embodiment, status.arms), status.cameras)

    if not isinstance(rig, SteppedRig) and arms_in_use(rig.info):
        yield read_beside_recorder
        return
    if isinstance(rig, FileRig) and isinstance(rig.file, LeRobotFile):
        raise RefusedError(
            f"The rig {rig.info.name} is driven by LeRobot, which switches most robots on as it connects, "
            "and monitoring must switch nothing on. Start `goodtake rig teleop` or a recording with the "
            "arms at rest, and monitor it from a second terminal."
        )
    with ExitStack() as stack:
        if isinstance(rig, LiveTwin):
            stack.enter_context(rig.plugged_in())
        stack.callback(enter_incidents, workspace)
        station = stack.enter_context(open_station(rig, workspace.root))
        yield read_station
