import json
import os
import signal
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from goodtake.base.workers.forking import share_cores_with_workers
from goodtake.catalog.database import Database
from goodtake.cli.main import main
from goodtake.episodes.encoder_priority import at_own_priority

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", WANDB_MODE="disabled")
share_cores_with_workers()
os.environ["GOODTAKE_TRACEBACK"] = "1"  # An unforeseen error fails its test, instead of exiting with 2.
os.environ.pop("GOODTAKE_WORKSPACE", None)
# A shell's background job ignores Ctrl-C, and so would every process that a test sends one to.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait for a server, a browser or the disk."""
    return os.cpu_count() + 1


@pytest.fixture(scope="session", autouse=True)
def migrate_an_empty_catalogue_only_once(tmp_path_factory):
    """Each new SQLite catalogue starts as a copy of one that has been through all the migrations."""
    migrated = tmp_path_factory.mktemp("migrated") / "catalog.db"
    database, migrate = Database(migrated), Database._migrate
    with database.transaction(write=False):
        pass
    database.close()
    content = migrated.read_bytes()

    def copy_and_migrate(database):
        if not database.shared:
            with suppress(OSError), Path(database.name).open("xb") as new:
                new.write(content)
        migrate(database)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Database, "_migrate", copy_and_migrate)
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol():
    """Tests also encode AV1 through lerobot and PyAV. A browser that inherited its priority would hang."""
    with at_own_priority():
        return (yield)


@pytest.fixture(scope="session")
def real_data():
    """Other people's datasets, read in place."""
    folder = os.environ.get("GOODTAKE_TEST_DATA")
    if not folder:
        pytest.skip("set GOODTAKE_TEST_DATA to the folder of real datasets")
    return Path(folder)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def goodtake(capsys):
    """Run the command line in this process: goodtake("check", path, "--json").json"""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
