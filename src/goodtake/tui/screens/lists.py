"""List screens for lead operators: a campaign's cells (scenes), rejected episodes and open problems."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from goodtake.campaigns import scheduling
from goodtake.campaigns.forecast import campaign_forecast
from goodtake.campaigns.problem_reports import LoggedProblem, close_problem, open_problems
from goodtake.catalog.campaigns import CellRow
from goodtake.catalog.episodes import EpisodeRow
from goodtake.catalog.operators import get_operator
from goodtake.catalog.workspace import Workspace
from goodtake.review.episode_status import gates_verdict
from goodtake.review.queue_summary import browsable_rejects
from goodtake.tui.base_screen import BACK, BaseScreen, background_action
from goodtake.tui.dialogs import FormDialog, FormField
from goodtake.tui.palette import marked
from goodtake.tui.review.screen import ReviewScreen
from goodtake.tui.widgets.panel import SelectableTable, clipped

_MOST_ROWS = 1_000
"""The most rows that a list holds, so that a large campaign's opens quickly."""


class CellsScreen(BaseScreen):
    """Lists a campaign's cells, the failing ones first, and lets a lead reopen or retire one."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o", "reopen", "Reopen", tooltip="Try a cell that kept failing again"),
        Binding("x", "retire", "Retire", tooltip="Give up on a cell, and move its takes to others"),
        BACK,
    ]

    def __init__(self, workspace: Workspace, campaign: str, lead: str) -> None:
        super().__init__(workspace, campaign, "Cells")
        self._campaign, self._lead = campaign, lead
        self._cells: list[CellRow] = []
        self._rows = SelectableTable(
            "Cells, the failing ones first", "Cell", "State", "Accepted", "Pending", "Failed", "Scene"
        )

    def body(self) -> ComposeResult:
        yield self._rows

    @background_action
    async def on_screen_resume(self) -> None:
        cells = (await asyncio.to_thread(campaign_forecast, self.workspace, self._campaign)).cells
        self._cells = sorted(cells, key=lambda cell: (not scheduling.is_stalled(cell), -cell.failures))[
            :_MOST_ROWS
        ]
        self._rows.border_subtitle = f"{len(self._cells):,} of {len(cells):,}"
        self._rows.fill(
            (
                cell.number,
                marked(
                    {"stalled": "fail", "filled": "ok"}.get(state := scheduling.state_of(cell), ""), state
                ),
                f"{cell.accepted}/{cell.quota}",
                cell.pending,
                cell.failures,
                ", ".join(cell.values.values()),
            )
            for cell in self._cells
        )

    def action_reopen(self) -> None:
        self._ask_for_reason("Reopen", scheduling.reopen_cell)

    def action_retire(self) -> None:
        self._ask_for_reason("Retire", scheduling.retire_cell)

    def _ask_for_reason(self, verb: str, rule: Callable[..., object]) -> None:
        if (cell := self._rows.chosen(self._cells)) is None:
            return

        def decide(reason: str) -> None:
            with self.workspace.writing() as tx:
                rule(tx, self._campaign, cell.number, get_operator(tx, self._lead), reason)

        intro = ", ".join(cell.values.values())
        self.app.push_screen(
            FormDialog(f"{verb} cell {cell.number}", decide, FormField("Why? It is logged."), intro=intro)
        )


class ProblemsScreen(BaseScreen):
    """Lists the open problems that operators reported, and lets a lead close one."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "close", "Read and close", priority=True, tooltip="Read it in full, and close it"),
        BACK,
    ]

    def __init__(self, workspace: Workspace, campaign: str, lead: str) -> None:
        super().__init__(workspace, campaign, "Problems")
        self._campaign, self._lead = campaign, lead
        self._problems: list[LoggedProblem] = []
        self._rows = SelectableTable("Open problems, the oldest first", "#", "Rig", "Operator", "Problem")

    def body(self) -> ComposeResult:
        yield self._rows

    @background_action
    async def on_screen_resume(self) -> None:
        self._problems = (await asyncio.to_thread(open_problems, self.workspace, self._campaign))[:_MOST_ROWS]
        self._rows.border_subtitle = None if self._problems else "there are none"
        self._rows.fill(
            (
                each.number,
                clipped(each.report.rig, 14),
                clipped(each.report.operator, 14),
                clipped(each.report.gist, max(self.size.width - 38, 10)),
            )
            for each in self._problems
        )

    def action_close(self) -> None:
        if problem := self._rows.chosen(self._problems):
            close = partial(close_problem, self.workspace, problem.number, self._lead)
            field = FormField("What was done? It is logged.")
            self.app.push_screen(
                FormDialog(f"Close problem {problem.number}", close, field, intro=problem.sentence)
            )


class RejectsScreen(BaseScreen):
    """Lists a campaign's rejected takes, and opens one in the review screen."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Watch", priority=True, tooltip="Watch it, and perhaps overrule the reject"),
        BACK,
    ]

    def __init__(self, workspace: Workspace, campaign: str, lead: str) -> None:
        super().__init__(workspace, campaign, "Rejects")
        self._campaign, self._lead = campaign, lead
        self._takes: list[EpisodeRow] = []
        self._rows = SelectableTable(
            "Rejected takes, the latest first", "Episode", "Operator", "Gates", "Scene"
        )

    def body(self) -> ComposeResult:
        yield self._rows

    @background_action
    async def on_screen_resume(self) -> None:
        self._takes = await asyncio.to_thread(browsable_rejects, self.workspace, self._campaign, _MOST_ROWS)
        self._rows.border_subtitle = None if self._takes else "there are none"
        self._rows.fill(
            (
                take.id[:8],
                clipped(take.operator or "", 20),
                marked(gates_verdict(take) or ""),
                ", ".join(take.cell.values()),
            )
            for take in self._takes
        )

    def action_open(self) -> None:
        if take := self._rows.chosen(self._takes):
            self.app.push_screen(ReviewScreen(self.workspace, self._campaign, self._lead, episode_id=take.id))
