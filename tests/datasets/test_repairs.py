"""`--repair` undoes what gate 1 measures surely, and nothing else."""

import json
import tarfile
from dataclasses import replace

import numpy as np
import pytest

import goodtake
from goodtake.datasets.edits import at_size, picked
from goodtake.datasets.reshaping.options import Reshaping
from goodtake.datasets.reshaping.pipeline import EpisodePlan, reshaped
from goodtake.datasets.reshaping.repairs import Repairs
from goodtake.delivery.order import DeliveryOrder
from goodtake.delivery.preparing import apply_edits
from goodtake.episodes.episode import ACTION, STATE, Column, Subtask
from goodtake.episodes.labels import EpisodeLabels
from goodtake.episodes.sealed import open_episode
from goodtake.episodes.video_files import write_video
from testbed.checking import demonstration
from testbed.deliveries import manifest_in
from testbed.episodes import frame_number, make_episode, numbers_in, write_dataset
from testbed.peers import load_in_lerobot
from testbed.planted_offsets import measured_offsets, with_late_video
from testbed.two_routes import Lab
from tests.support.foreign import edit_parquet
from tests.support.stored import FIXTURES


def kinds_in(result, key="changes"):
    return {
        each["source_index"]: [own["kind"] for own in each[key]] for each in result["changes"] if each[key]
    }


def of_rows(episode, rows):
    columns = {key: Column(each.values[rows].copy(), each.names) for key, each in episode.columns.items()}
    cameras = {name: picked(video, rows) for name, video in episode.cameras.items()}
    return replace(episode, columns=columns, cameras=cameras, time_s=np.arange(len(rows)) / episode.fps)


@pytest.fixture(scope="module")
def small_g1(real_data, tmp_path_factory):
    dataset, folder = goodtake.open_dataset(real_data / "g1-bottle-v21"), tmp_path_factory.mktemp("g1")
    episodes = [at_size(dataset.episode(index), {"cam_high": (160, 120)}) for index in range(4)]
    return [
        replace(
            each,
            cameras={"cam_high": write_video(each.cameras["cam_high"], folder / f"{each.index}.mp4", 30)},
        )
        for each in episodes
    ]


@pytest.mark.parametrize("frames", [5, -8])  # The camera is 3 frames late already, so -8 leaves it 5 early.
def test_a_planted_offset_in_real_video_measures_within_a_frame_once_repaired(small_g1, tmp_path, frames):
    source = write_dataset(tmp_path / "late", (with_late_video(each, frames) for each in small_g1))
    done = goodtake.convert(source, tmp_path / "out", repair=True)
    offsets = measured_offsets(tmp_path / "out")["cam_high"]
    assert len(offsets) == 4 and np.abs(offsets).max() < 1
    assert not any("encoded anew" in note for note in done["notes"])
    assert len(load_in_lerobot(tmp_path / "out")) == done["frames"]


def test_convert_and_export_repair_the_same_episodes_alike_and_list_each_change(tmp_path):
    episodes = [demonstration(index, cameras=("top",)) for index in range(6)]
    episodes[1] = with_late_video(episodes[1], 5)
    episodes[2] = of_rows(episodes[2], (np.arange(episodes[2].rows + 60) - 60).clip(0))
    episodes[3].columns[STATE].values[0] += 0.8
    source, lab = write_dataset(tmp_path / "source", episodes), Lab(tmp_path / "lab")
    done = goodtake.convert(source, tmp_path / "converted", repair=True, only_passed=True)
    assert (
        kinds_in(done) == {1: ["video_offset"], 2: ["idle_ends"], 3: ["stray_rows"]} and done["episodes"] == 6
    )
    lab.take_in(source, "set")
    lab.run("export", "set", tmp_path / "exported", "--repair")
    record = json.loads((tmp_path / "converted/goodtake_changes.json").read_text())["episodes"]
    delivered = manifest_in(tmp_path / "exported")["episodes"]
    assert [each["changes"] for each in record] == [each["changes"] for each in delivered]
    moved = record[1]["changes"][0]["amount"]
    assert abs(moved - 5) <= 1
    assert record[3]["kept_rows"][0] == 1 and 55 <= record[2]["kept_rows"][0] <= 65
    for name in ("converted", "exported"):
        for before, entry in zip(episodes, record, strict=True):
            after = goodtake.open_dataset(tmp_path / name).episode(before.index)
            kept, late = slice(*entry["kept_rows"]), moved * (before.index == 1)
            np.testing.assert_array_equal(after.columns[ACTION].values, before.columns[ACTION].values[kept])
            stored = goodtake.open_dataset(source).episode(before.index).cameras["top"]
            np.testing.assert_array_equal(
                list(after.cameras["top"].images()), list(stored.images(kept.start + late, kept.stop + late))
            )


@pytest.mark.parametrize(
    ("true_hz", "declared", "left"),
    [((20, 20, 20, 20), 20, 0), ((20, 20, 20, 30), 30, 3), ((0.03,) * 4, 30, 4)],
)
def test_a_wrong_rate_is_mended_only_if_that_harms_no_episode(tmp_path, true_hz, declared, left):
    source = write_dataset(tmp_path / "source", map(demonstration, range(4)), "lerobot-v2.1")
    for path, rate in zip(sorted(source.glob("data/*/*.parquet")), true_hz, strict=True):
        edit_parquet(
            [path],
            lambda columns, rate=rate: columns.update(
                timestamp=[row / rate for row in columns["frame_index"]]
            ),
        )
    done = goodtake.convert(source, tmp_path / "out", repair=True)
    assert goodtake.open_dataset(tmp_path / "out").episode(0).fps == declared
    assert len(kinds_in(done, "not_repaired")) == left and bool(kinds_in(done)) == (not left)


def test_a_first_row_without_a_number_is_cut_and_spoils_no_velocity(tmp_path):
    episodes = [demonstration(index) for index in range(2)]
    episodes[0].columns[STATE].values[0] = episodes[1].columns[STATE].values[50] = np.nan
    done = goodtake.convert(
        write_dataset(tmp_path / "source", episodes), tmp_path / "out", repair=True, extras=["velocity"]
    )
    mended = goodtake.open_dataset(tmp_path / "out").episode(0)
    assert kinds_in(done) == {0: ["stray_rows"]} and mended.rows == episodes[0].rows - 1
    assert all(np.isfinite(column.values).all() for column in mended.columns.values())


def test_where_offsets_differ_an_episode_that_cannot_be_timed_is_reported_and_left(tmp_path):
    episodes = [
        with_late_video(demonstration(index, cameras=("top",)), 8 * (index % 2)) for index in range(7)
    ]
    episodes[0] = replace(
        episodes[0], cameras={"top": picked(episodes[0].cameras["top"], np.zeros(episodes[0].rows, int))}
    )
    done = goodtake.convert(write_dataset(tmp_path / "source", episodes), tmp_path / "out", repair=True)
    assert kinds_in(done, "not_repaired")[0] == ["video_offset"] and kinds_in(done).keys() == {1, 3, 5}
    assert goodtake.open_dataset(tmp_path / "out").episode(0).rows == episodes[0].rows


def test_pictures_move_while_labels_stay_on_their_rows_and_the_ending_is_kept():
    episode = make_episode(0, 40, cameras=("head", "wrist", "side"), subtasks=(Subtask("lift", 10, 40),))
    episode = replace(episode, columns={**episode.columns, "next.done": Column(np.arange(40) == 39)})
    plan = EpisodePlan(repairs=Repairs(late_frames={"head": 5, "wrist": -3, "side": 9}))
    edited = reshaped(episode, Reshaping(repair=True, cameras=("head", "wrist")), plan).episode
    assert numbers_in(edited.cameras["head"]) == [frame_number(0, row + 5) for row in range(3, 35)]
    assert numbers_in(edited.cameras["wrist"]) == [frame_number(0, row - 3, 1) for row in range(3, 35)]
    np.testing.assert_array_equal(edited.columns[STATE].values, episode.columns[STATE].values[3:35])
    assert edited.subtasks == (Subtask("lift", 7, 32),)
    assert np.flatnonzero(edited.columns["next.done"].values).tolist() == [31]


def test_a_row_keeps_its_capture_time_and_a_picture_its_own(tmp_path):
    with tarfile.open(FIXTURES / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder = next(
        path.parent
        for path in tmp_path.rglob("episode.json")
        if (each := open_episode(path.parent)).capture and "head" in each.cameras
    )
    capture, order = (
        open_episode(folder).capture,
        DeliveryOrder(campaigns=(), rename={"head": "top"}, repair=True),
    )
    prepared = apply_edits(
        folder, order, EpisodePlan(repairs=Repairs(late_frames={"head": -5})), EpisodeLabels()
    )
    np.testing.assert_array_equal(prepared.row_unix_ns - capture.unix_minus_mono_ns, capture.row_mono_ns[5:])
    np.testing.assert_array_equal(
        prepared.frame_logs["top.captured_unix_ns"] - capture.unix_minus_mono_ns,
        capture.frames["head"].captured_mono_ns[:-5],
    )
