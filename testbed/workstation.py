"""A whole bimanual workstation, emulated at the wire and served by a thread of the test's process."""

import gc
import json
import math
import os
import select
import shutil
import sys
import tempfile
import threading
import time
from collections import deque
from datetime import UTC, datetime
from pathlib import Path

import can
import numpy as np

from goodtake.rigs.calibration import Calibration, EncoderZeros, write_calibration
from goodtake.robots.dk1 import SINGLE_DK1, mounted_dk1
from goodtake.robots.openarm import OPENARM_V1, OPENARM_V2, weight_of
from goodtake.robots.single_arm import single_arm
from goodtake.sim.emulators.can_wire import CanWire
from goodtake.sim.emulators.dynamixel import DynamixelChain
from goodtake.sim.emulators.ker import KerDevice
from goodtake.sim.emulators.usb_can_adapter import UsbCanAdapter
from testbed.bench_motors import BenchMotor

DK1_MODELS = ["DM4340"] * 3 + ["DM4310"] * 4
OPENARM_MODELS = ["DM8009"] * 2 + ["DM4340"] * 2 + ["DM4310"] * 4
DK1_START = [0, 1.0, 1.0, 0, 0, 0, 1.0] * 2
OPENARM_START = [-0.3, -0.2, 0, 1.3, 0, 0, 0, 0.5, 0.3, 0.2, 0, 1.3, 0, 0, 0, -0.5]
DK1_LOAD_NM = [0, 3, 3, 0.5, 0, 0, 0] * 2
STEP_S = 0.004
BACKEND = ("goodtake.sim.emulators.python_can", "EmulatedBus")


class Workstation:
    """`extra` is TOML for the end of the rig file, `settings` for its start, `single` an only arm's side."""

    def __init__(self, robot, workspace_root, ker=False, extra="", settings="", zeroed=True, single=None):
        self.robot, self.is_dk1 = robot, robot == "dk1"
        self.embodiment = (
            mounted_dk1(0.6) if self.is_dk1 else {each.name: each for each in (OPENARM_V1, OPENARM_V2)}[robot]
        )
        self.rig_file = Path(workspace_root) / "rigs" / "bench.toml"
        self.start_rad = np.array(DK1_START if self.is_dk1 else OPENARM_START, dtype=float)
        if robot == "openarm-v1":
            self.start_rad[7] *= -1
        self.sides = (single,) if single else ("left", "right")
        if single:
            self.start_rad = np.split(self.start_rad, 2)[single == "right"]
            self.embodiment = SINGLE_DK1 if self.is_dk1 else single_arm(self.embodiment, single)
        self.split_frames = False
        self.hand = None
        """A function from monotonic seconds to the pose in which a person holds the limp followers."""
        self.history = deque(maxlen=2000)
        """Monotonic seconds and the followers' true pose, for cameras."""
        self.leader_offset_rad = np.zeros(len(self.start_rad))
        self._signs = np.array([1] * 6 + [-1] if self.is_dk1 else [1] * 8, dtype=float).tolist() * len(
            self.sides
        )
        self._folder = Path(tempfile.mkdtemp(prefix="wires"))  # A socket's path must be short.
        self._lock = threading.RLock()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._build(ker)
        self._write_rig_file(settings, extra, zeroed)
        self.place_followers(self.start_rad)
        self.move_leaders(self.start_rad)

    def __enter__(self):
        self._offer_backend()
        # Real motors do not wait for this process's garbage collector, nor long for its other threads.
        gc.freeze()
        self._switch_interval_s = sys.getswitchinterval()
        sys.setswitchinterval(0.0005)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        sys.setswitchinterval(self._switch_interval_s)
        gc.unfreeze()
        for wire in self.wires.values():
            wire.unplug()
        os.environ.pop("PYTHONPATH")
        os.environ.update(self._environment)
        shutil.rmtree(self._folder)

    @property
    def position_rad(self):
        return np.array([motor.position_rad for motor in self.motors]) * self._signs

    @property
    def enabled(self):
        return np.array([motor.enabled for motor in self.motors])

    @property
    def leaders_silent(self):
        return all(part.silent for part in self.leader_parts)

    @leaders_silent.setter
    def leaders_silent(self, silent):
        for part in self.leader_parts:
            part.silent = silent

    def place_followers(self, pose_rad):
        """By hand, so they stay where they are put."""
        with self._lock:
            for motor, angle, sign in zip(self.motors, pose_rad, self._signs, strict=True):
                motor.position_rad, motor.velocity_rad_s, motor.in_the_air = float(angle * sign), 0.0, False

    def move_leaders(self, pose_rad):
        """A pose, or a function from the seconds since this call to one."""
        with self._lock:
            self._motion = pose_rad if callable(pose_rad) else lambda _: pose_rad
            self._motion_began_s = time.monotonic()
            self._pose_leaders()

    def unplug(self, side, role="follower"):
        with self._lock:
            self.wires[f"{side}-{role}"].unplug()

    def plug(self, side, role="follower"):
        with self._lock:
            self.wires[f"{side}-{role}"].plug()

    def wait_until(self, condition, timeout_s=20):
        deadline_s = time.monotonic() + timeout_s
        while not (result := condition()):
            assert time.monotonic() < deadline_s, f"still not so after {timeout_s} s"
            time.sleep(0.005)
        return result

    def _build(self, ker):
        models = DK1_MODELS if self.is_dk1 else OPENARM_MODELS
        self.wires, self.motors, self.leader_parts = {}, [], []
        joints = iter(zip(self.embodiment.joints, self._signs, strict=True))
        for side in self.sides:
            motors = []
            for number, model in enumerate(models, 1):
                joint, sign = next(joints)
                motors.append(
                    BenchMotor(number, model, sorted((joint.lower_rad * sign, joint.upper_rad * sign)))
                )
            self.motors += motors
            follower, leader = self._folder / f"{side}-follower", self._folder / f"{side}-leader"
            if self.is_dk1:
                self.wires[follower.name] = UsbCanAdapter(follower, motors)
                self.wires[leader.name] = chain = DynamixelChain(leader)
                self.leader_parts += chain.servos.values()
                continue
            self.wires[follower.name] = CanWire(follower, motors, self._lock)
            if not ker:
                limp = [BenchMotor(number, model) for number, model in enumerate(models, 1)]
                self.wires[leader.name] = CanWire(leader, limp, self._lock)
                self.leader_parts += limp
        self.ker = KerDevice(self._folder / "ker") if ker else None
        if ker:
            self.wires["ker-leader"] = self.ker
            self.leader_parts.append(self.ker)
        arms = () if self.is_dk1 else self.embodiment.arms
        self._weights = [(arm, weight_of(self.embodiment, arm)) for arm in arms]

    def _write_rig_file(self, settings, extra, zeroed):
        lines = [f'robot = "{self.robot}"', settings]
        is_pair = len(self.sides) == 2
        lines.append("arm_spacing_m = 0.6" * is_pair if self.is_dk1 else 'can_interface = "emulated"')
        if self.ker:
            lines.append(f"ker = {json.dumps(self.ker.path)}")
        for side in self.sides:
            wires = {
                name.partition("-")[2]: wire for name, wire in self.wires.items() if name.startswith(side)
            }
            table = f"[{side}]" if is_pair else "[arm]" if self.is_dk1 else f'[arm]\nside = "{side}"'
            lines += [table, *(f"{role} = {json.dumps(wire.path)}" for role, wire in wires.items())]
        self.rig_file.parent.mkdir(parents=True, exist_ok=True)
        self.rig_file.write_text("\n".join([*lines, extra]))
        if zeroed:
            nothing = [0.0] * len(self.motors)
            zeros = EncoderZeros(
                measured_at=datetime.now(UTC),
                robot=self.robot,
                devices=[wire.path for wire in self.wires.values()],
                followers_rad=nothing,
                leaders_rad=nothing,
            )
            write_calibration(self.rig_file.with_suffix(""), Calibration(zeros=zeros))

    def _offer_backend(self):
        """To child processes as an entry point, and to this one, where python-can has already looked."""
        record = self._folder / "emulated_can-1.dist-info"
        record.mkdir()
        (record / "METADATA").write_text("Metadata-Version: 2.1\nName: emulated-can\nVersion: 1\n")
        (record / "entry_points.txt").write_text(f"[can.interface]\nemulated = {':'.join(BACKEND)}\n")
        self._environment = {name: value for name, value in os.environ.items() if name == "PYTHONPATH"}
        paths = [str(self._folder), str(Path(__file__).parents[1]), *self._environment.values()]
        os.environ["PYTHONPATH"] = os.pathsep.join(paths)
        can.interfaces.BACKENDS["emulated"] = BACKEND
        can.util.VALID_INTERFACES |= {"emulated"}

    def _serve(self):
        stepped_s = time.monotonic()
        while not self._stop.is_set():
            with self._lock:
                descriptors = [
                    descriptor for wire in self.wires.values() for descriptor in wire.descriptors()
                ]
            try:
                ready = select.select(descriptors, [], [], STEP_S)[0]
            except OSError:
                continue  # Something was unplugged meanwhile.
            with self._lock:
                if (elapsed_s := time.monotonic() - stepped_s) >= STEP_S:
                    stepped_s += elapsed_s
                    # A starved emulator must not time its motors out over frames that it has yet to read.
                    self._step(min(elapsed_s, 0.05))
                for wire in self.wires.values():
                    wire.serve(ready, self.split_frames)

    def _step(self, seconds):
        self._pose_leaders()
        if self.ker:
            self.ker.emit()
        now_s = time.monotonic()
        if self.hand:
            self.place_followers(self.hand(now_s))
        self.history.append((now_s, self.position_rad))
        if not any(motor.in_the_air or motor.enabled for motor in self.motors):
            return
        loads_nm, position_rad = (
            np.array(DK1_LOAD_NM if self.is_dk1 else [0] * 16, dtype=float)[: len(self.motors)],
            self.position_rad,
        )
        for arm, weight in self._weights:
            loads_nm[arm.joints] = weight.holding_torque_nm(position_rad[arm.joints])
        for motor, load_nm in zip(self.motors, loads_nm.tolist(), strict=True):
            motor.load_nm = load_nm
            motor.advance(seconds)

    def _pose_leaders(self):
        self.leader_rad = np.array(self._motion(time.monotonic() - self._motion_began_s), dtype=float)
        angles = (self.leader_rad + self.leader_offset_rad).tolist()
        if self.ker:
            left, right = np.degrees(angles).reshape(2, 8).tolist()
            for arm, pull in ((left, 1), (right, -1)):
                arm[7] = pull * (60 - abs(arm[7])) * 60 / 70
                if self.robot == "openarm-v1":
                    arm[5:7] = -arm[6], arm[5]
            self.ker.angles_deg = right + left
        elif self.is_dk1:
            for index, (servo, angle) in enumerate(zip(self.leader_parts, angles, strict=True)):
                servo.put(2280 - 610 * angle / 4.7 if index % 7 == 6 else (angle + math.pi) * 4096 / math.tau)
        else:
            for motor, angle in zip(self.leader_parts, angles, strict=True):
                motor.position_rad = angle
