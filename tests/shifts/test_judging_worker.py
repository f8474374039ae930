"""Judging in a process of its own, so that no check can stop the heartbeat that real arms wait for."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
from contextlib import closing

import psutil
import pytest

from goodtake.catalog.workspace import Workspace
from goodtake.collect.status import ArmState
from goodtake.episodes.episode import Ending
from goodtake.qa.checks import registry
from goodtake.qa.findings import Finding, Verdict
from goodtake.review.qa_run import run_qa
from goodtake.shifts.assignment import assign
from goodtake.shifts.judging_worker import JudgingWorker
from goodtake.shifts.shift import open_shift
from goodtake.shifts.unattended import scripted_takes
from goodtake.sim.rig import SimRig
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.floor import TASK, configure, plan_floor, shift_at
from testbed.servers import postgres  # noqa: F401
from testbed.toy_rig import LiveToyRig
from tests.support.shifts import takes

PLUGIN = '''
from goodtake import Finding, Verdict, add_check

@add_check
def from_plugin(episode):
    """Mind the plugin."""
    yield Finding("from_plugin", Verdict.REJECT, "The plugin saw something.")
'''


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_added", {})
    with staffed_workspace(tmp_path / "lab") as workspace:
        add_campaign(workspace, task=TASK)
        yield workspace


@pytest.fixture
def shift(workspace):
    """A shift on the simulated rig that judges as a real rig's does."""
    worker = JudgingWorker(workspace)
    with open_shift(workspace, assign(workspace, "cubes", "lead-1"), SimRig(cameras=False)) as shift:
        shift._judge = worker.judge
        yield shift
    worker.close()


def say_process(episode):
    yield Finding("say_process", Verdict.FLAG, str(os.getpid()))


def judging_pid(shift):
    [outcome] = scripted_takes(shift, 1)
    return next(int(seen.message) for seen in outcome.results[0].findings if seen.check == "say_process")


def test_added_checks_and_plugins_run_in_the_worker_and_their_coaching_comes_back(workspace, shift):
    registry.add_check(say_process)
    assert judging_pid(shift) != os.getpid()

    (workspace.root / "mine.py").write_text(PLUGIN)
    configure(workspace.root, checks={"plugins": ["mine.py"]})
    [outcome] = scripted_takes(shift, 1)
    assert (outcome.verdict, outcome.coaching) == (Verdict.REJECT, "Mind the plugin.")


def test_a_check_that_cannot_be_copied_still_runs_in_the_stations_process(shift):
    lock = threading.Lock()

    @registry.add_check
    def say_process(episode):
        with lock:
            yield Finding("say_process", Verdict.FLAG, str(os.getpid()))

    assert judging_pid(shift) == os.getpid()


def test_a_crash_keeps_the_take_and_says_so_and_the_shift_goes_on(workspace, shift):
    @registry.add_check
    def crash(episode):
        os.kill(os.getpid(), signal.SIGKILL)

    [lost] = scripted_takes(shift, 1)
    assert (lost.take.ending, lost.verdict) == (Ending.COMPLETE, None)
    assert "The take is saved" in lost.coaching and "crashed or was killed" in lost.coaching

    registry._added.clear()
    registry.add_check(say_process)
    worker = psutil.Process(judging_pid(shift))
    worker.kill()
    psutil.wait_procs([worker], timeout=30)
    assert judging_pid(shift) not in (worker.pid, os.getpid()), "a death between takes costs no verdict"
    run_qa(workspace, "cubes")
    assert all(take.gate1 for take in takes(workspace))


def test_the_worker_judges_in_the_standby_during_an_outage_and_in_the_shared_catalogue_after(
    tmp_path,
    postgres,  # noqa: F811
):
    root = configure(tmp_path / "rig", catalog={"url": postgres.new_database(), "retry_s": 0})
    plan_floor(root, operators=1, target=8)
    with Workspace(root) as rig, closing(JudgingWorker(rig)) as worker, shift_at(rig, "lead-0") as shift:
        shift._judge = worker.judge
        [before] = scripted_takes(shift, 1)
        with postgres.down():
            [alone] = scripted_takes(shift, 1)
        [after] = scripted_takes(shift, 1)
        assert [bool(each.take.gate1) for each in (before, alone, after)] == [True] * 3
        assert [take.offline for take in takes(rig) if take.gate1] == [False, False]


@pytest.mark.parametrize("ending", ["closed", "killed"])
def test_the_worker_does_not_outlive_the_station(workspace, ending):
    code = (
        "import os, pathlib, sys\n"
        "from goodtake.catalog.workspace import Workspace\n"
        "from goodtake.shifts.judging_worker import JudgingWorker\n"
        "worker = JudgingWorker(Workspace(pathlib.Path(sys.argv[1])))\n"
        "print(worker._workers.submit(os.getpid)(), flush=True)\n"
        "input(); worker.close(); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", code, workspace.root], **pipes) as station:
        worker = psutil.Process(int(station.stdout.readline()))
        if ending == "killed":
            station.kill()
        else:
            os.write(station.stdin.fileno(), b"\n")
        _, alive = psutil.wait_procs([worker], timeout=10)
        assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive)


@pytest.mark.realtime
def test_a_check_that_holds_the_interpreter_lock_for_a_second_does_not_make_real_arms_hold(
    workspace, tmp_path
):
    has_run = tmp_path / "has run"

    @registry.add_check
    def holds_the_lock(episode):
        ctypes.PyDLL(None).usleep(1_000_000)  # Unlike CDLL, PyDLL keeps the lock during a call.
        has_run.touch()

    assignment = assign(workspace, "cubes", "lead-1")
    # These arms are emulated in the control process, so only the heartbeat comes from this one.
    with open_shift(workspace, assignment, LiveToyRig()) as shift:
        try:
            shift.next_scene()
            shift.engage()
            shift.start()
            shift.advance(1)
            outcome = shift.stop()
            shift.advance(0.3)
            arms = shift.station.status().arms
        finally:
            shift.station.release()
    assert has_run.exists() and outcome.verdict is not None
    assert arms.state is ArmState.FOLLOW, arms.reason
