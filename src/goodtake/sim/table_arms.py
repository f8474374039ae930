"""The protocol of the arms at a simulated table, as its operator, its cameras and its scenes need them."""

from typing import Protocol

from goodtake.robots.kinematics import Floats
from goodtake.sim.scene import Scene
from goodtake.sim.settings import SimSettings
from goodtake.sim.world import PhysicsWorld


class TableArms(Protocol):
    """Leaders and followers with their world and clock: those of the rig `sim`, or a twin's."""

    idle_s: float
    """How long the followers have had no new target."""

    @property
    def world(self) -> PhysicsWorld: ...
    @property
    def now_mono_ns(self) -> int: ...
    @property
    def leaders_rad(self) -> Floats: ...
    @property
    def target_rad(self) -> Floats:
        """The followers' latest target."""

    def lay_out(self, scene: Scene, settings: SimSettings) -> None:
        """Put another scene on the table. The arms carry on as they are."""

    def put_at(self, position_rad: Floats, scene: Scene, settings: SimSettings) -> None:
        """Put leaders and followers straight into a pose, in a fresh scene. The followers must be off."""
