"""The public Python functions that check and convert a dataset. They need no workspace or database."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from goodtake.datasets.checking import check_dataset
from goodtake.datasets.conversion import ConversionOptions
from goodtake.datasets.conversion_dry_run import dry_run_conversion
from goodtake.datasets.conversion_sources import open_sources
from goodtake.datasets.convert import convert_sources
from goodtake.datasets.formats.reader import ReadOptions
from goodtake.datasets.formats.registry import open_dataset
from goodtake.datasets.formats.table import DEFAULT_FORMAT
from goodtake.datasets.reshaping.episode_numbers import episode_texts
from goodtake.datasets.reshaping.options import checked_reshaping


def check(
    path: Path | str,
    *,
    config: Path | str | None = None,
    vision: bool | Path | str = False,
    fps: float | None = None,
    topics: Path | str | None = None,
) -> dict[str, Any]:
    """Run gates 1 and 2 on a dataset, and return what `goodtake check --json` prints.

    `vision` adds a pretrained backbone to the outcome: the default one, or that of this timm name or folder.
    """
    chosen = str(vision) if isinstance(vision, Path) else vision
    return check_dataset(
        open_dataset(path, fps=fps, topics=topics), None if config is None else Path(config), vision=chosen
    ).as_json()


def convert(
    source: Path | str | Sequence[Path | str],
    destination: Path | str,
    to: str = DEFAULT_FORMAT,
    *,
    fps: float | None = None,
    task: str | None = None,
    marks: Path | str | None = None,
    ignore_marks: bool = False,
    extras: Iterable[str] = (),
    steps: Sequence[str] = (),
    episodes: str | Iterable[int] | Sequence[str] | None = None,
    cameras: str | Iterable[str] | None = None,
    lower_fps: float | None = None,
    rename: Mapping[str, str] | None = None,
    resize: str | tuple[int, int] | None = None,
    units: str | None = None,
    actions: str | None = None,
    repair: bool = False,
    only_passed: bool = False,
    config: Path | str | None = None,
    topics: Path | str | None = None,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Write one dataset or a list of them as a new one, and return what `goodtake convert --json` prints.

    Each keyword is the command's option of that name. `extras` are the values of `--with`, and `steps` those
    of `--step`. `episodes` is a text such as "0-9,12", some numbers, or a text for each source. It applies
    the marks from `goodtake view`: those in the file `marks`, or else any beside each dataset.
    """
    reshaping = checked_reshaping(
        lower_fps=lower_fps,
        cameras=cameras,
        rename=rename,
        resize=resize,
        units=units,
        actions=actions,
        extras=extras,
        repair=repair,
    )
    paths = [source] if isinstance(source, str | PathLike) else list(source)
    sources = open_sources(
        paths,
        ReadOptions(fps, task, topics=Path(topics) if topics else None),
        episode_texts(episodes),
        Path(marks) if marks else None,
        ignore_marks,
    )
    options = ConversionOptions(to, reshaping, steps, only_passed, config=Path(config) if config else None)
    run = dry_run_conversion if dry_run else convert_sources
    return run(sources, Path(destination), options).as_json()
