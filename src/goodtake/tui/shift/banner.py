"""The widgets that say what a rig and its pedals do: the large banner, its menu, and the pedals' labels."""

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widget import Widget

from goodtake.tui.palette import ACCENT, BACKGROUND, MUTED, PANEL, TEXT, plain
from goodtake.tui.shift.banner_content import BannerContent, PedalAction, PedalActions
from goodtake.tui.widgets.lettering import large_letters
from goodtake.tui.widgets.panel import TextPanel, lines

PEDAL_KEYS = ("a", "b", "c")
_LEAST_TEXT_COLUMNS = 28
"""The width that the large word must leave for the sentence beside it."""


def large_word(word: str, width: int, height: int) -> list[str]:
    """Return the rows of a word in the largest letters that fit a banner of this size."""
    return large_letters(word, width - _LEAST_TEXT_COLUMNS - 6, height)


class Banner(Widget):
    """Shows the rig's state as one word that can be read from across the room, with a sentence beside it."""

    content = BannerContent("WAIT", MUTED, "")

    def show(self, content: BannerContent) -> None:
        """Show this content, and redraw only if it has changed."""
        if content != self.content:
            self.content = content
            self.refresh()

    def render(self) -> Text:
        content, (width, height) = self.content, self.size
        if width < 12 or not height:
            return Text(content.word)
        paper = f"on {content.colour if content.filled else PANEL}"
        large, small = (BACKGROUND, BACKGROUND) if content.filled else (content.colour, TEXT)
        if self.app.no_color and content.filled:
            paper = "reverse"
        word = large_word(content.word, width, height)
        room = max(width - len(word[0]) - 6, 1)
        words = lines(plain(content.headline, "bold"), plain(content.detail) if content.detail else None)
        said = list(words.wrap(self.app.console, room))
        if len(said) > height:
            said[height - 1].append(" " * room).truncate(room, overflow="ellipsis")
        said = [Text()] * ((height - len(said)) // 2) + said + [Text()] * height
        rows = [
            Text.assemble("  ", (letters, large), "   ", text, style=f"{small} {paper}")
            for letters, text in zip(word, said, strict=False)
        ]
        for row in rows:
            row.truncate(width, overflow="crop", pad=True)
        return lines(*rows)


class ChoiceMenu(TextPanel):
    """Lists a banner's further choices over the pictures, while the middle pedal steps through them."""

    def show_choices(self, choices: Sequence[PedalAction], chosen: PedalAction | None) -> None:
        """Mark the choice that is on the right pedal. With none, hide the menu."""
        self.display = chosen is not None
        width = max((len(each.label) for each in choices), default=0) + 2
        rows = [
            Text.assemble(
                (
                    f"{'▶' if each == chosen else ' '} {each.label:{width}}",
                    f"bold {ACCENT}" * (each == chosen),
                ),
                (each.hint, MUTED),
            )
            for each in choices
        ]
        self.show(lines(*rows) if chosen else "")


class PedalLabel(TextPanel):
    """Says what one pedal does. A click on it is a press of that pedal."""

    def __init__(self, key: str) -> None:
        super().__init__()
        self._key = key

    def on_click(self) -> None:
        self.app.simulate_key(self._key)


class PedalBar(Horizontal):
    """The row at the bottom of the screen that says what each of the three pedals does now."""

    def compose(self) -> ComposeResult:
        yield from map(PedalLabel, PEDAL_KEYS)

    def show(self, pedals: PedalActions) -> None:
        """Label the left, middle and right pedal. One with no action is left blank."""
        for pedal, key, pedal_action in zip(self.query(PedalLabel), PEDAL_KEYS, pedals, strict=False):
            keys = " c / space " if key == "c" else f" {key} "
            label = (
                Text.assemble((keys, f"bold reverse {ACCENT}"), (f" {pedal_action.label}", "bold"))
                if pedal_action
                else ""
            )
            pedal.show(label)
