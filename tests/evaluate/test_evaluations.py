"""Planning and scoring, with the scores put in by the test. test_trial_run.py runs policies."""

import json
from collections import Counter

import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.campaigns.campaign import get_campaign
from goodtake.campaigns.drafting import draft_campaign_file
from goodtake.catalog.campaigns import list_cells
from goodtake.catalog.trials import get_evaluation, list_trials, update_trial
from goodtake.evaluate.evaluations import create_follow_up, evaluation_status, exclude_trial, plan_evaluation
from goodtake.evaluate.plan import TrialDesign
from goodtake.rigs.cell import cell_key
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import TASK as DELIVERED_TASK
from testbed.deliveries import accepted_takes

TASK = {"instruction": "Put it in the bowl", "simulation": "l1"}


@pytest.fixture
def lab(tmp_path, goodtake, monkeypatch):
    monkeypatch.setenv("GOODTAKE_WORKSPACE", str(tmp_path))
    with staffed_workspace(tmp_path) as workspace:
        draft_campaign_file(tmp_path / "bowl.toml", "sim-l1")
        goodtake("campaign", "create", tmp_path / "bowl.toml")
        yield workspace


def trials_of(lab, name):
    with lab.reading() as tx:
        return list_trials(tx, get_evaluation(tx, name).id)


def cells_of(lab, name):
    with lab.reading() as tx:
        return {cell_key(cell.values): cell for cell in list_cells(tx, get_campaign(tx, name).id)}


def score(lab, name, succeeds):
    with lab.writing() as tx:
        evaluation = get_evaluation(tx, name)
        for trial in list_trials(tx, evaluation.id):
            update_trial(tx, evaluation.id, trial.number, {"success": succeeds(trial)})


def plan(lab, name="first", policies=("policies:one",), campaign="bowl", baseline=None, **design):
    plan_evaluation(lab, name, campaign, policies, "sim", TrialDesign(**design), baseline)
    return trials_of(lab, name)


def test_a_plan_of_held_out_cells_alone(lab, goodtake):
    words = (
        "eval",
        "plan",
        "first",
        "--campaign",
        "bowl",
        "--policy",
        "policies:one",
        "--rig",
        "sim",
        "--held-out",
    )
    assert "Leave out --novel" in goodtake(*words, "--novel", "lighting=dim").err
    assert goodtake(*words, "--trials", 50, "--json").json["conditions"] == {"held out": 50}
    counts = Counter(cell_key(trial.cell) for trial in trials_of(lab, "first") if trial.batch)
    assert set(counts) == {key for key, cell in cells_of(lab, "bowl").items() if cell.held_out}
    assert max(counts.values()) - min(counts.values()) <= 1


def test_the_default_plan(lab):
    trials, cells = plan(lab), cells_of(lab, "bowl")
    assert Counter(trial.batch for trial in trials) == {0: 10, 1: 50, 2: 50}
    assert all(trial.condition == "trained" for trial in trials[:10])
    counted = trials[10:]
    assert min(Counter(trial.cell["object"] for trial in counted).values()) >= 20
    assert len({trial.condition for trial in counted if trial.condition.startswith("novel")}) == 3
    held_out = {cell_key(trial.cell) for trial in counted if trial.condition == "held out"}
    assert held_out == {key for key, cell in cells.items() if cell.held_out}
    for trial in counted:
        cell = cells.get(cell_key(trial.cell))
        assert (
            trial.condition.startswith("novel")
            if cell is None
            else cell.held_out == (trial.condition == "held out")
        )
    first, second = (
        Counter(trial.condition for trial in counted if trial.batch == batch) for batch in (1, 2)
    )
    assert all(abs(first[condition] - second[condition]) <= 1 for condition in first)


def test_many_objects_raise_the_total(lab):
    add_campaign(lab, task=TASK, grid={"object": list("abcdefg")}, plan={"hold_out_cells": {"object": "g"}})
    counts = Counter(trial.cell["object"] for trial in plan(lab, campaign="cubes") if trial.batch)
    assert len(counts) == 7 and min(counts.values()) == 20
    with pytest.raises(GoodtakeError, match="not novel"):
        plan(lab, "second", campaign="cubes", novel=(("Object", "A"),))


def test_two_policies_share_each_start_and_stay_blind_to_the_end(lab, goodtake, tmp_path):
    trials = plan(lab, policies=("policies:one", "policies:two"))[10:]
    pairs = list(zip(trials[::2], trials[1::2], strict=True))
    assert len(pairs) == 100 and all(
        (a.start, a.cell) == (b.start, b.cell) and a.policy != b.policy for a, b in pairs
    )
    assert 35 < sum(a.policy == "policies:one" for a, _ in pairs) < 65
    score(lab, "first", lambda trial: None if trial.number == 210 else trial.policy == "policies:one")
    goodtake("eval", "export", "first", tmp_path / "early.csv")
    assert "policies:" not in goodtake("eval", "report", "first").out + (tmp_path / "early.csv").read_text()
    score(lab, "first", lambda trial: trial.policy == "policies:one")
    assert "policies:one does better than policies:two" in goodtake("eval", "report", "first").out


def test_an_exclusion_has_a_reason_and_a_replacement(lab):
    before = plan(lab)
    with pytest.raises(GoodtakeError, match="needs its reason"):
        exclude_trial(lab, "first", 20, " ")
    exclude_trial(lab, "first", 20, "a cable came loose")
    score(lab, "first", lambda trial: True)
    results, again = evaluation_status(lab, "first").results, trials_of(lab, "first")[-1]
    assert (results.overall.trials, results.exclusions) == (100, {"a cable came loose": 1})
    assert (again.start, again.cell) == (before[19].start, before[19].cell)


@pytest.mark.parametrize(("every", "status"), [(10, 0), (2, 1)])
def test_a_regression_run(lab, goodtake, every, status):
    baseline = plan(lab)
    with pytest.raises(GoodtakeError, match="finished evaluation"):
        plan(lab, "again", baseline="first")
    score(lab, "first", lambda trial: trial.number % 10 > 0)
    goodtake(
        "eval",
        "plan",
        "again",
        "--campaign",
        "bowl",
        "--policy",
        "policies:two",
        "--rig",
        "sim",
        "--baseline",
        "first",
    )
    starts = {trial.start for trial in trials_of(lab, "again") if trial.batch}
    assert len(starts) == 50 and starts < {trial.start for trial in baseline}
    score(lab, "again", lambda trial: trial.number % every > 0)
    result = goodtake("eval", "report", "again", "--json")
    assert (result.status, result.json["regressed"]) == (status, bool(status))


def test_a_real_run_is_warned_of_a_policy_under_ninety_percent_in_simulation(lab, goodtake):
    assert goodtake("rig", "new", "bench", "--template", "dk1").status == 0

    def warnings(name):
        options = ("--campaign", "bowl", "--policy", "policies:one", "--rig", "bench", "--json")
        return " ".join(goodtake("eval", "plan", name, *options).json["warnings"])

    assert "not been tried in simulation" in warnings("a")
    plan(lab)
    score(lab, "first", lambda trial: trial.number > 21)
    assert "under 90% in simulation, at 89/100" in warnings("b")
    score(lab, "first", lambda trial: trial.number > 20)
    assert warnings("c") == ""


def test_the_next_campaign_leans_toward_failure_and_holds_out_fresh_cells(lab):
    plan(lab)
    score(lab, "first", lambda trial: trial.cell["object"] != "yellow ball")
    notes = create_follow_up(lab, "first", "balls", 100).notes
    old, new = cells_of(lab, "bowl").values(), cells_of(lab, "balls").values()
    assert sum(cell.quota for cell in new) == 100
    assert sum(cell.quota for cell in new if cell.values["object"] == "yellow ball") >= 80

    def within(cell, other):
        return other.values.items() <= cell.values.items()

    spent = [was for was in old if was.held_out and any(cell.quota and within(cell, was) for cell in new)]
    assert spent and f"records {len(spent)} of the held-out cells" in notes[1]
    assert sum(cell.held_out for cell in new) == sum(cell.held_out for cell in old)
    trained = [cell.values for cell in new if cell.quota]
    trained += [{"lighting": "normal", "distractors": "none", **cell.values} for cell in old if cell.quota]
    assert not any(cell.values in trained for cell in new if cell.held_out)
    still_out = {cell_key(trial.cell) for trial in plan(lab, "second") if trial.condition == "held out"}
    assert still_out and not still_out & {cell_key(cell.values) for cell in spent}


@pytest.mark.parametrize(("axis", "fresh"), [("orientation", {"22.5", "67.5"}), ("size", set())])
def test_a_grid_with_no_cell_to_spare(lab, goodtake, tmp_path, axis, fresh):
    add_campaign(lab, grid={axis: [0, 45, 90]}, plan={"hold_out_cells": {axis: 90}})
    (tmp_path / "logged.csv").write_text(f"{axis},success,weather\n0,1,wet\n45,1,dry\n90,0,wet\n90,0,dry\n")
    assert goodtake("eval", "import", "logged", tmp_path / "logged.csv", "--campaign", "cubes").status == 0
    result = goodtake("eval", "next", "logged", "more", "--target", 10)
    [held_out] = [cell.values[axis] for cell in cells_of(lab, "more").values() if cell.held_out]
    assert held_out in (fresh or {"90"})
    assert ("records 1 of the held-out" if fresh else "stays held out") in result.out


def test_a_spent_cell_is_delivered_for_training_and_its_earlier_takes_are_not(lab, goodtake, tmp_path):
    add_campaign(
        lab,
        task={"instruction": DELIVERED_TASK},
        grid={"orientation": [0, 45, 90]},
        plan={"hold_out_cells": {"orientation": 90}},
    )
    (tmp_path / "logged.csv").write_text("orientation,success\n0,1\n90,0\n")
    goodtake("eval", "import", "logged", tmp_path / "logged.csv", "--campaign", "cubes")
    goodtake("eval", "next", "logged", "more")
    for index, campaign in enumerate(("cubes", "more")):
        accepted_takes(lab, [index], campaign, {"orientation": "90"})
    assert goodtake("export", "cubes", "more", tmp_path / "out").status == 0
    episodes = json.loads((tmp_path / "out/delivery.json").read_text())["episodes"]
    assert {episode["campaign"]: episode["split"] == "train" for episode in episodes} == {
        "cubes": False,
        "more": True,
    }
