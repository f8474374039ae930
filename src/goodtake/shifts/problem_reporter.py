"""Sends an operator's problem reports from a shift, and reminds the next shift of those still open."""

from goodtake.campaigns.problem_reports import ProblemKind, ProblemReport, open_problems, report_problem
from goodtake.catalog.workspace import Workspace
from goodtake.shifts.assignment import Assignment
from goodtake.shifts.shift_state import ShiftState


class ProblemReporter:
    """Reports problems from one rig, and counts them."""

    def __init__(self, workspace: Workspace, rig_name: str) -> None:
        self.reported = 0
        self._workspace, self._rig_name = workspace, rig_name

    def report(self, assignment: Assignment, state: ShiftState, about: ProblemKind, note: str) -> str:
        """Store a report with the cell and the take that it came after, and return the news of it."""
        report = ProblemReport(
            about=about,
            note=note,
            operator=assignment.operator.name,
            rig=self._rig_name,
            campaign=assignment.campaign.name,
            cell=state.scene.number if state.scene else None,
            episode_id=state.outcomes[-1].take.id if state.outcomes else None,
        )
        has_arrived = report_problem(self._workspace, report)
        self.reported += 1
        if has_arrived:
            return "Reported. The leads see it on the campaign's dashboard."
        return "The report is kept here, and reaches the leads once the catalogue can be reached."

    def reminder(self) -> str | None:
        """Return a sentence on this rig's open problems, if it has any and the catalogue can be reached."""
        problems = self._workspace.at_rig(lambda at: open_problems(at) if at is self._workspace else [])
        own = [each for each in problems if each.report.is_of_the_rig and each.report.rig == self._rig_name]
        more = f" This rig has {len(own)} open problems." if len(own) > 1 else ""
        return f"Not mended yet. {own[-1].sentence}{more}" if own else None
