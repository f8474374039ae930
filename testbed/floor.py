"""Several workspaces that share one catalogue, and a simulated rig that works in a process of its own."""

import os
import signal
import time
from contextlib import suppress
from dataclasses import replace

import tomlkit

from goodtake.admin.syncing import sync_workspace
from goodtake.base.errors import UnreachableError
from goodtake.catalog.operators import Tier
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import Ending
from goodtake.operators.roster import add_operator
from goodtake.shifts.assignment import assign
from goodtake.shifts.shift import open_shift
from goodtake.shifts.unattended import scripted_takes
from goodtake.sim.rig import SimRig
from testbed.catalogue import add_campaign

TASK = {"instruction": "Put the object in the bowl", "simulation": "l1", "length_s": [4, 30]}


def configure(root, **tables):
    root.mkdir(exist_ok=True)
    path = root / "goodtake.toml"
    settings = tomlkit.parse(path.read_text()).unwrap() if path.exists() else {}
    path.write_text(tomlkit.dumps(settings | tables))
    return root


def plan_floor(root, operators, target, colours=("red", "green")):
    """The campaign `bowl`, with two cells a colour, and the operators `lead-0` and up."""
    with Workspace(root) as workspace:
        with workspace.writing() as tx:
            for number in range(operators):
                add_operator(tx, f"lead-{number}", Tier.LEAD)
        grid = {"object": [f"{colour} cube" for colour in colours], "background": ["wood", "cloth"]}
        return add_campaign(workspace, "bowl", target=target, task=TASK, grid=grid, plan={"hold_out": 0})


def shift_at(workspace, operator):
    rig = SimRig(cameras=False)
    rig.info = replace(rig.info, name=workspace.root.name)
    return open_shift(workspace, assign(workspace, "bowl", operator), rig)


def work_until_full(root, operator, allowed, dies=None):
    """Record and sync, whatever is down. `allowed.value` is how many episodes the rig may have so far.
    It `dies` in its next take: "recording", or "sealed" but not entered."""
    with Workspace(root) as workspace, shift_at(workspace, operator) as shift:
        while True:
            while len(workspace.local_episode_ids()) >= allowed.value:
                time.sleep(0.1)
            if dies:
                _die(shift, dies)
            recorded = list(scripted_takes(shift, 1))
            with suppress(UnreachableError):
                synced = sync_workspace(workspace)
                assert not synced.problems
                if not (recorded or synced.uploaded or shift.next_scene() or workspace.offline):
                    return
            time.sleep(0 if recorded else 0.5)


def _die(shift, when):
    shift.next_scene()
    shift.engage()
    shift.start()
    shift.advance(2)
    if when == "sealed":
        while not shift.advance():
            pass
        shift.station.stop_take(Ending.COMPLETE)
    os.kill(os.getpid(), signal.SIGKILL)
