"""What an earlier version stored opens whole in this one."""

import json
import shutil
import tarfile
from math import dist
from pathlib import Path

import numpy as np
import pytest

from goodtake import Finding, Verdict, open_dataset, open_workspace
from goodtake.base.errors import RefusedError
from goodtake.campaigns.campaign import get_campaign
from goodtake.campaigns.judging import motion_takes
from goodtake.campaigns.problem_reports import open_problems
from goodtake.campaigns.shared_findings import log_shared_findings, shared_findings
from goodtake.campaigns.verdict_log import latest_results
from goodtake.catalog.episodes import list_episodes
from goodtake.catalog.events import EventKind, list_events
from goodtake.catalog.rig_files import TWINS
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.manifest import read_manifest
from goodtake.episodes.video_summary import VideoSummary
from goodtake.operators.keys import key_hash, key_holder
from goodtake.qa.classifier import gate as gate2
from goodtake.qa.classifier.store import ModelStore
from goodtake.qa.findings import CRASHED
from goodtake.qa.joint_settings import read_corrections
from goodtake.rigs.calibration import read_calibration
from goodtake.rigs.rig_file import load_rig
from goodtake.rigs.setup.table import load_table_camera
from goodtake.shifts.workspace_rigs import find_twin
from testbed.start_pictures import ShowingCamera, cell_of, start_picture
from testbed.toy_rig import ToyRig
from tests.support.stored import FIXTURES, contents_of, run_command

OLDER = pytest.mark.parametrize("stored", ["format-1", "format-2", "format-3"], indirect=True)
FIRST = pytest.mark.parametrize("stored", ["format-1"], indirect=True)
WITH_OUTCOMES = pytest.mark.parametrize("stored", ["format-4"], indirect=True)
WITH_LABELS = pytest.mark.parametrize("stored", ["format-5"], indirect=True)
WITH_RETURNS = pytest.mark.parametrize("stored", ["format-6"], indirect=True)
WITH_LEADERS = pytest.mark.parametrize("stored", ["format-7"], indirect=True)
RELEASED_SCORES = (
    *(0.6906, 0.6187, 0.8404, 0.699, 0.5039, 0.4519, 0.6788, 0.5892),
    *(0.4993, 0.7033, 0.6401, 0.2408, 0.7608, 0.5728, 0.7627, 0.3716),
)
"""What the first release's `qa run` gives the imported episodes with the stored model."""


def within(then, now):
    """A later version may add keys, and change nothing."""
    if isinstance(then, dict):
        return all(key in now and within(value, now[key]) for key, value in then.items())
    if isinstance(then, list):
        return len(then) == len(now) and all(map(within, then, now))
    return then == (pytest.approx(now) if isinstance(now, float) else now)


@pytest.fixture(params=["format-1", "format-2", "format-3", "format-4", "format-5", "format-6", "format-7"])
def stored(request, tmp_path, monkeypatch):
    with tarfile.open(FIXTURES / f"{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads((tmp_path / "contents.json").read_text())


def test_the_workspace_opens_whole_and_work_goes_on(stored, goodtake):
    found = contents_of("workspace")
    assert [key for key in stored if not within(stored[key], found[key])] == []
    assert goodtake("doctor", "--workspace", "workspace", "--json").json["damaged"] == []
    assert goodtake("export", "recorded", "again", "--workspace", "workspace", "--json").json["episodes"] == 1
    assert goodtake("qa", "run", "imported", "--workspace", "workspace").status == 0
    for path in Path("workspace/rigs").glob("*.toml"):
        rig = find_twin(Path("workspace"), path.stem, stepped=True) if path.stem in TWINS else load_rig(path)
        assert rig.info.name == path.stem


def test_its_events_are_found_under_todays_keys(stored):
    with Workspace(Path("workspace")) as workspace, workspace.reading() as tx:
        [discard] = list_events(tx, EventKind.ENDING_CHANGED)
        assert (discard.actor, discard.detail["ending"]) == ("junior-1", "discarded")
        assert len(list_events(tx, EventKind.OPERATOR_JOINED)) >= 3


def test_its_backup_restores_and_its_delivery_verifies(stored, goodtake):
    assert goodtake("restore", "backup", "--workspace", "restored").status == 0
    assert within(stored, contents_of("restored"))
    assert goodtake("verify", "delivery", "--skip-lerobot").status == 0


def test_its_delivery_is_known_as_a_copy_of_its_episodes(stored, goodtake):
    again = goodtake(
        "import", "delivery", "--campaign", "recorded", "--workspace", "workspace", "--json"
    ).json
    assert (again["episodes"], again["already_there"]) == (0, 1)


@pytest.mark.parametrize(
    "stored", ["format-3", "format-4", "format-5", "format-6", "format-7"], indirect=True
)
def test_a_source_still_hashes_to_the_stored_identities(stored, goodtake):
    again = goodtake("import", "source", "--campaign", "imported", "--workspace", "workspace", "--json").json
    assert (again["episodes"], again["already_there"]) == (0, 16)


def judge_again():
    return run_command("qa", "run", "imported", "--workspace", "workspace")


def imported():
    """The imported episodes' rows and latest results, in the source's order."""
    with Workspace(Path("workspace")) as workspace, workspace.reading() as tx:
        rows = sorted(
            (row for row in list_episodes(tx) if row.campaign == "imported"), key=lambda row: row.source_index
        )
        results = latest_results(tx, [row.id for row in rows])
    return rows, [results[row.id] for row in rows]


def has_met_the_new_checks(results):
    """`camera_colour` needs what a video's summary of version 1 lacks."""
    return all(
        "camera_colour" in gate1.versions
        and "camera_colour" not in gate1.not_run
        and CRASHED not in gate1.not_run.values()
        for gate1, *_ in results
    )


@OLDER
def test_new_checks_judge_it_and_its_decisions_and_scores_stand(stored):
    run_command("qa", "run", "recorded", "--workspace", "workspace")
    assert judge_again()["waiting"] == 0
    found, (_, results) = contents_of("workspace"), imported()
    assert has_met_the_new_checks(results)
    assert [gates[1].score for gates in results] == pytest.approx(RELEASED_SCORES, abs=1e-4)
    for campaign in ("recorded", "imported"):
        assert all(within(stored[campaign][key], found[campaign][key]) for key in ("ids", "reviews", "lots"))


@FIRST
@pytest.mark.parametrize("lost", ["*/*.mp4", "*"], ids=["videos", "folders"])
def test_episodes_that_lack_files_keep_their_standing_and_are_judged_once_restored(stored, lost):
    before, kept = imported(), shutil.copytree("workspace/episodes", "kept")
    for path in list(Path("workspace/episodes").glob(lost)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert any("The files of 16 of the episodes" in notice for notice in judge_again()["notices"])
    assert imported() == before
    shutil.copytree(kept, "workspace/episodes", dirs_exist_ok=True)
    assert not any("The files of" in notice for notice in judge_again()["notices"])
    assert has_met_the_new_checks(imported()[1])


@FIRST
def test_episodes_that_are_only_in_the_store_are_judged_once_it_answers(stored):
    with Workspace(Path("workspace")) as workspace, workspace.writing() as tx:
        campaign_id = get_campaign(tx, "imported").id
        log_shared_findings(tx, campaign_id, [Finding("video_offset", Verdict.FLAG, "Late.")])
    before, store = imported(), Path("store").absolute()
    with Path("workspace/goodtake.toml").open("a") as settings:
        settings.write(f'[store]\nurl = "{store}"\n')
    unmounted = Path("workspace/episodes").rename("unmounted")
    Path("workspace/episodes").mkdir()
    assert any("The files of 16 of the episodes" in notice for notice in judge_again()["notices"])
    assert imported() == before
    with Workspace(Path("workspace")) as workspace, workspace.reading() as tx:
        assert shared_findings(tx, campaign_id) == ["Late."]
    unmounted.rename(store)
    judge_again()
    assert has_met_the_new_checks(imported()[1])
    assert not any(Path("workspace/episodes").iterdir())


@WITH_OUTCOMES
def test_its_outcomes_are_read_wherever_they_were_stored(stored, goodtake):
    outcomes, (rows, _) = (["success", "failure", "unknown"] * 6)[:16], imported()
    accepted = outcomes[1::2]
    with open_workspace("workspace") as workspace:
        assert [workspace.episode(row.id).outcome for row in rows] == outcomes
    for path, expected in (
        ("source", outcomes),
        ("imported-delivery", accepted),
        ("converted/aloha-hdf5", outcomes[:3]),
        ("converted/zarr", outcomes[:3]),
    ):
        dataset = open_dataset(path)
        assert [dataset.episode(index).outcome for index in dataset.indices] == expected
    records = json.loads(Path("imported-delivery/delivery.json").read_text())["episodes"]
    assert [record["outcome"] for record in records] == accepted
    assert goodtake("verify", "imported-delivery", "--skip-lerobot").status == 0


@WITH_OUTCOMES
def test_its_corrections_summaries_and_model_are_used_as_stored(stored):
    assert read_corrections(Path("workspace/goodtake.toml"), "imported").ignore == ("joint_6",)
    rows, results = imported()
    with Workspace(Path("workspace")) as workspace:
        takes = {take.id: take for take in motion_takes(workspace, "imported")}
        again = gate2.judge([takes[row.id] for row in rows], ModelStore(workspace.models_folder).current())
    assert {gates[1].versions["model"] for gates in results} == {"v1"}
    assert [each.score for each in again] == pytest.approx([gates[1].score for gates in results], abs=1e-4)
    summary = VideoSummary.load(Path("workspace/episodes", rows[0].id, "camera0.npz"))
    assert (
        len(summary.block_change) == len(summary.lasting_seam) == summary.frames == 45
        and summary.colour_glimpses.size
    )


def said(*words):
    return run_command(*words, "--workspace", "workspace")


@WITH_LABELS
def test_its_corrections_are_found_delivered_and_can_be_undone(stored):
    [found] = said("episodes", "list", "--text", "two times")["episodes"]
    shown = said("episodes", "show", found["id"])
    assert (shown["instruction"], shown["outcome"]) == ("Wave {twice}", "success")
    assert [span["text"] for span in shown["subtasks"] + shown["mistakes"]] == ["Raise", "Wave", "Hesitated"]
    assert said("episodes", "list", "--text", "mistake")["episodes"] == [], "that edit was undone"
    assert said("export", "imported", "again")["episodes"]
    for delivery in ("imported-delivery", "again"):
        records = json.loads(Path(delivery, "delivery.json").read_text())["episodes"]
        [record] = [each for each in records if each["task"] == "Wave {twice}"]
        assert (record["paraphrases"], record["label_sources"]["subtasks"]) == (["Wave two times"], "script")
    said("episodes", "undo", "--by", "lead-1")
    assert said("episodes", "list", "--text", "twice")["episodes"] == []


@WITH_LABELS
def test_its_amendments_states_and_keys_still_hold(stored):
    assert said("campaign", "list")["states"]["braces"] == "paused"
    assert "target = 24" in said("campaign", "history", "recorded")["history"][1]["old_file"]
    assert said("campaign", "status", "recorded")["target"] == 30
    said("campaign", "file", "braces", "braces.toml")
    assert "placeholders = false" in Path("braces.toml").read_text()
    assert [each["name"] for each in said("operator", "list")["operators"] if not each["active"]] == [
        "senior-1"
    ]
    keys = json.loads(Path("keys.json").read_text())
    with Workspace(Path("workspace")) as workspace, workspace.reading() as tx:
        assert key_holder(tx, key_hash(keys["lead-1"])).name == "lead-1"
        with pytest.raises(RefusedError, match="revoked"):
            key_holder(tx, key_hash(keys["lead-2"]))


@WITH_LABELS
def test_its_marks_are_applied_by_convert(stored):
    run_command("convert", "source", "marked", "--to", "lerobot-v3")
    dataset = open_dataset("marked")
    episodes = [dataset.episode(index) for index in dataset.indices]
    assert [each.rows for each in episodes] == [30, 45]
    assert episodes[0].task == "Wave once"


@WITH_LABELS
def test_its_table_calibration_still_finds_an_object(stored):
    picture, true_m = start_picture(
        "l1", cell_of({"object": "red cube", "position": "far-left", "orientation": "0"}), 0
    )
    folder = Path("workspace/rigs/toy")
    camera = load_table_camera(ToyRig(ShowingCamera(picture=picture)), folder, read_calibration(folder))
    assert min(dist((each.x_m, each.y_m), true_m) for each in camera.read(picture).things) < 0.01


@WITH_LABELS
def test_its_measured_scene_is_judged_again_in_whichever_cell_it_is_moved_to(stored):
    [take] = said("episodes", "list", "scenes", "--cell", "position=far-right")["episodes"]
    [record] = json.loads(Path("scenes-delivery/delivery.json").read_text())["episodes"]
    assert take["start_cm"] and take["start_cm"] == record["start_cm"]
    assert record["recorded_as_cell"]["position"] == "far-left"
    said("episodes", "move", take["id"], "--by", "lead-1", "--cell", "position=far-left")
    said("qa", "run", "scenes")
    shown = said("episodes", "show", take["id"])
    assert "scene_mismatch" in [each["check"] for each in shown["findings"]]
    assert any(each["text"].startswith("Started although the scene check") for each in shown["history"])


@WITH_LABELS
def test_its_proposals_stay_a_models_and_their_delivery_verifies(stored, goodtake):
    [take] = said("episodes", "list", "grasps")["episodes"]
    shown = said("episodes", "show", take["id"])
    assert shown["subtasks"] and len(shown["mistakes"]) == 1
    assert {(each["source"], each["proposed"]) for each in shown["labels"]} == {("model", True)}
    assert goodtake("verify", "grasps-delivery", "--skip-lerobot").status == 0


@WITH_LABELS
def test_its_estimated_outcomes_are_the_same_when_it_is_judged_again(stored):
    def outcomes():
        takes = sorted(said("episodes", "list", "bowls")["episodes"], key=lambda each: each["source_index"])
        return [said("episodes", "show", each["id"])["outcome"] for each in takes]

    before = outcomes()
    assert before[0] == "failure" and before.count("success") >= 7
    said("qa", "run", "bowls")
    assert outcomes() == before


@WITH_RETURNS
def test_its_returns_void_delivery_and_customers_choices_still_hold(stored, goodtake):
    assert goodtake("verify", "reshaped-delivery", "--skip-lerobot").status == 0
    contents = said("delivery", "show", "acme:1")["contents"]
    assert [each["returned"] for each in contents] == [None, "waiting", None, None]
    assert said("delivery", "show", "globex:1")["voided"]["unsent"]
    with pytest.raises(RefusedError, match="has had no delivery"):
        said("export", "grasps", "topped-up", "--customer", "globex", "--top-up")
    said("export", "returned", "again", "--customer", "acme")
    before, again = open_dataset("reshaped-delivery").episode(0), open_dataset("again").episode(0)
    assert list(again.cameras) == ["top"] and Path("again/failed").is_dir()
    np.testing.assert_array_equal(again.columns["action"].values, before.columns["action"].values)


@WITH_RETURNS
def test_its_truncated_bag_is_still_flagged(stored):
    said("qa", "run", "bags")
    [take] = said("episodes", "list", "bags")["episodes"]
    assert "end of the recording is lost" in str(said("episodes", "show", take["id"])["findings"])


@WITH_RETURNS
def test_its_leaders_keep_their_torques_and_their_weights(stored):
    with open_workspace("workspace") as workspace:
        log = workspace.episode(*workspace.episode_ids("powered")).capture.joints
    motors_nm = json.loads(Path("leader_torque.json").read_text())
    np.testing.assert_allclose(log.leader_torque_nm[-1], motors_nm, atol=0.05)
    assert max(map(abs, motors_nm)) > 1
    assert len(read_calibration(Path("workspace/rigs/powered")).leader_weights) == 2
    assert len(load_rig(Path("workspace/rigs/solo.toml")).info.embodiment.joints) == 7


@WITH_LEADERS
def test_its_takes_keep_their_leader_clutch_and_camera_controls_and_its_problems_their_state(stored):
    with Workspace(Path("workspace")) as workspace, workspace.reading() as tx:
        rows = [row for row in list_episodes(tx) if row.campaign == "driven"]
        clutched = read_manifest(workspace.episode_folder(rows[1].id))
        assert len(get_campaign(tx, "driven").task.start_pose_deg) == 16
        assert [each.report.about for each in open_problems(workspace)] == ["scene"]
    assert [row.leader for row in rows] == ["keyboard", "arms"]
    assert clutched.provenance.break_s > 0 and clutched.provenance.leader_offset_rad[0] == pytest.approx(-0.1)
    assert clutched.layout["cameras"][0]["setup"]["controls"]["exposure_ms"]["got"] == 8
    assert (
        run_command("verify", "driven-delivery", "--skip-lerobot")
        and "keyboard" in Path("driven-delivery/README.md").read_text()
    )
    file = load_rig(Path("workspace/rigs/headset.toml")).file
    assert (str(file.vr.headset), file.cameras["head"].exposure_ms) == ("192.0.2.20", 8)
