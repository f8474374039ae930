"""Interprets an episode's joints, in one place for the checks, the classifier, the edits and the plots.

It says what each dimension of the state and the actions measures, which are grippers, on which side and in
which unit, and what kind of command the actions are. It asks a person's corrections first, then the robot's
model (the embodiment), the dataset's metadata, the names and the numbers. Each answer names its evidence.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from goodtake.episodes.action_kinds import ActionKinds, read_action_kinds
from goodtake.episodes.action_matching import Pair, match_dimensions
from goodtake.episodes.action_pairing import ActionKind, ActionPairing, ArmComparison
from goodtake.episodes.episode import ACTION, STATE, Column, Episode
from goodtake.episodes.joint_corrections import NO_CORRECTIONS, Described, JointCorrections
from goodtake.episodes.joint_description import describe_joints
from goodtake.episodes.joint_names import ReadFrom
from goodtake.episodes.joint_robot import RecognisedRobot
from goodtake.episodes.joint_track import JointTrack
from goodtake.robots.kinematics import Floats

VERSION = "5"
"""Raise this when some episode would be read differently. Workspaces then measure again what depends on
it."""


class JointSignals:
    """The state and the actions of one episode, and what their dimensions mean.

    Everything is worked out when first asked for. That raises CorrectionError if a correction does not fit.
    """

    def __init__(self, episode: Episode, corrections: JointCorrections = NO_CORRECTIONS) -> None:
        self._episode, self._corrections = episode, corrections

    @property
    def robot(self) -> RecognisedRobot | None:
        """The episode's robot, or None if it is unknown. Many are known that have no `Episode.embodiment`."""
        return self._description[1]

    @cached_property
    def tracks(self) -> dict[str, JointTrack]:
        """The state and then the actions by column key, leaving out any that is absent or holds no
        numbers."""
        if self.kinds is None or not self.kinds.of_arm.is_rate:
            return self._tracks
        action, state = self._tracks[ACTION], self._tracks.get(STATE)
        arm = [
            pair.action
            for pair in self.pairs
            if state and pair.read_from is not ReadFrom.ORDER and not state.is_gripper[pair.state]
        ]
        # A gripper's strokes show in its opening. In its velocity, each would look like a spike.
        factors = {ActionKind.CHANGES: 1.0, ActionKind.VELOCITIES: 1 / action.fps}
        of_grippers = {
            at: factors[kind]
            for at in np.flatnonzero(action.is_gripper).tolist()
            if at not in arm and (kind := self.action_kinds[action.kept[at]]) in factors
        }
        return self._tracks | {ACTION: action.with_gripper_rates_added_up(of_grippers, arm)}

    @property
    def motion(self) -> JointTrack | None:
        """The best record of how the robot moved: the state, or the actions if there is no state."""
        return next(iter(self.tracks.values()), None)

    @cached_property
    def pairs(self) -> list[Pair]:
        """Which action drives which dimension of the state, and on what evidence; empty without both."""
        tracks, stated = self._separate_tracks, self._corrections.paired(self._description[0])
        return match_dimensions(tracks[STATE], tracks[ACTION], stated) if len(tracks) == 2 else []

    @cached_property
    def pairing(self) -> ActionPairing | None:
        """How the actions relate to the state; None unless the episode has both."""
        if self._comparison is None or self.kinds is None:
            return None
        kind, read_from = self.kinds.of_arm, self.kinds.read_from
        in_state_units = kind is ActionKind.TARGETS and (
            read_from in (ReadFrom.SETTINGS, ReadFrom.EMBODIMENT) or self._comparison.follows_values
        )
        is_declared = all(pair.read_from is not ReadFrom.ORDER for pair in self.pairs)
        return ActionPairing(
            np.array([pair.state for pair in self.pairs]),
            np.array([pair.action for pair in self.pairs]),
            kind,
            self._comparison.lag_rows(kind, is_certain=in_state_units or (kind.is_rate and is_declared)),
            read_from,
            in_state_units,
        )

    @property
    def actions_are_targets(self) -> bool:
        """True if the actions are positions for the state to reach, in the state's own units."""
        return self.pairing is not None and self.pairing.in_state_units

    @cached_property
    def targets(self) -> Floats | None:
        """The target of each dimension of the state's `raw`, or NaN. None unless `actions_are_targets`."""
        if self.pairing is None or not self.pairing.in_state_units:
            return None
        state, action = self.tracks[STATE], self.tracks[ACTION]
        targets = np.full((len(action.raw), state.raw.shape[1]), np.nan)
        targets[:, np.take(state.kept, self.pairing.state)] = action.raw[
            :, np.take(action.kept, self.pairing.action)
        ]
        return targets

    @cached_property
    def kinds(self) -> ActionKinds | None:
        """The one judgement of what the actions are; None if there are no actions."""
        if ACTION not in self._tracks:
            return None
        return read_action_kinds(self._tracks[ACTION], self._comparison, self._corrections.actions)

    @property
    def action_kinds(self) -> list[ActionKind]:
        """What each dimension of the actions tells the robot; empty if there are no actions."""
        return self.kinds.by_dimension if self.kinds else []

    @property
    def action_kind(self) -> ActionKind:
        """What the actions tell the arm: the most common of `action_kinds`, leaving out grippers."""
        return self.kinds.of_arm if self.kinds else ActionKind.UNKNOWN

    def kinds_in(self, key: str) -> list[ActionKind]:
        """Return `action_kinds` for any column of actions, such as `action.base`.

        A dimension whose values equal one of the column `action` gets the same kind. The others go by their
        names, with the key as a prefix.
        """
        if key == ACTION:
            return self.action_kinds
        column = self._episode.columns[key]
        values = column.values.reshape(len(column.values), -1)
        names = tuple(f"{key}.{name}" for name in column.names or range(values.shape[1]))
        kinds = JointSignals(replace(self._episode, columns={ACTION: Column(values, names)})).action_kinds
        for main, kind in enumerate(self.action_kinds):
            for at in np.flatnonzero((values == self.tracks[ACTION].raw[:, [main]]).all(axis=0)):
                kinds[at] = kind
        return kinds

    @cached_property
    def _values(self) -> dict[str, Floats]:
        columns = {key: self._episode.columns.get(key) for key in (STATE, ACTION)}
        return {
            key: column.values.reshape(len(column.values), -1).astype(float)
            for key, column in columns.items()
            if column is not None and column.values.dtype.kind in "fiub" and column.values.size
        }

    @cached_property
    def _description(self) -> tuple[Described, RecognisedRobot | None]:
        return describe_joints(self._episode, self._values, self._corrections)

    @cached_property
    def _separate_tracks(self) -> dict[str, JointTrack]:
        """The tracks as each column alone shows them."""
        return {
            key: JointTrack(self._values[key], dimensions, self._episode.fps, is_command=key == ACTION)
            for key, dimensions in self._description[0].items()
        }

    @cached_property
    def _tracks(self) -> dict[str, JointTrack]:
        """The tracks, in which a gripper that either column shows is a gripper in both."""
        if not self.pairs:
            return self._separate_tracks
        state, action = self._separate_tracks.values()
        alike = state.width == action.width
        sure = {
            pair.state: pair.action for pair in self.pairs if alike or pair.read_from is not ReadFrom.ORDER
        }
        if not any(each.is_finger for each in state.dimensions):
            state = _with_grippers_of(action, state, {command: joint for joint, command in sure.items()})
        return {STATE: state, ACTION: _with_grippers_of(state, action, sure)}

    @cached_property
    def _comparison(self) -> ArmComparison | None:
        return ArmComparison(self._tracks[STATE], self._tracks[ACTION], self.pairs) if self.pairs else None


def _with_grippers_of(source: JointTrack, track: JointTrack, partners: dict[int, int]) -> JointTrack:
    """Return `track` with the partners of the source's grippers marked as grippers too.

    A lone gripper that is only guessed is not passed on, since it may be an arm's joint that is stuck.
    """
    changed = {}
    for theirs, own in partners.items():
        known, dimension = source.dimensions[source.kept[theirs]], track.described[track.kept[own]]
        is_sure = known.is_finger or known.read_from is not ReadFrom.NUMBERS
        overrules = known.read_from is ReadFrom.SETTINGS or not track.layout_is_known
        if known.is_gripper and is_sure and overrules and not dimension.is_gripper:
            changed[own] = replace(
                dimension, is_gripper=True, is_finger=known.is_finger, read_from=known.read_from
            )
    return track.with_dimensions(changed) if changed else track
