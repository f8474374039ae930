"""The widget that plays an episode: its camera pictures and its joint traces, in step."""

import time
from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widget import Widget

from goodtake.episodes.episode import Episode
from goodtake.qa.findings import Finding
from goodtake.review.decisions import Trim
from goodtake.tui.pacing import RedrawLimiter
from goodtake.tui.palette import MUTED, WARN, plain
from goodtake.tui.review.frame_decoder import DecodedFrames, FrameDecoder
from goodtake.tui.review.traces import Lane, Traces
from goodtake.tui.widgets.cameras import CameraStrip

SPEEDS = (0.5, 1.0, 2.0, 4.0)
_TICK_S = 1 / 20
"""The time between two steps of playback, and so the least between two pictures."""
_SHARE_OF_A_CORE = 0.5
"""How much of one core drawing may take. Nothing is being recorded during a review."""
_PICTURE_ROWS_PER_100_COLUMNS = 41
"""The height of a framed 4:3 picture for its width. The traces get the rows that are left."""


class EpisodePlayer(Vertical):
    """Plays, pauses, seeks and zooms one episode. Any widgets `beside` are laid out next to the traces."""

    def __init__(self, *beside: Widget) -> None:
        super().__init__()
        self.cameras, self.traces, self._beside = CameraStrip(), Traces(), beside
        self.episode: Episode | None = None
        self.frames: DecodedFrames | None = None
        """The pictures that are on the screen."""
        self.trim: Trim | None = None
        self.playing, self.speed = False, 1.0
        self._decoder: FrameDecoder | None = None
        self._position = self._ticked_mono_s = 0.0
        self._zoomed = 0
        self._limiter = RedrawLimiter(_SHARE_OF_A_CORE)

    @property
    def row(self) -> int:
        """The episode's row at the play head."""
        return int(self._position)

    def compose(self) -> ComposeResult:
        yield self.cameras
        yield Horizontal(self.traces, *self._beside, id="below")

    def on_mount(self) -> None:
        self.set_interval(_TICK_S, self._tick)

    def on_unmount(self) -> None:
        if self._decoder:
            self._decoder.close()

    def on_traces_sought(self, message: Traces.Sought) -> None:
        self.seek(message.row)

    def load(
        self,
        episode: Episode | None,
        lanes: Sequence[Lane],
        findings: tuple[Finding, ...] = (),
        trim: Trim | None = None,
    ) -> None:
        """Play an episode from its start, with these curves and findings. None empties the player."""
        if self._decoder:
            self._decoder.close()
        self.episode, self.trim, self.frames, self._position = episode, trim, None, 0.0
        self._decoder = FrameDecoder(episode) if episode and episode.rows else None
        self.playing = self._decoder is not None
        self.cameras.set_cameras(self._decoder.cameras if self._decoder else ())
        self.cameras.show({}, {})
        self.zoom(0)
        self.traces.show(episode, lanes, findings)
        self._show_position()

    def toggle(self) -> None:
        """Play or pause. At the end, play from the start."""
        if self.episode and self.row >= self.episode.rows - 1:
            self._position = 0.0
        self.playing = not self.playing
        self._show_position()

    def seek(self, row: float) -> None:
        """Pause at the nearest row that the episode has."""
        if self.episode and self._decoder:
            self.playing, self._position = False, min(max(round(row), 0), self.episode.rows - 1)
            self._decoder.request(self.row)
            self._show_position()

    def change_speed(self, steps: int) -> None:
        """Go this many places up or down SPEEDS."""
        self.speed = SPEEDS[min(max(SPEEDS.index(self.speed) + steps, 0), len(SPEEDS) - 1)]
        self._show_position()

    def zoom(self, steps: int) -> None:
        """Enlarge the next camera, or after the last show all again. With 0 steps, only redo the layout."""
        pictures = self.cameras.pictures.values()
        self._zoomed = (self._zoomed + steps) % (len(pictures) + 1)
        for number, picture in enumerate(pictures, 1):
            picture.display = self._zoomed in (0, number)
        self.set_class(bool(self._zoomed), "-zoomed")
        self.cameras.styles.max_height = (
            "100h" if self._zoomed else f"{_PICTURE_ROWS_PER_100_COLUMNS / max(len(pictures), 1)}w"
        )

    def set_trim(self, trim: Trim | None) -> None:
        """Show the part of the episode that is to be kept. None keeps all."""
        self.trim = trim
        self._show_position()

    def _tick(self) -> None:
        now_s = time.monotonic()
        passed_s, self._ticked_mono_s = now_s - self._ticked_mono_s, now_s
        if not (self.episode and self._decoder and self.screen.is_active):
            return
        if self.playing and self.frames:
            last = self.episode.rows - 1
            self._position = min(self._position + passed_s * self.speed * self.episode.fps, last)
            self.playing = self._position < last
            self._decoder.request(self.row)
        if (
            (frames := self._decoder.frames)
            and frames is not self.frames
            and self._limiter.due(self.cameras.size.area)
        ):
            self.frames = frames
            self.cameras.show(frames.images, frames.problems)
            self._show_position()

    def _show_position(self) -> None:
        if (episode := self.episode) is None:
            self.traces.border_title = self.traces.border_subtitle = None
            return
        self.traces.follow(self.row, self.trim)
        state = f"{'▶ playing' if self.playing else '‖ paused'} {self.speed:g}x"
        self.traces.border_title = Text.assemble(state, (f"  frame {self.row + 1} of {episode.rows}", MUTED))
        step = next(
            (each.text for each in episode.subtasks if each.start_row <= self.row < each.stop_row), ""
        )
        kept = self.trim and Text(f"keep {self.trim.start_s:.2f} to {self.trim.end_s:.2f} s", f"bold {WARN}")
        self.traces.border_subtitle = kept or plain(step, MUTED)
