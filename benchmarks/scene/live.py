"""Times the check before a take on a real-time rig with three cameras, and counts lost frames."""

import tempfile
import time
import uuid
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from unittest.mock import patch

from benchmarks.recorder.rig import FootageCamera, FootageRig, lost_frames
from goodtake.campaigns.registration import register
from goodtake.catalog.settings import SETTINGS
from goodtake.collect.status import ArmState
from goodtake.episodes.manifest import write_manifest
from goodtake.qa.checks.peers import MOST_PEERS
from goodtake.rigs.calibration import Calibration, TableCalibration, write_calibration
from goodtake.rigs.setup.views import save_view
from goodtake.shifts.assignment import assign
from goodtake.shifts.scene_check import SceneChecker
from goodtake.shifts.shift import open_shift
from goodtake.shifts.workspace_rigs import calibration_folder
from goodtake.tabletop.peer_scenes import SceneGrid
from goodtake.tabletop.reading import read_table
from goodtake.tabletop.start_scene import StartScene
from testbed.catalogue import add_campaign, manifest_of, staffed_workspace
from testbed.real_tables import G1_BOTTLE, first_pictures, guessed_plane, mark_of, yellow_object

TAKES, TAKE_S = 8, 3
_CELL = {"object": "can", "position": "here"}


class _TableCamera(FootageCamera):
    """Keeps showing one real picture of a table."""

    def __init__(self, picture):
        super().__init__(0)
        self._picture = picture

    def read(self, timeout_s):
        return replace(super().read(timeout_s), rgb=self._picture)


def figures(is_checked):
    picture = list(first_pictures(G1_BOTTLE))[8]
    plane = guessed_plane(G1_BOTTLE, picture).model_copy(update={"camera": "camera_0"})
    rig = FootageRig(cameras=3)
    rig.cameras()[0] = _TableCamera(picture)
    with tempfile.TemporaryDirectory() as root, staffed_workspace(Path(root)) as workspace:
        _prepare(workspace, rig, plane, picture, is_checked)
        looks_s, looks_cpu_s, starts_s, lost, frames, holds = [], [], [], 0, 0, 0
        look = SceneChecker.look

        def timed_look(*arguments):
            began_s, began_cpu_s = time.perf_counter(), time.thread_time()
            scene = look(*arguments)
            looks_s.append(time.perf_counter() - began_s)
            looks_cpu_s.append(time.thread_time() - began_cpu_s)
            return scene

        with (
            patch.object(SceneChecker, "look", timed_look),
            open_shift(workspace, assign(workspace, "cubes", "junior-1"), rig) as shift,
        ):
            shift.engage()
            for _ in range(TAKES):
                shift.next_scene()
                if shift.station.status().arms.state is not ArmState.FOLLOW:
                    holds += 1
                    shift.engage()
                began_s = time.perf_counter()
                shift.start()
                starts_s.append(time.perf_counter() - began_s)
                shift.advance(TAKE_S)
                take = shift.stop().take
                lost += lost_frames(workspace.local_folder(take.id))
                frames += 3 * round(30 * take.duration_s)
            shift.station.release()
    return {
        "the check, median and longest": _times(looks_s),
        "its CPU time": _times(looks_cpu_s),
        "from the pedal to recording": _times(starts_s),
        "frames lost": f"{lost} of {frames:,}",
        "holds": str(holds),
    }


def _prepare(workspace, rig, plane, picture, is_checked):
    """Calibrate the rig, and give its campaign as many earlier takes as the check ever reads."""
    with (workspace.root / SETTINGS).open("a") as settings:
        settings.write(f"\n[checks]\nscene_mismatch = {str(is_checked).lower()}\n")
    folder = calibration_folder(workspace.root, rig.info.name)
    write_calibration(folder, Calibration(table=TableCalibration(measured_at=datetime.now(UTC), plane=plane)))
    save_view(folder / "table.mat.png", picture)
    x_m, y_m = map(float, mark_of(yellow_object(picture), plane, is_standing=True))
    grid = {axis: [value] for axis, value in _CELL.items()}
    add_campaign(workspace, target=1000, grid=grid, positions_cm={"here": (100 * x_m, 100 * y_m)})
    scene = StartScene(plane.camera, read_table(picture, plane), SceneGrid({"here": (x_m, y_m)}), None, [])
    with workspace.writing() as tx:
        for _ in range(MOST_PEERS):
            manifest = manifest_of(cell=_CELL, rig=rig.info.name, id=str(uuid.uuid4()))
            origin = manifest.provenance.model_copy(update={"scene": scene.as_json()})
            (folder := workspace.local_folder(manifest.id)).mkdir(parents=True)
            register(tx, write_manifest(folder, manifest.model_copy(update={"provenance": origin})))


def _times(times_s):
    return f"{median(times_s):.2f} s, {max(times_s):.2f} s" if times_s else ""
