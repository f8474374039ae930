"""The screen that leads from an empty folder to a workspace with an operator and a campaign."""

import asyncio
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import Screen
from textual.widgets import Footer

from goodtake.campaigns.first_steps import FirstStep, next_first_step
from goodtake.catalog.operators import Operator
from goodtake.catalog.workspace import Workspace
from goodtake.operators.solo import set_up_solo
from goodtake.tui.app import GoodtakeApp
from goodtake.tui.base_screen import background_action
from goodtake.tui.dialogs import FormDialog, FormField
from goodtake.tui.palette import ACCENT, GOOD, MUTED, plain
from goodtake.tui.screens.forms import new_campaign, operator_form
from goodtake.tui.widgets.lettering import large_letters
from goodtake.tui.widgets.panel import TextPanel, facts_table, lines


def logo() -> TextPanel:
    """Return goodtake's name in large letters, with its motto."""
    panel = TextPanel(id="logo")
    word = Text("\n".join(large_letters("goodtake", 50, 3)), ACCENT)
    panel.update(lines(word, Text("Robot demonstrations that are worth training on.", MUTED)))
    return panel


class FirstStepsScreen(Screen[None]):
    """Lists the three first steps, and takes the next one on Enter. It closes when all are done."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "step", "Take this step"),
        Binding("s", "solo", "I work alone"),
        Binding("q,escape", "app.quit", "Quit"),
    ]
    app: GoodtakeApp

    def __init__(self, root: Path, workspace: Workspace | None) -> None:
        super().__init__(classes="-centred")
        self.workspace = workspace
        self.operator: Operator | None = None
        """The operator who was added here, and so need not sign in."""
        self._root, self._steps = root.resolve(), TextPanel("First steps", id="steps")
        self._stepping, self._current = False, FirstStep.CREATE_WORKSPACE

    def compose(self) -> ComposeResult:
        yield Vertical(logo(), self._steps, id="card")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._show()

    @background_action
    async def action_step(self) -> None:
        if self._stepping:
            return
        self._stepping = True
        try:
            if self.workspace is None:
                self.workspace = await asyncio.to_thread(Workspace.create, self._root)
            elif next_first_step(self.workspace) is FirstStep.ADD_OPERATOR:
                self.operator = await self.app.push_screen_wait(operator_form(self.workspace))
            else:
                await new_campaign(self.app, self.workspace)
        finally:
            self._stepping = False
        self._show()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "solo" or self._current is FirstStep.ADD_OPERATOR

    @background_action
    async def action_solo(self) -> None:
        if self.workspace:
            intro = "You become the lead, and may review your own takes. Every datasheet will say so."
            set_up = partial(set_up_solo, self.workspace)
            form = FormDialog("A lab of one", set_up, FormField("Your name"), intro=intro)
            self.operator = await self.app.push_screen_wait(form)
            self._show()

    def _show(self) -> None:
        if (current := next_first_step(self.workspace)) is None:
            self.dismiss()
            return
        self._current = current
        self.refresh_bindings()
        steps = {
            "Create a workspace": f"Its settings, catalogue and episodes go in {self._root}",
            "Add an operator": "Whoever records. Their tier says which tasks are theirs.",
            "Create a campaign": "A task and a grid of scenes. Simulated ones need no robot.",
        }
        rows = []
        for number, (title, words) in enumerate(steps.items()):
            mark, style = ("✓", GOOD) if number < current else (str(number + 1), MUTED)
            mark, style = ("▶", f"bold {ACCENT}") if number == current else (mark, style)
            head = Text.assemble((title, style), ("   press enter" * (number == current), "bold"))
            gap = Text() if number + 1 < len(steps) else None
            rows.append((Text(mark, style), lines(head, plain(words, MUTED), gap)))
        self._steps.show(facts_table(rows))
