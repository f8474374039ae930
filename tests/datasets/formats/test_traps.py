"""The known ways to write a dataset that loads and is wrong, numbered as in docs/formats.md, and the
failures that other projects' users have reported. Traps 1 and 14 are in test_own_readers.py, and
trap 16 is test_as_people_leave_them.py."""

from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pyarrow.parquet as pq
import pytest

from goodtake.base.errors import DamagedError
from goodtake.datasets.formats.lerobot import writer_v3
from goodtake.datasets.formats.registry import create_writer, open_dataset
from goodtake.episodes.episode import ACTION, STATE, Column
from testbed.converting import convert
from testbed.episodes import Pictures, make_dataset, make_episode, number_in, numbers_in, write_dataset
from testbed.peers import load_in_lerobot
from tests.support import foreign
from tests.support.foreign import HEAD, converted, read_json, says, write_v21


def shown_by_lerobot(root, rows=None):
    dataset = load_in_lerobot(root)
    return [number_in(dataset[row][HEAD]) for row in rows or range(len(dataset))]


def numbers_of(*indices, rows=foreign.ROWS):
    return [number for index in indices for number in foreign.numbers_of(index, rows)]


def with_columns(episode, **columns):
    return replace(episode, columns={**episode.columns, **{key: Column(v) for key, v in columns.items()}})


def test_trap_02_v2_parquet_has_no_huggingface_metadata(tmp_path):
    source = write_v21(tmp_path / "in", 1)
    table = pq.read_table(path := foreign.rows_file(source, 0))
    pq.write_table(table.replace_schema_metadata({"huggingface": '{"_type": "List"}'}), path)
    _, dataset = converted(source, "lerobot-v2.1")
    assert not pq.read_schema(foreign.rows_file(dataset.path, 0)).metadata


def test_traps_03_and_04_text_and_frames_are_right_whatever_the_source_numbering(tmp_path):
    source = write_v21(tmp_path / "in", 4)
    for name in ("tasks", "episodes"):
        lines = (path := source / f"meta/{name}.jsonl").read_text().splitlines(keepends=True)
        path.write_text("".join(lines[index] for index in (3, 0, 2)))
    for path in (foreign.rows_file(source, 1), foreign.video_file(source, 1)):
        path.unlink()
    _, output = converted(source)
    dataset = load_in_lerobot(output.path)
    assert [(dataset[row]["task"], dataset[row]["episode_index"]) for row in (0, 12, 24)] == [
        ("task 0", 0),
        ("task 2", 1),
        ("task 3", 2),
    ]
    assert shown_by_lerobot(output.path) == numbers_of(0, 2, 3)


def test_trap_05_no_video_file_passes_1000_seconds(tmp_path):
    root = make_dataset(tmp_path / "out", 4, rows=120, fps=0.3)
    durations_s = [av.open(str(path)).duration / av.time_base for path in sorted(root.rglob("*.mp4"))]
    assert durations_s == [800, 800]
    assert shown_by_lerobot(root, [239, 240, 479]) == [1119, 2000, 3119]


def test_trap_06_times_rounded_to_milliseconds_become_a_constant_rate(tmp_path):
    _, output = converted(write_v21(tmp_path / "in", tick=Fraction(1, 1000)))
    assert shown_by_lerobot(output.path) == numbers_of(0, 1, 2)
    assert av.open(str(next(output.path.rglob("*.mp4")))).streams.video[0].average_rate == 30


def test_trap_07_and_report_lerobot_4156_quantiles_are_of_all_rows(tmp_path):
    rng = np.random.default_rng(0)
    blocks = [rng.normal(5 * index, 1 + index, (20 + 50 * index, 6)).astype(np.float32) for index in range(4)]
    episodes = [with_columns(make_episode(rows=len(block), cameras=()), action=block) for block in blocks]
    stats = read_json(write_dataset(tmp_path, episodes) / "meta/stats.json")[ACTION]
    rows = np.concatenate(blocks).astype(float)
    for name in ("q01", "q10", "q50", "q90", "q99"):
        np.testing.assert_allclose(stats[name], np.quantile(rows, int(name[1:]) / 100, axis=0), rtol=1e-12)
    for name in ("min", "max", "mean", "std"):
        np.testing.assert_allclose(stats[name], getattr(rows, name)(axis=0), rtol=1e-12)
    assert stats["count"] == [len(rows)]


def test_trap_08_the_columns_declared_are_the_columns_stored(tmp_path):
    source = write_v21(tmp_path / "in")
    foreign.edit_parquet(source.glob("data/*/*"), lambda columns: columns.update(undeclared=columns["index"]))
    with foreign.edited_json(source / "meta/info.json") as info:
        info["features"]["absent"] = {"dtype": "float32", "shape": [1]}
    result, output = converted(source)
    row = load_in_lerobot(output.path)[5]
    assert row["undeclared"] == 5 and "absent" not in row
    assert says(result, "not declared", "undeclared") and says(result, "dropped", "absent")


def test_trap_09_only_state_action_and_cameras_become_policy_features(tmp_path):
    from lerobot.utils.feature_utils import dataset_to_policy_features

    episode = with_columns(
        make_episode(rows=4, simulated=True), **{"qa.score": np.ones(4), "capture.time_ns": np.arange(4)}
    )
    features = load_in_lerobot(write_dataset(tmp_path / "out", [episode])).meta.features
    assert set(dataset_to_policy_features(features)) == {STATE, ACTION, HEAD}


def test_trap_10_and_report_lerobot_3513_time_is_index_over_rate_and_capture_times_are_int64(tmp_path):
    unix_ns = 1_772_010_251_619_632_744 + np.cumsum([0, 31, 36, 99, 33]) * 1_000_001
    episode = with_columns(
        make_episode(rows=5, time_s=(unix_ns - unix_ns[0]) / 1e9), **{"capture.time_ns": unix_ns}
    )
    with create_writer("lerobot-v3", folder := tmp_path / "out") as writer:
        writer.add(episode)
        assert says(writer.finish(), "Uneven timestamps")
    rows = list(load_in_lerobot(folder))
    assert [row["capture.time_ns"].item() for row in rows] == unix_ns.tolist()
    assert [row["timestamp"].item() for row in rows] == pytest.approx(np.arange(5) / 30)
    assert [number_in(row[HEAD]) for row in rows] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("per_rad", [1, 180 / np.pi])
def test_trap_11_and_report_openpi_814_a_joint_that_barely_moves_is_named(tmp_path, per_rad):
    episode = make_episode(rows=150, cameras=())
    episode.columns[ACTION].values[:, 2] *= 0.001
    episode.columns[ACTION].values[:] *= per_rad
    with create_writer("lerobot-v3", tmp_path) as writer:
        writer.add(episode)
        (note,) = writer.finish().notes
    assert note.startswith("In action") and note.endswith(": joint_3.pos.")


def test_trap_12_depth_is_coded_as_lerobot_decodes_it(tmp_path):
    depths = np.random.default_rng(0).integers(20, 10_000, (3, 48, 64), np.uint16)
    depths[:, 0] = 0
    root = write_dataset(
        tmp_path / "out", [replace(make_episode(rows=3), cameras={"head": Pictures(depths)})]
    )
    dataset = load_in_lerobot(root)
    read_mm = np.stack([row[HEAD][0] for row in dataset])
    assert np.abs(read_mm - depths)[:, 1:].max() <= 3
    assert (read_mm[:, 0] == 10).all()
    assert dataset.meta.features[HEAD]["info"]["video.codec"] == "hevc"
    np.testing.assert_allclose(dataset.meta.stats[HEAD]["mean"], [[[read_mm[:, ::4, ::4].mean()]]], rtol=1e-4)
    assert not next(open_dataset(root).episode(0).cameras["head"].images())[0].any()


def test_trap_13_hevc_with_b_frames_across_keyframes_is_encoded_anew(tmp_path):
    result, output = converted(write_v21(tmp_path / "in", 2, rows=20, encoder=foreign.HEVC_OPEN_GOP))
    assert says(result, "encoded anew", "across a keyframe")
    assert shown_by_lerobot(output.path) == numbers_of(0, 1, rows=20)


def test_trap_15_lerobot_finds_every_file_and_so_never_tries_the_hub(tmp_path, monkeypatch):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    monkeypatch.setattr(LeRobotDataset, "_download", lambda *_: pytest.fail("it went to the Hub"))
    source = write_v21(tmp_path / "in")
    foreign.video_file(source, 1).unlink()
    assert len(load_in_lerobot(converted(source)[1].path)) == 24


def test_report_lerobot_3177_fifty_joined_episodes_decode_within_a_tenth_of_a_millisecond(tmp_path):
    root = make_dataset(tmp_path / "out", 50, rows=7, fps=30000 / 1001)
    assert len(list(root.rglob("*.mp4"))) == 1
    assert load_in_lerobot(root).tolerance_s == 1e-4
    assert shown_by_lerobot(root) == numbers_of(*range(50), rows=7)


def test_report_lerobot_2550_rows_keep_their_frames_across_files_and_chunks(tmp_path, monkeypatch):
    for name, value in (("VIDEO_FILE_MB", 0.003), ("DATA_FILE_MB", 0.002), ("CHUNK_FILES", 2)):
        monkeypatch.setattr(writer_v3, name, value)
    root = make_dataset(tmp_path / "out", 9, rows=foreign.ROWS)
    assert list(root.glob("videos/*/chunk-001/*")) and list(root.glob("data/chunk-001/*"))
    assert shown_by_lerobot(root) == numbers_of(*range(9))
    dataset = open_dataset(root)
    assert [n for i in dataset.indices for n in numbers_in(dataset.episode(i).cameras["head"])] == numbers_of(
        *range(9)
    )


def test_report_lerobot_4498_dropping_episodes_keeps_the_others_packets(tmp_path):
    source = write_v21(tmp_path / "in", 4, encoder=foreign.AV1)
    convert(source, tmp_path / "all")
    convert(tmp_path / "all", output := tmp_path / "fewer", leave_out={1: "unwanted"})
    kept = foreign.packets_in(*(foreign.video_file(source, index) for index in (0, 2, 3)))
    assert foreign.packets_in(*output.rglob("*.mp4")) == kept
    table = pq.read_table(next(output.glob("data/*/*")))
    assert table["index"].to_pylist() == list(range(36))
    assert table["episode_index"].to_pylist() == [0] * 12 + [1] * 12 + [2] * 12


def test_report_lerobot_3682_the_std_of_noise_is_029(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (4, 96, 160, 3), np.uint8)
    root = write_dataset(tmp_path, [replace(make_episode(rows=4), cameras={"head": Pictures(noise)})])
    stats = read_json(root / "meta/stats.json")[HEAD]
    np.testing.assert_allclose(stats["std"], np.full((3, 1, 1), 0.29), atol=0.01)


@pytest.mark.parametrize("to", ["lerobot-v3", "lerobot-v2.1"])
def test_report_lerobot_3786_cameras_get_names_and_statistics_and_their_absence_is_found(
    tmp_path, to, goodtake
):
    source = write_v21(tmp_path / "in")
    (source / "meta/episodes_stats.jsonl").unlink()
    with foreign.edited_json(source / "meta/info.json") as info:
        del info["features"][HEAD]["names"]
    findings = " ".join(
        each["message"] for each in goodtake("check", source, "--json").json["dataset_findings"]
    )
    assert f"{HEAD} has no names" in findings and f"{HEAD} has no statistics" in findings
    _, output = converted(source, to)
    assert read_json(output.path / "meta/info.json")["features"][HEAD]["names"] == [
        "height",
        "width",
        "channels",
    ]
    assert np.shape(output.declared_stats[HEAD]["mean"]) == (3, 1, 1)


def test_report_droid_54_a_video_one_frame_short_is_named(tmp_path, goodtake):
    source = write_v21(tmp_path / "in")
    foreign.write_mp4(foreign.video_file(source, 1), foreign.numbers_of(1)[:-1])
    (skipped,) = converted(source)[0].skipped
    assert (
        skipped.index == 1
        and HEAD in skipped.reason
        and "11 frames for the episode's 12 rows" in skipped.reason
    )
    checked = goodtake("check", source, "--json").json["episodes"][1]
    assert checked["verdict"] == "reject"
    assert any("head" in finding["message"] and "11" in finding["message"] for finding in checked["findings"])


def test_report_droid_3_an_episode_without_a_task_is_refused_by_name(tmp_path):
    with pytest.raises(DamagedError, match="Episode 7 has no task"):
        write_dataset(tmp_path, [make_episode(7, 4, task=" ")])


def test_report_groot_489_every_modality_entry_resolves(tmp_path):
    source = write_v21(tmp_path / "in", encoder=foreign.AV1)
    with foreign.edited_json(source / "meta/info.json") as info:
        info["features"][ACTION]["names"] = ["left_j1", "left_gripper", "right_j1", "right_gripper"]
    (source / "meta/modality.json").write_text(
        '{"state": {"arm": {"start": 0, "end": 4}, "legs": {"start": 4, "end": 9}},'
        ' "video": {"front": {"original_key": "observation.images.front"}}}'
    )
    _, output = converted(source, "groot")
    features, modality = (read_json(output.path / f"meta/{name}.json") for name in ("info", "modality"))
    features = features["features"]
    assert modality["state"] == {"arm": {"start": 0, "end": 4}}
    assert modality["action"] == {
        name: {"start": start, "end": start + 1}
        for start, name in enumerate(("left_arm", "left_gripper", "right_arm", "right_gripper"))
    }
    assert modality["video"] == {"head": {"original_key": HEAD}}
    assert all(entry["original_key"] in features for entry in modality["annotation"].values())
    assert features[HEAD]["info"]["video.codec"] == "h264"
    assert set(read_json(output.path / "meta/stats.json")[ACTION]) == {
        "mean",
        "std",
        "min",
        "max",
        "q01",
        "q99",
    }


def test_report_phosphobot_194_the_cameras_declared_are_those_with_pictures(tmp_path):
    source = write_v21(tmp_path / "in")
    with foreign.edited_json(source / "meta/info.json") as info:
        info["features"]["observation.images.off"] = info["features"][HEAD]
    result, output = converted(source)
    assert load_in_lerobot(output.path).meta.camera_keys == [HEAD]
    assert says(result, "observation.images.off", "no files")
