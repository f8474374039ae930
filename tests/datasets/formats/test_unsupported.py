"""A format that goodtake does not read is named, with the way to convert it."""

import os

import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.datasets.formats.registry import open_dataset
from tests.support.foreign import write_v21

LAYOUTS = {
    "RLDS": (["1.0.0/dataset_info.json", "1.0.0/bridge-train.tfrecord-00000-of-01024"], "openx2lerobot"),
    "Rerun": (["episode_0.RRD"], "rerun-lerobot"),
    "JSON files with MP4": (["episode_0/front.mp4", "episode_0/joints.json"], "LeRobotDataset.create"),
}


def make(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def refusal(path):
    with pytest.raises(GoodtakeError) as error:
        open_dataset(path)
    return str(error.value)


@pytest.mark.parametrize("format", LAYOUTS)
def test_it_is_named_from_a_file_its_folder_or_a_folder_above(tmp_path, format):
    names, converter = LAYOUTS[format]
    folder = make(tmp_path / "download/robot", names)
    for path in (tmp_path, folder, *(folder / name for name in names)):
        named, _, advice = refusal(path).removeprefix(str(tmp_path)).partition("does not read")
        assert format in named, path
        assert converter in advice


def test_json_under_data_with_videos_is_not_taken_for_a_broken_lerobot_dataset(tmp_path):
    assert "JSON files with MP4" in refusal(make(tmp_path / "own", ["data/0.json", "videos/0.mp4"]))
    (write_v21(tmp_path / "lerobot", 1) / "meta/info.json").unlink()
    assert "meta/info.json is missing" in refusal(tmp_path / "lerobot")


@pytest.mark.parametrize("names", [["a.mp4"], ["a.json"], ["bag", "notes.mcap.txt"], [".trash/a.mcap"]])
def test_other_files_are_no_known_format(tmp_path, names):
    assert "is not a dataset" in refusal(make(tmp_path, names))


def test_a_readable_dataset_beside_its_raw_recordings_is_opened(tmp_path):
    write_v21(make(tmp_path, ["raw/take.mcap"]) / "converted", 1)
    assert open_dataset(tmp_path).format == "lerobot-v2.1"


def test_a_crowded_folder_is_not_examined_file_by_file_and_hides_nothing(tmp_path, monkeypatch):
    make(tmp_path, [*(f"frames/{number}.png" for number in range(12_000)), "raw/take.rrd"])
    examined, access = [], os.access
    monkeypatch.setattr(os, "access", lambda path, mode: examined.append(path) or access(path, mode))
    assert "Rerun" in refusal(tmp_path)
    assert len(examined) < 100
