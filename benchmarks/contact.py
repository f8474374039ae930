"""Is the force at the fingertips estimated well, and are knocks and hard presses flagged, and nothing else?

python -m benchmarks.contact [--first-seed N] [--cache FOLDER]
"""

import argparse
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, minimum_filter1d

from goodtake.cli.console import table
from goodtake.collect.contact import contacts_in
from goodtake.episodes.episode import Episode
from goodtake.episodes.sealed import open_episode
from goodtake.episodes.take_files import tick_record
from goodtake.robots.contact_force import ContactForceModel
from goodtake.sim.twin.bodies import PlantErrors
from testbed.contacts import as_foreign, contact_bench, contact_findings, knock, press

FIRST_SEED = 7_000_000
"""The limits were chosen on takes with seeds under 2,000."""
ERRORS = (PlantErrors(), PlantErrors(1.15, 0.5), PlantErrors(0.85, 1.5))
PLANTS = (
    ("sim", ERRORS[0], ""),
    ("openarm", ERRORS[0], ""),
    ("dk1", ERRORS[0], "position"),
    ("openarm", ERRORS[1], ""),
    ("dk1", ERRORS[2], "impedance"),
)
"""Each rig with its plant's errors and its control mode."""
TASKS, SKILLS = ("l1", "l2", "l3"), (1.0, 1.0, 0.8, 0.6, 0.4, 0.2)
FREE_N, PRESSING_N = 1.0, 15.0
"""By MuJoCo's force, an arm is free under the first, even with an object, and presses over the second."""
LOOK_TICKS, WINDOW_TICKS = 20, 100


@dataclass(frozen=True)
class Take:
    kind: str
    episode: Episode
    truth: np.ndarray


def recorded(folder, plant, task, skill, seed, kind):
    if not (folder / "truth.npz").exists():
        chance = np.random.default_rng([seed, 3])
        planted = {
            "ordinary": None,
            "knock": knock(chance.uniform(0.02, 0.04), chance.uniform(0.25, 0.4)),
            "press": press(chance.uniform(0.015, 0.05)),
        }
        name, errors, mode = plant
        with contact_bench(name, folder, errors, rig_settings=mode and f'control_mode = "{mode}"') as bench:
            sealed, truth = bench.take(task, skill, seed, planted[kind])
        np.savez(folder / "truth.npz", truth=truth, sealed=str(sealed.relative_to(folder)))
    with np.load(folder / "truth.npz") as stored:
        return Take(kind, open_episode(folder / str(stored["sealed"])), stored["truth"])


def takes_of(plant, root, first_seed):
    plan = [*(("ordinary", skill) for skill in SKILLS), ("knock", 1.0), ("press", 1.0)]
    jobs = enumerate(((task, *each) for task in TASKS for each in plan), first_seed)
    return [recorded(root / str(seed), plant, task, skill, seed, kind) for seed, (task, kind, skill) in jobs]


def true_n(take, arm, mono_ns):
    return np.interp(mono_ns, take.truth[:, 0], take.truth[:, 1 + arm])


def estimate_row(takes):
    """The estimate against MuJoCo's force, and what the screen would show ten times a second."""
    free_n, ratios, free_looks, pressing_looks, look_s = [], [], [], [], []
    for take in takes:
        log, model = take.episode.capture.joints, ContactForceModel(take.episode.embodiment)
        for arm, force in enumerate(model.estimate(log.measured_mono_ns, log.position_rad, log.torque_nm)):
            raw_n = true_n(take, arm, force.mono_ns)
            free_n.append(force.size_n[maximum_filter1d(raw_n, 41) < FREE_N])
            pressing = minimum_filter1d(raw_n, 21) > PRESSING_N
            ratios.append(force.size_n[pressing] / gaussian_filter1d(raw_n, 3)[pressing])
        ticks = np.zeros(len(log.tick_mono_ns), tick_record(log.position_rad.shape[1]))
        for name in ("tick_mono_ns", "measured_mono_ns", "position_rad", "torque_nm"):
            ticks[name] = getattr(log, name)
        for stop in range(WINDOW_TICKS, len(ticks), LOOK_TICKS):
            window, began_s = ticks[stop - WINDOW_TICKS : stop], time.process_time()
            contacts = contacts_in(window, model)
            look_s.append(time.process_time() - began_s)
            for arm, contact in enumerate(contacts):
                raw_n = true_n(take, arm, window["tick_mono_ns"])
                if raw_n.max() < FREE_N:
                    free_looks.append(contact.force_n > 0)
                elif raw_n[-60:].min() > PRESSING_N:
                    pressing_looks.append(contact.force_n > 0)
    return [
        "{:.1f}, {:.1f}".format(*np.quantile(np.concatenate(free_n), (0.5, 0.99))),
        "{:.2f} ({:.2f} to {:.2f})".format(*np.quantile(np.concatenate(ratios), (0.5, 0.05, 0.95))),
        f"{sum(free_looks)} of {len(free_looks)}",
        f"{sum(pressing_looks)} of {len(pressing_looks)}",
        f"{1000 * np.median(look_s):.1f}",
    ]


def true_peak_n(take, finding):
    """MuJoCo's largest force on any arm within 0.2 s of a finding, filtered as the estimate is."""
    time_s = (take.truth[:, 0] - take.episode.capture.row_mono_ns[0]) / 1e9
    near = (time_s > finding.start_s - 0.2) & (time_s < finding.end_s + 0.2)
    return gaussian_filter1d(take.truth[:, 1:], 3, axis=0)[near].max(initial=0)


def flags_row(takes, episodes):
    found = list(zip(takes, contact_findings(episodes), strict=True))

    def flagged(kind, check=None):
        own = [findings for take, findings in found if take.kind == kind]
        return (
            f"{sum(any(check in (None, each.check) for each in findings) for findings in own)} of {len(own)}"
        )

    forces = (
        f"{each.check} {true_peak_n(take, each):.0f} N"
        for take, findings in found
        if take.kind == "ordinary"
        for each in findings
    )
    counts = (
        flagged("knock", "collision"),
        flagged("press", "excess_force"),
        flagged("press"),
        flagged("ordinary"),
    )
    return [*counts, ", ".join(forces)]


def ordinary_row(takes):
    """The planted presses' true force, and the flags when the ordinary takes are judged by themselves."""
    presses = (take.truth[:, 1:] for take in takes if take.kind == "press")
    held_n = sorted(
        minimum_filter1d(gaussian_filter1d(each, 3, axis=0), 60, axis=0).max() for each in presses
    )
    ordinary = [take for take in takes if take.kind == "ordinary"]
    return [
        ", ".join(f"{each:.0f}" for each in held_n),
        *flags_row(ordinary, [take.episode for take in ordinary])[-2:],
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--cache", type=Path, help="keep the takes here, and use those that are there")
    options = parser.parse_args()
    estimates, own, foreign, alone = [], [], [], []
    with tempfile.TemporaryDirectory() as scratch:
        for number, plant in enumerate(PLANTS):
            name = f"{plant[0]} {plant[2]}".strip()
            name += f", mass x{plant[1].mass_scale:g}, friction x{plant[1].friction_scale:g}"
            print(f"Recording and judging: {name}", flush=True)
            takes = takes_of(plant, options.cache or Path(scratch), options.first_seed + 100 * number)
            episodes = [replace(take.episode, index=at) for at, take in enumerate(takes)]
            estimates.append([name, *estimate_row(takes)])
            own.append([name, *flags_row(takes, episodes)])
            alone.append([name, *ordinary_row(takes)])
            foreign.append([name, *flags_row(takes, map(as_foreign, episodes))])
    heads = ["Free: median, 99% (N)", "Pressing: estimate / truth", "Shown when free", "Shown when pressing"]
    print(table(["Plant", *heads, "ms a look"], estimates), end="\n\n")
    heads = ["Knocks", "Presses", "Presses, by either", "Ordinary takes", "True force at those flags"]
    print(table(["From the joint log", *heads], own), end="\n\n")
    print(table(["From a column of efforts", *heads], foreign), end="\n\n")
    print(table(["Plant", "True presses (N)", "Ordinary takes by themselves", heads[-1]], alone))


if __name__ == "__main__":
    main()
