"""Draws an experiment's picture, from the scores that it left.

python -m benchmarks.policies.plot simulated
"""

import argparse
import json
from pathlib import Path

import numpy as np
from reportlab.graphics import renderSVG
from reportlab.graphics.shapes import Circle, Drawing, Line, Rect, String
from reportlab.lib import colors

from benchmarks.policies.tables import interval, interval_over_seeds

_PICTURES = {
    "simulated": ("policies.svg", "Simulated hand-over: success in held-out cells", interval_over_seeds),
    "pusht": ("pusht.svg", "Push-T, human demonstrations: best coverage", interval),
}
"""Each experiment's file, title and kind of interval."""
_WIDTH, _LEFT, _RIGHT, _ROW = 720, 170, 660, 26
_BLUE = colors.HexColor("#1f6fb2")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=_PICTURES)
    parser.add_argument(
        "--work", type=Path, default=Path("build/policies"), help="as given to the experiment"
    )
    options = parser.parse_args()
    file_name, title, interval_of = _PICTURES[options.experiment]
    arms = json.loads((options.work / f"{options.experiment}.json").read_text())
    y = height = _ROW * (len(arms) + 3)
    drawing = Drawing(_WIDTH, height)
    drawing.add(Rect(0, 0, _WIDTH, height, fillColor=colors.white, strokeColor=None))

    def write(x: float, y: float, text: str, anchor: str = "start", font: str = "Helvetica") -> None:
        drawing.add(String(x, y - 4, text, fontName=font, fontSize=12, textAnchor=anchor))

    def x_of(score: float) -> float:
        return _LEFT + score * (_RIGHT - _LEFT)

    write(12, y := y - _ROW, title, font="Helvetica-Bold")
    bottom = y - _ROW * (len(arms) + 0.5)
    for tick in np.linspace(0, 1, 6):
        drawing.add(Line(x_of(tick), y - _ROW / 2, x_of(tick), bottom, strokeColor=colors.gainsboro))
        write(x_of(tick), bottom - 10, f"{tick:.1f}", "middle")
    for arm, runs in arms.items():
        scores, y = np.array(runs), y - _ROW
        low, high = np.clip(interval_of(scores), 0, 1)
        write(24, y, arm)
        drawing.add(Line(x_of(low), y, x_of(high), y, strokeColor=_BLUE, strokeWidth=3))
        drawing.add(Circle(x_of(scores.mean()), y, 5, fillColor=_BLUE, strokeColor=None))
        for mean in scores.mean(axis=1):
            drawing.add(Line(x_of(mean), y - 8, x_of(mean), y + 8, strokeWidth=0.8))
        write(_RIGHT + 14, y, f"{scores.mean():.2f}")
    svg = renderSVG.drawToString(drawing).replace(
        "font-family: Helvetica-Bold", "font-weight: bold; font-family: Helvetica"
    )
    Path("docs/images", file_name).write_text(svg)


if __name__ == "__main__":
    main()
