"""Draws a terminal's contents as a PNG or a GIF. Like a terminal, it draws blocks, dots and frames itself."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from rich.segment import Segment
from rich.style import Style

from goodtake.tui.palette import BACKGROUND, TEXT

WIDE, TALL, MARGIN = 10, 20, 12
_GIF_COLOURS = 96
_FONTS = {bold: ImageFont.truetype(f"DejaVuSansMono{'-Bold' * bold}.ttf", 16) for bold in (False, True)}
# Left, top, right and bottom, in eighths of a character.
_BLOCKS = {
    **{glyph: (0, 8 - eighths, 8, 8) for eighths, glyph in enumerate("▁▂▃▄▅▆▇█", 1)},
    **{glyph: (0, 0, eighths, 8) for eighths, glyph in enumerate("▏▎▍▌▋▊▉", 1)},
    **{"▀": (0, 0, 8, 4), "▐": (4, 0, 8, 8), "▘": (0, 0, 4, 4), "▝": (4, 0, 8, 4)},
    **{"▖": (0, 4, 4, 8), "▗": (4, 4, 8, 8), "━": (0, 3.6, 8, 4.8), "─": (0, 4, 8, 4.4), "│": (4, 0, 4.8, 8)},
}
_CORNERS = {"╭": (1, 1), "╮": (-1, 1), "╰": (1, -1), "╯": (-1, -1)}
_DOTS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3))


type Lines = Iterable[Iterable[Segment]]


def save_png(lines: Lines, columns: int, rows: int, path: Path) -> None:
    _with_palette(_picture(lines, columns, rows), 256).save(path, optimize=True)


def save_gif(frames: Sequence[tuple[Lines, float]], columns: int, rows: int, path: Path) -> None:
    """Write a looping film, given each frame's lines and its length in seconds.

    All frames share one palette, so that what does not change is stored once.
    """
    pictures = [_picture(lines, columns, rows) for lines, _ in frames]
    samples = [*pictures[:: max(len(pictures) // 6, 1)], pictures[-1]]
    palette = _with_palette(Image.fromarray(np.concatenate(samples)), _GIF_COLOURS)
    first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in pictures)
    lengths_ms = [round(1000 * length_s) for _, length_s in frames]
    first.save(path, save_all=True, append_images=rest, duration=lengths_ms, loop=0, optimize=True)


def _with_palette(image: Image.Image, colours: int) -> Image.Image:
    return image.quantize(colours, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE)


def _picture(lines: Lines, columns: int, rows: int) -> Image.Image:
    image = Image.new("RGB", (columns * WIDE + 2 * MARGIN, rows * TALL + 2 * MARGIN), BACKGROUND)
    draw = ImageDraw.Draw(image)
    for row, line in enumerate(lines):
        glyphs = ((glyph, segment.style or Style()) for segment in line for glyph in segment.text)
        for column, (glyph, style) in enumerate(glyphs):
            _draw(draw, MARGIN + column * WIDE, MARGIN + row * TALL, glyph, style)
    return image


def _draw(draw: ImageDraw.ImageDraw, x: int, y: int, glyph: str, style: Style) -> None:
    ink, paper = (
        default if colour is None or colour.is_default else colour.get_truecolor().hex
        for colour, default in ((style.color, TEXT), (style.bgcolor, BACKGROUND))
    )
    if style.reverse:
        ink, paper = paper, ink
    draw.rectangle((x, y, x + WIDE - 1, y + TALL - 1), paper)
    if glyph in _BLOCKS:
        left, top, right, bottom = (
            round(at * side / 8) for at, side in zip(_BLOCKS[glyph], (WIDE, TALL) * 2, strict=True)
        )
        draw.rectangle((x + left, y + top, x + right - 1, y + bottom - 1), ink)
    elif glyph in _CORNERS:
        (across, down), mid_x, mid_y = _CORNERS[glyph], x + WIDE // 2, y + TALL // 2
        edge_x, edge_y = x + (WIDE - 1) * (across > 0), y + (TALL - 1) * (down > 0)
        curve = ((4, 0), (2, 1), (1, 2), (0, 4))
        draw.line(
            [(edge_x, mid_y), *((mid_x + across * a, mid_y + down * d) for a, d in curve), (mid_x, edge_y)],
            ink,
        )
    elif 0 <= (bits := ord(glyph) - 0x2800) < 256:
        for bit, (column, row) in enumerate(_DOTS):
            if bits >> bit & 1:
                draw.rectangle(
                    (x + 1 + 5 * column, y + 1 + 5 * row, x + 3 + 5 * column, y + 3 + 5 * row), ink
                )
    else:
        draw.text((x, y), glyph, ink, _FONTS[bool(style.bold)])
