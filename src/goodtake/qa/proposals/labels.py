"""Proposes an episode's subtask and mistake labels from its measured grasps, releases and pauses."""

from collections.abc import Sequence

from goodtake.episodes.labels import MOST_SPANS, EpisodeLabels
from goodtake.qa.checks.check import WHOLE_EPISODE
from goodtake.qa.checks.peers import current_measurements
from goodtake.qa.checks.stored_measurements import EpisodeMeasurements
from goodtake.qa.proposals.events import MOTION_EVENTS, MotionEvents
from goodtake.qa.proposals.subtasks import propose_subtasks

MODEL_NAME = "goodtake-motion-1"
"""What the label log and manifests call these rules. Raise its number when they change."""
PROGRESS_KIND = "progress"
"""What manifests call each row's progress, beside the kinds of label. It is derived, and never logged."""


def stored_events(measurements: EpisodeMeasurements) -> MotionEvents | None:
    """Return an episode's events from its gate 1 measurements, or None if they could not be measured."""
    return current_measurements(measurements, MOTION_EVENTS).get(WHOLE_EPISODE)


def proposed_labels(events: MotionEvents, steps: Sequence[str] = ()) -> EpisodeLabels:
    """Return the proposed mistakes, and the proposed subtasks unless the episode came with its own."""
    subtasks = () if events.has_subtasks else propose_subtasks(events.events, events.duration_s, steps)
    return EpisodeLabels(
        subtasks=subtasks if len(subtasks) <= MOST_SPANS else (), mistakes=tuple(events.mistakes[:MOST_SPANS])
    )
