"""Turns a leader arm's raw encoder angles into joint angles."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from goodtake.rigs.interface import Leader, LeaderSample
from goodtake.rigs.wire import encoder_zero
from goodtake.robots.kinematics import Floats


class ZeroedLeader(Leader):
    """A leader with its calibrated zeros subtracted, and any whole turns that its encoders have lost.

    Turns are counted anew only on the first good sample, and on the first after a problem. The followers
    are not following then, so they never see a joint jump by a turn.
    """

    def __init__(self, leader: Leader, zero_rad: Floats) -> None:
        self.joints, self.feedback_gain = leader.joints, getattr(leader, "feedback_gain", 0.0)
        self._leader, self._zero_rad = leader, np.array(zero_rad, dtype=float)
        self._may_have_lost_turns = True

    def connect(self) -> None:
        self._leader.connect()

    def read(self) -> LeaderSample:
        sample = self._leader.read()
        if self._may_have_lost_turns and not sample.problem:
            self._zero_rad += encoder_zero.whole_turns_rad(self.joints, sample.position_rad - self._zero_rad)
        self._may_have_lost_turns = bool(sample.problem)
        return replace(sample, position_rad=sample.position_rad - self._zero_rad)

    def resume(self, start_rad: Floats, while_waiting: Callable[[], None]) -> None:
        self._leader.resume(start_rad + self._zero_rad, while_waiting)

    def engage(self, while_waiting: Callable[[], None]) -> None:
        self._leader.engage(while_waiting)

    def feel(self, external_nm: Floats) -> None:
        self._leader.feel(external_nm)  # type: ignore[attr-defined]

    def close(self) -> None:
        self._leader.close()
