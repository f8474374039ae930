"""Other people's datasets, against their own files read directly."""

import av
import numpy as np
import pyarrow.parquet as pq
import pytest
import zarr

from goodtake.datasets.formats.registry import open_dataset
from goodtake.episodes.episode import ACTION, STATE
from testbed.converting import convert
from testbed.peers import load_in_lerobot
from tests.support.foreign import packets_in, says


def column(paths, key):
    return np.concatenate([pq.read_table(path)[key].to_pylist() for path in sorted(paths)])


@pytest.mark.parametrize(
    ("name", "episodes"), [("g1-bottle-v21", 2), ("gr1-sim-v20", 5), ("rebot-1ep-v30", 1)]
)
def test_lerobot_datasets(real_data, tmp_path, name, episodes):
    """Of the G1's twenty, two: decoding the AV1 of them all takes half a minute."""
    source, output = real_data / name, tmp_path / "out"
    result = convert(source, output, leave_out=dict.fromkeys(range(episodes, 20), "to save time"))
    assert result.episodes == episodes
    for key in (STATE, ACTION):
        expected = column(sorted(source.glob("data/*/*"))[:episodes], key)
        np.testing.assert_array_equal(column(output.glob("data/*/*"), key), expected)
    videos = sorted(source.rglob("*.mp4"))[:episodes]
    assert packets_in(*sorted(output.rglob("*.mp4"))) == packets_in(*videos)
    dataset = load_in_lerobot(output, return_uint8=True)
    assert len(dataset) == len(expected) and dataset[0]["task"].lower().startswith("pick")
    for key in dataset.meta.camera_keys:
        *_, last = av.open(str(videos[-1])).decode(video=0)
        np.testing.assert_array_equal(
            dataset[len(dataset) - 1][key].permute(1, 2, 0), last.to_ndarray(format="rgb24")
        )


def test_groots_annotations_and_groups_survive(real_data, tmp_path):
    result = convert(
        source := real_data / "gr1-sim-v20", tmp_path / "out", "groot", leave_out=dict.fromkeys(range(4), "")
    )
    before, after = open_dataset(source), open_dataset(tmp_path / "out")
    assert says(result, "observation.images.egoview", "dropped")
    assert after.conventions.modality["state"] == before.conventions.modality["state"]
    assert after.episode(0).columns["annotation.human.validity"].values[0] == "valid"
    assert (
        after.episode(0).columns["annotation.human.action.task_description"].values[0]
        == before.episode(4).task
    )


def test_push_t(real_data, tmp_path):
    result = convert(real_data / "pusht-zarr", tmp_path / "out")
    original = zarr.open_group(real_data / "pusht-zarr/pusht.zarr/data", mode="r")
    assert (result.episodes, result.frames, result.skipped) == (206, 25_650, ())
    for key, name in ((STATE, "state"), (ACTION, "action"), ("keypoint", "keypoint")):
        np.testing.assert_array_equal(column(tmp_path.glob("out/data/*/*"), key), original[name][:])
    assert load_in_lerobot(tmp_path / "out")[0]["keypoint"].shape == (9, 2)


def test_xarm_as_far_as_it_is_whole(real_data, tmp_path):
    result = convert(real_data / "xarm-dp-zarr", tmp_path / "out")
    assert [(skip.index, "never finalised" in skip.reason) for skip in result.skipped] == [
        (1, True),
        (2, True),
    ]
    assert says(result, "videos/3/0.mp4") and says(result, "stand in for several rows")
    original = zarr.open_group(real_data / "xarm-dp-zarr/replay_buffer.zarr/data", mode="r")
    for key in (ACTION, "JointAngles"):
        np.testing.assert_array_equal(column(tmp_path.glob("out/data/*/*"), key), original[key][:12])
    assert load_in_lerobot(tmp_path / "out")[11]["observation.images.camera_2"].shape == (3, 720, 1280)


def test_openarm(real_data, tmp_path):
    result = convert(real_data / "openarm-fixture", tmp_path / "out")
    assert (result.episodes, result.skipped) == (2, ())
    row = load_in_lerobot(tmp_path / "out")[0]
    right = pq.read_table(next(real_data.glob("openarm-fixture/*/episodes/0/obs/arms/right/state.parquet")))
    first = np.searchsorted(right["timestamp"].cast("int64"), row["capture.time_ns"].item())
    assert row[STATE][:8].tolist() == right["qpos"][int(first)].as_py()
    assert (len(row[STATE]), row["task"], row["success"].item()) == (17, "Run test.", False)
