"""The drivers and the fixed facts of a twin that stands at the simulated table."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

import numpy as np

from goodtake.rigs.calibration import EncoderZeros, LeaderWeight
from goodtake.rigs.file_rig import FileRig
from goodtake.rigs.interface import RigInfo
from goodtake.rigs.schema.rig import LeaderSlot
from goodtake.rigs.setup.weighing import stock_weights
from goodtake.robots.embodiment import Embodiment
from goodtake.robots.kinematics import Box, Vector
from goodtake.sim.jog_floor import jogged_at_the_table


@dataclass(frozen=True, kw_only=True)
class TableTwinRig(FileRig):
    """A twin's rig file as a rig, in the frame of the simulated table's campaigns. Its encoders are exact.

    The rig file stays in its make's own frame, so that its lines can be copied to a real rig.
    """

    origin_m: Vector
    """Where the origin of the make's frame lies in the table's."""
    stands_rad: tuple[float, ...]
    """The pose in which the followers rest on their stands."""
    lock_name: str = ""
    """What is locked in place of devices, since every twin gives its wires the same names."""

    leaders_must_hang = False
    """The scripted operator never lets go of them, and their zeros cannot be wrong."""

    @cached_property
    def info(self) -> RigInfo:
        info = super().info
        info = replace(
            info,
            embodiment=_moved_robot(info.embodiment, self.origin_m),
            workspace=_moved_box(info.workspace, self.origin_m),
            rest_rad=info.rest_rad or self.stands_rad,
            devices=(self.lock_name,) if self.lock_name else (),
            is_twin=True,
        )
        return jogged_at_the_table(info) if info.jog_leader else info

    @property
    def zeros(self) -> EncoderZeros:
        return exact_zeros(self)

    def weight_of(self, slot: LeaderSlot) -> LeaderWeight | None:
        return super().weight_of(slot) or stock_weights(self).get(slot.addresses[0])


def exact_zeros(rig: FileRig) -> EncoderZeros:
    """Return the zeros of encoders that have no offsets."""
    no_offsets = (0.0,) * len(rig.info.embodiment.joints)
    return EncoderZeros(
        measured_at=datetime.fromtimestamp(0, UTC),
        robot=rig.file.robot,
        devices=rig.info.devices,
        followers_rad=no_offsets,
        leaders_rad=no_offsets,
    )


def _moved(point_m: Vector, by_m: Vector) -> Vector:
    x, y, z = np.add(point_m, by_m).tolist()
    return x, y, z


def _moved_box(box: Box | None, by_m: Vector) -> Box | None:
    return box and Box(*(_moved(corner_m, by_m) for corner_m in vars(box).values()))


def _moved_robot(robot: Embodiment, by_m: Vector) -> Embodiment:
    arms = []
    for arm in robot.arms:
        base_m, *links_m = arm.chain.offsets_m
        arms.append(replace(arm, chain=replace(arm.chain, offsets_m=(_moved(base_m, by_m), *links_m))))
    return replace(robot, arms=tuple(arms), workspace=_moved_box(robot.workspace, by_m))
