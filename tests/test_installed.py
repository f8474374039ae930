"""The demo as a stranger gets it: the base install, outside the checkout."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from goodtake.episodes.sealed import open_episode
from testbed.peers import load_in_lerobot

CHECKOUT = Path(__file__).parents[1]
UV = CHECKOUT / ".venv-uv/bin/uv"
PARTS = ["joint_1", "joint_2", "joint_3", "joint_4", "joint_5", "joint_6", "joint_7", "gripper"]


def run(*command, cwd):
    plain = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GOODTAKE"))}
    done = subprocess.run(
        command,
        cwd=cwd,
        env=plain | {"UV_SYSTEM_CERTS": "1", "UV_PYTHON_DOWNLOADS": "never"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """An empty environment, and a repository that holds the working tree's package."""
    home = tmp_path_factory.mktemp("home")
    shutil.copytree(CHECKOUT / "src", home / "repository/src")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, home / "repository")
    for step in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "all"],
    ):
        run("git", *step, cwd=home / "repository")
    run(UV, "venv", "--python", CHECKOUT / ".venv/bin/python", "environment", cwd=home)
    return home


def install_and_demo(home, what, takes):
    pins = ("--constraint", CHECKOUT / "pins/goodtake.txt", "--reinstall-package", "goodtake")
    run(UV, "pip", "install", "--python", "environment", *pins, what, cwd=home)
    assert not list((home / "environment").glob("lib/*/site-packages/torch"))
    return json.loads(
        run(home / "environment/bin/goodtake", "demo", "--headless", "--episodes", takes, "--json", cwd=home)
    )


def test_from_a_wheel_the_demo_ends_in_a_delivery_that_lerobot_loads(home):
    run(UV, "build", "--python", "environment", "--wheel", "repository", "--out-dir", "dist", cwd=home)
    result = install_and_demo(home, next(home.glob("dist/*.whl")), "3")
    assert result["recorded"] == 3 == result["accepted"] + result["rejected"] and result["reviewed"] >= 1
    dataset = load_in_lerobot(delivery := Path(result["delivery"]))
    assert (dataset.num_episodes, dataset.meta.robot_type) == (result["accepted"], "bi_openarm_follower")
    for key in ("observation.state", "action"):
        assert dataset.features[key]["names"] == [
            f"{side}_{part}.pos" for side in ("left", "right") for part in PARTS
        ]
    row = dataset[0]
    assert [row[f"observation.images.{name}"].shape for name in ("head", "left_wrist", "right_wrist")] == [
        (3, 240, 320)
    ] * 3
    first = json.loads((delivery / "delivery.json").read_text())["episodes"][0]
    measured_rad = open_episode(home / "goodtake-demo/episodes" / first["id"]).capture.joints.position_rad[0]
    assert row["observation.state"].numpy() == pytest.approx(np.degrees(measured_rad), abs=0.5)
    assert first["simulated"] and "simulated" in (delivery / "README.md").read_text()
    assert run(home / "environment/bin/goodtake", "verify", delivery, cwd=home)


def test_from_a_git_url_the_demo_runs(home):
    assert install_and_demo(home, f"git+{(home / 'repository').as_uri()}", "1")["recorded"] == 1


def test_version_and_completion(tmp_path):
    command = CHECKOUT / ".venv/bin/goodtake"
    assert run(command, "--version", cwd=tmp_path) == "goodtake 0.1.0\n"
    script = (
        'eval "$(_GOODTAKE_COMPLETE=bash_source "$0")"; COMP_WORDS=(goodtake campaign stat); COMP_CWORD=2; '
    )
    assert (
        run("bash", "-c", script + '_goodtake_completion "$0"; echo $COMPREPLY', command, cwd=tmp_path)
        == "status\n"
    )
