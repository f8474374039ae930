"""The team's dashboard, and one operator's scorecard."""

import asyncio
from typing import ClassVar

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from goodtake.base.errors import GoodtakeError
from goodtake.catalog.episodes import EpisodeRow, list_episodes
from goodtake.catalog.operators import Operator, Tier, get_operator
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import Ending
from goodtake.operators import promotion, roster
from goodtake.operators.activation import set_operator_active
from goodtake.operators.costs import cost_settings
from goodtake.operators.promotion import PromotionStatus
from goodtake.review.episode_status import gates_verdict
from goodtake.tui.app import WIDE_COLUMNS
from goodtake.tui.base_screen import BACK, BaseScreen, background_action
from goodtake.tui.dialogs import FormDialog, FormField
from goodtake.tui.palette import MUTED, marked
from goodtake.tui.screens import figures
from goodtake.tui.screens.forms import TIERS, operator_form, typed_path
from goodtake.tui.widgets.panel import SelectableTable, TextPanel, clipped

_RECENT_TAKES = 100
"""How many of an operator's latest takes the scorecard lists."""

_OTHER_COLUMNS = 46
"""The width of the team's table without its names and notices, in terminal columns."""
_LEAST_NOTICE_COLUMNS = 18


class ScorecardScreen(BaseScreen):
    """Shows one operator's scorecard and latest takes."""

    BINDINGS: ClassVar[list[BindingType]] = [BACK]

    def __init__(self, workspace: Workspace, operator: Operator) -> None:
        super().__init__(workspace, "Scorecard")
        self.set_corner(operator.name, operator.tier)
        self._operator = operator
        self._card = TextPanel(f"{operator.name}, since {operator.started_on}", id="own")
        self._takes = SelectableTable("Latest takes", "When", "Campaign", "Length", "Gates", "Status")

    def body(self) -> ComposeResult:
        yield self._card
        yield self._takes

    @background_action
    async def on_mount(self) -> None:
        status = await asyncio.to_thread(promotion.promotion_status, self.workspace, self._operator.name)
        self._card.show(figures.scorecard_table(status))
        with self.workspace.reading() as tx:
            takes = list_episodes(tx, operator_id=self._operator.id, last=_RECENT_TAKES)
        self._takes.fill(map(_take_row, reversed(takes)))


def _take_row(take: EpisodeRow) -> tuple[object, ...]:
    verdict = gates_verdict(take)
    uncounted = take.kind if take.ending is Ending.COMPLETE else take.ending
    return (
        Text(f"{take.started_at.astimezone():%d %b %H:%M}", MUTED),
        clipped(take.campaign, 24),
        f"{take.duration_s:4.1f} s",
        marked(verdict) if verdict else "",
        marked(take.status or uncounted),
    )


class TeamScreen(BaseScreen):
    """Shows a lead every operator's scorecard, with keys to promote, add operators and set hourly rates."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("p", "promote", "Promote", tooltip="Confirm a promotion, or change a tier with a reason"),
        Binding("n", "add", "New operator"),
        Binding("i", "import_roster", "Import CSV", tooltip="Add the operators of a roster in a CSV file"),
        Binding("r", "rate", "Hourly rate", tooltip="Set what an hour of theirs costs"),
        Binding("x", "activation", "Deactivate the operator, or reactivate them", show=False),
        BACK,
    ]

    def __init__(self, workspace: Workspace, lead: Operator) -> None:
        super().__init__(workspace, "Team")
        self.set_corner(lead.name, lead.tier)
        self._lead = lead
        self._team: list[PromotionStatus] = []
        self._rows = SelectableTable("Team", "Name", "Tier", "Accept rate", "Per hour", "Notice")
        self._card = TextPanel()
        self._card_box = VerticalScroll(self._card, classes="panel")

    def body(self) -> ComposeResult:
        yield self._rows
        yield self._card_box

    @background_action
    async def on_screen_resume(self) -> None:
        self._team = await asyncio.to_thread(promotion.team_promotion_status, self.workspace)
        name_columns = 40 if self.size.width >= WIDE_COLUMNS else 16
        longest_name = max((cell_len(each.card.operator.name) for each in self._team), default=0)
        notice_columns = self.size.width - _OTHER_COLUMNS - min(longest_name, name_columns)
        self._rows.fill(
            (
                clipped(each.card.operator.name, name_columns, "bold"),
                each.card.operator.tier,
                "" if each.card.decided < max(each.card.pending, 1) else each.card.rate_sentence(),
                f"{each.card.accepted_an_hour:.0f}" if each.card.accepted_an_hour else "",
                _notice(each, max(notice_columns, _LEAST_NOTICE_COLUMNS)),
            )
            for each in self._team
        )

    def on_data_table_row_highlighted(self) -> None:
        if chosen := self._rows.chosen(self._team):
            operator = chosen.card.operator
            self._card_box.border_title = clipped(f"{operator.name}, since {operator.started_on}", 70)
            self._card.show(figures.scorecard_table(chosen))

    def action_add(self) -> None:
        self.app.push_screen(operator_form(self.workspace))

    @background_action
    async def action_promote(self) -> None:
        if (chosen := self._rows.chosen(self._team)) is None:
            return
        name = chosen.card.operator.name

        def change(tier: str, why: str) -> Operator:
            return promotion.change_tier(self.workspace, name, self._lead.name, tier=Tier(tier), override=why)

        tier = FormField("Tier", chosen.next_tier or chosen.card.operator.tier, choices=TIERS)
        why = FormField("Reason, if it is not as proposed. It is logged.")
        if changed := await self.app.push_screen_wait(
            FormDialog(name, change, tier, why, intro=chosen.sentence())
        ):
            self.app.tell(f"{changed.name} is now a {changed.tier}.")

    @background_action
    async def action_import_roster(self) -> None:
        def read(path: str) -> roster.RosterImport:
            with self.workspace.writing() as tx:
                return roster.import_roster(
                    tx, typed_path(self.workspace, path), cost_settings(self.workspace)
                )

        intro = "Its columns: name and tier, and perhaps started and hourly rate."
        form = FormDialog("Import a roster", read, FormField("CSV file", hint="roster.csv"), intro=intro)
        if result := await self.app.push_screen_wait(form):
            self.app.tell(f"Added {len(result.added)}; {len(result.updated)} were already on the roster.")

    def action_activation(self) -> None:
        if (chosen := self._rows.chosen(self._team)) is None:
            return
        name, active = chosen.card.operator.name, not chosen.card.operator.active

        def change(reason: str) -> Operator:
            return set_operator_active(self.workspace, name, active, self._lead.name, reason)

        title = f"{'Reactivate' if active else 'Deactivate'} {name}"
        self.app.push_screen(FormDialog(title, change, FormField("Why? It is logged.")))

    def action_rate(self) -> None:
        if (chosen := self._rows.chosen(self._team)) is None:
            return
        operator = chosen.card.operator

        def set_rate(amount: str) -> None:
            try:
                rate = float(amount)
            except ValueError:
                raise GoodtakeError(f"'{amount}' is not a number. Give one such as 27.50.") from None
            with self.workspace.writing() as tx:
                roster.set_hourly_rate(
                    tx, get_operator(tx, operator.name), rate, cost_settings(self.workspace)
                )

        now = "" if operator.hourly_rate is None else f"{operator.hourly_rate:g}"
        self.app.push_screen(
            FormDialog(operator.name, set_rate, FormField("What an hour of theirs costs from now on", now))
        )


def _notice(status: PromotionStatus, columns: int) -> Text:
    card = status.card
    if not card.operator.active:
        return Text("deactivated", MUTED)
    if card.quality_drop or card.trend == "declining":
        return marked("warn", "worse today" if card.quality_drop else "declining")
    if status.proposed:
        return marked("ok", f"ready for {status.next_tier}")
    return clipped(figures.fault_name(card.faults[0][0]), columns, MUTED) if card.faults else Text()
