"""How many untouched real episodes `check` flags, and how many of those the frames and plots bear out.

python -m benchmarks.checks.real_flags [FOLDER ...]
"""

import argparse

from benchmarks.checks.sets import folder_named
from goodtake.cli.console import table
from goodtake.datasets.checking import check_dataset
from goodtake.datasets.formats.registry import open_dataset
from goodtake.qa.findings import Verdict

_GAPS = {"timestamp_gap", "frame_rate"}

# Model-labelled: a language model looked at the frames and plots of each flag. No person has checked them.
BORNE_OUT = {
    "g1-bottle-v21": [({"scene_not_reset"}, {5})],
    "bi-so101-tape-v21": [],
    "cr5-banana-v21": [(_GAPS, {2, 3, 7}), ({"stray_row"}, {11})],
    "gr1-sim-v20": [],
    "pusht-zarr": [],
    "rebot-1ep-v30": [],
    "xarm-dp-zarr": [({"episode_length"}, {0})],
    "g1-100": [({"start_pose"}, {31, 45, 59, 96}), ({"scene_not_reset"}, {8, 19})],
    "cr5-81": [
        (_GAPS, {2, 3, 7, 15, 28, 46, 48, 56, 64, 69, 75, 78}),
        ({"stray_row"}, {11, 15, 24, 27, 28, 34, 37, 41, 42, 43, 45, 49, 53, 58, 63, 67, 73, 79}),
        ({"scene_disturbed"}, {34}),
    ],
    "open50": [({"gripper_chatter", "spike"}, {4, 20, 22, 23, 26, 32, 37, 42})],
    "cloth": [({"black_video"}, {0})],
    "piper": [],
    "piper-105": [],
}
"""For each dataset, checks with the episodes on which their findings are real."""


def counts(name, folder):
    """Gives the episodes, those flagged, and those with any flag that is not borne out, which it prints."""
    episodes = flagged = wrongly = 0
    for episode in check_dataset(open_dataset(folder)).episodes:
        said = [each for each in episode.findings if each.verdict is not Verdict.PASS]
        if name.startswith("piper"):  # None of its videos could be downloaded, so it is judged on its rows.
            said = [each for each in said if each.check != "missing_stream"]
        if any(each.check in ("undecodable_video", "missing_stream", "unreadable") for each in said):
            continue  # Some of its files could not be downloaded.
        real = {check for checks, indices in BORNE_OUT[name] if episode.index in indices for check in checks}
        unfounded = [each for each in said if each.check not in real]
        for each in unfounded:
            print(f"{name} {episode.index}: {each.check}: {each.message}")
        episodes, flagged, wrongly = episodes + 1, flagged + bool(said), wrongly + bool(unfounded)
    return [episodes, flagged, wrongly]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", default=list(BORNE_OUT))
    found = {name: folder_named(name) for name in parser.parse_args().folders}
    rows = [[name, *counts(name, folder)] for name, folder in found.items() if folder]
    total = ["All", *(sum(row[at] for row in rows) for at in (1, 2, 3))]
    print(table(["Set", "Episodes", "Flagged", "Not borne out"], [*rows, total]))


if __name__ == "__main__":
    main()
