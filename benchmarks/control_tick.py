"""What does a control tick of four arms cost, how late is it, and how far do the followers lag the leaders?

python -m benchmarks.control_tick [cost] [lateness] [delay]
"""

import argparse
import multiprocessing
import select
import socket
import struct
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import can
import numpy as np
from can.interfaces.socketcan import constants, socketcan

from goodtake.cli.console import table
from goodtake.collect.control.loop import ArmRequest, ControlLoop
from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.episodes.episode import Ending
from goodtake.episodes.take_files import JOINTS, read_records, tick_record
from goodtake.rigs.wire.serial_port import SerialPort
from goodtake.sim.emulators.damiao_motor import DamiaoMotor, answers
from goodtake.sim.emulators.serial_wire import SerialWire
from goodtake.sim.twin.plant import TwinPlant
from goodtake.sim.twin.stepped import SteppedWiring
from testbed import powered_leaders, twins
from testbed.socketcan_pair import SocketFolderWiring, socketcan_pair
from testbed.stepped_twin import twin_file_rig
from testbed.toy_rig import PROVENANCE

FEEDBACK = f"{powered_leaders.POWERED}\nforce_feedback = 0.5"
RIGS = {
    "OpenArm, limp leaders": ("openarm", ""),
    "OpenArm, force feedback": ("openarm", FEEDBACK),
    "DK1, position": ("dk1", ""),
    "DK1, impedance and grip feedback": ("dk1", 'control_mode = "impedance"\ngrip_feedback = 1'),
}
CAN_FRAME = struct.Struct("=IB3x8s56x")
SWAY_RAD, SWAY_HZ = 0.15, 0.5


class KernelWiring(SteppedWiring):
    """Leads through the kernel, by socket pairs in place of SocketCAN and by ptys.

    The emulators answer only while the clock sleeps, so none of their work falls into a tick.
    """

    def __init__(self, plant, by_messages):
        super().__init__(plant)
        self._far_ends, self._by_messages = [], by_messages

    def open_can_bus(self, channel, interface):
        bus, far = socketcan_pair(channel)
        self._far_ends.append((far, self._plant.wires[channel]))
        # Any object but a SocketcanBus gets python-can's messages, as every other kind of adapter does.
        return (
            SimpleNamespace(send=bus.send, recv=bus.recv, shutdown=bus.shutdown) if self._by_messages else bus
        )

    def serial_port(self, path, baud, low_latency=False):
        return SerialPort(self._plant.wires[path].path, baud)

    def sleep(self, seconds):
        for far, wire in self._far_ends:
            with suppress(BlockingIOError):
                while frame := far.recv(constants.CANFD_MTU):
                    can_id, _, _, data = socketcan.dissect_can_frame(frame)
                    for reply_id, reply in wire.exchange(can_id, data):
                        message = can.Message(
                            arbitration_id=reply_id, data=reply, is_extended_id=False, is_fd=True
                        )
                        far.send(socketcan.build_can_frame(message))
        for wire in self._plant.wires.values():
            if isinstance(wire, SerialWire):
                wire.serve(select.select(wire.descriptors(), [], [], 0)[0])
        super().sleep(seconds)


def sway_rad(joints, time_s):
    """Every joint swings, so that no guard can skip its work for arms that stand still."""
    return np.full(joints, SWAY_RAD * np.sin(2 * np.pi * SWAY_HZ * time_s))


def tick_costs_ms(folder, make, settings, by_messages=False, ticks=2000):
    start_rad = twins.RAISED_RAD[make]
    plant = TwinPlant(twins.MAKES[make], start_rad, folder=folder)
    plant.supporting_hands.hold_at(start_rad)
    rig = twin_file_rig("bench", plant.make, wiring := KernelWiring(plant, by_messages), settings)
    with closing(rig.arms()) as arms:
        arms.connect()
        loop, hands, costs_ms = ControlLoop(rig.info, arms, wiring.now_mono_ns), plant.leading_hands, []

        def run(count, target_at):
            for tick in range(count):
                hands.target_rad = target_at(tick * 0.005)
                wiring.sleep(0.005)
                started_ns = time.thread_time_ns()
                loop.tick(wiring.now_mono_ns())
                costs_ms.append((time.thread_time_ns() - started_ns) / 1e6)

        if settings == FEEDBACK:
            powered_leaders.put_leaders_at(plant, 0 * start_rad)
            hands.weight_share = 0
            loop.request(ArmRequest.POWER_LEADERS)
            run(520, lambda _: 0 * start_rad)
            run(500, lambda time_s: start_rad * min(time_s / 2, 1))
        loop.request(ArmRequest.ENGAGE)
        plant.supporting_hands.let_go()
        run(620, lambda _: start_rad)
        run(ticks, lambda time_s: start_rad + sway_rad(len(start_rad), time_s))
        assert (loop.state, loop.status().warnings) == (ArmState.FOLLOW, ()), loop.status()
    for wire in plant.wires.values():
        wire.unplug()
    return np.array(costs_ms[-ticks:])


def cost(folder):
    rows = [
        [name, *(f"{each:.2f}" for each in np.percentile(tick_costs_ms(folder, *rig), [50, 99]))]
        for name, rig in {
            **RIGS,
            "OpenArm, force feedback, through python-can's messages": ("openarm", FEEDBACK, True),
        }.items()
    ]
    return table(["Rig", "CPU ms, median", "99%"], rows)


def serve_motors(listeners):
    """Emulate four OpenArms with no physics. The leaders hang until a follower is on, and then sway."""
    models, ends, on_since_s = twins.MAKES["openarm"].motors, {}, None
    while True:
        for ready in select.select([*listeners, *ends], [], [])[0]:
            if ready in listeners:
                motors = [DamiaoMotor(number, model) for number, model in enumerate(models, 1)]
                ends[ready.accept()[0]] = "leader" in Path(ready.getsockname()).name, motors
                continue
            is_leader, motors = ends[ready]
            if not is_leader and motors[0].enabled:
                on_since_s = on_since_s or time.monotonic()
            angle_rad = sway_rad(1, time.monotonic() - on_since_s)[0].item() if on_since_s else 0.0
            for motor in motors:
                commanded_rad = motor.command.position_rad if motor.command else 0.0
                motor.position_rad = angle_rad if is_leader else commanded_rad
            with suppress(BlockingIOError):
                while frame := ready.recv(CAN_FRAME.size, socket.MSG_DONTWAIT):
                    can_id, _, data = CAN_FRAME.unpack(frame)
                    for reply_id, reply in answers(motors, can_id, data):
                        ready.send(CAN_FRAME.pack(reply_id, len(reply), reply))
                return


def real_time_ticks(folder, rate_hz):
    """Ten seconds of the real control process with force feedback, and the arms' status afterwards."""
    folder.mkdir()
    settings = f"{FEEDBACK}\ncontrol_rate_hz = {rate_hz}"
    rig = twin_file_rig("bench", twins.MAKES["openarm"], SocketFolderWiring(folder), settings)
    listeners = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in rig.info.devices]
    for listener, name in zip(listeners, rig.info.devices, strict=True):
        listener.bind(str(folder / name))
        listener.listen()

    def serve():
        with suppress(ConnectionError):  # The control process has ended.
            serve_motors(listeners)

    multiprocessing.get_context("fork").Process(target=serve, daemon=True).start()
    with open_station(rig, folder) as station:
        try:
            station.power_leaders()
            station.advance(3)
            station.engage()
            station.wait_for(ArmState.FOLLOW)
            station.start_take(PROVENANCE)
            station.advance(10)
            arms, take = station.status().arms, station.stop_take(Ending.COMPLETE)
        finally:
            station.release()
            station.advance(4)
    return read_records(take / JOINTS, tick_record(len(arms.position_rad), leader_torque=True)), arms


def lateness(folder):
    rows = []
    for rate_hz in (200, 500):
        ticks, arms = real_time_ticks(folder / str(rate_hz), rate_hz)
        late_ms = (ticks["tick_mono_ns"] - ticks["due_mono_ns"]) / 1e6
        due = np.ptp(ticks["due_mono_ns"]) * rate_hz / 1e9 + 1
        figures = (f"{each:.2f}" for each in np.percentile(late_ms, [50, 99, 100]))
        rows.append([rate_hz, *figures, f"{1 - len(ticks) / due:.2%}", arms.state])
    return table(["Hz", "Late ms, median", "99%", "Worst", "Ticks skipped", "Ends as"], rows)


def lag_ms(time_s, first_rad, second_rad):
    """How long the second swing lags the first, by their phases."""
    basis = np.stack([np.exp(sign * 2j * np.pi * SWAY_HZ * time_s) for sign in (1, -1, 0)], axis=1)
    first, second = (np.linalg.lstsq(basis, each)[0][0] for each in (first_rad, second_rad))
    return np.angle(first / second) / (2 * np.pi * SWAY_HZ) * 1000


def delay(folder):
    """From a leader's body to its follower's motor and body, at the elbow of a twin."""
    rows = []
    for name, (make, settings) in RIGS.items():
        for rate_hz in (200, 500) if settings != FEEDBACK else ():
            with twins.following(make, folder, settings=f"{settings}\ncontrol_rate_hz = {rate_hz}") as (
                plant,
                station,
            ):
                start_rad, elbow, angles_rad = (
                    plant.leading_hands.target_rad.copy(),
                    3 if make == "openarm" else 2,
                    [],
                )
                time_s = np.arange(5 * rate_hz) / rate_hz
                for now_s in time_s:
                    plant.leading_hands.target_rad = start_rad + sway_rad(len(start_rad), now_s)
                    station.advance(1 / rate_hz)
                    command_rad = plant.follower_motors[elbow].command.position_rad
                    angles_rad.append(
                        (plant.leaders.position_rad[elbow], command_rad, plant.followers.position_rad[elbow])
                    )
            leader_rad, *others_rad = np.array(angles_rad)[rate_hz:].T
            rows.append(
                [name, rate_hz, *(f"{lag_ms(time_s[rate_hz:], leader_rad, each):.0f}" for each in others_rad)]
            )
    return table(["Rig", "Hz", "To the command, ms", "To the follower's body, ms"], rows)


def main():
    parts = {part.__name__: part for part in (cost, lateness, delay)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts)
    for name in parser.parse_args().parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            print(parts[name](Path(folder)), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
