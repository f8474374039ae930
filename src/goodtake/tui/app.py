"""The Textual application: its theme, its notices, and the keys that hold the arms on every screen."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from typing import ClassVar

from textual import events
from textual.app import App
from textual.binding import Binding, BindingType
from textual.notifications import SeverityLevel
from textual.widgets import Input, TextArea

from goodtake.base.errors import GoodtakeError
from goodtake.catalog.workspace import Workspace
from goodtake.shifts.live.page import LivePage
from goodtake.tui.palette import LINE, MUTED, THEME, plain

type ScreenFlow = Callable[["GoodtakeApp"], Awaitable[None]]
"""A coroutine that shows screens one after another. The application ends when it returns."""

WIDE_COLUMNS = 120
"""The width from which screens use their wide layout."""
_TALL_ROWS = 34
"""The height from which screens use their tall layout."""
_LEAST_NOTICE_S, _READ_CHARACTERS_PER_S = 4, 20
"""A notice stays this long, plus the time that it takes to read it at this pace."""
_HOLD_KEYS = ("h", "a", "escape")
"""The keys that hold the arms on every screen. The left pedal types `a`."""
_ARROW_KEY_BEGINNINGS, _ARROW_KEY_ENDS = ("left_square_bracket", "O", "alt+shift+o"), ("B", "C", "D")
"""An arrow key is three bytes, which a slow link can deliver apart. The last must then be dropped, since it
would press a pedal or discard the take."""


class GoodtakeApp(App[None]):
    """Runs one screen flow. Afterwards `failure` holds the error that ended it, if one did."""

    TITLE = "goodtake"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE_COLUMNS, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (_TALL_ROWS, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c,ctrl+q", "quit", show=False, priority=True)]

    def __init__(self, flow: ScreenFlow) -> None:
        # With ANSI colours, Textual takes NO_COLOR to mean none at all, where it would otherwise use greys.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.register_theme(THEME)
        self.theme = THEME.name
        self.animation_level = "none"
        self._flow, self._latest_key = flow, ""
        self.failure: Exception | None = None
        self.exit_messages: list[str] = []
        """Lines to print once the terminal is back to normal."""
        self.before_quit: Callable[[], bool] | None = None
        """Called on Ctrl-C while a rig is open. Returns True if the application may end at once."""
        self.hold_arms: Callable[[], None] | None = None
        """Holds the arms, while a rig is open. A hold key calls it first, whichever widget has the focus."""
        self.live_page: LivePage | None = None
        """The page on which a rig's screen shows its rig too, from preflight until the rig is left."""

    @contextmanager
    def offering_live_page(self, workspace: Workspace) -> Iterator[None]:
        """Offer the live page for the length of a block."""
        with closing(LivePage(workspace)) as self.live_page:
            try:
                yield
            finally:
                self.live_page = None

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return {"line": LINE, "muted": MUTED}

    def on_mount(self) -> None:
        if not self.is_headless:
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)
        self.run_worker(self._run_flow())

    async def on_event(self, event: events.Event) -> None:
        """Gives every letter key its lower-case meaning outside text fields, so Caps Lock changes nothing."""
        if isinstance(event, events.Key) and not event.is_forwarded:
            key_before, self._latest_key = self._latest_key, event.key
            is_typing = isinstance(self.focused, Input | TextArea)
            if (
                self.hold_arms
                and not is_typing
                and key_before in _ARROW_KEY_BEGINNINGS
                and event.key in _ARROW_KEY_ENDS
            ):
                return
            letter = event.key.removeprefix("shift+")
            key = letter.lower() if len(letter) == 1 else event.key
            if self.hold_arms and key in _HOLD_KEYS:
                self.hold_arms()
            if key != event.key and not is_typing:
                event = events.Key(key, key)
        await super().on_event(event)

    def tell(self, message: str, severity: SeverityLevel = "information") -> None:
        """Show a short notice in place of any earlier one."""
        self.clear_notifications()
        timeout_s = _LEAST_NOTICE_S + len(message) / _READ_CHARACTERS_PER_S
        self.notify(plain(message).plain, severity=severity, timeout=timeout_s, markup=False)

    async def action_quit(self) -> None:
        if self.before_quit is None or self.before_quit():
            self.exit()

    async def _run_flow(self) -> None:
        try:
            await self._flow(self)
        except (GoodtakeError, OSError) as error:
            self.failure = error
        self.exit()
