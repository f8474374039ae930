"""Finds the rig for a shift, set up for its campaign, and checks it before the shift begins."""

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.campaigns.campaign import Campaign
from goodtake.catalog.workspace import Workspace
from goodtake.rigs.interface import Rig
from goodtake.shifts.assignment import Assignment
from goodtake.shifts.workspace_rigs import SIM, TWINS, check_rig, find_rig, find_twin
from goodtake.sim.settings import SimSettings, SimulatorSection


def rig_for(workspace: Workspace, name: str, campaign: Campaign | None, *, unattended: bool = False) -> Rig:
    """Return the workspace's rig of that name. A built-in one is set up for the campaign's task.

    Without a campaign it has the first simulated task. A twin runs in real time, unless it is `unattended`.
    """
    if name not in (SIM, *TWINS):
        return find_rig(workspace.root, name)
    if campaign is None:
        simulation = "l1"
    elif not (simulation := campaign.recordable().task.simulation or ""):
        raise GoodtakeError(
            f"The simulated rig cannot do the task of '{campaign.name}'. "
            "Record it on a real rig, or draft a campaign from the template sim-l1, sim-l2 or sim-l3."
        )
    if name in TWINS:
        return find_twin(workspace.root, name, simulation, stepped=unattended)
    from goodtake.sim.rig import SimRig

    return SimRig(simulation, settings=simulator_settings(workspace))


def require_twin_to_rehearse(assignment: Assignment, rig: Rig) -> None:
    """Refuse a rehearsal on any rig but a twin."""
    if assignment.rehearsed and not rig.info.is_twin:
        raise RefusedError(f"Faults are rehearsed only on a twin. Choose the rig {' or '.join(TWINS)}.")


def simulator_settings(workspace: Workspace) -> SimSettings:
    """Read the `[simulator]` table of the workspace's settings."""
    return workspace.settings("simulator", SimulatorSection).settings


def preflight(workspace: Workspace, rig: Rig) -> list[str]:
    """Check a real rig before a shift, and return its warnings. Raises RefusedError if it is not ready."""
    results = [] if rig.info.simulated else check_rig(rig, workspace.root)

    def messages(status: str) -> list[str]:
        return [
            f"{each.subject}: {each.message} {each.advice}".strip()
            for each in results
            if each.status == status
        ]

    if failures := messages("fail"):
        raise RefusedError("\n".join([f"The rig '{rig.info.name}' is not ready.", *failures]))
    return messages("warn")
