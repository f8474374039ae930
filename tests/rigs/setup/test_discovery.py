"""A machine's /sys and /dev, laid out in a folder, with emulated devices behind them."""

from pathlib import Path

import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.rigs.cameras.interface import FoundCamera
from goodtake.rigs.rig_file import load_rig
from goodtake.rigs.setup.discovery import DK1_FOLLOWER, DK1_LEADER, FoundDevice, HostSystem, find_devices
from goodtake.rigs.setup.draft import draft
from goodtake.rigs.setup.passive_recording import connected
from goodtake.sim.emulators import can_wire
from testbed.workstation import Workstation

CAMERAS = [
    FoundCamera("realsense", "0123", None, "Intel RealSense\nD405", "USB 3.2"),
    FoundCamera("uvc", None, "/dev/v4l/by-path/pci-0:1.0-video-index0", "Webcam", "USB bus 1"),
]


def put(root, path, text=""):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_text(text)


def plug_serial(root, name, wire):
    (folder := root / "dev/serial/by-path").mkdir(parents=True, exist_ok=True)
    for spelling in ("usb", "usbv2"):
        (folder / f"pci-{spelling}-{name}").symlink_to(wire.path)


def add_bus(root, name, state="up", kind="280"):
    for file, text in {"type": kind, "operstate": state, "mtu": "72"}.items():
        put(root, f"sys/class/net/{name}/{file}", f"{text}\n")


def test_a_dk1_is_found_and_its_draft_connects(tmp_path):
    with Workstation("dk1", tmp_path) as bench:
        for number, wire in enumerate(bench.wires.values()):
            plug_serial(tmp_path, number, wire)
        put(tmp_path, "dev/input/by-id/usb-PCsensor_FootSwitch-event-kbd")
        put(tmp_path, "dev/input/by-id/usb-Some_Keyboard-event-kbd")
        devices = find_devices(HostSystem(tmp_path))
        assert [device.kind for device in devices] == ["DK1 follower", "DK1 leader"] * 2 + ["pedals"]
        assert not any(motor.heard for motor in bench.motors)

        (path := tmp_path / "lab.toml").write_text(draft(devices, CAMERAS))
        rig = load_rig(path)
        assert [Path(address).name for address in rig.info.devices] == [
            f"pci-usb-{number}" for number in range(4)
        ]
        assert rig.info.pedals.device.endswith("FootSwitch-event-kbd")
        assert rig.file.cameras["head"].serial == "0123"
        with connected(rig.arms()) as arms:
            assert arms.read_followers().position_rad == pytest.approx(bench.start_rad, abs=0.001)


def test_a_drafted_dk1_keeps_the_size_rate_and_rotation_of_the_makers_cameras(tmp_path):
    devices = [
        FoundDevice(kind, f"/dev/serial/by-path/{number}")
        for number, kind in enumerate([DK1_FOLLOWER, DK1_LEADER] * 2)
    ]
    webcams = [FoundCamera("uvc", None, f"/dev/v4l/by-path/{n}", "Webcam", "USB bus 1") for n in range(4)]

    def modes(cameras):
        (path := tmp_path / "lab.toml").write_text(draft(devices, cameras))
        return [
            (each.width, each.height, each.fps, each.rotate) for each in load_rig(path).file.cameras.values()
        ]

    assert modes(webcams) == [(960, 540, 60, 0), (960, 540, 60, 180), (960, 540, 60, 180), (640, 480, 30, 0)]
    assert modes(CAMERAS) == [(640, 480, 30, 0), (960, 540, 60, 180)]


def test_a_can_bus_with_a_full_queue_points_to_the_arms_power(tmp_path, monkeypatch):
    with Workstation("openarm-v2", tmp_path) as bench:
        add_bus(tmp_path, "can0")
        monkeypatch.setitem(can_wire.WIRES, "can0", wire := bench.wires["left-follower"])
        wire.queue_full = True
        (device,) = find_devices(HostSystem(tmp_path, "emulated"))
    assert "power and its emergency stop" in device.note


def test_an_openarm_is_found_with_what_is_wrong_and_its_ker_keeps_its_zeros(tmp_path, monkeypatch):
    with Workstation("openarm-v2", tmp_path, ker=True) as bench:
        for name, side in (("can0", "right"), ("can1", "left")):
            add_bus(tmp_path, name)
            monkeypatch.setitem(can_wire.WIRES, name, bench.wires[f"{side}-follower"])
        add_bus(tmp_path, "can2", state="down")
        add_bus(tmp_path, "eth0", kind="1")
        plug_serial(tmp_path, "ker", bench.ker)
        bench.motors[1].silent, bench.motors[4].registers[7] = True, 0
        right, left, down, ker = devices = find_devices(HostSystem(tmp_path, "emulated"))
        assert not bench.ker.zeroed
    assert (right.kind, right.note, ker.kind) == ("OpenArm", "", "KER")
    assert left.note == "Motor 2 does not answer. Motor 5 has the master id 0x0: set it to 0x15."
    assert "sudo ip link set can2 up type can bitrate 1000000" in down.note

    (path := tmp_path / "lab.toml").write_text(text := draft(devices, []))
    with pytest.raises(GoodtakeError, match="line 4: robot: say"):
        load_rig(path)
    path.write_text(text.replace('"openarm"', '"openarm-v2"'))
    assert load_rig(path).info.devices == ("can1", "can0", ker.address)


def test_a_ker_that_does_not_answer_is_sent_nothing_that_would_zero_it(tmp_path):
    with Workstation("openarm-v2", tmp_path, ker=True) as bench:
        plug_serial(tmp_path, "ker", bench.ker)
        tty = tmp_path / "sys/class/tty" / Path(bench.ker.path).resolve().name
        put(tty, "idVendor", "303a\n")
        heard = bytearray()
        bench.ker.answer = lambda: (heard.extend(bench.ker.heard), bench.ker.heard.clear())
        (device,) = find_devices(HostSystem(tmp_path))
        assert bench.wait_until(lambda: heard) == b"\0"
    assert device.kind == "unknown"
    assert draft([device], CAMERAS) is None
