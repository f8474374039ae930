"""Trains ACT on a delivery with its datasheet's command, with a model that is small enough for a CPU."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from goodtake.base.errors import GoodtakeError
from goodtake.base.progress import Progress
from goodtake.delivery.training_commands import LEROBOT_SCRIPT

_SMALL_ACT = (
    "--policy.dim_model=256 --policy.dim_feedforward=512 --policy.n_encoder_layers=3 --policy.use_vae=false "
    "--policy.dropout=0 --policy.pre_norm=true --policy.chunk_size=45 --policy.n_action_steps=30 "
    "--policy.use_amp=true"
)
# lerobot's constant rate of 1e-5 is meant for 100,000 steps.
_SHORT_SCHEDULE = (
    "--use_policy_training_preset=false --optimizer.type=adamw --optimizer.lr=5e-4 "
    "--optimizer.weight_decay=1e-4 --optimizer.grad_clip_norm=1 "
    "--scheduler.type=cosine_annealing_with_warmup --scheduler.num_warmup_steps=200"
)
_LOGGED_LOSS = re.compile(r"step:\S+ smpl:.* loss:(\S+)")
_TORCHVISION_WEIGHTS = "hub/checkpoints/resnet18-f37072fd.pth"


@dataclass(frozen=True)
class Schedule:
    steps: int
    save_every: int
    log_every: int
    batch: int
    is_pretrained: bool
    """Whether the ResNet starts from ImageNet's weights, as lerobot's does by default."""


def datasheet_command(delivery: Path) -> list[str]:
    """Return the datasheet's command for ACT, started through the delivery's script, which reads faster."""
    block = re.search(r"^ACT:\s+```sh\n(.*?)\n```", (delivery / "README.md").read_text(), re.M | re.S)[1]
    options = [word for word in shlex.split(block.replace("\\\n", " ")) if word.startswith("--")]
    return [sys.executable, *LEROBOT_SCRIPT.split()[1:], *options]


def checkpoints(delivery: Path) -> dict[int, Path]:
    """Return the whole checkpoints so far, by their step. lerobot links `last` once one is complete."""
    folder = _output_folder(delivery) / "checkpoints"
    last = int((folder / "last").resolve().name) if (folder / "last").exists() else 0
    steps = {int(path.name): path / "pretrained_model" for path in folder.glob("[0-9]*")}
    return {step: steps[step] for step in sorted(steps) if step <= last}


def train(delivery: Path, schedule: Schedule, log: Path, progress: Progress) -> None:
    """Train to the schedule's last step, from the latest checkpoint. lerobot takes a GPU if it finds one."""
    saved, command = checkpoints(delivery), datasheet_command(delivery)
    if (step := max(saved, default=0)) >= schedule.steps:
        return
    if saved:
        command = [*command[:2], f"--config_path={saved[step] / 'train_config.json'}", "--resume=true"]
    else:
        shutil.rmtree(_output_folder(delivery), ignore_errors=True)  # lerobot refuses a folder that exists.
        command += _shrinking_options(schedule)
    environment = {**os.environ, "TORCH_HOME": str(log.parent / "torch")}
    if schedule.is_pretrained:
        _fetch_imagenet_weights(log.parent / "torch" / _TORCHVISION_WEIGHTS)
    with (
        log.open("a", buffering=1) as lines,
        subprocess.Popen(
            command, cwd=delivery, env=environment, stderr=subprocess.PIPE, text=True
        ) as trainer,
    ):
        print(shlex.join(command), file=lines)
        try:
            for line in trainer.stderr:
                lines.write(line)
                if _LOGGED_LOSS.search(line):
                    progress("Training", step := step + schedule.log_every, schedule.steps)
        except BaseException:
            trainer.terminate()
            raise
    if trainer.returncode:
        raise GoodtakeError(f"lerobot stopped with status {trainer.returncode}. The end of {log} says why.")


def losses(log: Path) -> dict[int, float]:
    """Return the mean training loss that was last logged before each checkpoint, by the checkpoint's step."""
    found, loss = {}, float("nan")
    for line in log.read_text().splitlines():
        if logged := _LOGGED_LOSS.search(line):
            loss = float(logged[1])
        elif saved := re.search(r"Checkpoint policy after step (\d+)", line):
            found[int(saved[1])] = loss
    return found


def _output_folder(delivery: Path) -> Path:
    [option] = (word for word in datasheet_command(delivery) if word.startswith("--output_dir="))
    return (delivery / option.partition("=")[2]).resolve()


def _shrinking_options(schedule: Schedule) -> list[str]:
    return [
        *f"{_SMALL_ACT} {_SHORT_SCHEDULE}".split(),
        *["--policy.pretrained_backbone_weights=null"] * (not schedule.is_pretrained),
        f"--steps={schedule.steps}",
        f"--batch_size={schedule.batch}",
        f"--save_freq={schedule.save_every}",
        f"--log_freq={schedule.log_every}",
        f"--num_workers={os.cpu_count() // 4}",
    ]


def _fetch_imagenet_weights(path: Path) -> None:
    """Put torchvision's ResNet-18 weights where it looks for them, from the Hugging Face Hub's copy."""
    if path.exists():
        return
    import torch
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(load_file(hf_hub_download("timm/resnet18.tv_in1k", "model.safetensors")), path.with_suffix(""))
    path.with_suffix("").rename(path)
