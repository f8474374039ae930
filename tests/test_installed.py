"""goodtake as a stranger gets it: installed outside the checkout, with no extra and then with `hardware`."""

import json
import os
import re
import shutil
import signal
import subprocess
import tomllib
from pathlib import Path

import httpx
import numpy as np
import pytest

from goodtake.episodes.sealed import open_episode
from testbed.peers import load_in_lerobot

CHECKOUT = Path(__file__).parents[1]
UV = CHECKOUT / ".venv-uv/bin/uv"
PARTS = ["joint_1", "joint_2", "joint_3", "joint_4", "joint_5", "joint_6", "joint_7", "gripper"]


def strangers_environment():
    plain = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GOODTAKE"))}
    return plain | {"UV_SYSTEM_CERTS": "1", "UV_PYTHON_DOWNLOADS": "never"}


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=strangers_environment(), capture_output=True, text=True)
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


def install(home, what):
    pins = ("--constraint", CHECKOUT / "pins/goodtake.txt", "--reinstall-package", "goodtake")
    run(UV, "pip", "install", "--python", "environment", *pins, what, cwd=home)
    assert not list((home / "environment").glob("lib/*/site-packages/torch"))


def install_and_demo(home, what, takes):
    install(home, what)
    return json.loads(
        run(home / "environment/bin/goodtake", "demo", "--headless", "--episodes", takes, "--json", cwd=home)
    )


def test_from_a_wheel_the_demo_ends_in_a_delivery_that_is_loaded_checked_and_viewed(home):
    run(UV, "build", "--python", "environment", "--wheel", "repository", "--out-dir", "dist", cwd=home)
    result = install_and_demo(home, next(home.glob("dist/*.whl")), "1")
    assert result["recorded"] == 1 == result["accepted"] + result["rejected"] and result["reviewed"] >= 1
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
    command = home / "environment/bin/goodtake"
    assert run(command, "verify", delivery, cwd=home)
    checked = json.loads(run(command, "check", delivery, "--json", cwd=home))
    assert [each["verdict"] != "reject" for each in checked["episodes"]] == [True] * result["accepted"]
    assert delivery.name in first_page_of_view(command, delivery)


def first_page_of_view(command, dataset):
    with subprocess.Popen(
        [command, "view", dataset],
        env=strangers_environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as server:
        try:
            link = next(found[0] for line in server.stdout if (found := re.search(r"http://127\S+", line)))
            return httpx.get(link, follow_redirects=True, trust_env=False, timeout=60).raise_for_status().text
        finally:
            server.send_signal(signal.SIGINT)


def test_from_a_git_url_the_hardware_extra_records_on_a_twin(home):
    install(home, f"goodtake[hardware] @ git+{(home / 'repository').as_uri()}")
    lab, command = home / "lab", home / "environment/bin/goodtake"
    lab.mkdir()
    for words in (
        "init --solo lead-1",
        "campaign new bowl.toml --template sim-l1",
        "campaign create bowl.toml",
    ):
        run(command, *words.split(), cwd=lab)
    take = "record --campaign bowl --operator lead-1 --rig twin-dk1 --headless --episodes 1"
    run(command, *take.split(), cwd=lab)
    [episode] = map(open_episode, (lab / "episodes").iterdir())
    assert episode.simulated and episode.duration_s > 5 and len(episode.cameras) == 3


def test_version_and_completion(tmp_path):
    command = CHECKOUT / ".venv/bin/goodtake"
    version = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]
    assert run(command, "--version", cwd=tmp_path) == f"goodtake {version}\n"
    script = (
        'eval "$(_GOODTAKE_COMPLETE=bash_source "$0")"; COMP_WORDS=(goodtake campaign stat); COMP_CWORD=2; '
    )
    assert (
        run("bash", "-c", script + '_goodtake_completion "$0"; echo $COMPREPLY', command, cwd=tmp_path)
        == "status\n"
    )
