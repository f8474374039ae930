"""Composes the datasheet's sections on training, from a delivery's recipe."""

from collections.abc import Iterator

from goodtake.delivery.manifest import DeliveryManifest
from goodtake.delivery.order import Split
from goodtake.delivery.trainers.lerobot import POLICIES, policies_left_out
from goodtake.delivery.trainers.openpi import MODEL_WIDTH
from goodtake.delivery.trainers.recipe import RECIPE, Recipe
from goodtake.delivery.trainers.table import RECIPE_FOLDER, STACKS
from goodtake.delivery.training_commands import (
    LEROBOT_SCRIPT,
    TrainingCommand,
    extra_input_command,
    lerobot_commands,
    stack_commands,
    validation_command,
)
from goodtake.episodes.episode import ACTION, ENVIRONMENT, PROGRESS, SENSOR_PREFIX, STATE

type TrainingBlocks = Iterator[str | TrainingCommand]

_EXTRA_PREFIXES = ("signal.", SENSOR_PREFIX)
WHAT_WAS_RUN = {
    "lerobot 0.6.1: ACT, Diffusion Policy": "Every command, for a few steps with smaller models",
    "lerobot 0.6.1: SmolVLA, pi0": "lerobot's parsing of the commands, and its normaliser. No training step",
    "openpi 15a9616": "Its loader and transforms, but not its tokeniser. No training step",
    "GR00T N1.6": "A fork's loader and its processing of state and actions. No training step",
    "The original ACT, 742c753": "Its loader and training, for an epoch with a smaller model",
    "The original Diffusion Policy, 5ba07ac": "Its loader and training, for a few steps with a smaller model",
}
"""What goodtake's tests and `benchmarks/trainers` have run of each stack. Keep it true to them."""


def in_lerobot(manifest: DeliveryManifest, recipe: Recipe) -> TrainingBlocks:
    """Yield the section on training in lerobot."""
    for titles, why in policies_left_out(recipe):
        yield f"lerobot's {titles} cannot train on this dataset as it stands: {why}."
    if not recipe.lerobot.cameras:
        return
    yield (
        "Run these in this folder, with lerobot 0.6.1 and its extras dataset, training and the policy's. "
        "CHECKPOINT is the pretrained_model folder of a run on the same joints and cameras, such as on "
        "simulated data; from it, the learning rate is a tenth of the usual."
    )
    if recipe.lerobot.needs_floors:
        yield (
            "Some values barely move or have rare extremes, which lerobot-train would magnify. So the "
            f"commands run it through a script that normalises them by floors in {RECIPE_FOLDER}/{RECIPE}."
        )
    for policy, cameras in recipe.lerobot.cameras.items():
        if lost := [name for name in recipe.cameras if name not in cameras]:
            yield f"{POLICIES[policy].title} takes pictures of one size, so it lacks {', '.join(lost)}."
    yield from lerobot_commands(manifest, recipe)
    if Split.VALIDATION in manifest.splits:
        yield (
            "lerobot-train cannot read a second dataset. For the validation loss, start any of these "
            f"commands with {LEROBOT_SCRIPT} and add two options."
        )
        yield validation_command(manifest, recipe)
    yield from _extra_inputs(manifest, recipe)
    if PROGRESS in manifest.contents.columns and "pi0" in recipe.lerobot.cameras:
        yield (
            "To weight rows by their progress (RA-BC), add --sample_weighting.type=rabc for SmolVLA or pi0. "
            "lerobot's ACT and Diffusion Policy take no weights."
        )


def in_other_stacks(manifest: DeliveryManifest, recipe: Recipe) -> TrainingBlocks:
    """Yield the section on openpi, GR00T and the original ACT and Diffusion Policy."""
    yield (
        "Train in the stack's own folder and environment, with DELIVERY set to this folder's path. The "
        f"scripts in {RECIPE_FOLDER}/ take this dataset's widths, cameras and statistics from {RECIPE}."
    )
    unfit = {"lerobot"} | (set() if recipe.cameras else {"openpi", "groot", "act"})
    if (width := max(len(recipe.names[key]) for key in (STATE, ACTION))) > MODEL_WIDTH:
        unfit.add("openpi")
        yield f"openpi's pi0 takes {MODEL_WIDTH} values, so it cannot train on this robot's {width}."
    if "openpi" not in unfit:
        views = ", ".join(f"{camera} as {view}" for view, camera in recipe.openpi.views.items())
        yield (
            f"openpi sees {views}. It learns {sum(recipe.openpi.delta_mask)} of the "
            f"{len(recipe.names[ACTION])} actions relative to the state, and the rest as they are."
        )
        if lost := [name for name in recipe.cameras if name not in recipe.openpi.views.values()]:
            yield f"openpi has three views, so it lacks {', '.join(lost)}."
    if "act" not in unfit and (lost := [name for name in recipe.cameras if name not in recipe.act_cameras]):
        yield f"The original ACT takes pictures of one size, so it lacks {', '.join(lost)}."
    if any(each.subtasks or each.paraphrases for each in manifest.episodes):
        yield (
            "openpi and GR00T are prompted with each row's task. Set GOODTAKE_PROMPT to subtask or "
            "paraphrase to train on those labels, where the dataset has them."
        )
    for stack in STACKS.values():
        if stack.name not in unfit:
            yield from stack_commands(manifest, stack)


def _extra_inputs(manifest: DeliveryManifest, recipe: Recipe) -> TrainingBlocks:
    columns = manifest.contents.columns
    vectors = (key for key, shape in columns.items() if len(shape) == 1)
    # A line break in a name could end the card's block of code.
    extra = [key for key in vectors if key.startswith(_EXTRA_PREFIXES) and key.isprintable()]
    if ENVIRONMENT in recipe.names:
        yield f"ACT and Diffusion Policy also take {ENVIRONMENT} as an input, so the robot must supply it."
    elif extra:
        yield (
            f"No policy reads {', '.join(extra)}. ACT and Diffusion Policy take one more input, "
            f"{ENVIRONMENT}. To give them such a column, rename it in a copy. The robot must then supply it."
        )
        yield extra_input_command(manifest, recipe, "signal.torque" if "signal.torque" in extra else extra[0])
