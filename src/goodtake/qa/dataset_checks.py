"""Checks of a dataset as a whole: its metadata against its files, and its stored statistics against its
values.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from goodtake.base.error_messages import describe_error
from goodtake.base.listing import some_of
from goodtake.episodes.dataset import Dataset
from goodtake.episodes.episode import ACTION, CAMERA_PREFIX, STATE
from goodtake.qa.checks.irregularities import irregularity_finding, missing_videos
from goodtake.qa.checks.signals import NotRunError, Signals
from goodtake.qa.findings import Finding, Verdict, crash_finding
from goodtake.robots.kinematics import Floats

_SAMPLED_ROWS = 20_000
"""Percentiles come from about this many rows of the whole dataset, which bounds the memory."""
_LARGEST_VALUE = 1e100
"""A row with a larger value is left out, since its square could overflow."""
_MOST_NAMED = 6
"""A finding names at most this many dimensions."""
_NEAR_CONSTANT_SHARE = 0.002
"""A dimension is nearly constant if it spans less than this in its own unit, or less than this share of the
median dimension's span if that is more.
"""
_TOLERANCE_SIGMAS = 0.15
"""A stored statistic may be off by this many of the dimension's standard deviations."""
_RELATIVE_ROUNDING, _ABSOLUTE_ROUNDING = 1e-3, 1e-5
"""What is added to that tolerance for statistics that were stored in single precision."""
_EXTREMES_ALLOWANCE, _PERCENTILE_STRICTNESS = 4, 5
"""The tolerance is multiplied by the first for a minimum or maximum, and divided by the second for a
percentile."""
_MOST_SHARE_BEYOND_A_PERCENTILE = 0.1
"""A stored q01 or q99 is wrong if more than this share of the rows lies beyond it."""
_IMAGE_TOLERANCE, _IMAGE_TOLERANCE_SHARE = 0.03, 0.25
"""Image statistics, from 0 to 1, may be off by this much plus this share: writers sample only a few
frames."""


@dataclass
class _ColumnTotals:
    """Running sums, extremes and a sample of rows of the state or the actions."""

    names: tuple[str, ...]
    sums: Floats
    """The count of the values, their sum and the sum of their squares, [3, dimensions]."""
    low: Floats
    high: Floats
    samples: list[Floats]


@dataclass
class DatasetTotals:
    """Running statistics of one episode, or of many added up, in bounded memory."""

    columns: dict[str, _ColumnTotals] = field(default_factory=dict)
    histograms: dict[str, Any] = field(default_factory=dict)
    """Each camera's counts of pixel values, [3, 256]."""
    cameras: set[str] = field(default_factory=set)

    def add(self, other: "DatasetTotals") -> None:
        """Add another episode's totals to these. A column of another width is left out."""
        self.cameras |= other.cameras
        for camera, counts in other.histograms.items():
            self.histograms[camera] = self.histograms.get(camera, 0) + counts
        for key, more in other.columns.items():
            column = self.columns.setdefault(key, more)
            if column is not more and len(column.names) == len(more.names):
                column.sums = column.sums + more.sums
                column.low, column.high = np.fmin(column.low, more.low), np.fmax(column.high, more.high)
                column.samples += more.samples


def episode_totals(signals: Signals, episodes: int) -> DatasetTotals:
    """Return one episode's share of the totals of a dataset that has this many episodes."""
    episode = signals.episode
    totals = DatasetTotals(cameras=set(episode.cameras))
    for key, track in signals.joints.tracks.items():
        column, values = episode.columns[key], track.raw[(abs(track.raw) < _LARGEST_VALUE).all(axis=1)]
        if column.values.dtype.kind != "b" and len(values):
            if len(names := column.names or ()) != values.shape[1]:
                names = tuple(dimension.name for dimension in track.dimensions)
            sums = np.array([(values**power).sum(axis=0) for power in range(3)])
            count = min(len(values), max(1, _SAMPLED_ROWS // episodes))
            sample = values[np.random.default_rng(len(values)).choice(len(values), count, replace=False)]
            totals.columns[key] = _ColumnTotals(names, sums, values.min(axis=0), values.max(axis=0), [sample])
    if signals.has_summarised_videos:
        with suppress(NotRunError):
            totals.histograms = {
                camera: video.rgb_histogram for camera, video in signals.readable_videos.items()
            }
    return totals


def dataset_findings(dataset: Dataset, totals: DatasetTotals) -> list[Finding]:
    """Return the findings on a dataset's metadata, constant dimensions and stored statistics."""
    findings = list(_metadata(dataset, totals))
    try:
        for key, column in totals.columns.items():
            findings += _near_constant(key, column)
            findings += _column_statistics(key, column, dataset.declared_stats.get(key) or {})
        for camera, counts in totals.histograms.items():
            stated = dataset.declared_stats.get(CAMERA_PREFIX + camera) or dataset.declared_stats.get(camera)
            findings += _image_statistics(camera, counts, stated or {})
    except Exception as error:
        findings.append(crash_finding("statistics", describe_error(error)))
    return findings


def _metadata(dataset: Dataset, totals: DatasetTotals) -> Iterator[Finding]:
    if not dataset.indices:
        yield Finding("metadata", Verdict.REJECT, "The dataset holds no episodes.")
    elif missing := missing_videos(dataset.irregularities, totals.cameras):
        yield missing
    elif totals.columns and not totals.cameras:
        yield Finding("missing_stream", Verdict.PASS, "The dataset has no cameras, so no video was checked.")
    for key in sorted({STATE, ACTION} - totals.columns.keys()) if totals.columns else ():
        yield Finding("missing_stream", Verdict.FLAG, f"No episode has {key}, which training needs.", key)
    yield from map(irregularity_finding, dataset.irregularities)


def _near_constant(key: str, column: _ColumnTotals) -> Iterator[Finding]:
    spans = np.ptp(np.quantile(np.vstack(column.samples), [0.01, 0.99], axis=0), axis=0)
    limit = _NEAR_CONSTANT_SHARE * max(1.0, float(np.median(spans)))
    if (narrow := spans <= limit).any():
        names = some_of(compress(column.names, narrow), _MOST_NAMED)
        yield Finding(
            "constant_dimension",
            Verdict.FLAG,
            f"Nearly constant in {key}: {names} (the middle 98% of values span "
            f"{spans[narrow].max():.2g}). Normalising by so small a range magnifies noise in training.",
            key,
            value=float(spans[narrow].max()),
            limit=limit,
        )


def _stated(stats: Mapping[str, Any], name: str, width: int) -> Floats | None:
    """Return a stored statistic: None if it is absent, and NaNs if it has the wrong width."""
    try:
        values = np.asarray(stats[name], dtype=float).ravel()
    except (KeyError, TypeError, ValueError):
        return None
    return values if len(values) == width else np.full(width, np.nan)


def _column_statistics(key: str, column: _ColumnTotals, stats: Mapping[str, Any]) -> Iterator[Finding]:
    mean, square = column.sums[1:] / column.sums[0]
    std, sample = np.sqrt((square - mean**2).clip(0)), np.vstack(column.samples)
    allowed = _TOLERANCE_SIGMAS * std + _RELATIVE_ROUNDING * abs(mean) + _ABSOLUTE_ROUNDING
    wrong = {}
    for name, true in {"mean": mean, "std": std, "min": column.low, "max": column.high}.items():
        if (stated := _stated(stats, name, len(true))) is not None:
            wrong[name] = ~(
                abs(stated - true) <= allowed * (_EXTREMES_ALLOWANCE if name in ("min", "max") else 1)
            )
    for name, sign in (("q01", -1), ("q99", 1)):
        if (stated := _stated(stats, name, len(mean))) is not None:
            beyond = sign * (sample - stated) > allowed / _PERCENTILE_STRICTNESS
            wrong[name] = beyond.mean(axis=0) > _MOST_SHARE_BEYOND_A_PERCENTILE
    if kinds := [name for name, dimensions in wrong.items() if dimensions.any()]:
        names = some_of(compress(column.names, np.any(list(wrong.values()), axis=0)), _MOST_NAMED)
        yield Finding(
            "statistics",
            Verdict.FLAG,
            f"The stored statistics of {key} do not match its values: wrong {', '.join(kinds)} for "
            f"{names}. `goodtake convert` computes them again.",
            key,
        )


def _image_statistics(camera: str, counts: Any, stats: Mapping[str, Any]) -> Iterator[Finding]:
    levels, shares = np.linspace(0, 1, 256), counts / counts.sum(axis=1, keepdims=True)
    mean = shares @ levels
    for name, true in {"mean": mean, "std": np.sqrt((shares @ levels**2 - mean**2).clip(0))}.items():
        stated = _stated(stats, name, 3)
        if stated is not None and not np.all(
            abs(stated - true) <= _IMAGE_TOLERANCE + _IMAGE_TOLERANCE_SHARE * true
        ):
            yield Finding(
                "statistics",
                Verdict.FLAG,
                f"The stored statistics of camera {camera} do not match its pictures: its {name} is given "
                f"as {stated.mean():.3g} and is {true.mean():.3g}.",
                camera,
            )
