"""Exporting, dropping episodes, merging and reading back against lerobot; and ten times the size.

GOODTAKE_TEST_DATA=... python -m benchmarks.export [--quick] [tuned] [default] [scaling]
"""

import argparse
import multiprocessing
import os
import shutil
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

import goodtake
from goodtake.catalog.workspace import Workspace
from goodtake.cli.console import table
from goodtake.datasets.formats.registry import open_dataset
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.episodes.episode import ACTION, STATE
from goodtake.episodes.video_files import write_video
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.converting import convert
from testbed.deliveries import TASK, accept, seal
from testbed.episodes import Pictures, make_episode, write_dataset
from testbed.peers import load_in_lerobot

JOINTS, READS, MERGES = 16, 150, 5


def footage(rows):
    """Real 640x480 pictures."""
    dataset = open_dataset(Path(os.environ["GOODTAKE_TEST_DATA"]) / "g1-bottle-v21")
    return Pictures(np.stack(list(islice(dataset.episode(0).cameras["cam_high"].images(), rows))))


def episodes_of(video, rows, count, cameras):
    videos = {f"camera{number}": video for number in range(cameras)}
    return [replace(make_episode(i, rows, cameras=(), joints=JOINTS), cameras=videos) for i in range(count)]


def timed(work):
    """Seconds on the wall clock, and of CPU."""
    began_s = np.array([time.perf_counter(), time.process_time()])
    work()
    return [time.perf_counter(), time.process_time()] - began_s


def fill_workspace(root, episodes):
    with staffed_workspace(root) as workspace:
        add_campaign(workspace)
        accept(workspace, [seal(workspace, episode) for episode in episodes])
    return root


def export(root, destination):
    with Workspace(root) as workspace:
        return deliver(workspace, DeliveryOrder(campaigns=("cubes",)), destination)


def write_with_lerobot(root, episodes, **options):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    first = episodes[0]
    joints = {"dtype": "float32", "shape": (JOINTS,), "names": list(first.columns[STATE].names)}
    camera = {"dtype": "video", "shape": (480, 640, 3), "names": ["height", "width", "channels"]}
    features = {STATE: joints, ACTION: joints} | {
        f"observation.images.{name}": dict(camera) for name in first.cameras
    }
    dataset = LeRobotDataset.create("local/bench", 30, features, root=root, **options)
    for episode in episodes:
        for row in range(episode.rows):
            frame = {key: column.values[row] for key, column in episode.columns.items()}
            frame |= {
                f"observation.images.{name}": video.pictures[row] for name, video in episode.cameras.items()
            }
            dataset.add_frame(frame | {"task": TASK})
        dataset.save_episode()
    dataset.finalize()


def require_whole(root, episodes, rows):
    """lerobot's streaming encoder drops frames when its queue is full, which would flatter it."""
    dataset = open_dataset(root)
    counts = [
        len(video.frame_times_s()) for i in dataset.indices for video in dataset.episode(i).cameras.values()
    ]
    if len(dataset.indices) != episodes or set(counts) != {rows}:
        raise SystemExit(f"{root} does not hold {episodes} episodes of {rows} frames: {counts}")


def dropping(folder, count, rows):
    """Seconds for lerobot, then for goodtake, to drop every fifth episode of what lerobot wrote."""
    from lerobot.datasets.dataset_tools import delete_episodes

    unwanted, dataset = list(range(2, count, 5)), load_in_lerobot(folder / "theirs")
    theirs_s = timed(lambda: delete_episodes(dataset, unwanted, folder / "theirs-fewer", "local/fewer"))
    ours_s = timed(
        lambda: convert(folder / "theirs", folder / "ours-fewer", leave_out=dict.fromkeys(unwanted, ""))
    )
    for name in ("theirs-fewer", "ours-fewer"):
        require_whole(folder / name, count - len(unwanted), rows)
    return theirs_s, ours_s


def merging(folder, count, rows):
    """Seconds for lerobot, then for goodtake, to merge what lerobot wrote with a copy of it."""
    from lerobot.datasets.dataset_tools import merge_datasets

    paths = [folder / "theirs", shutil.copytree(folder / "theirs", folder / "theirs-copy")]
    datasets, times_s = [load_in_lerobot(path) for path in paths], []
    for turn in range(MERGES):
        outputs = folder / f"theirs-merged-{turn}", folder / f"ours-merged-{turn}"
        theirs_s = timed(partial(merge_datasets, datasets, "local/merged", outputs[0]))
        times_s.append((theirs_s, timed(partial(goodtake.convert, paths, outputs[1]))))
        for output in outputs:
            require_whole(output, 2 * count, rows)
            shutil.rmtree(output)
    return np.median(times_s, axis=0)


def against_tuned(folder, count, rows):
    from lerobot.configs.video import RGBEncoderConfig

    pictures = footage(rows)
    recorded = episodes_of(write_video(pictures, folder / "footage.mp4", 30), rows, count, cameras=3)
    fill_workspace(folder / "workspace", recorded)
    fill_workspace(folder / "four-fifths", [episode for episode in recorded if episode.index % 5 != 2])
    export(
        fill_workspace(folder / "warm-up", recorded[:1]), folder / "warmed"
    )  # imports are timed for neither
    ours_s = timed(lambda: export(folder / "workspace", folder / "ours"))
    again_s = timed(lambda: export(folder / "four-fifths", folder / "again"))
    encoder = RGBEncoderConfig(vcodec="h264", preset="ultrafast", crf=23, g=2)
    tuned = {
        "streaming_encoding": True,
        "encoder_threads": 1,
        "rgb_encoder": encoder,
        "encoder_queue_maxsize": rows,
    }
    import lerobot.datasets.lerobot_dataset  # noqa: F401

    theirs_s = timed(
        lambda: write_with_lerobot(folder / "theirs", episodes_of(pictures, rows, count, 3), **tuned)
    )
    for name in ("theirs", "ours"):
        require_whole(folder / name, count, rows)
    deleting_s, converting_s = dropping(folder, count, rows)
    return [
        ("export / LeRobotDataset, tuned", theirs_s, ours_s),
        ("export four fifths / delete_episodes, tuned", deleting_s, again_s),
        ("convert four fifths / delete_episodes, tuned", deleting_s, converting_s),
        ("convert two / merge_datasets, tuned", *merging(folder, count, rows)),
    ]


def against_default(folder, count, rows):
    count, rows = 5, rows // 2  # AV1 is slow to encode
    episodes = episodes_of(footage(rows), rows, count, cameras=1)
    write_with_lerobot(folder / "theirs", episodes, image_writer_threads=4)
    export(fill_workspace(folder / "workspace", episodes), folder / "ours")
    datasets, reading_s = [load_in_lerobot(folder / name) for name in ("theirs", "ours")], np.zeros((2, 2))
    for row in np.random.default_rng(0).integers(count * rows, size=READS).tolist():
        reading_s += [timed(lambda dataset=dataset, row=row: dataset[row]) for dataset in datasets]
    return [
        ("convert four fifths / delete_episodes, default", *dropping(folder, count, rows)),
        ("convert two / merge_datasets, default", *merging(folder, count, rows)),
        (f"{READS} random rows of a delivery / of default output", *reading_s),
    ]


def in_fresh_process(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measured, work, *arguments).result()


def measured(work, warm_up, source, destination):
    """Seconds, and the process's peak megabytes."""
    work(warm_up, destination)
    shutil.rmtree(destination)
    seconds = timed(lambda: work(source, destination))
    shutil.rmtree(destination)
    peak = next(
        line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM")
    )
    return *seconds, int(peak.split()[1]) / 1024


def merge_and_edit(source, destination):
    goodtake.convert(
        [source, source], destination, rename={"camera0": "top"}, actions="delta", extras=["velocity"]
    )


def scaling(folder, count, rows):
    clip = make_episode(rows=rows, folder=folder, width=160, height=120).cameras["head"]
    sources = {}
    for size in (1, 2 * count, 20 * count):
        episodes = episodes_of(clip, rows, size, cameras=1)
        sources[export, size] = fill_workspace(folder / f"workspace-{size}", episodes)
        sources[convert, size] = write_dataset(folder / f"dataset-{size}", episodes, "lerobot-v2.1")
        sources[merge_and_edit, size] = sources[convert, size]
    lines = []
    for work in (export, convert, merge_and_edit):
        small, large = (
            in_fresh_process(work, sources[work, 1], sources[work, size], folder / "out")
            for size in (2 * count, 20 * count)
        )
        lines.append(
            [
                work.__name__,
                *(f"{a:.1f} to {b:.1f} ({b / a:.2f}x)" for a, b in zip(small, large, strict=True)),
            ]
        )
    print(table([f"{2 * count} to {20 * count} episodes", "seconds", "CPU seconds", "peak MB"], lines))
    return []


def main():
    parts = {"tuned": against_tuned, "default": against_default, "scaling": scaling}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    if "GOODTAKE_TEST_DATA" not in os.environ:
        parser.error("set GOODTAKE_TEST_DATA to the folder that holds g1-bottle-v21")
    os.environ.update(
        HF_HUB_OFFLINE="1", HF_DATASETS_DISABLE_PROGRESS_BARS="1", TQDM_DISABLE="1", SVT_LOG="1"
    )
    results = []
    for name in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            results += parts[name](Path(folder), *((5, 100) if arguments.quick else (10, 300)))
    if results:
        rows = [
            (what, f"{theirs[0]:.2f}", f"{ours[0]:.2f}", *(f"{ratio:.1f}" for ratio in theirs / ours))
            for what, theirs, ours in results
        ]
        print(table(["goodtake / lerobot", "lerobot s", "goodtake s", "times as fast", "by CPU time"], rows))


if __name__ == "__main__":
    main()
