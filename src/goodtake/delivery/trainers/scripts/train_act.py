"""Trains the original ACT (tonyzhaozh/act) as recipe.json says. Run it in its folder, without goodtake.

    python train_act.py DATASET OPTIONS OF imitate_episodes.py, but for --task_name

DATASET is a folder of episode_N.hdf5. ACT's model is fixed at 14 values, so its first and last layers are
given this robot's widths. A value that barely moves is normalised by the floor in recipe.json.
"""

import json
import runpy
import sys
from pathlib import Path

import h5py
import numpy as np
from torch import nn

RECIPE = json.loads(Path(__file__).with_name("recipe.json").read_text(encoding="utf-8"))
# Only under such a name does ACT look for a task in its own constants. Training simulates nothing.
TASK = "sim_" + RECIPE["name"]


def configure(dataset):
    """Tell ACT's modules of the dataset, its floors and its widths."""
    import constants
    import detr.main
    import utils

    with h5py.File(Path(dataset, "episode_0.hdf5"), "r") as first:
        rows = len(first["action"])
    constants.SIM_TASK_CONFIGS[TASK] = {
        "dataset_dir": dataset,
        "num_episodes": len(list(Path(dataset).glob("episode_*.hdf5"))),
        "episode_len": rows,
        "camera_names": [RECIPE["cameras"][name]["array"] for name in RECIPE["act_cameras"]],
    }
    measure, build = utils.get_norm_stats, detr.main.build_ACT_model

    def floored_statistics(*arguments):
        statistics = measure(*arguments)
        for name, key in (("qpos_std", "observation.state"), ("action_std", "action")):
            statistics[name] = np.maximum(statistics[name], RECIPE["floors"][key]["std"]).astype(np.float32)
        return statistics

    def build_for_this_robot(options):
        model, hidden = build(options), options.hidden_dim
        state, action = (len(RECIPE["names"][key]) for key in ("observation.state", "action"))
        model.input_proj_robot_state = nn.Linear(state, hidden)
        model.encoder_joint_proj = nn.Linear(state, hidden)
        model.encoder_action_proj = nn.Linear(action, hidden)
        model.action_head = nn.Linear(hidden, action)
        return model

    utils.get_norm_stats, detr.main.build_ACT_model = floored_statistics, build_for_this_robot


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    sys.path[:0] = [str(Path.cwd()), str(Path.cwd() / "detr")]
    configure(sys.argv[1])
    sys.argv[1:2] = ["--task_name", TASK]
    runpy.run_path("imitate_episodes.py", run_name="__main__")
