"""A campaign's dashboard for lead operators: progress, cost, spot checks, and keys to review and export."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll

from goodtake.base.atomic_writes import require_vacant
from goodtake.base.plurals import counted
from goodtake.campaigns.coverage import measured_coverage
from goodtake.campaigns.forecast import Forecast, campaign_forecast
from goodtake.campaigns.problem_reports import LoggedProblem, open_problems
from goodtake.campaigns.states import MEANINGS, set_campaign_state
from goodtake.catalog.campaigns import CampaignState
from goodtake.catalog.operators import Operator
from goodtake.catalog.workspace import Workspace
from goodtake.review import assurance, reviewing
from goodtake.review.lot_report import AgreementReport, LotReport
from goodtake.tabletop.coverage import MeasuredCoverage
from goodtake.tui.base_screen import BACK, BaseScreen, background_action
from goodtake.tui.dialogs import FormDialog, FormField
from goodtake.tui.palette import ACCENT, MUTED, marked, plain
from goodtake.tui.review.screen import ReviewScreen
from goodtake.tui.review.wording import lot_line
from goodtake.tui.screens import figures, lead_dialogs
from goodtake.tui.screens.forms import typed_path
from goodtake.tui.screens.lists import CellsScreen, ProblemsScreen, RejectsScreen
from goodtake.tui.widgets.cell_grid import CellGrid
from goodtake.tui.widgets.panel import TextPanel, clipped, facts_table, lines
from goodtake.tui.widgets.start_map import StartMap

_STALLED_CELLS_NAMED = 10
"""How many failing cells the notice lists. The cells screen has them all."""


@dataclass(frozen=True)
class _DashboardData:
    forecast: Forecast
    lots: list[LotReport]
    agreement: AgreementReport
    waiting: int
    measured: MeasuredCoverage | None
    problems: list[LoggedProblem]


class CampaignScreen(BaseScreen):
    """Shows one campaign's progress and lots, and says which key takes it nearer to a delivery."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "review", "Review", tooltip="Review what waits. If nothing does, draw a sample first"),
        Binding("e", "export", "Export", tooltip="Deliver the accepted episodes"),
        Binding("x", "rejects", "Rejects", tooltip="Look at rejected takes, and overrule a gate"),
        Binding("c", "cells", "Cells", tooltip="Each cell; reopen or retire one that keeps failing"),
        Binding("b", "bound", "Bound", tooltip="How many more reviews a tighter bound takes"),
        Binding("g", "run_gates", "Run the gates now, and draw a sample of what is new", show=False),
        Binding("2", "second_opinion", "Give second opinions, blind, to measure agreement", show=False),
        Binding("p", "state", "Pause, resume, close or archive the campaign", show=False),
        Binding("o", "problems", "Read and close the problems that operators reported", show=False),
        Binding("m", "mat", "Mat", tooltip="Write a placement mat at true scale, as a PDF"),
        BACK,
    ]
    AUTO_FOCUS = "#lots"

    def __init__(self, workspace: Workspace, campaign: str, lead: Operator) -> None:
        super().__init__(workspace, campaign, "Dashboard")
        self.set_corner(lead.name, lead.tier)
        self._campaign, self._lead = campaign, lead.name
        self._delivery: Path | None = None
        self._forecast, self._next = TextPanel("Progress", id="forecast"), TextPanel(id="next")
        self._grid, self._axes, self._lots = CellGrid(), TextPanel(), TextPanel()
        self._starts = StartMap()

    def body(self) -> ComposeResult:
        yield self._forecast
        with Horizontal(id="coverage"):
            yield self._grid
            yield self._starts
            with VerticalScroll(classes="panel") as axes:
                axes.border_title = "Accepted, by value"
                yield self._axes
        with VerticalScroll(id="lots", classes="panel") as lots:
            lots.border_title = "Spot check"
            yield self._lots
        yield self._next

    @background_action
    async def on_screen_resume(self) -> None:
        report = await asyncio.to_thread(self._read)
        forecast = report.forecast
        self._forecast.show(
            facts_table([*_forecast_rows(forecast, report.measured), *_problem_rows(report.problems)])
        )
        self._grid.show(forecast)
        self._starts.show(report.measured)
        self._axes.show(figures.axes_table(forecast, self.size.width * 2 // (4 if report.measured else 3)))
        self._lots.show(_spot_check(report))
        self._next.show(self._next_step(report))

    @background_action
    async def action_review(self) -> None:
        if not reviewing.waiting_count(self.workspace, self._campaign):
            await lead_dialogs.run_gates(self.app, self.workspace, self._campaign)
        self.app.push_screen(ReviewScreen(self.workspace, self._campaign, self._lead))

    @background_action
    async def action_run_gates(self) -> None:
        await lead_dialogs.run_gates(self.app, self.workspace, self._campaign)

    def action_second_opinion(self) -> None:
        self.app.push_screen(ReviewScreen(self.workspace, self._campaign, self._lead, second_opinion=True))

    @background_action
    async def action_export(self) -> None:
        if delivered := await lead_dialogs.export(self.app, self.workspace, self._campaign):
            self._delivery = delivered.path

    @background_action
    async def action_bound(self) -> None:
        await lead_dialogs.tighten(self.app, self.workspace, self._campaign, self._lead)

    @background_action
    async def action_state(self) -> None:
        def change(state: str, reason: str) -> str:
            set_campaign_state(self.workspace, self._campaign, CampaignState(state), self._lead, reason)
            return f"The campaign is {state}. {MEANINGS[CampaignState(state)]}"

        now = (await asyncio.to_thread(campaign_forecast, self.workspace, self._campaign)).campaign.state
        choices = {state.value: "" for state in CampaignState if state is not now}
        fields = FormField("Make it", choices=choices), FormField("Why? It is logged.")
        if news := await self.app.push_screen_wait(FormDialog(f"The campaign is {now}", change, *fields)):
            self.app.tell(news)

    def action_rejects(self) -> None:
        self.app.push_screen(RejectsScreen(self.workspace, self._campaign, self._lead))

    def action_problems(self) -> None:
        self.app.push_screen(ProblemsScreen(self.workspace, self._campaign, self._lead))

    def action_cells(self) -> None:
        self.app.push_screen(CellsScreen(self.workspace, self._campaign, self._lead))

    @background_action
    async def action_mat(self) -> None:
        from goodtake.campaigns.placement_mat import PAPERS, write_mat

        def write(file: str, paper: str) -> str:
            path, campaign = typed_path(self.workspace, file), self._read().forecast.campaign
            require_vacant(path)
            sheets = counted(write_mat(campaign, path, paper), "sheet")
            return f"Wrote {path}, on {sheets}. Print it at 100%."

        fields = FormField("PDF file", "mat.pdf"), FormField("Paper", choices=dict.fromkeys(PAPERS, ""))
        if news := await self.app.push_screen_wait(FormDialog("Placement mat", write, *fields)):
            self.app.tell(news)

    def _read(self) -> _DashboardData:
        where = (self.workspace, self._campaign)
        forecast = campaign_forecast(*where)
        with self.workspace.reading() as tx:
            measured = measured_coverage(tx, forecast.campaign)
        return _DashboardData(
            forecast,
            assurance.lots(*where),
            assurance.agreement(*where),
            reviewing.waiting_count(*where),
            measured,
            open_problems(*where),
        )

    def _next_step(self, report: _DashboardData) -> Text:
        if report.waiting:
            key, words = "r", f"reviews the {report.waiting} waiting."
        elif report.forecast.pending:
            key, words = "r", f"draws a sample of the {report.forecast.pending} pending, for you to review."
        elif self._delivery:
            return marked("ok", f"Delivered to {self._delivery}")
        elif report.forecast.accepted:
            key, words = "e", f"exports the {report.forecast.accepted} accepted."
        else:
            return Text("Nothing to review or export yet.", MUTED)
        return Text.assemble(("Next: ", MUTED), (key, f"bold {ACCENT}"), f" {words}")


def _forecast_rows(forecast: Forecast, measured: MeasuredCoverage | None) -> list[tuple[str, str | Text]]:
    takes = figures.tally(forecast.accepted, forecast.pending, forecast.rejected)
    if forecast.rejected:
        so_far = " so far" if forecast.pending else ""
        takes.append(f" ({forecast.rejected / forecast.recorded:.0%}{so_far})", MUTED)
    rows: list[tuple[str, str | Text]] = [("Takes", takes), ("Finish", figures.finish(forecast))]
    if forecast.coverage is not None:
        rows.append(("Cost", forecast.cost_sentence()))
        rows.append(("Coverage", f"{forecast.coverage:.0%}: {forecast.filled} of {forecast.target} accepted"))
    if measured:
        rows.append(("Starts", measured.sentence))
    if stalled := ", ".join(str(cell.number) for cell in forecast.stalled[:_STALLED_CELLS_NAMED]):
        rows.append(
            ("Notice", marked("warn", f"These cells keep failing: {stalled}. c reopens or retires them."))
        )
    if notice := forecast.reject_notice():
        rows.append(("Notice", marked("warn", notice)))
    return rows


def _problem_rows(problems: list[LoggedProblem]) -> list[tuple[str, str | Text]]:
    if not problems:
        return []
    latest = clipped(problems[-1].report.gist, 36).plain
    return [("Problems", marked("warn", f"{len(problems)} open, which o lists. {latest}"))]


def _spot_check(report: _DashboardData) -> Text:
    rows = [lot_line(lot) for lot in reversed(report.lots)] or [Text("No lot has closed yet.", MUTED)]
    for pair in (*report.agreement.between_reviewers, *report.agreement.with_gates):
        kappa = "" if pair.kappa is None else f" (kappa {pair.kappa:.2f})"
        rows.append(
            plain(
                f"  {pair.first} and {pair.second} agree on {pair.share:.0%} of {pair.episodes}{kappa}.",
                MUTED,
            )
        )
    return lines(*rows)
