"""Plans an evaluation: the cell and condition in which each trial starts, and the order of the trials."""

import math
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from goodtake.base.errors import GoodtakeError
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.catalog.trials import Trial
from goodtake.tabletop.peer_scenes import OBJECT

TRAINED, HELD_OUT = "trained", "held out"
REGRESSION_TRIALS = 50
"""How many of its baseline's starts a regression run repeats by default."""
_FEWEST_NOVEL = 3
"""How many novel conditions every evaluation has at least."""
_MOST_TRIALS = 10_000
"""A bound on an evaluation's size, which catches a mistyped number."""
_SEED_LIMIT = 10**9
"""The bound on a start's seed. Counted trials take theirs from the bottom, and warm-ups from the top."""
_CELLS_COMPARED = 100
"""How many cells are sampled for each pick, so that a grid of thousands is planned quickly."""
_UNFAMILIAR = {
    "background": ("marble", "tiles", "steel"),
    "lighting": ("dim", "warm", "side"),
    "distractors": ("many", "few"),
}
"""The default novel conditions: for each axis, values of which the first that the grid lacks is used."""

type Values = dict[str, str]
"""A cell, as its value on each axis."""


@dataclass(frozen=True)
class TrialDesign:
    """The sizes and novel conditions that a lead chooses for an evaluation."""

    trials: int = 100
    """The least number of counted trials of each policy."""
    per_object: int = 20
    """The least number of trials of each object, for each policy."""
    warm_ups: int = 10
    batch: int = 50
    """The most trials between two checks of the cameras."""
    novel: tuple[tuple[str, str], ...] = ()
    """Conditions that the grid lacks, as (axis, value). Defaults are added until there are three."""
    seed: int = 0
    held_out_only: bool = False
    """Whether every trial starts in a held-out cell, in place of the usual mix of conditions."""


def plan_trials(
    spec: CampaignFile,
    trained: Sequence[Values],
    held_out: Sequence[Values],
    policies: Sequence[str],
    design: TrialDesign,
) -> list[Trial]:
    """Return an evaluation's trials in the order in which they are run.

    By default half of the starts are in trained cells, a quarter in held-out cells, and a quarter in novel
    conditions.
    """
    if (
        max(design.trials, design.warm_ups, design.per_object * len(spec.grid.get(OBJECT, "x")))
        > _MOST_TRIALS
    ):
        raise GoodtakeError(f"An evaluation has at most {_MOST_TRIALS:,} trials. Ask for fewer.")
    chance = random.Random(design.seed)
    if design.held_out_only:
        starts = _held_out_starts(held_out, design, _Picker(chance))
    else:
        starts = _mixed_starts(spec, trained, held_out, design, _Picker(chance))
    numbered = [
        replace(start, start=design.seed * 2 * _MOST_TRIALS % _SEED_LIMIT + at)
        for at, start in enumerate(starts, 1)
    ]
    return _in_order(spec, numbered, policies, design, chance)


def plan_regression(
    spec: CampaignFile, baseline: Sequence[Trial], policy: str, design: TrialDesign
) -> list[Trial]:
    """Return trials that repeat a baseline's starts in its mix of conditions, so that the rates compare."""
    chance = random.Random(design.seed)
    pool = [
        Trial(0, start=trial.start, condition=trial.condition, cell=trial.cell)
        for trial in baseline
        if trial.counts
    ]
    chance.shuffle(pool)
    pool.sort(key=lambda trial: (trial.condition, trial.cell.get(OBJECT, "")))
    starts = [pool[int((at + 0.5) * len(pool) / design.trials)] for at in range(design.trials)]
    return _in_order(spec, starts, [policy], design, chance)


class _Picker:
    """Picks the cell, and then the values, that have had the fewest trials."""

    def __init__(self, chance: random.Random) -> None:
        self._chance = chance
        self._cells = Counter[frozenset[tuple[str, str]]]()
        self._values = Counter[tuple[str, str]]()

    def pick(self, condition: str, cells: Sequence[Values]) -> Trial:
        cell = min(
            self._chance.sample(list(cells), min(len(cells), _CELLS_COMPARED)),
            key=lambda cell: (
                self._cells[frozenset(cell.items())],
                sum(self._values[item] for item in cell.items()),
            ),
        )
        self._cells[frozenset(cell.items())] += 1
        self._values.update(cell.items())
        return Trial(0, condition=condition, cell=cell)


def _mixed_starts(
    spec: CampaignFile,
    trained: Sequence[Values],
    held_out: Sequence[Values],
    design: TrialDesign,
    picker: _Picker,
) -> list[Trial]:
    novel = _novel_conditions(spec, design.novel)
    quarter = max(design.trials // 4, 1)
    starts = [picker.pick(HELD_OUT, held_out) for _ in range(quarter if held_out else 0)]
    for turn in range(max(quarter, len(novel))):
        axis, value = novel[turn % len(novel)]
        starts.append(picker.pick(f"novel {axis}: {value}", [{**cell, axis: value} for cell in trained]))
    # Each object is topped up first, so that the total is passed only if that cannot be helped.
    for name in dict.fromkeys(cell.get(OBJECT) for cell in (*trained, *held_out)):
        of_object = [cell for cell in trained if cell.get(OBJECT) == name]
        condition, cells = (
            (TRAINED, of_object) if of_object else (HELD_OUT, [c for c in held_out if c.get(OBJECT) == name])
        )
        while sum(start.cell.get(OBJECT) == name for start in starts) < design.per_object:
            starts.append(picker.pick(condition, cells))
    starts += [picker.pick(TRAINED, trained) for _ in range(design.trials - len(starts))]
    return starts


def _held_out_starts(held_out: Sequence[Values], design: TrialDesign, picker: _Picker) -> list[Trial]:
    if design.novel:
        raise GoodtakeError(
            "Trials in held-out cells have no novel conditions. Leave out --novel or --held-out."
        )
    if not held_out:
        raise GoodtakeError(
            "The campaign has no held-out cell that is still untrained. Leave out --held-out."
        )
    return [picker.pick(HELD_OUT, held_out) for _ in range(design.trials)]


def _novel_conditions(spec: CampaignFile, asked: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    def is_new(axis: str, value: str) -> bool:
        return value.lower() not in [known.lower() for known in spec.grid.get(axis, ())]

    novel = list(dict.fromkeys((axis.strip().lower(), value.strip()) for axis, value in asked))
    for axis, value in novel:
        if not is_new(axis, value):
            raise GoodtakeError(
                f"{axis} '{value}' is in the campaign's grid, so it is not novel. Name another."
            )
    for axis, values in _UNFAMILIAR.items():
        if len(novel) < _FEWEST_NOVEL and axis not in dict(novel):
            novel.append((axis, next((value for value in values if is_new(axis, value)), "unfamiliar")))
    return novel


def _in_order(
    spec: CampaignFile,
    starts: list[Trial],
    policies: Sequence[str],
    design: TrialDesign,
    chance: random.Random,
) -> list[Trial]:
    """Put the starts into batches after the warm-ups, and number the trials.

    Every batch gets its share of each condition, so that a drifting rig biases none. Within a batch, slow
    changes are rare. Each start is run by every policy in turn, in random order.
    """

    def setting(start: Trial) -> tuple[str, ...]:
        return (
            start.condition if start.condition.startswith("novel") else "",
            *_on(start.cell, spec.slow_axes),
        )

    chance.shuffle(starts)
    starts.sort(key=lambda start: start.condition)
    batches = math.ceil(len(starts) * len(policies) / max(design.batch, len(policies)))
    familiar = sorted([start for start in starts if start.condition == TRAINED] or starts, key=setting)
    trials = [
        replace(
            familiar[at % len(familiar)],
            batch=0,
            start=_SEED_LIMIT - 1 - at,
            policy=policies[at % len(policies)],
        )
        for at in range(design.warm_ups)
    ]
    chance.shuffle(trials)
    for batch in range(batches):
        for start in sorted(starts[batch::batches], key=setting):
            order = chance.sample(list(policies), len(policies))
            trials += [replace(start, batch=batch + 1, policy=policy) for policy in order]
    return [replace(trial, number=number) for number, trial in enumerate(trials, 1)]


def _on(cell: Mapping[str, str], axes: Sequence[str]) -> list[str]:
    return [cell.get(axis, "") for axis in axes]
