"""The schema of `trainers/recipe.json`, which configures every training stack for one dataset.

The scripts beside it are the same in every delivery and read it as data. So no name becomes code, and
`goodtake verify --for` can test a recipe without running anything from the delivery.
"""

import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt, ValidationError

from goodtake.base.errors import DamagedError, require_version
from goodtake.datasets.formats import limits

RECIPE = "recipe.json"
FORMAT_VERSION = 1
_MOST_BYTES = 2**22

type Horizon = Annotated[int, Field(ge=1, le=500)]
type LeRobotPolicy = Literal["act", "diffusion", "smolvla", "pi0"]
type OpenPiView = Literal["base_0_rgb", "left_wrist_0_rgb", "right_wrist_0_rgb"]


class ScaleFloors(BaseModel):
    """The least spread by which each value of a column may be normalised."""

    std: list[FiniteFloat]
    range: list[FiniteFloat]


class RecipeCamera(BaseModel):
    """A colour camera, with its key in LeRobot's formats and the name of its array in ALOHA's."""

    key: str
    array: str
    width: int
    height: int


class LeRobotRecipe(BaseModel):
    """What lerobot's policies need."""

    cameras: dict[LeRobotPolicy, list[str]]
    """The cameras of each policy that can train on the dataset."""
    left_out: dict[LeRobotPolicy, str]
    """Why each of the others cannot."""
    needs_floors: bool
    """True if a value barely moves, so that the commands use the script in place of `lerobot-train`."""


class MeanAndStd(BaseModel):
    """The statistics by which a column is normalised."""

    mean: list[FiniteFloat]
    std: list[FiniteFloat]


class OpenPiRecipe(BaseModel):
    """What openpi's pi0 needs."""

    views: dict[OpenPiView, str]
    """The camera in each of the model's views."""
    action_width: NonNegativeInt
    """How many of the model's outputs go to the robot."""
    delta_mask: list[bool]
    """Which actions are learnt relative to the state's value at the same place."""
    horizon: Horizon
    state: MeanAndStd
    actions: MeanAndStd
    """The statistics of chunks of actions, after `delta_mask` has been applied."""


class GrootGroup(BaseModel):
    """A group of `modality.json`: a slice of the state or the actions."""

    start: NonNegativeInt
    end: NonNegativeInt
    is_relative: bool = False
    """True for actions that are learnt relative to the state's group of the same name."""


class GrootRecipe(BaseModel):
    """What GR00T needs for a new embodiment."""

    state: dict[str, GrootGroup]
    action: dict[str, GrootGroup]
    video: dict[str, str]
    """The camera of each video key."""
    horizon: Horizon


class Recipe(BaseModel):
    """The whole of `recipe.json`."""

    format_version: int = FORMAT_VERSION
    name: str
    """A name for the dataset that is safe in a path, a command and a repository's id."""
    names: dict[str, list[str]]
    """The names of the values of each column that a policy reads."""
    floors: dict[str, ScaleFloors]
    cameras: dict[str, RecipeCamera]
    has_depth: bool
    lerobot: LeRobotRecipe
    openpi: OpenPiRecipe
    groot: GrootRecipe
    act_cameras: list[str]


def read_recipe(folder: Path) -> Recipe:
    """Parse the recipe in a folder, and refuse one that is damaged or from a later goodtake."""
    path = folder / RECIPE
    if not path.is_file():
        raise DamagedError(f"{folder} has no {RECIPE}. Give the folder `trainers` of a delivery.")
    limits.require_at_most(_MOST_BYTES, path.stat().st_size, "bytes", path)
    try:
        content = json.loads(path.read_bytes())
        require_version(content["format_version"], FORMAT_VERSION, path)
        return Recipe.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise DamagedError(f"{path} is no recipe: {where}: {first['msg']}. Correct it.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise DamagedError(f"{path} is no recipe: it is not JSON with a format_version.") from error
