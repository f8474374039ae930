"""Does a policy server's latency pause the arms, and how soon do they hold when it dies or freezes?

python -m benchmarks.policy_server [--latency-ms N] [--runs N]
"""

import argparse
import os
import signal
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from websockets.sync.client import connect

from goodtake.cli.console import table
from goodtake.evaluate.policies import load_policy
from testbed.policy_server import packed, server_process, unpacked
from testbed.server_trials import drive, trial_in_real_time

MOTION_S = 8
FIRST_CHUNK_S = 1
"""The start of a trial, which is not measured: the arms stand until the first chunk has come."""


def motion(policy):
    """Return the turning joint's pauses and speed, and the largest step between the other's commands."""
    with tempfile.TemporaryDirectory() as root, trial_in_real_time(Path(root), policy) as trial:
        run, turning, wavering = trial
        from_s = time.monotonic() + FIRST_CHUNK_S
        if drive(run, FIRST_CHUNK_S + MOTION_S):
            raise SystemExit(run.state.early_end.reason)
        span_s = from_s, time.monotonic()
    pauses_s = np.diff([span_s[0], *turning.changes_s(*span_s), span_s[1]])
    times_s, turned_rad = turning.between(*span_s)
    return [
        f"{1000 * pauses_s.max():.0f}",
        f"{1000 * np.diff(times_s).max():.0f}",
        int((pauses_s > 0.1).sum()),
        f"{(turned_rad[-1] - turned_rad[0]) / MOTION_S:.3f}",
        f"{1000 * np.abs(np.diff(wavering.between(*span_s)[1])).max():.1f}",
    ]


def motion_without_fetching_ahead(url):
    """The same server behind a Python policy, which asks when its chunk has ended, and waits."""
    with connect(url, proxy=None) as websocket:
        websocket.recv()

        def ask(observation):
            websocket.send(packed({"state": observation["observation.state"]}))
            return unpacked(websocket.recv())["actions"]

        return motion(ask)


def stop(latency_ms, signal_number, after_s):
    """Return the milliseconds from a signal to the hold, and to the last command that moved the joint."""
    with (
        tempfile.TemporaryDirectory() as root,
        server_process(latency_ms) as (process, url),
        trial_in_real_time(Path(root), load_policy(url)) as (run, turning, _),
    ):
        sent_s = []

        def send_signal():
            sent_s.append(time.monotonic())
            process.send_signal(signal_number)

        threading.Timer(after_s, send_signal).start()
        if not drive(run, after_s + 5) or not sent_s:
            raise SystemExit(f"The signal did not end the trial. {run.state.early_end}")
        run.station.advance(1)
        arms = run.station.status().arms
        if (arms.state, arms.cause) != ("hold", "policy_server_failed"):
            raise SystemExit(f"The arms do not hold for the server. {arms.reason}")
        last_move_s = max(turning.changes_s(0, time.monotonic()))
    return 1000 * (arms.since_mono_ns / 1e9 - sent_s[0]), 1000 * (last_move_s - sent_s[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency-ms", type=int, default=150)
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    rows = []
    with server_process(given.latency_ms) as (_, url):
        for _ in range(given.runs):
            rows.append(["fetched ahead", *motion(load_policy(url))])
            rows.append(["asked at the end", *motion_without_fetching_ahead(url)])
    headings = [
        "chunks",
        "longest pause, ms",
        "longest gap, ms",
        "over 100 ms",
        "rad/s",
        "largest step, mrad",
    ]
    print(table(headings, sorted(rows)), flush=True)
    # The signals are spread over the 0.8 s between two requests.
    rows = [
        [each.name, *(f"{ms:.0f}" for ms in stop(given.latency_ms, each, 2 + 0.8 * run / given.runs))]
        for each in (signal.SIGKILL, signal.SIGSTOP)
        for run in range(given.runs)
    ]
    print(table(["signal", "to the hold, ms", "to the last move, ms"], rows))
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
