"""Tests a dataset and its recipe against one training stack, for `goodtake verify --for`."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from goodtake.delivery.trainers.groot import DEFAULT_WIDTH
from goodtake.delivery.trainers.lerobot import policies_left_out, with_own_normaliser
from goodtake.delivery.trainers.recipe import Recipe
from goodtake.delivery.trainers.round_trip import RoundTripResult, round_trips
from goodtake.delivery.trainers.table import Stack
from goodtake.delivery.trainers.training_set import TrainingRows
from goodtake.episodes.episode import ACTION, STATE


@dataclass(frozen=True)
class StackCheck:
    """Whether a stack can train on a dataset without losing anything. It can if `problems` is empty."""

    stack: Stack
    problems: list[str]
    notes: list[str] = field(default_factory=list)
    trips: list[RoundTripResult] = field(default_factory=list)
    own_code: str | None = None
    """Which of the stack's own code ran. None if only goodtake's model of it did."""
    episodes: int = 0
    frames: int = 0
    recipe_folder: Path | None = None
    """Where the recipe was read. None if the stack had its defaults."""

    def as_json(self) -> dict[str, Any]:
        """Return the result as `goodtake verify --for --json` prints it under `for`."""
        return {
            "stack": self.stack.name,
            "recipe": self.recipe_folder and str(self.recipe_folder),
            "own_code": self.own_code,
            "policies": [asdict(trip) for trip in self.trips],
        }


def check_stack(data: TrainingRows, stack: Stack, recipe: Recipe | None, *, with_lerobot: bool) -> StackCheck:
    """Send a dataset through a stack as a recipe configures it, or else with the stack's own defaults."""
    if recipe and (mismatches := list(_mismatches(data, recipe))):
        return StackCheck(stack, [f"The recipe is not this dataset's: {each}." for each in mismatches])
    pipelines = resolve_name(f"{__package__}.{stack.pipelines}")(data, recipe)
    if stack.name == "lerobot" and with_lerobot:
        pipelines = with_own_normaliser(pipelines)
    trips, policies = round_trips(data, pipelines), dict[str, list[str]]()
    for trip in trips:
        for problem in trip.problems:
            policies.setdefault(problem, []).append(trip.policy)
    problems = [
        problem if len(names) == len(trips) else f"{problem} (For {', '.join(names)}.)"
        for problem, names in policies.items()
    ]
    notes, size = list(_notes(data, stack, recipe)), (len(data.lengths), sum(data.lengths))
    return StackCheck(stack, problems, notes, trips, pipelines[0].own_code, *size)


def _mismatches(data: TrainingRows, recipe: Recipe) -> Iterator[str]:
    for key in dict.fromkeys((*data.names, *recipe.names)):
        if recipe.names.get(key) != data.names.get(key):
            yield f"it names other values of {key}"
    yield from (f"it has no floors for {key}" for key in data.names if key not in recipe.floors)
    lists = [(key, each) for key, floors in recipe.floors.items() for each in (floors.std, floors.range)]
    for key, stats in ((STATE, recipe.openpi.state), (ACTION, recipe.openpi.actions)):
        lists += [(key, stats.mean), (key, stats.std)]
    for key in dict.fromkeys(key for key, each in lists if len(each) != len(data.names.get(key, ()))):
        yield f"its statistics of {key} have another width"
    used = [
        *recipe.cameras,
        *recipe.act_cameras,
        *recipe.openpi.views.values(),
        *(name for names in recipe.lerobot.cameras.values() for name in names),
    ]
    for name in dict.fromkeys(used):
        if name not in data.cameras or recipe.cameras.get(name) != data.cameras[name]:
            yield f"its camera {name} is missing, or has another key or size"


def _notes(data: TrainingRows, stack: Stack, recipe: Recipe | None) -> Iterator[str]:
    is_groot = data.dataset.format.startswith("lerobot-v2") and data.dataset.conventions.modality
    if stack.format not in (data.dataset.format, is_groot and "groot"):
        yield (
            f"These rows were tested as they will be after `goodtake convert --to {stack.format}`, since "
            f"{stack.title} does not read them as they are."
        )
    if stack.name == "groot" and (width := max(data.width(STATE), data.width(ACTION))) > DEFAULT_WIDTH:
        yield (
            f"This robot has {width} values, and GR00T's code takes {DEFAULT_WIDTH} by default. Check your "
            "checkpoint's max_state_dim and max_action_dim."
        )
    if data.depth_cameras:
        yield f"No policy here takes depth, so these cameras are left out: {', '.join(data.depth_cameras)}."
    if recipe and stack.name == "lerobot" and recipe.lerobot.cameras:
        yield from (f"The recipe leaves out {titles}: {why}." for titles, why in policies_left_out(recipe))
