"""A workspace's log of holds and faults: enters those that its stations wrote, and looks them up."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from goodtake.base.errors import GoodtakeError
from goodtake.campaigns.problem_reports import enter_problems
from goodtake.catalog.incidents import IncidentRow, incident_file, insert_incident, list_incidents
from goodtake.catalog.workspace import Workspace
from goodtake.collect.incidents import Incident, parse_incident, waiting_files
from goodtake.shifts.workspace_rigs import rig_names

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class JointTally:
    """How often one joint of one rig has stopped the arms."""

    rig: str
    joint: str
    incidents: int
    causes: dict[str, int]
    """The number of incidents by cause, commonest first."""
    latest_at: datetime


def enter_incidents(workspace: Workspace) -> None:
    """Move incidents and operators' problem reports from their files into the catalogue.

    Any that cannot be moved wait for the next call.
    """
    enter_problems(workspace)
    headers = {}
    for path in waiting_files(workspace.root):
        try:
            headers[path] = parse_incident(path.read_bytes(), path).header
        except (GoodtakeError, OSError) as error:
            _log.warning("incident %s could not be read: %s", path, error)
    for path in sorted(headers, key=lambda path: headers[path].happened_at):
        if workspace.offline:
            return
        try:
            with workspace.writing() as tx:
                insert_incident(tx, headers[path].model_dump(), path.read_bytes())
            path.unlink(missing_ok=True)
        except (GoodtakeError, OSError) as error:
            _log.warning("incident %s could not be entered: %s", path, error)


def find_incidents(
    workspace: Workspace,
    rig: str | None = None,
    *,
    since: datetime | None = None,
    cause: str | None = None,
    joint: str | None = None,
) -> list[IncidentRow]:
    """Return the holds and faults that match, oldest first."""
    enter_incidents(workspace)
    with workspace.reading() as tx:
        found = list_incidents(tx, since, rig=rig, cause=cause, joint=joint and joint.lower())
        # On a shared catalogue the rig may be another machine's, so only its having no incidents is suspect.
        if rig and not found and rig not in rig_names(workspace.root) and not list_incidents(tx, rig=rig):
            raise GoodtakeError(f"There is no rig {rig!r}. Leave the name out to see the incidents of all.")
    return found


def tally_by_joint(incidents: Iterable[IncidentRow]) -> list[JointTally]:
    """Count these incidents by rig and joint, and return the joint with the most first."""
    by_joint = defaultdict[tuple[str, str], list[IncidentRow]](list)
    for incident in incidents:
        if incident.joint:
            by_joint[incident.rig, incident.joint].append(incident)
    tallies = [
        JointTally(
            rig,
            joint,
            len(rows),
            dict(Counter(row.cause for row in rows).most_common()),
            max(row.happened_at for row in rows),
        )
        for (rig, joint), rows in by_joint.items()
    ]
    return sorted(tallies, key=lambda tally: -tally.incidents)


def load_incident(workspace: Workspace, number: int) -> Incident:
    """Read one incident from the catalogue, with the joint data that led up to it."""
    with workspace.reading() as tx:
        file = incident_file(tx, number)
    if file is None:
        raise GoodtakeError(f"There is no incident {number}. `goodtake rig incidents` lists them.")
    return parse_incident(file, f"Incident {number} in the catalogue")
