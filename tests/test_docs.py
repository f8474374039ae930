"""Every shell command of the manual is run, page by page and in order, unless it says that it needs
hardware."""

import inspect
import os
import pty
import re
import select
import shlex
import shutil
import signal
import subprocess
import sys
import termios
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import click
import pytest

from goodtake.catalog.trials import list_evaluations, list_trials, update_trial
from goodtake.catalog.workspace import Workspace
from goodtake.cli.main import cli
from goodtake.qa.checks.registry import BUILT_IN
from goodtake.review import reviewing
from goodtake.review.decisions import Decision
from testbed.bags import teleoperated
from testbed.catalogue import GRID, add_campaign, add_take, staffed_workspace
from testbed.deliveries import accepted_takes
from testbed.episodes import make_dataset
from testbed.servers import postgres  # noqa: F401
from tests.support.mock_hub import TOKEN, MockHub

CHECKOUT = Path(__file__).parents[1]
MANUAL = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
EVERY_PAGE = [*MANUAL, *sorted(CHECKOUT.glob("docs/*/*.md"))]
SCREENS = re.compile(
    r"goodtake$|goodtake (web(?! key)|view|review (cubes|--web))|goodtake eval run (?!.*--headless)"
)
DRAWN = re.compile(rb"(?s)\x1b\[\?1049h.*(goodtake|Quit)|http://127")
POLICIES = """
import numpy as np

def hold_still(observation):
    return observation["observation.state"]

def wave(observation):
    return observation["observation.state"] + 15 * np.sin(np.arange(60) / 4)[:, None]
"""


def commands_of(page):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    assert all(language for language, _ in blocks), "Each block names its language, so that none is missed."
    lines = [line for language, block in blocks if language == "sh" for line in block.splitlines()]
    return [shlex.split(line, comments=True) for line in lines if line and "# needs hardware" not in line]


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """A lab with the names that the manual uses."""
    root = tmp_path_factory.mktemp("prepared")
    with staffed_workspace(root) as workspace:
        add_campaign(workspace)
        ids = accepted_takes(workspace, range(18), rows=60)
        for episode_id in ids[:9]:
            reviewing.overrule(workspace, episode_id, "lead-2", Decision(False, "task_failed", "Not done."))
        for episode_id in ids[9:]:
            reviewing.submit(workspace, episode_id, "lead-1", Decision(True))
    labels = [f"{episode_id},{'bad' if at < 9 else 'good'}" for at, episode_id in enumerate(ids)]
    (root / "labels.csv").write_text("\n".join(["episode,label", *labels]))
    (root / "returned.csv").write_text("episode_index,reason\n3,The gripper hides the cube\n")
    (root / "checks.toml").write_text("[checks]\n")
    (root / "policy.py").write_text(POLICIES)
    return root, ids[-1]


def opens_a_screen(words):
    """It draws, or gives its link, and then leaves cleanly when asked to."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    command = [sys.executable, "-m", *words]
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        seen = b""
        with suppress(OSError):
            while not DRAWN.search(seen) and select.select([ours], [], [], 120)[0]:
                seen += os.read(ours, 65536)
            process.send_signal(signal.SIGINT) if {"--web", "web", "view"} & set(words) else os.write(
                ours, b"\x11"
            )
            while select.select([ours], [], [], 60)[0]:
                seen += os.read(ours, 65536)
        os.close(ours)
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
        process.kill()
    assert DRAWN.search(seen) and process.returncode == 0 and b"Traceback" not in seen, seen[-2000:]


def score_the_trials_as_a_person_would():
    with Workspace(Path()) as workspace, workspace.writing() as tx:
        evaluation = list_evaluations(tx)[-1]
        for trial in list_trials(tx, evaluation.id):
            update_trial(tx, evaluation.id, trial.number, {"success": trial.number % 4 > 0})


def run_a_short_evaluation(goodtake):
    with Workspace(Path()) as workspace:
        add_campaign(
            workspace,
            "short",
            grid={},
            task={"instruction": "Wave", "simulation": "l1", "length_s": (0, 2.5)},
        )
    sizes = ("--trials", 3, "--per-object", 0, "--warm-ups", 0)
    goodtake(
        "eval", "plan", "first", "--campaign", "short", "--policy", "policy.py:wave", "--rig", "sim", *sizes
    )
    assert goodtake("eval", "run", "first", "--operator", "lead-1", "--headless").status == 0


def pushes(words):
    """In a process of its own, since the Hub's client reads its address once."""
    with MockHub() as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        address = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_TOKEN": TOKEN,
            "HF_HUB_DISABLE_XET": "1",
        }
        done = subprocess.run(
            [sys.executable, "-m", *words], env=os.environ | address, capture_output=True, text=True
        )
        hub.shutdown()
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", [page for page in MANUAL if commands_of(page)], ids=lambda page: page.name)
def test_the_commands_of_a_page(page, prepared, tmp_path, monkeypatch, goodtake, request):
    commands, (lab, episode_id) = commands_of(page), prepared
    if any(words[:2] == ["goodtake", "init"] for words in commands):
        (tmp_path / "lab").mkdir()
    else:
        shutil.copytree(lab, tmp_path / "lab")
    monkeypatch.chdir(tmp_path / "lab")
    if commands[0][1:3] == ["eval", "twin"]:
        run_a_short_evaluation(goodtake)
    stand_ins = {"DATASET": make_dataset(tmp_path / "dataset"), "ID": episode_id}
    if page.name == "bags.md":
        stand_ins["BAGS"] = teleoperated().write(tmp_path / "bags/take_1").parent
    for words in commands:
        words = [str(stand_ins.get(word, word)) for word in words]
        if words == ["./run", "test"]:
            continue  # That is what runs this.
        if words == ["./run", "install"]:
            subprocess.run([CHECKOUT / "run", "install"], check=True)
        elif words[0] == "source":
            assert (CHECKOUT / words[1]).is_file()
        elif words[0] == "cd":
            monkeypatch.chdir(words[1])
        elif page.name == "tutorial.md" and words[1:3] == ["review", "submit"]:
            for waiting in goodtake("review", "list", "bowl", "--json").json["queue"]:
                assert goodtake(*words[1:3], waiting["id"][:8], *words[4:]).status == 0
        elif words == ["./run", "demo"]:
            subprocess.run(
                [CHECKOUT / "run", "demo", "--episodes", "1"], check=True, stdin=subprocess.DEVNULL
            )
        elif SCREENS.match(" ".join(words)):
            opens_a_screen(words)
            if words[1:3] == ["eval", "run"]:
                score_the_trials_as_a_person_would()
        elif words[1] == "push":
            pushes(words)
        else:
            if words[1:3] == ["episodes", "move"]:
                with Workspace(Path()) as workspace, workspace.writing() as tx:
                    words[3] = add_take(tx, cell={axis: values[0] for axis, values in GRID.items()}).id
            if words[1] == "move":
                words[2] = request.getfixturevalue("postgres").new_database()
                (tmp_path / "store").mkdir()
                with Path("goodtake.toml").open("a") as settings:
                    settings.write('[store]\nurl = "../store"\n')
            if "--campaign bowl" in " ".join(words) and not Path("bowl.toml").exists():
                goodtake("campaign", "new", "bowl.toml", "--template", "sim-l1")
                goodtake("campaign", "create", "bowl.toml")
            result = goodtake(*words[1:], *(["--yes"] if "purge" in words else []))
            assert words[0] == "goodtake" and result.status == 0, (
                words,
                result.err[-500:],
                result.out[-500:],
            )


@pytest.mark.parametrize("page", EVERY_PAGE, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_what_a_page_names_exists(page):
    """Its links, and the commands and options in its running text."""
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ], anchor
    for mention in re.findall(r"(?:`|^)goodtake ([a-z][^`#\n]*)(?:`|# needs hardware)", text, re.MULTILINE):
        command, words = cli, mention.replace("review bowl", "review open bowl").split()
        while isinstance(command, click.Group) and words and re.fullmatch("[a-z]+", words[0]):
            command = command.get_command(click.Context(command), words.pop(0))
            assert command is not None, mention
        commands = [command, *getattr(command, "commands", {}).values()]
        options = {name for each in commands for parameter in each.params for name in parameter.opts}
        assert set(re.findall(r"--[a-z-]+", mention)) <= {*options, "--help"}, mention


@pytest.mark.parametrize("page", sorted(CHECKOUT.glob("docs/benchmarks/*.md")), ids=lambda page: page.name)
def test_the_benchmarks_of_a_page_load_and_have_its_options(page):
    """They take minutes and need a quiet machine, so they are not run."""
    commands = re.findall(r"python -m (benchmarks[\w.]*)([^`\n]*)", page.read_text())
    assert commands or page.name == "README.md"
    for name, arguments in commands:
        module = import_module(name)
        source = inspect.getsource(
            import_module(f"{name}.__main__") if hasattr(module, "__path__") else module
        )
        assert all(f'"{option}"' in source for option in re.findall(r"--[a-z-]+", arguments)), name


@pytest.mark.parametrize("check", BUILT_IN, ids=lambda check: check.name)
def test_each_check_has_its_defaults_its_harm_and_its_remedy_in_the_manual(check):
    lines = (CHECKOUT / "docs/checks.md").read_text().splitlines()
    [row] = [line for line in lines if line.startswith(f"| **`{check.name}`**")]
    heading, *explanations = row.strip("| ").split(" | ")
    assert {key: float(value) for key, value in re.findall(r"`(\w+)` ([\d.]+)", heading)} == check.limits
    assert ("†" in heading) == check.can_be_shared and len(explanations) == 3
