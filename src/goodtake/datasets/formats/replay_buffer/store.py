"""Opens the arrays of a zarr folder or zip file safely: sizes are checked, and codecs such as
pickle refused.
"""

import json
import math
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import zarr
from numpy.typing import NDArray

from goodtake.base.errors import DamagedError, GoodtakeError, RefusedError
from goodtake.datasets.formats import limits
from goodtake.datasets.formats.folder import DatasetFolder
from goodtake.datasets.formats.image_sequence import ImageSequence
from goodtake.episodes.video import Image

ENDS = "meta/episode_ends"
PICTURE_BATCH_BYTES = 2**23
"""How many bytes of pictures are read or written at once."""
# numcodecs also has `pickle`, which runs whatever a chunk tells it to.
_PLAIN_CODECS = {
    *("blosc", "zlib", "gzip", "bz2", "lzma", "lz4", "zstd", "shuffle", "delta", "fixedscaleoffset"),
    *("quantize", "bitround", "packbits", "astype", "crc32", "crc32c", "adler32", "fletcher32", "vlen-utf8"),
    *("bytes", "transpose", "sharding_indexed"),
    *(f"imagecodecs_{name}" for name in ("jpegxl", "jpeg2k", "jpeg", "png", "webp", "avif")),
}


class ZarrStore:
    """The arrays and attributes of one zarr folder or zip file.

    It lists the files once and keeps none open, so that it can be sent to a worker process.
    """

    def __init__(self, path: Path, folder: DatasetFolder) -> None:
        self.path = path
        self._prefix = ""
        self._descriptions: dict[str, dict[str, Any]] = {}
        with self._reading():
            if path.is_dir():
                self._list_folder(folder)
            else:
                self._list_zip()
        self.arrays = [
            name.rpartition("/")[0]
            for name, content in sorted(self._descriptions.items())
            if "shape" in content
        ]
        for name, content in self._descriptions.items():
            for codec in _codecs_in([content.get(key) for key in ("compressor", "filters", "codecs")]):
                if codec.removeprefix("numcodecs.") not in _PLAIN_CODECS:
                    raise RefusedError(
                        f"{path} ({name}) needs the codec {codec!r}, which goodtake does not run. "
                        "Save it again with Blosc or JPEG XL."
                    )

    def attribute(self, name: str) -> object:
        """Return an attribute of the root group, or None."""
        attributes = self._descriptions.get(".zattrs") or self._descriptions.get("zarr.json", {}).get(
            "attributes"
        )
        return attributes.get(name) if isinstance(attributes, dict) else None

    @contextmanager
    def array(self, name: str) -> Iterator[Any]:
        """Open an array for a `with` block, in which any failure to read becomes a DamagedError."""
        _register_picture_codecs()
        with self._reading(name):
            store = _zarr_store(self.path, self.path.stat().st_mtime_ns, os.getpid())
            version = 2 if f"{name}/.zarray" in self._names else 3
            array = zarr.open_array(store, path=self._prefix + name, mode="r", zarr_format=version)
            size = math.prod(array.shards or array.chunks) * array.dtype.itemsize
            limits.require_at_most(limits.BLOCK_BYTES, size, "bytes a chunk", f"{self.path} ({name})")
            yield array

    def lacks_chunks(self, name: str, array: Any, start: int, stop: int) -> bool:
        """True if any chunk of these rows is missing. zarr itself would silently read it as zeros."""
        sizes = array.shards or array.chunks
        others = (range(-(-length // size)) for length, size in zip(array.shape[1:], sizes[1:], strict=True))
        places = product(range(start // sizes[0], -(-stop // sizes[0])), *others)
        return any(f"{name}/{array.metadata.encode_chunk_key(place)}" not in self._names for place in places)

    def _list_folder(self, folder: DatasetFolder) -> None:
        within = self.path.relative_to(folder.root)
        files = [file for part in ("data", "meta") for file in folder.find(within / part)]
        files += filter(Path.is_file, (folder.file(within / name) for name in (".zattrs", "zarr.json")))
        self._names = {file.relative_to(self.path).as_posix() for file in files}
        for name in filter(_is_metadata, self._names):
            folder.metadata_file(within / name)
        for name in filter(_is_description, self._names):
            self._descriptions[name] = folder.json_object((within / name).as_posix())

    def _list_zip(self) -> None:
        with zipfile.ZipFile(self.path) as archive:
            sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
            limits.require_at_most(
                limits.BLOCK_BYTES, max(sizes.values(), default=0), "bytes in one file", self.path
            )
            self._prefix = min(
                (name.partition(ENDS)[0] for name in sizes if ENDS in name), key=len, default=""
            )
            self._names = {name.removeprefix(self._prefix) for name in sizes if name.startswith(self._prefix)}
            for name in filter(_is_metadata, self._names):
                limits.require_metadata_size(sizes[self._prefix + name], f"{self.path} ({name})")
            for name in filter(_is_description, self._names):
                self._descriptions[name] = dict(json.loads(archive.read(self._prefix + name)))

    @contextmanager
    def _reading(self, name: str = "") -> Iterator[None]:
        try:
            yield
        except GoodtakeError:
            raise
        except Exception as error:  # each codec raises errors of its own
            where = f"{self.path} ({name})" if name else self.path
            raise DamagedError(
                f"{where} cannot be read as zarr: {str(error).rstrip('.') or type(error).__name__}."
            ) from error


def _is_metadata(name: str) -> bool:
    """True for a description, and for an array's attributes, which zarr itself reads on opening it."""
    return _is_description(name) or name.endswith("/.zattrs")


def _is_description(name: str) -> bool:
    return name == ".zattrs" or name.rpartition("/")[2] in (".zarray", "zarr.json")


# Reading a large zip's directory takes seconds. A forked process must not share the file's position.
@lru_cache(maxsize=1)
def _zarr_store(path: Path, changed_ns: int, process: int) -> Any:
    if path.is_dir():
        return zarr.storage.LocalStore(path, read_only=True)
    return zarr.storage.ZipStore(path, mode="r")


@cache
def _register_picture_codecs() -> None:
    from imagecodecs.numcodecs import register_codecs

    register_codecs(verbose=False)


def _codecs_in(content: object) -> Iterator[str]:
    if isinstance(content, dict):
        yield from (str(content[key]) for key in ("id", "name") if key in content)
        content = list(content.values())
    if isinstance(content, list):
        for part in content:
            yield from _codecs_in(part)


@dataclass(frozen=True, eq=False)
class ZarrImageSequence(ImageSequence):
    """A camera stored as rows of a zarr array of images."""

    store: ZarrStore
    name: str
    rows: range

    def images(self, start: int = 0, stop: int | None = None) -> Iterator[Image]:
        rows, where = self.rows[start:stop], f"{self.store.path} ({self.name})"
        for batch in self._batches(rows):
            yield from (self.layout.image(picture, where) for picture in batch)

    def _batches(self, rows: range) -> Iterator[NDArray[Any]]:
        with self.store.array(self.name) as array:
            chunk_bytes = array.chunks[0] * math.prod(array.shape[1:]) * array.dtype.itemsize
            step = array.chunks[0] * max(PICTURE_BATCH_BYTES // chunk_bytes, 1)
            for edge in range(rows.start - rows.start % step, rows.stop, step):
                first, end = max(edge, rows.start), min(edge + step, rows.stop)
                if end > array.shape[0] or self.store.lacks_chunks(self.name, array, first, end):
                    raise DamagedError(
                        f"{self.store.path} ({self.name}) lacks pictures of rows {first} to {end}."
                    )
                yield array[first:end]
