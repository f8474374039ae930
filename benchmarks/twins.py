"""Does an expert do each task on each twin, do the gates pass the takes, and what does a take cost?

python -m benchmarks.twins [--takes N] [--real-time]
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from goodtake.catalog.operators import get_operator, update_operator
from goodtake.catalog.rig_files import TWINS
from goodtake.cli.console import table
from goodtake.collect.status import ArmState
from goodtake.episodes.sealed import open_episode
from goodtake.shifts.assignment import assign
from goodtake.shifts.rig_choice import rig_for
from goodtake.shifts.shift import open_shift
from goodtake.shifts.unattended import require_not_interrupted, start_scripted_take
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.sim_takes import sim_campaign


def expert_takes(name, task, count, in_real_time):
    """Record as `goodtake record` does, with three cameras, video encoding and the gates."""
    with tempfile.TemporaryDirectory() as root, staffed_workspace(Path(root) / "lab") as workspace:
        campaign = add_campaign(workspace, **sim_campaign(task).model_dump(exclude_unset=True))
        with workspace.writing() as tx:
            update_operator(tx, get_operator(tx, "lead-1").id, simulated_skill=1.0)
        rig = rig_for(workspace, name, campaign, unattended=not in_real_time)
        outcomes, succeeded, began_s = [], 0, time.process_time()
        with open_shift(workspace, assign(workspace, campaign.name, "lead-1"), rig) as shift:
            for _ in range(count):
                shift.next_scene()
                shift.station.advance(2 * in_real_time)  # A person reads the scene first.
                start_scripted_take(shift)
                while shift.state.mid_take:
                    shift.tick()
                    if shift.state.mid_take and shift.station.status().arms.state is not ArmState.FOLLOW:
                        shift.stop()  # In real time, a take in which the arms stopped waits for a person.
                outcomes.append(require_not_interrupted(shift))
                succeeded += bool(shift.simulator and shift.simulator.truth().succeeded)
            cpu_s = time.process_time() - began_s
            shift.station.park()
            shift.station.wait_for(ArmState.OFF)
        recorded_s = sum(outcome.take.duration_s for outcome in outcomes)
        logs = [open_episode(workspace.local_folder(each.take.id)).capture.joints for each in outcomes]
        rate_hz = min(1e9 / np.diff(log.tick_mono_ns).mean() for log in logs)
    faults = Counter(outcome.fault.check for outcome in outcomes if outcome.fault)
    passed = sum(outcome.verdict == "pass" for outcome in outcomes)
    speed = f"{rate_hz:.0f} Hz" if in_real_time else f"{recorded_s / cpu_s:.1f} x real time"
    return [name, task, count, "-" if in_real_time else succeeded, passed, speed, dict(faults) or ""]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=8, help="for each twin and task")
    parser.add_argument("--real-time", action="store_true", help="with the plant and the control process")
    given = parser.parse_args()
    rows = [
        expert_takes(name, task, given.takes, given.real_time)
        for name in TWINS
        for task in ("l1", "l2", "l3")
    ]
    print(table(["rig", "task", "takes", "succeeded", "passed", "speed", "findings"], rows))


if __name__ == "__main__":
    main()
