"""The repairs that one episode needs, and the edits that make them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from goodtake.datasets import edits
from goodtake.datasets.reshaping.changes import Change, ChangeKind
from goodtake.episodes.episode import Episode
from goodtake.episodes.trim import Trim
from goodtake.qa.findings import Finding

_FINAL_MARKS = ("next.done", "next.success", "next.reward")
"""LeRobot's columns that say on an episode's last row how it ended."""
_DEPTH_SUFFIXES = ("_depth", ".depth")
"""A depth stream of a colour camera's name and one of these is the same device's, and is moved with it."""


@dataclass(frozen=True)
class Repairs:
    """What gate 1 measured surely enough to undo in one episode. Times are at its declared rate."""

    fps: float | None = None
    """The true rate, if the declared one is wrong."""
    late_frames: Mapping[str, int] = field(default_factory=dict)
    """By camera, how many frames its video is behind the joints. It is negative if the video is ahead."""
    stray_ends: tuple[Finding, ...] = ()
    """Gate 1's findings of first or last rows or frames that belong to another moment."""
    without_idle_ends: Trim | None = None
    not_repaired: tuple[Change, ...] = ()
    """The faults of these kinds that were seen, but not measured surely enough."""

    def for_cameras(self, kept: Episode, whole: Episode) -> "Repairs":
        """Return the repairs that are still needed once some of the cameras of `whole` are left out."""
        dropped = whole.cameras.keys() - kept.cameras.keys()
        late = {
            name + suffix: frames
            for name, frames in self.late_frames.items()
            for suffix in ("", *_DEPTH_SUFFIXES)
            if name + suffix in kept.cameras and (not suffix or kept.cameras[name + suffix].is_depth)
        }
        return replace(
            self,
            late_frames=late,
            stray_ends=tuple(each for each in self.stray_ends if each.stream not in dropped),
            not_repaired=tuple(each for each in self.not_repaired if each.stream not in dropped),
        )

    def sound_rows(self, episode: Episode) -> range:
        """Return the rows that are not stray, and that have a picture of their own from every camera."""
        spans = [range(-late, episode.rows - late) for late in (0, *self.late_frames.values())]
        for finding in self.stray_ends:
            stray, late = _stray_rows(finding, episode), self.late_frames.get(finding.stream or "", 0)
            spans.append(range(stray.start - late) if stray.start else range(stray.stop - late, episode.rows))
        return range(max(span.start for span in spans), min(span.stop for span in spans))

    def picture_rows(self, camera: str, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the source rows whose pictures these source rows are given."""
        return rows + self.late_frames.get(camera, 0)

    def changes(self, episode: Episode) -> Iterator[Change]:
        """Describe the repairs to an episode's rate, offsets and stray ends."""
        if self.fps:
            said = f"It declared {episode.fps:g} Hz, and now declares the measured {self.fps:g} Hz."
            yield Change(ChangeKind.FRAME_RATE, said, amount=self.fps)
        for camera, late in self.late_frames.items():
            said = (
                f"Camera {camera} was {abs(late)} frames {'behind' if late > 0 else 'ahead of'} the joints. "
                f"Its pictures were moved, which leaves the {'last' if late > 0 else 'first'} {abs(late)} "
                "rows without one, so those were cut."
            )
            yield Change(ChangeKind.VIDEO_OFFSET, said, camera, late)
        for finding in self.stray_ends:
            stray = _stray_rows(finding, episode)
            which = (
                f"{'last' if stray.start else 'first'} {f'{len(stray)} rows' if len(stray) > 1 else 'row'}"
            )
            said = f"Cut the {which}, in which {finding.stream} did not fit the rest."
            yield Change(ChangeKind.STRAY_ROWS, said, finding.stream, len(stray))


def with_pictures_moved(episode: Episode, repairs: Repairs) -> Episode:
    """Give each row the picture that shows it. Rows outside `sound_rows` repeat one, and must be cut."""
    rows = np.arange(episode.rows)
    moved = {
        name: edits.picked(episode.cameras[name], repairs.picture_rows(name, rows).clip(0, rows[-1]))
        for name in repairs.late_frames
    }
    return replace(episode, cameras={**episode.cameras, **moved})


def with_final_marks(cut: Episode, whole: Episode) -> tuple[Episode, list[Change]]:
    """Put on the new last row the marks of the ending, such as `next.done`, that were all cut off."""
    columns, changes = dict(cut.columns), []
    for key in _FINAL_MARKS:
        if key not in columns or columns[key].values.dtype.kind not in "biuf":
            continue
        if whole.columns[key].values[-1].any() and not columns[key].values.any():
            values = np.concatenate([columns[key].values[:-1], whole.columns[key].values[-1:]])
            columns[key] = replace(columns[key], values=values)
            said = f"The last row was cut, so the new last row has its {key}."
            changes.append(Change(ChangeKind.FINAL_MARKS, said, key))
    return replace(cut, columns=columns), changes


def _stray_rows(finding: Finding, episode: Episode) -> range:
    return range(round((finding.start_s or 0) * episode.fps), round((finding.end_s or 0) * episode.fps))
