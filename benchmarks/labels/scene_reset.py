"""Counts the catches and false alarms of `scene_not_reset`, and prints each set's variety.

python -m benchmarks.labels.scene_reset [--tuning] [--cache FOLDER]
"""

import argparse
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from benchmarks.checks.sets import folder_named
from goodtake.base.errors import DamagedError
from goodtake.datasets.formats.registry import open_dataset
from goodtake.episodes.camera_matching import with_matched_cameras
from goodtake.episodes.sealed import open_episode
from goodtake.qa import heuristics
from goodtake.qa.checks.peers import MeasuredEpisode, Population
from goodtake.qa.checks.scene_pictures import encode_scene
from goodtake.qa.checks.scene_reset import SCENE_NOT_RESET
from goodtake.qa.checks.signals import Signals, TaskLimits
from goodtake.qa.checks.stored_measurements import pack, unpack_measurements
from goodtake.qa.variety import variety_of
from testbed.unreset_takes import shift_with_unreset_takes

TUNING = {"seed": 1, "count": 20, "unreset": range(3, 20, 4), "cameras": {"head": (160, 120)}}
HELD_OUT = {
    "seed": 307,
    "count": 36,
    "unreset": range(3, 36, 5),
    "backgrounds": ("marble", "steel", "tiles"),
    "cameras": {"head": (160, 120)},
}
REAL_TUNING = {"g1-bottle-v21": slice(None), "cloth": slice(None), "cr5-81": slice(40)}
REAL_HELD_OUT = {
    "g1-100": slice(50, None),
    "cr5-81": slice(40, None),
    "open50": slice(None),
    "bi-so101-tape-v21": slice(None),
}
EARLIER_S = 0.5


def measured(label, episode):
    return MeasuredEpisode(
        str(label), heuristics.measure(Signals(episode, TaskLimits()), [SCENE_NOT_RESET]), ""
    )


def is_flagged(episodes, at):
    return bool(heuristics.judge(episodes[at], Population(episodes), [SCENE_NOT_RESET]).findings)


def report_variety(episodes):
    if variety := variety_of([each.measurements for each in episodes]):
        print(*(f"    {subject}: {text}" for subject, text in variety.lines()), sep="\n")


def report_simulated(cache, options):
    for task in ("l1", "l2", "l3"):
        folder = cache / f"shift-{task}-{options['seed']}"
        if not (listing := folder / "takes.txt").exists():
            folder.mkdir(parents=True, exist_ok=True)
            listing.write_text("\n".join(map(str, shift_with_unreset_takes(folder, task=task, **options))))
        takes = [
            measured(at, open_episode(Path(each))) for at, each in enumerate(listing.read_text().split("\n"))
        ]
        flagged, unreset = {at for at in range(len(takes)) if is_flagged(takes, at)}, set(options["unreset"])
        caught, false = len(flagged & unreset), sorted(flagged - unreset)
        print(f"{task}: caught {caught} of {len(unreset)}; false {false} of {len(takes) - len(unreset)}")
        report_variety(takes)


def starting_at(subject, before, row):
    """Return the measurements of an episode whose cameras start on this row of the one before."""
    stored = unpack_measurements(subject.measurements)
    for camera, ends in stored.readings[SCENE_NOT_RESET.name].items():
        ends["start"] = encode_scene(next(iter(before.cameras[camera].images(row, row + 1))))
    return replace(subject, measurements=pack(stored))


def report_real(sets):
    """No real set is labelled, so each episode in turn is made to start on a late frame of the one before."""
    for name, chosen in sets.items():
        if (folder := folder_named(name)) is None:
            print(f"{name}: not here")
            continue
        dataset, episodes, subjects = open_dataset(folder), [], []
        for index in list(dataset.indices)[chosen]:
            with suppress(DamagedError):
                subject = measured(index, episode := with_matched_cameras(dataset.episode(index)))
                if SCENE_NOT_RESET.name in subject.unpacked().readings:
                    episodes.append(episode)
                    subjects.append(subject)
        flagged = [each.label for at, each in enumerate(subjects) if is_flagged(subjects, at)]
        caught = [0, 0]
        for at, before in enumerate(episodes[:-1], 1):
            for how, back in enumerate((1, round(EARLIER_S * before.fps))):
                changed = starting_at(subjects[at], before, before.rows - back)
                caught[how] += is_flagged([*subjects[:at], changed, *subjects[at + 1 :]], at)
        print(f"{name}: untouched, flagged {flagged} of {len(subjects)}.", end=" ")
        print(f"Of {len(subjects) - 1}: last frame {caught[0]}, {EARLIER_S} s before it {caught[1]}")
        report_variety(subjects)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="Use the seeds and sets that were tuned on.")
    parser.add_argument("--cache", type=Path, help="Keep the simulated takes here.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report_simulated(options.cache or Path(scratch), TUNING if options.tuning else HELD_OUT)
    report_real(REAL_TUNING if options.tuning else REAL_HELD_OUT)


if __name__ == "__main__":
    main()
