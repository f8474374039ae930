"""Stands on which a twin's followers rest at the start pose, so that they can be parked and switched off."""

import numpy as np

from goodtake.sim.twin.plant import TwinPlant

_ON_STAND_RAD = 0.15
"""An arm whose every joint is this near the start pose lies on its stand once its motors are off."""


class ArmStands:
    """Holds each follower that is switched off at the start pose. Anywhere else it falls.

    A stand has no shape. It is the plant's supporting hands, so a moving arm cannot hit it.
    """

    def __init__(self, plant: TwinPlant) -> None:
        self._plant, self._is_on_stand = plant, [False, False]

    def update(self) -> None:
        """Catch the arms that have just been switched off there, and free those that are on again."""
        plant, robot, hands = self._plant, self._plant.followers.robot, self._plant.supporting_hands
        for index, arm in enumerate(robot.embodiment.arms):
            is_on = [motor.enabled for motor in plant.follower_motors[arm.joints]]
            if any(is_on) and not self._is_on_stand[index]:
                continue
            position_rad = plant.followers.position_rad[arm.joints]
            is_there = np.abs(position_rad - robot.start_rad[arm.joints]).max() < _ON_STAND_RAD
            if (rests := bool(is_there) and not all(is_on)) != self._is_on_stand[index]:
                self._is_on_stand[index] = rests
                if rests:
                    hands.hold_at(position_rad, arm.joints)
                else:
                    hands.let_go(arm.joints)
