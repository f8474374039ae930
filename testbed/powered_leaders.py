"""A stepped twin with powered leaders, the person who helps to weigh them, and what is measured on them."""

from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np

from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.rigs.leaders.power import LeaderPower
from goodtake.rigs.rig_file import load_rig
from goodtake.rigs.setup import weighing
from goodtake.sim.inverse_kinematics import START_RAD
from goodtake.sim.scene import Scene
from goodtake.sim.settings import SimSettings
from goodtake.sim.sim_robot import mujoco
from goodtake.sim.twin.bodies import PlantErrors
from goodtake.sim.twin.makes import OPENARM_TWIN
from goodtake.sim.twin.plant import TwinPlant
from goodtake.sim.twin.stepped import SteppedWiring
from goodtake.sim.world import PhysicsWorld
from testbed.stepped_twin import SteppedTwin, twin_file_rig

POWERED = "powered_leaders = true"
LEFT, RIGHT = slice(0, 7), slice(8, 15)
TICK_S = 0.005
HANGING_RAD = np.zeros(16)
_MIRROR = np.array([-1, -1, -1, 1, -1, -1, -1, -1])
WEIGHING_POSES_DEG = ((0, 5, 0, 90, 0, 0, 0), (45, 5, 0, 30, 40, 20, 30), (10, 45, 30, 80, -30, -20, -20))


def both_arms(right_deg):
    """A pose of two arms that mirror each other, from the right one's seven joints."""
    right_rad = np.radians([*right_deg, -20])
    return np.concatenate([_MIRROR * right_rad, right_rad])


class Weigher:
    """Answers the prompts of weighing as a person would: poses a leader, lets go, and takes hold again."""

    def __init__(self, plant, lets_go=True):
        self.said, self._plant, self._lets_go = [], plant, lets_go

    def ask(self, text):
        pose = next(at for at, words in enumerate(weighing.POSES) if words in text)
        self._plant.put_at(both_arms(WEIGHING_POSES_DEG[pose]), Scene(), SimSettings())
        self._plant.leading_hands.weight_share = 0.5

    def say(self, text):
        self.said.append(text)
        if text == weighing.LET_GO and self._lets_go:
            self._plant.leading_hands.let_go()
        elif text == weighing.TAKE_HOLD:
            self._plant.leading_hands.hold_at(self._plant.leaders.position_rad)


def unweighed_rig(errors, settings=POWERED, tables=""):
    """Return a plant and the rig of its file. Its followers, which weighing does not use, stand still."""
    plant = TwinPlant(OPENARM_TWIN, START_RAD, errors)
    plant.supporting_hands.hold_at(START_RAD)
    rig = twin_file_rig("twin", OPENARM_TWIN, SteppedWiring(plant), settings, tables)
    return plant, replace(rig, calibration=rig.calibration.model_copy(update={"leader_weights": {}}))


@cache
def weights(errors):
    """What `rig calibrate` finds of the leaders of a plant with these errors."""
    plant, rig = unweighed_rig(errors)
    return weighing.weigh_leaders(rig, Weigher(plant))


def use_weights(twin, attribute, leader_weights):
    """Put these weights into the calibration of a twin's rig."""
    rig = getattr(twin, attribute)
    calibration = rig.calibration.model_copy(update={"leader_weights": leader_weights})
    setattr(twin, attribute, replace(rig, calibration=calibration))


@contextmanager
def connected(root, errors=None, settings=POWERED, leader_weights=None, pose_rad=START_RAD, spoil=None):
    """Yield a plant, whose arms are all off and in someone's hands, and its station."""
    plant = TwinPlant(OPENARM_TWIN, pose_rad, errors or PlantErrors())
    plant.supporting_hands.hold_at(pose_rad)
    if spoil:
        spoil(plant)
    twin = SteppedTwin(plant, settings)
    if leader_weights is not None:
        use_weights(twin, "_rig", leader_weights)
    with open_station(twin, root) as station:
        yield plant, station


def put_leaders_at(plant, pose_rad):
    """Put the leaders straight into a pose, in the hands. It saves the seconds of moving them there."""
    plant.leaders = PhysicsWorld(Scene(), SimSettings(), pose_rad, plant.leaders.robot)
    plant.leading_hands.hold_at(pose_rad)
    plant.advance(0.001)


def power(plant, station, seconds_back=1.5):
    """Power the leaders while they hang, and then lead them back. The hands no longer expect any weight."""
    pose_rad = plant.leading_hands.target_rad.copy()
    put_leaders_at(plant, HANGING_RAD)
    plant.leading_hands.let_go()
    station.power_leaders()
    while station.status().arms.leader_power is LeaderPower.RISING:
        station.advance(0.05)
    plant.leading_hands.weight_share = 0.0
    plant.leading_hands.hold_at(plant.leaders.position_rad)
    move_hands(plant, station, pose_rad, seconds_back)
    station.advance(0.4)


def follow(plant, station):
    station.engage()
    plant.supporting_hands.let_go()
    station.wait_for(ArmState.FOLLOW)


def hand_points_m(plant):
    """Where each leader's fingertips are."""
    return np.array([plant.leaders.pinch(arm).position_m for arm in (0, 1)])


def move_hands(plant, station, to_rad, seconds):
    """Move the hands smoothly to a pose, and return their torques at each tick."""
    start_rad, torques_nm = plant.leading_hands.target_rad.copy(), []
    for share in (1 - np.cos(np.linspace(0, np.pi, round(seconds / TICK_S)))) / 2:
        plant.leading_hands.target_rad = start_rad + share * (to_rad - start_rad)
        station.advance(TICK_S)
        torques_nm.append(plant.leading_hands.torque_nm)
    return np.array(torques_nm)


def let_go(plant, station, seconds):
    """Let go of the leaders, and return how far the further hand went, and its top speed."""
    plant.leading_hands.let_go()
    points_m = [hand_points_m(plant)]
    for _ in range(round(seconds / 0.02)):
        station.advance(0.02)
        points_m.append(hand_points_m(plant))
    travel_m = np.linalg.norm(np.array(points_m) - points_m[0], axis=-1).max()
    return travel_m, np.linalg.norm(np.diff(points_m, axis=0), axis=-1).max() / 0.02


def jacobian(world, arm=1):
    """How an arm's fingertips move with its seven joints, [3, 7], by MuJoCo."""
    moving, point_m = np.zeros((3, world.model.nv)), world.pinch(arm).position_m
    mujoco.mj_jac(world.model, world.data, moving, None, point_m, world.model.body(world.robot.hands[arm]).id)
    return moving[:, [world.model.joint(name).dofadr[0] for name in world.robot.joints[(LEFT, RIGHT)[arm]]]]


def lower_hand(plant, station, depth_m, seconds):
    """Have the right hand want its leader's fingertips lower by so much."""
    for _ in range(steps := round(seconds / 0.1)):
        to_rad = plant.leading_hands.target_rad.copy()
        turn_rad = np.linalg.pinv(jacobian(plant.leaders)) @ [0, 0, -depth_m / steps / 20]
        for _ in range(20):
            plant.leading_hands.target_rad = to_rad = to_rad + np.concatenate([np.zeros(8), turn_rad, [0]])
            station.advance(TICK_S)


def contact_forces_n(world, is_wanted):
    """The forces [contacts, 3] of MuJoCo's contacts between bodies whose names `is_wanted` accepts."""
    forces_n, force = [np.zeros(3)], np.zeros(6)
    for at, contact in enumerate(world.data.contact):
        if is_wanted(*(world.model.body(world.model.geom_bodyid[geom]).name for geom in contact.geom)):
            mujoco.mj_contactForce(world.model, world.data, at, force)
            forces_n.append(force[:3] @ contact.frame.reshape(3, 3))
    return np.array(forces_n)


def table_force_n(plant):
    """How hard the followers press down on the table."""
    return abs(contact_forces_n(plant.followers, lambda *names: "world" in names)[:, 2].sum())


def felt_force_n(plant):
    """How hard the right leader pushes its hand up, by least squares from the hand's torques."""
    return -np.linalg.lstsq(jacobian(plant.leaders).T, plant.leading_hands.torque_nm[RIGHT])[0][2]


def touch_table(plant, station):
    """Lower the right hand until its follower touches the table."""
    while not table_force_n(plant):
        assert station.status().arms.state is ArmState.FOLLOW, station.status().arms.reason
        lower_hand(plant, station, 0.01, 0.1)


def spoil_wires(plant, delay_s=0.01, loss_share=0.05):
    for wire in plant.wires.values():
        wire.delay_s, wire.loss_share = delay_s, loss_share


def leader_speeds_rad_s(plant, station, seconds):
    """The right leader's fastest joint's speed at each tick."""
    speeds_rad_s = []
    for _ in range(round(seconds / TICK_S)):
        station.advance(TICK_S)
        speeds_rad_s.append(np.abs(plant.leaders.velocity_rad_s[RIGHT]).max())
    return np.array(speeds_rad_s)


def shift_zero(plant, motor, degrees):
    """Make a leader's encoder read wrongly, as after another program has zeroed it."""
    plant.leader_motors[motor].encoder_offset_rad = np.radians(degrees)


def swap_leaders(plant):
    wires = plant.wires
    wires["left-leader"], wires["right-leader"] = wires["right-leader"], wires["left-leader"]


def knock(plant, station):
    """Jerk the right hand by 3° at every joint for 50 ms, to set off whatever can ring."""
    target_rad = plant.leading_hands.target_rad.copy()
    plant.leading_hands.hold_at(target_rad[RIGHT] + np.radians(3), RIGHT)
    station.advance(0.05)
    plant.leading_hands.hold_at(target_rad)


def pushing_force_n(world):
    """The net force between the arms, with what they hold, and everything else."""
    held = {prop.name for prop in world.scene.props if prop.mass_kg and world.holders(prop.name)}
    others = {"world", *(prop.name for prop in world.scene.props)} - held
    # A grip's two fingers are on one side of this line with what they hold, so squeezing does not count.
    forces_n = [
        contact_forces_n(world, lambda *names, way=way: names[way] in others and names[1 - way] not in others)
        for way in (0, 1)
    ]
    return forces_n[0].sum(axis=0) - forces_n[1].sum(axis=0)


def powered_rig(workstation):
    """The rig of an emulated workstation whose file powers its leaders, as if they had been weighed."""
    rig = load_rig(workstation.rig_file)
    calibration = rig.calibration.model_copy(update={"leader_weights": weighing.stock_weights(rig)})
    return replace(rig, calibration=calibration)
