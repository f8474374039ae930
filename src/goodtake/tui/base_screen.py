"""The base class of the terminal UI's screens, with helpers for database reads and background actions."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, ClassVar, Concatenate, cast

from rich.console import Group
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Footer

from goodtake.base.error_messages import error_message
from goodtake.base.errors import GoodtakeError
from goodtake.catalog.database import Transaction
from goodtake.catalog.workspace import Workspace
from goodtake.tui.palette import ACCENT, MUTED, WARN, plain
from goodtake.tui.widgets.panel import TextPanel, facts_table

if TYPE_CHECKING:
    from goodtake.tui.app import GoodtakeApp

BACK = Binding("escape,q", "back", "Back", key_display="esc")


def read_at_rig[T](workspace: Workspace, read: Callable[[Transaction], T]) -> T:
    """Run a read-only query on the catalogue database, without failing when its server is down.

    It then falls back on the standby, this rig's local copy of the shared catalogue, if there is one.
    """

    def within(reached: Workspace) -> T:
        with reached.reading() as tx:
            return read(tx)

    return workspace.at_rig(within)


def background_action[S: Screen[Any], **P](
    method: Callable[Concatenate[S, P], Awaitable[None]],
) -> Callable[Concatenate[S, P], None]:
    """Make a screen's method run as a Textual worker, so that it can wait for threads and dialogs.

    A refusal that it raises is shown as a notice.
    """

    @wraps(method)
    def start(screen: S, /, *args: P.args, **kwargs: P.kwargs) -> None:
        async def guarded() -> None:
            try:
                await method(screen, *args, **kwargs)
            except (GoodtakeError, OSError) as error:
                cast("GoodtakeApp", screen.app).tell(error_message(error), "error")

        screen.run_worker(guarded)  # type: ignore[arg-type]

    return start


class BaseScreen(Screen[None]):
    """A full screen with a heading, a footer, and a list of its keys on `?`. Subclasses give the `body`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark", "keys", "Keys")]
    app: "GoodtakeApp"

    def __init__(self, workspace: Workspace, *path: str) -> None:
        super().__init__()
        self.workspace = workspace
        self.heading, self.corner = TextPanel(id="heading"), TextPanel(id="corner")
        self._key_list = TextPanel("Keys", id="keys")
        self.set_heading(*path)

    def compose(self) -> ComposeResult:
        yield Horizontal(self.heading, self.corner, id="top")
        yield from self.body()
        yield Footer(compact=True)
        yield self._key_list

    def body(self) -> ComposeResult:
        """Yield the widgets between the heading and the footer."""
        raise NotImplementedError

    def set_heading(self, *path: str) -> None:
        """Show where the user is at the top left, such as the campaign and then the screen."""
        parts = [Text("● goodtake", f"bold {ACCENT}"), *(plain(part) for part in path)]
        self.heading.show(Text("  /  ", MUTED).join(parts))

    def set_corner(self, *parts: str) -> None:
        """Show these words at the top right, after a warning if the catalogue is offline."""
        text = Text.assemble(
            ("▲ offline  " * self.workspace.offline, WARN), plain(" · ".join(filter(None, parts)), MUTED)
        )
        if text != self.corner.content:
            self.corner.update(text)

    def notes_below_keys(self) -> list[str]:
        """Return the lines that end the list of keys."""
        return []

    def action_back(self) -> None:
        if self.is_active:
            self.dismiss()

    def action_keys(self) -> None:
        """Show or hide the list of keyboard shortcuts.

        It is not a modal dialog, so every key still works, including the one that stops the arms.
        """
        own = {
            active.binding.action: active.binding
            for active in reversed(self.active_bindings.values())
            if active.node is self and active.binding.description and "app." not in active.binding.action
        }
        keys = facts_table(
            (Text(self.app.get_key_display(key), f"bold {ACCENT}"), key.tooltip or key.description)
            for key in reversed(own.values())
            if key.action not in ("keys", "screen.copy_text")
        )
        self._key_list.show(Group(keys, *map(plain, self.notes_below_keys())))
        self._key_list.toggle_class("-open")

    def on_key(self, event: events.Key) -> None:
        if event.key != "question_mark" and self._key_list.has_class("-open"):
            self._key_list.remove_class("-open")
            if event.key == "escape":
                event.stop()
