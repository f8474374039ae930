"""The sign-in screen, on which a person chooses their name from the roster."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from goodtake.catalog.operators import Operator, list_operators
from goodtake.catalog.workspace import Workspace
from goodtake.tui.base_screen import BaseScreen, background_action, read_at_rig
from goodtake.tui.palette import MUTED
from goodtake.tui.screens.first_steps import logo
from goodtake.tui.screens.forms import TIERS, operator_form
from goodtake.tui.widgets.panel import SelectableTable, clipped


class SignInScreen(BaseScreen):
    """Lists the operators to choose from. Once it is dismissed, `operator` is whoever signed in."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,c,space", "sign_in", "Sign in", priority=True),
        Binding("b", "next", "The next name, by pedal", show=False),
        Binding("n", "add", "New operator"),
        Binding("q,escape", "app.quit", "Quit"),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, workspace.root.name)
        self.add_class("-centred")
        self.operator: Operator | None = None
        self._operators: list[Operator] = []
        self._rows = SelectableTable("Who is at the station?", "Name", "Tier", "")

    def body(self) -> ComposeResult:
        yield Vertical(logo(), self._rows, id="card")

    def on_mount(self) -> None:
        self._rows.show_header = False
        self._load()

    def on_data_table_row_selected(self) -> None:
        self.action_sign_in()

    def action_sign_in(self) -> None:
        self.operator = self._rows.chosen(self._operators)
        self.action_back()

    def action_next(self) -> None:
        self._rows.move_cursor(row=(self._rows.cursor_row + 1) % len(self._operators))

    @background_action
    async def action_add(self) -> None:
        if added := await self.app.push_screen_wait(operator_form(self.workspace)):
            self._load()
            self._rows.move_cursor(row=self._operators.index(added))

    def _load(self) -> None:
        self._operators = [each for each in read_at_rig(self.workspace, list_operators) if each.active]
        self.set_corner()
        self._rows.fill(
            (
                clipped(each.name, 24, "bold"),
                each.tier,
                Text(TIERS[each.tier], MUTED),
            )
            for each in self._operators
        )
