"""Each output, read by the reader that its users have."""

from dataclasses import replace

import cv2
import h5py
import numpy as np
import pytest

from goodtake.datasets.edits import trim
from goodtake.datasets.formats.registry import create_writer, open_dataset
from goodtake.episodes.episode import ACTION, STATE, Column, Subtask
from testbed.converting import convert
from testbed.episodes import make_episode, number_in, numbered_image, numbers_in, write_dataset
from testbed.peers import load_in_lerobot, run_with_older_peers
from tests.support import foreign


def test_lerobot_gives_every_row_its_own_joints_and_pictures(tmp_path):
    episodes = [
        make_episode(i, rows, cameras=("head", "wrist"), folder=tmp_path)
        for i, rows in enumerate((23, 1, 30))
    ]
    episodes[2] = trim(episodes[2], 13, 27)  # starts between keyframes
    dataset = load_in_lerobot(write_dataset(tmp_path / "out", episodes))
    rows = [dataset[row] for row in range(len(dataset))]
    for key in (STATE, ACTION):
        np.testing.assert_array_equal(
            [row[key] for row in rows], np.concatenate([e.columns[key].values for e in episodes])
        )
    for name in ("head", "wrist"):
        shown = [number_in(row[f"observation.images.{name}"]) for row in rows]
        assert shown == [number for episode in episodes for number in numbers_in(episode.cameras[name])]


def test_lerobot_reads_subtasks_extra_columns_and_splits(tmp_path):
    from lerobot.datasets.language_render import active_at

    extra = {
        "grid": Column(np.arange(60.0).reshape(10, 2, 3)),
        "remark": Column(np.array(["ok"] * 10)),
        "one": Column(np.ones((10, 1), bool)),
    }
    with create_writer("lerobot-v3", folder := tmp_path / "out") as writer:
        for split, subtasks in (("train", ()), ("val", (Subtask("reach", 0, 4), Subtask("place", 4, 10)))):
            episode = make_episode(rows=10, cameras=(), subtasks=subtasks)
            writer.add(replace(episode, columns={**episode.columns, **extra}), split)
        writer.finish()
    dataset = load_in_lerobot(folder)
    active = [
        active_at(row["timestamp"].item(), persistent=row["language_persistent"], style="subtask")
        for row in dataset
    ]
    assert [step and step["content"] for step in active] == [None] * 10 + ["reach"] * 4 + ["place"] * 6
    assert (dataset[1]["grid"].tolist(), dataset[1]["remark"], dataset[1]["one"].item()) == (
        [[6, 7, 8], [9, 10, 11]],
        "ok",
        True,
    )
    convert(folder, tmp_path / "copy")
    assert foreign.read_json(tmp_path / "copy/meta/info.json")["splits"] == {"train": "0:1", "val": "1:2"}


@pytest.mark.parametrize("dtype", ["video", "image"])
def test_what_lerobot_writes_is_read_and_lerobot_edits_what_is_written(tmp_path, dtype):
    from lerobot.configs.video import RGBEncoderConfig
    from lerobot.datasets.dataset_tools import delete_episodes
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    joints = {"dtype": "float32", "shape": (4,), "names": list("abcd")}
    camera = {"dtype": dtype, "shape": (48, 64, 3), "names": ["height", "width", "channels"]}
    features = {STATE: joints, ACTION: joints, foreign.HEAD: camera}
    theirs = LeRobotDataset.create(
        "local/theirs", 30, features, root=tmp_path / "theirs", rgb_encoder=RGBEncoderConfig(vcodec="h264")
    )
    for index in range(3):
        for values, number in zip(foreign.joints_of(index), foreign.numbers_of(index), strict=True):
            theirs.add_frame(
                {
                    STATE: values,
                    ACTION: -values,
                    foreign.HEAD: numbered_image(number),
                    "task": f"task {index}",
                }
            )
        theirs.save_episode()
    theirs.finalize()
    assert not open_dataset(tmp_path / "theirs").irregularities
    _, ours = foreign.converted(tmp_path / "theirs")
    foreign.assert_holds(ours, [0, 1, 2])
    if dtype == "video":
        delete_episodes(load_in_lerobot(ours.path), [1], tmp_path / "fewer", "local/fewer")
        foreign.assert_holds(open_dataset(tmp_path / "fewer"), [0, 2])


@pytest.mark.parametrize("jpeg", [False, True])
def test_aloha_is_read_as_act_reads_it(tmp_path, jpeg):
    episode = make_episode(rows=8, cameras=("top", "left"), joints=16)
    write_dataset(tmp_path, [episode], "aloha-hdf5", jpeg=jpeg)
    with h5py.File(tmp_path / "episode_0.hdf5") as file:
        assert (file.attrs["sim"], file.attrs["compress"]) == (False, jpeg)
        np.testing.assert_array_equal(file["/action"], episode.columns[ACTION].values)
        np.testing.assert_array_equal(file["/observations/qpos"], episode.columns[STATE].values)
        np.testing.assert_allclose(
            file["/observations/qvel"][1:-1],
            15 * (file["/action"][1:-1] - file["/observations/qpos"][:-2]),
            atol=1e-5,
        )
        for place, (name, pictures) in enumerate(file["/observations/images"].items()):
            if jpeg:
                lengths = file["/compress_len"][place].astype(int)
                pictures = [
                    cv2.imdecode(row[:length], 1) for row, length in zip(pictures, lengths, strict=True)
                ]
            assert [number_in(picture) for picture in pictures] == numbers_in(episode.cameras[name])


OLDER_READERS = """
import json, av, lerobot, zarr
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from testbed.episodes import number_in

found = {"versions": [lerobot.__version__, zarr.__version__[0]]}
for name in ("lerobot-v2.1", "groot"):
    rows = list(LeRobotDataset("local/test", root=name, video_backend="torchcodec"))
    found[name] = [[r["action"].tolist(), r["task"], number_in(r["observation.images.head"])] for r in rows]
for name, path in (("zarr", "zarr/replay_buffer.zarr"), ("arrays", "arrays")):
    root = zarr.open(path, "r")
    found[name] = {"ends": root["meta/episode_ends"][:].tolist(), "action": root["data/action"][:].tolist()}
    found[name]["lengths"] = sorted({len(array) for array in root["data"].values()})
found["arrays"]["shown"] = [number_in(picture) for picture in root["data/head"]]
videos = (av.open(f"zarr/videos/{index}/0.mp4").decode(video=0) for index in range(3))
found["zarr"]["shown"] = [number_in(frame.to_ndarray(format="rgb24")) for video in videos for frame in video]
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def older_readers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("older")
    source = foreign.write_v21(folder / "source", encoder=foreign.H264_B_FRAMES)
    foreign.edit_parquet(
        source.glob("data/*/*"), lambda columns: columns.update(image_age_s=columns["timestamp"])
    )
    for to in ("lerobot-v2.1", "groot", "zarr", "aloha-hdf5"):
        convert(source, folder / to, to)
    convert(folder / "aloha-hdf5", folder / "arrays", "zarr")
    return run_with_older_peers(OLDER_READERS, folder)


@pytest.mark.parametrize("to", ["lerobot-v2.1", "groot"])
def test_trap_01_and_report_openpi_706_v2_loads_in_the_last_lerobot_that_reads_it(older_readers, to):
    assert older_readers["versions"][0] == "0.3.3"
    assert older_readers[to] == [
        [(-joints).tolist(), f"task {index}", number]
        for index in range(3)
        for joints, number in zip(foreign.joints_of(index), foreign.numbers_of(index), strict=True)
    ]


@pytest.mark.parametrize("layout", ["zarr", "arrays"])
def test_trap_14_zarr_2_opens_it(older_readers, layout):
    assert older_readers["versions"][1] == "2"
    assert older_readers[layout] == {
        "ends": [12, 24, 36],
        "lengths": [36],
        "action": np.concatenate([-foreign.joints_of(index) for index in range(3)]).tolist(),
        "shown": [number for index in range(3) for number in foreign.numbers_of(index)],
    }
