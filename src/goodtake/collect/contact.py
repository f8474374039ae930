"""Says from the latest control ticks which follower touches something, and how hard."""

import numpy as np

from goodtake.collect.status import ArmContact
from goodtake.episodes.take_files import Records
from goodtake.robots.contact_force import ArmForce, ContactForceModel
from goodtake.robots.torque_breakdown import SAMPLE_S

_LEAST_FORCE_N = 6.0
"""Less may be a camera on the wrist, a cable, or a light thing in the gripper."""
_TIMES_DOUBT = 3.0
"""A contact is this many times what the model's errors could feign."""
_SHOWN_S, _LASTING_S = 0.3, 0.1
"""The latest 0.3 s are shown if they hold 0.1 s of contact, so that the figure does not flicker."""
_LOOKED_AT_NS = 500_000_000


def contacts_in(ticks: Records, model: ContactForceModel) -> tuple[ArmContact, ...]:
    """Return the contact of each arm whose masses are known and whose motors report torque."""
    if not len(ticks):
        return ()
    ticks = ticks[ticks["tick_mono_ns"] >= ticks["tick_mono_ns"][-1] - _LOOKED_AT_NS]
    forces = model.estimate(ticks["measured_mono_ns"], ticks["position_rad"], ticks["torque_nm"])
    return tuple(ArmContact(force.arm, _contact_n(force)) for force in forces)


def _contact_n(force: ArmForce) -> float:
    latest = slice(-round(_SHOWN_S / SAMPLE_S), None)
    size_n = force.size_n[latest]
    touching_n = size_n[size_n > np.maximum(_LEAST_FORCE_N, _TIMES_DOUBT * force.doubt_n[latest])]
    return float(np.median(touching_n)) if len(touching_n) * SAMPLE_S >= _LASTING_S else 0.0
