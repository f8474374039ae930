"""Copying large H.264 video decodes a sample of it, without passing on damage or skewing statistics."""

import json
import shutil

import numpy as np
import pytest

import goodtake
from testbed.episodes import frame_number, make_episode, numbers_in, write_dataset
from tests.support import foreign

ROWS = 140


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    episodes = (make_episode(index, ROWS, width=320, height=240) for index in range(2))
    return write_dataset(tmp_path_factory.mktemp("large") / "source", episodes, "lerobot-v2.1")


def test_statistics_say_how_many_frames_they_are_of_and_are_near_those_of_all(large, tmp_path):
    goodtake.convert(large, tmp_path / "out")
    sampled, exact = (
        json.loads((root / "meta/stats.json").read_text())["observation.images.head"]
        for root in (tmp_path / "out", large)
    )
    assert (sampled["count"], exact["count"]) == ([10], [2 * ROWS])
    for name in ("mean", "std"):
        np.testing.assert_allclose(sampled[name], exact[name], atol=0.04)
    video = goodtake.open_dataset(tmp_path / "out").episode(1).cameras["head"]
    assert numbers_in(video) == [frame_number(1, row) for row in range(ROWS)]


@pytest.mark.parametrize("to", ["lerobot-v3", "zarr"])
@pytest.mark.parametrize("kept_bytes", [0, 4])
def test_damage_in_a_frame_that_is_not_sampled_is_still_found(large, tmp_path, to, kept_bytes):
    path = sorted(shutil.copytree(large, tmp_path / "source").rglob("*.mp4"))[1]
    packet = foreign.packets_in(path)[33]
    path.write_bytes(path.read_bytes().replace(packet, packet[:kept_bytes].ljust(len(packet), b"\0")))
    assert [
        each["index"] for each in goodtake.convert(tmp_path / "source", tmp_path / "out", to)["skipped"]
    ] == [1]
