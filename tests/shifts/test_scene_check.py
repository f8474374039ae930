"""The check before a take, from the mat to the verdict, the lead's move and the delivery."""

import asyncio
import io
import json
import sys
from dataclasses import replace
from math import dist
from unittest.mock import Mock

import pytest

import goodtake as api
from goodtake.campaigns.coverage import measured_coverage
from goodtake.catalog.campaigns import list_cells
from goodtake.catalog.episodes import get_episode
from goodtake.catalog.operators import get_operator
from goodtake.catalog.settings import SETTINGS
from goodtake.cli import prompted
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.episodes.manifest import damaged_files
from goodtake.review import reviewing
from goodtake.review.decisions import Decision
from goodtake.review.sightings import has_seen_unblinded
from goodtake.rigs import python_rigs
from goodtake.rigs.setup import calibrating, camera_checks
from goodtake.shifts.assignment import assign
from goodtake.shifts.shift import SceneDoubtedError, Shift, open_shift
from goodtake.shifts.unattended import start_scripted_take
from goodtake.shifts.workspace_rigs import calibration_folder
from goodtake.sim.rig import SimRig
from goodtake.tui.screens.campaign import CampaignScreen
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.printed_mat import filmed_mat, printed_sheets
from testbed.start_pictures import MARKS_CM, USUAL, ShowingCamera, cell_of, start_picture
from testbed.toy_rig import LiveToyRig, ToyRig
from tests.support.shifts import at_the_rig
from tests.support.terminal import showing

CELL = {"object": "red cube", "position": "far-left", "orientation": "0"}
TASK = {"instruction": "Lift the {object}", "steps": ["Grasp the {object}", "Lift it"], "simulation": "l1"}


@pytest.fixture(scope="module")
def mat(tmp_path_factory):
    return filmed_mat(printed_sheets(tmp_path_factory.mktemp("mat") / "mat.pdf"))


@pytest.fixture
def workspace(tmp_path):
    """Its campaign asks for CELL alone, though its grid has other values."""
    grid = {"object": ["red cube", "green can"], "position": ["far-left", "far-right"], "orientation": [0]}
    plan = {"exclude": [{"object": "green can"}, {"position": "far-right"}]}
    with staffed_workspace(tmp_path / "lab") as workspace:
        add_campaign(workspace, grid=grid, positions_cm=MARKS_CM, task=TASK, plan=plan)
        yield workspace


@pytest.fixture
def bench(workspace, mat):
    """A rig that counts as real, calibrated from the printed mat. Its camera shows what a test gives it."""
    rig = ToyRig(ShowingCamera(picture=mat), simulated=False)
    done = calibrating.calibrate(rig, calibration_folder(workspace.root, "toy"), Mock(), ["table"])
    assert not done.problems
    return rig


def lay(rig, seed=0, position_m=None, **values):
    cell = cell_of(CELL | values)
    rig.cameras()[0].picture, true_m = start_picture(
        "l1", replace(cell, position_m=position_m or cell.position_m), seed
    )
    return [100 * each for each in true_m]


def add_settings(workspace, text):
    with (workspace.root / SETTINGS).open("a") as file:
        file.write(f"\n{text}\n")


def ready(shift):
    shift.next_scene()
    shift.engage()
    shift.advance(0.2)


def finish(shift):
    shift.advance(0.4)
    shift.mark_step()
    shift.advance(0.4)
    outcome = shift.stop()
    found = [each.message for each in outcome.results[0].findings if each.check == "scene_mismatch"]
    return outcome.take, found


def test_the_commands_lead_from_an_uncalibrated_rig_to_a_calibrated_one(
    workspace, mat, goodtake, monkeypatch
):
    camera = ShowingCamera(picture=start_picture("l1", cell_of(CELL), 0)[0])
    monkeypatch.setitem(python_rigs._added, "bench", lambda: LiveToyRig(camera))
    monkeypatch.setattr(calibrating, "SETTLING_S", 0.3)
    monkeypatch.setattr(camera_checks, "PROBING_S", 0.3)

    def rig(*words):
        monkeypatch.setattr(sys, "stdin", io.StringIO("\n"))
        return goodtake("rig", *words, "--workspace", workspace.root)

    def table():
        return next(each for each in rig("check", "--json").json["results"] if each["subject"] == "table")

    assert "goodtake rig calibrate bench --only table" in table()["advice"]
    without_mat = rig("calibrate", "--only", "table")
    assert without_mat.status == 1 and "head sees 0 of the mat's markers" in without_mat.out
    camera.picture = mat
    assert "The mat can now be taken away." in rig("calibrate", "--only", "table").err
    camera.picture = start_picture("l1", cell_of(CELL), 0)[0]
    assert table()["status"] == "ok" and "markers from about" in table()["message"]
    camera.picture = start_picture(
        "l1",
        cell_of(CELL),
        0,
        replace(USUAL, head_position_m=(0.2, 0.03, 0.13), head_looks_at_m=(0.29, 0.03, -0.42)),
    )[0]
    assert "head has moved since the table was calibrated" in table()["message"]
    camera.picture = mat[:200]
    assert "with head at 320x240, and the rig has no such camera now" in table()["message"]


def test_the_screen_says_what_to_mend_and_overriding_takes_two_pedals(workspace, bench):
    async def operate():
        lay(bench, position_m=(0.35, 0.11))
        async with at_the_rig(workspace, bench) as ui:
            await ui.press("c")
            assert "cm right of its mark" in (await ui.banner("SCENE?")).headline
            assert ui.screen.status().take is None
            await ui.press("b", "c")
            await ui.banner("REC")
            await ui.press("d")
            await ui.banner("DISCARDED")
            lay(bench)
            await ui.press("c")
            await ui.banner("READY")
            await ui.press("c")
            await ui.banner("REC")

    asyncio.run(operate())


def test_prompts_check_again_on_enter_and_override_on_o(workspace, bench):
    with open_shift(workspace, assign(workspace, "cubes", "junior-1"), bench) as shift:
        for answer, mends in (("", True), ("o", False)):
            lay(bench, position_m=(0.35, 0.11))
            ready(shift)

            def agreed(question, or_else, mends=mends):
                assert "cm right of its mark" in question and f"{or_else[0]} records it as it is" in question
                if mends:
                    lay(bench)
                    shift.advance(0.2)
                return True

            assert prompted._start(shift, Mock(agreed=agreed, answer=answer))
            assert bool(finish(shift)[1]) is not mends


def test_an_overridden_scene_is_logged_flagged_moved_and_delivered_as_it_really_was(
    workspace, bench, goodtake, tmp_path
):
    with open_shift(workspace, assign(workspace, "cubes", "junior-1"), bench) as shift:
        right_cm = lay(bench)
        ready(shift)
        shift.start()
        right, found = finish(shift)
        assert not found and dist(right.start_cm, right_cm) < 0.5
        lay(bench, 1, position="far-right")
        ready(shift)
        with pytest.raises(SceneDoubtedError, match=r"The red cube is (39|40|41) cm right of its mark"):
            shift.start()
        shift.start_anyway()
        wrong, [finding] = finish(shift)
    assert finding.endswith("If so, move the episode to position=far-right.")

    def run(*words):
        return goodtake(*words, "--workspace", workspace.root, "--json")

    def coverage():
        with workspace.reading() as tx:
            return measured_coverage(tx, shift.assignment.campaign)

    for take in (right, wrong):  # A toy's motion is no demonstration.
        reviewing.overrule(workspace, take.id, "lead-1", Decision(accepted=True, note="A toy."))
    assert "and 1 over 3 cm" in coverage().sentence
    moved = run(
        "episodes", "move", wrong.id[:8], "--by", "lead-1", "--cell", "Position=FAR-RIGHT", "--why", "Seen."
    )
    assert (moved.json["was"], moved.json["cell"]) == (CELL, CELL | {"position": "far-right"})
    assert "and none over 3 cm" in coverage().sentence
    assert [
        each["id"] for each in run("episodes", "list", "--cell", "position=far-right").json["episodes"]
    ] == [wrong.id]
    with workspace.reading() as tx:
        assert [(cell.quota, cell.accepted) for cell in list_cells(tx, wrong.campaign_id)] == [
            (24, 1),
            (0, 1),
        ]
    run("qa", "run", "cubes")
    shown = run("episodes", "show", wrong.id).json
    assert "scene_mismatch" not in [each["check"] for each in shown["findings"]]
    history = [(each["by"], each["text"]) for each in shown["history"]]
    assert history[1][0] == "junior-1" and history[1][1].startswith(
        "Started although the scene check said: The red"
    )
    assert ("lead-1", "Moved to another cell: position from far-left to far-right. Note: Seen.") in history

    with api.open_workspace(workspace.root) as lab:
        lab.move_episode(wrong.id, by="lead-1", cell={"object": "green can"})
        episode = lab.episode(wrong.id)
        assert (episode.task, episode.subtasks[0].text) == ("Lift the green can", "Grasp the green can")
        assert lab.episode(wrong.id, as_recorded=True).task == "Lift the red cube"
        assert [each["id"] for each in lab.find_episodes(text="green")] == [wrong.id]
        assert "move to another cell, which stands" in lab.undo_labels(by="lead-1")["message"]
        lab.label([wrong.id], by="lead-1", instruction="Lift the green can")
    with workspace.reading() as tx:
        assert has_seen_unblinded(tx, wrong.id, "lead-1") and not has_seen_unblinded(tx, right.id, "lead-1")
    assert not damaged_files(workspace.episode_folder(wrong.id))
    folder = deliver(
        workspace, DeliveryOrder(campaigns=("cubes",), validation_share=0), tmp_path / "out"
    ).path
    first, second = json.loads((folder / "delivery.json").read_text())["episodes"]
    assert (first["recorded_as_cell"], first["mark_cm"], first["start_cm"]) == (
        None,
        [35, 20],
        list(right.start_cm),
    )
    assert (second["recorded_as_cell"], second["mark_cm"], second["task"]) == (
        CELL,
        [35, -20],
        "Lift the green can",
    )
    assert "| far-right | 1 |" in (folder / "README.md").read_text()
    assert (folder / "datasheet.html").read_text().count('r="2.5"') == 2

    async def look():
        with workspace.reading() as tx:
            lead = get_operator(tx, "lead-1")
        async with showing(CampaignScreen, workspace, "cubes", lead) as ui:
            await ui.until("Measured in 2 takes")
            await ui.until("1-● takes")

    asyncio.run(look())


def test_the_gates_limits_and_switch_hold_at_the_rig_too(workspace, bench):
    lay(bench, position_m=(0.35, 0.15))
    for settings, is_measured in (
        ("[checks.scene_mismatch]\noff_mark_cm = 8", True),
        ("enabled = false", False),
    ):
        add_settings(workspace, settings)
        with open_shift(workspace, assign(workspace, "cubes", "junior-1"), bench) as shift:
            ready(shift)
            shift.start()
            take, found = finish(shift)
        assert not found and bool(take.start_cm) is is_measured


def test_a_check_that_fails_says_so_and_lets_the_take_begin(workspace, bench, monkeypatch):
    monkeypatch.setattr("goodtake.shifts.scene_check.compare", Mock(side_effect=ValueError("odd")))
    with open_shift(workspace, assign(workspace, "cubes", "junior-1"), bench) as shift:
        shift.notify = Mock()
        ready(shift)
        shift.start()
        assert shift.state.mid_take and "ValueError: odd" in shift.notify.call_args[0][0]


@pytest.mark.parametrize("mended_share", [0, 1])
def test_a_scripted_operator_sets_a_wrong_scene_and_mends_it_or_not(tmp_path, mended_share):
    with staffed_workspace(tmp_path) as workspace:
        add_campaign(
            workspace,
            grid={"position": ["far-left"]},
            positions_cm=MARKS_CM,
            task=TASK | {"placeholders": False},
        )
        add_settings(workspace, f"[simulated_scenes]\nwrong_share = 1\nmended_share = {mended_share}")
        rig, told = SimRig(cameras={"head": (320, 240)}), []
        shift = Shift(workspace, assign(workspace, "cubes", "junior-1"), rig)
        shift.notify = told.append
        with shift.open():
            shift.next_scene()
            start_scripted_take(shift)
            true_cm = 100 * rig.object_poses()[0, :2]
            take, found = finish(shift)
        with workspace.reading() as tx:
            start_cm = get_episode(tx, take.id).start_cm
    assert len(told) == 1 and bool(found) == (dist(true_cm, (35, 20)) > 4) == (not mended_share)
    assert start_cm is None if not mended_share else dist(start_cm, true_cm) < 0.5
