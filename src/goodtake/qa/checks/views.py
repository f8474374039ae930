"""Cameras that were moved, or that have traded places."""

import base64
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from goodtake.episodes.summary import VideoSummary
from goodtake.episodes.video import Image
from goodtake.qa.checks.check import FEWEST_PEERS, TOO_FEW, Case, Check, Findings, Readings, during
from goodtake.qa.checks.frozen_video import ON_AN_ARM, side_of
from goodtake.qa.checks.peers import Peers
from goodtake.qa.checks.signals import NotRunError, Signals
from goodtake.qa.checks.spans import smoothed
from goodtake.qa.findings import Finding

_MOVED = "camera_moved"
_VIEW = (40, 30)
_MARGIN = 8
_OUT_OF_SIGHT = 1.0
"""The shift of a view that cannot be matched with the one before."""
_MOST_VIEWS = 40
_CARRIED_LIKENESS = 0.35
"""A camera whose views are less alike than this is on an arm, whatever it is called."""


def _small(thumbnail: Image) -> Image:
    return cv2.resize(thumbnail, _VIEW, interpolation=cv2.INTER_AREA)


def _edges(view: Image) -> Image:
    """Without light and shade, and of unit length: the product of two is their likeness."""
    grey = view.astype(np.float32)
    edges = cv2.GaussianBlur(grey, (0, 0), 0.6) - cv2.GaussianBlur(grey, (0, 0), 2.0)
    edges = np.tanh(edges / (edges.std() + 0.5))
    return np.asarray(edges / (np.linalg.norm(edges) + 1e-6), np.float32)


def _encode(thumbnail: Image) -> str:
    return base64.b64encode(_small(thumbnail).tobytes()).decode()


def _decode(view: str) -> Image:
    return _edges(np.frombuffer(base64.b64decode(view), np.uint8).reshape(_VIEW[::-1]))


def _shift(edges: Image, reference: Image) -> float:
    """By what share of its width a view is displaced; 0 unless it clearly fits better there."""
    padded = np.pad(reference, _MARGIN)
    likeness = cv2.matchTemplate(padded, edges, cv2.TM_CCORR)
    row, column = np.unravel_index(likeness.argmax(), likeness.shape)
    clear = likeness.max() > max(0.4, 2 * likeness[_MARGIN, _MARGIN])
    # A resting arm can be displaced too, but only a camera takes both sides of the picture along.
    gain = edges * (padded[row : row + _VIEW[1], column : column + _VIEW[0]] - reference)
    sides = [half.sum() for half in np.hsplit(gain, 2)]
    nothing_stayed = likeness[_MARGIN, _MARGIN] < 0.05 and min(sides) > 0
    clear = clear and (nothing_stayed or min(sides) > 0.2 * max(sides))
    return float(np.hypot(row - _MARGIN, column - _MARGIN) / _VIEW[0]) if clear else 0.0


@dataclass(frozen=True)
class _Usual:
    """How a camera's episodes begin."""

    views: Image
    edges: Image
    likeness: float
    shift: float
    """The most that is ordinary."""


def _usual(encoded: list[str]) -> _Usual | None:
    if len(encoded) < FEWEST_PEERS:
        return None
    views = np.array([_decode(view) for view in encoded[:: -(-len(encoded) // _MOST_VIEWS)]])
    edges = np.median(views, axis=0)
    edges /= np.linalg.norm(edges) + 1e-6
    shifts = [_shift(view, edges) for view in views]
    return _Usual(
        views, edges, float(np.median(np.tensordot(views, edges))), 2 * float(np.quantile(shifts, 0.65))
    )


def _opening(video: VideoSummary) -> str:
    return _encode(next((glimpse for glimpse in video.glimpses if glimpse.std() > 5), video.glimpses[0]))


def _gripper_views(signals: Signals, video: VideoSummary) -> dict[str, object]:
    """Only its gripper stays put before a camera on an arm. It shows in where the picture has texture, on
    average: over the whole take, and over its end for a camera that was knocked on the way."""
    rough = (abs(cv2.Laplacian(glimpse, cv2.CV_32F)) for glimpse in video.glimpses)
    texture = 40 * np.log(2 + np.array([cv2.GaussianBlur(each, (0, 0), 1) for each in rough]))
    late = len(texture) - max(3, round(0.3 * len(texture)))
    return {
        "gripper": _encode(texture.mean(axis=0).clip(0, 255).astype(np.uint8)),
        "late_gripper": _encode(texture[late:].mean(axis=0).clip(0, 255).astype(np.uint8)),
        "late_span_s": signals.span_s(video.glimpse_frames[late], signals.episode.rows),
    }


def _during_take(signals: Signals, camera: str, video: VideoSummary) -> dict[str, object]:
    views = [_edges(_small(glimpse)) for glimpse in video.glimpses]
    likeness = np.array([np.sum(before * after) for before, after in pairwise(views)])
    if len(likeness) < 3:
        return {}
    if ON_AN_ARM.search(camera) or np.median(likeness) < _CARRIED_LIKENESS:
        return _gripper_views(signals, video)
    return _knock(signals, video, views, likeness)


def _knock(signals: Signals, video: VideoSummary, views: list[Image], likeness: Image) -> dict[str, object]:
    """A fixed camera's view holds, changes once, and holds again."""
    at = int(likeness.argmin())
    start, stop = video.glimpse_frames[at : at + 2]
    row = start + 1 + int(video.change[start + 1 : stop + 1].argmax())
    sudden = video.change[row] > 4 * np.quantile(video.change, 0.98)
    if np.median(likeness) < (0.45 if sudden else 0.65):  # Arms that fill the view hide a gradual move.
        return {}
    lasting = np.sum(views[at] * views[min(at + 2, len(views) - 1)]) < 0.5
    shift = _shift(views[at + 1], views[at]) if sudden or np.sort(likeness)[2] > 0.7 else 0.0
    if not shift and sudden and lasting and likeness[at] < 0.3:
        shift = _OUT_OF_SIGHT
    return {"knock": shift, "knock_span_s": signals.span_s(row - 1, row + 1)}


def _measure_moved(signals: Signals) -> Readings:
    return {
        camera: {
            "view": _opening(video),
            "span_s": signals.span_s(0, signals.episode.rows),
            "knock": 0.0,
            **_during_take(signals, camera, video),
        }
        for camera, video in signals.pictures.items()
    }


def _circle(case: Case) -> tuple[Peers, bool]:
    peers = next((peers for peers in case.circles if peers.size >= 2 * FEWEST_PEERS), case.circles[-1])
    return peers, peers is case.circles[0]


def _on_its_mount(case: Case, peers: Peers, least: float) -> Finding | None:
    for field, span_s in (("gripper", case["span_s"]), ("late_gripper", case["late_span_s"])):
        usual = peers.derive(_MOVED, case.stream, field, _usual)
        if case[field] is None or usual is None or usual.likeness < 0.5:
            continue
        if (shift := _shift(_decode(case[field]), usual.edges)) > (limit := max(least, usual.shift)):
            message = (
                f"Camera {case.stream} has moved on its mount: {during(span_s)}, the gripper is "
                f"{shift:.0%} of the picture's width from its usual place."
            )
            return case.flag(message, shift, limit, span_s)
    return None


def _judge_moved(case: Case) -> Findings:
    least = case.limits["share_of_width"]
    if case["knock"] > (limit := max(least, float(case.ceiling("knock", 2)))):
        when = f"at {case['knock_span_s'][0]:.1f} s"
        if case["knock"] < _OUT_OF_SIGHT:
            when += f", by {case['knock']:.0%} of the picture's width"
        yield case.flag(f"Camera {case.stream} moved {when}.", case["knock"], limit, case["knock_span_s"])
        return
    peers, alike = _circle(case)
    if (usual := peers.derive(_MOVED, case.stream, "view", _usual)) is None:
        raise NotRunError(TOO_FEW)
    if finding := _on_its_mount(case, peers, least):
        yield finding
        return
    edges = _decode(case["view"])
    if np.mean(np.tensordot(usual.views, edges) > 0.8 * usual.likeness**2) > 0.34:
        return  # Many episodes share this view.
    likeness = float(np.sum(edges * usual.edges))
    if (shift := _shift(edges, usual.edges)) > (limit := max(least, usual.shift)):
        message = f"Camera {case.stream} has moved: its view is {shift:.0%} of its width from the usual one."
        yield case.flag(message, shift, limit)
    elif alike and usual.likeness > 0.75 and likeness < (limit := 0.4 * usual.likeness):
        message = f"Camera {case.stream} shows a view unlike the usual one: it may have been moved or turned."
        yield case.flag(message, likeness, limit)


def _follows_other_arm(signals: Signals, camera: str, video: VideoSummary) -> float | None:
    """How much more a wrist camera's picture goes with the other arm's speed than with its own."""
    body, side = signals.body, side_of(camera)
    steps = min(len(body.steps), video.frames - 1)
    arms = [body.side(name) & ~body.hand for name in sorted(("left", "right"), key=lambda name: name != side)]
    if side is None or not all(arm.any() for arm in arms):
        return None
    flow = np.linalg.norm(video.flow[1 : steps + 1].astype(float), axis=-1).mean(axis=(1, 2))
    series = smoothed(
        np.column_stack([flow, *(body.pace[:steps, arm].sum(axis=1) for arm in arms)]), 0.1 * body.fps
    )
    series = (series - series.mean(axis=0)) / (series.std(axis=0) + 1e-6)
    own, other = series[:, 0] @ series[:, 1:] / steps
    return float(other - max(own, 0))


def _measure_swapped(signals: Signals) -> Readings:
    if len(pictures := signals.pictures) < 2:
        raise NotRunError("the episode has only one camera")
    crossed = {camera: _follows_other_arm(signals, camera, video) for camera, video in pictures.items()}
    views = {camera: _opening(video) for camera, video in pictures.items()}
    wrists = {camera: value for camera, value in crossed.items() if value is not None}
    return {"": {"views": views, "crossed": wrists, "span_s": signals.span_s(0, signals.episode.rows)}}


def _judge_swapped(case: Case) -> Findings:
    margin, crossed = case.limits["margin"], case["crossed"]
    if len(crossed) == 2 and min(crossed.values()) > 0 and (mean := np.mean([*crossed.values()])) > margin:
        message = f"Cameras {' and '.join(crossed)} seem swapped: each moves with the other arm."
        yield case.flag(message, mean, margin)
        return
    peers, _ = _circle(case)
    known = {name: usual for name in case["views"] if (usual := peers.derive(_MOVED, name, "view", _usual))}
    if len(known) < 2:
        if len(crossed) < 2:
            raise NotRunError(TOO_FEW)
        return
    for camera, own in known.items():
        edges = _decode(case["views"][camera])
        for other, usual in known.items():
            likeness = float(np.sum(edges * usual.edges))
            if likeness > 0.7 * usual.likeness and (gain := likeness - np.sum(edges * own.edges)) > margin:
                message = (
                    f"Cameras {camera} and {other} seem swapped: {camera} shows what {other} usually does."
                )
                yield case.flag(message, gain, margin)
                return


_SPOILT = ("black_video", "blown_out_video")
CAMERA_MOVED = Check(
    _MOVED,
    "A camera was knocked: set it back to its usual view and tighten its mount.",
    _measure_moved,
    _judge_moved,
    {"share_of_width": 0.04},
    explained_by=(*_SPOILT, "camera_swapped", "blurred_video", "frozen_video", "jump"),
)
CAMERA_SWAPPED = Check(
    "camera_swapped",
    "Two cameras have traded places: run `goodtake rig check`.",
    _measure_swapped,
    _judge_swapped,
    {"margin": 0.25},
    explained_by=_SPOILT,
)
