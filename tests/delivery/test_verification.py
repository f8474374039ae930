import hashlib
import json
import shutil
import subprocess
from importlib import metadata

import pyarrow.parquet as pq
import pytest

from goodtake.base.atomic_writes import sha256_of
from goodtake.base.errors import GoodtakeError
from goodtake.delivery.manifest import parse_manifest, write_manifest
from goodtake.delivery.verification import verify
from testbed.deliveries import manifest_in, small_delivery

DATA = "data/chunk-000/file-000.parquet"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return small_delivery(tmp_path_factory.mktemp("verify"), order={"validation_share": 0.3})


@pytest.fixture
def delivery(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def problems(delivery):
    return verify(delivery, with_lerobot=False).problems


def reseal(delivery, **sums):
    """As an exporter with a fault would: the checksums are right for what is wrong."""
    path = delivery / "delivery.json"
    manifest = parse_manifest(path.read_bytes(), path)
    manifest.sha256 = {name: sha256_of(delivery / name) for name in manifest.sha256} | sums
    write_manifest(delivery, manifest)


def test_any_flipped_byte_or_missing_file_fails_and_is_named(delivery):
    files = [path for path in delivery.rglob("*") if path.is_file()]
    assert len(files) > 12
    for path in files:
        name, content = path.relative_to(delivery).as_posix(), path.read_bytes()
        for at in (0, 21, len(content) // 2, len(content) - 20, len(content) - 1):
            path.write_bytes(content[:at] + bytes([content[at] ^ 2]) + content[at + 1 :])
            [problem] = problems(delivery)
            assert name in problem
        path.unlink()
        assert problems(delivery) == [f"{name} is missing."]
        path.write_bytes(content)
    assert not problems(delivery)


def test_sha256sum_agrees(delivery):
    program = ["sha256sum"] if shutil.which("sha256sum") else ["shasum", "-a", "256"]
    assert subprocess.run([*program, "-c", "SHA256SUMS"], cwd=delivery, capture_output=True).returncode == 0


def test_an_added_table_fails_and_other_additions_do_not(delivery):
    for name in (".DS_Store", ".gitattributes", "notes.txt"):
        (delivery / name).write_text("mine")
    checked = verify(delivery, with_lerobot=False)
    assert (checked.problems, checked.notes) == (
        [],
        ["Not part of the delivery, and not checked: notes.txt."],
    )
    shutil.copy(delivery / DATA, delivery / "data/chunk-000/file-000 (1).parquet")
    assert "file-000 (1).parquet" in problems(delivery)[0]


def test_what_trainers_derive_is_no_damage_but_a_table_among_the_data_is(delivery):
    derived = ("sarm_progress.parquet", "meta/relative_stats.json", "outputs/eval/data/0/rollouts.parquet")
    for name in (*derived, "assets/cubes/norm_stats.json", "outputs/rollout.hdf5"):
        (delivery / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(delivery / DATA, delivery / name)
    assert problems(delivery) == []
    for name in ("validation/data/chunk-000/file-001.parquet", "meta/episodes/chunk-000/file-001.parquet"):
        shutil.copy(delivery / DATA, delivery / name)
        assert problems(delivery)[0].startswith(f"{name} is not part of the delivery")


def test_right_checksums_do_not_hide_a_wrong_structure(delivery):
    [video] = delivery.glob("videos/*/*/*.mp4")
    shutil.copy(next(delivery.glob("validation/videos/*/*/*.mp4")), video)
    reseal(delivery)
    [problem] = problems(delivery)
    assert "Episode 1 of the train split" in problem


def test_lerobot_catches_what_only_lerobot_minds(delivery, goodtake):
    table = pq.read_table(delivery / DATA)
    pq.write_table(table.append_column("undeclared", table["index"]), delivery / DATA)
    reseal(delivery)
    assert goodtake("verify", delivery, "--skip-lerobot").status == 0
    outcome = goodtake("verify", delivery, "--json")
    assert outcome.status == 1
    assert outcome.json["problems"][0].startswith("lerobot 0.6.1 cannot load it")


def test_without_lerobot_it_says_that_it_did_not_try(delivery, goodtake, monkeypatch):
    def absent(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "version", absent)
    outcome = goodtake("verify", delivery, "--json")
    assert (outcome.status, outcome.json["episodes"], outcome.json["loaded_by"]) == (0, 3, None)
    assert "not installed" in outcome.json["notes"][0]


def test_a_manifest_cannot_name_a_file_outside(delivery):
    (outside := delivery.parent / "outside.txt").write_text("not yours")
    reseal(delivery, **{"../outside.txt": sha256_of(outside)})
    with pytest.raises(GoodtakeError, match="outside it"):
        verify(delivery)


def test_a_newer_manifest_is_refused_by_name(delivery):
    encoded = json.dumps({**manifest_in(delivery), "format_version": 2}).encode()
    (delivery / "delivery.json").write_bytes(encoded)
    (delivery / "SHA256SUMS").write_text(f"{hashlib.sha256(encoded).hexdigest()}  delivery.json\n")
    with pytest.raises(GoodtakeError, match="format version 2"):
        verify(delivery)


@pytest.mark.parametrize("name", ["nowhere", "validation"])
def test_what_is_no_delivery_is_exit_status_2(delivery, goodtake, name):
    outcome = goodtake("verify", delivery / name)
    assert (outcome.status, outcome.out) == (2, "")
    assert name in outcome.err
