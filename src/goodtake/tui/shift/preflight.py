"""The preflight screen, which lets the operator choose a rig and checks it before a shift or a batch."""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll

from goodtake.base.error_messages import error_message
from goodtake.base.errors import GoodtakeError
from goodtake.campaigns.campaign import Campaign
from goodtake.catalog.rig_files import SIM, TWINS
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.leader_names import JOG_LEADERS, driven_by
from goodtake.rigs.interface import Rig
from goodtake.rigs.setup.result import RigCheckResult
from goodtake.shifts.live.page import LivePage
from goodtake.shifts.rig_choice import rig_for
from goodtake.shifts.workspace_rigs import check_rig, rig_names
from goodtake.tui.base_screen import BACK, BaseScreen, background_action
from goodtake.tui.palette import ACCENT, BAD, GOOD, MUTED, marked, plain
from goodtake.tui.repeat_filter import RepeatFilter
from goodtake.tui.shift.banner import Banner, PedalBar
from goodtake.tui.shift.banner_content import BannerContent, PedalAction
from goodtake.tui.widgets.panel import SelectableTable, TextPanel, facts_table, lines

_BACK = PedalAction("Back", "back")


class PreflightScreen(BaseScreen):
    """Runs a rig's checks and lists them. Once it is dismissed, `rig` is the one that passed, or None."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "pedal(0)", "Left pedal", show=False),
        Binding("b", "pedal(1)", "Middle pedal", show=False),
        Binding("c,space,enter", "pedal(2)", "Right pedal", show=False, key_display="c space", priority=True),
        Binding("r", "check", "Check again"),
        Binding("l", "next_leader", "Other leader", tooltip="Drive with the keyboard, a gamepad or VR"),
        BACK,
    ]
    AUTO_FOCUS = "SelectableTable"

    def __init__(
        self,
        workspace: Workspace,
        campaign: Campaign | None,
        operator: str,
        rig_name: str | None = None,
        warnings: Sequence[RigCheckResult] = (),
        leaders: Sequence[str | None] = (None,),
    ) -> None:
        """`leaders` are the values of `--leader` to offer, in order. None is the rig's own."""
        super().__init__(workspace, *([campaign.name] if campaign else []), "Preflight")
        self.set_corner(operator)
        self.rig: Rig | None = None
        self.banner, self.repeats = Banner(), RepeatFilter()
        self._campaign, self._warnings, self._leaders = campaign, warnings, deque(leaders)
        may_be_simulated = campaign is None or bool(campaign.task and campaign.task.simulation)
        offered = [name for name in rig_names(workspace.root) if may_be_simulated or name not in TWINS]
        self._names = [rig_name] if rig_name else offered
        self._rigs, self._results, self._pedal_bar = (
            SelectableTable("Rig", "Name", id="rigs"),
            TextPanel(),
            PedalBar(),
        )
        self._passed: Rig | None = None
        self._checking = False
        self._checked: str | None = None
        """The rig whose checks are shown."""

    def body(self) -> ComposeResult:
        yield self.banner
        checks = VerticalScroll(self._results, classes="panel")
        checks.border_title = "Checks"
        yield Horizontal(self._rigs, checks)
        yield self._pedal_bar

    def on_mount(self) -> None:
        self._rigs.show_header, self._rigs.display = False, len(self._names) > 1
        self._rigs.fill([name] for name in self._names)
        if len(self._names) == 1 or self._names[0] == SIM:  # With no real rig, a twin is a pedal away.
            self.action_check()

    def on_data_table_row_highlighted(self) -> None:
        if len(self._names) > 1 and not self._checking and self._name_chosen() != self._checked:
            self._checked = None
            pedals = (_BACK, PedalAction("Next rig", "next_rig"), PedalAction("Check", "check"))
            self._show(
                BannerContent("WHICH RIG?", ACCENT, self._name_chosen(), "Checking it moves nothing.", pedals)
            )
            self._results.show("")

    async def action_pedal(self, pedal: int) -> None:
        if self.repeats.counts(pedal) and (pedal_action := self.banner.content.pedals[pedal]):
            await self.run_action(pedal_action.action)

    def action_next_rig(self) -> None:
        self._rigs.move_cursor(row=(self._rigs.cursor_row + 1) % len(self._names))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "next_leader" or len(self._leaders) > 1

    def action_next_leader(self) -> None:
        self._leaders.rotate(-1)
        self.action_check()

    def action_proceed(self) -> None:
        self.rig = self._passed
        self.action_back()

    @background_action
    async def action_check(self) -> None:
        if self._checking:
            return
        name, self._checking, self._rigs.disabled = self._name_chosen(), True, True
        self._checked, leader = name, self._leaders[0]
        label = f"{name} {driven_by(leader)}" if leader else name
        self._show(BannerContent("WAIT", MUTED, f"Checking {label}.", "Nothing moves."))
        self._results.show("")
        try:
            rig, results = await asyncio.to_thread(self._check, name, leader)
        except (GoodtakeError, OSError) as error:
            rig, results = None, [RigCheckResult("rig", "fail", error_message(error), "")]
        self._checking = self._rigs.disabled = False
        self._rigs.focus()
        if leader != self._leaders[0]:  # Another was chosen meanwhile.
            self.action_check()
            return
        results.sort(key=lambda result: ("fail", "warn", "ok").index(result.status))
        self._results.show(facts_table(map(_row, [*_live_page_results(self.app.live_page), *results])))
        failures, warnings = (sum(each.status == status for each in results) for status in ("fail", "warn"))
        self._passed = None if failures else rig
        other = PedalAction("Next rig", "next_rig") if len(self._names) > 1 else None
        if failures:
            pedals = (_BACK, other, PedalAction("Check again", "check"))
            self._show(
                BannerContent("NOT YET", BAD, f"{label} is not ready.", "Fix what is marked ✗ below.", pedals)
            )
        else:
            detail = (
                "Read the warnings below first." if warnings else "The arms stay still until you engage them."
            )
            if rig and rig.info.simulated and leader and not warnings:
                detail = "Its simulated arms engage by themselves."
            pedals = (_BACK, other, PedalAction("Continue", "proceed"))
            self._show(BannerContent("ALL SET", GOOD, f"{label} is ready.", detail, pedals))

    def _check(self, name: str, leader: str | None) -> tuple[Rig, list[RigCheckResult]]:
        rig = rig_for(self.workspace, name, self._campaign, leader=leader)
        return rig, [*self._warnings, *check_rig(rig, self.workspace.root)]

    def _name_chosen(self) -> str:
        return self._rigs.chosen(self._names) or self._names[0]

    def _show(self, content: BannerContent) -> None:
        self.banner.show(content)
        self._pedal_bar.show(content.pedals)


def leaders_from(first: str | None) -> list[str | None]:
    """Return every choice of a leader, beginning with this one."""
    return [first, *(each for each in (None, *JOG_LEADERS) if each != first)]


def _live_page_results(page: LivePage | None) -> list[RigCheckResult]:
    """Return the line that tells the live page's address. The page never keeps a rig from recording."""
    if page is None or not page.announcement:
        return []
    message = page.warning or "Open this in a browser, to see the cameras and the state."
    return [RigCheckResult("live page", "warn" if page.warning else "ok", message, page.link or "")]


def _row(result: RigCheckResult) -> tuple[Text, Text]:
    advice = plain(result.advice, ACCENT) if result.advice else None
    return marked(result.status, result.subject), lines(plain(result.message), advice)
