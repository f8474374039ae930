"""Reads the arrays and images of an HDF5 file safely: sizes are checked, and links to other files refused."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from goodtake.base.errors import DamagedError, RefusedError
from goodtake.datasets.formats import limits
from goodtake.datasets.formats.image_sequence import (
    ImageSequence,
    bgr_to_rgb,
    decode_image,
    is_picture,
    layout_of,
)
from goodtake.datasets.formats.outcomes import SUCCESS_KEYS
from goodtake.episodes.episode import Column
from goodtake.episodes.placeholder_files import why_no_content
from goodtake.episodes.video import Image

_DEEPEST = 5
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG")


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    """Open an HDF5 file for a `with` block, in which any failure to read becomes a DamagedError."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        cause = "it was cut short" if "truncated" in str(error) else " ".join(str(error).split())
        raise DamagedError(f"{path} cannot be read as HDF5: {why_no_content(path) or cause}.") from error


def member(group: h5py.Group, name: str) -> Any:
    """Return a group's child of that name, or None. A child that is stored in another file is refused."""
    link = group.get(name, getlink=True)
    found = group[name] if isinstance(link, h5py.HardLink) else None
    if isinstance(link, h5py.ExternalLink) or (
        isinstance(found, h5py.Dataset) and (found.external or found.is_virtual)
    ):
        raise RefusedError(
            f"{group.file.filename} keeps {name} in another file, which may be outside the dataset. "
            "If you trust it, copy everything into one file with `h5repack --merge`."
        )
    return found


def arrays_in(group: h5py.Group, depth: int = _DEEPEST) -> dict[str, h5py.Dataset]:
    """Return all arrays under a group, by their paths from it."""
    arrays = {}
    for name in group:
        found = member(group, name)
        if isinstance(found, h5py.Dataset) and found.shape is not None:
            arrays[name] = found
        elif isinstance(found, h5py.Group) and depth:
            arrays |= {f"{name}/{path}": array for path, array in arrays_in(found, depth - 1).items()}
    return arrays


def success_marks(group: h5py.Group) -> dict[str, Any]:
    """Return an episode's attributes, and arrays of one value, that say whether it did its task."""
    arrays = {key: member(group, key) for key in SUCCESS_KEYS}
    return {
        key: array[()] for key, array in arrays.items() if isinstance(array, h5py.Dataset) and array.size == 1
    } | {key: group.attrs[key] for key in SUCCESS_KEYS if key in group.attrs}


def text_of(value: object) -> str:
    """Return the first string in an attribute or array, or "" if it holds none."""
    if isinstance(value, np.ndarray):
        value = value.flat[0] if value.size else ""
    text = value.decode(errors="replace") if isinstance(value, bytes) else value
    return text.strip() if isinstance(text, str) else ""


@dataclass(frozen=True, eq=False)
class Hdf5ImageSequence(ImageSequence):
    """A camera stored as an HDF5 array of raw or compressed images."""

    path: Path
    name: str
    swap_red_blue: bool
    rows: int | None = None
    """How many of the pictures count, if the rest are padding."""

    def images(self, start: int = 0, stop: int | None = None) -> Iterator[Image]:
        with open_hdf5(self.path) as file:
            array = file[self.name]
            for row in range(len(array))[: self.rows][start:stop]:
                image = self.layout.image(_picture(array, row), f"{self.path} ({self.name})")
                yield np.ascontiguousarray(bgr_to_rgb(image)) if self.swap_red_blue else image


@dataclass(frozen=True)
class Hdf5Contents:
    """One episode's HDF5 arrays, sorted into columns, cameras and the rest."""

    columns: dict[str, Column]
    cameras: dict[str, Hdf5ImageSequence]
    others: list[str]
    """The names of arrays that do not have one value of a fixed shape for each row."""

    def cut_to(self, rows: int) -> "Hdf5Contents":
        """Return the first rows only."""
        return Hdf5Contents(
            {name: Column(column.values[:rows]) for name, column in self.columns.items()},
            {name: replace(camera, rows=rows) for name, camera in self.cameras.items()},
            self.others,
        )


def read_contents(
    path: Path, arrays: Mapping[str, h5py.Dataset], rows: int, swap_red_blue: bool
) -> Hdf5Contents:
    """Sort an episode's arrays into columns, which are read now, and cameras, which are read on demand."""
    limits.require_at_most(limits.EPISODE_ROWS, rows, "rows in an episode", path)
    contents = Hdf5Contents({}, {}, [])
    for name, array in arrays.items():
        where = f"{path} ({name})"
        limits.require_at_most(
            limits.BLOCK_BYTES, math.prod(array.chunks or ()) * array.dtype.itemsize, "bytes a chunk", where
        )
        if raw := is_picture(name, array.shape[1:]):
            limits.require_image_size(max(array.shape[1:]), 0, where)
        else:
            limits.require_at_most(limits.ROW_VALUES, math.prod(array.shape[1:]), "values in a row", where)
        if array.shape and array.size and (raw or _holds_files(array)):
            if len(array) != rows or not array.id.get_storage_size():
                found = len(array) if array.id.get_storage_size() else 0
                raise DamagedError(f"{where} has {found} pictures for the episode's {rows} rows.")
            contents.cameras[name] = Hdf5ImageSequence(
                layout_of(_picture(array, 0)), path, array.name, swap_red_blue
            )
        elif array.shape[:1] == (rows,) and array.size and (values := _values(array, where)) is not None:
            contents.columns[name] = Column(values)
        else:
            contents.others.append(name)
    return contents


def _values(array: h5py.Dataset, where: str) -> NDArray[Any] | None:
    limits.require_column_size(array.shape, array.dtype.itemsize, where)
    if h5py.check_string_dtype(array.dtype):
        return np.array(array.asstr("utf-8", errors="replace")[()].tolist(), np.str_)
    if array.dtype.kind not in "biuf" or not array.id.get_storage_size():  # created, but never filled
        return None
    return np.asarray(array[()], array.dtype.newbyteorder("="))


def _holds_files(array: h5py.Dataset) -> bool:
    """True if an array holds JPEG or PNG files, as padded rows of bytes, ragged rows or byte strings."""
    may = (array.ndim == 2 and array.dtype == np.uint8) or (array.ndim == 1 and array.dtype.kind in "OSV")
    first = array[0] if may else None
    return isinstance(first, bytes | np.ndarray | np.void) and bytes(first).startswith(_SIGNATURES)


def _picture(array: h5py.Dataset, row: int) -> NDArray[Any]:
    if array.ndim > 2:
        return np.asarray(array[row])
    # ALOHA's recorder gives OpenCV red first, so OpenCV gives it back red first.
    return decode_image(bytes(array[row]), f"{array.file.filename} ({array.name}, row {row})")
