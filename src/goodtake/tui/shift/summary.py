"""The screen that ends a shift with its summary."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from goodtake.base.plurals import counted
from goodtake.shifts.confirmations import warning_on_leaving
from goodtake.shifts.shift import Shift
from goodtake.tui.base_screen import BACK, BaseScreen
from goodtake.tui.palette import GOOD, marked
from goodtake.tui.repeat_filter import RepeatFilter
from goodtake.tui.shift.banner import Banner, PedalBar
from goodtake.tui.shift.banner_content import BannerContent, PedalAction
from goodtake.tui.widgets.panel import TextPanel, facts_table


class SummaryScreen(BaseScreen):
    """Shows a closed shift's figures, and how its arms were left, until the operator goes on."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("c,space,enter", "go_on", "Close", show=False), BACK]

    def __init__(self, shift: Shift) -> None:
        super().__init__(shift.workspace, shift.assignment.campaign.name, "Shift summary")
        self.set_corner(shift.assignment.operator.name, shift.rig.info.name)
        self.banner, self.repeats = Banner(), RepeatFilter()
        self.repeats.counts("right")  # The pedal that ended the shift may still be down.
        self._shift, self._facts, self._pedal_bar = shift, TextPanel("This shift", id="summary"), PedalBar()

    def body(self) -> ComposeResult:
        yield self.banner
        yield self._facts
        yield self._pedal_bar

    def on_mount(self) -> None:
        summary, info = self._shift.summary(), self._shift.rig.info
        takes = counted(summary.takes, "take")
        pedals = (None, None, PedalAction("Close", "go_on"))
        self.banner.show(
            BannerContent("DONE", GOOD, f"The shift has ended, with {takes}.", summary.tally, pedals)
        )
        warning = not info.simulated and warning_on_leaving(info.name, self._shift.station.status().arms)
        arms = [("Arms", marked("warn", warning))] if warning else []
        self._facts.show(facts_table([*summary.facts(), *arms]))
        self._pedal_bar.show(pedals)

    def action_go_on(self) -> None:
        if self.repeats.counts("right"):
            self.action_back()
