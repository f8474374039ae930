"""The rules for which rigs may run an evaluation's trials, with a person at them or unattended."""

from goodtake.base.errors import RefusedError
from goodtake.catalog.rig_files import SIM, TWINS
from goodtake.catalog.trials import Evaluation
from goodtake.evaluate.evaluations import require_live_cameras
from goodtake.rigs.interface import Rig
from goodtake.sim.table_rig import TableRig

NEVER_UNATTENDED = "A policy never drives a real rig unattended. Leave out --headless."


def require_fit_rig(evaluation: Evaluation, rig: Rig) -> None:
    """Refuses a rig that a policy would drive blind, or whose trials the evaluation would mark wrongly."""
    require_live_cameras(rig.info)
    if not isinstance(rig, TableRig):
        require_attendable(evaluation)
    if rig.info.marks_takes_simulated != evaluation.simulated:
        planned, found = ("simulated", "real") if evaluation.simulated else ("real", "simulated")
        raise RefusedError(
            f"'{evaluation.name}' was planned as {planned}, and the rig '{rig.info.name}' is {found}, so its "
            "results would be marked wrongly. Plan a new evaluation on this rig."
        )


def require_attendable(evaluation: Evaluation) -> None:
    """Refuse to run trials on a twin with a person at it, since nobody could put its arms back."""
    if evaluation.rig in TWINS:
        raise RefusedError(
            f"Trials on {evaluation.rig} run only unattended, and are scored by the physics. "
            "Run `goodtake eval run` with --headless."
        )


def require_simulator(rig: Rig) -> TableRig:
    """Refuses any rig but `sim` or a stepped twin, whatever flag the rig or the evaluation carries."""
    if isinstance(rig, TableRig):
        return rig
    if rig.info.simulated:
        raise RefusedError(
            f"The rig '{rig.info.name}' cannot score its own trials, as '{SIM}' can. Leave out --headless."
        )
    raise RefusedError(NEVER_UNATTENDED)
