"""The schema of a campaign's TOML file: its task, its grid of scene variations and its target."""

import math
import re
from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    FiniteFloat,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from goodtake.base.errors import RefusedError
from goodtake.base.toml_file import KeyMistakeError, Section
from goodtake.campaigns.placeholders import fill, likely_typo, unknown_words
from goodtake.operators.tiers import TaskLevel
from goodtake.rigs.bounds_section import BoundsSection
from goodtake.rigs.cell import Cell
from goodtake.robots.kinematics import Box
from goodtake.sim.randomise_section import RandomiseSection
from goodtake.tabletop.peer_scenes import ORIENTATION as ORIENTATION
from goodtake.tabletop.peer_scenes import POSITION as POSITION
from goodtake.tabletop.peer_scenes import SceneGrid

FORMAT_VERSION = 1
_MOST_AXES = 16
_MOST_JOINTS = 64
_MOST_VALUES = 1_000
_MOST_EPISODES = 1_000_000
_DEGREES = re.compile(r"([-+]?\d+(?:\.\d+)?)\s*(?:°|deg|degrees)?", re.IGNORECASE)


def usual_value(axis: str) -> str:
    """Return the value that an axis is taken to have in a campaign that does not vary it."""
    return {"lighting": "normal", "distractors": "none"}.get(axis, "usual")


def _label(value: Any) -> Any:
    """Turn an axis value into text, so that 45, 45.0 and "45" are the same value."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return f"{value:g}"
    return " ".join(value.split()) if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _lower_keys(table: Any) -> Any:
    if not isinstance(table, dict):
        return table
    if len(lowered := {key.strip().lower(): value for key, value in table.items()}) < len(table):
        raise ValueError("two of its names differ only in case")
    return lowered


type Label = Annotated[str, BeforeValidator(_label), Field(min_length=1, max_length=200)]
type Labels = Annotated[tuple[Label, ...], BeforeValidator(_listed), Field(min_length=1)]
type Axes = Annotated[dict[str, Labels], BeforeValidator(_lower_keys)]
"""Lists of values by axis. As a pattern, it matches the cells that have one of its values on each of its
axes.
"""


class TaskSection(Section):
    """The `[task]` table: what the operator is to do, how hard it is, and the limits of a good take."""

    instruction: str = Field(min_length=1)
    level: TaskLevel = TaskLevel.L1
    steps: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    success: str = ""
    length_s: tuple[float, float] | None = None
    bounds_cm: BoundsSection | None = None
    start_pose_deg: dict[str, FiniteFloat] | None = Field(default=None, max_length=_MOST_JOINTS)
    """The pose in which each take begins, by joint name."""
    simulation: Literal["l1", "l2", "l3"] | None = None
    """The simulated task that stands for this one on the rig `sim`."""
    placeholders: bool = True
    """Whether `{axis}` in the instruction, the steps and `success` stands for a cell's value on that axis."""

    @field_validator("level", "simulation", mode="before")
    @classmethod
    def _any_case(cls, level: Any, info: Any) -> Any:
        if level is None:
            return None
        text = "L" + str(level).strip().upper().removeprefix("L")
        return text if info.field_name == "level" else text.lower()

    @field_validator("length_s")
    @classmethod
    def _shortest_first(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and not 0 <= ends[0] < ends[1]:
            raise ValueError("give the shortest and then the longest take in seconds, such as [5, 30]")
        return ends

    @model_serializer(mode="wrap")
    def _without_unset_start_pose(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Leave an unset start pose out, since an earlier goodtake that shares the catalogue refuses it."""
        return {key: value for key, value in dump(self).items() if value or key != "start_pose_deg"}

    @property
    def bounds(self) -> Box | None:
        return self.bounds_cm.box if self.bounds_cm else None


class PlanSection(Section):
    """The `[plan]` table: which cells to exclude or hold out, and how often the scene may change."""

    slow: Annotated[tuple[str, ...], BeforeValidator(_listed)] | None = None
    """The axes that take long to change, and so change rarely. The default is background and lighting."""
    takes_between_slow_changes: int = Field(default=10, ge=1)
    exclude: Annotated[tuple[Axes, ...], BeforeValidator(_listed), Field(max_length=_MOST_VALUES)] = ()
    hold_out: float = Field(default=0.0, ge=0, le=0.5)
    """The share of cells to keep for evaluation, chosen for balance."""
    hold_out_cells: Annotated[tuple[Axes, ...], BeforeValidator(_listed), Field(max_length=_MOST_VALUES)] = ()
    seed: int = Field(default=0, ge=0)
    follows: str | None = None
    """The campaign whose trials this one was planned from. In a joint delivery, this one decides the
    hold-outs.
    """

    @field_validator("hold_out", mode="before")
    @classmethod
    def _percentage(cls, share: Any) -> Any:
        percent = isinstance(share, str) and re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*%\s*", share)
        return float(percent[1]) / 100 if percent else share


class CampaignFile(Section):
    """A whole campaign file, checked for consistency between its grid, positions and plan."""

    format_version: int = FORMAT_VERSION
    name: Label | None = None
    """The campaign's name. The default is the file's name."""
    customer: str = ""
    target: int = Field(ge=1, le=_MOST_EPISODES)
    due: date | None = None
    task: TaskSection
    grid: Axes = Field({}, max_length=_MOST_AXES)
    positions_cm: Annotated[dict[str, tuple[float, float]], BeforeValidator(_lower_keys)] = Field({})
    plan: PlanSection = PlanSection()
    randomise: RandomiseSection | None = None

    @field_validator("format_version")
    @classmethod
    def _not_newer(cls, version: int) -> int:
        if version > FORMAT_VERSION:
            raise ValueError(
                f"it is {version}, and this goodtake reads up to {FORMAT_VERSION}. Upgrade goodtake"
            )
        return version

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for axis, values in self.grid.items():
            if len(values) > _MOST_VALUES:
                raise KeyMistakeError(
                    f"'{axis}' has more than the limit of {_MOST_VALUES} values", "grid", axis
                )
            folded = [value.lower() for value in values]
            if twice := [value for value in values if folded.count(value.lower()) > 1]:
                raise KeyMistakeError(f"'{axis}' lists '{twice[0]}' twice. Remove one", "grid", axis)
        for value in self.grid.get(POSITION, ()) if self.positions_cm else ():
            if value.lower() not in self.positions_cm:
                message = f"position '{value}' is not in [positions_cm]. Add it there as [x, y]"
                raise KeyMistakeError(message, "grid", POSITION)
        if self.randomise and not self.task.simulation:
            message = "only the simulated rig can randomise. Remove this table, or set the task's simulation"
            raise KeyMistakeError(message, "randomise")
        for axis in self.plan.slow or ():
            self._require_axis(axis.lower(), "slow")
        for key in ("exclude", "hold_out_cells"):
            for pattern in getattr(self.plan, key):
                self._require_values(pattern, key)
        return self

    def _require_axis(self, axis: str, key: str) -> None:
        if axis not in self.grid:
            known = ", ".join(self.grid) or "none"
            raise KeyMistakeError(f"{key} names '{axis}', which is no axis. The axes: {known}", "plan", key)

    def _require_values(self, pattern: Axes, key: str) -> None:
        if not pattern:
            raise KeyMistakeError(f"{key} has an empty entry, which would match every cell", "plan", key)
        for axis, values in pattern.items():
            self._require_axis(axis, key)
            known = [value.lower() for value in self.grid[axis]]
            if strange := [value for value in values if value.lower() not in known]:
                message = f"{key} names {axis} '{strange[0]}', but the grid has: {', '.join(self.grid[axis])}"
                raise KeyMistakeError(message, "plan", key)

    @property
    def slow_axes(self) -> tuple[str, ...]:
        named = ("background", "lighting") if self.plan.slow is None else self.plan.slow
        return tuple(axis.lower() for axis in named if axis.lower() in self.grid)

    def task_in(self, cell: Mapping[str, str]) -> TaskSection:
        """Return the task as it is worded in one cell. Where the cell lacks an axis, its name is used."""
        if not self.task.placeholders:
            return self.task
        values = {axis: cell.get(axis, axis) for axis in self.grid}
        worded = {
            "instruction": fill(self.task.instruction, values),
            "steps": tuple(fill(step, values) for step in self.task.steps),
            "success": fill(self.task.success, values),
        }
        return self.task.model_copy(update=worded)

    @property
    def general_instruction(self) -> str:
        """The instruction of no cell in particular: `Lift the {object}` gives `Lift the object`.

        Campaigns that have the same one are of the same task, whether or not they use placeholders.
        """
        return self.task_in({}).instruction

    def require_no_typo(self) -> None:
        """Refuse a placeholder that is nearly the name of an axis. Only new wording is held to this."""
        for text in self._templates:
            if typo := likely_typo(text, self.grid):
                raise RefusedError(
                    f"In the campaign's task, {typo} To keep all braces as text, set "
                    "placeholders = false under [task]."
                )

    def placeholder_notes(self) -> list[str]:
        """Return a warning for each braced word of the task that names no axis, and so stays as it is."""
        words = dict.fromkeys(word for text in self._templates for word in unknown_words(text, self.grid))
        return [
            f"{{{word}}} names no axis of the grid, so every take will have it as text." for word in words
        ]

    @property
    def _templates(self) -> tuple[str, ...]:
        return (self.task.instruction, *self.task.steps, self.task.success) if self.task.placeholders else ()

    def nearest_values(self, values: dict[str, str]) -> dict[str, str] | None:
        """Express another campaign's cell on this grid's axes, or return None if this grid has no
        such cell.
        """
        here = {axis: values.get(axis, usual_value(axis)) for axis in self.grid}
        return here if all(value in self.grid[axis] for axis, value in here.items()) else None

    @property
    def scene_grid(self) -> SceneGrid:
        """The mark of each position, and the angle of each orientation, that has one."""
        marks = {name: self.cell({POSITION: name}).position_m for name in self.grid.get(POSITION, ())}
        yaws = {name: self.cell({ORIENTATION: name}).yaw_rad for name in self.grid.get(ORIENTATION, ())}
        return SceneGrid(
            {name: mark_m for name, mark_m in marks.items() if mark_m},
            {name: yaw_rad for name, yaw_rad in yaws.items() if yaw_rad is not None},
        )

    def cell(self, values: dict[str, str]) -> Cell:
        """Build the Cell for these axis values, with the position and yaw on the table that they
        stand for.
        """
        position_cm = self.positions_cm.get(values.get(POSITION, "").lower())
        angle = _DEGREES.fullmatch(values.get(ORIENTATION, ""))
        return Cell(
            values,
            position_m=(position_cm[0] / 100, position_cm[1] / 100) if position_cm else None,
            yaw_rad=math.radians(float(angle[1])) if angle else None,
        )
