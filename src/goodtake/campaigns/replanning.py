"""Fits the cells (scenes) that a campaign has to its amended file. No cell is ever deleted or renumbered."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from goodtake.base.errors import RefusedError
from goodtake.base.plurals import counted
from goodtake.campaigns.balanced_cells import Cells, choose_balanced
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.campaigns.grid import axis_values, candidate_cells, fits_any, is_allowed, planned_counts
from goodtake.campaigns.quotas import share_out
from goodtake.catalog.campaigns import CellRow
from goodtake.rigs.cell import Cell, cell_key

type Scene = dict[str, str]


class PlannedCell(NamedTuple):
    """A cell as an amendment leaves it."""

    values: Scene
    quota: int
    held_out: bool


@dataclass(frozen=True)
class _Grid:
    """Chooses balanced scenes of one campaign file."""

    spec: CampaignFile

    @property
    def sizes(self) -> list[int]:
        return [len(values) for values in self.spec.grid.values()]

    def encode(self, scenes: Sequence[Scene]) -> Cells:
        places = {axis: {value: at for at, value in enumerate(each)} for axis, each in self.spec.grid.items()}
        rows = [[place[scene[axis]] for axis, place in places.items()] for scene in scenes]
        return np.array(rows, dtype=np.int64).reshape(len(scenes), len(places))

    def choose(self, pool: Sequence[Scene], count: int, beside: Sequence[Scene]) -> list[Scene]:
        given = ((cell, 1) for cell in self.encode(beside))
        chosen = choose_balanced(self.encode(pool), self.sizes, max(count, 0), beside=given)
        return [axis_values(self.spec, cell) for cell in sorted(chosen, key=tuple)]


def replan(
    old: CampaignFile,
    new: CampaignFile,
    cells: Sequence[CellRow],
    *,
    used: Collection[int],
    retired: Collection[int],
) -> list[PlannedCell]:
    """Return the campaign's cells in their order, followed by those to add.

    `used` has the ids of the cells with takes or trials, and `retired` of those that a lead has given up.
    """
    if not new.grid:
        return [PlannedCell({}, new.target, False)]
    if _planning_inputs(old) == _planning_inputs(new):
        return [PlannedCell(cell.values, cell.quota, cell.held_out) for cell in cells]
    held_out: list[Scene] = []
    training: list[CellRow] = []
    frozen: dict[str, int] = {}
    for cell in cells:
        if _stays_held_out(old, new, cell, cell.id in used):
            held_out.append(cell.values)
        elif cell.id in retired or not is_allowed(new, cell.values):
            frozen[cell_key(cell.values)] = min(cell.quota, cell.accepted)
        elif cell.quota or cell.id in used:
            training.append(cell)
    with_takes = {cell_key(cell.values) for cell in cells if cell.id in used}
    scenes, held_out = _choose_scenes(
        old, new, [cell.values for cell in training], held_out, with_takes, frozen.keys()
    )
    quotas = _quotas(new, scenes, training, frozen)
    _require_new_values_recorded(old, new, scenes, quotas, cells)

    held = {cell_key(scene) for scene in held_out}
    had = [cell.values for cell in cells]
    added = _without([*(scene for scene in scenes if quotas[cell_key(scene)]), *held_out], had)
    return [
        PlannedCell(scene, quotas.get(cell_key(scene), 0), cell_key(scene) in held)
        for scene in (*had, *added)
    ]


def _planning_inputs(spec: CampaignFile) -> object:
    grid = {axis: set(values) for axis, values in spec.grid.items()}
    return spec.target, grid, spec.plan.exclude, spec.plan.hold_out, spec.plan.hold_out_cells


def _stays_held_out(old: CampaignFile, new: CampaignFile, cell: CellRow, is_used: bool) -> bool:
    """True if a cell is held out after the amendment. One with takes may not change sides."""
    was_named, is_named = (fits_any(cell.values, spec.plan.hold_out_cells) for spec in (old, new))
    if not is_used:
        return is_allowed(new, cell.values) and (is_named or (cell.held_out and not was_named))
    name = f"Cell {cell.number} ({Cell(cell.values)})"
    if is_named and not cell.held_out:
        raise RefusedError(
            f"{name} has takes or trials as a training cell, so it cannot be held out. "
            "Narrow [plan] hold_out_cells so that it leaves that cell out."
        )
    if cell.held_out and was_named and not is_named:
        raise RefusedError(
            f"{name} has takes or trials as a held-out cell, so it cannot become a training cell. "
            "Keep it in [plan] hold_out_cells."
        )
    return cell.held_out


def _choose_scenes(
    old: CampaignFile,
    new: CampaignFile,
    training: list[Scene],
    held_out: list[Scene],
    with_takes: Collection[str],
    frozen: Collection[str],
) -> tuple[list[Scene], list[Scene]]:
    """Return the scenes to record and those to hold out, keeping the present ones where that is possible."""
    grid = _Grid(new)
    pool, named_pool = (
        [scene for cell in part if cell_key(scene := axis_values(new, cell)) not in frozen]
        for part in candidate_cells(new, np.random.default_rng(new.plan.seed))
    )
    count, wanted_out = planned_counts(new, len(pool))
    named = [scene for scene in held_out if fits_any(scene, new.plan.hold_out_cells)]
    drawn = _without(held_out, named)

    def keep(scenes: list[Scene], most: int, beside: Sequence[Scene] = ()) -> list[Scene]:
        pinned = [scene for scene in scenes if cell_key(scene) in with_takes]
        return pinned + grid.choose(_without(scenes, pinned), most - len(pinned), [*pinned, *beside])

    if new.plan.hold_out < old.plan.hold_out and len(drawn := keep(drawn, wanted_out)) > wanted_out:
        raise RefusedError(
            f"{len(drawn)} held-out cells have takes or trials, so they cannot become training cells, and "
            f"hold_out = {new.plan.hold_out:g} leaves room for {wanted_out}. Hold out more."
        )
    free = _without(pool, [*training, *drawn])
    fresh = [s for s in free if not is_allowed(old, s) or fits_any(s, old.plan.hold_out_cells)]
    share_of_fresh = round(count * len(fresh) / max(len(pool), 1))
    most_new_values = max(len(set(values) - set(old.grid[axis])) for axis, values in new.grid.items())
    added = grid.choose(fresh, max(share_of_fresh, most_new_values), training)
    if new.plan.hold_out > old.plan.hold_out:
        kept = keep(training, min(len(pool) - wanted_out - len(added), len(training)), added)
        training = kept + _with_values_missing_from(kept, training)
    if new.plan.follows is None:  # A follow-up's cells were chosen from trials, and are not spread further.
        added += grid.choose(_without(free, added), count - len(training + added), training + added)
    scenes = training + added
    if new.plan.follows is None or new.plan.hold_out > old.plan.hold_out:
        drawn += grid.choose(_without(pool, scenes + drawn), wanted_out - len(drawn), drawn)
    if new.plan.hold_out > old.plan.hold_out and len(drawn) < min(wanted_out, len(pool) - count):
        raise RefusedError(
            f"hold_out = {new.plan.hold_out:g} needs {wanted_out} cells, and only {len(drawn)} can be held "
            "out: the others have takes for training. Hold out less, or add values to the grid."
        )
    named += grid.choose(_without(named_pool, named), count - len(named), named)
    return scenes, drawn + named


def _with_values_missing_from(kept: Sequence[Scene], scenes: Sequence[Scene]) -> list[Scene]:
    """Return the scenes to keep as well, so that holding cells out takes no value away from training."""
    present, needed = {item for scene in kept for item in scene.items()}, []
    for scene in scenes:
        if scene.items() - present:
            present.update(scene.items())
            needed.append(scene)
    return needed


def _quotas(
    new: CampaignFile, scenes: list[Scene], training: Sequence[CellRow], frozen: dict[str, int]
) -> dict[str, int]:
    """Return each training cell's quota by its key. `frozen` cells keep just the takes that they have."""
    total = new.target - sum(frozen.values())
    if total < 0 or (total and not scenes):
        raise RefusedError(
            f"Retired and excluded cells hold {sum(frozen.values())} accepted takes, and {len(scenes)} cells "
            f"are left to record, so a target of {new.target} cannot be met. Change it, or exclude less."
        )
    if not scenes:
        return frozen
    grid, known = _Grid(new), {cell_key(cell.values): cell for cell in training}
    rows = [known.get(cell_key(scene)) for scene in scenes]
    before = np.array([row.quota if row else 0 for row in rows])
    usual = max(round(before.sum() / max(len(training), 1)), 1)
    quotas = share_out(
        total,
        grid.encode(scenes),
        grid.sizes,
        recorded=np.array([row.accepted + row.pending if row else 0 for row in rows]),
        weights=np.where(before, before, usual) if new.plan.follows else np.ones_like(before),
        before=before if all(rows) else np.zeros_like(before),
    )
    return frozen | dict(zip(map(cell_key, scenes), quotas.tolist(), strict=True))


def _require_new_values_recorded(
    old: CampaignFile,
    new: CampaignFile,
    scenes: list[Scene],
    quotas: dict[str, int],
    cells: Sequence[CellRow],
) -> None:
    planned = {item for scene in scenes if quotas[cell_key(scene)] for item in scene.items()}
    for axis, value in (item for scene in scenes for item in scene.items()):
        if value not in old.grid[axis] and (axis, value) not in planned:
            recorded = sum(cell.accepted + cell.pending for cell in cells if not cell.held_out)
            raise RefusedError(
                f"With {counted(recorded, 'take')} recorded, a target of {new.target} leaves none for "
                f"{axis} '{value}'. Raise the target."
            )


def _without(scenes: Sequence[Scene], others: Sequence[Scene]) -> list[Scene]:
    keys = set(map(cell_key, others))
    return [scene for scene in scenes if cell_key(scene) not in keys]
