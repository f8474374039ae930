"""Two Ray nodes give the verdicts and the bytes of a local run."""

import os
import shutil
import signal
import socket

import pytest

from goodtake.base.atomic_writes import sha256_of
from goodtake.base.errors import GoodtakeError
from goodtake.base.workers.pool import run_each
from goodtake.campaigns.verdict_log import latest_results
from goodtake.catalog.episodes import episode_ids
from goodtake.catalog.workspace import Workspace
from goodtake.datasets import prefetch
from goodtake.datasets.checking import check_dataset
from goodtake.datasets.formats.registry import open_dataset
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.converting import convert
from testbed.deliveries import accepted_takes
from testbed.episodes import make_dataset
from testbed.floor import configure
from testbed.servers import addresses_of
from tests.support.cluster import processes_of, two_nodes

EPISODES = 8


@pytest.fixture(scope="module")
def cluster():
    with two_nodes() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    """Pictures that must be encoded, and one episode that is cut short."""
    folder = make_dataset(
        tmp_path_factory.mktemp("stills"), EPISODES, "aloha-hdf5", rows=60, cameras=("a", "b")
    )
    os.truncate(folder / "episode_5.hdf5", 5000)
    return folder


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    return make_dataset(tmp_path_factory.mktemp("filmed"), EPISODES, rows=60)


def sums(folder, pattern="*"):
    found = {path.relative_to(folder): sha256_of(path) for path in folder.rglob(pattern) if path.is_file()}
    assert found
    return found


def deadly(source, marks):
    """The dataset, but the first worker to read episode 3 is killed. Each worker leaves its node's mark."""
    dataset, test_pid = open_dataset(source), os.getpid()
    read = open_dataset(source).episode

    def episode(index):
        if os.getpid() != test_pid:
            (marks / f"node-{os.getppid()}").touch()
            if index == 3 and not (marks / "killed").exists():
                (marks / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
        return read(index)

    marks.mkdir()
    dataset.episode = episode
    return dataset


def test_check_is_the_same_though_a_worker_is_killed(cluster, stills, tmp_path, goodtake):
    local = goodtake("check", stills, "--json")
    assert len({episode["verdict"] for episode in local.json["episodes"]}) > 1
    assert goodtake("check", stills, "--json", "--ray", cluster.address).json == local.json
    checked = check_dataset(deadly(stills, tmp_path / "marks"), ray=cluster.address)
    assert checked.as_json() == local.json
    assert (tmp_path / "marks/killed").exists() and len(list(tmp_path.glob("marks/node-*"))) == 2


@pytest.mark.parametrize(
    ("source", "to"), [("stills", "lerobot-v3"), ("filmed", "groot"), ("filmed", "zarr")]
)
def test_conversion_gives_the_same_bytes(cluster, source, to, request, tmp_path, goodtake, monkeypatch):
    arguments = "convert", request.getfixturevalue(source), "--to", to, "--json"
    local = goodtake(*arguments, tmp_path / "local").json
    monkeypatch.setenv("GOODTAKE_RAY", cluster.address)
    assert goodtake(*arguments, tmp_path / "ray").json == local
    assert sums(tmp_path / "ray") == sums(tmp_path / "local")


@pytest.mark.parametrize("on_ray", [True, False])
def test_conversion_survives_a_killed_worker(cluster, stills, tmp_path, monkeypatch, on_ray):
    alone = convert(stills, tmp_path / "alone")
    monkeypatch.setattr(prefetch, "_WORTH_WORKERS_S", 0)
    monkeypatch.setattr("goodtake.base.workers.pool._WORTH_A_POOL_S", 0)
    ray = cluster.address if on_ray else None
    assert convert(deadly(stills, tmp_path / "marks"), tmp_path / "helped", ray=ray) == alone
    assert sums(tmp_path / "helped") == sums(tmp_path / "alone") and (tmp_path / "marks/killed").exists()


def test_a_workspace_judges_and_exports_the_same(cluster, filmed, tmp_path, goodtake):
    with staffed_workspace(tmp_path / "local") as workspace:
        add_campaign(workspace)
        accepted_takes(workspace, range(4))
    goodtake("import", filmed, "--campaign", "theirs", "--workspace", tmp_path / "local")
    shutil.copytree(tmp_path / "local", tmp_path / "ray")
    (tmp_path / "store").mkdir()
    configure(tmp_path / "ray", workers={"ray": cluster.address}, store={"url": str(tmp_path / "store")})
    assert goodtake("sync", "--free", "--workspace", tmp_path / "ray").status == 0
    verdicts = []
    for name in ("local", "ray"):
        there = "--workspace", tmp_path / name
        assert goodtake("qa", "run", "theirs", *there).status in (0, 1)
        assert goodtake("export", "cubes", tmp_path / f"from-{name}", "--fps", 15, *there).status == 0
        with Workspace(tmp_path / name) as workspace, workspace.reading() as tx:
            verdicts.append(latest_results(tx, sorted(episode_ids(tx))))
    assert verdicts[0] == verdicts[1] and all(verdicts[0].values())
    for part in ("videos", "data"):
        assert sums(tmp_path / "from-ray" / part) == sums(tmp_path / "from-local" / part)
    assert sums(tmp_path / "from-ray", "stats.json") == sums(tmp_path / "from-local", "stats.json")


def test_a_node_that_lacks_the_files_blames_no_episode(cluster, tmp_path):
    with pytest.raises(GoodtakeError, match="cannot see"):
        list(run_each(abs, [1], None, 0, ray=cluster.address, paths=[tmp_path / "unmounted"]))


def test_everything_stays_on_loopback(cluster):
    assert list(run_each(abs, [-1], None, 0, ray=cluster.address)) == [(-1, 1)]
    assert addresses_of(processes_of(cluster)) == {"127.0.0.1"}


def test_a_wrong_address_is_refused_at_once(filmed, goodtake):
    assert "HOST:PORT" in goodtake("check", filmed, "--ray", "head").err
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        refused = goodtake("check", filmed, "--ray", f"127.0.0.1:{deaf.getsockname()[1]}")
    assert refused.status == 2 and "does not answer" in refused.err
