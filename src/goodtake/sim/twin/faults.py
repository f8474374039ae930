"""Makes a rehearsed fault happen to a twin's plant, and mends it."""

from goodtake.sim.cameras import HEAD
from goodtake.sim.emulators.damiao_motor import OVERLOAD
from goodtake.sim.sim_robot import SIDES
from goodtake.sim.twin.plant import TwinPlant
from goodtake.sim.twin.rehearsals import RehearsedFault

_HOT_C, _COOL_C = 88.0, 35.0
_COOLING_C_S = 5.0
"""How fast a motor that is switched off cools. A real one takes many minutes."""


class PlantFaults:
    """The faults that a plant has been given."""

    def __init__(self, plant: TwinPlant) -> None:
        self.stalled_camera: str | None = None
        self._plant = plant
        self._blocked: slice | None = None

    def strike(self, fault: RehearsedFault, arm: int) -> None:
        plant, robot = self._plant, self._plant.followers.robot
        joints = robot.embodiment.arms[arm].joints
        elbow = plant.follower_motors[joints][robot.elbow[0]]
        match fault:
            case RehearsedFault.TRIPPED_MOTOR:
                elbow.trip(OVERLOAD)
            case RehearsedFault.HOT_MOTOR:
                elbow.temperature_c = _HOT_C
            case RehearsedFault.LEADER_CABLE:
                plant.wires[f"{SIDES[arm]}-leader"].unplug()
            case RehearsedFault.DEAD_BUS:
                plant.wires[f"{SIDES[arm]}-follower"].unplug()
            case RehearsedFault.BLOCKED_FOLLOWER:
                plant.supporting_hands.hold_at(plant.followers.position_rad[joints], joints)
                self._blocked = joints
            case RehearsedFault.STALLED_CAMERA:
                self.stalled_camera = HEAD

    def mend(self) -> None:
        """Plug everything in, and take the obstacle away. A motor stays tripped or hot."""
        for wire in self._plant.wires.values():
            if not wire.is_plugged:
                wire.plug()
        if self._blocked:
            self._plant.supporting_hands.let_go(self._blocked)
        self._blocked = self.stalled_camera = None

    def let_time_pass(self, seconds: float) -> None:
        """Cool the motors that are switched off."""
        for motor in self._plant.follower_motors:
            if motor.temperature_c > _COOL_C and not motor.enabled:
                motor.temperature_c -= _COOLING_C_S * seconds
