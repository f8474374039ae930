"""Draws a printable mat that marks where objects go on the table, as a true-scale PDF over several sheets.

The markers around its marks let a fixed camera be calibrated to the table.
"""

import io
import math
from itertools import product
from pathlib import Path

from reportlab.lib import pagesizes
from reportlab.lib.units import cm
from reportlab.pdfgen.canvas import Canvas

from goodtake.base.atomic_writes import write_atomically
from goodtake.base.errors import GoodtakeError
from goodtake.campaigns.campaign import Campaign
from goodtake.campaigns.campaign_file import ORIENTATION, POSITION
from goodtake.tabletop.markers import CLEAR_M, MARKER_M, Marker, markers_inside

PAPERS = {"a4": pagesizes.A4, "a3": pagesizes.A3, "a2": pagesizes.A2, "letter": pagesizes.LETTER}
_MARGIN_CM = 1.5
_AROUND_CM = 4.0
_AROUND_WITH_MARKERS_CM = 11.0
"""Room for a row of markers beyond the outermost marks, so that an object off its mark is still measured."""
_MARK_CM = 3.3
"""The radius of a mark with its labels, which no marker may reach into."""
_RING_CM = 2.0
_MOST_SHEETS = 36


def write_mat(campaign: Campaign, path: Path, paper: str = "a4", *, markers: bool = True) -> int:
    """Write a campaign's placement mat, and return the number of sheets.

    It is drawn as seen from behind the arms, so forward is up the page.
    """
    spec = campaign.recordable()
    if not (spec.positions_cm and POSITION in spec.grid):
        raise GoodtakeError(
            f"'{campaign.name}' has no positions to print. Its file needs a position axis and [positions_cm]."
        )
    marks = {name: spec.positions_cm[name.lower()] for name in spec.grid[POSITION]}
    yaws = {name: spec.cell({ORIENTATION: name}).yaw_rad for name in spec.grid.get(ORIENTATION, ())}
    # On the page, right is -y and up is x.
    rights, ups = [-y for _, y in marks.values()], [x for x, _ in marks.values()]
    page = pagesizes.landscape(PAPERS[paper])
    width_cm, height_cm = (side / cm - 2 * _MARGIN_CM for side in page)
    around_cm = _AROUND_WITH_MARKERS_CM if markers else _AROUND_CM
    lefts, bottoms = _tiles(rights, width_cm, around_cm), _tiles(ups, height_cm, around_cm)[::-1]
    if (sheets := len(lefts) * len(bottoms)) > _MOST_SHEETS:
        raise GoodtakeError(
            f"The mat would take {sheets} sheets, past the limit of {_MOST_SHEETS}. "
            "Check that [positions_cm] is in centimetres, or choose larger paper."
        )
    content = io.BytesIO()
    canvas = Canvas(content, pagesize=page)
    canvas.setTitle(f"Placement mat: {campaign.name}")
    for (row, bottom), (column, left) in product(enumerate(bottoms, 1), enumerate(lefts, 1)):
        canvas.saveState()
        frame = canvas.beginPath()
        frame.rect(_MARGIN_CM * cm, _MARGIN_CM * cm, width_cm * cm, height_cm * cm)
        canvas.clipPath(frame, stroke=1)
        canvas.translate((_MARGIN_CM - left) * cm, (_MARGIN_CM - bottom) * cm)
        _draw_rulers(canvas, left, bottom, width_cm, height_cm)
        sheet_m = (bottom / 100, (bottom + height_cm) / 100, -(left + width_cm) / 100, -left / 100)
        for marker in markers_inside(sheet_m) if markers else ():
            if all(_gap_cm(marker, mark_cm) > _MARK_CM for mark_cm in marks.values()):
                _draw_marker(canvas, marker)
        _label_rulers(canvas, left, bottom, width_cm, height_cm)
        for name, (x_cm, y_cm) in marks.items():
            _draw_mark(canvas, name, -y_cm * cm, x_cm * cm, yaws)
        canvas.restoreState()
        _draw_caption(
            canvas, f"{campaign.name}: row {row} of {len(bottoms)}, column {column} of {len(lefts)}", page
        )
        canvas.showPage()
    canvas.save()
    write_atomically(path, content.getvalue())
    return sheets


def _tiles(places_cm: list[float], size_cm: float, around_cm: float) -> list[float]:
    """Return where each sheet starts along one axis, so that together they are centred on the marks."""
    count = min(math.ceil((max(places_cm) - min(places_cm) + 2 * around_cm) / size_cm), 1_000)
    first_cm = (max(places_cm) + min(places_cm) - count * size_cm) / 2
    return [first_cm + at * size_cm for at in range(count)]


def _rulers_cm(first: float, length: float) -> range:
    return range(math.ceil(first / 5) * 5, math.ceil(first + length), 5)


def _draw_rulers(canvas: Canvas, left: float, bottom: float, width: float, height: float) -> None:
    """Draw lines every 5 cm, by which to join the sheets and lay the mat."""
    canvas.setLineWidth(0.4)
    canvas.setStrokeGray(0.75)
    for right in _rulers_cm(left, width):
        canvas.line(right * cm, bottom * cm, right * cm, (bottom + height) * cm)
    for up in _rulers_cm(bottom, height):
        canvas.line(left * cm, up * cm, (left + width) * cm, up * cm)


def _label_rulers(canvas: Canvas, left: float, bottom: float, width: float, height: float) -> None:
    """Label the lines in the rig's frame, close along the sheet's edges, where no marker reaches."""
    canvas.setFont("Helvetica", 7)
    canvas.setFillGray(0.4)
    for right in _rulers_cm(left, width):
        canvas.drawString(
            right * cm + 2, bottom * cm + 3, f"y = {-right} cm" if right else "y = 0, centre line"
        )
    canvas.rotate(90)
    for up in _rulers_cm(bottom, height):
        canvas.drawString(up * cm + 2, -left * cm - 8, f"x = {up} cm")
    canvas.rotate(-90)


def _gap_cm(marker: Marker, mark_cm: tuple[float, float]) -> float:
    """Return the distance from a mark's centre to the nearest point of a marker."""
    apart_cm = (abs(100 * own_m - other_cm) for own_m, other_cm in zip(marker.centre_m, mark_cm, strict=True))
    return math.hypot(*(max(each - 50 * MARKER_M, 0) for each in apart_cm))


def _draw_marker(canvas: Canvas, marker: Marker) -> None:
    up, right = (100 * cm * sign * own_m for sign, own_m in zip((1, -1), marker.centre_m, strict=True))
    clear, squares = 100 * cm * CLEAR_M, marker.black_squares()
    canvas.setFillGray(1)
    canvas.rect(right - clear, up - clear, 2 * clear, 2 * clear, stroke=0, fill=1)
    side = 100 * cm * MARKER_M
    step, path = side / len(squares), canvas.beginPath()  # One path, so that no hairline parts the squares.
    for row, column in zip(*squares.nonzero(), strict=True):
        path.rect(right - side / 2 + column * step, up + side / 2 - (row + 1) * step, step, step)
    canvas.setFillGray(0)
    canvas.drawPath(path, stroke=0, fill=1)


def _draw_mark(canvas: Canvas, name: str, right: float, up: float, yaws: dict[str, float | None]) -> None:
    canvas.setLineWidth(1)
    canvas.setStrokeGray(0)
    canvas.setFillGray(0)
    canvas.circle(right, up, _RING_CM * cm)
    canvas.circle(right, up, 1.5, fill=1)
    canvas.setFont("Helvetica-Bold", 10)
    canvas.drawCentredString(right, up - 0.9 * cm, name)
    canvas.setFont("Helvetica", 8)
    for yaw_rad in yaws.values():
        if yaw_rad is not None:
            dx, dy = -math.sin(yaw_rad) * cm, math.cos(yaw_rad) * cm
            canvas.line(right + dx * 1.5, up + dy * 1.5, right + dx * 2.7, up + dy * 2.7)
            canvas.drawCentredString(right + dx * 3.1, up + dy * 3.1 - 3, f"{math.degrees(yaw_rad):g}°")


def _draw_caption(canvas: Canvas, title: str, page: tuple[float, float]) -> None:
    canvas.setFont("Helvetica", 9)
    edge = _MARGIN_CM * cm
    canvas.drawString(edge, page[1] - edge + 6, f"{title}. The arms are below this sheet, facing up it.")
    canvas.setLineWidth(3)
    canvas.line(edge, edge - 12, edge + 10 * cm, edge - 12)
    canvas.drawString(
        edge + 10.3 * cm,
        edge - 15,
        "Print at 100%: this bar must be 10 cm long. Cut along the frames, and join them.",
    )
