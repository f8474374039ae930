"""Runs lerobot-train (0.6.1) with what it has no option for. It needs lerobot, and not goodtake.

    python train_lerobot.py [--validation=FOLDER] [--freeze-vision] OPTIONS OF lerobot-train

A value that barely moves is normalised by the floor in recipe.json, so that its noise is not magnified. The
checkpoint keeps those statistics. --validation reports the loss on another dataset every --eval_steps.
--freeze-vision keeps the visual backbone of ACT or Diffusion Policy as it is.
Chunks of actions and states are read from memory, which takes a fraction of lerobot's time.
"""

import argparse
import copy
import json
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from lerobot.configs.train import TrainPipelineConfig
from lerobot.datasets.dataset_reader import DatasetReader
from lerobot.datasets.factory import make_dataset, make_train_eval_datasets
from lerobot.policies.factory import make_policy
from lerobot.scripts import lerobot_train
from lerobot.utils.constants import ACTION, OBS_STATE

RECIPE = json.loads(Path(__file__).with_name("recipe.json").read_text(encoding="utf-8"))


def apply_floors(stats):
    for key, floors in RECIPE["floors"].items():
        own = stats[key]
        widening = np.maximum(floors["range"] - (own["max"] - own["min"]), 0) / 2
        own["min"], own["max"] = own["min"] - widening, own["max"] + widening
        own["std"] = np.maximum(own["std"], floors["std"])


def chunks_from_memory(reader, rows_by_key, read_from_table=DatasetReader._query_hf_dataset):
    """Gives what lerobot's own lookup gives. That one decodes every column of every row of a chunk."""
    columns, chunks = vars(reader).setdefault("columns_in_memory", {}), {}
    for key, rows in rows_by_key.items():
        if key not in (ACTION, OBS_STATE):
            chunks |= read_from_table(reader, {key: rows})
            continue
        if key not in columns:
            columns[key] = torch.tensor(reader.hf_dataset.select_columns(key).with_format("numpy")[:][key])
        if reader._absolute_to_relative_idx is not None:
            rows = [reader._absolute_to_relative_idx[row] for row in rows]
        chunks[key] = columns[key][rows]
    return chunks


# Not in main(), since the data loader's worker processes only import this file.
DatasetReader._query_hf_dataset = chunks_from_memory


def freeze_vision(policy):
    backbones = [module for name, module in policy.named_modules() if name.endswith(".backbone")]
    if not backbones:
        sys.exit("This policy has no ResNet. SmolVLA and pi0 take --policy.freeze_vision_encoder=true.")
    for backbone in backbones:
        backbone.requires_grad_(False)
        # In training mode, batch norm would go on updating its statistics.
        backbone.register_forward_pre_hook(lambda module, _: module.eval() and None)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--validation", metavar="FOLDER")
    parser.add_argument("--freeze-vision", action="store_true")
    options, sys.argv[1:] = parser.parse_known_args()
    validate = TrainPipelineConfig.validate

    def validate_config(config):
        # lerobot refuses eval_steps unless it splits the training set itself.
        with patch.object(config, "eval_steps", 0 if options.validation else config.eval_steps):
            validate(config)

    def make_datasets(config):
        training, validation = make_train_eval_datasets(config)
        apply_floors(training.meta.stats)
        if options.validation:
            other = copy.deepcopy(config)
            other.dataset.root, other.dataset.episodes = options.validation, None
            other.dataset.image_transforms.enable = False
            validation = make_dataset(other)
        return training, validation

    def make_frozen_policy(**settings):
        policy = make_policy(**settings)
        freeze_vision(policy)
        return policy

    with (
        patch.object(TrainPipelineConfig, "validate", validate_config),
        patch.object(lerobot_train, "make_train_eval_datasets", make_datasets),
        patch.object(
            lerobot_train, "make_policy", make_frozen_policy if options.freeze_vision else make_policy
        ),
    ):
        lerobot_train.main()


if __name__ == "__main__":
    main()
