"""Generates a dataset's recipe, and writes it into a folder with the scripts that read it."""

from importlib import resources
from pathlib import Path

from goodtake.base.progress import Progress
from goodtake.datasets.formats.reader import DatasetReader
from goodtake.delivery.manifest import DeliveryManifest
from goodtake.delivery.trainers.groot import groot_recipe
from goodtake.delivery.trainers.lerobot import lerobot_recipe
from goodtake.delivery.trainers.openpi import openpi_recipe
from goodtake.delivery.trainers.pipeline import floors_for
from goodtake.delivery.trainers.recipe import RECIPE, Recipe
from goodtake.delivery.trainers.table import RECIPE_FOLDER, STACKS
from goodtake.delivery.trainers.training_set import TrainingRows, UntrainableError
from goodtake.episodes.episode import ACTION


def add_recipe(
    folder: Path, manifest: DeliveryManifest, training_set: DatasetReader, progress: Progress
) -> Recipe | None:
    """Write the recipe of a delivery's training set into it. One that no policy can train on gets none."""
    try:
        data = TrainingRows(training_set, progress, manifest.values.get(ACTION, ()))
        recipe = generate_recipe(data, manifest.slug)
    except UntrainableError:
        return None
    write_recipe(folder / RECIPE_FOLDER, recipe)
    return recipe


def generate_recipe(data: TrainingRows, name: str) -> Recipe:
    """Return the recipe for every stack. `name` must be safe in a path and a repository's id."""
    floors = {key: floors_for(moments, data.noise[key]) for key, moments in data.moments.items()}
    return Recipe(
        name=name,
        names=data.names,
        floors=floors,
        cameras=data.cameras,
        has_depth=bool(data.depth_cameras),
        lerobot=lerobot_recipe(data, floors),
        openpi=openpi_recipe(data),
        groot=groot_recipe(data),
        act_cameras=data.same_size_cameras,
    )


def write_recipe(folder: Path, recipe: Recipe) -> None:
    """Write `recipe.json` and each stack's script into a folder."""
    folder.mkdir(exist_ok=True)
    (folder / RECIPE).write_text(recipe.model_dump_json(indent=1), encoding="utf-8")
    for stack in STACKS.values():
        (folder / stack.script).write_bytes(
            (resources.files(__package__) / "scripts" / stack.script).read_bytes()
        )
