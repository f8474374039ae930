"""The options that choose episodes, which `goodtake episodes list` and `label` share."""

from collections.abc import Callable
from typing import Any

import click

_DAY, _SCORE = click.DateTime(["%Y-%m-%d"]), click.FloatRange(0, 1)
_FILTERS = (
    click.option(
        "--status",
        metavar="S",
        help="accepted, rejected or pending; or failed, discarded, interrupted, practice, trial or purged.",
    ),
    click.option("--operator", metavar="NAME", help="Recorded by this operator."),
    click.option("--rig", metavar="NAME", help="Recorded on this rig."),
    click.option(
        "--cell", multiple=True, metavar="AXIS=VALUE", help="In such a cell. Repeat it for more axes."
    ),
    click.option("--finding", metavar="CHECK", help="With a finding from this check."),
    click.option("--min-score", type=_SCORE, help="With at least this score from gate 2."),
    click.option("--max-score", type=_SCORE, help="With at most this score."),
    click.option(
        "--since", type=_DAY, metavar="YYYY-MM-DD", help="Recorded or imported on or after this day."
    ),
    click.option("--until", type=_DAY, metavar="YYYY-MM-DD", help="On or before this day."),
    click.option(
        "--delivery", metavar="D", help="any, none, a customer, or one delivery as CUSTOMER:NUMBER."
    ),
    click.option("--text", metavar="WORDS", help="With all these words in the instruction or other labels."),
)


FILTER_NAMES = (
    "status",
    "operator",
    "rig",
    "cell",
    "finding",
    "min_score",
    "max_score",
    "since",
    "until",
    "delivery",
    "text",
)


def filter_options[F: Callable[..., Any]](command: F) -> F:
    """Add the options of FILTER_NAMES. Pass their values on to `query_from_words`."""
    for option in reversed(_FILTERS):
        command = option(command)
    return command
