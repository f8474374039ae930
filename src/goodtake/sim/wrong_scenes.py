"""Has a simulated operator set a scene wrongly: off its mark, turned, or with the wrong things."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from math import cos, pi, sin

import numpy as np
from pydantic import Field

from goodtake.base.toml_file import Section
from goodtake.rigs.cell import Cell
from goodtake.sim.scene import REACH_X_M, REACH_Y_M

_OFF_MARK_M = (0.05, 0.12)
_TURNED_RAD = (pi * 35 / 180, pi * 55 / 180)
"""Far from any quarter turn, which would leave a cube as it was."""
_TRIES = 100
_SPARE_VALUES = {
    "object": ("blue brick", "orange can"),
    "background": ("marble", "walnut"),
    "lighting": ("dim", "warm"),
}
"""What is used by mistake where the campaign has no other value on that axis."""


class SceneMistake(StrEnum):
    """The ways to set a scene wrongly. Each value is the name of the axis that is wrong."""

    POSITION = "position"
    ORIENTATION = "orientation"
    OBJECT = "object"
    BACKGROUND = "background"
    LIGHTING = "lighting"


class SceneSetterSection(Section):
    """The table [simulated_scenes] of a workspace's settings: how well scripted operators set the table."""

    wrong_share: float = Field(0.0, ge=0, le=1)
    """The share of scenes that are set wrongly, each in one way."""
    mended_share: float = Field(0.5, ge=0, le=1)
    """The share of questioned scenes that are then set again. The others are recorded as they are."""

    def as_set(self, cell: Cell, grid: Mapping[str, Sequence[str]], seed: int) -> Cell:
        """Return the scene that the operator lays for a cell. A mistake is on one of the cell's own axes."""
        rng, mistakes = (
            np.random.default_rng([seed, 11]),
            [each for each in SceneMistake if each in cell.values],
        )
        if not mistakes or rng.random() >= self.wrong_share:
            return cell
        return with_mistake(cell, mistakes[rng.integers(len(mistakes))], grid, rng)

    def mends(self, seed: int) -> bool:
        """True if the operator of this take heeds the scene check."""
        return bool(np.random.default_rng([seed, 12]).random() < self.mended_share)


def with_mistake(
    cell: Cell,
    mistake: SceneMistake,
    grid: Mapping[str, Sequence[str]],
    rng: np.random.Generator,
    off_mark_m: tuple[float, float] = _OFF_MARK_M,
) -> Cell:
    """Return a cell as it is laid with one mistake. An object that is off its mark stays within reach."""
    if mistake is SceneMistake.ORIENTATION:
        return replace(cell, yaw_rad=(cell.yaw_rad or 0.0) + rng.choice((-1, 1)) * rng.uniform(*_TURNED_RAD))
    if mistake is not SceneMistake.POSITION:
        right = cell.values.get(mistake)
        others = [value for value in grid.get(mistake, ()) if value != right]
        others = others or [value for value in _SPARE_VALUES[mistake] if value != right]
        return replace(cell, values={**cell.values, mistake.value: others[rng.integers(len(others))]})
    for _ in range(_TRIES if cell.position_m else 0):
        far_m, way_rad = rng.uniform(*off_mark_m), rng.uniform(0, 2 * pi)
        x_m, y_m = np.add(cell.position_m or (), (far_m * cos(way_rad), far_m * sin(way_rad))).tolist()
        if REACH_X_M[0] <= x_m <= REACH_X_M[1] and abs(y_m) <= REACH_Y_M:
            return replace(cell, position_m=(x_m, y_m))
    return cell
