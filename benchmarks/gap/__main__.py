"""Attribute the failures that planted changes cause, and recover what was planted.

python -m benchmarks.gap [--quick] [--tuning] [--keep FOLDER]
"""

import argparse
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from goodtake.base.errors import RefusedError
from goodtake.catalog.trials import list_evaluations
from goodtake.catalog.workspace import Workspace, is_workspace
from goodtake.evaluate.gap.measuring import measure_gap
from goodtake.evaluate.gap.twins import run_twin
from goodtake.evaluate.gap.workspace_fit import fit_simulator
from testbed.gap_lab import offsets, open_lab, run_in_reality

# The cause, what is planted, what else differs without doing harm, and the scene. The limits in
# evaluate/gap/causes.py were chosen on TUNING, and REPORTED has other plants and other seeds.
TUNING = [
    ("vision", {"light_scale": 0.6}, {}, {}),
    ("vision", {"head_looks_at_m": (0.31, 0.05, -0.42)}, {"command_delay_s": 0.04}, {}),
    ("vision", {"object_tint": (0.9, 1.8, 1.0)}, {}, {}),
    ("dynamics", {"command_delay_s": 0.2}, {}, {}),
    ("dynamics", {"damping_scale": 25}, {"light_scale": 1.1}, {}),
    ("dynamics", {"friction": 0.02, "mass_scale": 6}, {}, {}),
    ("observation", offsets(j3=0.2, j11=0.2), {"light_scale": 0.9}, {}),
    ("observation", {"picture_lag_s": 0.75}, {}, {}),
    ("policy", {}, {}, {"orientation": "45", "object": "red brick"}),
    ("policy", {}, {"joint_noise_rad": 0.01}, {"object": "green cube"}),
]
REPORTED = [
    ("vision", {"light_scale": 0.5}, {}, {}),
    ("vision", {"head_position_m": (0.22, -0.045, 0.13), "head_looks_at_m": (0.31, -0.045, -0.42)}, {}, {}),
    ("vision", {"head_looks_at_m": (0.36, 0.0, -0.42)}, {"damping_scale": 4}, {}),
    ("vision", {"object_tint": (0.7, 1.0, 1.6)}, offsets(j6=0.04), {}),
    ("vision", {"table_tint": (1.2, 0.45, 0.45)}, {}, {}),
    ("dynamics", {"command_delay_s": 0.17}, {}, {}),
    ("dynamics", {"damping_scale": 35}, {}, {}),
    ("dynamics", {"command_delay_s": 0.12, "damping_scale": 15}, {"table_tint": (0.85, 1.0, 1.15)}, {}),
    ("dynamics", {"command_delay_s": 0.25}, {"light_scale": 0.92, "joint_noise_rad": 0.005}, {}),
    ("dynamics", {"friction": 0.01, "mass_scale": 10}, {"light_scale": 1.08}, {}),
    ("observation", offsets(j0=0.15), {}, {}),
    ("observation", offsets(j9=-0.14, j2=0.1), {"table_tint": (0.8, 0.9, 1.0)}, {}),
    ("observation", offsets(j3=-0.22), {"command_delay_s": 0.045}, {}),
    ("observation", {"picture_lag_s": 0.8}, {"light_scale": 1.07}, {}),
    ("observation", {"picture_lag_s": 0.7, "joint_noise_rad": 0.02}, {}, {}),
    ("policy", {}, {}, {"object": "yellow ball"}),
    ("policy", {}, {}, {"orientation": "80", "object": "red brick"}),
    ("policy", {}, {"command_delay_s": 0.04, "table_tint": (0.9, 1.0, 1.1)}, {"lighting": "dim"}),
]


def described(plant):
    def value(amount):
        if isinstance(amount, tuple) and len(amount) == 16:
            return ", ".join(f"[{joint}] {each:g}" for joint, each in enumerate(amount) if each)
        return amount

    return "; ".join(f"{name} {value(amount)}" for name, amount in plant.items()) or "nothing"


def recovered(workspace, name, gap, plant):
    """Each planted figure that the product estimates, with its estimate."""
    if plant.keys() & {"command_delay_s", "damping_scale"}:
        with suppress(RefusedError):  # A policy that never moved the arms shows nothing of their motors.
            fit = fit_simulator(workspace, [name])
            yield "delay, s", plant.get("command_delay_s", 0.01), fit.command_delay_s
            yield "damping", plant.get("damping_scale", 1), fit.damping_scale
    for joint in np.flatnonzero(plant.get("joint_offset_rad", ())):
        found = np.median([pair.response.offset_rad[joint] for pair in gap.pairs])
        yield "offset, rad", plant["joint_offset_rad"][joint], found
    if "joint_noise_rad" in plant:
        yield (
            "noise, rad",
            plant["joint_noise_rad"],
            np.median([pair.response.noise_rad for pair in gap.pairs]),
        )
    if "picture_lag_s" in plant:
        lags_s = [pair.picture_lag_s for pair in gap.pairs if pair.picture_lag_s is not None]
        yield "picture lag, s", plant["picture_lag_s"], np.median(lags_s or np.nan)
    if "light_scale" in plant:
        yield "light", plant["light_scale"], np.median([pair.views["head"].gain for pair in gap.pairs])


def run(workspace, plants, first_seed, trials):
    totals, figures = defaultdict(Counter), defaultdict(list)
    print("| Cause | Planted | Harmless besides | Failures | Attributed to |\n|-|-|-|-|-|")
    for at, (cause, plant, besides, scene) in enumerate(plants):
        name, seed = f"plant-{first_seed}-{at}", first_seed + at * trials
        with workspace.reading() as tx:
            is_new = all(each.name != name for each in list_evaluations(tx))
        if is_new:
            run_in_reality(workspace, name, plant | besides, range(seed, seed + trials), scene)
        run_twin(workspace, name)
        gap = measure_gap(workspace, name)
        totals[cause].update(dict(gap.ranked))
        said = ", ".join(f"{found} {count}" for found, count in gap.ranked)
        row = (cause, described(plant | scene), described(besides), f"{len(gap.attributions)}/{trials}", said)
        print(f"| {' | '.join(row)} |", flush=True)
        for what, planted, found in recovered(workspace, name, gap, plant | besides):
            figures[what].append(f"{planted:g} → {found:.3g}")
    print()
    for cause, counts in totals.items():
        print(f"{cause}: {counts[cause]} of {counts.total()} right, {counts['undecided']} undecided")
    right, failures = (
        sum(counts[cause] for cause, counts in totals.items()),
        sum(map(Counter.total, totals.values())),
    )
    print(f"All: {right} of {failures} = {right / failures:.1%}\n\n| Figure | Planted → recovered |\n|-|-|")
    for what, found in figures.items():
        print(f"| {what} | {', '.join(found)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two trials of each plant, not six")
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--keep", type=Path, help="a workspace in which trials are kept for the next run")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        root = options.keep or Path(scratch)
        with Workspace(root) if is_workspace(root) else open_lab(root) as workspace:
            plants, seed = (TUNING, 0) if options.tuning else (REPORTED, 1000)
            run(workspace, plants, seed, 2 if options.quick else 3 if options.tuning else 6)


if __name__ == "__main__":
    main()
