"""What a twin's scene is built from, so that the plant and the cameras build the same one."""

from dataclasses import replace

from pydantic import BaseModel, ConfigDict

from goodtake.rigs.cell import Cell
from goodtake.sim.randomising import Drawn
from goodtake.sim.scene import lay_out
from goodtake.sim.settings import SimSettings
from goodtake.sim.sim_robot import SimRobot
from goodtake.sim.tasks import TASKS
from goodtake.sim.world import PhysicsWorld


class SceneOrder(BaseModel):
    """The task and the arguments of `set_scene`."""

    model_config = ConfigDict(frozen=True)

    task: str
    cell: Cell
    seed: int
    drawn: Drawn
    is_scripted: bool = True
    """False if a person drives the arms in this scene."""

    def world(self, robot: SimRobot) -> PhysicsWorld:
        """Return the scene as it is laid out."""
        scene = lay_out(TASKS[self.task].layout, self.cell, self.seed)
        return PhysicsWorld(scene, replace(SimSettings(), **dict(self.drawn)), robot.start_rad, robot)  # type: ignore[arg-type]
