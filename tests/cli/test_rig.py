import io
import sys

import pytest

from goodtake.catalog.workspace import Workspace
from goodtake.rigs import python_rigs
from goodtake.rigs.cameras import drivers
from goodtake.rigs.setup import discovery
from goodtake.shifts.workspace_rigs import find_rig
from testbed.filmed_rig import FilmedRig
from testbed.workstation import Workstation


@pytest.fixture
def root(tmp_path):
    return Workspace.create(tmp_path / "lab").root


@pytest.fixture
def rig(goodtake, root):
    return lambda *arguments: goodtake("rig", *arguments, "--workspace", root)


def test_the_simulated_rig_checks_and_needs_no_calibration(rig):
    outcome = rig("check", "--json")
    assert (outcome.status, outcome.json["rig"], outcome.json["ready"]) == (0, "sim", True)
    assert [result["status"] for result in outcome.json["results"][:4]] == ["ok"] * 4
    assert "needs no calibration" in rig("calibrate", "sim").err


def test_a_new_rig_file_is_listed_never_overwritten_and_fails_its_check_until_plugged_in(rig, root):
    assert rig("new", "bench-1", "--template", "DK1", "--json").json == {
        "file": str(root / "rigs/bench-1.toml")
    }
    assert rig("list", "--json").json == {
        "rigs": [{"name": name} for name in ("bench-1", "sim", "twin-openarm", "twin-dk1")]
    }
    assert "never overwritten" in rig("new", "bench-1", "--template", "openarm").err
    path = root / "rigs/bench-1.toml"
    path.write_text(path.read_text().replace('"/dev/', f'"{root}/dev/'))
    outcome = rig("check")
    assert outcome.status == 1
    for words in ("LEFT-FOLLOWER is not there", "Camera head", "never been zeroed", "NOT ready"):
        assert words in outcome.out


@pytest.mark.parametrize("name", ["../elsewhere", "sim", "a b"])
def test_names_that_are_no_file_name_are_refused(rig, name):
    assert "cannot name a rig" in rig("new", name, "--template", "dk1").err


def test_an_unknown_rig_is_refused_with_the_choices(rig):
    outcome = rig("check", "../goodtake")
    assert outcome.status == 2
    assert "Choose from sim" in outcome.err


def test_discover_drafts_a_file_only_if_it_finds_arms(rig, root, monkeypatch):
    devices = []
    monkeypatch.setattr(discovery, "find_devices", lambda _: devices)
    monkeypatch.setattr(drivers, "list_cameras", list)
    assert rig("discover", "--json").json == {"devices": [], "cameras": [], "file": None}
    assert rig("discover", "lab").status == 2
    devices.append(discovery.FoundDevice(discovery.DK1_FOLLOWER, "/dev/serial/by-path/one"))
    assert rig("discover", "lab", "--json").json["devices"][0]["kind"] == "DK1 follower"
    lines = (root / "rigs/lab.toml").read_text().splitlines()
    number = next(at for at, line in enumerate(lines, 1) if line.startswith('leader = ""'))
    assert f"line {number}: left.leader is empty" in rig("check", "lab").err


def test_calibrating_talks_on_stderr_and_stops_when_nobody_answers(rig, root, monkeypatch):
    with Workstation("dk1", root, zeroed=False) as bench:
        monkeypatch.setattr("goodtake.rigs.setup.zeroing._identify", lambda *_: None)
        monkeypatch.setattr(sys, "stdin", io.StringIO())
        assert rig("calibrate", "--keep-motor-zeros").status == 2
        assert not any(motor.heard for motor in bench.motors)

        monkeypatch.setattr(sys, "stdin", io.StringIO("\n"))
        outcome = rig("calibrate", "--keep-motor-zeros", "--json")
        assert outcome.json == {
            "calibration": str(root / "rigs/bench"),
            "latency_ms": {},
            "problems": [],
            "table": None,
        }
        assert "Keep clear" in outcome.err
        assert rig("check").status == 0


def test_a_rig_added_from_python_or_by_an_entry_point_is_found(rig, root, tmp_path, monkeypatch):
    monkeypatch.setattr(python_rigs, "_added", {})
    (record := tmp_path / "lab_rigs-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: lab-rigs\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[goodtake.rigs]\nvirtual = goodtake.sim.rig:SimRig\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert find_rig(root, "virtual").info.simulated
    with Workstation("openarm-v2", tmp_path) as bench:
        python_rigs.add_rig("mine", lambda: FilmedRig(bench.rig_file))
        assert rig("check", "mine", "--json").json["results"][0]["status"] == "ok"
    assert "Say which rig: mine, virtual or sim" in rig("check").err
