"""The options, tables, JSON output and progress bars that all commands share."""

import json
import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from goodtake.base.errors import GoodtakeError
from goodtake.base.progress import Progress

workspace_option = click.option(
    "--workspace",
    "workspace_path",
    type=click.Path(path_type=Path, file_okay=False),
    envvar="GOODTAKE_WORKSPACE",
    default=".",
    metavar="DIR",
    help="The workspace. Default: $GOODTAKE_WORKSPACE, else this folder.",
)
ray_option = click.option(
    "--ray",
    envvar="GOODTAKE_RAY",
    metavar="HOST:PORT",
    help="Work on this Ray cluster. Default: $GOODTAKE_RAY, else this machine's cores.",
)
topics_option = click.option(
    "--topics",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="For ROS bags and MCAP: what the topics are. Default: topics.toml beside them, if there is one.",
)
DATASET_LOCATION = click.Path()
"""A path or a Hub id. It stays text, since a Path would drop the `./` that tells the two apart."""
_PROGRESS_LINE_EVERY_S = 10
"""The least time between two lines of progress in a log, apart from those that say that a stage is done."""
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def report(as_json: bool, result: Mapping[str, object], text: str, *, styled: bool = False) -> None:
    """Print a command's result, as JSON for a script or as text for a person.

    Text is made printable, unless it is `styled`: the caller must then have made its parts printable.
    """
    if as_json:
        click.echo(json.dumps(result, default=str, allow_nan=False))
    else:
        click.echo(text if styled else printable(text))


def printable(text: str) -> str:
    """Replace control characters, since names and notes from other people's files must not steer the
    terminal.
    """
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def require_terminal(advice: str) -> None:
    """Raise an error that ends with `advice` unless input and output are a terminal."""
    if not has_terminal():
        raise GoodtakeError(f"This opens a screen, and needs a terminal. {advice}")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Lay rows out as aligned plain text. No cell is read as markup."""
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


@contextmanager
def progress_on_stderr() -> Iterator[Progress]:
    """Yield a progress callback that draws bars on a terminal, and elsewhere prints lines.

    A line is printed when a stage is done, and now and then while a long one runs.
    """
    from rich.console import Console

    console = Console(stderr=True)
    steps: dict[str, int] = {}

    def is_new_step(label: str, step: int) -> bool:
        before, steps[label] = steps.get(label), step
        return step != before

    if not console.is_terminal:
        printed_mono_s = time.monotonic()

        def print_line(label: str, done: int, total: int) -> None:
            nonlocal printed_mono_s
            is_due = done == total or time.monotonic() - printed_mono_s >= _PROGRESS_LINE_EVERY_S
            if is_new_step(label, done) and is_due:
                printed_mono_s = time.monotonic()
                click.echo(f"{label}: {done}/{total}", err=True)

        yield print_line
        return

    from rich import progress as bars

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
    )
    # It is drawn without a thread, beside which no worker could be forked.
    with bars.Progress(
        *columns, console=console, auto_refresh=False, transient=True, redirect_stdout=False
    ) as display:
        tasks: dict[str, bars.TaskID] = {}

        def draw_bar(label: str, done: int, total: int) -> None:
            if label not in tasks:
                tasks[label] = display.add_task(label)
            is_due = is_new_step(label, 1000 * done // max(total, 1))
            display.update(tasks[label], completed=done, total=total, refresh=is_due)

        yield draw_bar
