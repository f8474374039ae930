"""Converts one dataset, open or not, with no edits."""

from pathlib import Path

from goodtake.base.progress import no_progress
from goodtake.datasets.conversion import ConversionOptions
from goodtake.datasets.conversion_sources import ConversionSource
from goodtake.datasets.convert import convert_sources
from goodtake.datasets.formats.reader import DatasetReader
from goodtake.datasets.formats.registry import open_dataset
from goodtake.datasets.formats.table import DEFAULT_FORMAT


def convert(
    source, destination, to=DEFAULT_FORMAT, *, jpeg=False, leave_out=None, progress=no_progress, ray=None
):
    """Write a dataset, given as a reader or a path, to a new folder in the format `to`."""
    dataset = source if isinstance(source, DatasetReader) else open_dataset(source)
    sources = [ConversionSource(dataset, dataset.indices, leave_out or {})]
    options = ConversionOptions(to, jpeg=jpeg, ray=ray)
    return convert_sources(sources, Path(destination), options, progress)
