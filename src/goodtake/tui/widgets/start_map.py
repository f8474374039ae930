"""A widget that plots where a campaign's objects were measured at the start of their takes."""

from collections import Counter

from rich.text import Text
from textual.widget import Widget

from goodtake.tabletop.coverage import MeasuredCoverage, SpotCm
from goodtake.tui.palette import ACCENT, LINE, MUTED, WARN
from goodtake.tui.widgets.panel import lines

_MARGIN_CM = 3
_ROW_IN_COLUMNS = 2
"""A character is about twice as high as it is wide."""


class StartMap(Widget):
    """Draws the table from behind the arms, to scale. It stays hidden while no take has been measured."""

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self.border_title, self.display = "Starts", False
        self._coverage: MeasuredCoverage | None = None

    def show(self, coverage: MeasuredCoverage | None) -> None:
        self._coverage, self.display = coverage, coverage is not None
        self.refresh()

    def render(self) -> Text:
        width, height = self.size.width, self.size.height - 1
        if (coverage := self._coverage) is None or width < 4 or height < 2:
            return Text()
        forwards, lefts = zip(*coverage.marks_cm.values(), *(spot for spot, _ in coverage.spots), strict=True)
        deep_cm, wide_cm = (max(each) - min(each) + 2 * _MARGIN_CM for each in (forwards, lefts))
        columns_a_cm = min((width - 1) / wide_cm, _ROW_IN_COLUMNS * (height - 1) / deep_cm)

        def place(spot: SpotCm) -> tuple[int, int]:
            down_cm, right_cm = (
                (max(forwards) + min(forwards)) / 2 - spot[0],
                (max(lefts) + min(lefts)) / 2 - spot[1],
            )
            row = (height - 1) / 2 + down_cm * columns_a_cm / _ROW_IN_COLUMNS
            column = (width - 1) / 2 + right_cm * columns_a_cm
            # Only even columns are used, so that two counts never read as one number.
            return round(row), 2 * min(round(column / 2), (width - 1) // 2)

        drawn = {place(mark): ("○", MUTED) for mark in coverage.marks_cm.values()}
        for at, count in Counter(place(spot) for spot, is_off in coverage.spots if not is_off).items():
            drawn[at] = (str(count) if count < 10 else "●", f"bold {ACCENT}")
        for at in (place(spot) for spot, is_off in coverage.spots if is_off):
            drawn[at] = ("✗", f"bold {WARN}")
        rows = [
            Text.assemble(*(drawn.get((row, at), (" " if at % 2 else "·", LINE)) for at in range(width)))
            for row in range(height)
        ]
        key = Text.assemble(("1-●", ACCENT), (" takes ", MUTED), ("✗", WARN), (" off ○ empty", MUTED))
        key.truncate(width)
        return lines(*rows, key)
