"""The scripted operator who moves the simulated leader arms, to do the task and to reset between episodes."""

from collections.abc import Callable

import numpy as np

from goodtake.robots.kinematics import Floats
from goodtake.sim.operator_hand import OperatorHand
from goodtake.sim.operator_moves import OperatorMoves, Script, go_home
from goodtake.sim.operator_profile import SmoothFailure
from goodtake.sim.settings import CONTROL_RATE_HZ, TICK_S
from goodtake.sim.table_arms import TableArms

_TREMOR_TICKS = 8192
_RESTING_TREMOR_RAD = 0.0005
_TREMOR_SHARE = [0.7, 0.7, 1.0, 1.0, 2.0, 1.5, 1.5, 2.0]
"""Each joint's share of the tremor. The wrist shakes more than the shoulder."""
_GIVES_UP_S = 1.0
"""The operator abandons a take once the followers have had no command for this long."""
_FOLLOWING_S = 0.25
"""Followers that were commanded this recently are taken to be following the leaders."""
_ALIGNED_RAD = 0.05
"""Leaders this near to the followers are not moved any closer."""


def _tremor(rng: np.random.Generator, joints: int) -> Floats:
    """Generate a loop of unit noise [ticks, joints]: slow sway, and a little physiological tremor
    near 9 Hz.
    """
    hz = np.fft.rfftfreq(_TREMOR_TICKS, TICK_S)
    strength = np.exp(-((hz / 0.9) ** 2)) + 0.09 * np.exp(-(((hz - 9) / 1.5) ** 2))
    phases = np.exp(2j * np.pi * rng.random((len(hz), joints)))
    loop = np.fft.irfft(strength[:, None] * phases, axis=0)
    return np.asarray(loop / loop.std() * np.tile(_TREMOR_SHARE[: joints // 2], 2))


class ScriptedOperator:
    """Runs a task's script tick by tick, and gives the leaders' joint angles with a hand's tremor."""

    def __init__(self, arms: TableArms) -> None:
        self._arms = arms
        self._hands = (OperatorHand(0, robot := arms.world.robot), OperatorHand(1, robot))
        self._tremor = _tremor(np.random.default_rng(0), len(robot.joints))
        self._tremor_rad = _RESTING_TREMOR_RAD
        self._ticks = self._wake_tick = 0
        self._script = self._between_takes()
        self._moves: OperatorMoves | None = None
        self.working = self.standing_by = False

    @property
    def step(self) -> int:
        return self._moves.step if self._moves else 0

    @property
    def at_start(self) -> bool:
        return not self.working and all(hand.is_heading_to_start and not hand.busy_s for hand in self._hands)

    def start(
        self,
        script: Callable[[OperatorMoves], Script[None]],
        skill: float,
        seed: int,
        failure: SmoothFailure | None = None,
    ) -> None:
        rng = np.random.default_rng([seed, 1])
        self._moves = OperatorMoves(self._arms.world, self._hands, skill, rng, failure)
        self._switch_script(self._take(script, self._moves))
        self.working, self._arms.idle_s = True, 0.0

    def stop(self) -> None:
        self._switch_script(self._between_takes())

    def stand_by(self) -> None:
        """Keep the leaders with the followers while something else drives them, ready to take over."""
        self.stop()
        self.standing_by = True

    def join_followers(self) -> None:
        for hand in self._hands:
            hand.rest_at(self._arms.target_rad[hand.joints])

    def _switch_script(self, script: Script[None]) -> None:
        if self.standing_by:
            self.join_followers()
        self._script, self._wake_tick = script, self._ticks
        self.working = self.standing_by = False

    def tick(self) -> Floats:
        """Advance one control period, and return the leaders' joint angles."""
        if self.standing_by:
            self._tremor_rad = 0.0
            return self._arms.target_rad
        if self.working and self._arms.idle_s > _GIVES_UP_S:
            self.stop()
        while self._ticks >= self._wake_tick:
            self._wake_tick = self._ticks + round(next(self._script) * CONTROL_RATE_HZ)
        self._ticks += 1
        wanted_rad = self._moves.profile.tremor_rad if self._moves and self.working else _RESTING_TREMOR_RAD
        self._tremor_rad += 0.02 * (wanted_rad - self._tremor_rad)
        steady = np.concatenate([hand.advance_to(self._ticks * TICK_S) for hand in self._hands])
        return np.asarray(steady + self._tremor_rad * self._tremor[self._ticks % _TREMOR_TICKS])

    def _take(self, script: Callable[[OperatorMoves], Script[None]], moves: OperatorMoves) -> Script[None]:
        yield moves.seconds(0.25)
        yield from script(moves)
        for hand in self._hands:
            if not hand.is_heading_to_start:
                yield hand.busy_s
                yield from moves.let_go(hand)
                yield from moves.withdraw(hand)
        yield self._busy_s + moves.seconds(0.2)
        self.working = False
        yield from self._between_takes()

    @property
    def _busy_s(self) -> float:
        return max(hand.busy_s for hand in self._hands)

    def _between_takes(self) -> Script[None]:
        """Lead the followers to the start pose. If they are not following, go to them, so that they can."""
        while True:
            yield self._busy_s + 0.05
            following, followers_rad = self._arms.idle_s < _FOLLOWING_S, self._arms.world.position_rad
            for hand in self._hands:
                if not following:
                    if np.abs(hand.goal_rad - followers_rad[hand.joints]).max() > _ALIGNED_RAD:
                        hand.turn_to(followers_rad[hand.joints], 1.0)
                elif not hand.is_heading_to_start:
                    hand.grip(0.4, 0.3)
                    go_home(hand, 1.3)
