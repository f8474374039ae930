import random
from collections import Counter

import pytest

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.campaigns.amending import amend_campaign
from goodtake.campaigns.campaign import campaign_text, get_campaign, insert_planned, read_campaign_file
from goodtake.campaigns.drafting import TEMPLATES
from goodtake.campaigns.forecast import campaign_forecast
from goodtake.campaigns.registration import register
from goodtake.campaigns.scheduling import next_held_out_cell, retire_cell
from goodtake.campaigns.verdict_log import latest_results
from goodtake.catalog.campaigns import list_cells
from goodtake.catalog.operators import get_operator
from goodtake.catalog.tallies import recount
from goodtake.delivery.hold_outs import held_out_by
from goodtake.review.outdated import judge_again_if_outdated
from goodtake.review.qa_run import run_qa
from goodtake.shifts.assignment import assign
from goodtake.shifts.shift import open_shift
from goodtake.shifts.unattended import scripted_takes
from goodtake.sim.rig import SimRig
from testbed.amending import amend, edited
from testbed.catalogue import GRID, add_campaign, add_take, campaign_spec, manifest_of, staffed_workspace
from testbed.floor import TASK
from testbed.reviewing import close_lot, judged_takes, review_all, statuses

MORE_OBJECTS = {"object": ["cube", "ball", "cup"]}


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with staffed_workspace(tmp_path) as workspace:
        yield workspace


def cells(workspace):
    return campaign_forecast(workspace, "cubes").cells


def record(workspace, cell, count=1):
    with workspace.writing() as tx:
        return [add_take(tx, cell=cell.values).id for _ in range(count)]


def effects(amendment):
    return {change.what: change.count for change in amendment.changes}


def by_object(workspace):
    return {
        value: planned
        for value, (_, planned) in campaign_forecast(workspace, "cubes").by_axis()["object"].items()
    }


def test_the_file_comes_back_with_its_comments_and_a_dry_run_changes_nothing(workspace, goodtake, tmp_path):
    goodtake("campaign", "new", "cubes.toml", "--template", "sim-l1")
    goodtake("campaign", "create", "cubes.toml")
    original, before = (tmp_path / "cubes.toml").read_text(), cells(workspace)
    assert goodtake("campaign", "file", "cubes", "cubes.toml").status == 2
    assert goodtake("campaign", "file", "cubes", "edit.toml").status == 0
    file = tmp_path / "edit.toml"
    assert file.read_text() == original
    file.write_text(original.replace("target = 200", "target = 260\ndue = 2031-05-01"))

    command = ("campaign", "amend", "cubes", file, "--by", "lead-1")
    preview = goodtake(*command, "--dry-run", "--json").json
    assert [change["what"] for change in preview["changes"]] == ["target", "due", "quotas_moved"]
    assert not preview["applied"] and cells(workspace) == before
    assert "Only a lead" in goodtake(*command[:-1], "junior-1").err
    assert goodtake(*command, "--json").json == preview | {"applied": True}
    assert goodtake("campaign", "status", "cubes", "--json").json["target"] == 260
    assert "changes nothing" in goodtake(*command).out

    _, logged = goodtake("campaign", "history", "cubes", "--json").json["history"]
    assert (logged["by"], logged["old_file"], logged["new_file"]) == ("lead-1", original, file.read_text())
    assert "target: 200 becomes 260." in goodtake("campaign", "history", "cubes").out


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_file_that_was_not_kept_is_rebuilt_to_mean_the_same(workspace, goodtake, tmp_path, template):
    goodtake("campaign", "new", "cubes.toml", "--template", template)
    with workspace.writing() as tx:
        text = campaign_text(tx, insert_planned(tx, read_campaign_file(tmp_path / "cubes.toml"), [], []))
    assert "#" not in text and amend_campaign(workspace, "cubes", text, "lead-1").changes == []


@pytest.mark.parametrize("target", [6, 24, 240], ids=["sparse", "full", "repeated"])
def test_a_new_value_gets_its_share_of_the_target(workspace, target):
    add_campaign(workspace, target=target)
    before = cells(workspace)
    record(workspace, before[0])
    assert "cells_added" in effects(amend(workspace, grid=MORE_OBJECTS))
    assert by_object(workspace) == dict.fromkeys(MORE_OBJECTS["object"], target // 3)
    assert [(cell.id, cell.values) for cell in cells(workspace)[: len(before)]] == [
        (cell.id, cell.values) for cell in before
    ]


def test_a_lower_target_takes_from_empty_cells_first_and_then_leaves_takes_over_quota(workspace):
    add_campaign(workspace)
    for cell in cells(workspace)[:3]:
        record(workspace, cell, 2)
    assert "takes_over_quota" not in effects(amend(workspace, target=8))
    assert [cell.quota for cell in cells(workspace)[:3]] == [2, 2, 2]
    assert effects(amend(workspace, target=4))["takes_over_quota"] == 2
    with pytest.raises(RefusedError, match="leaves none for object 'cup'"):
        amend(workspace, grid=MORE_OBJECTS)
    amend(workspace, target=24)
    assert {cell.quota for cell in cells(workspace)} == {2} and campaign_forecast(
        workspace, "cubes"
    ).pending == 6


def test_a_retired_cell_stays_retired_and_a_follow_up_keeps_its_emphasis(workspace):
    scenes = [{"object": "cube", "position": at, "background": "oak"} for at in GRID["position"]]
    with workspace.writing() as tx:
        spec = campaign_spec(target=12, plan={"follows": "first"})
        insert_planned(tx, spec, list(zip(scenes, (8, 2, 2), strict=True)), [])
        retire_cell(tx, "cubes", 3, get_operator(tx, "lead-1"), "Out of reach.")
    amend(workspace, target=36)
    assert [cell.quota for cell in cells(workspace)] == [27, 9, 0]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"name": "other"}, "cannot be renamed"),
        ({"grid": {"lighting": ["dim"]}}, "axis 'lighting' cannot be added"),
        ({"grid": {"object": ["Cube", "ball"]}}, "object 'cube' has takes"),
        ({"positions_cm": {"left": [9, 9]}}, "cannot be moved"),
        ({"plan": {"hold_out_cells": [{"position": ["left", "right"]}]}}, "cannot be held out"),
        ({"plan": {"hold_out_cells": []}}, "cannot become a training cell"),
        ({"plan": {"exclude": [{"background": ["oak", "felt"]}]}}, "every cell"),
        ({"target": 0}, r"line \d+: target"),
    ],
)
def test_what_would_change_the_meaning_of_takes_is_refused(workspace, changes, reason):
    places = {name: [30, 10 * at] for at, name in enumerate(GRID["position"])}
    add_campaign(workspace, positions_cm=places, plan={"hold_out_cells": [{"position": "right"}]})
    for cell in (cells(workspace)[0], cells(workspace)[-1]):
        record(workspace, cell)
    before = cells(workspace)
    with pytest.raises(GoodtakeError, match=reason):
        amend(workspace, **changes)
    assert cells(workspace) == before


def test_an_excluded_value_keeps_its_takes_and_is_offered_no_more(workspace):
    add_campaign(workspace, plan={"hold_out_cells": [{"object": "cube", "position": "right"}]})
    judged_takes(workspace, 1, cell=cells(workspace)[0].values)
    close_lot(workspace)
    review_all(workspace)
    record(workspace, cells(workspace)[-1])
    amend(workspace, plan={"exclude": [{"object": "cube"}]})
    assert by_object(workspace) == {"cube": 1, "ball": 23} and cells(workspace)[-1].held_out
    with workspace.reading() as tx:
        assert next_held_out_cell(tx, get_campaign(tx, "cubes")) is None


def test_it_is_not_applied_onto_a_campaign_that_changed_since_its_preview(workspace):
    add_campaign(workspace)
    text = edited(workspace, target=30)
    basis = amend_campaign(workspace, "cubes", text, "lead-1", dry_run=True).basis
    amend(workspace, due="2031-01-01")
    with pytest.raises(RefusedError, match="changed since the preview"):
        amend_campaign(workspace, "cubes", text, "lead-1", basis=basis)
    basis = amend_campaign(workspace, "cubes", text, "lead-1", dry_run=True).basis
    record(workspace, cells(workspace)[0])
    assert amend_campaign(workspace, "cubes", text, "lead-1", basis=basis).applied, (
        "a take alone is no change"
    )


@pytest.mark.parametrize("seed", range(4))
def test_no_run_of_amendments_loses_a_cell_moves_its_takes_or_misses_the_target(workspace, seed):
    rng, applied = random.Random(seed), 0
    add_campaign(workspace, target=rng.choice([5, 24, 60]), plan={"hold_out": rng.choice([0, 0.2])})
    for _ in range(12):
        for cell in rng.sample([cell for cell in cells(workspace) if cell.quota or cell.held_out], 1):
            record(workspace, cell, rng.randint(1, 2))
        objects = ["cube", "ball", *rng.sample(["cup", "jug", "pen"], rng.randint(0, 3))]
        pattern = [{"position": rng.choice(GRID["position"]), "object": rng.choice(objects[:2])}]
        changes = rng.choice(
            [
                {"target": rng.randint(2, 90)},
                {"grid": {"object": objects}},
                {"grid": {"object": objects}, "target": rng.randint(30, 90)},
                {"plan": {"hold_out": rng.choice([0, 0.1, 0.4])}},
                {"plan": {rng.choice(["exclude", "hold_out_cells"]): rng.choice([pattern, []])}},
            ]
        )
        before = cells(workspace)
        try:
            applied += amend(workspace, **changes).applied
        except RefusedError:
            assert cells(workspace) == before
            continue
        after = campaign_forecast(workspace, "cubes")
        assert after.target == after.campaign.spec.target
        assert [cell.number for cell in after.cells] == list(range(1, len(after.cells) + 1))
        assert max(Counter(frozenset(cell.values.items()) for cell in after.cells).values()) == 1
        assert not any(cell.held_out and cell.quota for cell in after.cells)
        for was, now in zip(before, after.cells[: len(before)], strict=True):
            assert (was.id, was.values, was.pending) == (now.id, now.values, now.pending)
            assert was.held_out == now.held_out or not was.pending
    with workspace.reading() as tx:
        assert applied and not recount(tx, repair=False)


def test_new_lengths_and_bounds_judge_accepted_takes_again(workspace):
    wide = dict.fromkeys("xyz", (-500, 500))
    add_campaign(workspace, task=TASK | {"length_s": [1, 60], "bounds_cm": wide}, grid={})
    with open_shift(workspace, assign(workspace, "cubes", "lead-2"), SimRig(cameras=False)) as shift:
        ids = [outcome.take.id for outcome in scripted_takes(shift, 2)]
    run_qa(workspace, "cubes")
    [reviewed] = review_all(workspace)
    [unseen] = set(ids) - {reviewed}

    def faults():
        with workspace.reading() as tx:
            gate1 = latest_results(tx, [unseen])[unseen][0]
        return {each.check for each in gate1.findings if each.verdict != "pass"}

    found = effects(amend(workspace, task={"length_s": [1, 2], "instruction": "Raise it."}))
    assert [found[f"takes_{what}"] for what in ("judged_again", "outside_lengths", "keep_wording")] == [2] * 3
    run_qa(workspace, "cubes")
    assert faults() == {"episode_length"}
    assert statuses(workspace, [reviewed, unseen]) == ["accepted", "pending"]

    amend(workspace, task={"length_s": [1, 60], "bounds_cm": wide | {"z": (400, 500)}})
    judge_again_if_outdated(workspace, "cubes", lambda *_: None)  # As an export does.
    assert faults() == {"workspace_bounds"}
    amend(workspace, task={"bounds_cm": wide})
    run_qa(workspace, "cubes")
    assert faults() == set() and statuses(workspace, ids) == ["accepted"] * 2


def test_a_value_without_takes_survives_later_amendments(workspace):
    add_campaign(workspace, target=6)
    for cell in cells(workspace):
        record(workspace, cell)
    amend(workspace, target=9, grid=MORE_OBJECTS)
    amend(workspace, target=12, grid={"object": ["cube", "ball", "cup", "jug"]})
    assert by_object(workspace) == dict.fromkeys(("cube", "ball", "cup", "jug"), 3)
    amend(workspace, plan={"hold_out": 0.5})
    assert sum(cell.held_out for cell in cells(workspace)) == 6 and all(by_object(workspace).values())


@pytest.mark.parametrize("reworded", ["cubes", "more"])
def test_rewording_a_campaign_keeps_held_out_cells_out_of_its_sibling(workspace, reworded):
    add_campaign(workspace, customer="ACME", plan={"hold_out_cells": [{"position": "right"}]})
    add_campaign(workspace, "more", customer="ACME")
    amend(workspace, reworded, task={"instruction": "Tidy up."})
    with workspace.writing() as tx:
        manifest = manifest_of("more", cell=list_cells(tx, 1)[-1].values)
        origin = manifest.provenance.model_copy(update={"task": get_campaign(tx, "more").task.instruction})
        take = register(tx, manifest.model_copy(update={"provenance": origin}))
        assert held_out_by(tx, [take], "ACME", []) == {take.id: "cubes"}
