"""Measures one episode for gates 1 and 2. This is their slow half: it runs in a worker, and never raises."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import islice

from goodtake.base.error_messages import describe_error
from goodtake.base.errors import GoodtakeError
from goodtake.episodes.camera_matching import with_matched_cameras
from goodtake.episodes.episode import Episode, TaskOutcome
from goodtake.episodes.joint_corrections import NO_CORRECTIONS, CorrectionError, JointCorrections
from goodtake.episodes.joint_signals import JointSignals
from goodtake.episodes.joint_summary import JointSummary, summarise_joints
from goodtake.episodes.video import VideoClip
from goodtake.qa import heuristics
from goodtake.qa.checks.signals import Signals, TaskLimits
from goodtake.qa.checks.stored_measurements import EpisodeMeasurements, pack
from goodtake.qa.classifier.backbone_files import Backbone
from goodtake.qa.classifier.features import ERROR_KEY, motion_features
from goodtake.qa.dataset_checks import DatasetTotals, episode_totals
from goodtake.qa.outcome.evidence import (
    EndPictures,
    SceneEvidence,
    end_pictures,
    scene_evidence,
    with_backbone,
)

_COST_S_AN_EPISODE, _COST_S_A_ROW, _COST_S_A_PIXEL = 0.015, 1e-4, 8e-9
"""Rough costs of measuring, which decide whether worker processes are worth starting."""
_COST_S_IF_UNKNOWN = 0.5
_EPISODES_TRIED = 5
"""Corrections are tried on this many episodes at most, before any is measured."""


@dataclass(frozen=True)
class Measurement:
    """All that the gates need of one episode, packed so that it can be kept."""

    checks: bytes
    """Gate 1's measurements."""
    features: bytes | None = None
    """Gate 2's motion features, or None if the episode could not be measured at all."""
    task: str = ""
    totals: DatasetTotals = field(default_factory=DatasetTotals)
    is_damaged: bool = False
    """True if the rows or a video cannot be read, so that `import` would skip the episode."""
    joints: JointSummary | None = None
    """How the joints were read. Like the totals, it is only made for the report on a whole dataset."""
    outcome: TaskOutcome = TaskOutcome.UNKNOWN
    scene: bytes | None = None
    """The packed `SceneEvidence`, from which the outcome is estimated."""
    pictures: EndPictures = field(default_factory=dict)
    """The small pictures behind `scene`, on their way from a worker to `finish_measuring`."""
    lacks_pictures: bool = False
    """True if some colour camera gave none."""


WORKER_CRASHED = Measurement(
    pack(EpisodeMeasurements(crashed="measuring the episode crashed the process, or used up the memory."))
)
"""The stand-in for an episode whose worker died. A check may be to blame, so it is flagged, not rejected."""


def unreadable(why: str) -> Measurement:
    """Return the stand-in for an episode that cannot be opened, which gate 1 rejects."""
    return Measurement(pack(EpisodeMeasurements(unreadable=why)), is_damaged=True)


def measure_episode(
    open_it: Callable[[], Episode],
    checks: heuristics.Checks,
    task: TaskLimits,
    earlier: bytes | None = None,
    *,
    dataset_size: int | None = None,
    corrections: JointCorrections = NO_CORRECTIONS,
) -> Measurement:
    """Open and measure an episode, reusing what is still valid of its `earlier` gate 1 measurements.

    Give `dataset_size`, in episodes, to also get the totals for the checks on a whole dataset.
    """
    try:
        episode = with_matched_cameras(open_it())
    except (GoodtakeError, OSError) as error:
        return unreadable(str(error))
    except Exception as error:  # Nothing says that the episode is at fault, and not its reader.
        return Measurement(pack(EpisodeMeasurements(crashed=describe_error(error))))
    signals = Signals(episode, task, corrections)
    try:
        if corrections.version:
            summarise_joints(
                signals.joints
            )  # A correction that does not fit is then one finding, not thirty.
        measured = heuristics.measure(signals, checks, earlier)
        joints = summarise_joints(signals.joints) if dataset_size else None
        totals = episode_totals(signals, dataset_size) if dataset_size else DatasetTotals()
    except Exception as error:
        crashed = pack(EpisodeMeasurements(crashed=describe_error(error)))
        return Measurement(crashed, task=episode.task, outcome=episode.outcome)
    try:
        features = pack(motion_features(episode, signals.joints))
    except Exception as error:
        features = pack({ERROR_KEY: describe_error(error)})
    videos = signals.videos.values() if signals.has_summarised_videos else ()
    is_damaged = any(video.damage or not video.frames for video in videos)
    try:
        pictures = end_pictures(episode, signals.videos if videos else {})
        scene = scene_evidence(pictures, episode.outcome)
    except Exception as error:
        pictures, scene = {}, SceneEvidence({}, episode.outcome, error=describe_error(error))
    return Measurement(
        measured,
        features,
        episode.task,
        totals,
        is_damaged,
        joints,
        episode.outcome,
        scene.packed(),
        pictures,
        lacks_pictures=len(pictures) < sum(not video.is_depth for video in episode.cameras.values()),
    )


def finish_measuring(measurement: Measurement, backbone: Backbone | None) -> Measurement:
    """Show a worker's pictures to the backbone, if there is one, and drop them.

    It runs in the calling process, so that one copy of the network serves all workers and a whole cluster.
    """
    scene = measurement.scene
    if backbone and scene:
        scene = with_backbone(SceneEvidence.unpacked(scene), measurement.pictures, backbone).packed()
    return replace(measurement, scene=scene, pictures={})


def require_corrections_fit(corrections: JointCorrections, openers: Iterable[Callable[[], Episode]]) -> None:
    """Raise CorrectionError if the corrections fit none of the first few episodes that can be read.

    One episode would not do, since it may be the one that lacks a column.
    """
    misfits = []
    for open_it in islice(openers, _EPISODES_TRIED) if corrections.version else ():
        try:
            summarise_joints(JointSignals(open_it(), corrections))
        except CorrectionError as error:
            misfits.append(error)
        except Exception:  # Measuring it will say why.
            continue
        else:
            return
    if misfits:
        raise misfits[0]


def measuring_cost_s(open_it: Callable[[], Episode]) -> float:
    """Return roughly how long measuring an episode takes."""
    try:
        episode = open_it()
    except Exception:  # Measuring it will say why.
        return _COST_S_IF_UNKNOWN
    pixels = sum(
        video.width * video.height
        for video in episode.cameras.values()
        if not (isinstance(video, VideoClip) and video.summary_file and not video.is_depth)
    )
    row_s = _COST_S_A_ROW * (1 + len(episode.cameras)) + _COST_S_A_PIXEL * pixels
    return _COST_S_AN_EPISODE + episode.rows * row_s
