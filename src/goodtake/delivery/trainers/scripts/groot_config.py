"""GR00T N1.6's modality configuration for a new embodiment, from recipe.json. It does not need goodtake.

Give this file to gr00t/experiment/launch_finetune.py as --modality-config-path. A value that barely moves is
normalised by the floor in recipe.json, so that its noise is not magnified.

Set GOODTAKE_PROMPT to subtask or paraphrase to train on those texts, if the dataset has them.
"""

import json
import os
from pathlib import Path

import numpy as np
from gr00t.configs.data.embodiment_configs import register_modality_config
from gr00t.data.dataset.lerobot_episode_loader import LeRobotEpisodeLoader
from gr00t.data.embodiment_tags import EmbodimentTag
from gr00t.data.types import ActionConfig, ActionFormat, ActionRepresentation, ActionType, ModalityConfig

RECIPE = json.loads(Path(__file__).with_name("recipe.json").read_text(encoding="utf-8"))
OWN = RECIPE["groot"]
LANGUAGE_KEYS = {"task": "annotation.human.task_description", "subtask": "sub_task", "paraphrase": "task"}
LABEL = os.environ.get("GOODTAKE_PROMPT", "task")
if LABEL not in LANGUAGE_KEYS:
    raise SystemExit("GOODTAKE_PROMPT must be task, subtask or paraphrase.")

CONFIG = {
    "video": ModalityConfig(delta_indices=[0], modality_keys=list(OWN["video"])),
    "state": ModalityConfig(delta_indices=[0], modality_keys=list(OWN["state"])),
    "action": ModalityConfig(
        delta_indices=list(range(OWN["horizon"])),
        modality_keys=list(OWN["action"]),
        action_configs=[
            ActionConfig(
                rep=ActionRepresentation.RELATIVE if group["is_relative"] else ActionRepresentation.ABSOLUTE,
                type=ActionType.NON_EEF,
                format=ActionFormat.DEFAULT,
            )
            for group in OWN["action"].values()
        ],
    ),
    "language": ModalityConfig(delta_indices=[0], modality_keys=[LANGUAGE_KEYS[LABEL]]),
}


def floored_statistics(loader, measure=LeRobotEpisodeLoader.get_dataset_statistics):
    """Return GR00T's statistics of each group, with every range at least as wide as its floor."""
    statistics = measure(loader)
    for section, groups, column in (
        ("state", OWN["state"], "observation.state"),
        ("action", OWN["action"], "action"),
        ("relative_action", OWN["action"], "action"),
    ):
        for name in groups.keys() & statistics.get(section, {}).keys():
            own = statistics[section][name]
            least = RECIPE["floors"][column]["range"][groups[name]["start"] : groups[name]["end"]]
            widening = np.maximum(least - np.subtract(own["max"], own["min"]), 0) / 2
            own["min"], own["max"] = (own["min"] - widening).tolist(), (own["max"] + widening).tolist()
    return statistics


LeRobotEpisodeLoader.get_dataset_statistics = floored_statistics
register_modality_config(CONFIG, embodiment_tag=EmbodimentTag.NEW_EMBODIMENT)
