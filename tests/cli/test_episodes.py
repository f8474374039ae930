"""`goodtake episodes` and the Python interface find, show and label the same things."""

from functools import partial

import pytest

from goodtake import GoodtakeError, open_workspace
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import TASK, accept, seal
from testbed.episodes import make_episode


@pytest.fixture
def ids(tmp_path):
    with staffed_workspace(tmp_path / "lab") as workspace:
        add_campaign(workspace, customer="acme", grid={"object": ["cube", "ball"]})
        takes = (("junior-1", "cube"), ("senior-1", "ball"), ("senior-1", "cube"))
        ids = [
            seal(workspace, make_episode(at), "cubes", who, {"object": thing})
            for at, (who, thing) in enumerate(takes)
        ]
        accept(workspace, ids)
        deliver(workspace, DeliveryOrder(campaigns=("cubes",)), tmp_path / "delivery")
    return ids


@pytest.fixture
def run(goodtake, tmp_path, ids):
    return lambda *words: goodtake(*words, "--workspace", tmp_path / "lab")


@pytest.fixture
def lab(tmp_path, ids):
    with open_workspace(tmp_path / "lab") as lab:
        yield lab


def test_a_search_is_listed_shown_and_labelled(run, ids, lab):
    listed = run(
        "episodes", "list", "cubes", "--operator", "senior-1", "--since", "2020-01-01", "--json"
    ).json
    assert listed["episodes"] == lab.find_episodes("cubes", operator="senior-1")
    assert [
        [each[key] for key in ("id", "campaign", "status", "instruction", "source_index")]
        for each in listed["episodes"]
    ] == [[key, "cubes", "accepted", TASK, None] for key in ids[1:]]
    assert "3 match in all" in run("episodes", "list", "--limit", 2).out
    labelled = run(
        "episodes",
        "label",
        "--by",
        "lead-1",
        "--operator",
        "senior-1",
        "--instruction",
        "Lift the {object}",
        "--json",
    )
    assert labelled.json["changed"] == 2
    assert [each["instruction"] for each in lab.find_episodes()] == [TASK, "Lift the ball", "Lift the cube"]
    shown = run("episodes", "show", ids[1][:6], "--json").json
    assert shown == lab.episode_details(ids[1])
    assert (shown["findings"], shown["deliveries"][0]["customer"], shown["labels"][0]["source"]) == (
        [],
        "acme",
        "person",
    )
    text = run("episodes", "show", ids[1]).out
    assert text.index("Gate 1: pass") < text.index("Delivered to acme") < text.index("Set the instruction")


def test_labelling_needs_either_ids_or_a_filter(run, ids):
    label = partial(run, "episodes", "label", "--by", "lead-1", "--outcome", "success")
    assert label().status == label(ids[0], "--campaign", "cubes").status == 2


def test_python_labels_are_a_scripts_unless_said_otherwise_and_can_be_undone(lab, ids):
    edit = lab.label(ids[0], by="lead-1", instruction="Wave", outcome="failure", subtasks=[(0, 0.5, "Up")])
    assert (
        lab.episode(ids[0]).task,
        lab.episode(ids[0]).outcome,
        lab.episode(ids[0], as_recorded=True).task,
    ) == ("Wave", "failure", TASK)
    assert {each["source"] for each in lab.episode_details(ids[0])["labels"]} == {"script"}
    lab.undo_labels(by="lead-2", edit=edit["edit"])
    assert lab.episode(ids[0]).task == TASK
    with pytest.raises(GoodtakeError, match="'good' is no outcome"):
        lab.label(ids, by="lead-1", outcome="good")
    with pytest.raises(GoodtakeError, match="cannot use operater"):
        lab.find_episodes(operater="senior-1")


def test_python_runs_a_campaign_as_the_commands_do(lab, run, tmp_path):
    run("campaign", "file", "cubes", file := tmp_path / "cubes.toml")
    file.write_text(file.read_text().replace("target = 24", "target = 30"))
    preview = run("campaign", "amend", "cubes", file, "--by", "lead-1", "--dry-run", "--json").json
    assert lab.amend_campaign("cubes", file, by="lead-1") == preview | {"applied": True}
    lab.set_campaign_state("cubes", "paused", by="lead-1")
    assert (lab.status("cubes")["target"], lab.status("cubes")["state"]) == (30, "paused")
    assert lab.report("cubes") == run("report", "--campaign", "cubes", "--json").json
    lab.set_operator_active("lead-2", False, by="lead-1")
    with pytest.raises(GoodtakeError, match="deactivated"):
        lab.undo_labels(by="lead-2")
