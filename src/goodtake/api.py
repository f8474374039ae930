"""The public Python functions that check and convert a dataset. They need no workspace or database."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from goodtake.datasets import convert as converting
from goodtake.datasets.checking import check_dataset
from goodtake.datasets.formats.registry import open_dataset
from goodtake.datasets.formats.table import DEFAULT_FORMAT
from goodtake.datasets.marking import with_marks


def check(
    path: Path | str, *, config: Path | str | None = None, vision: bool | Path | str = False
) -> dict[str, Any]:
    """Run gates 1 and 2 on a dataset, and return what `goodtake check --json` prints.

    `vision` adds a pretrained backbone to the outcome: the default one, or that of this timm name or folder.
    """
    chosen = str(vision) if isinstance(vision, Path) else vision
    return check_dataset(
        open_dataset(path), None if config is None else Path(config), vision=chosen
    ).as_json()


def convert(
    source: Path | str,
    destination: Path | str,
    to: str = DEFAULT_FORMAT,
    *,
    fps: float | None = None,
    task: str | None = None,
    marks: Path | str | None = None,
    ignore_marks: bool = False,
    extras: Iterable[str] = (),
    steps: Sequence[str] = (),
) -> dict[str, Any]:
    """Write a dataset in another format, and return what `goodtake convert --json` prints.

    It applies the marks from `goodtake view`: those in the file `marks`, or else any beside the dataset.
    `extras` are the values of `--with`, and `steps` those of `--step`.
    """
    dataset = open_dataset(source, fps=fps, task=task)
    dataset, unwanted = (dataset, {}) if ignore_marks else with_marks(dataset, Path(marks) if marks else None)
    done = converting.convert(dataset, destination, to, leave_out=unwanted, extras=extras, steps=steps)
    return {key: list(value) if isinstance(value, tuple) else value for key, value in asdict(done).items()}
