"""Works out what the live page draws over the pictures while a scene is being set."""

import logging
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

from goodtake.base.error_messages import describe_error
from goodtake.base.errors import GoodtakeError
from goodtake.collect.recorder.camera_feed import TimedFrame
from goodtake.episodes.video import Image
from goodtake.rigs.calibration import read_calibration
from goodtake.rigs.setup.table import load_table_camera, table_command
from goodtake.shifts.live.marks import table_marks
from goodtake.shifts.live.reference import reference_take
from goodtake.shifts.live.source import WantedScene
from goodtake.shifts.live.view import GhostTake, SceneAnswer, SceneOverlay, TableMarks
from goodtake.shifts.scene_check import SceneChecker
from goodtake.shifts.take_cycle import AnyCycle
from goodtake.shifts.workspace_rigs import calibration_folder
from goodtake.tabletop.comparison import SceneComparison
from goodtake.tabletop.peer_scenes import OBJECT, POSITION
from goodtake.tabletop.table_camera import TableCamera

_REST_S = 0.4
"""The pause between two looks at the table."""
_FRESH_S = 2.0
"""How long an answer is shown. A viewer who comes back must not get the one from when they left."""
_log = logging.getLogger(__name__)


class OverlayWorker:
    """Measures the table on a thread of its own, so that the pictures do not wait. It only advises.

    Whether a take may start is decided by the check that the shift makes at that moment.
    """

    def __init__(self, cycle: AnyCycle) -> None:
        self._cycle = cycle
        self._thread: threading.Thread | None = None
        self._done: tuple[WantedScene, SceneOverlay, float] | None = None
        """The latest overlay, the scene that it is for, and when it was made."""
        self._prepared_for: WantedScene | None = None
        self._ghost: GhostTake | None = None

    def latest(self, wanted: WantedScene, frames: Mapping[str, TimedFrame]) -> SceneOverlay | None:
        """Return a fresh overlay of this scene if there is one, and start making the next if it is due."""
        overlay, age_s = None, _FRESH_S
        if (done := self._done) and done[0] == wanted:
            overlay, age_s = done[1], time.monotonic() - done[2]
        if age_s > _REST_S and not (self._thread and self._thread.is_alive()):
            pictures = {name: frame.frame.rgb for name, frame in frames.items()}
            self._thread = threading.Thread(
                target=self._work, args=(wanted, pictures), name="live overlay", daemon=True
            )
            self._thread.start()
        return overlay if age_s < _FRESH_S else None

    def _work(self, wanted: WantedScene, pictures: Mapping[str, Image]) -> None:
        try:
            if wanted != self._prepared_for:
                self._ghost = None
                self._ghost = reference_take(self._cycle.workspace, self._cycle.rig.info.name, wanted)
                self._checker.read_peers(wanted.campaign)
                self._prepared_for = wanted
            marks, answer = self._measure(wanted, pictures)
        except Exception as error:  # A fault of the overlay must not reach the screen or the shift.
            _log.debug("the live page's overlay failed", exc_info=True)
            marks, answer = None, SceneAnswer(None, f"The scene check failed: {describe_error(error)}")
        self._done = wanted, SceneOverlay(marks, answer, self._ghost), time.monotonic()

    def _measure(
        self, wanted: WantedScene, pictures: Mapping[str, Image]
    ) -> tuple[TableMarks | None, SceneAnswer]:
        if wanted.is_randomised:
            return None, SceneAnswer(None, "Randomised scenes have no mark, and are not checked.")
        if (camera := self._table_camera) is None:
            if wanted.cell.position_m is None:
                return None, SceneAnswer(
                    None, "No mark: the campaign gives this cell no place in [positions_cm]."
                )
            command = table_command(self._cycle.rig.info.name)
            return None, SceneAnswer(None, f"To see the mark, calibrate the table: {command}")
        checker, plane, rgb = self._checker, camera.plane, pictures.get(camera.plane.camera)
        if rgb is None or not checker.is_enabled:
            why = f"{plane.camera} gives no pictures" if rgb is None else "the check is switched off"
            marks = table_marks(plane, wanted.cell, checker.off_mark_cm)
            return marks, SceneAnswer(None, f"The scene is not checked: {why}.")
        reading = camera.read(rgb)
        result = checker.compare(reading, wanted.campaign, wanted.cell.values)
        marks = table_marks(plane, wanted.cell, checker.off_mark_cm, result.found)
        return None if reading.camera_moved else marks, _answer(result, wanted)

    @cached_property
    def _checker(self) -> SceneChecker:
        return SceneChecker(self._cycle.workspace, self._cycle.rig.info.name)

    @cached_property
    def _table_camera(self) -> TableCamera | None:
        cycle = self._cycle
        if cycle.table:
            return cycle.table.table_camera()
        folder = calibration_folder(cycle.workspace.root, cycle.rig.info.name)
        with suppress(GoodtakeError):  # Preflight has said what is wrong with the calibration.
            return load_table_camera(cycle.rig, folder, read_calibration(folder))
        return None


def _answer(result: SceneComparison, wanted: WantedScene) -> SceneAnswer:
    if result.doubts:
        return SceneAnswer(False, " ".join(doubt.message for doubt in result.doubts))
    if result.found is None:
        return SceneAnswer(
            None, f"The position is not checked: {result.untold.get(POSITION, 'nothing is seen')}."
        )
    if OBJECT in result.untold or OBJECT not in wanted.cell.values:
        return SceneAnswer(True, "An object is on the mark.")
    return SceneAnswer(True, f"The {wanted.cell.values[OBJECT]} is on its mark.")
