"""Whether the leaders and followers can be trusted this tick, and if not, why not."""

from math import isfinite

import numpy as np

from goodtake.collect.rigs.interface import FollowerSample, LeaderSample, RigInfo

STALE_S = 0.1
WARM_C = 70.0
HOT_C = 85.0
"""Damiao motors switch themselves off at about 100 °C, and then cannot hold."""


class Health:
    """Each method gives a sentence, or None if all is well."""

    def __init__(self, info: RigInfo) -> None:
        self.source = "Leader"
        """What the followers follow, as messages name it."""
        self._names = [joint.name for joint in info.embodiment.joints]
        self._stale_ns = round(max(STALE_S, 2.5 / info.control_rate_hz) * 1e9)

    def of_followers(self, sample: FollowerSample, now_mono_ns: int) -> str | None:
        if sample.faults:
            joint = min(sample.faults)
            others = f" (and {len(sample.faults) - 1} more)" if len(sample.faults) > 1 else ""
            return f"Follower {self._names[joint]}{others}: {sample.faults[joint].rstrip('.')}."
        if now_mono_ns - int(sample.captured_mono_ns.min()) > self._stale_ns:
            silent = np.flatnonzero(sample.captured_mono_ns < now_mono_ns - self._stale_ns)
            others = f" (and {len(silent) - 1} more)" if len(silent) > 1 else ""
            return f"Follower {self._names[silent[0]]}{others} does not answer. Check its power and cable."
        if not isfinite(sample.position_rad.sum()):
            return f"Follower {self._names[np.isfinite(sample.position_rad).argmin()]} gives no position."
        return None

    def of_leaders(self, sample: LeaderSample, now_mono_ns: int) -> str | None:
        if sample.problem is not None:
            return f"{sample.problem[:1].upper()}{sample.problem[1:].rstrip('.')}."
        if now_mono_ns - sample.captured_mono_ns > self._stale_ns:
            return "The leaders do not answer. Check their power and cables."
        if not isfinite(sample.position_rad.sum()):
            return (
                f"{self.source} {self._names[np.isfinite(sample.position_rad).argmin()]} gives no position."
            )
        return None

    def of_heat(self, sample: FollowerSample) -> str | None:
        if not np.fmax.reduce(sample.temperature_c) >= HOT_C:
            return None
        joint = np.nanargmax(sample.temperature_c)
        return (
            f"Follower {self._names[joint]} is at {sample.temperature_c[joint]:.0f} °C. "
            "Park now and let it cool: if it trips, the arm falls."
        )

    def warnings(self, sample: FollowerSample) -> tuple[str, ...]:
        return tuple(
            f"Follower {self._names[joint]} is at {sample.temperature_c[joint]:.0f} °C; "
            f"the arms stop at {HOT_C:.0f}. Lower the arm or take a break."
            for joint in np.flatnonzero(sample.temperature_c >= WARM_C)
        )

    def silent_for_s(self, sample: FollowerSample, now_mono_ns: int) -> float:
        """Since any motor at all answered."""
        return (now_mono_ns - int(sample.captured_mono_ns.max())) / 1e9
