"""The base class of the stepped rigs that have a table with a task, cameras and a scripted operator."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from goodtake.base.errors import GoodtakeError
from goodtake.episodes.video import Image
from goodtake.rigs.cameras.interface import Camera
from goodtake.rigs.cell import Cell
from goodtake.rigs.stepped import SteppedRig
from goodtake.robots.kinematics import Floats
from goodtake.sim.cameras import HEAD, NAMES, SimCamera, head_lens
from goodtake.sim.ground_truth import LOOK_EVERY_S, GroundTruthObserver, TakeTruth
from goodtake.sim.operator_profile import SmoothFailure
from goodtake.sim.renderer import Renderer, SceneSnapshot
from goodtake.sim.scene import BLOCK, GOAL, OBJECT, Scene, lay_out
from goodtake.sim.scripted_operator import ScriptedOperator
from goodtake.sim.settings import CONTROL_RATE_HZ, FPS, TICK_NS, SimSettings
from goodtake.sim.table_arms import TableArms
from goodtake.sim.table_mat import calibrated_head
from goodtake.sim.table_sketch import TableSketch, sketch_of
from goodtake.sim.tasks import TASKS
from goodtake.tabletop.table_camera import TableCamera

_AT_START_RAD = 0.06
"""How near the start pose every joint must be before a new scene is put on the table."""

type CameraSizes = bool | Mapping[str, tuple[int, int]]
"""All cameras or none, or the wanted ones, each with its own width and height."""


class TableRig(SteppedRig):
    """A simulated rig with a task. The same calls with the same seeds give the same takes.

    For each take, call `set_scene`, step until `ready`, call `start_operator`, and step until
    `operator_done`.
    """

    def __init__(
        self, arms: TableArms, task: str, cameras: CameraSizes, size: tuple[int, int], settings: SimSettings
    ) -> None:
        self.set_task(task)
        self.stalled_camera: str | None = None
        """A fault: the camera that gives no pictures."""
        self.is_scripted = not self.info.jog_leader
        """False while a person drives with a keyboard, a gamepad or VR, and the script's hands are idle."""
        self._settings, self._scene_settings = settings, settings
        self._arms, self._operator = arms, ScriptedOperator(arms)
        if isinstance(cameras, bool):
            cameras = dict.fromkeys(NAMES if cameras else (), size)
        self._cameras = [SimCamera(name, *own, arms, settings) for name, own in cameras.items()]
        self._renderer: Renderer | None = None
        self._frames = self._ticks = 0
        self._next_scene: Scene | None = None
        self._observer: GroundTruthObserver | None = None

    def set_task(self, task: str) -> None:
        """Choose the task of the scenes and takes to come."""
        if task not in TASKS:
            raise GoodtakeError(f"There is no simulated task {task!r}. Choose one of {', '.join(TASKS)}.")
        self._task = TASKS[task]

    @property
    def start_rad(self) -> Floats:
        """The pose in which takes begin, and in which the arms must be for a scene to be laid out."""
        return self._arms.world.robot.start_rad

    def cameras(self) -> list[Camera]:
        return list(self._cameras)

    def now_mono_ns(self) -> int:
        return self._arms.now_mono_ns

    def _look_after_the_table(self) -> None:
        """Lay out a waiting scene, judge the take and expose cameras. Call it after the operator's tick."""
        self._ticks += 1
        if self._next_scene:
            self._lay_out_if_clear(self._next_scene)
        if self._observer and self._ticks % round(LOOK_EVERY_S * CONTROL_RATE_HZ) == 0:
            if self._operator.working:
                self._observer.look(self._arms.leaders_rad)
            elif self._operator.standing_by:
                self._observer.look(self._arms.world.position_rad)
        # A frame shows the tick nearest to its exposure.
        early_ns = self._frames * 1_000_000_000 // FPS - self._ticks * TICK_NS
        if self._cameras and early_ns < TICK_NS // 2:
            world = self._arms.world
            self._renderer = self._renderer or Renderer(world)
            snapshot = SceneSnapshot(self._renderer, world)
            for camera in self._cameras:
                if camera.info.name != self.stalled_camera:
                    camera.expose(snapshot, world, self._frames, self._arms.now_mono_ns + early_ns)
            self._frames += 1

    def set_scene(self, cell: Cell, seed: int, drawn: Mapping[str, Any] | None = None) -> None:
        """Stop the operator, and set up a cell's scene as soon as the arms are back at the start pose.

        `drawn` are randomised settings for this scene alone.
        """
        self._next_scene = lay_out(self._task.layout, cell, seed)
        self._scene_settings = replace(self._settings, **(drawn or {}))
        if self._operator.working or self._operator.standing_by:
            self._operator.stop()
        self._lay_out_if_clear(self._next_scene)

    def _lay_out_if_clear(self, scene: Scene) -> None:
        world = self._arms.world
        away_rad = abs(world.position_rad - world.robot.start_rad)
        away_rad[[arm.gripper for arm in world.robot.embodiment.arms]] /= np.abs(
            world.robot.gripper_per_opening
        )
        if away_rad.max() < _AT_START_RAD and (self._operator.at_start or not self.is_scripted):
            self._arms.lay_out(scene, self._scene_settings)
            self._next_scene = self._renderer = self._observer = None

    @property
    def ready(self) -> bool:
        """True once the scene last asked for is on the table.

        Followers that are away from the start pose must be following, or it never will be.
        """
        return bool(self._arms.world.scene.props) and not self._next_scene

    def start_operator(self, skill: float, seed: int, failure: SmoothFailure | None = None) -> None:
        """Have the scripted operator do the task, with a skill from 0 (a beginner) to 1 (a master).

        During a trial, the operator takes over and carries on from where the task has got to. With a
        `failure`, the operator fails in that way without noticing.
        """
        if not 0 <= skill <= 1:
            raise GoodtakeError(f"A simulated operator's skill lies between 0 and 1, not at {skill}.")
        if not self._operator.standing_by:
            self._require_fresh_table()
        self._observer = GroundTruthObserver(self._task, self._arms.world, self._observer)
        self._operator.start(self._task.script, skill, seed, failure)

    def start_trial(self) -> None:
        """Start judging what a policy does with the arms, until the next scene or a take-over."""
        self._require_fresh_table()
        self._observer = GroundTruthObserver(self._task, self._arms.world)
        self._operator.stand_by()

    def _require_fresh_table(self) -> None:
        if not self.ready or self._observer:
            raise GoodtakeError("The simulated table is not laid. Set a scene, and wait until it is ready.")

    def reset_arms(self, position_rad: Floats | None = None) -> None:
        """Put leaders and followers straight back at the start pose, and set up the latest scene afresh.

        The followers must be switched off.
        """
        scene = self._next_scene or self._arms.world.scene
        pose_rad = self._arms.world.robot.start_rad if position_rad is None else position_rad
        self._arms.put_at(pose_rad, scene, self._scene_settings)
        self._operator.stop()
        self._operator.join_followers()
        self._next_scene = self._renderer = self._observer = None

    def table_camera(self) -> TableCamera | None:
        """Return the head camera, calibrated from a rendered mat. None if it cannot read the markers."""
        head = next((camera.info for camera in self._cameras if camera.info.name == HEAD), None)
        robot = self._arms.world.robot
        return calibrated_head(self._settings, head.width, head.height, robot) if head else None

    def head_picture(self, width: int, height: int) -> Image:
        """Render the head camera's view of this instant. Its latest frame may still show the last scene."""
        world = self._arms.world
        self._renderer = self._renderer or Renderer(world)
        lens = head_lens(world.settings, width, height)
        return SceneSnapshot(self._renderer, world).picture(lens)

    def object_poses(self) -> Floats:
        """Return the poses [3, 7] of the object, the block and the goal, as a tracker would give them.

        Each is x, y, z in metres and a quaternion w, x, y, z, or zeros if the task lacks it.
        """
        return np.array([self._arms.world.tracked(prop) for prop in (OBJECT, BLOCK, GOAL)])

    def sketch(self) -> TableSketch:
        """Return where the hands and the task's objects are, for a person who drives by the screen alone."""
        return sketch_of(self._arms.world, self._task)

    @property
    def operator_step(self) -> int:
        """The index of the template's step that the operator is at."""
        return self._operator.step

    @property
    def operator_done(self) -> bool:
        """True once the hands are back at the start pose, or the followers have stopped following."""
        return not self._operator.working

    @property
    def succeeded(self) -> bool:
        """True if the task is done at this moment. It is cheap enough to ask at every step of a policy."""
        return self._observer is not None and self._observer.succeeded

    def truth(self) -> TakeTruth:
        """Return the ground truth of the take so far. It is for simulated reviewers and benchmarks, never a
        gate.
        """
        if self._observer is None:
            raise GoodtakeError("No simulated take has been made in this scene.")
        return self._observer.truth()
