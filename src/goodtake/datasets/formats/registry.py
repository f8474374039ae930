"""Opens a dataset of any format, and creates the writer of a named format."""

from pathlib import Path
from pkgutil import resolve_name

from goodtake.base.errors import GoodtakeError
from goodtake.datasets.formats import limits
from goodtake.datasets.formats.detection import detect
from goodtake.datasets.formats.hub_ids import local_path
from goodtake.datasets.formats.reader import Conventions, DatasetReader, ReadOptions
from goodtake.datasets.formats.table import FORMATS, WRITABLE_FORMATS
from goodtake.datasets.formats.writer import DatasetWriter, WriteOptions


def open_dataset(
    path: Path | str,
    *,
    fps: float | None = None,
    task: str | None = None,
    swap_red_blue: bool = False,
    topics: Path | str | None = None,
) -> DatasetReader:
    """Open a dataset of any format that goodtake reads, by its path or its id on the Hugging Face Hub.

    `fps` and `task` stand in where it stores none. `topics` is a file that says what a bag's topics are.
    """
    fps = None if fps is None else limits.checked_fps(fps, "--fps")
    options = ReadOptions(fps, task, swap_red_blue, None if topics is None else Path(topics))
    path = local_path(path)
    # A zip file that is asked for by name need not end in `.zarr.zip`.
    format, found = (FORMATS["zarr"], path) if path.suffix == ".zip" and path.is_file() else detect(path)
    reader: DatasetReader = resolve_name(f"{__package__}.{format.reader}")(found, options)
    if topics is not None and not format.is_one_episode:
        reader.note("assumed", f"{path} holds no bags, so --topics is not used.")
    if found != path:
        reader.note("assumed", f"The dataset read is {found.relative_to(path)}, the folder's only one.")
    return reader


def create_writer(
    format: str, folder: Path, conventions: Conventions | None = None, *, jpeg: bool = False
) -> DatasetWriter:
    """Create a writer of the named format, which will fill an empty folder."""
    return writer_class_of(format)(folder, WriteOptions(conventions or Conventions(), jpeg))


def writer_class_of(format: str) -> type[DatasetWriter]:
    if format not in WRITABLE_FORMATS:
        raise GoodtakeError(f"There is no format {format!r}. Choose one of: {', '.join(WRITABLE_FORMATS)}.")
    writer_class: type[DatasetWriter] = resolve_name(f"{__package__}.{FORMATS[format].writer}")
    return writer_class
