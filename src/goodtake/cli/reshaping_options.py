"""The options for edits that `convert` and `export` share, and how both print a dry run."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import click

from goodtake.base.errors import RefusedError
from goodtake.base.plurals import counted
from goodtake.cli.console import report, table
from goodtake.datasets.extras.table import EXTRAS

if TYPE_CHECKING:
    from goodtake.datasets.reshaping.dry_run import DryRun


def _parsed_by(function: str) -> Callable[[click.Context, click.Parameter, Any], Any]:
    """Return a callback that parses an option. The parser is named, so that help loads no library."""

    def callback(_ctx: click.Context, _param: click.Parameter, given: Any) -> Any:
        try:
            return None if given is None else resolve_name(f"goodtake.datasets.{function}")(given)
        except RefusedError as error:
            raise click.BadParameter(str(error)) from error

    return callback


_OPTIONS = (
    click.option(
        "--cameras",
        callback=_parsed_by("reshaping.options:parse_cameras"),
        metavar="A,B",
        help="Only these cameras.",
    ),
    click.option(
        "--rename",
        multiple=True,
        callback=_parsed_by("reshaping.options:parse_renames"),
        metavar="OLD=NEW",
        help="Rename a camera, a column, a joint or the robot type. Repeatable.",
    ),
    click.option(
        "--resize",
        callback=_parsed_by("reshaping.options:parse_size"),
        metavar="WxH",
        help="Give every camera this size, with black bars if its shape differs.",
    ),
    click.option("--units", type=click.Choice(["rad", "deg"]), help="The unit of every angle."),
    click.option(
        "--actions",
        type=click.Choice(["joints", "delta", "pose"]),
        help="Actions as joint targets, as changes of those, or as end-effector poses.",
    ),
    click.option(
        "--with",
        "extras",
        multiple=True,
        callback=_parsed_by("extras.table:checked_extras"),
        metavar="A,B",
        help=f"Also write these, for training: {', '.join(EXTRAS)}. "
        "Labels that are lacking are model-labelled.",
    ),
    click.option(
        "--repair/--no-repair",
        is_flag=True,
        help="Mend what gate 1 measures surely: a video offset, a wrong rate, stray rows and idle ends.",
    ),
    click.option(
        "--dry-run", is_flag=True, help="Write nothing. Say what would be written, and what is in the way."
    ),
)


def reshaping_options[F: Callable[..., Any]](command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def report_dry_run(forecast: "DryRun", destination: Path, as_json: bool) -> int:
    """Print a dry run, and return the exit status: 1 if anything is in the way."""
    lines = ["Dry run: nothing was written."]
    if forecast.episodes:
        episodes = counted(forecast.episodes, "episode")
        columns = (f"{key} {shape}" if shape else key for key, shape in forecast.columns.items())
        lines += [
            f"{episodes} ({forecast.frames:,} frames at {forecast.fps:g} Hz) would go to {destination} as "
            f"{forecast.format}, about {_size(forecast.size_bytes)}.",
            *(f"  {split}: {count:,}" for split, count in forecast.splits.items()),
            f"Edits: {' '.join(forecast.edits) or 'none'}",
            f"Columns: {', '.join(columns)}",
        ]
    if forecast.cameras:
        rows = (
            (name, f"{each.width}x{each.height}", each.copied, each.encoded, "; ".join(each.because))
            for name, each in forecast.cameras.items()
        )
        lines.append(table(("Camera", "Size", "Copied", "Encoded", "Because"), rows))
    lines += (f"Note: {note}" for note in forecast.notes)
    lines += ["In the way:", *(f"  {each}" for each in forecast.obstacles)] if forecast.obstacles else []
    lines += [] if forecast.obstacles else ["Nothing is in the way."]
    report(as_json, forecast.as_json(), "\n".join(lines))
    return int(bool(forecast.obstacles))


def _size(size_bytes: int) -> str:
    scale, unit = next(
        each for each in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")) if max(size_bytes, 1e3) >= each[0]
    )
    return f"{float(f'{size_bytes / scale:.2g}'):,g} {unit}"
