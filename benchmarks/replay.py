"""Does a replay on a twin repeat its take's outcome, and name a joint whose zero has slipped by 3 degrees?

python -m benchmarks.replay [--tasks l1 l2 l3]
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from goodtake.cli.console import table
from goodtake.sim.twin.bodies import PlantErrors
from goodtake.sim.twin.makes import TWIN_MAKES
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.replays import expert_take, replayed, twin_with
from testbed.sim_takes import sim_campaign

OFFSET_DEG = 3
DRIFTS = [PlantErrors(), PlantErrors(friction_scale=1.3), PlantErrors(mass_scale=1.03, friction_scale=0.7)]
"""How the plant differs from the take's, apart from its zeros."""


def trials(make):
    """Yield the offsets, the drift, and whether the scene is laid. Each joint slips once on each arm."""
    joints = len(make.motors) - 1
    for drift in DRIFTS:
        yield {}, drift, True
    yield {}, DRIFTS[2], False
    yield {"left_joint_1": OFFSET_DEG, "right_joint_2": -OFFSET_DEG}, DRIFTS[0], False
    for at in range(joints):
        offsets = {f"left_joint_{at + 1}": OFFSET_DEG, f"right_joint_{(at + 3) % joints + 1}": -OFFSET_DEG}
        yield offsets, DRIFTS[at % len(DRIFTS)], True


class Tally:
    """What one kind of evidence made of one twin's joints."""

    def __init__(self):
        self.planted, self.errors_deg, self.others = defaultdict(Counter), [], Counter()

    def add(self, report, offsets):
        for joint in report.joints:
            if joint.joint in offsets:
                self.planted[joint.joint[-1]][joint.zero.verdict] += 1
                if joint.zero.verdict == "shifted":
                    self.errors_deg.append(abs(joint.zero.shift_deg - offsets[joint.joint]))
            elif "gripper" not in joint.joint:
                self.others[bool(offsets), joint.zero.verdict] += 1

    def row(self):
        named = " ".join(
            f"{joint}:{each['shifted']}/{each.total()}" for joint, each in sorted(self.planted.items())
        )
        cleared = sum(each["unchanged"] for each in self.planted.values())
        alarms = [
            f"{self.others[slipped, 'shifted'] + self.others[slipped, 'suspect']}"
            f"/{sum(count for (own, _), count in self.others.items() if own == slipped)}"
            for slipped in (False, True)
        ]
        return [named, f"{max(self.errors_deg, default=0):.1f}", cleared, *alarms]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=["l1", "l2", "l3"])
    tasks, rows = parser.parse_args().tasks, []
    for make in TWIN_MAKES.values():
        both, torque, elsewhere, counts = Tally(), Tally(), Tally(), Counter()
        for task in tasks:
            with tempfile.TemporaryDirectory() as root, staffed_workspace(Path(root) / "lab") as workspace:
                campaign = add_campaign(workspace, **sim_campaign(task).model_dump(exclude_unset=True))
                source, succeeded = expert_take(workspace, campaign, twin_with(make, task))
                for offsets, drift, has_scene in trials(make):
                    own = source if has_scene else replace(source, scene=None)
                    replay = replayed(workspace, own, twin_with(make, task, offsets, drift))
                    (both if has_scene else elsewhere).add(report := replay.report(), offsets)
                    if has_scene:
                        replay.source = replace(own, episode=replace(own.episode, cameras={}))
                        torque.add(replay.report(), offsets)
                    kind = "another table" if not has_scene else "slipped" if offsets else "true zeros"
                    counts[kind, "held" if report.stopped_by else str(report.outcome)] += 1
                    found = {each.joint: each.zero.shift_deg for each in report.doubted_joints}
                    strayed = max(each.rms_deg for each in report.joints if "gripper" not in each.joint)
                    print(make.name, task, succeeded, offsets, report.outcome, found, strayed, flush=True)
        print(make.name, dict(counts))
        tallies = {"torque and cameras": both, "torque alone": torque, "both, on another table": elsewhere}
        rows += [[make.name, name, *tally.row()] for name, tally in tallies.items()]
    header = ["rig", "evidence", "named, by joint", "worst error", "called unchanged"]
    print(table([*header, "false alarms: true zeros", "beside a slip"], rows))


if __name__ == "__main__":
    main()
