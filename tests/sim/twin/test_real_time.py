"""A twin in real time, with its plant, its control process and its screen each in a process of its own."""

import os
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest

from goodtake.collect.incidents import parse_incident, waiting_files
from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.rigs.lock import socket_path
from goodtake.shifts.workspace_rigs import find_rig
from goodtake.sim.twin.plant_link import PlantLink
from tests.support.safety_manual import shows_row, shows_step

pytestmark = pytest.mark.realtime
SCREEN = """
import sys, time
from pathlib import Path
from goodtake.collect.station import open_station
from goodtake.rigs.cell import Cell
from goodtake.shifts.workspace_rigs import find_rig

rig = find_rig(root := Path(sys.argv[1]), sys.argv[2])
with rig.plugged_in() as table, open_station(rig, root) as station:
    table.set_scene(Cell({}), 0)
    while not (table.ready and station.status().arms.state == "follow"):
        if station.status().arms.state == "fault":
            station.clear_fault()
        station.engage()
        time.sleep(0.3)
    table.start_operator(1.0, 0)
    print(flush=True)
    time.sleep(120)
"""


def until(condition, timeout_s=30):
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


class WorkingTwin:
    """A twin whose operator is in mid-reach, and the ids of the three processes that this test started."""

    def __init__(self, root, name):
        self.root, self.rig, self.pids = root, find_rig(root, name), {}
        self.screen = subprocess.Popen([sys.executable, "-c", SCREEN, root, name], stdout=subprocess.PIPE)

    def wait_for_the_reach(self):
        assert self.screen.stdout.readline()
        self.pids["plant"], start_rad = self.look()["pid"], self.arms_rad()
        with socket.socket(socket.AF_UNIX) as line:
            line.connect(str(socket_path(self.rig.info)))
            [self.pids["control"]] = struct.unpack(
                "i", line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 4)
            )
        until(lambda: abs(self.arms_rad() - start_rad).max() > 0.25)

    def look(self):
        with closing(PlantLink(self.rig.folder)) as link:
            return link.ask("state")

    def arms_rad(self):
        return np.array(self.look()["qpos"][: len(self.rig.info.embodiment.joints) + 2])

    def require_holding(self, row):
        """Arms that went on would be at the object by then, and arms without commands on the table."""
        time.sleep(row.within_s + 0.4)
        held_rad = self.arms_rad()
        time.sleep(1.3)
        assert abs(self.arms_rad() - held_rad).max() < 0.02
        assert self.look()["motors_on"] == len(self.rig.info.embodiment.joints)
        return held_rad

    def causes(self):
        return [parse_incident(path.read_bytes(), path).header.cause for path in waiting_files(self.root)]

    def end(self):
        with self.screen:
            self.screen.kill()
        for name, number in (("control", signal.SIGKILL), ("plant", signal.SIGTERM)):
            if is_running(self.pids.get(name)):
                os.kill(self.pids[name], number)
        until(lambda: not any(map(is_running, self.pids.values())))
        socket_path(self.rig.info).unlink(missing_ok=True)


@pytest.fixture
def working(tmp_path, request):
    def start(name):
        request.addfinalizer((twin := WorkingTwin(tmp_path, name)).end)
        twin.wait_for_the_reach()
        return twin

    return start


@shows_step("Kill the screen")
@shows_row("The screen's process is killed")
def test_the_arms_outlive_a_killed_screen_and_the_next_takes_them_back(working, row):
    twin = working("twin-openarm")
    twin.screen.kill()
    held_rad = twin.require_holding(row)
    with twin.rig.plugged_in() as table, open_station(twin.rig, twin.root) as station:
        assert table.state()["pid"] == twin.pids["plant"] and station.status().arms.state == row.state
        assert abs(twin.arms_rad() - held_rad).max() < 0.02
        assert all(picture.std() > 10 for picture in station.previews().values()) and station.previews()
        station.park()
        station.wait_for(ArmState.OFF)
    assert "station_lost" in twin.causes()


@shows_row("The screen's process is frozen")
def test_the_arms_hold_for_a_frozen_screen_and_only_the_twins_own_ports_are_open(working, row):
    twin = working("twin-dk1")
    twin.screen.send_signal(signal.SIGSTOP)
    twin.require_holding(row)
    opened = {os.path.realpath(path) for path in Path(f"/proc/{twin.pids['control']}/fd").iterdir()}
    own = {os.path.realpath(path) for path in twin.rig.folder.glob("*-*")}
    assert {path for path in opened if path.startswith("/dev/")} - {os.devnull} == own and len(own) == 4
    twin.screen.send_signal(signal.SIGCONT)
    until(lambda: "station_lost" in twin.causes())


@shows_step("Prop the arms up, and kill the control process")
def test_motors_time_out_after_a_killed_control_process_and_the_plant_then_ends_by_itself(working):
    twin = working("twin-dk1")
    os.kill(twin.pids["control"], signal.SIGKILL)
    killed_s = time.monotonic()
    time.sleep(0.3)
    raised_rad = twin.arms_rad()
    until(lambda: twin.look()["motors_on"] == 0)
    assert time.monotonic() - killed_s > 0.9
    until(lambda: abs(twin.arms_rad() - raised_rad).max() > 0.2)  # Nobody has propped these.
    twin.screen.kill()
    until(lambda: not is_running(twin.pids["plant"]))
    assert not twin.rig.folder.exists()
