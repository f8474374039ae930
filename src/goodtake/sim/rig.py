"""The built-in rig `sim`: a simulated bimanual OpenArm that needs no drivers, and so is quick."""

from dataclasses import replace

from goodtake.rigs.followers.openarm import OPENARM_LIMITS
from goodtake.rigs.interface import Arms, RigInfo
from goodtake.rigs.leaders.jog.settings import JogSettings
from goodtake.robots.openarm import OPENARM_V2
from goodtake.sim.arms import SimArms
from goodtake.sim.inverse_kinematics import START_RAD
from goodtake.sim.jog_floor import jogged_at_the_table
from goodtake.sim.scene import Scene
from goodtake.sim.settings import CONTROL_RATE_HZ, FPS, SimSettings
from goodtake.sim.table_rig import CameraSizes, TableRig
from goodtake.sim.world import PhysicsWorld

_DEFAULT_SETTINGS = SimSettings()


class SimRig(TableRig):
    """The simulator as a rig. Its leaders are where the operator wants them, and no arm ever falls."""

    def __init__(
        self,
        task: str = "l1",
        *,
        cameras: CameraSizes = True,
        width: int = 320,
        height: int = 240,
        settings: SimSettings = _DEFAULT_SETTINGS,
        other_leader: JogSettings | None = None,
    ) -> None:
        # It has a real OpenArm's guards. Its scripted operators are paced for the embodiment's own speeds.
        limits = replace(OPENARM_LIMITS, max_speed_rad_s=None)
        self.info = RigInfo(
            "sim",
            OPENARM_V2,
            CONTROL_RATE_HZ,
            FPS,
            simulated=True,
            rest_rad=tuple(START_RAD.tolist()),
            limits=limits,
        )
        self._other_leader = other_leader
        if other_leader:
            self.info = jogged_at_the_table(replace(self.info, jog_leader=other_leader.driver))
        self._sim_arms = SimArms(PhysicsWorld(Scene(), settings, START_RAD), settings)
        super().__init__(self._sim_arms, task, cameras, (width, height), settings)

    def arms(self) -> Arms:
        if self._other_leader:
            return self._other_leader.in_place_of_leaders(self._sim_arms, self.info, self.now_mono_ns)
        return self._sim_arms

    def step(self) -> None:
        self._sim_arms.tick(self._operator.tick())
        self._look_after_the_table()
