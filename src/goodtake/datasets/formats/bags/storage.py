"""Opens one file of a bag, and gives its topics and its messages, still serialised."""

import shutil
import struct
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

import pyarrow as pa
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import ConnectionExtRosbag2, MessageDefinitionFormat

from goodtake.base.errors import DamagedError, GoodtakeError
from goodtake.datasets.formats.bags.messages import BagTopic, RawMessage
from goodtake.datasets.formats.bags.salvage import MCAP_MAGIC, SalvagedFile
from goodtake.episodes.placeholder_files import why_no_content

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class BagFile(Protocol):
    """An open file of a bag."""

    def topics(self) -> dict[str, BagTopic]:
        """Return by name the topics that have messages."""
        ...

    def messages(self, topics: Collection[str], from_log_ns: int | None = None) -> Iterator[RawMessage]:
        """Yield these topics' messages, in the same order every time."""
        ...


@dataclass(frozen=True)
class _IndexedFile:
    """A complete file, which rosbags reads through its index."""

    reader: rosbag1.Reader | rosbag2.Reader

    def topics(self) -> dict[str, BagTopic]:
        return {
            each.topic: BagTopic(
                each.topic,
                each.msgtype,
                each.ext.serialization_format if isinstance(each.ext, ConnectionExtRosbag2) else "ros1",
                each.msgdef.data if each.msgdef.format is MessageDefinitionFormat.MSG else "",
            )
            for each in self.reader.connections
            if each.msgcount
        }

    def messages(self, topics: Collection[str], from_log_ns: int | None = None) -> Iterator[RawMessage]:
        if chosen := [each for each in self.reader.connections if each.topic in topics]:
            for connection, log_ns, data in self.reader.messages(chosen, from_log_ns):
                yield RawMessage(connection.topic, log_ns, data)


@contextmanager
def open_bag_file(path: Path) -> Iterator[BagFile]:
    """Open a file, or what is whole of it. Whatever cannot be read within the block is a DamagedError."""
    try:
        with ExitStack() as stack:
            plain = path
            if path.suffix == ".zstd":
                plain = Path(stack.enter_context(TemporaryDirectory()), path.stem)
                with pa.input_stream(path, compression="zstd") as packed, plain.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
            yield _indexed(plain, stack) or SalvagedFile(plain)
    except GoodtakeError:
        raise
    except Exception as error:  # On a damaged file, rosbags raises whatever its parsing ran into.
        cause = why_no_content(path) or str(error).rstrip(".") or "it is damaged"
        raise DamagedError(f"{path} cannot be read as a bag: {cause}.") from error


def unpacked(data: bytes) -> bytes:
    """Undo the compression that ROS 2 can give each single message."""
    if data[:4] != _ZSTD_MAGIC:
        return data
    content: bytes = pa.input_stream(pa.py_buffer(data), compression="zstd").read()
    return content


def is_cut_short(path: Path) -> bool:
    """True if a file's end is missing, or its recorder never closed it. It reads no messages."""
    if path.suffix == ".zstd":
        return False
    with path.open("rb") as file:
        start, size = file.read(100), path.stat().st_size
        if start.startswith(MCAP_MAGIC):
            file.seek(-len(MCAP_MAGIC), 2)
            return size == len(MCAP_MAGIC) or file.read() != MCAP_MAGIC
    if start.startswith(b"SQLite format 3\0") and len(start) == 100:
        page_bytes, pages = struct.unpack_from(">H10xI", start, 16)
        journal = path.with_name(f"{path.name}-wal")
        is_unmerged = journal.is_file() and journal.stat().st_size > 0
        return is_unmerged or bool(size < pages * (65536 if page_bytes == 1 else page_bytes))
    if start.startswith(b"#ROSBAG"):
        with ExitStack() as stack:
            return _indexed(path, stack) is None
    return False


def _indexed(path: Path, stack: ExitStack) -> _IndexedFile | None:
    """Open a file with rosbags, which refuses one without an index, and MCAP from outside ROS 2."""
    try:
        reader = rosbag1.Reader(path) if path.suffix in (".bag", ".active") else rosbag2.Reader(path)
        stack.enter_context(reader)
    except Exception:  # As above. Reading it from its start then says what is wrong.
        return None
    return _IndexedFile(reader)
