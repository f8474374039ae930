"""Imports that the first release made, before episodes had identities.

That release made the fixture. It imported the three episodes of `videos` into campaigns a and b, and those of
`images` into c, accepted them all, delivered a to acme, and then purged episode 1 of a and of c.
"""

import json
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

from goodtake import open_workspace
from goodtake.catalog.tables import episodes
from goodtake.catalog.workspace import Workspace
from testbed.deliveries import manifest_in
from testbed.episodes import make_episode, write_dataset
from tests.support.stored import FIXTURES


@pytest.fixture
def ids(tmp_path, monkeypatch):
    with tarfile.open(FIXTURES / "format-1-repeated-imports.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GOODTAKE_WORKSPACE", "workspace")
    return json.loads(Path("ids.json").read_text())


def test_they_keep_their_ids_and_the_doctor_names_the_repeats(ids, goodtake):
    found = goodtake("doctor", "--json").json
    assert found["repaired"] == ["Gave 7 earlier imports an identity. No id has changed."]
    assert "2 episodes are held twice or more, in 'a' and 'b'" in found["notes"][0]
    assert [each["id"] for each in found["damaged"]] == [ids["b"][1]], "the purge had missed this copy"
    goodtake("review", "purge", ids["b"][1], "--reviewer", "lead-1", "--reason", "A face.", "--yes")
    again = goodtake("doctor", "--json").json
    assert again["damaged"] == again["repaired"] == []
    with open_workspace("workspace") as workspace:
        assert workspace.episode_ids("b") == [ids["b"][0], ids["b"][2]]


def test_the_first_export_ships_each_once_and_nothing_that_was_purged(ids, goodtake):
    assert "Nothing is new" in goodtake("export", "b", "more", "--customer", "acme", "--top-up").err
    assert goodtake("export", "a", "b", "both", "--customer", "acme").status == 0
    manifest = manifest_in(Path("both"))
    assert [each["id"] for each in manifest["episodes"]] == [ids["a"][0], ids["a"][2]]
    assert manifest["withdrawn"] == [ids["a"][1]]


@pytest.mark.parametrize(("source", "campaign"), [("videos", "a"), ("images", "c"), ("delivery", "b")])
def test_their_sources_are_known_again_and_what_was_purged_stays_out(ids, goodtake, source, campaign):
    again = goodtake("import", source, "--campaign", campaign, "--json").json
    assert (again["episodes"], again["already_there"], again["purged"]) == (0, 2, [1])
    elsewhere = goodtake("import", source, "--campaign", "new", "--json").json
    assert (elsewhere["episodes"], elsewhere["purged"]) == (2, [1])
    assert f"'{campaign}' also holds 2" in " ".join(elsewhere["notes"])


def test_an_episode_that_was_dropped_for_having_anothers_joints_can_now_be_imported(ids, goodtake):
    twin = replace(make_episode(10, 45), index=0, cameras=make_episode(33, 45).cameras)
    source = write_dataset(Path("twin"), [twin], "aloha-hdf5")
    assert goodtake("import", source, "--campaign", "c", "--json").json["episodes"] == 1


def test_an_older_import_of_a_delivery_is_known_by_the_manifest_at_its_source(ids, goodtake):
    assert goodtake("export", "c", "slower", "--fps", 15).status == 0
    assert goodtake("import", "slower", "--campaign", "back").status == 0
    with Workspace(Path("workspace")) as workspace, workspace.writing() as tx:
        tx.execute(episodes.update().where(episodes.c.status == "pending").values(identity=None))
    assert "in 'c' and 'back'" in " ".join(goodtake("doctor", "--json").json["notes"])
