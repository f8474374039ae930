"""Builds the shell commands that train on an exported dataset, from its recipe.

They are printed in the dataset's datasheet. Those for lerobot run from its folder and write next to it. The
others run from the stack's own folder, with DELIVERY set to the dataset's.
"""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from goodtake.delivery.manifest import DeliveryManifest
from goodtake.delivery.order import Split
from goodtake.delivery.trainers.lerobot import POLICIES
from goodtake.delivery.trainers.recipe import LeRobotPolicy, Recipe
from goodtake.delivery.trainers.table import RECIPE_FOLDER, STACKS, Stack
from goodtake.episodes.episode import ENVIRONMENT, STATE

LEROBOT_SCRIPT = f"python {RECIPE_FOLDER}/{STACKS['lerobot'].script}"
_FROZEN_STEPS = 5000
_VALIDATION_EVERY_STEPS = 2000
# The rates are a tenth of lerobot 0.6.1's own. ACT's batch norm is always frozen, so a rate of 0 is enough.
_FROZEN = {
    "act": "--policy.optimizer_lr=1e-6 --policy.optimizer_lr_backbone=0",
    "diffusion": "--policy.optimizer_lr=1e-5 --freeze-vision",
    "smolvla": "--policy.freeze_vision_encoder=true --policy.train_expert_only=true",
    "pi0": "--policy.freeze_vision_encoder=true --policy.gradient_checkpointing=true",
}
_THAWED = {
    "act": "--policy.optimizer_lr=1e-6 --policy.optimizer_lr_backbone=1e-6",
    "diffusion": "--policy.optimizer_lr=1e-5",
    "smolvla": "--policy.freeze_vision_encoder=false --policy.train_expert_only=false "
    "--policy.optimizer_lr=1e-5",
    "pi0": "--policy.freeze_vision_encoder=false",
}


@dataclass(frozen=True)
class TrainingCommand:
    """A shell command in the datasheet, with its heading."""

    title: str
    text: str


def conversion(
    manifest: DeliveryManifest, stack: Stack, split: Split = Split.TRAIN
) -> tuple[str | None, str]:
    """Return the command that converts a split for a stack, if it needs one, and the folder to train on."""
    path, format = manifest.splits[split].path, manifest.order.format
    if stack.format == format or (stack.format, format) == ("lerobot-v2.1", "groot"):
        return None, path
    copy = f"../{manifest.slug}-{stack.format}" + f"-{split}" * (split is not Split.TRAIN)
    return f"goodtake convert {path} {copy} --to {stack.format}", copy


def lerobot_commands(manifest: DeliveryManifest, recipe: Recipe) -> Iterator[TrainingCommand]:
    """Yield the commands that train each policy afresh, and that fine-tune it in two stages."""
    convert, root = conversion(manifest, STACKS["lerobot"])
    if convert:
        yield TrainingCommand("First convert it, since lerobot 0.6.1 reads only v3.0", convert)
    for policy in recipe.lerobot.cameras:
        traits, output = POLICIES[policy], f"../{recipe.name}-{policy}"
        if traits.checkpoint:
            start = [*_new_policy(recipe, policy), f"--policy.pretrained_path={traits.checkpoint}"]
        else:
            start = ['--policy.path="$CHECKPOINT" --policy.push_to_hub=false']
            yield TrainingCommand(traits.title, _train(recipe, root, output, *_new_policy(recipe, policy)))
        yield TrainingCommand(
            f"{traits.title}, from {traits.checkpoint or 'CHECKPOINT'}, first with its vision frozen",
            _train(recipe, root, f"{output}-frozen", *start, f"{_FROZEN[policy]} --steps={_FROZEN_STEPS}"),
        )
        frozen = f"--policy.path={output}-frozen/checkpoints/last/pretrained_model --policy.push_to_hub=false"
        yield TrainingCommand(
            f"{traits.title}, then as a whole",
            _train(recipe, root, f"{output}-tuned", frozen, _THAWED[policy]),
        )


def validation_command(manifest: DeliveryManifest, recipe: Recipe) -> TrainingCommand:
    """Return the command that trains ACT and reports its loss on the validation split."""
    root = conversion(manifest, STACKS["lerobot"])[1]
    convert, validation = conversion(manifest, STACKS["lerobot"], Split.VALIDATION)
    options = f"--validation={validation} --eval_steps={_VALIDATION_EVERY_STEPS}"
    train = _train(recipe, root, f"../{recipe.name}-act-validated", *_new_policy(recipe, "act"), options)
    return TrainingCommand("ACT, with the validation loss", "\n".join(filter(None, (convert, train))))


def extra_input_command(manifest: DeliveryManifest, recipe: Recipe, column: str) -> TrainingCommand:
    """Return the commands that train ACT on a copy in which a column is its further input."""
    copy, [width] = f"../{recipe.name}-extra-input", manifest.contents.columns[column]
    rename = shlex.quote(f"{column}={ENVIRONMENT}")
    wider = recipe.model_copy(update={"names": {**recipe.names, ENVIRONMENT: [""] * width}})
    script = f"python {copy}-trainers/{STACKS['lerobot'].script}"  # With floors for the new input too.
    commands = (
        f"goodtake convert {manifest.splits[Split.TRAIN].path} {copy} --rename {rename}",
        f"goodtake verify {copy} --for lerobot --skip-lerobot --write-recipe {copy}-trainers",
        _train(wider, copy, f"{copy}-act", *_new_policy(wider, "act"), program=script),
    )
    return TrainingCommand("ACT, with one more input", "\n".join(commands))


def stack_commands(manifest: DeliveryManifest, stack: Stack) -> Iterator[TrainingCommand]:
    """Yield the commands for a stack other than lerobot."""
    name, (convert, root) = manifest.slug, conversion(manifest, stack)
    script, dataset = f'"$DELIVERY/{RECIPE_FOLDER}/{stack.script}"', f'"$DELIVERY/{root}"'
    if convert:
        yield TrainingCommand(f"A copy for {stack.title}, made in this folder", convert)
    match stack.name:
        case "openpi":
            start = f"uv run {script} {dataset} scripts/train.py"
            yield TrainingCommand(
                "pi0 in openpi, first with its vision frozen",
                _lines(start, f"{name}-frozen --exp-name=first --num-train-steps={_FROZEN_STEPS}"),
            )
            weights = f"checkpoints/{name}-frozen/first/{_FROZEN_STEPS - 1}/params"
            yield TrainingCommand(
                "pi0 in openpi, then as a whole",
                _lines(start, f"{name} --exp-name=first --weight-loader.params-path={weights}"),
            )
        case "groot":
            yield TrainingCommand(
                "GR00T, whose vision stays frozen unless you add --tune-visual",
                _lines(
                    "python gr00t/experiment/launch_finetune.py --base-model-path nvidia/GR00T-N1.6-3B",
                    f"--dataset-path {dataset} --embodiment-tag NEW_EMBODIMENT",
                    f"--modality-config-path {script} --output-dir outputs/{name}",
                ),
            )
        case "act":
            yield TrainingCommand(
                "The original ACT",
                _lines(
                    f"python {script} {dataset} --ckpt_dir outputs/{name}",
                    "--policy_class ACT --kl_weight 10 --chunk_size 100 --hidden_dim 512",
                    "--dim_feedforward 3200 --batch_size 8 --num_epochs 2000 --lr 1e-5 --seed 0",
                ),
            )
        case "diffusion-policy":
            yield TrainingCommand(
                "The original Diffusion Policy", f"python {script} {dataset} outputs/{name}"
            )


def _train(recipe: Recipe, root: str, output: str, *options: str, program: str | None = None) -> str:
    own_options = any("--freeze-vision" in each or each.startswith("--validation") for each in options)
    program = program or (LEROBOT_SCRIPT if recipe.lerobot.needs_floors or own_options else "lerobot-train")
    start = f"{program} --dataset.repo_id=local/{recipe.name} --dataset.root={root}"
    return _lines(start, *options, f"--output_dir={output}")


def _new_policy(recipe: Recipe, policy: LeRobotPolicy) -> list[str]:
    """Return the options that make a policy, with only the inputs that it can take."""
    options, traits = [f"--policy.type={policy} --policy.push_to_hub=false"], POLICIES[policy]
    kinds = {STATE: "STATE"}
    if ENVIRONMENT in recipe.names and not traits.checkpoint:
        kinds[ENVIRONMENT] = "ENV"  # lerobot would not normalise it unless told to.
        modes = {"VISUAL": "MEAN_STD"} | dict.fromkeys(("STATE", "ENV", "ACTION"), traits.mode)
        options.append(f"--policy.normalization_mapping={shlex.quote(json.dumps(modes))}")
    cameras = [recipe.cameras[name] for name in recipe.lerobot.cameras[policy]]
    if recipe.has_depth or len(cameras) < len(recipe.cameras):
        features = {key: {"type": kind, "shape": [len(recipe.names[key])]} for key, kind in kinds.items()}
        features |= {each.key: {"type": "VISUAL", "shape": [3, each.height, each.width]} for each in cameras}
        options.append(f"--policy.input_features={shlex.quote(json.dumps(features))}")
    return options


def _lines(*parts: str) -> str:
    return " \\\n  ".join(parts)
