"""The one pipeline of edits through which `convert` and `export` send every episode.

The order is fixed: cameras, signals, repairs and trims, rate, labels, actions, units, names, picture size.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goodtake.base.errors import DamagedError
from goodtake.datasets import edits
from goodtake.datasets.formats.reader import Conventions
from goodtake.datasets.resampling import resampling_note
from goodtake.datasets.reshaping.actions import with_actions
from goodtake.datasets.reshaping.changes import Change, ChangeKind
from goodtake.datasets.reshaping.joint_values import SourceJoints
from goodtake.datasets.reshaping.options import Reshaping
from goodtake.datasets.reshaping.renaming import renamed
from goodtake.datasets.reshaping.repairs import Repairs, with_final_marks, with_pictures_moved
from goodtake.datasets.reshaping.signals import with_signals
from goodtake.datasets.reshaping.units import in_units
from goodtake.episodes.episode import Column, Episode
from goodtake.episodes.joint_signals import JointSignals
from goodtake.episodes.trim import Trim
from goodtake.episodes.video_files import one_picture_a_row

_SOURCE_ROW = "qa.source_row"


@dataclass(frozen=True)
class EpisodePlan:
    """What was decided for one episode before it is edited. Picklable."""

    trim: Trim | None = None
    """A trim that was asked for. It stands in place of the repair of idle ends."""
    repairs: Repairs = field(default_factory=Repairs)
    sizes: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """The width and height to give cameras, by their new names, unless `--resize` gives one for all."""
    reading: SourceJoints | None = None
    """What its source's joints mean. Signals, units and actions need it."""


@dataclass(frozen=True)
class ReshapedEpisode:
    """An edited episode, where each of its rows came from, and what was repaired."""

    episode: Episode
    kept_rows: range
    """The source's rows that trims and repairs kept, before the rate was lowered."""
    source_rows: NDArray[np.int64]
    """Which row of the source each row is."""
    picture_rows: Mapping[str, NDArray[np.int64]]
    """By a camera's name in the source, which of the source's rows each picture belonged to."""
    changes: tuple[Change, ...]
    not_repaired: tuple[Change, ...]
    note: str | None
    """What lowering the rate did to the actions, if it did more than pick rows."""

    def repairs_json(self) -> dict[str, Any]:
        return {
            "changes": [asdict(each) for each in self.changes],
            "not_repaired": [asdict(each) for each in self.not_repaired],
        }


def reshaped(
    source: Episode,
    options: Reshaping,
    plan: EpisodePlan,
    add_labels: Callable[[Episode], Episode] | None = None,
) -> ReshapedEpisode:
    """Make every edit to one episode, without decoding a picture.

    `add_labels` sees the rows that will be written, while the joints still have their own names and units.
    Raises RefusedError for an edit that cannot be made, and DamagedError for a video that lacks frames.
    """
    whole = with_chosen_cameras(source, options)
    repairs, kept = plan.repairs.for_cameras(whole, source), kept_rows(source, options, plan)
    sound = repairs.sound_rows(source)
    changes = [*repairs.changes(source), *_idle_changes(plan, sound, kept)]
    if whole.capture is None and (len(kept) < whole.rows or options.fps or repairs.fps):
        # A short video may be a slow camera's, and picking rows would hide that from the writer.
        cameras = {name: one_picture_a_row(video, whole.time_s) for name, video in whole.cameras.items()}
        whole = replace(whole, cameras=cameras)
    whole = replace(whole, fps=repairs.fps or whole.fps)

    episode = replace(whole, columns={**whole.columns, _SOURCE_ROW: Column(np.arange(whole.rows))})
    episode = _sound_with_signals(with_pictures_moved(episode, repairs), sound, options, plan.reading)
    episode = edits.trim(episode, kept.start - sound.start, kept.stop - sound.start)
    if options.repair and kept.stop < _rows_within(source, plan.trim).stop == source.rows:
        episode, moved = with_final_marks(episode, whole)
        changes += moved
    note = None
    if options.fps is not None and options.fps != whole.fps:
        signals = JointSignals(edits.trim(whole, sound.start, sound.stop))
        episode, note = edits.at_rate(episode, options.fps, signals), resampling_note(signals)
    columns = dict(episode.columns)
    rows = columns.pop(_SOURCE_ROW).values
    episode = replace(episode, columns=columns)

    episode = add_labels(episode) if add_labels else episode
    episode = with_new_names(_with_new_values(episode, options, plan.reading), options)
    sizes = dict.fromkeys(episode.cameras, options.resize) if options.resize else plan.sizes
    pictures = {name: repairs.picture_rows(name, rows) for name in whole.cameras}
    return ReshapedEpisode(
        edits.at_size(episode, sizes), kept, rows, pictures, tuple(changes), repairs.not_repaired, note
    )


def kept_rows(source: Episode, options: Reshaping, plan: EpisodePlan) -> range:
    """Return the rows of an episode that its trim and its repairs keep."""
    sound = plan.repairs.for_cameras(with_chosen_cameras(source, options), source).sound_rows(source)
    wanted = _rows_within(source, plan.trim or plan.repairs.without_idle_ends)
    if not (kept := range(max(sound.start, wanted.start), min(sound.stop, wanted.stop))):
        raise DamagedError("Its trim and its repairs leave it no row.")
    return kept


def with_new_names(episode: Episode, options: Reshaping) -> Episode:
    """Rename an episode's cameras, columns, joints and robot type."""
    if not options.rename:
        return episode
    robot_type = episode.robot_type and options.rename.get(episode.robot_type, episode.robot_type)
    return replace(renamed(episode, options.rename), robot_type=robot_type)


def reshaped_conventions(conventions: Conventions, options: Reshaping) -> Conventions:
    """Keep only the slices of GR00T's groups of actions if their form changes. Poses have other slices."""
    groups = conventions.modality.get("action")
    if not options.actions or not isinstance(groups, dict):
        return conventions
    slices = {
        name: {key: group[key] for key in ("start", "end", "original_key") if key in group}
        for name, group in groups.items()
        if isinstance(group, dict) and options.actions != "pose"
    }
    return replace(conventions, modality={**conventions.modality, "action": slices})


def with_chosen_cameras(episode: Episode, options: Reshaping) -> Episode:
    """Keep the cameras that `--cameras` names, whether by their new names or their old ones."""
    if options.cameras is None:
        return episode
    by_new_name = {options.rename.get(name, name): name for name in episode.cameras}
    names = [
        by_new_name.get(name) or by_new_name.get(options.rename.get(name, name), name)
        for name in options.cameras
    ]
    return edits.with_cameras(episode, names)


def _sound_with_signals(
    whole: Episode, sound: range, options: Reshaping, reading: SourceJoints | None
) -> Episode:
    """Cut an episode to its sound rows, and add the signals of `--with`.

    A recording's signals come from its logs, which a trim drops. An import's come from its rows, where a
    stray one would spoil its neighbour's velocity.
    """
    if reading and whole.capture:
        return edits.trim(with_signals(whole, options.extras, reading), sound.start, sound.stop)
    episode = edits.trim(whole, sound.start, sound.stop)
    return with_signals(episode, options.extras, reading) if reading else episode


def _with_new_values(episode: Episode, options: Reshaping, reading: SourceJoints | None) -> Episode:
    assert reading or not options.edits_joints, "the plan needs the source's reading"
    if reading and options.actions:
        episode = with_actions(episode, options.actions, reading)
    return in_units(episode, options.units, reading) if reading and options.units else episode


def _rows_within(episode: Episode, trim: Trim | None) -> range:
    if trim is None:
        return range(episode.rows)
    start = min(round(trim.start_s * episode.fps), episode.rows - 1)
    return range(start, max(start + 1, min(round(trim.end_s * episode.fps), episode.rows)))


def _idle_changes(plan: EpisodePlan, sound: range, kept: range) -> list[Change]:
    """Describe the idle rows that were cut, beyond those that other repairs cut."""
    cuts = {"start": kept.start - sound.start, "end": sound.stop - kept.stop}
    return [
        Change(ChangeKind.IDLE_ENDS, f"{rows} idle rows were cut from the {end}.", amount=rows)
        for end, rows in cuts.items()
        if rows and plan.trim is None
    ]
