"""Lists every gate 1 check in the order of its findings, and lets a plugin add more."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

from goodtake.base.errors import GoodtakeError
from goodtake.episodes.episode import Episode
from goodtake.qa.checks.check import WHOLE_EPISODE, Check
from goodtake.qa.checks.plugin_version import plugin_version
from goodtake.qa.checks.signals import NotRunError, Signals
from goodtake.qa.findings import Finding, Verdict

UNREADABLE = "unreadable"
"""The check name of the finding on an episode that could not be opened or measured at all."""

_BUILT_IN_NAMES = (
    "integrity:NOT_A_NUMBER",
    "integrity:MISSING_STREAM",
    "integrity:UNDECODABLE_VIDEO",
    "integrity:FRAME_COUNT",
    "recording:RIG_EVENT",
    "frozen_state:FROZEN_STATE",
    "timestamps:TIMESTAMP_GAP",
    "timestamps:FRAME_RATE",
    "timestamps:REPEATED_ROWS",
    "stray_ends:STRAY_ROW",
    "angle_wrap:ANGLE_WRAP",
    "glitches:SPIKE",
    "glitches:JUMP",
    "value_range:VALUE_RANGE",
    "joint_meaning:JOINT_MEANING",
    "gripper_direction:GRIPPER_INVERTED",
    "action_columns:ACTION_MISMATCH",
    "action_columns:COPIED_ACTIONS",
    "start_pose:START_POSE",
    "shaking:TREMOR",
    "speed:VELOCITY",
    "speed:ACCELERATION",
    "position_limits:JOINT_LIMITS",
    "position_limits:WORKSPACE_BOUNDS",
    "position_limits:ARM_CLEARANCE",
    "contact:COLLISION",
    "contact:EXCESS_FORCE",
    "following:FOLLOWER_LAG",
    "following:TRACKING_ERROR",
    "shaking:GRIPPER_CHATTER",
    "duration:IDLE",
    "duration:EPISODE_LENGTH",
    "exposure:BLACK_VIDEO",
    "exposure:BLOWN_OUT_VIDEO",
    "image_detail:BLURRED_VIDEO",
    "image_detail:NOISY_VIDEO",
    "frozen_video:FROZEN_VIDEO",
    "picture_leaps:TORN_FRAMES",
    "picture_leaps:VIDEO_LEAP",
    "stray_ends:STRAY_FRAME",
    "dropped_frames:DROPPED_FRAMES",
    "recording:CAMERA_SKEW",
    "camera_swapped:CAMERA_SWAPPED",
    "camera_moved:CAMERA_MOVED",
    "camera_framing:CAMERA_FRAMING",
    "camera_framing:CAMERA_COVERED",
    "camera_colour:CAMERA_COLOUR",
    "picture_leaps:SCENE_DISTURBED",
    "scene_mismatch:SCENE_MISMATCH",
    "scene_reset:SCENE_NOT_RESET",
    "video_offset:VIDEO_OFFSET",
    "duplicates:DUPLICATE",
    "integrity:EMPTY_TASK",
    "duration:IDLE_ENDS",
    "stored_outcome:STORED_OUTCOME",
)
"""The built-in checks, each as a module of this package and a name in it. A new check is one line here."""

BUILT_IN: tuple[Check[Any], ...] = tuple(
    resolve_name(f"goodtake.qa.checks.{name}") for name in _BUILT_IN_NAMES
)
_FIRST_RELEASE = """
acceleration arm_clearance black_video blown_out_video blurred_video camera_moved camera_skew camera_swapped
dropped_frames duplicate empty_task episode_length follower_lag frame_count frame_rate frozen_state
frozen_video gripper_chatter idle idle_ends joint_limits jump missing_stream not_a_number repeated_rows
rig_event spike timestamp_gap tracking_error tremor undecodable_video value_range velocity video_offset
workspace_bounds
"""
_RESERVED_NAMES = frozenset([UNREADABLE, "plugins", *_FIRST_RELEASE.split()])
"""The names that no plugin may have. Never add to them: a user's plugin may already have any other."""
_added: dict[str, "_AddedCheck"] = {}


@dataclass(frozen=True)
class PluginFindings:
    """The measurement of a check added with `add_check`: the findings that its function yielded."""

    findings: list[Finding]


@dataclass
class _AddedCheck:
    """A function that was given to `add_check`. Picklable, so that a worker process can run it."""

    function: Callable[[Episode], Iterable[Finding] | None]

    @cached_property
    def check(self) -> Check[PluginFindings]:
        """The check is built on first use, since the function's helpers may be defined below it."""
        function, name = self.function, self.function.__name__

        def measure(signals: Signals) -> dict[str, PluginFindings]:
            findings = [replace(finding, check=name) for finding in function(signals.episode) or ()]
            return {WHOLE_EPISODE: PluginFindings(findings)}

        advice, version = (inspect.getdoc(function) or "").split("\n")[0], plugin_version(function)
        return Check(
            name, advice, PluginFindings, measure, lambda context: context.measured.findings, version=version
        )


def all_checks() -> list[Check[Any]]:
    """Return the built-in checks and then the added ones, with their default limits.

    A built-in check is left out if an added one has its name.
    """
    replaced = replaced_checks()
    kept = (_independent_of(replaced, check) for check in BUILT_IN if check.name not in replaced)
    added = (_with_remark(each.check) if name in replaced else each.check for name, each in _added.items())
    return [*kept, *added]


def replaced_checks() -> set[str]:
    """Return the names of the built-in checks whose place an added check has taken."""
    return _added.keys() & {check.name for check in BUILT_IN}


def coaching(check: str) -> str:
    """Return a check's one line of advice for the operator, or an empty string if it has none."""
    return next((each.coaching for each in all_checks() if each.name == check), "")


def add_check[F: Callable[[Episode], Iterable[Finding] | None]](function: F) -> F:
    """Add a check to gate 1, in this process. Use it as a decorator.

    The function takes an episode and yields findings. Its name is the check's, and the first line of its
    docstring is shown to the operator. When its code changes, or that of a helper or constant that it
    uses, a workspace runs it again. If a later goodtake has a check of that name, this one runs instead.
    """
    name = function.__name__
    if not re.fullmatch("[a-z][a-z0-9_]*", name) or name in _RESERVED_NAMES:
        raise GoodtakeError(
            f"A check cannot be called '{name}'. Give the function a lower-case name of its own."
        )
    _added[name] = _AddedCheck(function)
    return function


def _independent_of(replaced: set[str], check: Check[Any]) -> Check[Any]:
    """Return a built-in check that takes no plugin's findings or measurements for a replaced check's."""
    if not replaced:
        return check
    check = replace(check, explained_by=tuple(name for name in check.explained_by if name not in replaced))
    if not (needed := [each.name for each in check.with_dependencies() if each.name in replaced]):
        return check

    def measure(_: Signals) -> dict[str, Any]:
        raise NotRunError(f"it needs the built-in {needed[0]}, which a plugin replaces")

    return replace(check, measure=measure, depends_on=(), judge_dataset=None, version="replaced")


def _with_remark(check: Check[PluginFindings]) -> Check[PluginFindings]:
    """Return an added check that says in each report that it replaces a built-in one."""
    message = (
        f"The plugin {check.name} runs instead of the built-in check of that name. "
        "Rename its function to run both."
    )
    return replace(check, judge_dataset=lambda *_: [Finding(check.name, Verdict.PASS, message)])
