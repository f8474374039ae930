"""Make the small workspace that every later version must open. Run it once for each new format.

python -m scripts.make_fixture NAME
"""

import json
import shutil
import sys
import tarfile
import time
from contextlib import chdir, suppress
from itertools import cycle
from math import degrees
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import Mock

from goodtake import open_dataset
from goodtake.campaigns.importing import import_dataset
from goodtake.campaigns.problem_reports import ProblemKind, close_problem
from goodtake.campaigns.registration import register
from goodtake.catalog.episodes import list_episodes
from goodtake.catalog.settings import SETTINGS
from goodtake.collect.status import ArmState
from goodtake.datasets.marking import mark_episodes, undo_marks
from goodtake.datasets.marks import usual_marks_path
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.episodes.camera_setup import CameraSetup, ControlReadback
from goodtake.episodes.episode import Ending, TaskOutcome
from goodtake.episodes.labels import EpisodeLabels
from goodtake.episodes.manifest import read_manifest
from goodtake.evaluate.evaluations import plan_evaluation
from goodtake.evaluate.plan import TrialDesign
from goodtake.evaluate.running import run_unattended
from goodtake.operators.keys import issue_key, revoke_keys
from goodtake.review import reviewing
from goodtake.review.decisions import Decision, Trim
from goodtake.review.moving import move_episode
from goodtake.review.qa_run import run_qa
from goodtake.rigs.calibration import write_calibration
from goodtake.rigs.leaders.jog.interface import KeyAction
from goodtake.rigs.leaders.jog.settings import KeyboardSettings
from goodtake.rigs.rig_file import template
from goodtake.rigs.setup.calibrating import calibrate
from goodtake.robots.openarm import OPENARM_V2
from goodtake.shifts.assignment import assign
from goodtake.shifts.sealed_takes import change_ending
from goodtake.shifts.shift import SceneDoubtedError, open_shift
from goodtake.shifts.workspace_rigs import calibration_folder, write_rig_file
from goodtake.sim.rig import SimRig
from goodtake.sim.twin.bodies import PlantErrors
from testbed import powered_leaders
from testbed.bags import teleoperated
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import accepted_takes, seal
from testbed.episodes import make_episode, write_dataset
from testbed.grasping import pick_and_place
from testbed.jogging import tap_keys
from testbed.outcomes import table_take
from testbed.printed_mat import filmed_mat, printed_sheets
from testbed.start_pictures import MARKS_CM, ShowingCamera
from testbed.toy_rig import PROVENANCE, START_RAD, ClockSensor, NumberedCamera, ToyRig
from tests.support.stored import FIXTURES, contents_of, run_command


def record(workspace) -> None:
    task = {"instruction": "Reach for the object", "steps": ["Reach"], "simulation": "l1", "length_s": (0, 2)}
    add_campaign(workspace, "recorded", task=task, plan={"hold_out": 0.1})
    rig = SimRig(width=64, height=48)
    rig.sensors = lambda: [ClockSensor(clock=rig.now_mono_ns)]
    with open_shift(workspace, assign(workspace, "recorded", "junior-1"), rig) as shift:
        for _ in range(2):
            shift.next_scene()
            shift.engage()
            shift.start()
            shift.advance(1.2)
            outcome = shift.stop()
        shift.station.hold()
    limits = "[limits]\nall = { max_speed_deg_s = 90 }\n"
    write_rig_file(workspace.root / "rigs" / "bench.toml", template("dk1") + limits)
    change_ending(workspace, outcome.take.id, Ending.DISCARDED)
    plan_evaluation(workspace, "first", "recorded", ["policies:still"], "sim", TrialDesign(1, 0, 0))
    still = {"policies:still": lambda seen: seen["observation.state"]}
    run_unattended(workspace, "first", "lead-1", rig=SimRig(cameras=False), policies=still)


def review(workspace) -> None:
    with (workspace.root / SETTINGS).open("a") as settings:
        settings.write('\n[joints]\nunits = "rad"\n\n[joints.campaigns.imported]\nignore = ["joint_6"]\n')
    episodes = [
        make_episode(index, rows=45, outcome=outcome) for index, outcome in zip(range(16), cycle(TaskOutcome))
    ]
    import_dataset(workspace, write_dataset(Path("source"), episodes), "imported")
    for to in ("aloha-hdf5", "zarr"):
        write_dataset(
            Path("converted", to), [make_episode(rows=3, outcome=outcome) for outcome in TaskOutcome], to
        )
    for campaign in ("recorded", "imported"):
        run_qa(workspace, campaign)
    with workspace.reading() as tx:
        rows = list_episodes(tx, candidates=True)
    for at, row in enumerate(rows):
        trim = Trim(0.1, 1.0) if at == 2 else None
        decision = Decision(at % 2 == 0, "hesitant" if at % 2 else None, "Made by a script.", trim)
        reviewing.submit(workspace, row.id, "lead-1", decision, simulated=True)


def check_scenes(workspace) -> None:
    """Calibrate a camera to the table, and record a wrong scene that is overridden, moved and delivered."""
    toy = ToyRig(ShowingCamera(picture=filmed_mat(printed_sheets(Path("mat.pdf")))), simulated=False)
    calibrate(toy, calibration_folder(workspace.root, "toy"), Mock(), ["table"])
    with (workspace.root / SETTINGS).open("a") as settings:
        settings.write(
            "\n[simulated_scenes]\nwrong_share = 1\nmended_share = 0\n\n[outcome]\nvision = false\n"
        )
    task = {"instruction": "Reach", "simulation": "l1", "length_s": (0, 2)}
    grid = {"object": ["red cube"], "position": ["far-left", "far-right"]}
    plan = {"exclude": [{"object": "red cube", "position": "far-right"}]}
    add_campaign(workspace, "scenes", task=task, grid=grid, plan=plan, positions_cm=MARKS_CM)
    rig = SimRig(cameras={"head": (320, 240)})
    with open_shift(workspace, assign(workspace, "scenes", "junior-1"), rig) as shift:
        shift.next_scene()
        shift.engage()
        with suppress(SceneDoubtedError):
            shift.start()
        shift.start_anyway()
        shift.advance(1.2)
        take = shift.stop().take
        shift.station.hold()
    move_episode(workspace, take.id, "lead-1", {"position": "far-right"}, "Made by a script.")
    reviewing.submit(workspace, take.id, "lead-1", Decision(True, None, "Made by a script."), simulated=True)
    deliver(workspace, DeliveryOrder(campaigns=("scenes",)), Path("scenes-delivery"))


def propose(workspace) -> None:
    """Have outcomes estimated. Have subtasks and a mistake proposed, and deliver them in columns."""
    takes = [table_take(index, "bowl" if index else "untouched") for index in range(10)]
    import_dataset(workspace, write_dataset(Path("bowls"), takes), "bowls")
    run_qa(workspace, "bowls")
    import_dataset(workspace, write_dataset(Path("grasps"), [pick_and_place(0, "missed grasp")]), "grasps")
    run_qa(workspace, "grasps")
    with workspace.reading() as tx:
        [row] = [row for row in list_episodes(tx) if row.campaign == "grasps"]
    reviewing.submit(workspace, row.id, "lead-1", Decision(True, None, "Made by a script."), simulated=True)
    order = DeliveryOrder(campaigns=("grasps",), extras=("subtasks", "outcome", "quality"))
    deliver(workspace, order, Path("grasps-delivery"))


def follow_up(workspace) -> None:
    """Deliver with edits and a failed take, take a return, void a delivery, and import a truncated bag."""

    def run(*words):
        return run_command(*words, "--workspace", workspace.root)

    add_campaign(workspace, "returned")
    accepted_takes(workspace, range(3), "returned", rows=45)
    seal(workspace, make_episode(3, rows=45), "returned", ending=Ending.FAILED)
    edits = ("--rename", "head=top", "--actions", "delta", "--repair", "--with", "failures")
    run("export", "returned", "reshaped-delivery", "--customer", "acme", *edits)
    Path("returns.txt").write_text("1: made by a script\n")
    run("delivery", "returns", "acme:1", "returns.txt", "--by", "lead-1")
    run("export", "grasps", "unsent-delivery", "--customer", "globex")
    run("delivery", "void", "globex:1", "--by", "lead-1", "--why", "Made by a script.", "--unsent")
    [storage] = teleoperated("mcap", 1).write(Path("bags/cut")).glob("*.mcap")
    storage.write_bytes(storage.read_bytes()[:200_000])
    import_dataset(workspace, Path("bags"), "bags")


def power_leaders(workspace) -> None:
    """Weigh a twin's leaders, record with their torques, and write rig files with the newer settings."""
    _, rig = powered_leaders.unweighed_rig(PlantErrors())
    weighed = rig.calibration.model_copy(update={"leader_weights": powered_leaders.weights(PlantErrors())})
    write_calibration(calibration_folder(workspace.root, "powered"), weighed)
    feedback = "powered_leaders = true\nforce_feedback = 0.3\n"
    write_rig_file(workspace.root / "rigs" / "powered.toml", feedback + template("openarm"))
    lens = "[cameras.head]\nintrinsics = { fx = 615, fy = 615, cx = 480, cy = 270 }"
    one_arm = "grip_feedback = 0.5\n" + template("dk1", one_arm=True).replace("[cameras.head]", lens)
    write_rig_file(workspace.root / "rigs" / "solo.toml", one_arm)
    (workspace.root / "rigs" / "twin-dk1.toml").write_text("motor_timeout_s = 0.5\n")
    add_campaign(workspace, "powered")
    with powered_leaders.connected(workspace.root, settings=feedback) as (plant, station):
        powered_leaders.power(plant, station)
        powered_leaders.follow(plant, station)
        station.start_take(PROVENANCE.model_copy(update={"campaign": "powered"}))
        station.advance(0.3)
        folder = station.stop_take(Ending.COMPLETE)
        Path("leader_torque.json").write_text(json.dumps([each.torque_nm for each in plant.leader_motors]))
    with workspace.writing() as tx:
        register(tx, read_manifest(folder))


def work_a_shift(workspace) -> None:
    """Record with the keyboard, and then with a clutch and a locked camera. Report two problems."""
    with (workspace.root / SETTINGS).open("a") as settings:
        settings.write("\n[shift]\ncountdown_s = 3\n\n[live_page]\nport = 8800\n")
    locked = template("dk1").replace(
        "[cameras.head]", "[cameras.head]\nexposure_ms = 8\nwhite_balance_k = 4600"
    )
    write_rig_file(workspace.root / "rigs" / "headset.toml", locked + '\n[vr]\nheadset = "192.0.2.20"\n')
    pose_deg = dict(zip((joint.name for joint in OPENARM_V2.joints), map(degrees, START_RAD), strict=True))
    task = {"instruction": "Reach", "simulation": "l1", "length_s": (0, 2), "start_pose_deg": pose_deg}
    add_campaign(workspace, "driven", task=task)
    rig = SimRig(width=64, height=48, other_leader=KeyboardSettings())
    with open_shift(workspace, assign(workspace, "driven", "junior-1"), rig) as shift:
        shift.next_scene()
        shift.start()
        tap_keys(shift.station, KeyAction.DOWN, 8)
        take = shift.stop().take
    reviewing.submit(workspace, take.id, "lead-1", Decision(True, None, "Made by a script."), simulated=True)
    deliver(workspace, DeliveryOrder(campaigns=("driven",)), Path("driven-delivery"))
    camera = NumberedCamera()
    camera.setup = CameraSetup(controls={"exposure_ms": ControlReadback(asked=8.04, got=8.0)})
    with open_shift(workspace, assign(workspace, "driven", "junior-1"), toy := ToyRig(camera)) as shift:
        shift.next_scene()
        shift.engage()
        shift.begin_break()
        time.sleep(0.3)
        shift.end_break()
        toy.toy.leaders = toy.toy.position_rad + 0.1
        shift.station.release_clutch()
        shift.station.wait_for(ArmState.FOLLOW)
        shift.start()
        shift.advance(0.5)
        shift.stop(Ending.DISCARDED)
        for about in (ProblemKind.CAMERA, ProblemKind.SCENE):
            shift.report_problem(about, "Made by a script.")
    close_problem(workspace, 1, "lead-1", "Made by a script.")


def correct(workspace) -> dict:
    """Label, amend and close campaigns, change the roster, and mark the source. Return two leads' keys."""

    def run(*words):
        return run_command(*words, "--workspace", workspace.root)

    with workspace.reading() as tx:
        rows = [row for row in list_episodes(tx, candidates=True) if row.campaign == "imported"]
    first, second = [row.id for row in rows if row.status == "accepted"][:2]
    run(
        *("episodes", "label", first, "--by", "lead-1", "--source", "script", "--outcome", "success"),
        *("--instruction", "Wave {twice}", "--paraphrase", "Wave two times"),
        *("--subtask", "0:0.5:Raise", "--subtask", "0.5:1:Wave", "--mistake", "0.2:0.4:Hesitated"),
    )
    run("episodes", "label", second, "--by", "lead-1", "--source", "script", "--instruction", "A mistake")
    run("episodes", "undo", "--by", "lead-1")
    run("campaign", "file", "recorded", "amended.toml")
    Path("amended.toml").write_text(Path("amended.toml").read_text().replace("target = 24", "target = 30"))
    run("campaign", "amend", "recorded", "amended.toml", "--by", "lead-1")
    add_campaign(workspace, "braces", task={"instruction": "Type {object}", "placeholders": False})
    run("campaign", "pause", "braces", "--by", "lead-1", "--reason", "Waiting for a gripper")
    run("operator", "deactivate", "senior-1", "--by", "lead-1")
    with workspace.writing() as tx:
        keys = {lead: issue_key(tx, lead, "Tablet")[1] for lead in ("lead-1", "lead-2")}
        revoke_keys(tx, "lead-2")
    source, marks = open_dataset("source"), usual_marks_path(Path("source"))
    mark_episodes(source, marks, [0], EpisodeLabels("Wave once"), kept_rows=(5, 35))
    mark_episodes(source, marks, range(2, 16), EpisodeLabels(), left_out=True)
    undo_marks(marks, mark_episodes(source, marks, [1], EpisodeLabels(), left_out=True)[0])
    return keys


def main(name: str) -> None:
    if (archive := FIXTURES / f"{name}.tar.xz").exists():
        sys.exit(f"{archive} is a promise, and is never made again.")
    with TemporaryDirectory(prefix="lab-") as scratch, chdir(scratch):
        with staffed_workspace(Path("workspace")) as workspace:
            record(workspace)
            review(workspace)
            check_scenes(workspace)
            propose(workspace)
            follow_up(workspace)
            power_leaders(workspace)
            work_a_shift(workspace)
            Path("keys.json").write_text(json.dumps(correct(workspace)))
            deliver(workspace, DeliveryOrder(campaigns=("recorded",)), Path("delivery"))
            deliver(workspace, DeliveryOrder(campaigns=("imported",)), Path("imported-delivery"))
        for command in (
            ("qa", "train", "imported"),
            ("qa", "use", "v1"),
            ("qa", "run", "imported"),
            ("delivery", "notice", "recorded", "notice"),
            ("operator", "rate", "junior-1", "45"),
            ("backup", "backup"),
        ):
            run_command(*command, "--workspace", "workspace")
        Path("contents.json").write_text(json.dumps(contents_of(Path("workspace")), indent=1))
        shutil.rmtree("workspace/logs")
        FIXTURES.mkdir(exist_ok=True)
        with tarfile.open(archive, "w:xz") as tar:
            for part in (
                "workspace",
                "backup",
                "delivery",
                "imported-delivery",
                "scenes-delivery",
                "grasps-delivery",
                "reshaped-delivery",
                "driven-delivery",
                "leader_torque.json",
                "source",
                "source.marks.json",
                "keys.json",
                "converted",
                "contents.json",
            ):
                tar.add(part)


if __name__ == "__main__":
    main(*sys.argv[1:])
