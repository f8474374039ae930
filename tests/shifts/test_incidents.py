"""Holds and faults: how they are logged and shown, and what becomes of the takes that they end."""

import csv
import os
import signal
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pytest

from goodtake.campaigns.forecast import campaign_forecast
from goodtake.catalog.operators import get_operator
from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.episodes.episode import Ending
from goodtake.operators.scorecard import scorecard
from goodtake.rigs.rig_file import load_rig
from goodtake.shifts.assignment import assign
from goodtake.shifts.rig_choice import preflight
from goodtake.shifts.shift import open_shift
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.recording_process import kill_control_process, wait_until
from testbed.toy_rig import NumberedCamera, ToyRig, follow, waving
from testbed.workstation import Workstation


@pytest.fixture
def workspace(tmp_path):
    with staffed_workspace(tmp_path) as workspace:
        add_campaign(workspace)
        yield workspace


@pytest.fixture
def run(goodtake, workspace):
    return lambda *words: goodtake(*words, "--workspace", workspace.root)


def shift_on(workspace, rig):
    return open_shift(workspace, assign(workspace, "cubes", "junior-1"), rig)


def start_take(shift):
    shift.next_scene()
    shift.engage()
    shift.start()
    shift.advance(0.5)


def logged(run, *words):
    return run("rig", "incidents", *words, "--json").json["incidents"]


def test_incidents_keep_their_order_on_a_rig_whose_time_passes_faster_than_the_wall_clocks(workspace, run):
    rig = ToyRig(control_rate_hz=25)
    with open_station(rig, workspace.root) as station:
        follow(station)
        station.hold()
        rig.toy.faults[9] = "overload"
        station.advance(1)
    assert [each["cause"] for each in logged(run)] == ["requested", "motor_fault"]


def test_a_lead_sees_every_stop_with_its_cause_joint_and_take_and_which_motor_keeps_failing(workspace, run):
    rig = ToyRig(NumberedCamera(), simulated=False)
    with shift_on(workspace, rig) as shift:
        shift.engage()
        shift.station.hold()
        start_take(shift)
        rig.toy.faults[9] = "overload"
        shift.advance()
        take = shift.stop().take
        for joint in (2, 9):
            shift.station.clear_fault()
            shift.advance()
            rig.toy.faults[joint] = "overcurrent"
            shift.advance()
        assert len(logged(run)) == 4, "while the shift goes on"
        shift.station.clear_fault()
        shift.engage()

    assert [
        (each["state"], each["cause"], each["joint"], each["episode_id"]) for each in logged(run, "toy")
    ] == [
        ("hold", "requested", None, None),
        ("fault", "motor_fault", "right_joint_2", take.id),
        ("fault", "motor_fault", "left_joint_3", None),
        ("fault", "motor_fault", "right_joint_2", None),
    ]
    tallies = run("rig", "incidents", "--json").json["joints"]
    assert [(each["joint"], each["incidents"]) for each in tallies] == [
        ("right_joint_2", 2),
        ("left_joint_3", 1),
    ]
    assert (
        len(logged(run, "--joint", "RIGHT_JOINT_2", "--days", 1)) == 2
        and len(logged(run, "--cause", "requested")) == 1
    )
    assert "2 motor_fault" in run("rig", "incidents").out
    assert "There is no rig 'tyo'" in run("rig", "incidents", "tyo").err
    assert "There is no incident 9" in run("rig", "incident", 9).err


def test_an_incident_keeps_the_five_seconds_before_it_and_survives_a_backup(
    workspace, run, goodtake, tmp_path_factory
):
    rig, out = ToyRig(), tmp_path_factory.mktemp("out")
    with open_station(rig, workspace.root) as station:
        follow(station)
        station.advance(7)
        rig.toy.faults[3] = "<b>overload</b>"
        station.advance(0.005)
        tripped_s = (rig.now_mono_ns() - rig.toy.began_mono_ns) / 1e9 - 0.005
    (workspace.root / "incidents" / "cut-short.npz").write_bytes(b"PK")
    run("backup", out / "backup")
    goodtake("restore", out / "backup", "--workspace", out / "restored")

    shown = goodtake(
        "rig",
        "incident",
        1,
        "--csv",
        out / "a.csv",
        "--html",
        out / "a.html",
        "--workspace",
        out / "restored",
    )
    assert "left_joint_4 before it" in shown.out
    rows = list(csv.DictReader((out / "a.csv").read_text().splitlines()))
    time_s, leader_rad = (
        np.array([float(row[key]) for row in rows]) for key in ("time_s", "leader_rad.left_joint_4")
    )
    assert (len(rows), time_s[-1]) == (1000, 0)
    assert leader_rad == pytest.approx([waving(tripped_s + each)[3] for each in time_s], abs=1e-4)
    page = (out / "a.html").read_text()
    assert "&lt;b&gt;overload" in page and "<b>overload" not in page and page.count("<svg") == 4


def counts(workspace):
    with workspace.reading() as tx:
        card = scorecard(tx, get_operator(tx, "junior-1"))
    return card.pending + card.accepted + card.rejected + card.abandoned


def trip(arms):
    arms.faults[9] = "overload"


def unplug_leaders(arms):
    arms.leaders_silent = True


@pytest.mark.parametrize("ending", [Ending.COMPLETE, Ending.DISCARDED, Ending.FAILED])
@pytest.mark.parametrize(("mishap", "words"), [(trip, "overload"), (unplug_leaders, "leaders do not answer")])
def test_a_take_that_the_rig_ended_counts_for_nothing_however_it_is_stopped(workspace, mishap, words, ending):
    rig = ToyRig(NumberedCamera())
    with shift_on(workspace, rig) as shift:
        start_take(shift)
        mishap(rig.toy)
        shift.advance(0.3)
        outcome = shift.stop(ending)
    assert (outcome.take.ending, outcome.take.status) == (
        Ending.INTERRUPTED,
        None,
    ) and words in outcome.problem
    assert counts(workspace) == 0
    assert not any(cell.pending + cell.failures for cell in campaign_forecast(workspace, "cubes").cells)


def test_a_take_that_the_operator_held_or_that_went_on_after_a_hiccup_is_still_judged(workspace):
    rig = ToyRig(NumberedCamera())
    with shift_on(workspace, rig) as shift:
        start_take(shift)
        unplug_leaders(rig.toy)
        shift.advance(0.3)
        rig.toy.leaders_silent = False
        shift.engage()
        shift.station.hold()
        assert shift.stop().take.ending is Ending.COMPLETE
    assert counts(workspace) == 1


@pytest.fixture
def dk1(workspace):
    with Workstation("dk1", workspace.root) as bench:
        try:
            yield bench
        finally:
            kill_control_process(load_rig(bench.rig_file).info)


@pytest.mark.realtime
def test_a_real_motors_trip_ends_its_take_and_one_while_off_can_be_cleared(workspace, run, dk1):
    rig = load_rig(dk1.rig_file)
    with shift_on(workspace, rig) as shift:
        start_take(shift)
        dk1.motors[8].trip(0xE)
        wait_until(lambda: shift.station.status().arms.state is ArmState.FAULT)
        outcome = shift.stop()
        shift.station.release()
    assert outcome.take.ending is Ending.INTERRUPTED and counts(workspace) == 0
    (incident,) = logged(run)
    assert (incident["joint"], incident["episode_id"]) == ("right_joint_2", outcome.take.id)
    assert 0 < (datetime.now(UTC) - datetime.fromisoformat(incident["happened_at"])).total_seconds() < 20

    assert any("overload" in warning and "cable" not in warning for warning in preflight(workspace, rig))
    with open_station(rig, workspace.root) as station:
        station.clear_fault()
        assert dk1.motors[8].status == 0 and not dk1.enabled.any()


@pytest.mark.realtime
def test_a_hold_with_no_station_there_is_logged_by_the_next_one(workspace, run, dk1):
    script = f"""
from pathlib import Path
from goodtake.rigs.rig_file import load_rig
from goodtake.collect.station import open_station
with open_station(load_rig(Path({str(dk1.rig_file)!r})), Path({str(workspace.root)!r})) as station:
    station.engage()
    station.advance(0.5)
    print(flush=True)
    station.advance(60)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as killed:
        killed.stdout.readline()
        os.kill(killed.pid, signal.SIGKILL)
    dk1.motors[2].trip(0xA)
    with open_station(load_rig(dk1.rig_file), workspace.root) as station:
        wait_until(lambda: station.incidents_written == 2)
    assert {(each["cause"], each["joint"]) for each in logged(run)} == {
        ("station_lost", None),
        ("motor_fault", "left_joint_3"),
    }
    assert run("rig", "incident", 1, "--json").json["ticks"] > 50
