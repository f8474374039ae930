"""A real PostgreSQL and a real S3 server (MinIO) on loopback, which a test can kill and start again.

`./run test` installs them."""

import http.client
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import psycopg
import pytest

from testbed.ports import free_port

INSTALLED = Path(__file__).parents[1] / ".venv-servers"
PATIENCE_S = 400

# The client may look for credentials nowhere but in its options, and in no cloud's metadata service.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_DEFAULT_REGION="us-east-1",
    AWS_MAX_ATTEMPTS="1",
)
os.environ.pop("AWS_PROFILE", None)


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain until {what}"
        time.sleep(0.1)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def addresses_of(processes):
    """Both ends of every network socket that these have open."""
    found = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            ends = (end for each in process.net_connections() for end in (each.laddr, each.raddr) if end)
            found |= {end.ip.removeprefix("::ffff:") for end in ends}
    return found


class _Server:
    def __init__(self, folder):
        assert INSTALLED.exists(), f"{INSTALLED} is missing: `./run test` installs it"
        self.folder, self.port, self.secret = folder, free_port(), secrets.token_hex(12)
        self.process = None

    def start(self):
        with (log := self.folder / "log").open("ab") as output:
            self.process = self._launch(stdout=output, stderr=output, cwd=self.folder)
        wait_until(lambda: self.process.poll() is not None or self._answers(), "the server answered")
        assert self.process.poll() is None, log.read_text()

    def kill(self):
        """As a crash would: it and its children at once, with no time to tidy up."""
        self.process.send_signal(signal.SIGSTOP)
        children = self.process.children(recursive=True)
        for process in (self.process, *children):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        self.process = None
        wait_until(lambda: all(map(has_ended, children)), "its children ended")

    @contextmanager
    def down(self):
        self.kill()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def running(self):
        try:
            self.start()
            yield self
        finally:
            if self.process and self.process.poll() is None:
                self.process.send_signal(signal.SIGQUIT)
                self.process.wait()


class Postgres(_Server):
    def __init__(self, folder):
        super().__init__(folder)
        self._home, self._as = INSTALLED, {"env": {"TZ": "GMT"}}
        (password := folder / "password").write_text(self.secret)
        if os.geteuid() == 0:  # It refuses root, and its stand-in may not be allowed into the checkout.
            nobody = pwd.getpwnam("nobody")
            self._as |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            self._home = _readable_copy(folder / "programs")
            for path in (folder, password):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        options = ["-Ugoodtake", f"--pwfile={password}", "-Apassword", "-EUTF8", "--no-locale", "--no-sync"]
        command = [self._home / "bin/initdb", *options, "data"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, **self._as)

    def new_database(self):
        """The URL of an empty one."""
        name = f"lab_{secrets.token_hex(4)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database):
        return f"postgresql://goodtake:{self.secret}@127.0.0.1:{self.port}/{database}?connect_timeout=60"

    def _launch(self, **streams):
        # A killed process loses nothing that it has handed to the kernel, so syncing would only cost time.
        settings = [
            "listen_addresses=127.0.0.1",
            "unix_socket_directories=",
            "fsync=off",
            "shared_buffers=32MB",
        ]
        options = [f"--{setting}" for setting in (f"port={self.port}", *settings)]
        return psutil.Popen([self._home / "bin/postgres", "-Ddata", *options], **self._as, **streams)

    def _answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self._url("postgres")):
            return True
        return False


def _readable_copy(destination):
    def link_or_copy(source, copy):
        if os.stat(source).st_mode & 0o004:  # noqa: PTH116
            with suppress(OSError):
                return os.link(source, copy)
        return Path(shutil.copyfile(source, copy)).chmod(0o755)

    unneeded = shutil.ignore_patterns("minio", "man", "doc", "terminfo", "zoneinfo", "locale", "*.a")
    for part in ("bin", "lib", "share"):
        shutil.copytree(INSTALLED / part, destination / part, True, unneeded, link_or_copy)
    for folder, _, _ in destination.walk():
        folder.chmod(0o755)
    return destination


class S3(_Server):
    def new_store(self):
        """The `[store]` table for an empty bucket."""
        bucket = f"lab-{secrets.token_hex(4)}"
        self.client().mkdir(bucket)
        return {"url": f"s3://{bucket}/episodes", "options": self._options()}

    def client(self):
        import s3fs

        return s3fs.S3FileSystem(use_listings_cache=False, **self._options())

    def _options(self):
        return {"endpoint_url": f"http://127.0.0.1:{self.port}", "key": "goodtake", "secret": self.secret}

    def _launch(self, **streams):
        quiet = dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
        owner = {"MINIO_ROOT_USER": "goodtake", "MINIO_ROOT_PASSWORD": self.secret, "HOME": str(self.folder)}
        command = [INSTALLED / "bin/minio", "server", "--quiet", f"--address=127.0.0.1:{self.port}", "data"]
        return psutil.Popen(command, env=quiet | owner, **streams)

    def _answers(self):
        with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200
        return False


@contextmanager
def started(kind):
    # pytest's own folders are closed to other users.
    with TemporaryDirectory(prefix="goodtake-", dir="/tmp") as folder, kind(Path(folder)).running() as server:
        yield server


@pytest.fixture(scope="module")
def postgres():
    with started(Postgres) as server:
        yield server


@pytest.fixture(scope="module")
def s3():
    with started(S3) as server:
        yield server
