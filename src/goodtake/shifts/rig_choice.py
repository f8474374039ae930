"""Finds the rig for a shift, set up for its campaign, and checks it before the shift begins."""

from dataclasses import replace

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.campaigns.campaign import Campaign
from goodtake.catalog.rig_files import SIM, TWINS
from goodtake.catalog.workspace import Workspace
from goodtake.rigs.file_rig import FileRig
from goodtake.rigs.interface import Rig
from goodtake.rigs.leaders.jog.settings import JogTables
from goodtake.rigs.python_rigs import CalibratedRig
from goodtake.shifts.assignment import Assignment
from goodtake.shifts.workspace_rigs import check_rig, find_rig, find_twin, jog_tables
from goodtake.sim.settings import SimSettings, SimulatorSection


def rig_for(
    workspace: Workspace,
    name: str,
    campaign: Campaign | None,
    *,
    unattended: bool = False,
    leader: str | None = None,
) -> Rig:
    """Return the workspace's rig of that name. A built-in one is set up for the campaign's task.

    Without a campaign it has the first simulated task. A twin runs in real time, unless it is `unattended`.
    `leader` names the keyboard, the gamepad or VR, to use in place of the rig's own leaders.
    """
    if name not in (SIM, *TWINS):
        return _led_by(find_rig(workspace.root, name), leader)
    if campaign is None:
        simulation = "l1"
    elif not (simulation := campaign.recordable().task.simulation or ""):
        raise GoodtakeError(
            f"The simulated rig cannot do the task of '{campaign.name}'. "
            "Record it on a real rig, or draft a campaign from the template sim-l1, sim-l2 or sim-l3."
        )
    if name in TWINS:
        return _led_by(find_twin(workspace.root, name, simulation, stepped=unattended and not leader), leader)
    from goodtake.sim.rig import SimRig

    other_leader = jog_tables(workspace.root, SIM).jog_settings(leader) if leader else None
    return SimRig(simulation, settings=simulator_settings(workspace), other_leader=other_leader)


def _led_by(rig: Rig, leader: str | None) -> Rig:
    if leader is None:
        return rig
    robot, defaults = rig.info.embodiment, JogTables().jog_settings(leader)
    try:
        defaults.require_fit(robot.joints, robot)
    except ValueError as error:
        raise RefusedError(f"The rig '{rig.info.name}' cannot be driven that way. {error}.") from error
    if isinstance(rig, FileRig):
        return rig.led_by(leader)
    if isinstance(rig, CalibratedRig):
        return replace(rig, other_leader=defaults)
    raise RefusedError(
        f"The rig '{rig.info.name}' is a simulator of its own, which moves its leaders itself."
    )


def require_twin_to_rehearse(assignment: Assignment, rig: Rig) -> None:
    """Refuse a rehearsal on any rig but a twin."""
    if assignment.rehearsed and rig.info.jog_leader:
        raise RefusedError("In a rehearsal the scripted operator drives. Leave out the choice of a leader.")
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
