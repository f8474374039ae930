"""The whole loop in miniature: record, deliver, train lerobot's ACT on the pictures, and try it."""

import json
import subprocess
import sys
from pathlib import Path

from goodtake.catalog.trials import list_evaluations, list_trials
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.sealed import open_episode

CHECKOUT = Path(__file__).parents[1]


def test_the_loop_runs_from_takes_to_trials_and_a_second_run_repeats_nothing(tmp_path):
    def run():
        command = [sys.executable, "-m", "benchmarks.pixels", "--miniature", "--work", tmp_path]
        done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]
        return sorted(path.name for path in (tmp_path / "workspace/episodes").iterdir())

    episodes = run()
    checkpoint = tmp_path / "pixels-v1-act/checkpoints/last/pretrained_model"
    inputs = json.loads((checkpoint / "config.json").read_text())["input_features"]
    assert {key: each["shape"] for key, each in inputs.items()} == {
        "observation.state": [16],
        "observation.images.head": [3, 72, 96],
    }
    with Workspace(tmp_path / "workspace") as workspace, workspace.reading() as tx:
        trials = {each.name: list_trials(tx, each.id) for each in list_evaluations(tx)}
        [learnt], [replayed] = trials["ACT, step 2"], trials["One demonstration, replayed"]
        tried = open_episode(workspace.episode_folder(learnt.episode_id))
    assert (learnt.condition, learnt.success) == ("held out", False)
    assert (replayed.cell, replayed.start) == (learnt.cell, learnt.start) and replayed.success is not None
    assert tried.cameras["head"].width == 320  # So the policy was given resized pictures.

    log = (tmp_path / "training.log").read_text()
    assert run() == episodes and (tmp_path / "training.log").read_text() == log
