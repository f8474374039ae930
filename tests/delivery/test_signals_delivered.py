"""Signals, full-rate logs, intrinsics and the statement of units, from simulated takes to a delivery."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pyarrow.parquet as pq
import pytest

from goodtake.base.errors import RefusedError
from goodtake.campaigns.campaign import create_campaign
from goodtake.campaigns.registration import register
from goodtake.catalog.reviews import Trim
from goodtake.collect.station import open_station
from goodtake.datasets.edits import at_size
from goodtake.delivery.delivering import deliver
from goodtake.delivery.intrinsics import Lens, recorded_lenses
from goodtake.delivery.order import DeliveryOrder
from goodtake.delivery.verification import verify
from goodtake.episodes.episode import ACTION, STATE, Column
from goodtake.episodes.manifest import read_manifest
from goodtake.episodes.sealed import open_episode
from goodtake.review import reviewing
from goodtake.review.decisions import Decision
from goodtake.rigs.rig_file import load_rig
from goodtake.robots.openarm import OPENARM_V1, OPENARM_V2
from goodtake.sim.cameras import head_lens
from goodtake.sim.settings import SimSettings
from testbed.catalogue import add_campaign, manifest_of, staffed_workspace
from testbed.deliveries import accept, accepted_takes, manifest_in, seal
from testbed.episodes import Pictures, make_episode
from testbed.peers import load_in_lerobot
from testbed.reviewing import judge
from testbed.sim_takes import sim_campaign, sim_takes
from testbed.toy_rig import PROVENANCE, ClockSensor, NumberedCamera, ToyRig, follow, record

EXTRAS = ("velocity", "torque", "external-torque", "pose", "leader", "joint-log", "intrinsics")


@pytest.fixture
def workspace(tmp_path):
    with staffed_workspace(tmp_path / "workspace") as workspace:
        add_campaign(workspace)
        yield workspace


def export(workspace, campaign="cubes", **order):
    return deliver(
        workspace, DeliveryOrder(campaigns=(campaign,), **order), workspace.root.parent / "out"
    ).path


def entered(workspace, folder):
    with workspace.writing() as tx:
        return register(tx, read_manifest(folder)).id


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    """A take, and its delivery from 1 s to 4 s with every signal, in radians, resized and renamed."""
    with staffed_workspace(tmp_path_factory.mktemp("lab") / "workspace") as workspace:
        with workspace.writing() as tx:
            create_campaign(tx, sim_campaign())
        [take] = sim_takes(workspace.root, [1.0], seed=1, cameras={"head": (64, 48)})
        [key] = judge(workspace, [entered(workspace, take.folder)], gate1="flag")
        reviewing.submit(workspace, key, "lead-1", Decision(True, trim=Trim(1, 4)))
        edits = {"units": "rad", "resize": (48, 48), "rename": {"head": "top"}}
        return take.episode, export(workspace, "sim-l1", extras=EXTRAS, **edits)


def test_lerobot_loads_the_signals_and_makes_no_input_of_them(simulated):
    from lerobot.utils.feature_utils import dataset_to_policy_features

    recording, delivery = simulated
    dataset = load_in_lerobot(delivery)
    assert set(dataset_to_policy_features(dataset.meta.features)) == {STATE, ACTION, "observation.images.top"}
    log, row_ns = recording.capture.joints, recording.capture.row_mono_ns[30 + 50]
    for key, logged in (("signal.torque", log.torque_nm), ("signal.velocity", log.velocity_rad_s)):
        expected = [np.interp(row_ns, log.measured_mono_ns[:, at], logged[:, at]) for at in range(16)]
        np.testing.assert_allclose(dataset[50][key], expected, atol=1e-4)
    assert not verify(delivery, with_lerobot=False).problems


def test_the_joint_log_has_every_tick_of_the_delivered_span(simulated):
    recording, delivery = simulated
    table, log = pq.read_table(delivery / "full_rate/joints.parquet"), recording.capture.joints
    time_s = (log.tick_mono_ns - recording.capture.row_mono_ns[30]) / 1e9
    kept = (time_s >= 0) & (time_s < 3)
    assert len(table) == kept.sum() == 600
    np.testing.assert_allclose(table["time_s"], time_s[kept])
    np.testing.assert_array_equal(np.stack(table["torque_nm"].to_numpy()), log.torque_nm[kept])
    assert json.loads(table.schema.metadata[b"names"])[7] == "left_gripper"
    first_row_ns = pq.read_table(delivery / "capture_times.parquet")["row_unix_ns"][0].as_py()
    np.testing.assert_allclose((table["unix_ns"].to_numpy() - first_row_ns) / 1e9, time_s[kept], atol=1e-9)


def test_the_manifest_and_the_datasheet_state_every_value(simulated):
    manifest = manifest_in(delivery := simulated[1])
    assert {key: [len(each)] for key, each in manifest["values"].items()} == manifest["contents"]["columns"]
    units = {key: {each["unit"] for each in values} for key, values in manifest["values"].items()}
    assert (units[ACTION], units["signal.velocity"], units["signal.torque"]) == ({"rad"}, {"rad/s"}, {"N m"})
    assert units["signal.pose"] == {"m", "unit quaternion"}
    card = (delivery / "README.md").read_text()
    assert "| observation.state | left_gripper.pos | measured position | rad | opening | closed |" in card
    assert "between the shoulders: x forward, y left, z up" in card and "not known" not in card


def test_the_simulators_intrinsics_are_delivered_at_the_new_size_and_name(simulated):
    [lens] = json.loads((simulated[1] / "intrinsics.json").read_text())["cameras"]["top"]
    rendered = head_lens(SimSettings(), 64, 48)
    assert (lens["fx"], lens["fy"]) == pytest.approx((rendered.focal_px * 0.75,) * 2)
    assert (lens["cx"], lens["cy"], lens["episodes"]) == (23.5, 23.5, {"train": [0]})


@pytest.mark.parametrize("size", [(100, 100), (80, 40), (400, 300)])
def test_a_resized_lens_projects_a_point_where_the_resized_picture_shows_it(size):
    def pixel_of(lens):
        matrix = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
        point, origin = np.array([[0.3, -0.1, 1.0]]), np.zeros(3)
        return cv2.projectPoints(point, origin, origin, matrix, np.array(lens.distortion))[0].ravel()

    lens = Lens(160, 120, 130, 125, 83, 57, (-0.1, 0.02, 0, 0, 0), "test")
    grid = np.stack(np.meshgrid(range(160), range(120)), axis=-1)
    spot = (255 * np.exp(-((grid - pixel_of(lens)) ** 2).sum(-1) / 50)).astype(np.uint8)
    episode = replace(make_episode(rows=1), cameras={"head": Pictures(np.dstack([spot] * 3)[None])})
    moments = cv2.moments(next(at_size(episode, {"head": size}).cameras["head"].images())[..., 0])
    seen = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    np.testing.assert_allclose(pixel_of(lens.at_size(*size)), seen, atol=0.05)


def test_a_rig_files_intrinsics_are_kept_with_its_takes(tmp_path):
    (path := tmp_path / "bench.toml").write_text(
        'robot = "openarm-v2"\n[left]\nfollower = "can0"\nleader = "can1"\n'
        '[right]\nfollower = "can2"\nleader = "can3"\n'
        '[cameras.head]\ndriver = "uvc"\nserial = "1"\n'
        "intrinsics = { fx = 600, fy = 601, cx = 320, cy = 241 }\n"
        '[cameras.side]\ndriver = "uvc"\nserial = "2"\n'
    )
    calibration = dict(load_rig(path).info.calibration)
    assert "intrinsics" not in calibration["rig_file"]["cameras"]["side"]
    cameras = [{"name": name, "width": 640, "height": 480} for name in ("head", "side")]
    sealed = manifest_of(calibration=calibration, layout={"kind": "recorded", "cameras": cameras})
    assert recorded_lenses(sealed) == {"head": Lens(640, 480, 600, 601, 320, 241, (0,) * 5, "the rig file")}


def test_every_sample_of_a_sensor_is_delivered(workspace):
    with open_station(
        ToyRig(NumberedCamera(), sensors=[ClockSensor(rate_hz=500)]), workspace.root
    ) as station:
        follow(station)
        folder = record(station, 1, provenance=PROVENANCE.model_copy(update={"campaign": "cubes"}))
    accept(workspace, [entered(workspace, folder)])
    delivery, episode = export(workspace, extras=("streams", "intrinsics")), open_episode(folder)
    table = pq.read_table(delivery / "full_rate/sensor.wrist.parquet")
    assert len(table) == pytest.approx(500 * episode.duration_s, abs=17)
    # This sensor measures the rig's clock.
    start_s = episode.capture.row_mono_ns[0] / 1e9
    np.testing.assert_allclose(
        np.stack(table["values"].to_numpy())[:, 0] - start_s, table["time_s"], atol=1e-4
    )
    assert any("intrinsics.json lacks" in note for note in manifest_in(delivery)["notes"])


@pytest.mark.parametrize(("extra", "why"), [("joint-log", "were imported"), ("streams", "have none")])
def test_a_log_that_the_episodes_lack_is_refused(workspace, extra, why):
    accepted_takes(workspace, range(2))
    with pytest.raises(RefusedError, match=why):
        export(workspace, extras=(extra,))


def test_a_sign_on_which_two_versions_of_a_robot_differ_is_not_stated(workspace):
    def of_robot(robot, index):
        episode = make_episode(index, joints=16, embodiment=robot, robot_type=robot.lerobot_type)
        columns = {
            key: Column(each.values * 20, robot.lerobot_names) for key, each in episode.columns.items()
        }
        return seal(workspace, replace(episode, columns=columns))

    accept(workspace, [of_robot(OPENARM_V1, 0), of_robot(OPENARM_V2, 1)])
    manifest = manifest_in(export(workspace))
    unstated = [each["name"] for each in manifest["values"][STATE] if not each["positive"]]
    assert unstated == [
        f"{name}.pos"
        for name in ("left_joint_6", "left_joint_7", "left_gripper", "right_joint_6", "right_joint_7")
    ]
    assert any("two versions of one robot" in note for note in manifest["notes"])
