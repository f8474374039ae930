"""The emulators are only worth testing against if other people's drivers take them for the real thing."""

import subprocess
import sys
import time

import numpy as np
import pytest

from goodtake.sim.emulators.dynamixel import DynamixelChain
from testbed.bench_motors import BenchMotor
from testbed.workstation import Workstation


def test_lerobots_openarm_follower_reads_and_moves_the_emulated_arm(tmp_path):
    lerobot = pytest.importorskip("lerobot.robots.openarm_follower")
    with Workstation("openarm-v2", tmp_path) as bench:
        port = bench.wires["right-follower"].path
        config = lerobot.OpenArmFollowerConfig(
            port=port, side="right", can_interface="emulated", calibration_dir=tmp_path
        )
        robot = lerobot.OpenArmFollower(config)
        robot.connect(calibrate=False)
        assert bench.enabled.tolist() == [False] * 8 + [True] * 8

        def reads(wanted_deg, tolerance_deg):
            return np.allclose(list(robot.get_observation().values()), wanted_deg, atol=tolerance_deg)

        bench.wait_until(lambda: reads(np.degrees(bench.start_rad[8:]), 0.02))
        target_deg = [20, 15, -10, 60, 30, -20, 10, -40]
        robot.send_action(dict(zip(robot.action_features, target_deg, strict=True)))
        bench.wait_until(lambda: reads(target_deg, 2))
        np.testing.assert_allclose(np.degrees(bench.position_rad[8:]), target_deg, atol=3)
        robot.disconnect()
        assert not bench.enabled.any()


def test_lerobots_dynamixel_bus_reads_and_configures_the_emulated_leader(tmp_path, monkeypatch):
    dynamixel = pytest.importorskip("lerobot.motors.dynamixel")
    from lerobot.motors import Motor, MotorNormMode

    # The SDK spins while it waits, and on a busy machine that can starve the emulator that it waits for.
    monkeypatch.setattr("dynamixel_sdk.port_handler.LATENCY_TIMER", 15_000)
    monkeypatch.setattr(
        "dynamixel_sdk.port_handler.PortHandler.readPort",
        lambda port, length: time.sleep(0.001) or port.ser.read(length),
    )
    with Workstation("dk1", tmp_path) as bench:
        chain = bench.wires["left-leader"]
        motors = {
            f"servo_{number}": Motor(number, "xl330-m077", MotorNormMode.DEGREES) for number in range(1, 8)
        }
        bus = dynamixel.DynamixelMotorsBus(chain.path, motors)
        bus.connect()
        bench.move_leaders([0, np.pi / 2, np.pi, -np.pi / 4, 0, 0, 4.7] * 2)
        ticks = bus.sync_read("Present_Position", normalize=False)
        assert list(ticks.values()) == [2048, 3072, 4096, 1536, 2048, 2048, 1670]
        bus.write("Current_Limit", "servo_7", 100, normalize=False)
        assert bus.read("Current_Limit", "servo_7", normalize=False) == 100
        bus.enable_torque("servo_7")
        with pytest.raises(RuntimeError):
            bus.write("Operating_Mode", "servo_7", 5, normalize=False)
        bus.disconnect()


def test_a_servo_answers_the_makers_sync_read_byte_for_byte(tmp_path):
    chain = DynamixelChain(tmp_path / "port")
    chain.servos[1].put(2048)
    chain.heard += bytes.fromhex("FF FF FD 00 FE 0E 00 82 84 00 04 00 01 02 03 04 05 06 07 4B B2")
    chain.answer()
    chain.unplug()
    assert chain.unsent[:15] == bytes.fromhex("FF FF FD 00 01 08 00 55 00 00 08 00 00 1C 38")


def test_a_motor_that_hears_nothing_times_out_and_falls():
    motor = BenchMotor(1, "DM4310")
    motor.load_nm = 0.5
    motor.hear(0x7FF, bytes.fromhex("01 00 55 09 D0 07 00 00"))
    motor.hear(1, bytes.fromhex("7F FF 7F F7 AD FF F7 FF"))
    motor.hear(1, bytes.fromhex("FF FF FF FF FF FF FF FC"))
    for _ in range(9):
        motor.advance(0.01)
    assert motor.enabled
    assert abs(motor.position_rad) < 0.005
    for _ in range(20):
        motor.advance(0.01)
    assert motor.status == 0xD
    assert motor.position_rad < -0.3


def test_another_process_reaches_the_can_bus(tmp_path):
    script = (
        "import can, sys\n"
        "with can.Bus(sys.argv[1], 'emulated') as bus:\n"
        "    bus.send(can.Message(arbitration_id=0x7FF, data=bytes.fromhex('0400CC0000000000')))\n"
        "    print(bus.recv(20).arbitration_id)"
    )
    with Workstation("openarm-v2", tmp_path) as bench:
        command = [sys.executable, "-c", script, bench.wires["left-leader"].path]
        assert subprocess.check_output(command, cwd=tmp_path, text=True) == "20\n"
