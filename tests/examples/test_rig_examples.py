"""The worked examples of a leader, a follower and a stream each record a take on emulated hardware."""

import json
import os
import re
import socket
import struct
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from goodtake.episodes.episode import Ending
from goodtake.episodes.manifest import read_manifest
from goodtake.episodes.sealed import open_episode
from goodtake.rigs.calibration import read_calibration, write_calibration
from testbed.workstation import Workstation
from tests.support.worked_examples import CHECKOUT, apply_example

pytestmark = pytest.mark.realtime


def toml_of(page):
    """The rig file's lines, as the page gives them."""
    return re.findall(r"(?ms)^```toml\n(.*?)^```", (CHECKOUT / "docs" / "contributing" / page).read_text())[0]


def keep_zeros(bench, robot, devices, joints):
    folder = bench.rig_file.with_suffix("")
    calibration, zeros = read_calibration(folder), (0.0,) * joints
    changes = {"robot": robot, "devices": devices, "followers_rad": zeros, "leaders_rad": zeros}
    write_calibration(
        folder, calibration.model_copy(update={"zeros": calibration.zeros.model_copy(update=changes)})
    )


def check_and_record(python, bench, goodtake):
    """Returns what `rig check` said of each part, and the take."""
    goodtake("init", root := bench.rig_file.parents[1])
    checked = python("-m", "goodtake", "rig", "check", "--workspace", root, "--json")
    assert checked.returncode == 0, (checked.stdout, checked.stderr)
    recorded = python("-m", "testbed.one_take", bench.rig_file, 1.5)
    assert recorded.returncode == 0, recorded.stderr
    folder = Path(recorded.stdout.strip())
    assert read_manifest(folder).ending is Ending.COMPLETE
    assert not bench.enabled.any()
    return {each["subject"]: each["status"] for each in json.loads(checked.stdout)["results"]}, open_episode(
        folder
    )


def test_a_gamepad_leads_both_arms_of_a_dk1_from_where_they_stand(tmp_path, goodtake):
    python = apply_example("add-a-leader.md", tmp_path)
    os.mkfifo(device := tmp_path / "joystick")
    with Workstation("dk1", tmp_path / "lab") as bench, device.open("r+b", buffering=0) as pad:
        followers = [bench.wires[f"{side}-follower"].path for side in ("left", "right")]
        text = re.sub(r"(?m)^leader = .*", "", bench.rig_file.read_text())
        bench.rig_file.write_text(text + re.sub('/dev/input/[^"]*', str(device), toml_of("add-a-leader.md")))
        keep_zeros(bench, "dk1", (*followers, str(device)), 14)

        def jog_the_right_base():
            bench.wait_until(lambda: bench.enabled.all(), 120)
            events = [*[(1, 1, 0), (0, 1, 0)] * 7, (1, 1, 4), (-32767, 2, 1)]
            pad.write(b"".join(struct.pack("IhBB", 0, *event) for event in events))

        threading.Thread(target=jog_the_right_base, daemon=True).start()
        _, episode = check_and_record(python, bench, goodtake)
    state = episode.columns["observation.state"].values
    assert np.degrees(state[-1, 7] - state[-31, 7]) == pytest.approx(20, abs=4)
    assert np.delete(episode.capture.joints.position_rad[-1] - bench.start_rad, 7) == pytest.approx(
        0, abs=0.05
    )


def test_a_single_dk1_follows_the_makers_leader(tmp_path, goodtake):
    python = apply_example("add-a-follower.md", tmp_path)
    with Workstation("dk1", tmp_path / "lab") as bench:
        ports = bench.wires["left-follower"].path, bench.wires["left-leader"].path
        text = toml_of("add-a-follower.md")
        for placeholder, port in zip(("FOLLOWER", "LEADER"), ports, strict=True):
            text = text.replace(f"/dev/serial/by-path/{placeholder}", port)
        bench.rig_file.write_text(text)
        keep_zeros(bench, "single-dk1", ports, 7)
        bench.move_leaders(lambda seconds: bench.start_rad + 0.2 * np.sin(3 * seconds) * (np.arange(14) == 0))
        statuses, episode = check_and_record(python, bench, goodtake)
        assert not any(motor.targets for motor in bench.motors[7:])
    state, action = (episode.columns[key] for key in ("observation.state", "action"))
    assert (statuses["arms"], statuses["guards"], episode.robot_type) == ("ok", "ok", "dk1_follower")
    assert state.names == (*(f"joint_{number}.pos" for number in range(1, 7)), "gripper.pos")
    assert np.ptp(state.values[:, 0]) > 0.2 and state.values == pytest.approx(action.values, abs=0.1)


@contextmanager
def net_ft():
    """A Net F/T on loopback that streams 1 to 6 N and Nm at about 200 Hz. Yields its port."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as box:
        box.bind(("127.0.0.1", 0))
        box.settimeout(0.005)
        stop = threading.Event()

        def serve():
            client = None
            while not stop.is_set():
                try:
                    request, sender = box.recvfrom(8)
                    client = sender if request == bytes.fromhex("1234000200000000") else None
                except TimeoutError:
                    if client:
                        box.sendto(struct.pack(">III6i", 0, 0, 0, *range(10**6, 7 * 10**6, 10**6)), client)

        (thread := threading.Thread(target=serve)).start()
        try:
            yield box.getsockname()[1]
        finally:
            stop.set()
            thread.join()


def test_a_force_torque_sensor_becomes_a_column(tmp_path, goodtake):
    python = apply_example("add-a-stream.md", tmp_path)
    with net_ft() as port:
        table = re.sub(r"(?m)^host = .*", f'host = "127.0.0.1"\nport = {port}', toml_of("add-a-stream.md"))
        with Workstation("dk1", tmp_path / "lab", extra=table) as bench:
            statuses, episode = check_and_record(python, bench, goodtake)
    column = episode.columns["sensor.wrist_force"]
    assert "sensor wrist_force" in statuses and column.names[2] == "force_z_n"
    assert column.values.tolist() == [[1, 2, 3, 4, 5, 6]] * episode.rows
    assert episode.columns["sensor_fresh.wrist_force"].values.mean() > 0.8
    assert len(episode.capture.sensors["wrist_force"].values) > 2 * episode.rows
