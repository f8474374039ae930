"""What `--repair` leaves of a planted video offset and changes in real sets; and what sampling frames misses.

GOODTAKE_TEST_DATA=... python -m benchmarks.repair [real] [simulated] [untouched] [damage]
"""

import argparse
import os
import shutil
import tempfile
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

import av
import numpy as np

import goodtake
from goodtake.base.errors import DamagedError, GoodtakeError
from goodtake.cli.console import table
from goodtake.episodes.keyframe_scan import scan_keyframes
from goodtake.episodes.video import VideoClip
from goodtake.episodes.video_files import packets_for_rows, require_decodable
from testbed.episodes import write_dataset
from testbed.peers import load_in_lerobot
from testbed.planted_offsets import measured_offsets, with_late_video
from testbed.sim_takes import sim_takes

PLANTED_FRAMES, SIMULATED_TAKES = (5, -5), 6
ENCODINGS = (
    {"preset": "ultrafast", "g": "2"},
    {"preset": "fast", "g": "10"},
    {"preset": "ultrafast", "g": "10", "slices": "3"},
)
DAMAGES, TRIES, FRAMES = ("zeros", "noise", "one bit", "one byte of a header"), 75, 60


def real_data():
    return Path(os.environ["GOODTAKE_TEST_DATA"])


def planted(folder, episodes):
    lines = []
    for frames in PLANTED_FRAMES:
        source = write_dataset(folder / f"late{frames}", (with_late_video(each, frames) for each in episodes))
        done = goodtake.convert(source, mended := folder / f"mended{frames}", repair=True)
        assert len(load_in_lerobot(mended)) == done["frames"]
        before, after = measured_offsets(source), measured_offsets(mended)
        changes = [change for each in done["changes"] for change in each["changes"]]
        for camera, own in after.items():
            moves = Counter(
                each["amount"]
                for each in changes
                if (each["kind"], each["stream"]) == ("video_offset", camera)
            )
            moved = ", ".join(f"{count} by {amount}" for amount, count in moves.items())
            medians = (f"{np.median(each):.1f}" for each in (before[camera], own))
            lines.append([frames, camera, moved, *medians, f"{(np.abs(own) < 1).sum()} of {len(own)}"])
    print(
        table(
            ["Planted", "Camera", "Episodes moved", "Median before", "Median after", "Within a frame"], lines
        )
    )


def real(folder):
    dataset = goodtake.open_dataset(real_data() / "g1-bottle-v21")
    planted(folder, [dataset.episode(index) for index in dataset.indices])


def simulated(folder):
    takes = sim_takes(folder / "takes", [0.8] * SIMULATED_TAKES, cameras=True)
    planted(folder, [replace(take.episode, index=index) for index, take in enumerate(takes)])


def untouched(folder):
    for path in sorted(path for path in real_data().iterdir() if path.is_dir()):
        try:
            done = goodtake.convert(path, folder / path.name, repair=True)
        except GoodtakeError as error:
            print(f"{path.name}: {error}")
            continue
        notes = (
            note
            for note in done["notes"]
            if note.startswith(("Repaired", "Cut", "Moved", "Not rep", "--rep"))
        )
        print(f"{path.name}: {done['episodes']} episodes, {done['frames']} frames", *notes, sep="\n  ")
        shutil.rmtree(folder / path.name)


def damaged(content, packets, kind, random):
    content, (start, size) = bytearray(content), packets[random.integers(len(packets))]
    at = start + int(random.integers(size))
    length = min(int(2 ** random.uniform(3, 13)), sum(packets[-1]) - at)
    if kind in ("zeros", "noise"):
        content[at : at + length] = bytes(length) if kind == "zeros" else random.bytes(length)
    elif kind == "one bit":
        content[at] ^= 1 << random.integers(8)
    else:
        content[start + random.integers(12)] = random.integers(256)
    return content


def passes(clip, folder):
    """Whether decoding every frame passes a clip, and whether the scan of headers and keyframes does."""
    try:
        require_decodable(clip, FRAMES)
        return True, None
    except DamagedError:
        pass
    try:
        with packets_for_rows(clip, np.arange(FRAMES) / 30, 30, folder) as (_, packets):
            return False, not packets.encoded_because and scan_keyframes(packets.run, FRAMES, lambda _: None)
    except DamagedError:
        return False, False


def damage(folder):
    video = goodtake.open_dataset(real_data() / "g1-bottle-v21").episode(0).cameras["cam_high"]
    pictures, random = list(islice(video.images(100), FRAMES)), np.random.default_rng(0)
    clip, refused, missed = VideoClip(folder / "video.mp4", 640, 480, 30), Counter(), Counter()
    for options in ENCODINGS:
        with av.open(clip.path, "w") as file:
            stream = file.add_stream(
                "libx264", rate=30, options=options, width=640, height=480, pix_fmt="yuv420p"
            )
            for picture in (*pictures, None):
                file.mux(stream.encode(None if picture is None else av.VideoFrame.from_ndarray(picture)))
        with av.open(clip.path) as file:
            packets = [(each.pos, each.size) for each in file.demux() if each.size]
        content = clip.path.read_bytes()
        for kind in DAMAGES * TRIES:
            clip.path.write_bytes(damaged(content, packets, kind, random))
            decodes, scans = passes(clip, folder)
            refused[kind] += not decodes
            missed[kind] += bool(scans)
    lines = [[kind, TRIES * len(ENCODINGS), refused[kind], refused[kind] - missed[kind]] for kind in DAMAGES]
    print(table(["Damage", "Files", "Found by decoding every frame", "Of those, found by the scan"], lines))


def main():
    parts = {"real": real, "simulated": simulated, "untouched": untouched, "damage": damage}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    arguments = parser.parse_args()
    if "GOODTAKE_TEST_DATA" not in os.environ:
        parser.error("set GOODTAKE_TEST_DATA to the folder of real datasets")
    for name in arguments.parts or parts:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
