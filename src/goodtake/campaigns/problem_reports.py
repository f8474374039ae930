"""Problems with a rig or a scene that operators report, and that a lead closes once they are mended.

A report is written to a file in the workspace's `incidents/` folder at once, whether or not the catalogue can
be reached. From there it is moved into the catalogue's event log.
"""

import logging
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from goodtake.base.atomic_writes import write_atomically
from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.catalog.database import Transaction
from goodtake.catalog.events import EventKind, list_events, log_event
from goodtake.catalog.workspace import Workspace
from goodtake.operators.tiers import get_lead

MAX_NOTE_CHARACTERS = 500
_FOLDER, _SUFFIX = "incidents", ".problem.json"
_log = logging.getLogger(__name__)


class ProblemKind(StrEnum):
    """What a problem is with. The values are stored in the catalogue, so they never change."""

    FOLLOWER = "follower"
    GRIPPER = "gripper"
    LEADER = "leader"
    CAMERA = "camera"
    SCENE = "scene"
    TASK = "task"
    OTHER = "other"


PROBLEM_WORDS = {
    ProblemKind.FOLLOWER: "A follower is loose, noisy or weak",
    ProblemKind.GRIPPER: "A gripper slips or sticks",
    ProblemKind.LEADER: "A leader or a pedal misbehaves",
    ProblemKind.CAMERA: "A camera has moved, or looks wrong",
    ProblemKind.SCENE: "A prop is missing or broken",
    ProblemKind.TASK: "The task is unclear or out of reach",
    ProblemKind.OTHER: "Something else is wrong",
}


class ProblemReport(BaseModel):
    """What an operator reported, and where they were in their work."""

    model_config = ConfigDict(frozen=True)

    id: str = Field(default_factory=lambda: str(uuid.uuid4()))
    reported_at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    about: ProblemKind
    note: str = ""
    operator: str
    rig: str
    campaign: str
    cell: int | None = None
    """The number of the cell that was on the screen."""
    episode_id: str | None = None
    """The shift's latest take, if it had one."""

    @property
    def is_of_the_rig(self) -> bool:
        """True if the problem stays with the rig, whichever campaign it records."""
        return self.about not in (ProblemKind.SCENE, ProblemKind.TASK)

    @property
    def description(self) -> str:
        """What is wrong, with the operator's note."""
        return f"{PROBLEM_WORDS[self.about]}: {self.note}" if self.note else f"{PROBLEM_WORDS[self.about]}."

    @property
    def gist(self) -> str:
        """What is wrong, shortened for a narrow column, where the operator's own words matter most."""
        return f"{self.about.capitalize()}: {self.note}" if self.note else self.description


@dataclass(frozen=True)
class LoggedProblem:
    """A report in the catalogue, with its number, and how it was closed if it has been."""

    number: int
    report: ProblemReport
    closed_by: str | None = None
    closing_note: str = ""

    @property
    def sentence(self) -> str:
        """The problem as one line for a lead: where, who, when and what."""
        report = self.report
        cell = f", cell {report.cell}" if report.cell and not report.is_of_the_rig else ""
        when = f"{report.reported_at.astimezone():%d %b %H:%M}"
        return f"Problem {self.number} ({report.rig}{cell}, {report.operator}, {when}): {report.description}"

    def as_json(self) -> dict[str, object]:
        closing = {"closed_by": self.closed_by, "closing_note": self.closing_note}
        return {"number": self.number, **self.report.model_dump(mode="json", exclude={"id"}), **closing}


def report_problem(workspace: Workspace, report: ProblemReport) -> bool:
    """Store a report. Returns False if it waits on this machine, because the catalogue is out of reach."""
    report = report.model_copy(update={"note": _one_line(report.note)})
    (folder := workspace.root / _FOLDER).mkdir(exist_ok=True)
    write_atomically(path := folder / f"{report.id}{_SUFFIX}", report.model_dump_json())
    enter_problems(workspace)
    return not path.exists()


def enter_problems(workspace: Workspace) -> None:
    """Move reports from their files into the catalogue. Any that cannot be moved wait for the next call."""
    reports = {}
    for path in workspace.root.glob(f"{_FOLDER}/[!.]*{_SUFFIX}"):
        try:
            reports[path] = ProblemReport.model_validate_json(path.read_bytes())
        except (ValidationError, OSError) as error:
            _log.warning("problem report %s could not be read: %s", path, error)
    for path, report in sorted(reports.items(), key=lambda pair: pair[1].reported_at):
        if workspace.offline:
            return
        try:
            with workspace.writing() as tx:
                if not list_events(
                    tx, EventKind.PROBLEM_REPORTED, subject=(subject := f"problem:{report.id}")
                ):
                    detail = report.model_dump(mode="json")
                    log_event(tx, report.operator, EventKind.PROBLEM_REPORTED, subject, **detail)
            path.unlink(missing_ok=True)
        except (GoodtakeError, OSError) as error:
            _log.warning("problem report %s could not be entered: %s", path, error)


def list_problems(tx: Transaction) -> list[LoggedProblem]:
    """Return every problem, open or closed, in the order in which they reached the catalogue."""
    closings = {
        event.subject: (event.actor, event.detail["note"])
        for event in list_events(tx, EventKind.PROBLEM_CLOSED)
    }
    return [
        LoggedProblem(number, ProblemReport.model_validate(event.detail), *closings.get(event.subject, ()))
        for number, event in enumerate(list_events(tx, EventKind.PROBLEM_REPORTED), 1)
    ]


def open_problems(workspace: Workspace, campaign: str | None = None) -> list[LoggedProblem]:
    """Return the problems that no lead has closed. With a campaign, only its own and those of any rig."""
    enter_problems(workspace)
    with workspace.reading() as tx:
        still_open = [problem for problem in list_problems(tx) if problem.closed_by is None]
    return [
        each for each in still_open if each.report.is_of_the_rig or campaign in (None, each.report.campaign)
    ]


def close_problem(workspace: Workspace, number: int, lead: str, note: str = "") -> None:
    """Log that a lead has dealt with a problem."""
    note = _one_line(note)
    with workspace.writing() as tx:
        closer = get_lead(tx, lead, "close a problem")
        if not 1 <= number <= len(problems := list_problems(tx)):
            raise GoodtakeError(f"There is no problem {number}. `goodtake rig problems` lists them.")
        if (problem := problems[number - 1]).closed_by:
            raise RefusedError(f"Problem {number} was closed already, by {problem.closed_by}.")
        log_event(tx, closer.name, EventKind.PROBLEM_CLOSED, f"problem:{problem.report.id}", note=note)


def _one_line(note: str) -> str:
    if len(note) > MAX_NOTE_CHARACTERS:
        raise RefusedError(f"The note has {len(note):,} characters. Shorten it to {MAX_NOTE_CHARACTERS}.")
    return " ".join(note.split())
