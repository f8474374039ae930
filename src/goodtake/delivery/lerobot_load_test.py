"""Tests that the real lerobot, where it is installed, can load a delivery.

That happens in a process of its own, which runs this module: the Hub's client reads its offline switch once,
on import, and a missing file would otherwise make lerobot fetch a stranger's dataset of the same name.
"""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from goodtake.base.garbage_collection import collect_garbage_seldom
from goodtake.delivery.manifest import DeliveryManifest

_EPISODES_READ = 25
_CANNOT_IMPORT = 3


@dataclass(frozen=True)
class LoadTestResult:
    """The outcome of loading a delivery with lerobot. Exactly one field is set."""

    loaded_by: str | None = None
    problem: str | None = None
    not_tried: str | None = None


def try_lerobot(path: Path, manifest: DeliveryManifest) -> LoadTestResult:
    """Load every split of a delivery with lerobot, offline, in a subprocess."""
    try:
        lerobot = f"lerobot {metadata.version('lerobot')}"
    except metadata.PackageNotFoundError:
        return LoadTestResult(not_tried="Not loaded with lerobot, which is not installed here.")
    if manifest.order.format != "lerobot-v3":
        return LoadTestResult(
            not_tried=f"Not loaded with {lerobot}, which does not read {manifest.order.format}."
        )
    splits = {
        str(path / record.path): [episode.frames for episode in manifest.episodes if episode.split is split]
        for split, record in manifest.splits.items()
    }
    with tempfile.TemporaryDirectory() as cache:
        offline = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_DATASETS_CACHE": cache}
        run = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=json.dumps(splits),
            env={**os.environ, **offline},
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    if run.returncode == 0:
        return LoadTestResult(loaded_by=lerobot)
    cause = (run.stdout.strip().splitlines() or [f"it ended with status {run.returncode}"])[-1]
    if run.returncode == _CANNOT_IMPORT:
        return LoadTestResult(
            not_tried=f"Not loaded with {lerobot}, whose dataset reader does not start: {cause}"
        )
    return LoadTestResult(problem=f"{lerobot} cannot load it: {cause}")


def _main(splits: dict[str, list[int]]) -> int:
    """Read the first and last row of episodes spread over each split, pictures included."""
    status = _CANNOT_IMPORT
    try:
        from lerobot.datasets.lerobot_dataset import CODEBASE_VERSION, LeRobotDataset

        if CODEBASE_VERSION != "v3.0":
            raise ValueError(f"it reads {CODEBASE_VERSION}")
        status = 1
        for root, lengths in splits.items():
            dataset = LeRobotDataset("local/delivery", root=root)
            if (dataset.num_episodes, len(dataset)) != (len(lengths), sum(lengths)):
                raise ValueError(
                    f"it finds {dataset.num_episodes} episodes and {len(dataset)} rows in {root}"
                )
            for index in {*range(0, len(lengths), -(-len(lengths) // _EPISODES_READ)), len(lengths) - 1}:
                for frame in (0, lengths[index] - 1):
                    row = dataset[sum(lengths[:index]) + frame]
                    if (int(row["episode_index"]), int(row["frame_index"])) != (index, frame):
                        raise ValueError(f"it gives another row for frame {frame} of episode {index}")
    except Exception as error:
        print(" ".join(f"{type(error).__name__}: {error}".split())[:400])
        return status
    return 0


if __name__ == "__main__":
    collect_garbage_seldom()
    sys.exit(_main(json.load(sys.stdin)))
