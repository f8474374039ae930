"""The list of scores and exclusions for a trial, which the operator steps through with the pedals."""

from typing import NamedTuple

from rich.text import Text
from textual.widget import Widget

from goodtake.evaluate.failures import FAILURES, USUAL_EXCLUSIONS
from goodtake.evaluate.trial_state import TrialState
from goodtake.tui.palette import ACCENT, GOOD, VIOLET, WARN
from goodtake.tui.widgets.panel import clipped, lines


class ScoreOption(NamedTuple):
    """One entry of the list: a score, the take-over, or an exclusion."""

    key: str
    """The key that gives it, or a space if it has none."""
    pedal_label: str
    words: str
    action: str
    """The trial screen's action that gives it."""
    colour: str = ""


_BY_FAILURE: dict[str | None, ScoreOption] = {
    None: ScoreOption("s", "Score: success", "Success", "score(None)", GOOD),
    **{
        kind: ScoreOption(str(number), f"Score: {kind}", words, f"score({kind!r})")
        for number, (kind, words) in enumerate(FAILURES.items(), 1)
    },
}
_BY_EXCLUSION = {
    reason: ScoreOption(" ", "Score: exclude", f"Exclude: {reason}", f"exclude({reason!r})", WARN)
    for reason in USUAL_EXCLUSIONS
}
SCORES = (
    *_BY_FAILURE.values(),
    ScoreOption("t", "Take over…", "Take over with the leaders", "take_over", VIOLET),
    *_BY_EXCLUSION.values(),
    ScoreOption("x", "Score: exclude…", "Exclude, for a reason you type", "exclude", WARN),
)


class ScoreList(Widget):
    """Shows SCORES in two columns, with a cursor on one of them."""

    def __init__(self) -> None:
        super().__init__(id="scores", classes="panel")
        self.border_title = "Score"
        self._row = 0

    @property
    def chosen(self) -> ScoreOption:
        """The entry under the cursor."""
        return SCORES[self._row]

    def suggest(self, state: TrialState) -> None:
        """Put the cursor on the entry that the trial's state suggests."""
        exclusion = state.suggested_exclusion
        score = _BY_EXCLUSION[exclusion] if exclusion else _BY_FAILURE[state.suggested_failure]
        self.move(SCORES.index(score) - self._row)

    def move(self, rows: int) -> None:
        """Move the cursor down by this many entries, and round from the end to the start."""
        self._row = (self._row + rows) % len(SCORES)
        self.refresh()

    def render(self) -> Text:
        half, width = (len(SCORES) + 1) // 2, min(max(self.size.width // 2, 6), 56)
        cells = []
        for score in SCORES:
            mark, style = (
                ("▶", f"bold reverse {score.colour}") if score is self.chosen else (" ", score.colour)
            )
            cell = Text.assemble(
                (mark, ACCENT), (f"{score.key} ", f"bold {ACCENT}"), clipped(score.words, width - 3, style)
            )
            cell.truncate(width, pad=True)
            cells.append(cell)
        cells.append(Text())
        return lines(*(left + right for left, right in zip(cells[:half], cells[half:], strict=False)))
