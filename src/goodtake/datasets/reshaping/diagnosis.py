"""Works out from gate 1's measurements and findings which repairs each episode needs.

It measures nothing itself, and leaves alone whatever gate 1 did not measure surely.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from goodtake.datasets.reshaping.changes import Change, ChangeKind
from goodtake.datasets.reshaping.repairs import Repairs
from goodtake.episodes.episode import ACTION, STATE
from goodtake.qa.checks.check import WHOLE_EPISODE, Check, CheckContext
from goodtake.qa.checks.duration import EPISODE_LENGTH
from goodtake.qa.checks.flow_regression import GOOD_CLARITY, SURE_CLARITY
from goodtake.qa.checks.integrity import NOT_A_NUMBER
from goodtake.qa.checks.peers import MeasuredEpisode, Population, current_measurements
from goodtake.qa.checks.stray_ends import STRAY_FRAME, STRAY_ROW
from goodtake.qa.checks.timestamps import FRAME_RATE
from goodtake.qa.checks.video_offset import (
    ENOUGH_FLOW_SHARE,
    NOTICEABLE_FRAMES,
    VIDEO_OFFSET,
    VideoOffset,
    offset_frames,
)
from goodtake.qa.findings import Finding, GateResult, Verdict
from goodtake.qa.heuristics import Checks
from goodtake.qa.trims import suggested_trim

_AGREEING_SHARE = 0.75
"""A camera has one offset throughout if this share of the timed episodes are close to their median."""
_MOST_RATE_RATIO = 5
"""Timestamps that give a rate further than this from the declared one may be in another unit than seconds."""
_WHOLE_RATE_SHARE = 0.025
"""A measured rate this close to a whole number is declared as that number."""
_MOST_NAN_ROWS = 2
"""Up to this many first or last rows without a number are a recorder that had no reading yet."""
_ROUNDING_S = 0.002


@dataclass(frozen=True)
class Gate1Evidence:
    """An episode's gate 1 measurements and result."""

    measured: MeasuredEpisode
    result: GateResult


def diagnose(
    episodes: Sequence[Gate1Evidence], peers: Sequence[MeasuredEpisode], checks: Checks
) -> dict[str, Repairs]:
    """Return some episodes' repairs by their labels. `peers` are those that they were judged among."""
    population, by_rig = Population(peers), defaultdict(list)
    enabled = {check.name: check for check in checks if check.enabled}
    for each in episodes:
        by_rig[each.measured.rig].append(each)
    repairs = {}
    for own in by_rig.values():
        fps, wrong_rates = _rate_repair(own, enabled.get(FRAME_RATE.name))
        for each in own:
            late, unsure = _offset_repairs(each, population, enabled.get(VIDEO_OFFSET.name))
            length = current_measurements(each.measured.unpacked(), EPISODE_LENGTH).get(WHOLE_EPISODE)
            duration_s = length.whole_s if length else None
            repairs[each.measured.label] = Repairs(
                fps=fps,
                late_frames=late,
                stray_ends=tuple(_stray_ends(each)),
                without_idle_ends=suggested_trim([each.result], duration_s) if duration_s else None,
                not_repaired=(*unsure, *filter(None, [wrong_rates.get(each.measured.label)])),
            )
    return repairs


def is_mended(finding: Finding, repairs: Repairs) -> bool:
    """True if these repairs undo what a finding is about."""
    if finding.check == VIDEO_OFFSET.name:
        return finding.stream in repairs.late_frames.keys() - {each.stream for each in repairs.not_repaired}
    if finding.check == FRAME_RATE.name:
        is_left = any(each.kind is ChangeKind.FRAME_RATE for each in repairs.not_repaired)
        return bool(repairs.fps) and finding.stream == "timestamp" and not is_left
    return finding in repairs.stray_ends


def _stray_ends(episode: Gate1Evidence) -> Iterator[Finding]:
    rate = current_measurements(episode.measured.unpacked(), FRAME_RATE).get("timestamp")
    for finding in episode.result.findings:
        if finding.start_s is None or finding.end_s is None:
            continue
        if finding.check in (STRAY_ROW.name, STRAY_FRAME.name):
            yield finding
        elif finding.check == NOT_A_NUMBER.name and finding.stream in (STATE, ACTION) and rate:
            # The finding's value counts every such row, and its span is their longest run.
            rows = round((finding.end_s - finding.start_s) * rate.declared_hz)
            is_at_an_end = not finding.start_s or finding.end_s > rate.span_s.end_s - _ROUNDING_S
            if is_at_an_end and finding.value == rows <= _MOST_NAN_ROWS:
                yield finding


def _rate_repair(
    episodes: Sequence[Gate1Evidence], check: Check[Any] | None
) -> tuple[float | None, Mapping[str, Change]]:
    """Return the rate that these episodes should declare, and by label those whose rate is then still wrong.

    A dataset has one rate, so it is only changed if that makes it wrong for none that it was right for.
    """
    rates = {
        each.measured.label: rate
        for each in episodes
        if (rate := current_measurements(each.measured.unpacked(), FRAME_RATE).get("timestamp"))
    }
    if check is None or not rates:
        return None, {}
    true_hz, declared_hz = np.array([(each.true_hz, each.declared_hz) for each in rates.values()]).T
    usual_hz, tolerance = float(np.median(true_hz)), check.limits["share"]
    is_whole = abs(round(usual_hz) / usual_hz - 1) <= _WHOLE_RATE_SHARE
    fps = float(round(usual_hz)) if is_whole else float(f"{usual_hz:.3g}")
    ratio, before, after = usual_hz / np.median(declared_hz), true_hz / declared_hz - 1, true_hz / fps - 1
    is_sure = (
        abs(ratio - 1) > tolerance
        and 1 / _MOST_RATE_RATIO <= ratio <= _MOST_RATE_RATIO
        and np.mean(abs(after) <= tolerance) >= _AGREEING_SHARE
        and (abs(after) <= np.maximum(abs(before), tolerance)).all()
    )
    why = "A dataset has one rate, and the episodes' timestamps do not agree on another."
    if not 1 / _MOST_RATE_RATIO <= ratio <= _MOST_RATE_RATIO:
        why = "That is so far off that the timestamps may not be in seconds."
    wrong = {
        label: Change(
            ChangeKind.FRAME_RATE,
            f"It ran at {rate.true_hz:.3g} Hz, and declares {fps if is_sure else rate.declared_hz:g} Hz. "
            + why,
            amount=round(rate.true_hz, 2),
        )
        for (label, rate), error in zip(rates.items(), after if is_sure else before, strict=True)
        if abs(error) > tolerance
    }
    return fps if is_sure else None, wrong


def _offset_repairs(
    episode: Gate1Evidence, population: Population, check: Check[Any] | None
) -> tuple[dict[str, int], list[Change]]:
    """Return how late each camera surely is, in frames, and the offsets that were seen but are not sure."""
    late, unsure = dict[str, int](), list[Change]()
    if check is None or not (offsets := current_measurements(episode.measured.unpacked(), check)):
        return {}, []
    peer_groups = population.peer_groups(episode.measured)
    for camera, measured in offsets.items():
        context = CheckContext(episode.measured.label, check, camera, measured, peer_groups)
        frames, doubt = _offset_of(context, episode.result.findings)
        late |= {camera: frames} if frames else {}
        unsure += [Change(ChangeKind.VIDEO_OFFSET, f"Camera {camera} {doubt}.", camera)] if doubt else []
    return late, unsure


def _offset_of(context: CheckContext[VideoOffset], findings: Sequence[Finding]) -> tuple[int, str | None]:
    """Return the frames by which to move one camera's video, and what remains in doubt."""
    own, peers = offset_frames(context)
    is_reported = any((each.check, each.stream) == (context.check.name, context.stream) for each in findings)
    if own is None and is_reported:
        return 0, "does not match the joints at any offset"
    is_clear = own is not None and _is_clear(own, context, findings)
    doubt = (
        own and f"seems {abs(own):.1f} frames {'late' if own > 0 else 'early'}, but that is not clear enough"
    )
    if peers and np.mean(abs(peers.values - peers.median) <= NOTICEABLE_FRAMES) >= _AGREEING_SHARE:
        shared = round(float(peers.median)) if abs(peers.median) >= NOTICEABLE_FRAMES else 0
        if own is None or not is_reported:
            return shared, None
        if is_clear:
            return round(own if shared else own - float(peers.median)), None
        return shared, f"{doubt}{', so it was moved as in the other episodes' * bool(shared)}"
    if own is None:
        return 0, "cannot be timed here, and its offset differs between episodes" if peers else None
    if abs(own) < NOTICEABLE_FRAMES or not (peers or is_reported):
        return 0, None
    return (round(own), None) if is_clear else (0, str(doubt))


def _is_clear(frames: float, context: CheckContext[VideoOffset], findings: Sequence[Finding]) -> bool:
    """True if an episode's offset can be acted on without the agreement of other episodes."""
    measured, usual_flow = context.measured, context.peer_stats(lambda peer: peer.total_flow_px)
    clarity, fitted = measured.clarity or 0, measured.timing.offset_frames if measured.timing else None
    causes = (each for each in findings if each.check in context.check.explained_by)
    if any(each.verdict is not Verdict.PASS and each.stream in (context.stream, STATE) for each in causes):
        return False
    if fitted is not None and abs(fitted - frames) > NOTICEABLE_FRAMES:
        return False
    # The camera on a resting arm sees little, and can fit some offset fairly well by chance.
    moves = not usual_flow or (measured.total_flow_px or 0) >= ENOUGH_FLOW_SHARE * usual_flow.median
    # An offset other than the episode's own fit is from its peers' pattern, which is only used if it is sure.
    return bool(clarity >= SURE_CLARITY or (moves and (clarity >= GOOD_CLARITY or fitted != frames)))
