"""Calibrates a fixed camera to the table from the printed mat, loads that calibration, and checks it."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from goodtake.base.errors import GoodtakeError
from goodtake.episodes.joint_names import is_camera_on_arm
from goodtake.episodes.video import Image
from goodtake.rigs.calibration import Calibration, TableCalibration
from goodtake.rigs.interface import Rig
from goodtake.rigs.setup.result import RigCheckResult
from goodtake.rigs.setup.views import load_view, save_view
from goodtake.tabletop.plane import fit_plane
from goodtake.tabletop.table_camera import TableCamera

LAY_THE_MAT = (
    "Lay the mat from `goodtake campaign mat` flat on the table, with its marks where the objects go. "
    "Move the arms and everything else off it, and step out of the cameras' view."
)
_MAT_PICTURE = "table.mat.png"


def table_command(rig_name: str) -> str:
    """Return the command that calibrates a rig to its table."""
    return f"goodtake rig calibrate {rig_name} --only table"


def calibrate_table(pictures: Mapping[str, Image], folder: Path) -> TableCalibration:
    """Fit the table's plane in the fixed camera that sees most of the mat, and keep its picture in `folder`.

    Raises GoodtakeError, with each camera's reason, if none can be calibrated.
    """
    planes, reasons = [], []
    for name in (name for name in pictures if not is_camera_on_arm(name)):
        try:
            planes.append(fit_plane(name, pictures[name]))
        except GoodtakeError as error:
            reasons.append(str(error))
    if not planes:
        no_camera = "No fixed camera gave a picture. One that is named after an arm or wrist is not used."
        raise GoodtakeError(" ".join(reasons) or no_camera)
    plane = max(planes, key=lambda each: each.markers)
    save_view(folder / _MAT_PICTURE, pictures[plane.camera])
    return TableCalibration(measured_at=datetime.now(UTC), plane=plane)


def load_table_camera(rig: Rig, folder: Path, calibration: Calibration) -> TableCamera | None:
    """Return the camera that is calibrated to the table, or None if none ever was.

    Raises GoodtakeError if the calibration no longer fits the rig.
    """
    if calibration.table is None:
        return None
    plane = calibration.table.plane
    sizes = {camera.info.name: (camera.info.width, camera.info.height) for camera in rig.cameras()}
    if sizes.get(plane.camera) != (plane.width, plane.height):
        raise GoodtakeError(
            f"The table was calibrated with {plane.camera} at {plane.width}x{plane.height}, and the rig has "
            "no such camera now."
        )
    if (mat := load_view(folder / _MAT_PICTURE)) is None or mat.shape[:2] != (plane.height, plane.width):
        raise GoodtakeError(f"{folder / _MAT_PICTURE} is missing or damaged.")
    return TableCamera(plane, mat)


def check_table(
    rig: Rig, folder: Path, calibration: Calibration, pictures: Mapping[str, Image]
) -> RigCheckResult:
    """Say whether scenes can be checked on this rig. That is optional, so nothing here fails it."""
    again = f"Lay the mat, and run `{table_command(rig.info.name)}`."
    try:
        camera = load_table_camera(rig, folder, calibration)
    except GoodtakeError as error:
        return RigCheckResult("table", "warn", f"{error} Scenes are not checked.", again)
    if camera is None:
        how = (
            f"To have them checked, print `goodtake campaign mat`, and run `{table_command(rig.info.name)}`."
        )
        return RigCheckResult("table", "ok", "It is not calibrated, so scenes are not checked.", how)
    name = camera.plane.camera
    if name in pictures and camera.has_moved(pictures[name]):
        message = f"{name} has moved since the table was calibrated, so every scene will be questioned."
        return RigCheckResult("table", "warn", message, again)
    return RigCheckResult("table", "ok", camera.plane.summary)
