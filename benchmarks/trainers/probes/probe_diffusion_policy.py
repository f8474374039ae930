"""Sends every sample through Diffusion Policy's dataset and normaliser, and trains it by our script."""

import json
import runpy
import sys
import tempfile
from pathlib import Path

import hydra
import numpy as np
import train_diffusion_policy as script
from tally import DATASET, LAST_EPISODE, PICTURE_ROW, ProbeTally

SMALL = """training.device=cpu training.num_epochs=1 training.max_train_steps=2 training.use_ema=false
policy.down_dims=[16,32] policy.num_inference_steps=2 logging.mode=disabled checkpoint.save_last_ckpt=false
checkpoint.topk.k=0 dataloader.batch_size=2 dataloader.num_workers=0 dataloader.persistent_workers=false
val_dataloader.num_workers=0 val_dataloader.persistent_workers=false training.freeze_encoder=true"""


def train():
    with tempfile.TemporaryDirectory() as output:
        sys.argv = [script.__file__, str(DATASET), output, *SMALL.split()]
        runpy.run_path(script.__file__, run_name="__main__")
        logged = map(json.loads, Path(output, "logs.json.txt").read_text().splitlines())
    losses = [each["train_loss"] for each in logged]
    assert losses and np.isfinite(losses).all()
    return "trained for a shortened epoch"


def main():
    also, tally = train(), ProbeTally()
    dataset = hydra.utils.instantiate(script.configure(str(DATASET), []).task.dataset)
    normalizer, buffer = dataset.get_normalizer(), dataset.replay_buffer
    for sample in map(dataset.__getitem__, range(len(dataset))):
        actions = normalizer["action"].normalize(sample["action"]).detach()
        returned = normalizer["action"].unnormalize(actions.clip(-1, 1)).detach()
        state = normalizer["state"].normalize(sample["obs"]["state"]).detach()
        tally.add(state, actions, returned, sample["action"].numpy())
    # Its samples begin no later than 8 rows before an episode's end, so the last states are added here.
    tally.add(
        normalizer["state"].normalize(buffer["state"][:]).detach(),
        actions,
        returned,
        sample["action"].numpy(),
    )
    row = buffer.episode_ends[LAST_EPISODE - 1] + PICTURE_ROW
    tally.pictures = {name: buffer[f"camera_{at}"][row] for at, name in enumerate(script.RECIPE["cameras"])}
    tally.finish(also)


if __name__ == "__main__":
    main()
