"""How often the estimate calls a failed take a success, and a successful one a failure.

python -m benchmarks.outcome.accuracy [--sets tuned|held-out] [--no-vision]
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.outcome.sets import REAL, SIMULATED, load
from goodtake.episodes.episode import TaskOutcome
from goodtake.qa.classifier.backbone_files import DEFAULT_BACKBONE, find_backbone
from goodtake.qa.classifier.features import motion_features
from goodtake.qa.outcome.estimate import OutcomeInput, estimate_outcomes
from goodtake.qa.outcome.evidence import SceneEvidence, end_pictures, scene_evidence, with_backbone
from goodtake.qa.outcome.suggestions import most_instructive
from testbed.outcomes import padded

SUCCESS, FAILURE, UNKNOWN = TaskOutcome
DOUBTFUL = "doubtful"
"""An `unknown` that is flagged."""


@dataclass(frozen=True)
class Take:
    input: OutcomeInput
    succeeded: bool
    way: str
    duration_s: float


def measured(name, vision):
    """The set's takes as they are, and padded to one length. A real episode gives one for each variant."""
    takes = load(name)
    if name in REAL:
        takes = [(each, way == "untouched", way) for variants in takes for way, each in variants.items()]
    rows, both = max((each[0].rows for each in takes), default=0), ([], [])
    for episode, succeeded, way in takes:
        scene = scene_evidence(pictures := end_pictures(episode, {}), UNKNOWN)
        scene = with_backbone(scene, pictures, find_backbone(DEFAULT_BACKBONE)) if vision else scene
        scene = SceneEvidence.unpacked(scene.packed())
        for kept, each in zip(both, (episode, padded(episode, rows)), strict=True):
            kept.append(Take(OutcomeInput(scene, motion_features(each)), succeeded, way, each.duration_s))
    return both


def campaigns(name, takes, size=50, ways=("cut", "turned back"), folds=5):
    """Groups of peers. A fifth of a real set is replaced by failures, each fifth in turn and in each way."""
    if name in SIMULATED:
        return [takes[start : start + size] for start in range(0, len(takes) - size + 1, size)]
    by_way = {way: [each for each in takes if each.way == way] for way in ("untouched", *ways)}
    return [
        [
            by_way[ways[(at // folds + turn) % len(ways)] if at % folds == fold else "untouched"][at]
            for at in range(len(by_way["untouched"]))
        ]
        for fold in range(folds)
        for turn in range(len(ways))
    ]


def half_failed(takes):
    """Groups of all of a simulated set's failures and as many successes."""
    failed, succeeded = ([take for take in takes if take.succeeded == ok] for ok in (False, True))
    starts = range(0, len(succeeded) - len(failed) + 1, len(failed))
    return [failed + succeeded[start : start + len(failed)] for start in starts]


def called(estimate):
    return DOUBTFUL if estimate.is_doubtful else estimate.outcome


def estimated(takes):
    return [called(each) for each in estimate_outcomes([take.input for take in takes])]


def by_duration(takes):
    """Duration alone, with the estimate's limits: 2.5 and 5 robust deviations under the median length."""
    lengths = np.array([take.duration_s for take in takes])
    short = np.median(lengths) - lengths
    spread = 1.48 * np.median(np.abs(short)) + 1e-9
    return [FAILURE if each > 5 * spread else UNKNOWN if each > 2.5 * spread else SUCCESS for each in short]


def tally(groups, judge=estimated):
    return Counter(
        (take.succeeded, take.way, outcome)
        for takes in groups
        for take, outcome in zip(takes, judge(takes), strict=True)
    )


def tally_with_labels(groups, count, *, suggested):
    """The tallies before and after labelling a few takes of each group, both on the takes not labelled."""
    before, after = Counter(), Counter()
    for seed, takes in enumerate(groups):
        inputs = [take.input for take in takes]
        first = estimate_outcomes(inputs)
        if suggested:
            chosen = most_instructive(
                [each.scene.packed() for each in inputs], [each.doubt for each in first], count
            )
        else:
            chosen = np.random.default_rng(seed).permutation(len(takes))[:count].tolist()
        for at in chosen:
            inputs[at] = replace(inputs[at], known=SUCCESS if takes[at].succeeded else FAILURE)
        for counts, estimates in ((before, first), (after, estimate_outcomes(inputs))):
            counts.update(
                (take.succeeded, take.way, called(each))
                for at, (take, each) in enumerate(zip(takes, estimates, strict=True))
                if at not in chosen
            )
    return before, after


def row(label, counts):
    def share(succeeded, *outcomes):
        of_kind = [(outcome, count) for (ok, _, outcome), count in counts.items() if ok == succeeded]
        total = sum(count for _, count in of_kind)
        return (
            f"{sum(count for outcome, count in of_kind if outcome in outcomes) / total:.1%}" if total else "-"
        )

    failed = sum(count for (succeeded, _, _), count in counts.items() if not succeeded)
    shares = (
        share(False, FAILURE, DOUBTFUL, UNKNOWN),
        share(False, FAILURE),
        share(False, FAILURE, DOUBTFUL),
        share(True, FAILURE),
        share(True, DOUBTFUL, UNKNOWN),
        share(True, FAILURE, DOUBTFUL),
    )
    return f"| {label} | {failed} / {counts.total() - failed} | {' | '.join(shares)} |"


def report(names, visions):
    print("| | Failed / successful | Failed: not `success` | `failure` | flagged ", end="")
    print("| Successful: `failure` | `unknown` | flagged |\n|-|-|-|-|-|-|-|-|")
    totals = defaultdict(Counter)
    for name, vision in ((name, vision) for name in names for vision in visions):
        takes, equal = measured(name, vision)
        if not takes:
            continue
        kind, how = "Simulated" if name in SIMULATED else "Real", "`--vision`" if vision else "base"
        groups = campaigns(name, takes)
        print(row(f"{name}, {how}", counts := tally(groups)))
        totals[f"{kind}, {how}"] += counts
        totals[f"{kind}, {how}, equal length"] += tally(campaigns(name, equal))
        if name in SIMULATED:
            for size in (20, 10):
                totals[f"{kind}, {how}, {size} takes"] += tally(campaigns(name, takes, size))
        else:
            totals[f"{kind}, {how}, pictures cut"] += tally(campaigns(name, takes, ways=("pictures cut",)))
        totals[f"{kind}, {how}, no failures"] += tally([[each for each in takes if each.succeeded]])
        for choice in ("random", "suggested"):
            before, after = tally_with_labels(groups, 6, suggested=choice == "suggested")
            totals[f"{kind}, {how}, 6 {choice} labels: before"] += before
            totals[f"{kind}, {how}, 6 {choice} labels: with them"] += after
        if name in SIMULATED:
            before, after = tally_with_labels(half_failed(takes), 8, suggested=False)
        else:
            before, after = tally_with_labels(campaigns(name, takes, folds=2), 8, suggested=False)
        totals[f"{kind}, {how}, half failed, 8 random labels: before"] += before
        totals[f"{kind}, {how}, half failed, 8 random labels: with them"] += after
        if not vision:
            totals[f"{kind}, duration alone"] += tally(groups, by_duration)
            totals[f"{kind}, duration alone, equal length"] += tally(campaigns(name, equal), by_duration)
            for way in {way for ok, way, _ in counts if not ok}:
                of_way = Counter({key: count for key, count in counts.items() if key[:2] == (False, way)})
                totals[f"{kind}, {how}, failed: {way}"] += of_way
    print("\n".join(row(label, counts) for label, counts in sorted(totals.items())))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", choices=("tuned", "held-out"), default="held-out")
    parser.add_argument("--no-vision", action="store_true")
    arguments = parser.parse_args()
    is_held_out = arguments.sets == "held-out"
    names = [name for name, each in (SIMULATED | REAL).items() if each.is_held_out == is_held_out]
    report(names, (False,) if arguments.no_vision else (False, True))


if __name__ == "__main__":
    main()
