"""Reads a bag's file from its start, without its index, for as long as its records are whole.

A recorder writes the index last, so a file that was cut short has none, and rosbags refuses it.
"""

import struct
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import apsw
from rosbags.rosbag1.reader import Header, ReaderError, RecordType, decompressors, read_uint32
from rosbags.rosbag2.storage_mcap import decompress, read_string
from rosbags.typesys.msg import normalize_msgtype

from goodtake.datasets.formats import limits
from goodtake.datasets.formats.bags.messages import BagTopic, RawMessage

MCAP_MAGIC = b"\x89MCAP0\r\n"
_ROS1_MAGIC = b"#ROSBAG V2.0\n"
_MCAP_SCHEMA, _MCAP_CHANNEL, _MCAP_MESSAGE, _MCAP_CHUNK, _MCAP_DATA_END = 3, 4, 5, 6, 15

type _Message = tuple[BagTopic, int, bytes]


class SalvagedFile:
    """A file without a usable index. Every question reads it from its start."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def topics(self) -> dict[str, BagTopic]:
        return {topic.name: topic for topic, _, _ in self._whole_messages()}

    def messages(self, topics: Collection[str], from_log_ns: int | None = None) -> Iterator[RawMessage]:
        for topic, log_ns, data in self._whole_messages():
            if topic.name in topics and log_ns >= (from_log_ns or 0):
                yield RawMessage(topic.name, log_ns, data)

    def _whole_messages(self) -> Iterator[_Message]:
        with self._path.open("rb") as file:
            start = file.read(len(_ROS1_MAGIC))
            if start == _ROS1_MAGIC:
                with suppress(ReaderError, UnicodeError):
                    yield from _ros1_messages(file, {})
            elif start.startswith(MCAP_MAGIC):
                file.seek(len(MCAP_MAGIC))
                yield from _mcap_messages(file, {}, {})
            elif start.startswith(b"SQLite format"):
                yield from _sqlite_messages(self._path)
            else:
                raise ValueError("it does not start as a ROS 1, SQLite or MCAP file does")


def _up_to(source: BinaryIO, size: int) -> bytes:
    return source.read(min(size, limits.BLOCK_BYTES))


def _ros1_messages(source: BinaryIO, topics: dict[int, BagTopic]) -> Iterator[_Message]:
    """Yield messages until the data ends. The chunk that a recorder left open states a length of 0."""
    while source.read(1):
        source.seek(-1, 1)
        header, size = Header.read(source), read_uint32(source)
        kind, data = header.get_uint8("op"), _up_to(source, size)
        if kind == RecordType.CHUNK:
            compression = header.get_string("compression")
            if compression != "none" and not 0 < size == len(data):
                return
            limits.require_at_most(limits.BLOCK_BYTES, header.get_uint32("size"), "bytes in a chunk", "A bag")
            yield from _ros1_messages(BytesIO(decompressors[compression](data)), topics)
        elif len(data) < size:
            return
        elif kind == RecordType.CONNECTION:
            about = Header.read(BytesIO(struct.pack("<I", size) + data))
            type_name, definition = about.get_string("type"), about.get_string("message_definition")
            topics[header.get_uint32("conn")] = BagTopic(
                header.get_string("topic"), normalize_msgtype(type_name), "ros1", definition
            )
        elif kind == RecordType.MSGDATA and (topic := topics.get(header.get_uint32("conn"))):
            yield topic, header.get_time("time"), data


def _mcap_messages(
    source: BinaryIO, schemas: dict[int, tuple[str, str]], topics: dict[int, BagTopic]
) -> Iterator[_Message]:
    while len(start := source.read(9)) == 9 and start[0] not in (0, _MCAP_DATA_END):
        kind, size = struct.unpack("<BQ", start)
        record = BytesIO(content := _up_to(source, size))
        if kind == _MCAP_CHUNK and len(content) >= 40:
            unpacked_bytes, crc = struct.unpack("<16xQI", record.read(28))
            compression = record.read(read_uint32(record)).decode()
            records = record.read()[8:]
            if len(content) == size:
                limits.require_at_most(limits.BLOCK_BYTES, unpacked_bytes, "bytes in a chunk", "A bag")
                records = decompress(records, compression, unpacked_bytes, crc)
            elif compression:
                return
            yield from _mcap_messages(BytesIO(records), schemas, topics)
        elif len(content) < size:
            return
        elif kind == _MCAP_SCHEMA:
            (key,), name, language = (
                struct.unpack("<H", record.read(2)),
                read_string(record),
                read_string(record),
            )
            is_ros = language in ("ros1msg", "ros2msg")
            schemas[key] = (normalize_msgtype(name), read_string(record)) if is_ros else (name, "")
        elif kind == _MCAP_CHANNEL:
            key, schema = struct.unpack("<HH", record.read(4))
            type_name, definition = schemas.get(schema, ("no schema", ""))
            topics[key] = BagTopic(read_string(record), type_name, read_string(record), definition)
        elif kind == _MCAP_MESSAGE:
            key, log_ns = struct.unpack("<H4xQ8x", record.read(22))
            if key in topics:
                yield topics[key], log_ns, record.read()


class _WholePagesFile(apsw.VFSFile):
    """An SQLite file without the page that was cut, which SQLite would silently fill with zeros."""

    def xFileSize(self) -> int:
        size, stated = super().xFileSize(), int.from_bytes(self.xRead(2, 16))
        return size - size % (stated if stated > 1 else 65536)


class _WholePagesFileSystem(apsw.VFS):
    def xOpen(self, name: str | apsw.URIFilename | None, flags: list[int]) -> apsw.VFSFile:
        return _WholePagesFile("", name, flags)


_WHOLE_PAGES = _WholePagesFileSystem(__name__, "")
"""It stays registered under this module's name for as long as it is referred to."""


def _sqlite_messages(path: Path) -> Iterator[_Message]:
    address, flags = (
        f"{path.absolute().as_uri()}?immutable=1",
        apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI,
    )
    with closing(apsw.Connection(address, flags, vfs=__name__)) as database:
        database.execute(
            "PRAGMA writable_schema = ON"
        )  # Otherwise a file that is too short is refused whole.
        definitions: dict[str, str] = {}
        with suppress(apsw.SQLError, apsw.CorruptError):  # Before ROS 2 Iron there was no such table.
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            definitions = dict(database.execute(f"{query} WHERE encoding = 'ros2msg'"))
        rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
        topics = {
            key: BagTopic(name, kind, encoding, definitions.get(kind, ""))
            for key, name, kind, encoding in rows
        }
        with suppress(apsw.CorruptError):
            for key, log_ns, data in database.execute("SELECT topic_id, timestamp, data FROM messages"):
                if key not in topics or not isinstance(data, bytes):
                    return
                yield topics[key], log_ns, data
