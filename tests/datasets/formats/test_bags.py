"""ROS bags and MCAP, written by rosbags, against the times at which their messages were made."""

import pickle
import struct
import tracemalloc

import cv2
import numpy as np
import pytest

from goodtake import GoodtakeError, open_dataset
from goodtake.episodes.episode import ACTION, STATE
from testbed.bags import CONTAINERS, JOINTS, START_NS, BagBuilder, jittered, pose_at, teleoperated
from testbed.episodes import number_in, numbers_in
from testbed.peers import load_in_lerobot

TIMES_S = jittered(20, 1, 0)


def row_times_s(episode, clock_ns=START_NS):
    return (episode.columns["capture.time_ns"].values - clock_ns) / 1e9


def nearest(times_s, rows_s):
    return times_s[np.abs(times_s - np.asarray(rows_s)[:, None]).argmin(axis=1)]


def milliseconds(times_s):
    return np.rint(times_s * 1000).astype(int).tolist()


def notes_of(dataset):
    return " ".join(each.message for each in dataset.irregularities)


def storage_file(bag):
    return bag if bag.is_file() else next(path for path in bag.iterdir() if path.name != "metadata.yaml")


def test_bags_with_jitter_and_unequal_rates_convert_with_every_picture_on_its_row(tmp_path, goodtake):
    for number, container in zip((1, 2, 10), CONTAINERS, strict=True):
        teleoperated(container, seed=number).write(tmp_path / f"bags/take_{number}")
    done = goodtake("convert", tmp_path / "bags", tmp_path / "out", "--json")
    assert (done.status, done.json["episodes"]) == (0, 3)
    assert "action from /leader/joint_states (4)" in " ".join(done.json["notes"])
    loaded = load_in_lerobot(tmp_path / "out")
    inputs = {key for key in loaded.features if key.startswith("observation")}
    assert inputs == {STATE, "observation.images.head", "observation.images.wrist"}
    assert loaded.fps == 30 and loaded.features[ACTION]["names"] == list(JOINTS) and len(loaded) >= 3 * 58
    heads = []
    for row in (loaded[at] for at in range(len(loaded))):
        seed, time_s = (1, 2, 10)[row["episode_index"]], (int(row["capture.time_ns"]) - START_NS) / 1e9
        for name, rate_hz, offset in (("head", 30, 2), ("wrist", 47, 3)):
            taken_s = nearest(jittered(rate_hz, 2, seed + offset), [time_s])
            assert [number_in(row[f"observation.images.{name}"])] == milliseconds(taken_s)
        heads.append((seed, number_in(row["observation.images.head"])))
        measured = pose_at(nearest(jittered(100, 2, seed), [time_s])[0])
        sent_s = jittered(50, 2, seed + 1)
        np.testing.assert_allclose(row[STATE], measured, atol=1e-6)
        np.testing.assert_allclose(row["signal.torque"], -measured, atol=1e-6)
        np.testing.assert_allclose(
            row[ACTION], pose_at(max(sent_s[sent_s <= time_s], default=sent_s[0]) + 0.1), atol=1e-6
        )
        assert row["task"] == "Put the cube in the bowl."
    assert len(set(heads)) == len(heads), "the camera that sets the rate repeats no picture"


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_truncated_bag_yields_what_is_whole_and_names_the_rest(tmp_path, goodtake, container):
    paths = [teleoperated(container, 4).write(tmp_path / f"bags/{name}") for name in "abc"]
    content = storage_file(paths[1]).read_bytes()
    storage_file(paths[1]).write_bytes(content[: len(content) * 3 // 5 + 1])
    storage_file(paths[2]).write_bytes(content[:200])
    dataset = open_dataset(tmp_path / "bags")
    whole, cut = dataset.episode(0), dataset.episode(1)
    assert 0.5 < cut.rows / whole.rows < 0.65
    assert f"first {cut.duration_s:.1f} s" in notes_of(dataset)
    kept = cut.rows - 3  # A picture of the last rows may have been logged after the cut.
    np.testing.assert_allclose(row_times_s(cut), row_times_s(whole)[: cut.rows], atol=0.002)
    for name, rate_hz, seed in (("head", 30, 2), ("wrist", 47, 3)):
        expected = milliseconds(nearest(jittered(rate_hz, 4, seed), row_times_s(cut)))
        assert numbers_in(cut.cameras[name])[:kept] == expected[:kept]
    done = goodtake("convert", tmp_path / "bags", tmp_path / "out", "--json")
    assert (done.status, done.json["episodes"], [each["index"] for each in done.json["skipped"]]) == (
        1,
        2,
        [2],
    )


def test_the_gates_flag_the_truncated_episode_alone_after_an_import_too(tmp_path, goodtake, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [teleoperated("mcap", 1, seed).write(tmp_path / f"bags/{seed}") for seed in range(2)]
    storage_file(paths[1]).write_bytes(storage_file(paths[1]).read_bytes()[:200_000])
    goodtake("init", ".")
    assert goodtake("import", "bags", "--campaign", "c", "--json").json["episodes"] == 2
    goodtake("qa", "run", "c")
    ids = [each["id"] for each in goodtake("episodes", "list", "--json").json["episodes"]]
    shown = [goodtake("episodes", "show", key, "--json").json for key in ids]
    for episodes in (goodtake("check", "bags", "--json").json["episodes"], shown):
        assert ["end of the recording is lost" in str(each["findings"]) for each in episodes] == [False, True]


@pytest.mark.parametrize(
    ("container", "compression"),
    [("ros1", "LZ4"), ("mcap", "STORAGE"), ("sqlite3", "FILE"), ("sqlite3", "MESSAGE")],
)
def test_compressed_bags_are_read_from_any_row_and_in_a_worker(tmp_path, container, compression):
    bag = (
        teleoperated(container, 1).write(tmp_path / "odd #1?/take", compression)
        if container != "sqlite3"
        else (
            teleoperated(container, 1)
            .write(tmp_path / "plain/take", compression)
            .rename(tmp_path / "odd #1?")
        )
    )
    episode = pickle.loads(pickle.dumps(open_dataset(bag).episode(0)))
    expected = milliseconds(nearest(jittered(47, 1, 3), row_times_s(episode)))
    assert [number_in(image) for image in episode.cameras["wrist"].images(7, 20)] == expected[7:20]


def test_the_files_of_a_split_bag_are_one_episode_even_without_their_metadata(tmp_path):
    whole, folder = teleoperated(), tmp_path / "take"
    folder.mkdir()
    for part in range(2):
        half = BagBuilder()
        half.entries = [each for each in whole.entries if (each[0] > START_NS + 10**9) == part]
        storage_file(half.write(tmp_path / f"half{part}")).rename(folder / f"take_{part}.mcap")
    metadata = "rosbag2_bagfile_information:\n  duration: {nanoseconds: 2000000000}\n  relative_file_paths: "
    (folder / "metadata.yaml").write_text(metadata + "[take_0.mcap, take_1.mcap]")
    expected = numbers_in(open_dataset(whole.write(tmp_path / "whole")).episode(0).cameras["head"])
    assert numbers_in(open_dataset(folder).episode(0).cameras["head"]) == expected
    (folder / "metadata.yaml").write_text(metadata + "[take_0.mcap, lost.mcap, take_1.mcap]")
    assert "lost.mcap is missing" in notes_of(open_dataset(folder))
    (folder / "metadata.yaml").unlink()
    (folder / "take_1.mcap").write_bytes((folder / "take_1.mcap").read_bytes()[:-100])
    assert numbers_in(open_dataset(folder).episode(0).cameras["head"]) == expected


@pytest.mark.parametrize(
    ("state_clock_ns", "camera_clock_ns", "said"),
    [
        (
            START_NS,
            None,
            "/cam/image_raw is aligned by the time at which it was logged, since it has no stamps",
        ),
        (START_NS, 5 * 10**9, "its stamps are on another clock"),
        (5 * 10**9, 5 * 10**9, "/commands is aligned by the time at which it was logged"),
    ],
)
def test_log_time_stands_in_for_a_header_that_is_of_no_use(tmp_path, state_clock_ns, camera_clock_ns, said):
    late_s = (0.2, 0.3) if state_clock_ns == camera_clock_ns else (0, 0)
    bag = BagBuilder().joints("/joint_states", jittered(200, 1, 1), clock_ns=state_clock_ns)
    bag.camera("/cam/image_raw", TIMES_S, late_s, clock_ns=camera_clock_ns).array(
        "/commands", jittered(200, 1, 2)
    )
    dataset = open_dataset(bag.write(tmp_path / "take"))
    episode = dataset.episode(0)
    assert said in notes_of(dataset) and episode.rows >= 19
    for key in (STATE, ACTION):
        np.testing.assert_allclose(
            episode.columns[key].values[:, 0] * 1e4, numbers_in(episode.cameras["cam"]), atol=17
        )


def test_what_is_ambiguous_is_named_with_the_lines_that_settle_it(tmp_path, goodtake):
    bag = BagBuilder().joints("/arm_a/joints", TIMES_S).joints("/arm_b/joints", TIMES_S, lead_s=1)
    bag.array("/position_controller/commands", TIMES_S, JOINTS[1:] + JOINTS[:1])
    path, overrides = bag.write(tmp_path / "take"), tmp_path / "own.toml"
    assert 'state = "/arm_a/joints"\n  action = "/arm_b/joints"' in goodtake("check", path).err
    overrides.write_text('state = "/arm_a/joints"\n')
    refusal = goodtake("convert", path, tmp_path / "out", "--topics", overrides).err
    (path / "topics.toml").write_text(overrides.read_text() + refusal[refusal.index("[names]") :])
    columns = open_dataset(path).episode(0).columns
    assert columns[ACTION].names == JOINTS and "sensor.arm_b_joints" in columns
    np.testing.assert_allclose(columns[ACTION].values, columns[STATE].values, atol=0.01)
    for text, complaint in {
        'state = "/arm_c/joints"': "no messages.*/arm_a/joints, /arm_b/joints",
        'state = "/arm_a/joints"\njoints = ["knee"]': "The state has: shoulder",
        'state = "/arm_a/joints:angle"': "Its fields are: name, position",
        'cameras = {head = "/arm_a/joints"}': "does not fit",
        'acton = "/arm_b/joints"': "line 1.*Did you mean 'action'",
    }.items():
        overrides.write_text(text)
        with pytest.raises(GoodtakeError, match=complaint):
            open_dataset(path, topics=overrides)
    bag = teleoperated().array("/position_controller/commands", TIMES_S)
    with pytest.raises(GoodtakeError, match="could each be the action"):
        open_dataset(bag.write(tmp_path / "two"))


def test_two_arms_shared_topics_trajectories_and_sensors(tmp_path):
    bag = (
        BagBuilder("ros1")
        .joints("/right/joint_states", TIMES_S)
        .joints("/left/joint_states", TIMES_S, JOINTS[:3])
    )
    bag.joints("/left/joint_states", jittered(10, 1.1, 1) - 0.05, JOINTS[3:])

    def trajectory(time_s, *points):
        empty = dict.fromkeys(("velocities", "accelerations", "effort"), np.empty(0))
        made = [
            bag.make(
                "trajectory_msgs/JointTrajectoryPoint",
                positions=np.array([to]),
                time_from_start=bag.time("Duration", due_ms * 10**6),
                **empty,
            )
            for due_ms, to in points
        ]
        bag.add(
            "/left/arm/joint_trajectory",
            "trajectory_msgs/JointTrajectory",
            time_s,
            joint_names=["elbow"],
            points=made,
        )

    trajectory(0, (0, 5.0), (300, 6.0), (800, 7.0))
    trajectory(0.6, (100, 8.0))
    for time_s in TIMES_S[:10]:
        force = bag.make("geometry_msgs/Vector3", x=time_s, y=2.0, z=3.0)
        bag.add(
            "/ft",
            "geometry_msgs/WrenchStamped",
            time_s,
            wrench=bag.make("geometry_msgs/Wrench", force=force, torque=force),
        )
    for time_s, text in ((0.1, "Reach."), (0.5, "Grasp.")):
        bag.add("/language_instruction", "std_msgs/String", time_s, data=text)
    bag.add("/status", "std_msgs/String", 0, data="ok")
    dataset = open_dataset(bag.write(tmp_path / "take"), fps=20)
    episode = dataset.episode(0)
    columns, times_s = episode.columns, row_times_s(episode)
    assert columns[STATE].names == tuple(f"{side}_{name}" for side in ("left", "right") for name in JOINTS)
    assert columns[ACTION].names == ("left_elbow",)
    assert (
        columns[ACTION].values[:, 0].tolist() == np.select([times_s < 0.3, times_s < 0.6], [5, 6], 8).tolist()
    )
    assert columns["sensor.ft"].names[2:4] == ("force_z", "torque_x")
    fresh = columns["sensor_fresh.ft"].values
    assert fresh[times_s < 0.5].all() and not fresh[times_s > 0.6].any()
    assert (columns["task"].values == np.where(times_s < 0.502, "Reach.", "Grasp.")).all()
    assert "not read: /status (String)" in notes_of(dataset)


def test_a_field_of_a_custom_type_and_the_next_state_can_be_the_action(tmp_path):
    bag = BagBuilder().joints("/joint_states", TIMES_S)
    bag.define("lab/msg/GroupCommand", "int32 MODE=1\nstring name\nfloat64[] cmd")
    for time_s in TIMES_S:
        bag.add(
            "/group", "lab/GroupCommand", time_s, late_s=0, name="arm", cmd=pose_at(time_s + 1, JOINTS[:2])
        )
    path = bag.write(tmp_path / "take")
    assert "there is no action" in notes_of(open_dataset(path))
    (tmp_path / "topics.toml").write_text('action = "group:cmd"\njoints = ["shoulder", "elbow"]')
    columns = open_dataset(path).episode(0).columns
    np.testing.assert_allclose(columns[ACTION].values, columns[STATE].values + 0.1, atol=0.01)
    (tmp_path / "topics.toml").write_text("action_from_next_state = true")
    columns = open_dataset(path).episode(0).columns
    assert (columns[ACTION].values[:-1] == columns[STATE].values[1:]).all()


def test_depth_intrinsics_and_other_encodings(tmp_path):
    bag, depth_mm = BagBuilder(), np.arange(500, 500 + 32 * 32, dtype=np.uint16).reshape(32, 32)
    rgb = np.full((32, 32, 3), (200, 100, 30), np.uint8)
    mosaic = np.tile(np.array([[200, 100], [100, 30]], np.uint8), (16, 16))
    inverse = cv2.imencode(".png", np.rint(10_100 / (depth_mm / 1000) - 1009).astype(np.uint16))[1].tobytes()
    packed = np.frombuffer(struct.pack("<iff", 0, 10_100, -1009) + inverse, np.uint8)
    region = bag.make(
        "sensor_msgs/RegionOfInterest", x_offset=0, y_offset=0, height=0, width=0, do_rectify=False
    )
    lens = {
        "k": np.array([600.0, 0, 16, 0, 610, 15, 0, 0, 1]),
        "d": np.zeros(5),
        "r": np.zeros(9),
        "p": np.zeros(12),
    }
    lens |= {
        "height": 32,
        "width": 32,
        "distortion_model": "plumb_bob",
        "binning_x": 0,
        "binning_y": 0,
        "roi": region,
    }
    bag.add("/a/color/camera_info", "sensor_msgs/CameraInfo", 0, **lens)
    for time_s in TIMES_S[:4]:
        bag.image("/a/color/image_raw", time_s, rgb, "rgb8")
        bag.image("/b/image_raw", time_s, mosaic, "bayer_rggb8")
        bag.image("/a/aligned_depth_to_color/image_raw", time_s, depth_mm.astype(">u2"), "16UC1")
        bag.image("/b/depth/image", time_s, (depth_mm / 1000).astype(np.float32), "32FC1")
        bag.add(
            "/c/depth/compressedDepth",
            "sensor_msgs/CompressedImage",
            time_s,
            format="32FC1; compressedDepth png",
            data=packed,
        )
        bag.add("/d/compressed", "sensor_msgs/CompressedImage", time_s, format="h264", data=packed)
    dataset = open_dataset(bag.write(tmp_path / "take"))
    episode = dataset.episode(0)
    expected = {"a": rgb, "b": rgb, "a_depth": depth_mm, "b_depth": depth_mm, "c_depth": depth_mm}
    assert episode.cameras.keys() == expected.keys() and "'h264'" in notes_of(dataset)
    for name, video in episode.cameras.items():
        np.testing.assert_array_equal(next(video.images()), expected[name], name)
    assert episode.columns["sensor.a_intrinsics"].values[-1, :4].tolist() == [600, 610, 16, 15]


def test_a_bag_that_lacks_a_camera_is_the_one_skipped_and_other_files_are_named(tmp_path, goodtake):
    BagBuilder().joints("/follower/joint_states", TIMES_S).write(tmp_path / "bags/0")
    for number in (1, 2):
        teleoperated(length_s=0.5).write(tmp_path / f"bags/day/{number}")
    (tmp_path / "bags/9.bag").write_text("not a bag")
    skipped = goodtake("convert", tmp_path / "bags", tmp_path / "out", "--json").json["skipped"]
    assert [each["index"] for each in skipped] == [0, 1]
    assert (
        "no message on /leader" in skipped[0]["reason"] and "cannot be read as a bag" in skipped[1]["reason"]
    )


def test_mcap_from_outside_ros_2_is_read_if_it_holds_ros_messages(tmp_path):
    file = storage_file(teleoperated(length_s=0.5).write(tmp_path / "take"))
    file.write_bytes(file.read_bytes().replace(b"\4\0\0\0ros2", b"\4\0\0\0mine", 1))
    assert open_dataset(file).episode(0).rows >= 14 and "incomplete" not in notes_of(open_dataset(file))
    file.write_bytes(file.read_bytes().replace(b"\3\0\0\0cdr", b"\3\0\0\0xyz"))
    with pytest.raises(GoodtakeError, match="reads ROS messages, and not xyz"):
        open_dataset(file)


@pytest.mark.parametrize("container", CONTAINERS)
def test_memory_does_not_grow_with_the_pictures(tmp_path, container):
    peaks = []
    for length_s in (1, 10):
        bag = BagBuilder(container).camera("/cam/image_raw", jittered(30, length_s, 0), size=(160, 120))
        dataset = open_dataset(bag.write(tmp_path / str(length_s)))
        tracemalloc.start()
        assert sum(1 for _ in dataset.episode(0).cameras["cam"].images()) >= 29 * length_s
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 0.2 * 270 * 160 * 120 * 3
