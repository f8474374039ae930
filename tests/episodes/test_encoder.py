import os
import shutil
from pathlib import Path

import av
import numpy as np
import pytest

from goodtake.episodes.encoder import GOP, VideoEncoder
from goodtake.episodes.video import VideoClip


def flat(index, height=48, width=64):
    return np.full((height, width, 3), (8 * index, 200 - 4 * index, 90), np.uint8)


@pytest.mark.parametrize("fragmented", [False, True])
@pytest.mark.parametrize(("width", "height", "fps"), [(64, 48, 30), (65, 47, 29.97), (2, 2, 10)])
def test_each_picture_comes_back_at_its_time_and_in_its_colour(tmp_path, width, height, fps, fragmented):
    path = tmp_path / "video.mp4"
    with VideoEncoder(path, width, height, fps, fragmented=fragmented) as encoder:
        for index in range(25):
            encoder.write(flat(index, height, width))

    clip = VideoClip(path, width, height, fps)
    assert [frame.time for frame in clip.frames()] == pytest.approx(np.arange(25) / fps, abs=1e-5)
    for index in (0, 9, 10, 13, 24):
        (image,) = clip.images(index, index + 1)
        assert np.abs(image.astype(int) - flat(index, height, width)).mean() < 3
    with av.open(str(path)) as container:
        packets = [packet for packet in container.demux(video=0) if packet.size]
        assert container.duration / av.time_base == pytest.approx(25 / fps, abs=1e-3)
    assert [index for index, packet in enumerate(packets) if packet.is_keyframe] == list(range(0, 25, GOP))
    assert all(packet.pts == packet.dts for packet in packets)


def test_a_fragmented_file_is_readable_before_it_is_closed(tmp_path):
    with VideoEncoder(tmp_path / "open.mp4", 64, 48, 30, fragmented=True) as encoder:
        for index in range(17):
            encoder.write(flat(index))
        shutil.copy(tmp_path / "open.mp4", tmp_path / "left.mp4")

    assert len(list(VideoClip(tmp_path / "left.mp4", 64, 48, 30).images())) >= 16


def test_a_picture_of_another_size_is_refused(tmp_path):
    with (
        VideoEncoder(tmp_path / "video.mp4", 64, 48, 30) as encoder,
        pytest.raises(ValueError, match="shape"),
    ):
        encoder.write(flat(0, 24, 32))


@pytest.mark.parametrize("codec", ["hevc", "av1"])
def test_other_codecs_keep_the_grid(tmp_path, codec):
    with VideoEncoder(tmp_path / "video.mp4", 96, 64, 30, codec=codec) as encoder:
        for index in range(13):
            encoder.write(flat(index, 64, 96))

    clip = VideoClip(tmp_path / "video.mp4", 96, 64, 30)
    assert [frame.time for frame in clip.frames()] == pytest.approx(np.arange(13) / 30, abs=1e-5)
    (image,) = clip.images(11, 12)
    assert np.abs(image.astype(int) - flat(11, 64, 96)).mean() < 4


def test_av1_leaves_no_thread_at_real_time_priority(tmp_path):
    """Only root can fail this: for anyone else, the encoder is not allowed the priority."""

    def real_time_threads():
        threads = [int(task.name) for task in Path("/proc/self/task").iterdir()]
        return {thread for thread in threads if os.sched_getscheduler(thread) == os.SCHED_FIFO}

    before = real_time_threads()
    with VideoEncoder(tmp_path / "video.mp4", 96, 64, 30, codec="av1") as encoder:
        encoder.write(flat(0, 64, 96))
        assert real_time_threads() <= before
    assert os.sched_getscheduler(0) == os.SCHED_OTHER


def test_depth_is_readable_before_it_is_closed_and_true_to_its_coding(tmp_path):
    depths = np.random.default_rng(0).integers(200, 2000, (5, 48, 64), dtype=np.uint16)
    with VideoEncoder(tmp_path / "open.mp4", 64, 48, 30, is_depth=True, fragmented=True) as encoder:
        for depth in depths:
            encoder.write(depth)
        shutil.copy(tmp_path / "open.mp4", tmp_path / "left.mp4")

    left = np.array(list(VideoClip(tmp_path / "left.mp4", 64, 48, 30, is_depth=True).images()))
    assert np.abs(left[:4].astype(int) - depths[:4]).max() <= 1
