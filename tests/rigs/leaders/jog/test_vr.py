"""VR controllers, given as the headset app's UDP packets, drive a twin only while a grip button is held."""

import json
from contextlib import closing, contextmanager

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from goodtake.base.errors import GoodtakeError
from goodtake.collect.status import ArmState
from goodtake.rigs.leaders.jog.headset_link import UnityPose
from goodtake.rigs.leaders.jog.interface import KeyAction
from goodtake.sim.settings import TABLE_Z_M
from testbed import jogging
from testbed.jogging import DIRECTIONS, LoopbackHeadset, commanded_tools_m, unity_pose
from tests.support.safety_manual import shows_row


@contextmanager
def in_vr(make, root, address="127.0.0.1", setting=""):
    port = jogging.free_udp_port()
    with (
        closing(LoopbackHeadset(port, address)) as headset,
        jogging.jogged_twin(
            make, root, "vr", f"[vr]\nport = {port}\n{setting}", lambda station: headset.stream(station, 0.03)
        ) as (twin, station),
    ):
        headset.port = port
        headset.stream(station, 0.06)
        yield headset, twin, station


@pytest.fixture
def driven(tmp_path):
    with in_vr("openarm", tmp_path) as (headset, _, station):
        yield headset, station


def grip(headset, station, pull=1.0):
    headset.packet["lg"] = pull
    headset.stream(station, 0.03)


def moved_m(headset, station, by_m=(0, 0.04, 0)):
    before_m = commanded_tools_m(station)
    headset.stream(station, 0.21, by_m)
    headset.stream(station, 0.3)
    return (commanded_tools_m(station) - before_m)[0]


def test_poses_get_the_axes_that_the_makers_receiver_gives_them():
    rng, to_robot = np.random.default_rng(0), Rotation.from_matrix([[0, 0, -1], [-1, 0, 0], [0, 1, 0]])
    for (x, y, z), (qx, qy, qz, qw) in zip(
        rng.normal(size=(20, 3)), Rotation.random(20, rng).as_quat(), strict=True
    ):
        pose = UnityPose(**unity_pose(x, y, z, (qx, qy, qz, qw))).in_rig_axes()
        np.testing.assert_allclose(pose.position_m, to_robot.apply([x, y, -z]), atol=1e-9)
        turn = to_robot * Rotation.from_quat([-qx, -qy, qz, qw]) * to_robot.inv()
        np.testing.assert_allclose(pose.rotation, turn.as_matrix(), atol=1e-9)


@pytest.mark.parametrize("make", ["openarm", "dk1"])
def test_it_picks_the_cube_up(make, tmp_path):
    with in_vr(make, tmp_path) as (headset, twin, station):
        headset.packet["lt"], yaw_deg = 1.0, 0
        grip(headset, station)
        for action, amount in jogging.hints(twin, station):
            if twin.sketch().hands[0].target == "bowl" and action is not KeyAction.UP:
                break
            if action is KeyAction.GRIP:
                headset.packet["lt"] = 1 - headset.packet["lt"]
                headset.stream(station, 0.5)
            elif action in DIRECTIONS:
                forward_m, left_m, up_m = np.multiply(DIRECTIONS[action], amount / 100)
                headset.stream(station, 0.1 + amount / 40, (-left_m, up_m, forward_m))
            else:
                for _ in range(amount):  # Unity turns clockwise about its y, seen from above.
                    yaw_deg += -1 if action is KeyAction.TURN_LEFT else 1
                    quaternion = Rotation.from_euler("y", yaw_deg, degrees=True).as_quat()
                    headset.packet["lc"].update(zip(("qx", "qy", "qz", "qw"), quaternion, strict=True))
                    headset.stream(station, 0.015)
            headset.stream(station, 0.3)
        world = twin.plant.followers
        assert world.holders("object") == {0} and world.pose("object").position_m[2] > TABLE_Z_M + 0.06


def test_the_grip_button_is_a_clutch_and_forward_is_where_the_operator_faces(driven):
    headset, station = driven
    gripper_rad = station.status().arms.leader_rad[7]
    assert not moved_m(headset, station).any()
    headset.packet["rf"] = unity_pose(quaternion=Rotation.from_euler("yx", (90, 0), degrees=True).as_quat())
    grip(headset, station)
    np.testing.assert_allclose(moved_m(headset, station, (0.04, 0, 0)), (0.04, 0, 0), atol=0.002)
    assert station.status().arms.leader_rad[7] == pytest.approx(
        gripper_rad
    )  # The slack trigger has not met it.
    headset.packet["x"] = True
    np.testing.assert_allclose(moved_m(headset, station), (0, 0, 0.012), atol=0.002)
    grip(headset, station, 0.0)
    assert not moved_m(headset, station).any()


@shows_row("A headset falls silent")
@pytest.mark.parametrize("trouble", ["silent", "frozen", "untracked", "jumps"])
def test_trouble_holds_and_the_headsets_return_moves_nothing(driven, trouble, row):
    headset, station = driven
    grip(headset, station)
    headset.stream(station, 0.09, (0, 0.02, 0))
    headset.packet["vl"] = int(trouble == "untracked")
    headset.packet["lc"]["y"] += 0.3 * (trouble == "jumps")
    for _ in range(round(row.within_s / 0.005) - 3):  # The latest packet came 15 ms ago.
        if trouble != "silent":
            headset.packet["t"] += 0.005 * (trouble != "frozen")
            headset.send_bytes(json.dumps(headset.packet).encode())
        station.advance(0.005)
    assert station.status().arms.state is ArmState.HOLD
    headset.packet |= {"t": 0.0, "vl": 0, "lc": unity_pose(1, 1, 1)}  # The app was restarted, elsewhere.
    headset.stream(station, 0.06)
    station.engage()
    assert not moved_m(headset, station).any() and station.status().arms.state is ArmState.FOLLOW
    grip(headset, station, 0.0)
    grip(headset, station)
    assert moved_m(headset, station)[2] == pytest.approx(0.04, abs=0.002)


def test_malformed_packets_are_dropped_and_counted(driven):
    headset, station = driven
    grip(headset, station)
    far = headset.packet | {"t": 1e6, "lc": unity_pose(-0.2, 1.2, 0.3)}
    changes = [{"lc": {"x": 1}}, {"lt": "much"}, {"lg": 7}, {"vl": 9}, {"t": 1.0}, {"lc": None, "rc": None}]
    changes += [
        {"lc": unity_pose(quaternion=(0, 0, 0, 0))},
        {"lc": unity_pose(float("nan"))},
        {"lc": unity_pose(1e300)},
    ]
    bad = [b"", b"\xff\xfe", b"[]", b"{}", b"[" * 4000, json.dumps(far).encode()[:-9], b" " * 9000]
    bad += [json.dumps(far | change).encode() for change in changes]
    before_rad = station.status().arms.leader_rad
    for packet in bad:
        headset.send_bytes(packet)
        headset.stream(station, 0.015)
    arms = station.status().arms
    assert (arms.state, arms.jog.dropped_packets, arms.leader_rad) == (ArmState.FOLLOW, len(bad), before_rad)


def test_only_the_named_headset_is_heard(tmp_path):
    with pytest.raises(GoodtakeError, match=r"sends nothing to 127\.0\.0\.1.*were dropped"):
        in_vr("dk1", tmp_path, "127.0.0.2").__enter__()
    with in_vr("dk1", tmp_path, "127.0.0.2", 'headset = "127.0.0.2"') as (headset, _, station):
        with closing(LoopbackHeadset(headset.port)) as other:
            other.packet["t"] = 1e6
            other.send()
        headset.stream(station, 0.03)
        arms = station.status().arms
        assert (arms.state, arms.jog.dropped_packets) == (ArmState.FOLLOW, 1)
