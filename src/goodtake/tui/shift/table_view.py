"""A plan of the simulated table that shows the hands and the objects as they move."""

from rich.text import Text
from textual.widget import Widget

from goodtake.robots.kinematics import Vector
from goodtake.sim.settings import TABLE_Z_M
from goodtake.sim.table_sketch import TableSketch
from goodtake.tui.palette import ACCENT, GOOD, LINE, MUTED, VIOLET, WARN, plain
from goodtake.tui.widgets.panel import lines

_NEAR_M, _FAR_M, _HALF_WIDTH_M = 0.17, 0.43, 0.33
"""The part of the table that is drawn. A hand outside it is drawn at its edge."""
_ITEM_MARKS = "■◆"


class TableView(Widget):
    """Draws the table from above, as the head camera sees it: forward is up."""

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self.border_title = "Table from above"
        self._drawn = Text()

    def show(self, sketch: TableSketch | None, driving: tuple[int, ...]) -> None:
        """Show a sketch, with the hands that are being driven in reverse."""
        width, height = self.size
        drawn = _plan(sketch, driving, width, height) if sketch and width > 8 and height > 4 else Text()
        if drawn != self._drawn:
            self._drawn = drawn
            self.refresh()

    def render(self) -> Text:
        return self._drawn


def _plan(sketch: TableSketch, driving: tuple[int, ...], width: int, height: int) -> Text:
    rows = height - 2
    canvas = [[(" " if column % 2 else "·", LINE) for column in range(width)] for _ in range(rows)]

    def write(position_m: Vector, text: str, style: str) -> None:
        row = round((_FAR_M - position_m[0]) / (_FAR_M - _NEAR_M) * (rows - 1))
        column = round((1 - position_m[1] / _HALF_WIDTH_M) * (width - 1) / 2) - len(text) // 2
        start = min(max(column, 0), width - len(text))
        canvas[min(max(row, 0), rows - 1)][start : start + len(text)] = [(letter, style) for letter in text]

    items = list(zip((prop for prop in sketch.props if not prop.is_goal), _ITEM_MARKS, strict=False))
    placed = "".join(mark for item, mark in items if item.is_placed)
    for goal in (prop for prop in sketch.props if prop.is_goal):
        write(goal.position_m, f"({f'{goal.label} {placed}'.strip():^7})", f"bold {VIOLET}")
    heights = []
    for index, (hand, side) in enumerate(zip(sketch.hands, "LR", strict=True)):
        style = f"bold reverse {ACCENT}" if index in driving else MUTED
        write(hand.position_m, f"[{side}]", style)
        heights.append(
            Text.assemble((f"[{side}]", style), f" {(hand.position_m[2] - TABLE_Z_M) * 100:.0f} cm up")
        )
    names = []
    for item, mark in items:
        style = f"bold {GOOD if item.is_placed else WARN}"
        if not item.is_placed:
            write(item.position_m, mark, style)
        names.append(Text.assemble((f"{mark} ", style), plain(item.label)))
    legend = [Text("   ").join(each) for each in (names, heights)]
    for line in legend:
        line.truncate(width, overflow="ellipsis")
    return lines(*(Text.assemble(*row) for row in canvas), *legend)
