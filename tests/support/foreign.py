"""Datasets as other tools write them, made without goodtake's writers, and ways to spoil them."""

import json
from contextlib import contextmanager
from fractions import Fraction

import av
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from goodtake.datasets.formats.registry import open_dataset
from testbed.converting import convert
from testbed.episodes import frame_number, make_episode, numbered_image, numbers_in

HEAD = "observation.images.head"
ROWS = 12
FAST_H264 = ("libx264", {"preset": "ultrafast"})
H264_B_FRAMES = ("libx264", {"preset": "veryfast", "x264-params": "bframes=3:b-adapt=0:keyint=8:scenecut=0"})
HEVC_OPEN_GOP = (
    "libx265",
    {
        "preset": "ultrafast",
        "x265-params": "keyint=8:min-keyint=8:bframes=3:b-adapt=0:open-gop=1:log-level=none:pools=none",
    },
)
AV1 = ("libsvtav1", {"preset": "12", "g": "2", "svtav1-params": "lp=1"})
MPEG4 = ("mpeg4", {})


def numbers_of(index, rows=ROWS):
    return [frame_number(index, row) for row in range(rows)]


def joints_of(index, rows=ROWS, joints=4):
    return np.random.default_rng(index).normal(size=(rows, joints)).astype(np.float32)


def write_mp4(path, numbers, encoder=FAST_H264, fps=30, size=(64, 64), tick=None, sound=False, muxer=None):
    """`tick` rounds each frame's time, to milliseconds for instance."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rate = Fraction(fps).limit_denominator(1001)
    tick = tick or 1 / rate
    with av.open(str(path), "w", options=muxer or {}) as container:
        stream = container.add_stream(encoder[0], rate=rate, options=dict(encoder[1]))
        stream.width, stream.height = size
        stream.pix_fmt = "yuv444p" if size[0] % 2 else "yuv420p"
        stream.codec_context.time_base, stream.codec_context.thread_count = tick, 1
        if sound:
            audio = container.add_stream("aac", rate=8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(
                np.zeros((1, 4096), np.float32), format="fltp", layout="mono"
            )
            silence.sample_rate = 8000
            container.mux([*audio.encode(silence), *audio.encode(None)])
        for place, number in enumerate(numbers):
            frame = av.VideoFrame.from_ndarray(numbered_image(number, *size), format="rgb24")
            frame.pts, frame.time_base = round(place / rate / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def packets_in(*paths):
    found = []
    for path in paths:
        with av.open(str(path)) as container:
            found += [bytes(packet) for packet in container.demux(video=0) if packet.size]
    return found


def rows_file(root, index):
    return root / f"data/chunk-000/episode_{index:06d}.parquet"


def video_file(root, index):
    return root / f"videos/chunk-000/{HEAD}/episode_{index:06d}.mp4"


def write_v21(root, episodes=3, rows=ROWS, fps=30, size=(64, 64), **video):
    """One camera, four joints, and the task `task N` in episode N."""
    (root / "meta").mkdir(parents=True)
    rows_file(root, 0).parent.mkdir(parents=True)
    for index in range(episodes):
        table = {
            "observation.state": list(joints_of(index, rows)),
            "action": list(-joints_of(index, rows)),
            "timestamp": (np.arange(rows) / fps).astype(np.float32),
            "frame_index": np.arange(rows),
            "episode_index": np.full(rows, index),
            "index": index * rows + np.arange(rows),
            "task_index": np.full(rows, index),
        }
        pq.write_table(pa.table(table), rows_file(root, index))
        write_mp4(video_file(root, index), numbers_of(index, rows), fps=fps, size=size, **video)
    joints = {"dtype": "float32", "shape": [4], "names": ["a", "b", "c", "d"]}
    camera = {
        "dtype": "video",
        "shape": [*size[::-1], 3],
        "names": ["height", "width", "channels"],
        "info": {},
    }
    features = {key: {"dtype": "int64", "shape": [1]} for key in table} | {
        "observation.state": joints,
        "action": joints,
        HEAD: camera,
    }
    info = {
        "codebase_version": "v2.1",
        "fps": fps,
        "total_episodes": episodes,
        "total_frames": episodes * rows,
        "chunks_size": 1000,
        "data_path": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "video_path": "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
        "features": features,
    }
    (root / "meta/info.json").write_text(json.dumps(info))
    lines = {
        "episodes": lambda i: {"episode_index": i, "tasks": [f"task {i}"], "length": rows},
        "tasks": lambda i: {"task_index": i, "task": f"task {i}"},
        "episodes_stats": lambda i: {"episode_index": i, "stats": {HEAD: {}}},
    }
    for name, line in lines.items():
        (root / f"meta/{name}.jsonl").write_text("".join(json.dumps(line(i)) + "\n" for i in range(episodes)))
    return root


def write_isaac_lab(path, successes):
    """As Isaac Lab's HDF5DatasetFileHandler writes it, which leaves out a `success` of None."""
    with h5py.File(path, "w") as file:
        data = file.create_group("data")
        data.attrs["env_args"] = json.dumps({"env_name": "Isaac-Stack-Cube-Franka-v0", "type": 2})
        for index, success in enumerate(successes):
            demo, columns = data.create_group(f"demo_{index}"), make_episode(index, 60, cameras=()).columns
            demo["actions"] = columns["action"].values
            demo["obs/joint_pos"] = columns["observation.state"].values
            demo.attrs.update({"num_samples": 60} | ({} if success is None else {"success": success}))
    return path


def read_json(path):
    return json.loads(path.read_text())


@contextmanager
def edited_json(path):
    yield (content := read_json(path))
    path.write_text(json.dumps(content))


def edit_parquet(paths, change, **options):
    """`change` alters a dict of each file's columns, as lists, in place."""
    for path in paths:
        change(columns := pq.read_table(path).to_pydict())
        pq.write_table(pa.table(columns), path, **options)


def cut_short(path, share=0.6):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])


def converted(source, to="lerobot-v3", **options):
    """The result of converting, and the output opened again."""
    destination = source.with_name(f"{source.name}-as-{to}")
    return convert(open_dataset(source, **options), destination, to), open_dataset(destination)


def assert_holds(dataset, originals, rows=ROWS, camera="head"):
    """The dataset is these episodes of `write_v21`, in this order: joints, task and every picture."""
    assert list(dataset.indices) == list(range(len(originals)))
    for index, original in enumerate(originals):
        episode = dataset.episode(index)
        np.testing.assert_array_equal(episode.columns["observation.state"].values, joints_of(original, rows))
        np.testing.assert_array_equal(episode.columns["action"].values, -joints_of(original, rows))
        assert episode.task == f"task {original}"
        assert numbers_in(episode.cameras[camera]) == numbers_of(original, rows)


def says(result, *words):
    """Whether one of a conversion's notes has all these words."""
    return any(all(word in note for word in words) for note in result.notes)
