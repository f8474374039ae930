"""The reasons for which a rig's arms are held or faulted."""

from dataclasses import dataclass
from enum import StrEnum


class StopCause(StrEnum):
    """Why the arms stopped. The values are stored in the incident log, so they never change."""

    REQUESTED = "requested"
    PLANNED = "planned"
    """A routine hold, such as the one that ends a trial. The only cause that is not logged."""
    FOLLOWING_ERROR = "following_error"
    SUSTAINED_TORQUE = "sustained_torque"
    REST_NOT_REACHED = "rest_not_reached"
    POSE_NOT_REACHED = "pose_not_reached"
    LEADER_JUMPED = "leader_jumped"
    LEADER_FAILED = "leader_failed"
    POLICY_FAILED = "policy_failed"
    POLICY_SERVER_FAILED = "policy_server_failed"
    OBSERVATION_STALE = "observation_stale"
    STATION_LOST = "station_lost"
    MOTOR_HOT = "motor_hot"
    MOTOR_FAULT = "motor_fault"
    MOTOR_SILENT = "motor_silent"
    BUS_FAILED = "bus_failed"
    DRIVER_FAILED = "driver_failed"
    SWITCH_OFF_FAILED = "switch_off_failed"
    CONTROL_PROCESS_LOST = "control_process_lost"

    @property
    def is_the_rigs(self) -> bool:
        """True if the equipment failed, as opposed to anything that an operator or a policy did."""
        return self in (
            StopCause.LEADER_FAILED,
            StopCause.POLICY_SERVER_FAILED,
            StopCause.OBSERVATION_STALE,
            StopCause.STATION_LOST,
            StopCause.MOTOR_HOT,
            StopCause.MOTOR_FAULT,
            StopCause.MOTOR_SILENT,
            StopCause.BUS_FAILED,
            StopCause.DRIVER_FAILED,
            StopCause.SWITCH_OFF_FAILED,
            StopCause.CONTROL_PROCESS_LOST,
        )


@dataclass(frozen=True)
class StopReason:
    """A reason to stop the arms."""

    cause: StopCause
    reason: str
    """A sentence for the operator."""
    joint: str | None = None
    """The name of the joint that it concerns, if it concerns one."""
