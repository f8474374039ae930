"""A trial on emulated DK1s in real time, with a log of the commands that reach two of their motors."""

import time
from contextlib import contextmanager

import numpy as np

from goodtake.campaigns.campaign import get_campaign
from goodtake.catalog.trials import Trial, insert_evaluation
from goodtake.evaluate.running import open_trials
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.filmed_rig import FilmedRig
from testbed.policy_server import TURNING_JOINT, WAVERING_JOINT
from testbed.toy_rig import NumberedCamera
from testbed.workstation import Workstation


class TimedTargets(list):
    """Stands in for a BenchMotor's `targets`, and keeps each with the monotonic seconds of its arrival."""

    def append(self, position_rad):
        super().append((time.monotonic(), position_rad))

    def between(self, from_s, to_s):
        """Return the times and the positions of the commands in an interval."""
        log = np.array(self)
        return log[(log[:, 0] >= from_s) & (log[:, 0] <= to_s)].T

    def changes_s(self, from_s, to_s):
        """Return the times of the commands that differ from the one before."""
        times_s, positions_rad = self.between(from_s, to_s)
        return times_s[1:][np.diff(positions_rad) != 0]


@contextmanager
def trial_in_real_time(root, policy):
    """Yield a trial that has started, and the logs of TurningPolicy's turning and wavering joints."""
    with staffed_workspace(root / "lab") as workspace, Workstation("dk1", root) as bench:
        add_campaign(workspace, task={"instruction": "Turn.", "length_s": (0, 60)})
        rig = FilmedRig(bench.rig_file, [NumberedCamera()])
        with workspace.writing() as tx:
            campaign = get_campaign(tx, "cubes")
            cell = {axis: values[0] for axis, values in campaign.recordable().grid.items()}
            columns = {"rig": rig.info.name, "simulated": False, "policies": {"policy": ""}}
            insert_evaluation(
                tx, "first", [Trial(1, policy="policy", cell=cell)], campaign_id=campaign.id, **columns
            )
        turning = bench.motors[TURNING_JOINT].targets = TimedTargets()
        wavering = bench.motors[WAVERING_JOINT].targets = TimedTargets()
        with open_trials(workspace, "first", "lead-1", rig, {"policy": policy}) as run:
            try:
                run.next_scene()
                run.start()
                yield run, turning, wavering
            finally:
                run.station.release()


def drive(run, seconds):
    """Let the policy drive for so long, or until its trial ends. Returns True if it ended."""
    until_s = time.monotonic() + seconds
    while time.monotonic() < until_s:
        if run.advance():
            return True
    return False
