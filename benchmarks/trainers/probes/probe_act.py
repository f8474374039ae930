"""Sends every row through the original ACT's loader, and trains it for an epoch with the shipped script."""

import runpy
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import h5py
import numpy as np
import torch
import train_act
from tally import DATASET, LAST_EPISODE, PICTURE_ROW, ProbeTally

SMALL = (
    "--policy_class ACT --kl_weight 10 --chunk_size 10 --hidden_dim 32 --dim_feedforward 32 --batch_size 2"
)


def train():
    """ACT assumes a GPU and downloads its ResNet, and here does neither."""
    with (
        tempfile.TemporaryDirectory() as output,
        patch.object(torch.Tensor, "cuda", lambda self: self),
        patch.object(torch.nn.Module, "cuda", lambda self: self),
        patch("detr.models.backbone.is_main_process", lambda: False),
    ):
        sys.argv = [train_act.__file__, str(DATASET), "--ckpt_dir", output]
        sys.argv += f"{SMALL} --num_epochs 1 --lr 1e-5 --seed 0".split()
        runpy.run_path(train_act.__file__, run_name="__main__")
        weights = torch.load(Path(output, "policy_last.ckpt"), weights_only=True)
    assert all(each.isfinite().all() for each in weights.values())
    return f"trained an epoch, with {len(weights['model.action_head.bias'])} outputs"


def main():
    import constants
    import utils

    also, tally = train(), ProbeTally()
    task = constants.SIM_TASK_CONFIGS[train_act.TASK]
    stats = utils.get_norm_stats(DATASET, task["num_episodes"])
    episodes = utils.EpisodicDataset(range(task["num_episodes"]), DATASET, task["camera_names"], stats)
    for index in range(len(episodes)):
        with h5py.File(DATASET / f"episode_{index}.hdf5") as file:
            original, own_rows = file["action"][()], int((~file["is_pad"][()]).sum())
        for row in range(own_rows):
            with patch.object(np.random, "choice", lambda _, row=row: row):
                pictures, state, actions, _ = episodes[index]
            first = row if episodes.is_sim else max(row - 1, 0)
            actions = actions.numpy()[: own_rows - first]
            assert actions.dtype == np.float32
            tally.add(
                state, actions, actions * stats["action_std"] + stats["action_mean"], original[first:own_rows]
            )
            if (index, row) == (LAST_EPISODE, PICTURE_ROW):
                tally.pictures = dict(
                    zip(train_act.RECIPE["act_cameras"], 255 * pictures.movedim(1, -1), strict=True)
                )
    tally.finish(also)


if __name__ == "__main__":
    main()
