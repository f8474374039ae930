"""Scores proposed subtasks and mistakes against the scripted operator's marks and the simulator's truth.

python -m benchmarks.labels.proposals [--tuning] [--cache FOLDER]
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.checks.sets import folder_named
from benchmarks.labels.takes import SKILLS, timed_takes
from goodtake.campaigns.placeholders import fill
from goodtake.datasets.formats.registry import open_dataset
from goodtake.episodes.manifest import read_manifest
from goodtake.qa.checks.signals import Signals, TaskLimits
from goodtake.qa.proposals.events import DROP, LONG_PAUSE, MISSED_GRASP, motion_events
from goodtake.qa.proposals.labels import proposed_labels
from goodtake.qa.proposals.steps import steps_of_instruction

NEAR_S = 0.5
TUNING, HELD_OUT = (2, 60), (223, 60)
"""The seed, and the number of takes of each task."""
BEGINNERS = (224, 30)
"""Further held-out takes, all of the lowest skill, since the others have few mistakes."""
TRUE_KINDS = {MISSED_GRASP: ["missed_grasp"], DROP: ["dropped"], LONG_PAUSE: ["long_pause", "hesitation"]}
"""The first is what has to be found. A span over any of them is no false alarm."""
REAL_TUNING = {"g1-bottle-v21": slice(None), "cloth": slice(None), "cr5-81": slice(40)}
REAL_HELD_OUT = {
    "g1-100": slice(50, None),
    "cr5-81": slice(40, None),
    "open50": slice(None),
    "bi-so101-tape-v21": slice(None),
}


def propose(episode, steps=()):
    """The proposer sees neither the marks nor the recorder's log."""
    unmarked = replace(episode, subtasks=(), capture=None)
    return proposed_labels(motion_events(Signals(unmarked, TaskLimits())), steps)


def score_take(take):
    episode, provenance = take.episode, read_manifest(Path(take.folder)).provenance
    steps = [fill(step, provenance.cell) for step in provenance.steps]
    marks = np.array(
        [each.stop_row / episode.fps for each in episode.subtasks if each.stop_row < episode.rows]
    )
    counts = Counter(takes=1, marks=len(marks))
    even = np.arange(1, len(steps)) * episode.duration_s / len(steps)
    counts.update(
        {"even": len(even), "even near": (np.abs(even[:, None] - marks) <= NEAR_S).any(axis=1).sum()}
    )
    for how, given in (("steps", steps), ("plain", ())):
        labels = propose(episode, given)
        ends = np.array([span.end_s for span in labels.subtasks[:-1]])
        near = np.abs(ends[:, None] - marks) <= NEAR_S
        counts.update({f"{how} proposed": len(ends), f"{how} near": near.any(axis=1).sum()})
        counts[f"{how} found"] += near.any(axis=0).sum()
        counts["named"] += [span.text for span in labels.subtasks] == steps
    for kind, true_kinds in TRUE_KINDS.items():
        spans = [span for span in labels.mistakes if span.text == kind]
        events = [event for event in take.events if event[0] in true_kinds]
        wanted = [event for event in events if event[0] == true_kinds[0]]
        counts[f"{kind} proposed"] += len(spans)
        counts[f"{kind} true"] += len(wanted)
        counts[f"{kind} found"] += sum(any(_overlap(span, event) for span in spans) for event in wanted)
        counts[f"{kind} false"] += sum(not any(_overlap(span, event) for event in events) for span in spans)
    return counts


def _overlap(span, event):
    return span.start_s - NEAR_S <= event[2] and event[1] <= span.end_s + NEAR_S


def _share(part, whole):
    return f"{part} of {whole} ({part / max(whole, 1):.0%})"


def report_simulated(cache, seed, count, skills=SKILLS):
    groups = {}
    for task in ("l1", "l2", "l3"):
        for take in timed_takes(cache, task, seed, count, skills):
            counts = score_take(take)
            for group in ("all", task, f"skill {take.skill}"):
                groups.setdefault(group, Counter()).update(counts)
    print("| Takes | Boundaries near a mark | Marks found | Named from steps | Without steps: near | found |")
    for name, own in sorted(groups.items()):
        cells = [
            _share(own[f"{how} {part}"], own[whole])
            for how in ("steps", "plain")
            for part, whole in (("near", f"{how} proposed"), ("found", "marks"))
        ]
        print("|", " | ".join([name, *cells[:2], _share(own["named"], own["takes"]), *cells[2:]]), "|")
    own = groups["all"]
    print(f"Equal parts, for comparison: {_share(own['even near'], own['even'])} near a mark")
    for kind in TRUE_KINDS:
        print(
            f"{kind}: found {_share(own[f'{kind} found'], own[f'{kind} true'])}, false "
            f"{_share(own[f'{kind} false'], own[f'{kind} proposed'])}"
        )


def report_real(sets):
    """Nobody has labelled these, so this only counts what is proposed."""
    for name, chosen in sets.items():
        if (folder := folder_named(name)) is None:
            print(f"{name}: not here")
            continue
        dataset = open_dataset(folder)
        indices = list(dataset.indices)[chosen]
        labels = [propose(each, steps_of_instruction(each.task)) for each in map(dataset.episode, indices)]
        orders = Counter(", ".join(span.text for span in each.subtasks) for each in labels)
        mistakes = [
            (at, span.text) for at, each in zip(indices, labels, strict=True) for span in each.mistakes
        ]
        print(f"{name}: {len(labels)} episodes, {orders.most_common(3)}, mistakes {mistakes}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="Use the seeds and sets that were tuned on.")
    parser.add_argument("--seed", type=int, help="Another seed for the simulated takes.")
    parser.add_argument("--cache", type=Path, help="Keep the simulated takes here.")
    options = parser.parse_args()
    seed, count = TUNING if options.tuning else HELD_OUT
    with tempfile.TemporaryDirectory() as scratch:
        report_simulated(options.cache or Path(scratch), options.seed or seed, count)
        if not options.tuning:
            report_simulated(options.cache or Path(scratch), *BEGINNERS, skills=(0.0,))
    report_real(REAL_TUNING if options.tuning else REAL_HELD_OUT)


if __name__ == "__main__":
    main()
