"""Lists a rig's joints one by one with their present readings, in the units that people read."""

from dataclasses import dataclass
from math import degrees, isfinite, nan

from goodtake.collect.status import ArmsStatus
from goodtake.robots.embodiment import Embodiment


@dataclass(frozen=True)
class JointSnapshot:
    """One follower joint and its leader at one moment. What the hardware does not report is None."""

    joint: str
    leader_deg: float | None
    position_deg: float | None
    torque_nm: float | None
    temperature_c: float | None


def joint_readings(embodiment: Embodiment, arms: ArmsStatus) -> list[JointSnapshot]:
    """Return a reading for each of the embodiment's joints."""
    torques_nm = arms.torque_nm or (nan,) * len(embodiment.joints)
    return [
        JointSnapshot(joint.name, *map(_rounded, (degrees(leader), degrees(position), torque, temperature)))
        for joint, leader, position, torque, temperature in zip(
            embodiment.joints, arms.leader_rad, arms.position_rad, torques_nm, arms.temperature_c, strict=True
        )
    ]


def figure(value: float | None, decimals: int) -> str:
    """Format a reading for a table: a dash for None, and no minus sign on a zero."""
    return "-" if value is None else f"{value:z.{decimals}f}"


def _rounded(value: float) -> float | None:
    return round(value, 2) if isfinite(value) else None
