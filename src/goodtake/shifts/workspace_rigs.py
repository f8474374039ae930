"""Finds, checks and calibrates a workspace's rigs.

`rigs/NAME.toml` describes a rig, and `rigs/NAME/` holds its calibration.
"""

import re
from collections.abc import Collection
from contextlib import nullcontext
from pathlib import Path

from goodtake.base.atomic_writes import require_vacant, write_atomically
from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.base.progress import Progress, no_progress
from goodtake.base.text_file import read_text
from goodtake.base.toml_file import parse_toml
from goodtake.catalog.rig_files import BUILT_IN_RIGS, SIM, TWINS, rig_files
from goodtake.rigs.calibration import read_calibration
from goodtake.rigs.interface import Rig
from goodtake.rigs.leaders.jog.settings import JogTables
from goodtake.rigs.lock import lock_rig
from goodtake.rigs.python_rigs import CalibratedRig, added_rigs
from goodtake.rigs.rig_file import load_rig
from goodtake.rigs.setup.calibrating import STEPS, CalibrationOutcome, calibrate
from goodtake.rigs.setup.checks import check
from goodtake.rigs.setup.prompter import CalibrationPrompter
from goodtake.rigs.setup.result import RigCheckResult
from goodtake.rigs.stepped import SteppedRig
from goodtake.sim.twin.live import LiveTwin


def rig_names(workspace_root: Path) -> list[str]:
    """Return the names of the workspace's rig files and of the rigs added in Python, then the built-in."""
    return [*sorted({*rig_files(workspace_root), *added_rigs()} - {*BUILT_IN_RIGS}), *BUILT_IN_RIGS]


def find_rig(workspace_root: Path, name: str) -> Rig:
    """Return the rig of that name, with its calibration. Nothing is connected yet."""
    if name == SIM:
        from goodtake.sim.rig import SimRig

        return SimRig()
    if name in TWINS:
        return find_twin(workspace_root, name)
    if (path := rig_files(workspace_root).get(name)) is not None:
        return load_rig(path)
    if (make := added_rigs().get(name)) is not None:
        if isinstance(rig := make(), SteppedRig):
            return rig
        return CalibratedRig(name, rig, read_calibration(calibration_folder(workspace_root, name)))
    raise GoodtakeError(
        f"There is no rig {name!r} in {workspace_root / 'rigs'}. "
        f"Choose from {', '.join(rig_names(workspace_root))}, or run `goodtake rig discover NAME`."
    )


def find_twin(workspace_root: Path, name: str, task: str = "l1", *, stepped: bool = False) -> Rig:
    """Return a twin with the lines that the workspace adds to it, in real time unless it is `stepped`."""
    from goodtake.sim.twin.live import live_twin
    from goodtake.sim.twin.makes import TWIN_MAKES
    from goodtake.sim.twin.operated import OperatedTwin
    from goodtake.sim.twin.twin_file import parse_twin_file

    make, path = TWIN_MAKES[name], rig_files(workspace_root).get(name)
    file = parse_twin_file(make, read_text(path) if path else "", str(path))
    return OperatedTwin(make, task, file=file) if stepped else live_twin(make, file, task, workspace_root)


def jog_tables(workspace_root: Path, name: str) -> JogTables:
    """Return the settings for `--leader` of a rig whose file, if it has one, holds nothing else."""
    path = rig_files(workspace_root).get(name)
    return parse_toml(read_text(path), str(path), JogTables) if path else JogTables()


def usual_rig(workspace_root: Path) -> str:
    """Return the rig to use when none is named: the only real one, or else `sim`."""
    real = [name for name in rig_names(workspace_root) if name not in BUILT_IN_RIGS]
    if len(real) > 1:
        raise GoodtakeError(f"Say which rig: {', '.join(real)} or {SIM}.")
    return real[0] if real else SIM


def calibration_folder(workspace_root: Path, name: str) -> Path:
    """Return the folder that holds a rig's calibration."""
    return workspace_root / "rigs" / name


def new_rig_path(workspace_root: Path, name: str) -> Path:
    """Return the path for a new rig file. Refuses a name that is not allowed, or is taken."""
    if name in BUILT_IN_RIGS or not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise GoodtakeError(
            f"{name!r} cannot name a rig. Use letters, digits, - and _, "
            f"and none of {', '.join(BUILT_IN_RIGS)}."
        )
    require_vacant(path := workspace_root / "rigs" / f"{name}.toml")
    return path


def write_rig_file(path: Path, text: str) -> None:
    """Write a rig file atomically, and create the `rigs/` folder if need be."""
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, text)


def check_rig(rig: Rig, workspace_root: Path) -> list[RigCheckResult]:
    """Check a rig's arms, cameras, calibration, pedals and disk, without moving anything.

    It opens the arms and cameras for about three seconds, so call it before the station has them.
    """
    with rig.plugged_in() if isinstance(rig, LiveTwin) else nullcontext():
        return check(rig, calibration_folder(workspace_root, rig.info.name), workspace_root)


def calibrate_rig(
    rig: Rig,
    workspace_root: Path,
    guide: CalibrationPrompter,
    steps: Collection[str] = STEPS,
    keep_motor_zeros: bool = False,
    progress: Progress = no_progress,
) -> CalibrationOutcome:
    """Guide a person through the given calibration steps, while no other program may use the rig."""
    if rig.info.is_twin:
        raise RefusedError(
            f"The rig {rig.info.name} needs no calibration: a twin's encoders, cameras and table are known "
            "exactly, and it has no arms that you could pose by hand."
        )
    if isinstance(rig, SteppedRig):
        raise RefusedError(f"The rig {rig.info.name} is simulated, and needs no calibration.")
    folder = calibration_folder(workspace_root, rig.info.name)
    with lock_rig(rig.info):
        return calibrate(rig, folder, guide, steps, keep_motor_zeros, progress)
