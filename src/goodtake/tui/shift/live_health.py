"""Describes the arms' health for the live page: warm motors, joints near their limits, and contact."""

import math
from collections.abc import Sequence

import numpy as np

from goodtake.collect.status import ArmContact, ArmsStatus, ArmState
from goodtake.rigs.health import WARM_C
from goodtake.rigs.interface import RigInfo
from goodtake.rigs.limits import LimitsInForce
from goodtake.rigs.stop_reasons import StopCause
from goodtake.shifts.live.view import LiveReading
from goodtake.tui.palette import ACCENT, MUTED, WARN
from goodtake.tui.shift.panels import contact_text

_NEAR_LIMIT_DEG = 5.0
_MOST_JOINTS_NAMED = 3
"""How many of the warmest joints, and of those nearest to a limit, are named."""
_NO_FRESH_READINGS = (StopCause.CONTROL_PROCESS_LOST, StopCause.BUS_FAILED, StopCause.MOTOR_SILENT)


class HealthReadings:
    """Words one rig's readings. A joint is named only when it needs attention."""

    def __init__(self, info: RigInfo) -> None:
        self._limits = LimitsInForce(info.embodiment, info.limits)
        self._joints = [joint.name for joint in info.embodiment.joints]

    def of(self, arms: ArmsStatus, contacts: Sequence[ArmContact]) -> tuple[LiveReading, ...]:
        """Return the readings, or a warning in their place if the motors' last answers are old."""
        if arms.cause in _NO_FRESH_READINGS or not arms.rate_hz:
            return (LiveReading("▲ no fresh readings of the joints", WARN),)
        readings = [*self._temperatures(arms), *self._near_limits(arms)]
        if contact := contact_text(contacts).plain:
            readings.append(LiveReading(contact, WARN if contact.startswith("▲") else ACCENT))
        return tuple(readings)

    def _temperatures(self, arms: ArmsStatus) -> list[LiveReading]:
        named = zip(arms.temperature_c, self._joints, strict=False)
        hottest = sorted((pair for pair in named if math.isfinite(pair[0])), reverse=True)
        warm = [
            LiveReading(f"▲ {name} {heat_c:.0f} °C", WARN) for heat_c, name in hottest if heat_c >= WARM_C
        ]
        if warm or not hottest:
            return warm[:_MOST_JOINTS_NAMED]
        return [LiveReading(f"✓ motors {hottest[0][0]:.0f} °C", MUTED)]

    def _near_limits(self, arms: ArmsStatus) -> list[LiveReading]:
        if arms.state is ArmState.OFF:  # They then rest against their limits.
            return []
        margins_deg = np.degrees(self._limits.margins_rad(np.array(arms.position_rad)))
        near = [at for at in margins_deg.argsort()[:_MOST_JOINTS_NAMED] if margins_deg[at] < _NEAR_LIMIT_DEG]
        readings = []
        for at in sorted(near):
            where = f"{margins_deg[at]:.0f}° from" if margins_deg[at] >= 1 else "at"
            readings.append(LiveReading(f"▲ {self._joints[at]} {where} its limit", WARN))
        return readings or [LiveReading("✓ no joint near a limit", MUTED)]
