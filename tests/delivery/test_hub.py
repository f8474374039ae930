import socket
import threading

import pytest
from huggingface_hub import DatasetCard, constants, scan_cache_dir

from goodtake import GoodtakeError, open_dataset
from goodtake.datasets.marks import changing_marks, usual_marks_path
from testbed.deliveries import small_delivery
from testbed.episodes import frame_number, numbers_in
from tests.support.mock_hub import TOKEN, MockHub, Repo


@pytest.fixture(scope="module")
def delivery(tmp_path_factory):
    return small_delivery(tmp_path_factory.mktemp("hub"), order={"licence": "CC-BY-4.0"})


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """The real client, which can reach the mock and nothing else."""
    look_up = socket.getaddrinfo

    def only_the_mock(host, port, *rest, **options):
        assert (host, port) == mock.server_address
        return look_up(host, port, *rest, **options)

    with MockHub() as mock:
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(socket, "getaddrinfo", only_the_mock)
        settings = {"ENDPOINT": mock.url, "HF_HUB_OFFLINE": False, "HF_HUB_DISABLE_XET": True}
        settings |= {"HF_HUB_DISABLE_TELEMETRY": True, "HF_TOKEN_PATH": str(tmp_path / "token")}
        settings |= {"HF_HUB_CACHE": str(tmp_path / "cache")}
        settings |= {"HUGGINGFACE_CO_URL_TEMPLATE": mock.url + "/{repo_id}/resolve/{revision}/{filename}"}
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield mock
        mock.shutdown()


def test_a_push_is_private_whole_and_tagged_for_lerobot(hub, delivery, goodtake):
    whole = {p.relative_to(delivery).as_posix(): p.read_bytes() for p in delivery.rglob("*") if p.is_file()}
    (delivery / "my notes.txt").write_text("not for the customer")
    (delivery / "sarm_progress.parquet").write_text("a trainer's")
    outcome = goodtake("push", delivery, "lab/cubes", "--json")
    (delivery / "my notes.txt").unlink()
    (delivery / "sarm_progress.parquet").unlink()
    assert outcome.status == 0, outcome.err
    assert outcome.json == {"url": f"{hub.url}/datasets/lab/cubes", "public": False}
    repo = hub.repos["lab/cubes"]
    assert (repo.private, repo.tags, repo.files) == (True, ["v3.0"], {".gitattributes": b"", **whole})
    assert DatasetCard(repo.files["README.md"].decode()).data.license == "cc-by-4.0"


def test_it_is_public_only_when_asked_and_never_overwrites(hub, delivery, goodtake):
    hub.repos = {"lab/open": Repo(private=False), "lab/full": Repo(private=True, files={"theirs": b"1"})}
    assert "is public" in goodtake("push", delivery, "lab/open").err
    assert "never overwritten" in goodtake("push", delivery, "lab/full").err
    assert [len(repo.files) for repo in hub.repos.values()] == [1, 1]
    assert goodtake("push", delivery, "lab/new", "--public").status == 0
    assert not hub.repos["lab/new"].private


@pytest.mark.parametrize("step", ["/commit/", "/tag/"])
def test_a_push_that_failed_part_way_is_finished_by_pushing_again(hub, delivery, goodtake, step):
    hub.refusing = step
    failed = goodtake("push", delivery, "lab/cubes")
    assert failed.status == 2 and "Could not upload to lab/cubes" in failed.err
    hub.refusing = None
    assert goodtake("push", delivery, "lab/cubes").status == 0
    assert (len(hub.repos["lab/cubes"].titles), hub.repos["lab/cubes"].tags) == (2, ["v3.0"])


def test_nothing_is_uploaded_unsigned_or_damaged(hub, tmp_path, goodtake, monkeypatch):
    delivery = small_delivery(tmp_path, 1)
    monkeypatch.delenv("HF_TOKEN")
    assert "not signed in" in goodtake("push", delivery, "lab/cubes").err
    (delivery / "meta/stats.json").unlink()
    assert "meta/stats.json is missing" in goodtake("push", delivery, "lab/cubes").err
    assert not hub.repos


def test_a_hub_id_is_read_wherever_a_path_is(hub, delivery, goodtake, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    goodtake("push", delivery, "acme/cubes")
    verified = goodtake("verify", "acme/cubes", "--skip-lerobot", "--json")
    assert (verified.status, verified.json["episodes"]) == (0, 3) and "Fetching acme/cubes" in verified.err
    hub.asked.clear()
    assert goodtake("convert", "hf://datasets/acme/cubes@v3.0", "out").status == 0
    assert numbers_in(open_dataset("out").episode(1).cameras["head"]) == [
        frame_number(1, row) for row in range(30)
    ]
    assert len(goodtake("check", "acme/cubes", "--json").json["episodes"]) == 3
    assert not [path for path in hub.asked if "/resolve/" in path], "nothing is downloaded twice"
    goodtake("init", "ws")
    imported = goodtake("import", "acme/cubes@v3.0", "--campaign", "c", "--workspace", "ws", "--json")
    assert imported.json["episodes"] == 3
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    dataset = open_dataset("https://huggingface.co/datasets/acme/cubes/tree/main")
    assert dataset.default_task == "cubes"
    with changing_marks(usual_marks_path(dataset.path)):
        pass
    assert not scan_cache_dir(tmp_path / "cache").warnings


def test_only_the_named_folder_is_downloaded_and_what_is_missing_is_named(
    hub, delivery, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    files = {f"a/{p.relative_to(delivery)}": p.read_bytes() for p in delivery.rglob("*") if p.is_file()}
    hub.repos["acme/many"] = Repo(True, files | {"b/large.bin": b"1"})
    assert len(open_dataset("hf://datasets/acme/many/a").indices) == 3
    assert not [path for path in hub.asked if "large" in path]
    for location, complaint in {
        "acme/nothing": "acme/nothing does not exist on this machine.*has no dataset acme/nothing",
        "acme/many@v9": "no revision 'v9'",
        "hf://datasets/acme/many/c": "has no c on the Hub",
        "hf://acme/many": "Write hf://datasets/",
    }.items():
        with pytest.raises(GoodtakeError, match=complaint):
            open_dataset(location)


@pytest.mark.parametrize(
    "typo", ["data/cbues", "dtaa/cubes", "./acme/cubes", "acme/cubes/", "acme/a.bag", "cubes"]
)
def test_a_mistyped_path_never_reaches_the_network(hub, goodtake, tmp_path, monkeypatch, typo):
    (tmp_path / "data/cubes").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    assert "does not exist" in goodtake("check", typo).err
    assert (goodtake("verify", typo).status, hub.asked) == (2, [])
