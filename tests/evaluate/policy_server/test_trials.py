"""Trials against a server on loopback. A fixed latency on a stepped clock makes them independent of load."""

import itertools
import socket
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.collect.status import ArmState
from goodtake.evaluate import trial_run
from goodtake.evaluate.evaluations import evaluation_status, plan_evaluation
from goodtake.evaluate.failures import SERVER_FAILED
from goodtake.evaluate.plan import TrialDesign
from goodtake.evaluate.policies import identify, load_policy
from goodtake.evaluate.running import load_policies, open_trials, run_unattended
from goodtake.rigs import python_rigs
from goodtake.sim.rig import SimRig
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.policy_server import (
    TURNING_JOINT,
    WAVERING_JOINT,
    LoopbackPolicyServer,
    TurningPolicy,
    server_process,
)
from testbed.server_trials import drive, trial_in_real_time
from testbed.sim_takes import sim_campaign
from testbed.toy_rig import NumberedCamera, ToyRig

TAKES_150_MS = "#simulated_latency_ms=150"
SPEED_RAD_S, WAVER_RAD, TICK_S = 0.15, 0.05, 0.005


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setattr(python_rigs, "_added", {})
    with staffed_workspace(tmp_path / "lab") as workspace:
        task = sim_campaign().task.model_dump() | {"length_s": (0, 10)}
        add_campaign(workspace, task=task, grid={"position": ["near"]}, positions_cm={"near": [25, 15]})
        yield workspace


@pytest.fixture
def server():
    with LoopbackPolicyServer(TurningPolicy(np.degrees(SPEED_RAD_S), np.degrees(WAVER_RAD))) as server:
        yield server


def plan(lab, rig, *addresses):
    plan_evaluation(lab, "first", "cubes", addresses, rig, TrialDesign(trials=4, per_object=0, warm_ups=0))


@contextmanager
def toy_trials(lab, *addresses, simulated=True):
    rig = ToyRig(NumberedCamera(), simulated=simulated)
    python_rigs.add_rig("toy", lambda: rig)
    plan(lab, "toy", *addresses)
    with open_trials(lab, "first", "lead-1", rig, load_policies(lab, "first")) as run:
        run.next_scene()
        yield run, rig.toy.commands


def ends_within(run, seconds):
    return any(run.advance() for _ in range(round(30 * seconds)))


def raises(observation):
    raise MemoryError("checkpoints/zebra does not fit")


def test_chunks_that_take_150_ms_and_disagree_join_into_one_motion(lab, server):
    with toy_trials(lab, server.url + TAKES_150_MS) as (run, commands):
        run.start()
        assert not ends_within(run, 1)
        commands.clear()
        assert not ends_within(run, 3)
        speeds_rad_s = np.diff(commands, axis=0) / TICK_S  # Before closing holds the arms.
    assert len(speeds_rad_s) == 599, "the computer's own speed must not count on a stepped clock"
    # A row played at the wrong time would be made up for at each seam.
    np.testing.assert_allclose(speeds_rad_s[:, TURNING_JOINT], SPEED_RAD_S, rtol=0.2)
    assert np.ptp(commands, axis=0)[WAVERING_JOINT] == pytest.approx(2 * WAVER_RAD, rel=0.01)
    # A smoothstep over 0.5 s peaks at 1.5 times its mean speed.
    assert abs(speeds_rad_s[:, WAVERING_JOINT]).max() == pytest.approx(1.5 * 2 * WAVER_RAD / 0.5, rel=0.1)
    assert len(server.policy.seen) == 6


def test_after_a_stall_of_this_computer_the_arms_do_not_rush_to_catch_up(lab, server):
    with toy_trials(lab, server.url + TAKES_150_MS) as (run, commands):
        run.start()
        assert not ends_within(run, 0.8)
        run.station.advance(1.5)
        commands.clear()
        assert not ends_within(run, 1)
    assert np.diff(commands, axis=0)[:, TURNING_JOINT].max() / TICK_S < 1.3 * SPEED_RAD_S


@pytest.mark.parametrize(
    ("policy", "said", "exclusion"),
    [
        (raises, 'It said "MemoryError: checkpoints/zebra', SERVER_FAILED),
        (lambda seen: bytes(2**21), "over 1 MiB", SERVER_FAILED),
        (lambda seen: {"actions": np.full((50, 16), np.nan)}, "NaN", None),
        (lambda seen: {"actions": np.tile(seen["state"] + 90, (50, 1))}, "jumped by 1.6 rad", None),
    ],
    ids=["error", "too large", "nan", "jump"],
)
def test_a_bad_answer_holds_the_arms_and_only_bad_actions_are_the_policys_failure(
    lab, server, policy, said, exclusion
):
    with toy_trials(lab, server.url + TAKES_150_MS) as (run, commands):
        run.start()
        assert not ends_within(run, 0.5)
        server.policy = policy
        assert ends_within(run, 1)
        assert said in run.state.early_end.reason and run.state.suggested_exclusion == exclusion
        assert run.station.status().arms.state is ArmState.HOLD
    assert np.ptp(commands, axis=0).max() < 0.2


def test_an_answer_from_before_a_hold_moves_nothing_then_or_in_the_next_trial(lab, server):
    with toy_trials(lab, server.url + TAKES_150_MS) as (run, commands):
        run.start()
        assert not ends_within(run, 0.1)  # The first chunk has been sent, and is still on its way.
        run.station.hold()
        assert ends_within(run, 0.1)
        run.stop()
        run.score("other")
        server.policy = lambda seen: {"actions": np.tile(seen["state"], (50, 1))}
        run.next_scene()
        run.start()
        assert not ends_within(run, 1)
    assert np.ptp(commands, axis=0).max() < 1e-6


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"policy": raises}, "reported an error"),
        ({"policy": lambda seen: {"actions": np.zeros((50, 14))}}, "this rig's 16 joints"),
        ({"policy": TurningPolicy(rows=10)}, "too slow .* 0.15 s, and its chunks of 0.30 s"),
        ({"metadata": {"checkpoint": 2}}, "metadata has changed"),
    ],
    ids=["error", "width", "slow", "changed"],
)
def test_a_server_that_does_not_fit_is_refused_before_anything_moves(lab, server, change, said):
    with toy_trials(lab, server.url + TAKES_150_MS) as (run, commands):
        vars(server).update(change)
        with pytest.raises(GoodtakeError, match=f"{server.url}: .*{said}"):
            run.start()
    assert not commands


def test_a_warm_up_can_be_called_off_and_real_arms_do_not_start_after_a_long_one(lab, server, monkeypatch):
    policy, compiled = server.policy, threading.Event()
    with toy_trials(lab, server.url + TAKES_150_MS, simulated=False) as (run, commands):
        server.policy = lambda seen: (compiled.wait(), policy(seen))[1]
        run.progress = lambda *_: run.cancel_moves()
        with pytest.raises(RefusedError, match="called off"):
            run.start()
        compiled.set()
        monkeypatch.setattr(trial_run, "_CONFIRMATION_LASTS_S", 0)
        with pytest.raises(RefusedError, match="Start the trial again"):
            run.move(type(run).start, run.hold_count)
    assert not commands


def test_a_blind_trial_tries_both_servers_and_its_end_tells_neither(lab, server):
    with (
        LoopbackPolicyServer(TurningPolicy()) as other,
        toy_trials(lab, server.url + TAKES_150_MS, other.url + TAKES_150_MS) as (run, _),
    ):
        run.start()
        assert len(server.policy.seen) == len(other.policy.seen) == 1
        server.policy = other.policy = raises
        assert ends_within(run, 1)
        assert run.state.early_end.reason == "The policy server reported an error."


def test_unattended_trials_that_the_server_spoils_are_excluded_and_planned_again(lab, server):
    answers = itertools.cycle([server.policy, raises])  # Each trial's warm-up, and then its first chunk.
    server.policy = lambda seen: next(answers)(seen)
    plan(lab, "sim", server.url + TAKES_150_MS)
    with pytest.raises(GoodtakeError, match="3 trials in a row"):
        run_unattended(lab, "first", "lead-1", rig=SimRig(cameras=False))
    status = evaluation_status(lab, "first")
    assert (status.results.overall.trials, status.results.waiting) == (0, 4)
    assert status.results.exclusions == {SERVER_FAILED: 3} and "MemoryError" in status.trials[0].note


def test_a_server_is_known_by_its_address_and_metadata(lab, server):
    plan(lab, "sim", server.url)
    ignoring = identify(server.url + "#metadata=ignore")
    with LoopbackPolicyServer(server.policy) as other:
        assert identify(other.url)[1] != identify(server.url)[1]
    server.metadata = {"checkpoint": 2}
    with pytest.raises(RefusedError, match="has changed since"):
        load_policies(lab, "first")
    assert identify(server.url + "#metadata=ignore") == ignoring


def test_an_api_key_is_sent_and_is_neither_stored_nor_shown(lab, monkeypatch):
    def tells_the_key(seen):
        raise PermissionError("open-sesame has expired")

    with LoopbackPolicyServer(tells_the_key, api_key="open-sesame") as server:
        with pytest.raises(GoodtakeError, match=r"HTTP 401\. Put its key in GOODTAKE_POLICY_API_KEY"):
            identify(server.url)
        monkeypatch.setenv("GOODTAKE_POLICY_API_KEY", "open-sesame")
        with toy_trials(lab, server.url) as (run, _), pytest.raises(GoodtakeError, match=r"\(the key\) has"):
            run.start()
    assert not any(b"sesame" in path.read_bytes() for path in lab.root.rglob("*") if path.is_file())


def test_a_port_on_which_nothing_listens_is_named():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        url = f"ws://127.0.0.1:{bound.getsockname()[1]}"
        with pytest.raises(GoodtakeError, match=f"{url}: .* Nothing listens there"):
            identify(url)


@pytest.mark.realtime
def test_in_real_time_150_ms_leave_no_pause_and_killing_the_server_holds_the_arms(tmp_path):
    with (
        server_process(latency_ms=150) as (process, url),
        trial_in_real_time(tmp_path, load_policy(url)) as (run, turning, _),
    ):
        moving_s = time.monotonic() + 0.7
        assert not drive(run, 2.3), run.state.early_end
        process.kill()
        killed_s = time.monotonic()
        assert drive(run, 0.3) and run.state.suggested_exclusion == SERVER_FAILED
        run.station.advance(0.4)
        assert run.station.status().arms.state is ArmState.HOLD
        assert not len(turning.changes_s(killed_s + 0.3, time.monotonic()))
    assert np.diff([moving_s, *turning.changes_s(moving_s, killed_s), killed_s]).max() < 0.1
