"""Detects a dataset's format from its file names, and says what is wrong with a path that holds none."""

from collections.abc import Iterator
from pathlib import Path

from goodtake.base.errors import GoodtakeError
from goodtake.base.listing import some_of
from goodtake.datasets.formats.hub_ids import advice_on_missing
from goodtake.datasets.formats.signatures import visible_entries
from goodtake.datasets.formats.table import FORMATS, Format

_MAX_FOLDERS_DOWN = 3
"""How deep a dataset is looked for. An unpacked download often adds a folder or two."""
_MAX_FOLDERS_UP = 4
"""A LeRobot camera's folder, the deepest part of a dataset, is three below its root."""
_MAX_ENTRIES_SEARCHED = 20_000
"""So that a path such as a home folder is refused quickly."""


def detect(path: Path) -> tuple[Format, Path]:
    """Return a dataset's format and location: the path itself, or the only dataset a few folders down."""
    if not path.exists():
        raise GoodtakeError(
            f"{path} does not exist. Give the path of a dataset on this machine.{advice_on_missing(path)}"
        )
    if format := _format_of(path):
        return format, path
    inside = list(_datasets_in(path, iter(range(_MAX_ENTRIES_SEARCHED)), _MAX_FOLDERS_DOWN))
    if inside and all(format.is_one_episode for format, _ in inside):
        return inside[0][0], path
    inside = [(format, found) for format, found in inside if not format.is_one_episode]
    if len(inside) == 1:
        return inside[0]
    if inside:
        names = some_of(found.relative_to(path) for _, found in inside)
        raise GoodtakeError(f"{path} holds several datasets. Give the path of one: {names}.")
    for above in list(path.absolute().parents)[:_MAX_FOLDERS_UP]:
        if any(row.has_index_file and row.signature and row.signature(above) for row in FORMATS.values()):
            raise GoodtakeError(f"{path} is only a part of a dataset. Give its folder, {above}.")
    from goodtake.datasets.formats.unsupported import advice_on_unsupported

    if advice := advice_on_unsupported(path):
        raise GoodtakeError(advice)
    if (path / "data").is_dir() and any((path / name).is_dir() for name in ("meta", "videos")):
        raise GoodtakeError(
            f"{path} looks like a LeRobot dataset, but its meta/info.json is missing. Copy it again."
        )
    *others, last = (row.looked_for for row in FORMATS.values() if row.looked_for)
    raise GoodtakeError(f"{path} is not a dataset: it has no {', '.join(others)} or {last}.")


def _format_of(path: Path) -> Format | None:
    return next((row for row in FORMATS.values() if row.signature and row.signature(path)), None)


def _datasets_in(folder: Path, budget: Iterator[int], depth: int) -> Iterator[tuple[Format, Path]]:
    other_endings = set()  # A file is recognised by how its name ends, so one of each kind is enough.
    for entry, _ in zip(visible_entries(folder), budget, strict=False):
        is_folder, ending = entry.is_dir(), entry.name.partition(".")[2]
        if entry.is_symlink() if is_folder else ending in other_endings:
            continue
        if format := _format_of(entry):
            yield format, entry
        elif not is_folder:
            other_endings.add(ending)
        elif depth > 1:
            yield from _datasets_in(entry, budget, depth - 1)
