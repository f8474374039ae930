"""The screen after sign-in: the list of campaigns, from which an operator starts recording."""

import asyncio
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll

from goodtake.campaigns.campaign import list_campaigns
from goodtake.campaigns.forecast import Forecast, campaign_forecast
from goodtake.catalog.campaigns import CampaignState
from goodtake.catalog.operators import Operator, Tier
from goodtake.catalog.trials import Evaluation, count_waiting, list_evaluations
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import EpisodeKind
from goodtake.operators.promotion import PromotionStatus, promotion_status
from goodtake.operators.tiers import require_lead, why_ineligible
from goodtake.shifts.assignment import assign
from goodtake.tui.app import WIDE_COLUMNS
from goodtake.tui.base_screen import BaseScreen, background_action
from goodtake.tui.dialogs import ChoiceDialog
from goodtake.tui.palette import GOOD, MUTED, WARN, marked
from goodtake.tui.screens import figures
from goodtake.tui.screens.campaign import CampaignScreen
from goodtake.tui.screens.forms import new_campaign
from goodtake.tui.screens.team import ScorecardScreen, TeamScreen
from goodtake.tui.shift.session import record
from goodtake.tui.widgets.cell_grid import CellGrid
from goodtake.tui.widgets.panel import SelectableTable, TextPanel, clipped, facts_table


class HomeScreen(BaseScreen):
    """Lists the campaigns with their progress and whether this operator may record them."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,c,space", "record", "Record", priority=True, tooltip="Record the chosen campaign"),
        Binding("b", "next", "The next campaign, by pedal", show=False),
        Binding("p", "record(True)", "Practise", tooltip="Takes at any level, which never count or ship"),
        Binding("v", "record(False, True)", "Record the cells held out for evaluation", show=False),
        Binding("e", "trials", "Run the trials of one of its evaluations", show=False),
        Binding("s", "scorecard", "Score", tooltip="Your scorecard"),
        Binding("d", "dashboard", "Dashboard", tooltip="Leads: the campaign's progress, review and export"),
        Binding("t", "team", "Team", tooltip="Leads: scorecards, coaching and promotions"),
        Binding("n", "new", "New", tooltip="A new campaign, from a template"),
        Binding("escape", "back", "Sign out"),
        Binding("q", "app.quit", "Quit", show=False),
    ]

    def __init__(self, workspace: Workspace, operator: Operator) -> None:
        super().__init__(workspace, "Campaigns")
        self._operator = operator
        self._forecasts: list[Forecast] = []
        self._evaluations: list[tuple[Evaluation, int]] = []
        self._rows = SelectableTable("Campaigns", "Name", "Level", "Recorded", "For you")
        self._detail, self._card = TextPanel(), TextPanel("Your scorecard", id="scorecard")
        self._grid = CellGrid()
        self._detail_box = VerticalScroll(self._detail, classes="panel", can_focus=False)

    def body(self) -> ComposeResult:
        yield self._rows
        yield Horizontal(self._detail_box, self._card)
        yield self._grid

    @background_action
    async def on_screen_resume(self) -> None:
        await self._load()

    def on_data_table_row_highlighted(self) -> None:
        if (forecast := self._rows.chosen(self._forecasts)) is None:
            return
        self._detail_box.border_title = clipped(forecast.campaign.name, 60)
        self._grid.show(forecast)
        rows: list[tuple[str, str | Text]] = []
        if spec := forecast.campaign.spec:
            if reason := why_ineligible(self._operator, spec.task.level):
                rows.append(("Not yet", marked("warn", reason)))
            grid = " x ".join(f"{len(values)} {axis}" for axis, values in spec.grid.items())
            rows += [("Task", spec.task.instruction), ("Success", spec.task.success), ("Grid", grid)]
        rows.append(("Takes", figures.tally(forecast.accepted, forecast.pending, forecast.rejected)))
        rows += [("Finish", figures.finish(forecast)), ("Customer", forecast.campaign.customer)]
        if forecast.pending or forecast.accepted:
            is_lead = self._operator.tier is Tier.LEAD
            rows.append(
                ("Next", "d reviews and exports." if is_lead else "A lead reviews a sample, then exports.")
            )
        if left := self._trials_left(forecast):
            rows.insert(0, ("Trials", f"{'; '.join(left.values())}. e runs them."))
        self._detail.show(facts_table(row for row in rows if row[1]))

    def action_next(self) -> None:
        self._rows.move_cursor(row=(self._rows.cursor_row + 1) % max(len(self._forecasts), 1))

    @background_action
    async def action_record(self, practice: bool = False, held_out: bool = False) -> None:
        if self.is_active and (forecast := self._rows.chosen(self._forecasts)):
            kind = EpisodeKind.PRACTICE if practice else EpisodeKind.DEMONSTRATION
            assignment = assign(self.workspace, forecast.campaign.name, self._operator.name, kind, held_out)
            await record(self.app, self.workspace, assignment)

    @background_action
    async def action_trials(self) -> None:
        from goodtake.tui.trials.session import run_trials

        if not self.is_active or (forecast := self._rows.chosen(self._forecasts)) is None:
            return
        if not (left := self._trials_left(forecast)):
            self.app.tell("This campaign has no trials to run. `goodtake eval plan` plans some.")
        elif name := (
            await self.app.push_screen_wait(ChoiceDialog("Which evaluation?", left))
            if len(left) > 1
            else min(left)
        ):
            await run_trials(self.app, self.workspace, name, self._operator.name)

    def action_scorecard(self) -> None:
        self.app.push_screen(ScorecardScreen(self.workspace, self._operator))

    @background_action
    async def action_dashboard(self) -> None:
        require_lead(self._operator, "open a campaign's dashboard")
        if forecast := self._rows.chosen(self._forecasts):
            self.app.push_screen(CampaignScreen(self.workspace, forecast.campaign.name, self._operator))

    @background_action
    async def action_team(self) -> None:
        require_lead(self._operator, "open the team's dashboard")
        self.app.push_screen(TeamScreen(self.workspace, self._operator))

    @background_action
    async def action_new(self) -> None:
        if campaign := await new_campaign(self.app, self.workspace):
            await self._load()
            self._rows.move_cursor(row=[each.campaign.id for each in self._forecasts].index(campaign.id))

    async def _load(self) -> None:
        self._forecasts, self._evaluations, own = await asyncio.to_thread(self.workspace.at_rig, self._read)
        self._operator, wide = own.card.operator, self.size.width >= WIDE_COLUMNS
        self.set_corner(self._operator.name, self._operator.tier)
        self._card.show(figures.scorecard_table(own))
        self._rows.fill(
            (
                clipped(forecast.campaign.name, 48 if wide else 22, "bold"),
                forecast.campaign.task.level if forecast.campaign.task else "",
                figures.progress(forecast, 30 if wide else 12),
                self._availability(forecast),
            )
            for forecast in self._forecasts
        )

    def _read(
        self, workspace: Workspace
    ) -> tuple[list[Forecast], list[tuple[Evaluation, int]], PromotionStatus]:
        with workspace.reading() as tx:
            names = [each.name for each in list_campaigns(tx) if each.state is not CampaignState.ARCHIVED]
            waiting = count_waiting(tx)
            evaluations = [(each, waiting[each.id]) for each in list_evaluations(tx) if each.id in waiting]
        forecasts = [campaign_forecast(workspace, name) for name in names]
        return forecasts, evaluations, promotion_status(workspace, self._operator.name)

    def _trials_left(self, forecast: Forecast) -> dict[str, str]:
        return {
            evaluation.name: f"{evaluation.name} has {count:,} left on {evaluation.rig}"
            for evaluation, count in self._evaluations
            if evaluation.campaign == forecast.campaign.name
        }

    def _availability(self, forecast: Forecast) -> Text:
        task = forecast.campaign.task
        if not self._operator.active:
            return Text("deactivated", WARN)
        if forecast.campaign.state is not CampaignState.OPEN:
            return Text(forecast.campaign.state.value, WARN)
        if task and why_ineligible(self._operator, task.level):
            return Text("practice only", WARN)
        if forecast.to_record:
            return Text("open", GOOD)
        waits = forecast.pending and self._operator.tier is Tier.LEAD
        return Text("to review", WARN) if waits else Text("nothing to record", MUTED)
