"""Sends a dataset's rows through a stack's pipelines and back, and says what did not survive."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from goodtake.base.listing import some_of
from goodtake.delivery.trainers.pipeline import Pipeline, Singles
from goodtake.delivery.trainers.training_set import Rows, TrainingRows
from goodtake.episodes.episode import ACTION, STATE

_MOST_NORMALISED = 20
"""The largest normalised value that is accepted. Networks expect about 1, and more swamps the loss."""
_MOST_NORMALISED_NOISE = 2
"""Noise is blown up if it alone spans the normalised range from -1 to 1."""
_TOLERANCE_IN_NOISES = 0.1
_ROUNDING_SHARE = 1e-5
"""What float32 may lose of a value's size in a few operations."""
_NAMED = 8


@dataclass(frozen=True)
class RoundTripResult:
    """What one pipeline did to a dataset."""

    policy: str
    problems: list[str]
    largest_error: float | None
    """The largest difference between an action and what came back, in the actions' own units."""
    largest_normalised: dict[str, list[float]]
    """The largest magnitude that the network sees, for each value of each column."""


def round_trips(data: TrainingRows, pipelines: Sequence[Pipeline]) -> list[RoundTripResult]:
    """Send every row through each pipeline, reading the dataset once."""
    trips = [_RoundTrip(data, pipeline) for pipeline in pipelines]
    with np.errstate(all="ignore"):  # What is not finite is reported as blown up.
        for rows in data.episodes("Sending actions there and back"):
            for trip in trips:
                trip.add(rows)
        return [trip.result() for trip in trips]


class _RoundTrip:
    """The largest errors and magnitudes that one pipeline has given each value so far."""

    def __init__(self, data: TrainingRows, pipeline: Pipeline) -> None:
        self._data, self._pipeline = data, pipeline
        self._largest = {key: np.zeros(data.width(key)) for key in pipeline.scalings}
        self._error = np.zeros(data.width(ACTION))

    def add(self, rows: Rows) -> None:
        for key, scaling in self._pipeline.scalings.items():
            if key != ACTION:
                self._see(key, scaling.forward(rows[key]))
                continue
            for actions, offsets in self._pipeline.chunking.chunks(rows):
                self._see(key, normalised := scaling.forward(actions - offsets))
                sent = np.clip(normalised, -1, 1) if self._pipeline.clips else normalised
                error = np.abs(scaling.inverse(sent) + offsets - actions)
                self._error = np.maximum(self._error, error.max(axis=(0, 1)))

    def result(self) -> RoundTripResult:
        problems = [*self._pipeline.refusals, *self._unmapped(), *self._wrong_deltas()]
        for key in self._pipeline.scalings:
            problems += [*self._dropped(key), *self._blown_up(key)]
        problems += self._changed()
        errors = self._error[self._is_kept(ACTION)]
        return RoundTripResult(
            self._pipeline.policy,
            problems,
            float(np.nan_to_num(errors.max())) if self._largest and errors.size else None,
            {key: np.nan_to_num(each).tolist() for key, each in self._largest.items()},
        )

    def _see(self, key: str, normalised: Singles) -> None:
        worst = np.abs(normalised).reshape(-1, normalised.shape[-1]).max(axis=0)
        self._largest[key] = np.maximum(self._largest[key], worst)

    def _is_kept(self, key: str) -> NDArray[np.bool_]:
        places = range(self._data.width(key))
        return np.array([at in self._pipeline.kept.get(key, places) for at in places])

    def _named(self, key: str, chosen: NDArray[np.bool_]) -> str:
        names = some_of((self._data.names[key][at] for at in np.flatnonzero(chosen)), _NAMED)
        return f"{chosen.sum()} of the {len(chosen)} values of {key} ({names})"

    def _unmapped(self) -> Iterator[str]:
        if lost := [name for name in self._data.cameras if name not in self._pipeline.cameras]:
            sizes = {(camera.width, camera.height) for camera in self._data.cameras.values()}
            resize = ", or give them one size with --resize" if len(sizes) > 1 else ""
            yield f"Unmapped: the policy never sees {some_of(lost)}. Choose cameras with --cameras{resize}."

    def _wrong_deltas(self) -> Iterator[str]:
        relative_to, actions = self._pipeline.chunking.relative_to, list(enumerate(self._data.actions))
        twice = np.array([at in relative_to and each.is_rate for at, each in actions])
        if twice.any():
            yield f"Made deltas twice: {self._named(ACTION, twice)} are steps or velocities already."
        other = np.array(
            [at in relative_to and each.target_of not in (None, relative_to[at]) for at, each in actions]
        )
        if other.any():
            yield f"Taken relative to another joint's {STATE}: {self._named(ACTION, other)}."

    def _dropped(self, key: str) -> Iterator[str]:
        if (dropped := ~self._is_kept(key)).any():
            where = "never come back from" if key == ACTION else "never reach"
            yield f"Dropped: {self._named(key, dropped)} {where} the policy."

    def _blown_up(self, key: str) -> Iterator[str]:
        scaling, steps = self._pipeline.scalings[key], self._pipeline.chunking.horizon
        middle = scaling.inverse(np.zeros((steps, self._data.width(key)), np.float32))
        jittered = middle + self._data.noise[key].astype(np.float32)
        noise = np.abs(scaling.forward(jittered) - scaling.forward(middle)).max(axis=0)
        still = ~(noise <= _MOST_NORMALISED_NOISE) & self._is_kept(key)
        if still.any():
            yield (
                f"Blown up: {self._named(key, still)} barely move, so that normalising turns a sensor's "
                f"noise into as much as {noise[still].max():.3g}, where about 1 is usual."
            )
        rare = ~(self._largest[key] <= _MOST_NORMALISED) & self._is_kept(key) & ~still
        if rare.any():
            yield (
                f"Blown up: {self._named(key, rare)} reach {self._largest[key][rare].max():.3g} once "
                "normalised, where about 1 is usual."
            )

    def _changed(self) -> Iterator[str]:
        moments = self._data.moments[ACTION]
        size = np.maximum(np.abs(moments.min), np.abs(moments.max))
        tolerance = _TOLERANCE_IN_NOISES * self._data.noise[ACTION] + _ROUNDING_SHARE * size
        if (changed := ~(self._error <= tolerance) & self._is_kept(ACTION)).any():
            cause = "Clipped" if self._pipeline.clips else "Changed"
            yield (
                f"{cause}: {self._named(ACTION, changed)} come back off by up to "
                f"{self._error[changed].max():.3g}. The statistics do not fit the rows."
            )
