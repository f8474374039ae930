"""Plans a campaign's scene grid: which cells (scenes) to record, how often, and which to hold out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from goodtake.base.errors import GoodtakeError
from goodtake.campaigns.balanced_cells import Cells, choose_balanced
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.rigs.cell import cell_key

_MOST_ENUMERATED = 100_000
_MOST_CANDIDATES = 8_000
_MOST_CELLS = 2_000
"""The most distinct cells that are planned. A larger target repeats cells."""

type Pattern = Mapping[str, Sequence[str]]
"""A filter on a grid's cells: the allowed values of some axes, as in {"object": ["cube", "ball"]}."""


@dataclass(frozen=True)
class GridPlan:
    """The cells that a campaign records and holds out, and how many pairs of axis values they cover."""

    quotas: list[tuple[dict[str, str], int]]
    """The cells to record, and how many accepted takes each needs. They add up to the target."""
    held_out: list[dict[str, str]]
    full_size: int
    pairs_covered: int
    pairs_possible: int


def plan_grid(campaign: CampaignFile) -> GridPlan:
    """Choose a campaign's cells and quotas. The same file always gives the same plan."""
    if not campaign.grid:
        return GridPlan([({}, campaign.target)], [], 1, 0, 0)
    rng = np.random.default_rng(campaign.plan.seed)
    sizes = [len(values) for values in campaign.grid.values()]
    trainable, named = _allowed_cells(campaign, rng)
    pool, named_pool = trainable[:_MOST_CANDIDATES], named[:_MOST_CANDIDATES]

    def permitted(cells: Cells) -> NDArray[np.bool_]:
        return ~_matching(cells, campaign, (*campaign.plan.exclude, *campaign.plan.hold_out_cells))

    count, wanted_out = planned_counts(campaign, len(pool))
    chosen = choose_balanced(pool, sizes, count, permitted=permitted)
    taken = {cell.tobytes() for cell in chosen}
    rest = pool[[cell.tobytes() not in taken for cell in pool]]
    held_out = [*choose_balanced(rest, sizes, wanted_out), *choose_balanced(named_pool, sizes, count)]

    rounds, remainder = divmod(campaign.target, count)
    once_more = {cell.tobytes() for cell in choose_balanced(chosen, sizes, remainder, already=rounds)}

    values_of = partial(axis_values, campaign)
    covered = _count_pairs(chosen)
    return GridPlan(
        quotas=[
            (values_of(cell), rounds + (cell.tobytes() in once_more)) for cell in sorted(chosen, key=tuple)
        ],
        held_out=[values_of(cell) for cell in sorted(held_out, key=tuple)],
        full_size=math.prod(sizes),
        pairs_covered=covered,
        pairs_possible=max(covered, _count_pairs(trainable)),
    )


def planned_counts(campaign: CampaignFile, pool_size: int) -> tuple[int, int]:
    """Return how many of a pool's cells to record, and how many more to hold out."""
    count = min(campaign.target, pool_size, _MOST_CELLS)
    wanted_out = math.ceil(campaign.plan.hold_out * count - 1e-9)
    # Holding a cell out must not take a value away from training altogether.
    most_values = max(map(len, campaign.grid.values()))
    return min(count, max(pool_size - wanted_out, min(most_values, pool_size))), wanted_out


def candidate_cells(campaign: CampaignFile, rng: np.random.Generator) -> tuple[Cells, Cells]:
    """Return the cells that may be recorded, and those held out by name. Of a large grid, a sample."""
    trainable, named = _allowed_cells(campaign, rng)
    return trainable[:_MOST_CANDIDATES], named[:_MOST_CANDIDATES]


def matches(cell: Mapping[str, str], pattern: Pattern) -> bool:
    """True if a cell has one of the pattern's values on each of the pattern's axes, in any letter case."""
    return all(
        cell.get(axis.lower(), "").lower() in map(str.lower, values) for axis, values in pattern.items()
    )


def fits_any(cell: Mapping[str, str], patterns: Sequence[Pattern]) -> bool:
    """True if a cell matches any pattern, as of `exclude` or `hold_out_cells`."""
    return any(matches(cell, pattern) for pattern in patterns)


def is_allowed(campaign: CampaignFile, values: Mapping[str, str]) -> bool:
    """True if a cell is on the campaign's grid, and not excluded."""
    is_on_grid = all(value in campaign.grid[axis] for axis, value in values.items())
    return is_on_grid and not fits_any(values, campaign.plan.exclude)


def unused_cells(
    campaign: CampaignFile, used: Sequence[Mapping[str, str]], count: int
) -> list[dict[str, str]]:
    """Choose up to `count` balanced cells that are neither excluded nor already used."""
    if not (count and campaign.grid):
        return []
    sizes = [len(values) for values in campaign.grid.values()]
    drawn = _draw(sizes, np.random.default_rng(campaign.plan.seed))
    allowed = drawn[~_matching(drawn, campaign, campaign.plan.exclude)][: _MOST_CANDIDATES + len(used)]
    taken = {cell_key(values) for values in used}
    free = allowed[[cell_key(axis_values(campaign, cell)) not in taken for cell in allowed]]
    return [axis_values(campaign, cell) for cell in choose_balanced(free, sizes, count)]


def axis_values(campaign: CampaignFile, cell: Cells) -> dict[str, str]:
    """Return a cell's value on each axis, given the indices of those values."""
    return {axis: values[at] for (axis, values), at in zip(campaign.grid.items(), cell, strict=True)}


def _allowed_cells(campaign: CampaignFile, rng: np.random.Generator) -> tuple[Cells, Cells]:
    drawn = _draw([len(values) for values in campaign.grid.values()], rng)
    allowed = drawn[~_matching(drawn, campaign, campaign.plan.exclude)]
    named = _matching(allowed, campaign, campaign.plan.hold_out_cells)
    if named.all():
        raise GoodtakeError("[plan] excludes or holds out every cell of the grid. Leave some to record.")
    return allowed[~named], allowed[named]


def _draw(sizes: Sequence[int], rng: np.random.Generator) -> Cells:
    """Return all cells in random order or, for a grid too large to list, a random sample of them."""
    if (size := math.prod(sizes)) <= _MOST_ENUMERATED:
        return np.stack(np.unravel_index(rng.permutation(size), sizes), axis=1)
    return rng.permutation(np.unique(rng.integers(sizes, size=(_MOST_ENUMERATED // 3, len(sizes))), axis=0))


def _matching(cells: Cells, campaign: CampaignFile, patterns: Sequence[Pattern]) -> NDArray[np.bool_]:
    axes = list(campaign.grid)
    matched = np.zeros(len(cells), dtype=bool)
    for pattern in patterns:
        fits = np.ones(len(cells), dtype=bool)
        for axis, values in pattern.items():
            wanted = {value.lower() for value in values}
            is_wanted = np.array([value.lower() in wanted for value in campaign.grid[axis]])
            fits &= is_wanted[cells[:, axes.index(axis)]]
        matched |= fits
    return matched


def _count_pairs(cells: Cells) -> int:
    codes = (a * (b.max() + 1) + b for a, b in combinations(cells.T, 2))
    return sum(int(np.count_nonzero(np.bincount(code))) for code in codes)
