"""The options of an export: which campaigns, episodes, cameras and format a delivery is to have."""

import math
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any

from pydantic import Field

from goodtake.base.errors import RefusedError
from goodtake.datasets.formats.table import DEFAULT_FORMAT, FORMATS, WRITABLE_FORMATS
from goodtake.datasets.reshaping.episode_numbers import episode_texts
from goodtake.datasets.reshaping.options import Reshaping, checked_reshaping


class Split(StrEnum):
    """The parts of a delivery. Each is a complete dataset of its own."""

    TRAIN = "train"
    VALIDATION = "validation"
    HELD_OUT = "held-out"
    FAILED = "failed"


class DeliveryOrder(Reshaping):
    """The options of `goodtake export`, its edits among them. They are stored in the delivery's manifest.

    A field that is not passed may be filled in from the customer's last delivery. See `delivery.choices`.
    """

    campaigns: tuple[str, ...]
    format: str = DEFAULT_FORMAT
    customer: str | None = None
    """Who gets the delivery. None means the customer that the campaign files name."""
    top_up: bool = False
    """Whether to leave out the episodes that this customer already has."""
    cells: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """A filter on scenes: an episode's cell must have one of these values on each of these axes."""
    episodes: tuple[str, ...] = ()
    """The values of `--episodes`."""
    min_score: float | None = None
    trim_idle: bool = False
    """Whether to cut the idle start and end that gate 1 found. A lead's trim is always used instead."""
    validation_share: float = 0.0
    simulated_per_real: float | None = None
    licence: str | None = None
    afresh: bool = False
    """Whether to ignore the choices of the customer's last delivery."""
    as_before: bool = False
    """Whether to take those choices even where they would not be taken unasked."""

    @property
    def lerobot_version(self) -> str | None:
        """The version of LeRobot's layout that the chosen format has; None for any other layout."""
        return FORMATS[self.format].lerobot_version if self.format in FORMATS else None


def parse_mix(text: str) -> float:
    """Return how many simulated episodes go with each real one, from a ratio such as `1:3`."""
    try:
        real, simulated = map(float, text.split(":"))
    except ValueError:
        real = simulated = 0
    if not (0 < real < math.inf and 0 < simulated / real < math.inf):
        raise RefusedError(f"{text!r} is not a ratio of real to simulated episodes, such as 1:3.")
    return simulated / real


def checked_order(
    campaigns: str | Iterable[str],
    edits: Mapping[str, Any],
    *,
    to: str | None,
    cell: Mapping[str, str | Iterable[str]] | None,
    episodes: str | Iterable[int] | Iterable[str] | None,
    min_score: float | None,
    validation: float,
    mix: str | None,
    **fields: Any,
) -> DeliveryOrder:
    """Build an order from a Python caller's values, and refuse what the command line would refuse.

    `edits` are the keywords of `checked_reshaping`. What is None stays unset, so that it can be remembered.
    """
    names = (campaigns,) if isinstance(campaigns, str) else tuple(campaigns)
    refusals = {
        "Name at least one campaign.": not names,
        f"There is no format {to!r}. Choose one of: {', '.join(WRITABLE_FORMATS)}.": to
        not in (None, *WRITABLE_FORMATS),
        f"validation is a share below 1, such as 0.1, and not {validation!r}.": not (
            isinstance(validation, int | float) and 0 <= validation < 1
        ),
        f"min_score is from 0 to 1, and not {min_score!r}.": not 0 <= (min_score or 0) <= 1,
        "Give afresh or as_before, not both.": fields.get("afresh") and fields.get("as_before"),
    }
    if refusal := next((message for message, applies in refusals.items() if applies), None):
        raise RefusedError(refusal)
    stated = {key: value for key, value in edits.items() if value is not None}
    kept = {"fps" if key == "lower_fps" else key for key in stated}
    fields |= checked_reshaping(**stated).model_dump(include=kept)
    fields |= {
        "campaigns": names,
        "format": to,
        "cells": {
            axis.lower(): [own] if isinstance(own, str) else list(own) for axis, own in (cell or {}).items()
        },
        "episodes": episode_texts(episodes),
        "min_score": min_score,
        "validation_share": validation,
        "simulated_per_real": None if mix is None else parse_mix(str(mix)),
    }
    return DeliveryOrder.model_validate({key: value for key, value in fields.items() if value is not None})
