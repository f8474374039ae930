"""Simulated takes with planted knocks and hard presses, and MuJoCo's own contact force on each arm."""

from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.episodes.episode import STATE, Column, Ending
from goodtake.episodes.manifest import Provenance
from goodtake.qa import heuristics
from goodtake.qa.checks.contact import COLLISION, EXCESS_FORCE
from goodtake.qa.checks.peers import MeasuredEpisode, Population
from goodtake.qa.checks.signals import Signals, TaskLimits
from goodtake.robots.conventions import conventions_of
from goodtake.robots.inverse_kinematics import Pose
from goodtake.sim.inverse_kinematics import pointing
from goodtake.sim.props import Prop, Shape
from goodtake.sim.rig import SimRig
from goodtake.sim.scene import Scene
from goodtake.sim.settings import TABLE_Z_M, SimSettings
from goodtake.sim.sim_robot import mujoco
from goodtake.sim.twin.bodies import PlantErrors
from goodtake.sim.twin.operated import OperatedTwin
from testbed.sim_takes import random_cell, sim_campaign, wait_until
from testbed.twins import MAKES

_SLAB_M = 0.07
_SLAB = Prop("slab", (Shape("box", (0.13, 0.3, _SLAB_M / 2), (90, 90, 90)),), _SLAB_M / 2, None, (0.34, 0))
"""A fixed block on the table. The workspace's bounds would keep the hand from going far into the table."""
_FINGERTIPS_M = 0.015
"""About how far the fingertips reach below the point between them."""


def true_forces_n(world):
    """The size of the sum of the contact forces on each arm. A grip's two forces cancel."""
    model, data = world.model, world.data
    mujoco.mj_rnePostConstraint(model, data)
    forces = []
    for arm in world.robot.embodiment.arms:
        first = model.joint(world.robot.joints[arm.joints.start]).bodyid[0]
        bodies = [first]
        for body in range(first + 1, model.nbody):
            if model.body_parentid[body] in bodies:
                bodies.append(body)
        forces.append(np.linalg.norm(data.cfrc_ext[bodies, 3:].sum(axis=0)))
    return forces


def torque_for_nm(embodiment, position_rad, forces_n):
    """The torques with which still arms exert these forces, from how their tools move under small turns."""
    torque_nm = np.zeros(len(position_rad))
    for known, force_n in zip(conventions_of(embodiment), forces_n, strict=True):
        chain, pose_rad = known.arm.chain, position_rad[known.arm.joints]
        moved_m = (
            chain.points_m(pose_rad + 1e-6 * np.eye(len(pose_rad)))[:, -1] - chain.points_m(pose_rad)[-1]
        )
        torque_nm[known.arm.joints] = known.gravity.holding_torque_nm(pose_rad) + moved_m @ force_n / 1e-6
    return torque_nm


def touch(depth_m, seconds, stay_s, moves):
    """A script: the near hand leads its follower `depth_m` into the slab, from 7 cm above it."""
    hand = moves.near
    x, y = moves.rng.uniform(0.28, 0.36), hand.side * moves.rng.uniform(0.12, 0.22)
    surface = Pose(np.array([x, y, TABLE_Z_M + _SLAB_M + _FINGERTIPS_M]), pointing(0.0))
    above = surface.shifted((0, 0, 0.07))
    yield hand.move(above, 0.8) + 0.1
    yield hand.move(surface.shifted((0, 0, -depth_m)), seconds) + stay_s
    yield hand.move(above, 0.5)
    yield hand.turn_to(hand.start_rad, 0.8)


def knock(depth_m=0.04, seconds=0.3):
    return partial(touch, depth_m, seconds, 0.0)


def press(depth_m=0.05):
    return partial(touch, depth_m, 2.5, 0.8)


class ContactBench:
    """A simulated rig with its station, which notes the true forces at every tick."""

    def __init__(self, rig, station):
        self.rig, self.station, self._truth = rig, station, []
        step = rig.step

        def noting_step():
            step()
            self._truth.append((rig.now_mono_ns(), *true_forces_n(self.world)))

        rig.step = noting_step

    @property
    def world(self):
        return self.rig._arms.world

    def start(self, script, seed=0):
        """Put the slab on the table in place of all else, and have the operator begin a script."""
        self.rig._arms.lay_out(Scene((_SLAB,), near_arm=seed % 2), SimSettings())
        self.rig._operator.start(script, 1.0, seed)

    def take(self, task, skill, seed, planted=None):
        """Record the task, if any, and then the planted script, if any.

        Returns the take's folder, and rows of the time in ns and each arm's true force.
        """
        rig, station = self.rig, self.station
        if station.status().arms.state is not ArmState.FOLLOW:
            station.engage()
            station.wait_for(ArmState.FOLLOW)
        provenance = Provenance(campaign="contact", task="Touch the block.")
        if task:
            campaign = sim_campaign(task)
            rig.set_task(task)
            rig.set_scene(cell := random_cell(campaign, seed), seed)
            wait_until(station, lambda: rig.ready)
            provenance = Provenance(campaign=task, task=campaign.task.instruction, cell=dict(cell.values))
        station.start_take(provenance)
        self._truth.clear()
        if task:
            rig.start_operator(skill, seed)
            wait_until(station, lambda: rig.operator_done)
        if planted:
            self.start(planted, seed)
            wait_until(station, lambda: rig.operator_done)
        return station.stop_take(Ending.COMPLETE), np.array(self._truth)


@contextmanager
def contact_bench(name, root, errors=None, **options):
    """Yield a bench on `sim`, or on the twin `openarm` or `dk1`, whose arms are following."""
    if name == "sim":
        rig = SimRig(cameras=False)
    else:
        rig = OperatedTwin(MAKES[name], cameras=False, errors=errors or PlantErrors(), **options)
    with open_station(rig, root) as station:
        station.engage()
        station.wait_for(ArmState.FOLLOW)
        yield ContactBench(rig, station)


def as_foreign(episode):
    """The take as someone else's dataset would hold it: an unknown robot with a column of efforts."""
    capture = episode.capture
    ticks = np.searchsorted(capture.joints.tick_mono_ns, capture.row_mono_ns, side="right") - 1
    names = tuple(
        f"axis_{at}" if "gripper" not in name else name
        for at, name in enumerate(episode.columns[STATE].names)
    )
    columns = {key: Column(column.values, names) for key, column in episode.columns.items()}
    columns["observation.effort"] = Column(capture.joints.torque_nm[ticks.clip(0)])
    return replace(episode, columns=columns, capture=None, embodiment=None, robot_type=None)


def contact_results(episodes):
    """The two checks' result for each episode, among the others."""
    checks = [COLLISION, EXCESS_FORCE]
    subjects = [
        MeasuredEpisode(str(at), heuristics.measure(Signals(episode, TaskLimits()), checks), episode.task)
        for at, episode in enumerate(episodes)
    ]
    population = Population(subjects)
    return [heuristics.judge(subject, population, checks) for subject in subjects]


def contact_findings(episodes):
    """Each episode's flags."""
    return [
        [each for each in result.findings if each.verdict != "pass"] for result in contact_results(episodes)
    ]
