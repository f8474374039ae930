"""A gamepad at the level of its input events, a headset at its socket, and a person who follows the hints."""

import errno
import fcntl
import json
import os
import re
import socket
import struct
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.rigs.cell import Cell
from goodtake.rigs.leaders.jog.interface import KeyAction
from goodtake.sim.driving_hints import next_hint
from goodtake.sim.twin.operated import OperatedTwin
from testbed.twins import MAKES

# From linux/input-event-codes.h.
LEFT_X, LEFT_Y, RIGHT_X, RIGHT_Y, PAD_X, PAD_Y = 0x00, 0x01, 0x03, 0x04, 0x10, 0x11
A, B, LEFT_BUMPER, RIGHT_BUMPER = 0x130, 0x131, 0x136, 0x137
DIRECTIONS = {
    KeyAction.FORWARD: (1, 0, 0),
    KeyAction.BACK: (-1, 0, 0),
    KeyAction.LEFT: (0, 1, 0),
    KeyAction.RIGHT: (0, -1, 0),
    KeyAction.UP: (0, 0, 1),
    KeyAction.DOWN: (0, 0, -1),
}


class PipeGamepad:
    """An event device made of a named pipe. Inside `kernel()`, the ioctls of a real one are answered."""

    def __init__(self, path, stick_range=(-32768, 32767), bus=3):
        self.path, self._range, self._bus = path, stick_range, bus
        self.plug()

    def plug(self):
        os.mkfifo(self.path)
        self._writer = os.open(self.path, os.O_RDWR)

    def unplug(self):
        os.close(self._writer)
        self.path.unlink()

    def event(self, kind, code, value):
        os.write(self._writer, struct.pack("llHHi", 0, 0, kind, code, value) + struct.pack("llHHi", *[0] * 5))

    def button(self, code, is_down):
        self.event(1, code, int(is_down))

    def tap(self, code):
        self.button(code, True)
        self.button(code, False)

    def stick(self, axis, push):
        """`push` is from -1, which is left or away from the person, to 1."""
        least, greatest = self._range
        self.event(3, axis, round(least + (push + 1) / 2 * (greatest - least)))

    def kernel(self):
        def ioctl(descriptor, request, argument):
            number = request & 0xFF
            if (request >> 8) & 0xFF != ord("E"):
                raise OSError(errno.ENOTTY, "not an event device")
            if number == 0x02:
                return struct.pack("4H", self._bus, 0, 0, 0)
            return struct.pack("6i", 0, *((-1, 1) if number - 0x40 >= PAD_X else self._range), 0, 0, 0)

        return patch.object(fcntl, "ioctl", ioctl)


def free_udp_port():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def unity_pose(x=0.0, y=0.0, z=0.0, quaternion=(0.0, 0.0, 0.0, 1.0)):
    return {"x": x, "y": y, "z": z, **dict(zip(("qx", "qy", "qz", "qw"), quaternion, strict=True))}


class LoopbackHeadset:
    """Sends the packets of OpenArm's headset app. Change `packet` to move a controller or press a button."""

    def __init__(self, port, address="127.0.0.1"):
        self._socket, self._to = socket.socket(socket.AF_INET, socket.SOCK_DGRAM), ("127.0.0.1", port)
        self._socket.bind((address, 0))
        self.packet = {
            "t": 100.0,
            "lc": unity_pose(-0.2, 1.1, 0.3),
            "rc": unity_pose(0.2, 1.1, 0.3),
            "rf": unity_pose(0, 1.5, 0),
            **dict.fromkeys(("lt", "rt", "lg", "rg", "lsx", "lsy", "rsx", "rsy"), 0.0),
            **dict.fromkeys("abxy", False),
            **dict.fromkeys(("v", "vl", "vr"), 0),
        }

    def send_bytes(self, data):
        self._socket.sendto(data, self._to)

    def send(self):
        self.packet["t"] += 0.015
        self.send_bytes(json.dumps(self.packet).encode())

    def stream(self, station, seconds, left_moves_m=(0, 0, 0)):
        """Send at 67 Hz while the left controller moves this far to the right, up and forward."""
        steps = round(seconds / 0.015)
        for _ in range(steps):
            for axis, distance_m in zip("xyz", left_moves_m, strict=True):
                self.packet["lc"][axis] += distance_m / steps
            self.send()
            station.advance(0.015)

    def close(self):
        self._socket.close()


@contextmanager
def jogged_twin(make, root, leader, tables="", before_engaging=lambda station: None):
    """Yield a stepped twin with a red cube on its left, and its station, following this leader."""
    twin = OperatedTwin(MAKES[make], cameras=False, leader=leader, rig_tables=tables)
    with open_station(twin, root) as station:
        twin.set_scene(Cell({"object": "red cube"}, position_m=(0.27, 0.17), yaw_rad=0.0), 0)
        station.advance(0.05)
        before_engaging(station)
        station.engage()
        station.wait_for(ArmState.FOLLOW)
        yield twin, station


def hints(table, station, most=45):
    """Yield each hint's action and its number of centimetres or degrees, until the task is done."""
    for _ in range(most):
        jog = station.status().arms.jog
        hint = next_hint(table.sketch(), jog.driving[0], jog.is_open[jog.driving[0]])
        if hint.action is None:
            return
        amount = re.search(r"\d+", hint.words)
        yield hint.action, int(amount[0]) if amount else 1


def tap_keys(station, action, count, advance=None):
    """Tap a key at a quick person's pace, and wait for the arm."""
    advance = advance or station.advance
    for _ in range(count):
        station.press_key(action)
        advance(0.11)
    advance(0.7 if action is KeyAction.GRIP else 0.35)


def commanded_tools_m(station):
    """Return where the leader asks each tool to be."""
    return station.info.embodiment.tools_m(np.array(station.status().arms.leader_rad))
