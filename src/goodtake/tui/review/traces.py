"""The review screen's plot of an episode's joints, on one time axis with its findings, its trim and the
playhead.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.widget import Widget

from goodtake.base.error_messages import error_message
from goodtake.base.errors import GoodtakeError
from goodtake.catalog.settings import SETTINGS
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import Episode
from goodtake.episodes.joint_corrections import NO_CORRECTIONS, JointCorrections
from goodtake.episodes.joint_signals import JointSignals
from goodtake.qa.findings import Finding, Verdict
from goodtake.qa.joint_settings import read_corrections
from goodtake.qa.report.joints import plotting_order, row_at
from goodtake.review.decisions import Trim
from goodtake.tui.palette import ACCENT, GOOD, LINE, MUTED, TEXT, VIOLET, WARN, colour_of, plain
from goodtake.tui.widgets.mosaic import braille
from goodtake.tui.widgets.panel import clipped, lines

_LABEL_COLUMNS = 15
_COLOURS = (ACCENT, VIOLET, GOOD, WARN)

type Lane = tuple[str, NDArray[np.float64]]


def lanes_of(episode: Episode, corrections: JointCorrections = NO_CORRECTIONS) -> list[Lane]:
    """Return the named curves to plot: the overall speed, which shows pauses and jerks, then grippers, then
    joints.
    """
    if (motion := JointSignals(episode, corrections).motion) is None or len(motion.raw) < 2:
        return []
    values = np.where(np.isfinite(motion.raw), motion.raw, np.nan)
    speed = np.linalg.norm(np.gradient(values[:, motion.kept][:, ~motion.is_gripper], axis=0), axis=1)
    return [("speed", speed), *((motion.dimensions[at].name, values[:, at]) for at in plotting_order(motion))]


def campaign_lanes(
    episode: Episode, workspace: Workspace, campaign: str, warn: Callable[[str], None]
) -> list[Lane]:
    """Return the curves to plot, as the campaign's `[joints]` settings read them.

    If those settings do not fit the episode, warn and plot it without them.
    """
    try:
        return lanes_of(episode, read_corrections(workspace.root / SETTINGS, campaign))
    except GoodtakeError as error:
        warn(error_message(error))
        return lanes_of(episode)


def plot(values: NDArray[np.float64], columns: int, rows: int) -> list[str]:
    """Draw one curve as lines of braille characters.

    Each column of dots spans its samples' whole range, so that a spike of one frame still shows.
    """
    dots = np.zeros((rows * 4, columns * 2), bool)
    if np.isfinite(values).any():
        least, most = np.nanmin(values), np.nanmax(values)
        height = (most - values) / (most - least) if most > least else values * 0 + 0.5
        levels = np.round(height * (len(dots) - 1))
        starts = np.arange(columns * 2) * len(values) // (columns * 2)
        before = levels[np.maximum(starts - 1, 0)]
        top = np.fmin(np.fmin.reduceat(levels, starts), before)
        bottom = np.fmax(np.fmax.reduceat(levels, starts), before)
        level = np.arange(len(dots))[:, None]
        dots = (top <= level) & (level <= bottom)
    return braille(dots)


class Traces(Widget):
    """A widget that plots an episode's joints under a timeline. A click seeks to that moment."""

    class Sought(Message):
        """Posted when the user clicks on the plot, with the row at that place."""

        def __init__(self, row: int) -> None:
            super().__init__()
            self.row = row

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self._episode: Episode | None = None
        self._lanes: Sequence[Lane] = ()
        self._findings: Sequence[Finding] = ()
        self._trim: Trim | None = None
        self._first_lane = self._row = 0
        self._plots: dict[Size, list[Text]] = {}
        """The drawn curves, cached for the present size, since the playhead moves far more often."""

    def show(self, episode: Episode | None, lanes: Sequence[Lane], findings: Sequence[Finding]) -> None:
        """Plot an episode's curves with its findings marked, or nothing if it is None."""
        self._episode, self._lanes, self._findings = episode, lanes, findings
        self.turn(0)

    def follow(self, row: int, trim: Trim | None) -> None:
        """Move the playhead to a row, and show the present trim."""
        self._row, self._trim = row, trim
        self.refresh()

    def turn(self, pages: int) -> None:
        """Page forwards or backwards through the joints, returning to the first after the last."""
        first = self._first_lane + pages * self._layout_of_lanes()[0]
        self._first_lane, self._plots = max(first, 0) if first < len(self._lanes) else 0, {}
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        if self._episode and (offset := event.get_content_offset(self)):
            share = (offset.x - _LABEL_COLUMNS) / max(self._columns() - 1, 1)
            self.post_message(self.Sought(round(share * (self._episode.rows - 1))))

    def render(self) -> Text:
        if (episode := self._episode) is None or not episode.rows or self._columns() < 2:
            return Text()
        if self.size not in self._plots:
            self._plots = {self.size: self._plotted()}
        rows = [self._timeline(episode), *(row.copy() for row in self._plots[self.size])]
        at = _LABEL_COLUMNS + self._column(episode, self._row)
        for row in rows:
            if self._trim:
                start, end = (
                    self._column(episode, time_s * episode.fps) for time_s in vars(self._trim).values()
                )
                row.stylize(LINE, _LABEL_COLUMNS, _LABEL_COLUMNS + start)
                row.stylize(LINE, _LABEL_COLUMNS + end + 1)
        heads = ["●", *("│" if row.plain[at] == " " else row.plain[at] for row in rows[1:])]
        return lines(
            *(
                row[:at] + Text(head, f"bold {TEXT}") + row[at + 1 :]
                for row, head in zip(rows, heads, strict=True)
            )
        )

    def _timeline(self, episode: Episode) -> Text:
        marks = [("━", MUTED)] * self._columns()
        for subtask in episode.subtasks[1:]:
            marks[self._column(episode, subtask.start_row)] = ("┿", MUTED)
        for finding in self._findings:
            if finding.start_s is not None and finding.verdict is not Verdict.PASS:
                ends_s = (finding.start_s, finding.end_s or finding.start_s)
                start, end = (self._column(episode, row_at(episode, time_s)) for time_s in ends_s)
                for column in range(start, end + 1):
                    marks[column] = ("▆", colour_of(finding.verdict))
        if self._trim:
            start, end = (self._column(episode, time_s * episode.fps) for time_s in vars(self._trim).values())
            marks = [mark if start <= column <= end else ("┄", LINE) for column, mark in enumerate(marks)]
            marks[start], marks[end] = ("[", f"bold {WARN}"), ("]", f"bold {WARN}")
        clock = f"{self._row / episode.fps:.2f} s"
        return Text.assemble((f"{clock:{_LABEL_COLUMNS}}", "bold"), *marks)

    def _plotted(self) -> list[Text]:
        count, rows = self._layout_of_lanes()
        shown, plots = self._lanes[self._first_lane : self._first_lane + count], []
        for number, (name, values) in enumerate(shown):
            for row, line in enumerate(plot(values, self._columns(), rows)):
                label = clipped(name if row == (rows - 1) // 2 else "", _LABEL_COLUMNS - 1, MUTED)
                plots.append(label + plain(" " * (_LABEL_COLUMNS - len(label))))
                plots[-1].append(line, _COLOURS[number % len(_COLOURS)])
        return plots

    def _layout_of_lanes(self) -> tuple[int, int]:
        """Return how many curves fit, and how many text rows each gets."""
        room = max(self.size.height - 1, 1)
        rows = 3 if room >= 12 else 2 if room >= 6 else 1  # Taller lanes, once three or four of them fit.
        return room // rows, rows

    def _columns(self) -> int:
        return self.size.width - _LABEL_COLUMNS

    def _column(self, episode: Episode, row: float) -> int:
        return round(min(max(row / max(episode.rows - 1, 1), 0), 1) * (self._columns() - 1))
