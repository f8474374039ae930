"""Plans the next campaign from an evaluation's failures: scenes that are likely to fail get more episodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from goodtake.base.errors import GoodtakeError
from goodtake.base.plurals import counted
from goodtake.campaigns.campaign_file import ORIENTATION, POSITION, CampaignFile, usual_value
from goodtake.campaigns.grid import unused_cells
from goodtake.catalog.trials import Trial
from goodtake.evaluate.plan import Values
from goodtake.rigs.cell import cell_key
from goodtake.robots.kinematics import Floats

_EVEN_SHARE = 0.15
"""The share of the target that is spread evenly over all cells, so that the policy forgets nothing."""
_UNTRIED_FAILURE_CHANCE = 0.7
"""The chance of failure given to an untried cell if every trial failed. Squared, it is half a tried one's."""
_LONGEST_POSITION_NAME = 200
"""The most characters in the name of a new position, so that a campaign file can hold it."""


@dataclass(frozen=True)
class FollowUp:
    """A planned campaign: its file, the takes for each cell, its held-out cells, and notes for the lead."""

    spec: CampaignFile
    quotas: list[tuple[Values, int]]
    held_out: list[Values]
    notes: list[str]


def plan_follow_up(
    spec: CampaignFile,
    trained: Sequence[Values],
    held_out: Sequence[Values],
    trials: Sequence[Trial],
    target: int,
) -> FollowUp:
    """Spread `target` takes over the cells by their chance of failure, and choose the cells to hold out.

    `trained` has every cell of this task that any campaign records. A held-out cell that failed is recorded
    only if a fresh cell can be held out in its place.
    """
    scored = [trial for trial in trials if trial.counts]
    if all(trial.success for trial in scored):
        raise GoodtakeError("No counted trial failed, so the evaluation shows nothing that needs more takes.")
    # A column of a trial sheet is an axis only if the grid has it, or a novel condition brought it in.
    novel_axes = [
        axis
        for trial in scored
        if not trial.success
        for axis in trial.cell
        if f"novel {axis}:" in trial.condition
    ]
    axes = list(dict.fromkeys([*spec.grid, *novel_axes]))
    if missing := [axis for axis in spec.grid if any(axis not in trial.cell for trial in scored)]:
        raise GoodtakeError(
            f"The trials do not all say which {missing[0]} they had, so they cannot be placed on the grid. "
            f"Import them again, with a column for each axis: {', '.join(spec.grid)}."
        )

    def whole(cell: Values) -> Values:
        spelt = {axis: cell.get(axis, usual_value(axis)) for axis in axes}
        known = {(axis, value.lower()): value for axis, values in spec.grid.items() for value in values}
        return {axis: known.get((axis, value.lower()), value) for axis, value in spelt.items()}

    tried = [whole(trial.cell) for trial in scored]
    failed = _by_key([cell for cell, trial in zip(tried, scored, strict=True) if not trial.success])
    old, kept_out = _by_key([*map(whole, trained)]), _by_key([*map(whole, held_out)])
    spec = _with_values(spec, [*old.values(), *failed.values()]).model_copy(update={"target": target})
    spent = [key for key in kept_out if key in failed]
    spec, fresh = _fresh_cells(spec, [*old.values(), *kept_out.values(), *failed.values()], len(spent))
    unspent, spent = spent[len(fresh) :], spent[: len(fresh)]

    cells = list((old | {key: cell for key, cell in failed.items() if key not in unspent}).values())
    risk = _failure_chances(tried, [not trial.success for trial in scored], cells) ** 2
    shares = _EVEN_SHARE / len(cells) + (1 - _EVEN_SHARE) * risk / risk.sum()
    quotas = [(cell, quota) for cell, quota in zip(cells, _apportion(shares, target), strict=True) if quota]
    recorded = {cell_key(cell) for cell, _ in quotas}
    spent = [key for key in spent if key in recorded]

    to_failing = sum(quota for cell, quota in quotas if cell_key(cell) in failed)
    notes = [
        f"{to_failing} of the {target} demonstrations go to the "
        f"{counted(len(recorded & failed.keys()), 'cell')} that failed."
    ]
    if spent:
        notes.append(
            f"It records {len(spent)} of the held-out cells, which then cannot test a policy trained on it. "
            "As many fresh cells are held out in their place."
        )
    if unspent:
        stay = counted(len(unspent), "held-out cell that failed stays", "held-out cells that failed stay")
        notes.append(f"{stay} held out: the grid has no replacement.")
    still_out = [cell for key, cell in kept_out.items() if key not in spent]
    return FollowUp(spec, quotas, still_out + fresh[: len(spent)], notes)


def _by_key(cells: Sequence[Values]) -> dict[str, Values]:
    return {cell_key(cell): cell for cell in cells}


def _failure_chances(tried: Sequence[Values], failed: Sequence[bool], cells: Sequence[Values]) -> Floats:
    """Estimate each cell's chance of failure by a logistic regression on its values.

    A cell gets only a trial or two, so most of the evidence is what it shares with the cells that failed.
    """
    if all(failed):
        failing = _by_key(tried)
        return np.array([1.0 if cell_key(cell) in failing else _UNTRIED_FAILURE_CHANCE for cell in cells])
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    def described(cells: Sequence[Values]) -> list[Values]:
        return [{**cell, "": cell_key(cell)} for cell in cells]

    model = make_pipeline(DictVectorizer(sparse=False), LogisticRegression()).fit(described(tried), failed)
    return np.asarray(model.predict_proba(described(cells))[:, 1])


def _apportion(shares: Floats, total: int) -> list[int]:
    """Split a total into whole numbers by these shares, with the largest remainder method."""
    whole = np.floor(shares * total).astype(int)
    whole[np.argsort(whole - shares * total, kind="stable")[: total - whole.sum()]] += 1
    return [int(count) for count in whole]


def _with_values(spec: CampaignFile, cells: Sequence[Values]) -> CampaignFile:
    """Return the campaign file with its grid widened to hold these cells."""
    grid = {
        axis: tuple(dict.fromkeys([*spec.grid.get(axis, ()), *(cell[axis] for cell in cells)]))
        for axis in cells[0]
    }
    if spec.positions_cm and (
        unplaced := [name for name in grid.get(POSITION, ()) if name.lower() not in spec.positions_cm]
    ):
        raise GoodtakeError(
            f"The position '{unplaced[0]}' is not in the campaign's [positions_cm], so it cannot be recorded."
        )
    return spec.model_copy(update={"grid": grid})


def _fresh_cells(spec: CampaignFile, used: Sequence[Values], count: int) -> tuple[CampaignFile, list[Values]]:
    """Cells that nothing has been trained on. A grid that has too few gains the places between its own."""
    if len(fresh := unused_cells(spec, used, count)) == count:
        return spec, fresh
    grid, positions_cm = dict(spec.grid), dict(spec.positions_cm)
    yaws = sorted(
        {
            yaw
            for value in grid.get(ORIENTATION, ())
            if (yaw := spec.cell({ORIENTATION: value}).yaw_rad) is not None
        }
    )
    if len(yaws) > 1:
        grid[ORIENTATION] += tuple(f"{np.degrees(a + b) / 2:g}" for a, b in pairwise(yaws))
    elif positions_cm and POSITION in grid:
        for a, b in pairwise(spec.grid[POSITION]):
            x, y = np.mean([positions_cm[a.lower()], positions_cm[b.lower()]], axis=0).tolist()
            if (name := f"between {a} and {b}".lower()[:_LONGEST_POSITION_NAME]) not in positions_cm:
                grid[POSITION], positions_cm[name] = (*grid[POSITION], name), (x, y)
    spec = spec.model_copy(update={"grid": grid, "positions_cm": positions_cm})
    return spec, unused_cells(spec, used, count)
