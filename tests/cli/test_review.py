import pytest

from goodtake.review.decisions import REASONS
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.reviewing import close_lot, judged_takes, review_all, skip_gate_2


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("GOODTAKE_WORKSPACE", str(tmp_path))
    with staffed_workspace(tmp_path) as workspace:
        add_campaign(workspace)
        yield workspace


@pytest.fixture
def submit(goodtake):
    return lambda key, *options: goodtake("review", "submit", key, "--reviewer", "lead-1", *options)


@pytest.mark.parametrize(
    ("typed", "reason", "note"),
    [
        ("Task failed", "task_failed", ""),
        ("the lid is on", "other", "the lid is on"),
        ("", "other", "No reason given"),
    ],
)
def test_a_reason_is_taken_as_people_type_it(workspace, goodtake, submit, typed, reason, note):
    [take] = judged_takes(workspace, 1, gate2="flag")
    assert [item["id"] for item in goodtake("review", "list", "cubes", "--json").json["queue"]] == [take]
    assert submit(take[:8].upper(), "--reject", "--reason", typed, "--json").json["status"] == "rejected"
    [entry] = goodtake("review", "log", "cubes", "--json").json["log"]
    assert (entry["reason"], entry["note"]) == (reason, note)
    assert reason in REASONS and reason in goodtake("review", "reasons").out


def test_a_gate_that_did_not_run_is_said_to_have_not(workspace, submit):
    [take] = judged_takes(workspace, 1, gate1="flag")
    skip_gate_2(workspace, take)
    said = submit(take, "--accept").out
    assert "Gate 2 did not run: too few episodes." in said and "0.5" not in said
    assert submit(take, "--accept", "--json").json["gate2_ran"] is False


def test_an_accept_with_a_reason_overrules_a_gate_and_can_be_undone(workspace, goodtake, submit):
    [take] = judged_takes(workspace, 1, gate1="reject")
    assert submit(take, "--accept").status == 2
    assert submit(take, "--accept", "--reason", "Meant to be fast", "--trim", 1, 4).out.startswith(
        "Overruled, and accepted, keeping 1.0 s to 4.0 s."
    )
    assert goodtake("review", "undo", "--reviewer", "lead-1", "--json").json["status"] == "rejected"
    assert "entry 1" in goodtake("review", "log", "cubes").out


@pytest.mark.parametrize("options", [(), ("--accept", "--reject"), ("--reject", "--trim", 1, 2)])
def test_a_decision_must_be_one_thing(workspace, submit, options):
    assert submit(judged_takes(workspace, 1)[0], *options).status == 2


def test_lots_give_their_bound_and_the_price_of_a_tighter_one(workspace, goodtake):
    judged_takes(workspace, 40)
    close_lot(workspace)
    review_all(workspace)
    assert goodtake("review", "lots", "cubes", "--bound", "5").status == 2
    [lot] = goodtake("review", "lots", "cubes", "--bound", "25%", "--json").json["lots"]
    assert (lot["sample"], lot["most_bad"], lot["more_reviews"]) == (4, 20, 5)
    assert "in the queue" in goodtake("review", "lots", "cubes", "--bound", "25%", "--reviewer", "lead-1").out
    assert len(goodtake("review", "list", "cubes", "--json").json["queue"]) == 5
    assert "lead-1  the gates  4" in goodtake("review", "agreement", "cubes").out


def test_a_purge_must_be_confirmed(workspace, goodtake, monkeypatch):
    [take] = judged_takes(workspace, 1)
    workspace.local_folder(take).mkdir()
    purge = ("review", "purge", take, "--reviewer", "lead-1", "--reason", "A bystander")
    monkeypatch.setattr("click.termui.visible_prompt_func", lambda _: "n")
    assert (goodtake(*purge).status, workspace.local_folder(take).exists()) == (2, True)
    assert (goodtake(*purge, "--yes").status, workspace.local_folder(take).exists()) == (0, False)


def test_without_a_terminal_it_points_to_the_browser(workspace, goodtake):
    assert "--web" in goodtake("review", "cubes", "--reviewer", "lead-1").err
