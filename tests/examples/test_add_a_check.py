import json

import numpy as np
import pytest

from testbed.checking import demonstration
from testbed.episodes import write_dataset
from tests.support.worked_examples import CHECKOUT, apply_example


@pytest.fixture(scope="module")
def applied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("check")
    return apply_example("add-a-check.md", folder), folder


def ending_at(position, index):
    """An episode whose arm ends at zero, but for its third joint."""
    episode = demonstration(index)
    for column in episode.columns.values():
        missing = np.array([0, 0, position, 0, 0, 0]) - column.values[:, :6]
        column.values[:, :6] += np.linspace(-2, 1.2, episode.rows).clip(0, 1)[:, None] * missing
    return episode


def test_the_check_flags_the_odd_end_and_obeys_its_setting(applied):
    python, folder = applied
    episodes = [ending_at(0.5 if index == 4 else 0.01, index) for index in range(6)]
    dataset = write_dataset(folder / "set", episodes, "lerobot-v2.1")

    def found(*options):
        done = python("-m", "goodtake", "check", dataset, "--json", *options)
        assert done.returncode == 0, done.stderr
        return {
            episode["index"]: finding
            for episode in json.loads(done.stdout)["episodes"]
            for finding in episode["findings"]
            if finding["check"] == "end_pose"
        }

    [(index, finding)] = found().items()
    assert (index, finding["verdict"], finding["value"]) == (4, "flag", pytest.approx(0.49, abs=0.01))
    assert finding["message"].startswith("joint_3 ends at 0.5, and other episodes end at about 0.01")
    (folder / "checks.toml").write_text("[checks.end_pose]\nshare_of_range = 2")
    assert found("--config", folder / "checks.toml") == {}


def test_a_task_that_may_end_anywhere_gets_no_finding(applied):
    python, folder = applied
    dataset = write_dataset(folder / "anywhere", map(demonstration, range(12)), "lerobot-v2.1")
    report = python("-m", "goodtake", "check", dataset, "--json").stdout
    assert len(json.loads(report)["episodes"]) == 12 and "end_pose" not in report


def test_mypy_catches_a_misspelt_field_of_the_measurement_or_of_its_peers(applied):
    python, folder = applied
    source = (folder / "src/goodtake/qa/checks/end_pose.py").read_text()
    misspelt = source.replace("peer.position", "peer.postion").replace("end.span_s", "end.span")
    (folder / "misspelt.py").write_text(misspelt)
    options = ("--config-file", CHECKOUT / "pyproject.toml", "--follow-imports=silent", "--no-error-summary")
    errors = python(
        "-m", "mypy", *options, "--num-workers=0", "misspelt.py", MYPYPATH="src"
    ).stdout.splitlines()
    assert len(errors) == 2
    assert 'no attribute "postion"' in errors[0] and 'no attribute "span"' in errors[1]
