"""The base class of the leaders that move each tool in Cartesian space instead of giving joint angles."""

from abc import abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from goodtake.base.errors import RefusedError
from goodtake.rigs.interface import Leader, LeaderSample
from goodtake.rigs.leaders.jog.arm import JoggedArm
from goodtake.rigs.leaders.jog.interface import JogStatus, KeyCommand
from goodtake.rigs.leaders.jog.motion import JogSetup
from goodtake.robots.kinematics import Box, Floats

_OPEN = 0.9
"""A gripper that is this far open counts as open, so that its button closes it."""


class JogLeader(Leader):
    """Leads all of a robot's arms from wherever they stand, by shifting and turning their tools.

    The control loop calls `read` and then `track` on every tick. Input counts only while the followers
    follow, so nothing that was pressed during a hold moves them afterwards.
    """

    def __init__(self, setup: JogSetup) -> None:
        embodiment = setup.embodiment
        self.joints = embodiment.joints
        self._arms = [JoggedArm(embodiment, arm, setup.motion) for arm in embodiment.arms]
        self._motion, self._period_s, self._wiring = setup.motion, setup.period_s, setup.wiring
        self._target_rad = np.zeros(len(self.joints)).clip(embodiment.lower_rad, embodiment.upper_rad)
        self._is_following = self._is_fine = False

    @property
    def status(self) -> JogStatus:
        return JogStatus(
            tuple(self._driving()),
            self._is_fine,
            tuple(bool(arm.wanted_opening >= _OPEN) for arm in self._arms),
            sum(arm.travel_rad for arm in self._arms),
        )

    def read(self) -> LeaderSample:
        problem = self._take_input()
        warnings = tuple(
            f"The {arm.arm.name} hand cannot go further that way."
            for arm in self._arms
            if arm.is_out_of_reach
        )
        return LeaderSample(self._wiring.now_mono_ns(), self._target_rad, problem, warnings)

    def resume(self, start_rad: Floats, while_waiting: Callable[[], None]) -> None:
        """Reopen a lost device. The targets are at the followers' pose already, through `track`."""
        self.reconnect()

    def reconnect(self) -> None:
        """Open the device again if it was unplugged. Do not raise."""

    def track(self, command_rad: Floats, tool_box: Box | None, *, is_following: bool) -> None:
        """Work out the next targets from this tick's command, or from the followers' pose if they are off."""
        self._is_following = is_following
        target_rad = np.where(np.isfinite(command_rad), command_rad, self._target_rad)
        for arm in self._arms:
            if is_following:
                arm.advance(command_rad, tool_box, self._period_s)
                target_rad[arm.arm.joints], target_rad[arm.arm.gripper] = arm.joints_rad, arm.gripper_rad
            else:
                arm.rest_at(target_rad)
        self._target_rad = target_rad

    def press(self, command: KeyCommand) -> None:
        """Act on a key of the station's keyboard. Only the keyboard leader takes any."""
        raise RefusedError("The keyboard does not drive these arms. Start with --leader keyboard.")

    @abstractmethod
    def _take_input(self) -> str | None:
        """Pass the device's new input on to the arms, and return why they must hold, if they must."""

    @abstractmethod
    def _driving(self) -> Sequence[int]:
        """Return the indices of the arms that the device moves now."""

    def _arm_on(self, side: int) -> int:
        """Return the arm that belongs to the left (0) or right (1) hand. A single arm belongs to both."""
        return min(side, len(self._arms) - 1)

    def _toggle_gripper(self, arm: JoggedArm) -> None:
        arm.grip(0.0 if arm.wanted_opening >= _OPEN else 1.0)
