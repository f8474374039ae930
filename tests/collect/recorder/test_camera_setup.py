"""What a take keeps of a camera's controls, and what becomes of depth that is stale."""

from dataclasses import dataclass, replace

import pytest

from goodtake.base.errors import RefusedError
from goodtake.collect.station import open_station
from goodtake.episodes.camera_setup import CameraSetup, ControlReadback
from goodtake.episodes.episode import Ending
from goodtake.episodes.manifest import read_manifest
from goodtake.rigs.cameras.probe import probe_cameras
from testbed.checking import faults_in, judged
from testbed.toy_rig import PROVENANCE, NumberedCamera, ToyRig, follow, record, sealed


@dataclass
class FreezingDepthCamera(NumberedCamera):
    """While `is_frozen`, it sends its last depth again with each new colour picture, as a RealSense does."""

    depth: bool = True
    is_frozen: bool = False
    last_depth: tuple = (None, None)

    def read(self, timeout_s):
        if (frame := super().read(timeout_s)) is None:
            return None
        if not self.is_frozen or self.last_depth[0] is None:
            self.last_depth = frame.depth_mm, frame.counter
        return replace(frame, depth_mm=self.last_depth[0], depth_counter=self.last_depth[1])


def test_a_take_keeps_what_was_read_back_in_a_format_that_older_versions_open(tmp_path):
    locked, plain = NumberedCamera("head"), NumberedCamera("side")
    locked.setup = CameraSetup(controls={"exposure_ms": ControlReadback(asked=8.04, got=8.0)})
    with open_station(ToyRig(locked, plain), tmp_path) as station:
        follow(station)
        manifest = read_manifest(record(station, 0.1))
    head, side = manifest.layout["cameras"]
    assert head["setup"] == {"controls": {"exposure_ms": {"asked": 8.04, "got": 8.0}}}
    assert "setup" not in side and manifest.format_version == 1


def test_stale_depth_is_shown_marked_and_flagged_while_colour_goes_on(tmp_path):
    with open_station(ToyRig(camera := FreezingDepthCamera()), tmp_path) as station:
        follow(station)
        station.start_take(PROVENANCE)
        station.advance(0.3)
        camera.is_frozen = True
        station.advance(0.7)
        assert "gives colour, but no new depth" in station.status().cameras[0].problem
        episode = sealed(station.stop_take(Ending.COMPLETE))
        with pytest.raises(RefusedError, match="no new depth"):
            station.start_take(PROVENANCE)
        camera.is_frozen = False
        station.advance(0.1)
        assert station.status().cameras[0].problem is None

    frames = episode.capture.frames
    assert not frames["head"].repeated.any()
    assert frames["head_depth"].repeated.sum() == pytest.approx(0.7 * 30, abs=2)
    finding = faults_in(judged(episode))["rig_event"]
    assert finding.stream == "head_depth" and finding.verdict == "flag"


def test_rig_check_fails_a_camera_whose_depth_is_stale():
    [probe] = probe_cameras([FreezingDepthCamera(is_frozen=True, fps=200)], 0.2)
    assert "new depth frames a second" in probe.problem
