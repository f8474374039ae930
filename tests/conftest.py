import json
import os
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from goodtake.cli.main import main
from goodtake.episodes.encoder_priority import at_own_priority

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", WANDB_MODE="disabled", OMP_NUM_THREADS="1")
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
