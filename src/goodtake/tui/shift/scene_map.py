"""A map of the table that shows where to put the object, and what has changed since the last recording."""

import math

from rich.text import Text
from textual.widget import Widget

from goodtake.campaigns.campaign_file import POSITION, CampaignFile
from goodtake.shifts.take_cycle import SceneSetup
from goodtake.tui.palette import LINE, MUTED, WARN, plain
from goodtake.tui.widgets.panel import clipped, lines

_ARROWS = "↑↖←↙↓↘→↗"


class SceneMap(Widget):
    """Draws a scene's values, and the table as the operator sees it from behind the arms: forward is up."""

    def __init__(self, spec: CampaignFile | None) -> None:
        super().__init__(classes="panel")
        self.border_title = "Scene"
        self._scene: SceneSetup | None = None
        self._places_cm: dict[str, tuple[float, float]] = {}
        if spec:
            self.set_places(spec)

    def set_places(self, spec: CampaignFile) -> None:
        """Take the positions on the table from a campaign's file."""
        named = spec.grid.get(POSITION, ()) if spec.positions_cm else ()
        self._places_cm = {name: spec.positions_cm[name.lower()] for name in named}

    def show(self, scene: SceneSetup | None, name: str = "") -> None:
        """Show a scene, under this name or else its cell's number."""
        self._scene = scene
        self.border_title = plain(f"Scene · {name or f'cell {scene.number}'}") if scene else "Scene"
        self.border_subtitle = None if scene is None else "as before" if scene.again else "▶ changed"
        self.refresh()

    def render(self) -> Text:
        if (scene := self._scene) is None:
            return Text()
        width, height = self.size
        values = _values(scene, width, height)
        if not self._places_cm:
            return lines(*values)
        if height - len(values) >= 5:
            return lines(*values, *self._table(scene, width, height - len(values)))
        values = _values(scene, width - 13, height)
        taken = max(value.cell_len for value in values) + 1
        table = self._table(scene, width - taken, height)
        values += [Text() for _ in table[len(values) :]]
        for value in values:
            value.truncate(taken, pad=True)
        return lines(*(value + row for value, row in zip(values, table, strict=False)))

    def _table(self, scene: SceneSetup, width: int, height: int) -> list[Text]:
        if width < 9 or height < 3:
            return [Text()] * height
        canvas = [[(" " if column % 2 else "·", LINE) for column in range(width)] for _ in range(height - 1)]

        def write(row: int, centre: int, text: str, style: str) -> None:
            start = min(max(centre - len(text) // 2, 0), max(width - len(text), 0))
            canvas[row][start : start + len(text)] = [(letter, style) for letter in text[:width]]

        forwards = [x for x, _ in self._places_cm.values()]
        widest_cm = max(abs(y) for _, y in self._places_cm.values()) or 1
        depth_cm, edge = max(forwards) - min(forwards), int(height > 5)
        chosen = scene.cell.values.get(POSITION)
        for name in sorted(self._places_cm, key=lambda name: name == chosen):
            x_cm, y_cm = self._places_cm[name]
            down = (max(forwards) - x_cm) / depth_cm if depth_cm else 0.5
            row = edge + round(down * (len(canvas) - 1 - 2 * edge))
            column = round((width - 1) / 2 * (1 - 0.72 * y_cm / widest_cm))
            if name != chosen:
                write(row, column, " ○ ", MUTED)
            elif (yaw_rad := scene.cell.yaw_rad) is None:
                write(row, column, " ● ", f"bold reverse {WARN}")
            else:
                write(
                    row, column, f" ● {_ARROWS[round(yaw_rad / math.tau * 8) % 8]} ", f"bold reverse {WARN}"
                )
        arms = "left ┻━━━┻ right" if width >= 20 else "L ┻━━━┻ R"
        return [*(Text.assemble(*row) for row in canvas), Text(arms.center(width), MUTED)]


def _values(scene: SceneSetup, width: int, height: int) -> list[Text]:
    """If there are more axes than lines, those that changed come first."""
    axes = list(scene.cell.values)
    if len(axes) > height:
        axes.sort(key=lambda axis: axis not in scene.changed)
    beside_values = width - 3 - max(map(len, scene.cell.values.values()), default=0)
    axis_width = min(max(map(len, axes), default=0), max(beside_values, width // 3, 1))
    rows = []
    for axis in axes[:height]:
        name = clipped(axis, axis_width, MUTED)
        name.truncate(axis_width + 1, pad=True)
        style = f"bold {WARN}" if axis in scene.changed else ""
        value = clipped(scene.cell.values[axis], max(width - axis_width - 3, 1), style)
        rows.append(Text.assemble(("▶ " if style else "  ", WARN), name, value))
    return rows or [Text("Any scene.", MUTED)]
