"""Plants a video offset in whole datasets, and reads back the offset that gate 1 measures."""

from dataclasses import replace

import numpy as np

from goodtake.datasets.checking import check_dataset
from goodtake.datasets.edits import picked
from goodtake.datasets.formats.registry import open_dataset
from goodtake.qa.checks.check import CheckContext
from goodtake.qa.checks.peers import Population, current_readings
from goodtake.qa.checks.stored_measurements import from_json
from goodtake.qa.checks.video_offset import VIDEO_OFFSET, VideoOffset, offset_frames


def with_late_video(episode, frames):
    """Every camera shows each moment this many rows late, or early if negative."""
    rows = (np.arange(episode.rows) - frames).clip(0, episode.rows - 1)
    return replace(episode, cameras={name: picked(video, rows) for name, video in episode.cameras.items()})


def measured_offsets(path):
    """By camera, the offset in frames of each episode that can be timed."""
    episodes, offsets = check_dataset(open_dataset(path)).peers, {}
    population = Population(episodes)
    for each in episodes:
        for camera, stored in current_readings(each.unpacked(), VIDEO_OFFSET).items():
            reading = from_json(VideoOffset, stored)
            context = CheckContext(each.label, VIDEO_OFFSET, camera, reading, population.peer_groups(each))
            if (frames := offset_frames(context)[0]) is not None:
                offsets.setdefault(camera, []).append(frames)
    return offsets
