"""The rigs twin-openarm and twin-dk1 as a user meets them: recording, rig files, rehearsals and trials."""

import json
import os
import select
from dataclasses import replace

import numpy as np
import pytest

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.catalog.operators import get_operator, operator_totals, update_operator
from goodtake.catalog.rig_files import TWINS
from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.episodes.episode import EpisodeKind
from goodtake.robots.conventions import conventions_of
from goodtake.shifts.assignment import assign
from goodtake.shifts.confirmations import Confirmations, Question
from goodtake.shifts.rig_thread import RigThread
from goodtake.shifts.shift import Shift, open_shift
from goodtake.shifts.unattended import start_scripted_take
from goodtake.shifts.workspace_rigs import find_rig, find_twin, usual_rig
from goodtake.sim.settings import TABLE_Z_M
from goodtake.sim.twin.makes import TWIN_MAKES
from goodtake.sim.twin.operated import OperatedTwin
from goodtake.sim.twin.rehearsals import ADVICE, RehearsedFault
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.peers import load_in_lerobot
from testbed.sim_takes import sim_campaign
from testbed.twins import heights_m
from tests.support.shifts import takes

on_both = pytest.mark.parametrize("name", TWINS)


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("GOODTAKE_WORKSPACE", str(tmp_path / "lab"))
    with staffed_workspace(tmp_path / "lab") as workspace:
        add_campaign(workspace, **sim_campaign("l1").model_dump(exclude_unset=True) | {"name": "bowl"})
        yield workspace


def add_lines(workspace, name, text):
    (workspace.root / "rigs" / f"{name}.toml").write_text(text)


@pytest.mark.parametrize(("name", "joints"), [("twin-openarm", 16), ("twin-dk1", 14)])
def test_a_campaign_goes_from_recording_to_a_delivery_that_lerobot_loads(
    name, joints, workspace, goodtake, tmp_path
):
    with workspace.writing() as tx:
        update_operator(tx, get_operator(tx, "lead-1").id, simulated_skill=1.0)
    recorded = goodtake(
        "record", "--headless", "--campaign", "bowl", "--operator", "lead-1", "--rig", name, "--episodes", 1
    )
    assert "Take 1/1: pass" in recorded.err
    [take] = takes(workspace)
    assert (take.rig, take.simulated) == (name, True)
    assert goodtake("qa", "run", "bowl").status == 0
    assert (
        goodtake("review", "submit", take.id, "--accept", "--reviewer", "lead-2", "--simulated").status == 0
    )
    delivered = goodtake("export", "bowl", tmp_path / "out", "--with", "intrinsics")
    assert delivered.status == 0, delivered.err
    dataset = load_in_lerobot(tmp_path / "out")
    assert len(dataset) == round(take.duration_s * 30)
    assert dataset[100]["action"].shape == (joints,) and dataset[100]["observation.images.head"].std() > 0.05
    [lenses] = (tmp_path / "out").rglob("*intrinsics*")
    assert json.dumps(json.loads(lenses.read_text())).count("the simulator") == 3


def test_the_dk1s_bounds_are_given_from_its_table_and_kept_in_the_campaigns_frame(workspace):
    add_lines(workspace, "twin-dk1", "[Bounds-CM]\nx = [-20, 60]\ny = [-60, 60]\nz = [10, 60]")
    rig = find_twin(workspace.root, "twin-dk1", stepped=True)
    tools_m = rig.info.embodiment.tools_m(rig.plant.followers.position_rad)
    np.testing.assert_allclose(tools_m[:, 2], heights_m(rig.plant), atol=0.005)
    assert rig.info.workspace.low_m[2] == pytest.approx(TABLE_Z_M + 0.1)
    assert conventions_of(rig.info.embodiment)[0].frame.startswith("42 cm above the table")


def test_added_lines_reach_the_motors_and_a_mistake_names_its_line(workspace, goodtake):
    add_lines(workspace, "twin-openarm", "motor_timeout_s = 0.5")
    rig = find_twin(workspace.root, "twin-openarm", stepped=True)
    with open_station(rig, workspace.root) as station:
        station.engage()
    assert {motor.timeout_s for motor in rig.plant.follower_motors} == {0.5}
    assert usual_rig(workspace.root) == "sim"
    add_lines(workspace, "twin-openarm", "[limits]\npowered_leaders = true")
    assert "line 2: 'powered_leaders' belongs at the top" in goodtake("rig", "check", "twin-openarm").err
    add_lines(workspace, "twin-openarm", "grip_nm = 1\n\n[limits]\nall = { max_speed_deg_s = 9000 }")
    assert "twin-openarm.toml, line 4" in goodtake("rig", "check", "twin-openarm").err


def test_limits_that_keep_the_arms_from_their_start_pose_end_in_advice_and_not_in_a_hang(
    workspace, monkeypatch
):
    monkeypatch.setattr("goodtake.shifts.shift._RETURN_TIMEOUT_S", 1)
    rig = OperatedTwin(TWIN_MAKES["twin-openarm"], cameras=False, rig_settings="gravity_share = 0.3")
    with open_shift(workspace, assign(workspace, "bowl", "lead-1"), rig) as shift:
        shift.engage()
        shift.advance(0.5)
        shift.next_scene()
        with pytest.raises(GoodtakeError, match=r"rigs/twin-openarm\.toml .* lets the arms sag"):
            shift.start()


def test_the_hand_stops_carrying_a_leader_that_the_workspace_powers(workspace):
    rig = OperatedTwin(TWIN_MAKES["twin-openarm"], cameras=False, rig_settings="powered_leaders = true")
    with open_shift(workspace, assign(workspace, "bowl", "lead-1"), rig) as shift:
        shift.advance(0.3)
        limp_nm, held_m = abs(rig.plant.leading_hands.torque_nm).max(), rig.plant.leaders.pinch(0).position_m
        shift.station.power_leaders()
        for _ in range(30):
            shift.advance(0.1)
            assert np.linalg.norm(rig.plant.leaders.pinch(0).position_m - held_m) < 0.01
        assert abs(rig.plant.leading_hands.torque_nm).max() < limp_nm / 5


@on_both
def test_no_line_and_no_address_leads_a_twin_to_a_device(name, workspace):
    master, slave = os.openpty()
    device = os.ttyname(slave)
    for text in (
        'robot = "lerobot"',
        f'KER = "{device}"',
        'Can-Interface = "slcan"',
        f'[left]\nfollower = "{device}"',
        f'[Right]\nLeader = "{device}"',
        f'[right]\nleader = {{ port = "{device}" }}',
        '[left.leader]\ndriver = "lerobot"',
        f'[leader]\ndriver = "ker"\nport = "{device}"',
        f'[arm]\nfollower = "{device}"',
        f'[cameras.top]\ndriver = "uvc"\npath = "{device}"',
        '[sensors.force]\ndriver = "any"',
        f'[pedals]\ndevice = "{device}"',
    ):
        add_lines(workspace, name, text)
        with pytest.raises(GoodtakeError, match=r"line \d: A twin .* never opens a real one"):
            find_rig(workspace.root, name)
    add_lines(workspace, name, "")
    wiring = find_rig(workspace.root, name).wiring
    for address in (device, f"../../..{device}"):
        with pytest.raises(GoodtakeError, match="has no wire"):
            wiring.serial_port(address, 9600)
        with pytest.raises(GoodtakeError, match="has no wire"):
            wiring.open_can_bus(address, "slcan")
    assert select.select([master], [], [], 0)[0] == []
    os.close(master), os.close(slave)


def test_a_twin_with_a_person_at_it_asks_before_it_moves_and_its_takes_are_still_simulated(workspace):
    rig = find_rig(workspace.root, "twin-dk1")
    confirmations = Confirmations(RigThread(Shift(workspace, assign(workspace, "bowl", "junior-1"), rig)))
    confirmations.ask(Question.ENGAGE)
    assert confirmations.question is Question.ENGAGE and rig.info.marks_takes_simulated


def test_what_a_twin_cannot_do_is_refused_plainly(workspace, goodtake):
    assert "needs no calibration" in goodtake("rig", "calibrate", "twin-dk1").err
    assert "cannot name a rig" in goodtake("rig", "new", "twin-dk1", "--template", "dk1").err
    record = "record", "--headless", "--campaign", "bowl", "--operator", "junior-1", "--rehearse", "any"
    assert "only on a twin" in goodtake(*record, "--rig", "sim").err
    assert "cannot be held out" in goodtake(*record, "--rig", "twin-dk1", "--held-out").err


CAUSES = {
    RehearsedFault.TRIPPED_MOTOR: "motor_fault",
    RehearsedFault.HOT_MOTOR: "motor_hot",
    RehearsedFault.LEADER_CABLE: "leader_failed",
    RehearsedFault.DEAD_BUS: "bus_failed",
    RehearsedFault.BLOCKED_FOLLOWER: "sustained_torque following_error",
}


@pytest.mark.parametrize("fault", RehearsedFault)
def test_a_rehearsed_fault_happens_and_its_advice_gets_the_arms_back(fault, workspace):
    name = TWINS[list(RehearsedFault).index(fault) % 2]
    cameras = fault is RehearsedFault.STALLED_CAMERA and {"head": (64, 48)}
    rig = OperatedTwin(TWIN_MAKES[name], cameras=cameras)
    assignment = replace(assign(workspace, "bowl", "junior-1", EpisodeKind.PRACTICE), rehearsed=(fault,))
    with open_shift(workspace, assignment, rig) as shift:
        station = shift.station
        shift.next_scene()
        start_scripted_take(shift)
        while (status := station.status()).arms.state is ArmState.FOLLOW:
            if any(camera.problem for camera in status.cameras):
                break
            assert not shift.advance()
        assert shift.state.rehearsal_advice == ADVICE[fault]
        assert status.arms.cause in CAUSES[fault] if fault in CAUSES else status.arms.cause is None
        station.advance(1.5)
        shift.stop()
        station.advance(0.6)
        if "clear the fault" in ADVICE[fault]:
            station.clear_fault()
        if "park" in ADVICE[fault]:
            with pytest.raises(RefusedError, match="88 °C"):
                station.engage()
            station.park()
            station.wait_for(ArmState.OFF)
            station.advance(1)
        shift.next_scene()
        start_scripted_take(shift)
        assert shift.state.mid_take and not shift.state.rehearsal_advice
    with workspace.reading() as tx:
        totals = operator_totals(tx, get_operator(tx, "junior-1").id)
    assert (totals.practice, totals.rejected, totals.pending, totals.abandoned) == (2, 0, 0, 0)
