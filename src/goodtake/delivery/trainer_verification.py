"""Verifies a delivery, or any dataset, for one training stack: `goodtake verify --for`."""

from dataclasses import replace
from pathlib import Path

from goodtake.base.atomic_writes import require_vacant, staged_folder
from goodtake.base.progress import Progress, no_progress
from goodtake.base.slugs import slug_of
from goodtake.datasets.formats.folder import DatasetFolder
from goodtake.datasets.formats.registry import open_dataset
from goodtake.delivery.manifest import DeliveryManifest
from goodtake.delivery.order import Split
from goodtake.delivery.trainers.recipe import RECIPE, read_recipe
from goodtake.delivery.trainers.recipe_folder import generate_recipe, write_recipe
from goodtake.delivery.trainers.stack_check import StackCheck, check_stack
from goodtake.delivery.trainers.table import RECIPE_FOLDER, STACKS
from goodtake.delivery.trainers.training_set import TrainingRows, UntrainableError
from goodtake.episodes.episode import ACTION


def verify_for(
    path: Path,
    manifest: DeliveryManifest | None,
    stack_name: str,
    progress: Progress = no_progress,
    *,
    recipe_folder: Path | None = None,
    new_recipe_folder: Path | None = None,
    with_lerobot: bool = True,
) -> StackCheck:
    """Test a stack on a whole delivery's training set, or with no manifest on the dataset at `path`.

    The recipe is the one in `recipe_folder`, or one that is generated into `new_recipe_folder`, or else the
    delivery's own. Without any, the stack has its defaults. Only `recipe.json` is read, and no script is run.
    """
    stack = STACKS[stack_name]
    if new_recipe_folder:
        require_vacant(new_recipe_folder)
    dataset = open_dataset(DatasetFolder(path).file(manifest.splits[Split.TRAIN].path) if manifest else path)
    try:
        data = TrainingRows(dataset, progress, manifest.values.get(ACTION, ()) if manifest else ())
        if new_recipe_folder:
            name = manifest.slug if manifest else slug_of(path.resolve().name)
            with staged_folder(new_recipe_folder) as staged:
                write_recipe(staged, generate_recipe(data, name))
        own = path / RECIPE_FOLDER if manifest and f"{RECIPE_FOLDER}/{RECIPE}" in manifest.sha256 else None
        folder = new_recipe_folder or recipe_folder or own
        recipe = read_recipe(folder) if folder else None
        return replace(check_stack(data, stack, recipe, with_lerobot=with_lerobot), recipe_folder=folder)
    except UntrainableError as error:
        return StackCheck(stack, [f"Refused: {error}."])
