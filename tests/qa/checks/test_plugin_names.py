"""A plugin keeps working when goodtake gains a check of the same name."""

from dataclasses import replace

import pytest

from goodtake import Finding, GoodtakeError, Verdict, add_check
from goodtake.campaigns.shared_findings import shared_findings
from goodtake.catalog.workspace import Workspace
from goodtake.datasets.checking import check_dataset
from goodtake.qa.checks import registry
from goodtake.qa.checks.start_pose import START_POSE
from goodtake.qa.checks.timestamps import FRAME_RATE
from testbed.checking import Episodes, demonstration, with_fault
from testbed.episodes import write_dataset
from testbed.two_routes import Lab
from tests.support.stored import FIXTURES

FIRST_RELEASE = set((FIXTURES / "first-release-checks.txt").read_text().split())
PLUGIN = '''
from goodtake import Finding, add_check

@add_check
def start_pose(episode):
    """Start from our own pose."""
    yield Finding("start_pose", "flag", "Ours.")
'''


@pytest.fixture(autouse=True)
def no_plugins(monkeypatch):
    monkeypatch.setattr(registry, "_added", {})


def add(name):
    """Add a check that flags all of every episode."""

    def function(episode):
        yield Finding(name, Verdict.FLAG, "Ours.", None, 0.0, episode.duration_s)

    function.__name__ = name
    add_check(function)


def test_the_names_that_the_first_release_refused_are_refused():
    for name in (*FIRST_RELEASE, "unreadable", "plugins", "Capital"):
        with pytest.raises(GoodtakeError, match=f"cannot be called '{name}'"):
            add(name)


def test_plugins_replace_every_newer_check_and_hide_no_other_finding():
    episodes = Episodes([*map(demonstration, range(5)), with_fault(demonstration(5), "spike")])

    def found():
        report = check_dataset(episodes).episodes[5]
        assert not any("crash" in why for why in report.not_run.values())
        return [(each.check, each.message) for each in report.gates[0].findings]

    before, newer = found(), {check.name for check in registry.BUILT_IN} - FIRST_RELEASE
    assert "spike" in dict(before) and "angle_wrap" in newer
    for name in (*newer, *newer):
        add(name)
    assert sorted(found()) == sorted([*before, *((name, "Ours.") for name in newer)])


def test_a_check_that_needs_a_replaced_one_says_why_it_did_not_run(monkeypatch):
    monkeypatch.setattr(registry, "BUILT_IN", (START_POSE, replace(FRAME_RATE, depends_on=(START_POSE,))))
    add("start_pose")
    [report] = check_dataset(Episodes([demonstration(0)])).episodes
    assert [each.message for each in report.findings] == ["Ours."]
    assert report.not_run["frame_rate"] == "it needs the built-in start_pose, which a plugin replaces"


def test_a_workspace_judges_with_the_plugin_says_so_and_can_switch_it_off(tmp_path):
    lab, source = Lab(tmp_path / "lab"), write_dataset(tmp_path / "set", map(demonstration, range(5)))
    lab.run("import", source, "--campaign", "set")
    assert lab.run("qa", "run", "set")["flagged"] == 0
    (lab.path / "ours.py").write_text(PLUGIN)

    def configured(line):
        with (lab.path / "goodtake.toml").open("a") as settings:
            settings.write(f"{line}\n")
        return lab.run("qa", "run", "set")

    totals = configured("[checks]\nplugins = ['ours.py']")
    assert totals["flagged"] == 5 and registry.coaching("start_pose") == "Start from our own pose."
    assert sum("start_pose runs instead of the built-in" in each for each in totals["notices"]) == 1
    with Workspace(lab.path) as workspace, workspace.reading() as tx:
        assert shared_findings(tx, lab.judged()[0][0].campaign_id) == []

    assert configured("start_pose = false")["flagged"] == 0
    assert lab.judged()[0][1][0].not_run["start_pose"] == "switched off"
