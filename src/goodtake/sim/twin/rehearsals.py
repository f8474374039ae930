"""The faults that an operator can rehearse on a twin, and what to do about each."""

from enum import StrEnum


class RehearsedFault(StrEnum):
    """A fault by the name that `record --rehearse` takes."""

    TRIPPED_MOTOR = "tripped-motor"
    HOT_MOTOR = "hot-motor"
    LEADER_CABLE = "leader-cable"
    DEAD_BUS = "dead-bus"
    BLOCKED_FOLLOWER = "blocked-follower"
    STALLED_CAMERA = "stalled-camera"


ADVICE = {
    RehearsedFault.TRIPPED_MOTOR: (
        "A motor has tripped, so its joint is limp. Never try to catch an arm. "
        "Stop the take, look for what overloaded it, stand clear, clear the fault, and engage."
    ),
    RehearsedFault.HOT_MOTOR: (
        "A motor is too hot, and holding keeps it so. Stop the take, and park. Engage once it has cooled, "
        "which takes seconds here and many minutes on a real arm."
    ),
    RehearsedFault.LEADER_CABLE: (
        "A leader's cable is out, so both arms hold. Stop the take, plug it in (the twin does that for you), "
        "match the leaders to the followers, and engage."
    ),
    RehearsedFault.DEAD_BUS: (
        "A follower's bus is dead, so that arm falls when its motors time out. Keep clear. Stop the take, "
        "check its power and cable (the twin does that for you), clear the fault, and engage."
    ),
    RehearsedFault.BLOCKED_FOLLOWER: (
        "Something blocks a follower. Once it is pushed on, both arms hold and it backs off. Stop the take, "
        "take the obstacle away (the twin does that for you), and engage."
    ),
    RehearsedFault.STALLED_CAMERA: (
        "A camera has stalled. The arms carry on, but the take is spoilt. Stop it, and plug the camera in "
        "again (the twin does that for you). No take starts until its picture is back."
    ),
}
