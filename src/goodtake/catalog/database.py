"""Connects to a catalogue in SQLite or PostgreSQL, runs its transactions, and migrates it to
today's schema.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import Any

import psutil
import sqlalchemy as sa

from goodtake.base.errors import GoodtakeError, RefusedError, UnreachableError, import_extra, require_version

type Transaction = sa.Connection
"""An open transaction on the catalogue. Code outside this package only passes it on."""

_MIGRATIONS = Path(__file__).parent / "migrations"
_BUSY_TIMEOUT_S = 60
_IDS_A_QUERY = 5_000
_WRITERS_LOCK = int.from_bytes(b"goodtake") >> 1
_NETWORK_FILE_SYSTEMS = {
    "nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "ceph", "glusterfs", "lustre", "gpfs", "beegfs",
    "webdav", "davfs", "sshfs", "s3fs", "rclone", "gcsfuse", "juicefs", "ceph-fuse",
}  # fmt: skip
# A rig must notice a dead network within seconds, and one that vanishes mid-write must not block the others.
_POSTGRES = {
    "connect_timeout": 3,
    "tcp_user_timeout": 5_000,
    "keepalives_idle": 3,
    "keepalives_interval": 1,
    "keepalives_count": 3,
    "options": "-c tcp_keepalives_idle=10 -c tcp_keepalives_interval=2 -c tcp_keepalives_count=3 "
    f"-c lock_timeout={_BUSY_TIMEOUT_S}s",
}


class Database:
    """A catalogue's database. It connects, and runs any pending migrations, when it is first used."""

    def __init__(self, place: Path | str) -> None:
        """Prepare a connection to `place`, which is the path of a SQLite file or a PostgreSQL URL."""
        self.shared = isinstance(place, str)
        self._engine = _postgres(place) if isinstance(place, str) else _sqlite(place)
        url = self._engine.url.set(drivername="postgresql", query={})
        self.name = url.render_as_string(hide_password=True) if self.shared else str(place)
        self._current = False

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Transaction]:
        """Open a transaction. Writers take one lock first, so that what they read stays true until they
        commit.
        """
        if not self._current:
            self._migrate()
            self._current = True
        with self._begin(write) as tx:
            yield tx

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _begin(self, write: bool) -> Iterator[Transaction]:
        try:
            with self._engine.begin() as tx:
                if not self.shared:
                    tx.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                elif write:
                    tx.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")
                else:
                    tx.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                yield tx
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).strip().splitlines()[0].rstrip(".")
            if self.shared and (error.connection_invalidated or isinstance(error, sa.exc.OperationalError)):
                raise UnreachableError(
                    f"The catalogue {self.name} does not answer: {cause}. Check the server, "
                    "the network and the URL."
                ) from error
            raise GoodtakeError(
                f"The catalogue {self.name} cannot be used: {cause}. Sealed episodes are unharmed. "
                "Check its free space and permissions, or restore it from a backup."
            ) from error

    def _migrate(self) -> None:
        newest = max(int(path.name[:4]) for path in (_MIGRATIONS / "versions").glob("[0-9]*.py"))
        with self._begin(write=False) as tx:
            versioned = sa.inspect(tx).has_table("alembic_version")
            found = int(tx.scalar(sa.text("SELECT version_num FROM alembic_version"))) if versioned else 0
        require_version(found, newest, f"The catalogue {self.name}")
        if found < newest:
            from alembic import command, config

            settings = config.Config()
            settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
            with self._begin(write=True) as tx:
                settings.attributes["connection"] = tx
                command.upgrade(settings, "head")


def _sqlite(path: Path) -> sa.Engine:
    mounts = [
        mount for mount in psutil.disk_partitions(all=True) if path.resolve().is_relative_to(mount.mountpoint)
    ]
    mounts.sort(key=lambda mount: len(mount.mountpoint))
    if mounts and mounts[-1].fstype.removeprefix("fuse.") in _NETWORK_FILE_SYSTEMS:
        raise RefusedError(
            f"{path.parent} is on a network file system ({mounts[-1].fstype}), "
            "where SQLite's locks do not hold and "
            "the catalogue would be corrupted. Keep the workspace on a local disk; to share it, "
            "use PostgreSQL."
        )
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)), connect_args={"timeout": _BUSY_TIMEOUT_S}
    )
    sa.event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # The driver would begin transactions late, and not for DDL.
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _postgres(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise GoodtakeError(
            "A catalogue's URL looks like postgresql://USER@HOST:PORT/DATABASE, and this one does not."
        )
    import_extra("psycopg", "floor")
    options = {key: value for key, value in _POSTGRES.items() if key not in url.query}
    return sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_pre_ping=True,
        connect_args=options,
        json_serializer=_strict_json,
    )


def _strict_json(value: object) -> str:
    """Encode JSON with null for NaN and infinity, which findings may hold and PostgreSQL refuses."""
    return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))


def in_batches[T](values: Iterable[T]) -> Iterator[tuple[T, ...]]:
    """Split the values of an IN clause, of which a database takes only so many. They are copied first."""
    return batched(list(values), _IDS_A_QUERY)
