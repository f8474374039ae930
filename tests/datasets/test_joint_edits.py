"""The edits of joints' values and names, and the signals of `--with`, against NumPy and MuJoCo."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from goodtake.base.errors import RefusedError
from goodtake.datasets.formats.registry import open_dataset
from goodtake.datasets.reshaping.actions import with_actions
from goodtake.datasets.reshaping.joint_values import SourceJoints
from goodtake.datasets.reshaping.renaming import renamed, unknown_names
from goodtake.datasets.reshaping.signals import with_signals
from goodtake.datasets.reshaping.units import in_units, units_notes
from goodtake.episodes.episode import ACTION, STATE, Column, Episode
from goodtake.episodes.joint_corrections import JointCorrections
from goodtake.episodes.joint_signals import JointSignals
from goodtake.robots.dk1 import DK1
from goodtake.sim.arm_model import JOINTS, arms_spec
from goodtake.sim.sim_robot import SIDES, mujoco
from testbed.episodes import make_episode
from testbed.sim_takes import sim_takes

ARMS = [*range(7), *range(8, 15)]
SIGNALS = ("velocity", "torque", "external-torque", "pose", "leader")


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    return sim_takes(tmp_path_factory.mktemp("take"), [1.0], seed=1)[0].episode


@pytest.fixture(scope="module")
def reading(take):
    return SourceJoints.of([take])


@pytest.fixture(scope="module")
def with_all(take, reading):
    return with_signals(take, SIGNALS, reading)


def real(real_data, name):
    dataset = open_dataset(real_data / name)
    episodes = [dataset.episode(index) for index in dataset.indices[:6]]
    return episodes[0], SourceJoints.of(episodes)


def in_mujoco(rows_deg):
    """Yield MuJoCo's state of the maker's model in each pose, and the arms' degrees of freedom."""
    model = arms_spec().compile()
    data = mujoco.MjData(model)
    for row in np.radians(rows_deg):
        data.qpos[[model.joint(name).qposadr[0] for name in JOINTS]] = row
        mujoco.mj_forward(model, data)
        yield data, [model.joint(name).dofadr[0] for name in JOINTS]


def assert_poses_are_mujocos(poses_by_arm, rows_deg):
    for row, (data, _) in enumerate(in_mujoco(rows_deg)):
        for side, poses in zip(SIDES, poses_by_arm, strict=True):
            hand = data.body(f"openarm_{side}_ee_base_link")
            turn = Rotation.from_quat(hand.xquat, scalar_first=True)
            np.testing.assert_allclose(poses[row, :3], hand.xpos + turn.apply([0, 0, -0.15]), atol=1e-5)
            assert (Rotation.from_quat(poses[row, 3:7]) * turn.inv()).magnitude() < 1e-4


def test_measured_and_target_poses_are_mujocos(take, reading, with_all):
    measured = with_all.columns["signal.pose"]
    assert_poses_are_mujocos(np.split(measured.values, 2, axis=1), take.columns[STATE].values)
    posed = with_actions(take, "pose", reading).columns[ACTION]
    assert_poses_are_mujocos(np.split(posed.values, 2, axis=1), take.columns[ACTION].values)
    assert posed.names[:8] == (*measured.names[:7], "left_gripper.pos")
    np.testing.assert_array_equal(posed.values[:, [7, 15]], take.columns[ACTION].values[:, [7, 15]])


def test_a_quaternion_keeps_its_sign_through_a_half_turn():
    angles = np.zeros((80, 14), np.float32)
    angles[:, 0], angles[:, 4], angles[:, 5] = np.linspace(-2, 2, 80), 1.5, np.linspace(-3, 3, 80)
    angles[:, 3] = np.linspace(-1.5, 1.5, 80)
    column = Column(angles, DK1.lerobot_names)
    episode = Episode(0, "t", 30, np.arange(80) / 30, {STATE: column, ACTION: column}, embodiment=DK1)
    pose = with_signals(episode, ["pose"], SourceJoints.of([episode])).columns["signal.pose"]
    assert pose.values[:, 6].min() < 0 < pose.values[0, 6]
    assert abs(np.diff(pose.values[:, 3:7], axis=0)).max() < 0.2
    # The resting right arm, by the offsets in the maker's URDF, from its own base.
    np.testing.assert_allclose(pose.values[0, 7:10], [0.251872, 0, 0.159971], atol=1e-6)
    assert pose.meanings[7].frame.startswith("the right arm's base")


def test_external_torque_is_the_motors_less_mujocos_gravity(take, with_all):
    torque, external = (with_all.columns[f"signal.{key}"].values for key in ("torque", "external_torque"))
    gravity = np.array([data.qfrc_bias[dofs] for data, dofs in in_mujoco(take.columns[STATE].values)])
    assert abs(gravity[:, ARMS]).max() > 3
    np.testing.assert_allclose(external[:, ARMS], (torque - gravity)[:, ARMS], atol=0.06)
    assert abs(external[0, ARMS]).max() < 0.15, "at rest and touching nothing"
    np.testing.assert_array_equal(external[:, [7, 15]], torque[:, [7, 15]])


def test_velocity_and_torque_are_the_logs_at_the_rows_times(take, with_all):
    log, row_ns = take.capture.joints, take.capture.row_mono_ns
    for key, logged in (("velocity", np.degrees(log.velocity_rad_s)), ("torque", log.torque_nm)):
        expected = [np.interp(row_ns, log.measured_mono_ns[:, at], logged[:, at]) for at in range(16)]
        np.testing.assert_allclose(with_all.columns[f"signal.{key}"].values.T, expected, atol=1e-3)
    moved = np.cumsum(with_all.columns["signal.velocity"].values, axis=0) / take.fps
    state = take.columns[STATE].values
    assert abs(moved - (state - state[0]))[:, ARMS].max() < 0.1 * np.ptp(state[:, ARMS], axis=0).max()


def test_every_value_of_a_take_has_a_unit_a_sign_and_a_zero(with_all):
    assert not any(
        key.startswith(("observation", "action")) for key in with_all.columns.keys() - {STATE, ACTION}
    )
    for column in with_all.columns.values():
        assert len(column.meanings) == len(column.names) == column.values.shape[1]
        assert all(each.unit and each.positive and each.zero for each in column.meanings)
    state = with_all.columns[STATE].meanings
    assert [state[at].positive for at in (7, 15)] == ["opening", "closing"]
    [(data, dofs)] = in_mujoco(np.zeros((1, 16)))
    for at in ARMS:
        axis = data.xaxis[dofs[at]]
        along = int(np.argmax(abs(axis)))
        assert f"about {'+' if axis[along] > 0 else '-'}{'xyz'[along]}," in state[at].positive


def test_units_change_every_angle_and_nothing_else(take, reading, with_all):
    converted = in_units(with_all, "rad", reading)
    for key, column in with_all.columns.items():
        is_angle = key in (STATE, ACTION, "signal.velocity", "signal.leader")
        expected = np.radians(column.values) if is_angle else column.values
        np.testing.assert_allclose(converted.columns[key].values, expected, rtol=1e-6)
    assert {each.unit for each in converted.columns["signal.velocity"].meanings} == {"rad/s"}
    assert units_notes(converted, "rad", reading) == []


@pytest.mark.parametrize("source", ["take", "g1-bottle-v21", "bi-so101-tape-v21"])
def test_deltas_sum_to_the_motion_and_turn_back_into_targets(source, take, reading, real_data):
    episode, own = (take, reading) if source == "take" else real(real_data, source)
    targets, delta = episode.columns[ACTION], with_actions(episode, "delta", own)
    changed = np.array([name.endswith(".delta") for name in delta.columns[ACTION].names])
    assert changed.sum() == {"bi-so101-tape-v21": 10}.get(source, 14)
    summed = episode.columns[STATE].values[0] + np.cumsum(delta.columns[ACTION].values, axis=0, dtype=float)
    np.testing.assert_allclose(summed[:, changed], targets.values[:, changed], atol=1e-3)
    np.testing.assert_array_equal(delta.columns[ACTION].values[:, ~changed], targets.values[:, ~changed])

    read_anew = replace(
        delta, capture=None, columns={k: Column(c.values, c.names) for k, c in delta.columns.items()}
    )
    assert JointSignals(read_anew).action_kind == "changes"
    again = SourceJoints.of([read_anew])
    assert with_actions(read_anew, "delta", again).columns[ACTION].values is delta.columns[ACTION].values
    back = with_actions(read_anew, "joints", again).columns[ACTION]
    np.testing.assert_allclose(back.values, targets.values, atol=1e-3)
    assert back.names == targets.names


def test_a_real_robots_radians_become_degrees_and_its_fingers_stay(real_data):
    episode, reading = real(real_data, "g1-bottle-v21")
    converted = in_units(episode, "deg", reading)
    for key in (STATE, ACTION):
        before, after = episode.columns[key].values, converted.columns[key].values
        np.testing.assert_allclose(after[:, :14], np.degrees(before[:, :14]), rtol=1e-6)
        np.testing.assert_array_equal(after[:, 14:], before[:, 14:])
    by_size, left = units_notes(converted, "deg", reading)
    assert "were in rad" in by_size
    assert "kLeftHandPinky" in left


def test_velocity_commands_follow_their_joints_unit(real_data):
    episode, reading = real(real_data, "cr5-banana-v21")
    before, after = (each.columns[ACTION].values for each in (episode, in_units(episode, "deg", reading)))
    np.testing.assert_allclose(after, np.hstack([np.degrees(before[:, :6]), before[:, 6:]]), rtol=1e-6)


def test_a_unit_that_the_values_do_not_show_is_refused_until_a_person_states_it(real_data):
    episode, reading = real(real_data, "bi-so101-tape-v21")
    with pytest.raises(RefusedError, match=r"present unit of left_shoulder_pan.*\[joints\]"):
        in_units(episode, "rad", reading)
    stated = SourceJoints.of([episode], JointCorrections(units={"": "deg"}))
    after = in_units(episode, "rad", stated).columns[ACTION].values
    np.testing.assert_allclose(after[:, :5], np.radians(episode.columns[ACTION].values[:, :5]), rtol=1e-6)


@pytest.mark.parametrize(
    ("source", "edit", "message"),
    [
        ("cr5-banana-v21", lambda e, r: with_actions(e, "delta", r), "are read as velocities"),
        ("g1-bottle-v21", lambda e, r: with_actions(e, "pose", r), "needs a model of the robot, Unitree"),
        ("g1-bottle-v21", lambda e, r: with_signals(e, ["torque"], r), "cannot be worked out from positions"),
        ("g1-bottle-v21", lambda e, r: with_signals(e, ["leader"], r), "were imported"),
        ("gr1-sim-v20", lambda e, r: in_units(e, "deg", r), "present unit of motor_0"),
    ],
)
def test_what_cannot_be_known_is_refused(real_data, source, edit, message):
    with pytest.raises(RefusedError, match=message):
        edit(*real(real_data, source))


def test_an_import_without_velocities_gets_differences_and_says_so(real_data):
    episode, reading = real(real_data, "g1-bottle-v21")
    column, state = (
        with_signals(episode, ["velocity"], reading).columns["signal.velocity"],
        episode.columns[STATE],
    )
    np.testing.assert_allclose(column.values[1:-1], (state.values[2:] - state.values[:-2]) * 15, atol=1e-4)
    assert "differences" in column.meanings[0].what


def test_lerobots_openarm_layout_gives_its_own_velocities_and_torques(take, with_all):
    parts = [with_all.columns[key] for key in (STATE, "signal.velocity", "signal.torque")]
    state = Column(
        np.stack([part.values for part in parts], axis=2).reshape(take.rows, -1),
        tuple(name for names in zip(*(part.names for part in parts), strict=True) for name in names),
    )
    episode = replace(take, capture=None, embodiment=None, columns={**take.columns, STATE: state})
    reading = SourceJoints.of([episode])
    found = with_signals(episode, ["velocity", "external-torque"], reading)
    for key in ("signal.velocity", "signal.external_torque"):
        np.testing.assert_allclose(found.columns[key].values, with_all.columns[key].values, atol=1e-4)
    converted = in_units(episode, "rad", reading).columns[STATE].values
    np.testing.assert_allclose(
        converted[:, :3], state.values[:, :3] * [np.pi / 180, np.pi / 180, 1], rtol=1e-6
    )


def test_columns_that_repeat_the_actions_stay_in_step(take, reading):
    left = Column(take.columns[ACTION].values[:, :7])
    episode = replace(take, columns={**take.columns, "action.left_arm": left})
    edited = in_units(with_actions(episode, "delta", reading), "rad", reading).columns
    np.testing.assert_array_equal(edited["action.left_arm"].values, edited[ACTION].values[:, :7])


def test_names_change_at_once_and_a_joint_is_renamed_in_every_column(with_all):
    episode = replace(with_all, cameras=make_episode(cameras=("head", "left_gripper")).cameras)
    mapping = {
        "observation.images.head": "left_gripper",
        "left_gripper": "head",
        "joint:left_gripper": "jaw",
        "left_joint_1.pos": "shoulder",
        "signal.torque": "observation.environment_state",
    }
    found = renamed(episode, mapping)
    assert found.cameras == {"left_gripper": episode.cameras["head"], "head": episode.cameras["left_gripper"]}
    assert found.columns[ACTION].names[0:8:7] == ("shoulder", "jaw.pos")
    assert found.columns["observation.environment_state"].names[0:8:7] == (
        "left_joint_1.torque",
        "jaw.torque",
    )
    assert unknown_names(episode, {**mapping, "tail": "x"}) == ["tail"]


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"head": "wrist"}, "two cameras the name 'wrist'"),
        ({"joint_1": "joint_2"}, "two values of observation.state"),
        ({"action": "actions"}, "would leave no action"),
        ({"extra": "timestamp"}, "LeRobot keeps for another use"),
    ],
)
def test_a_rename_that_would_lose_something_is_refused(mapping, message):
    episode = make_episode(cameras=("head", "wrist"))
    with pytest.raises(RefusedError, match=message):
        renamed(replace(episode, columns={**episode.columns, "extra": Column(np.zeros(30))}), mapping)
