"""An episode is the same episode in every campaign, import and delivery."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import chain
from pathlib import Path

import pytest

from goodtake import open_dataset
from goodtake.catalog.episodes import list_episodes
from goodtake.catalog.workspace import Workspace
from goodtake.review import reviewing
from goodtake.review.decisions import Decision, Trim
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import TASK, accept, manifest_in, seal
from testbed.episodes import make_dataset, make_episode, numbers_in, write_dataset
from testbed.reviewing import review_all

GREEN = {"object": "can", "position": "left"}
GRID = {"object": ["cube", "can"], "position": ["left", "right"]}


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GOODTAKE_WORKSPACE", "lab")
    with staffed_workspace(tmp_path / "lab") as workspace:
        yield workspace


@pytest.fixture
def imported(lab, goodtake):
    """Import a dataset, accept all of it, and give the ids by index."""

    def run(source, campaign, *options):
        assert goodtake("import", source, "--campaign", campaign, *options).status == 0
        with lab.reading() as tx:
            rows = [row for row in list_episodes(tx, candidates=True) if row.campaign == campaign]
        if fresh := [row.id for row in rows if row.gate1 is None]:
            accept(lab, fresh, campaign)
        return [row.id for row in rows]

    return run


def shipped(delivery):
    """Which of `make_episode`'s episodes each split shows in its pictures."""
    datasets = {
        split: open_dataset(Path(delivery, record["path"]))
        for split, record in manifest_in(Path(delivery))["splits"].items()
    }
    return {
        split: sorted(numbers_in(found.episode(at).cameras["head"])[0] // 1000 for at in found.indices)
        for split, found in datasets.items()
    }


def reject(lab, episode_id, reason="dropped"):
    outcome = reviewing.overrule(lab, episode_id, "lead-2", Decision(False, reason, "A private note."))
    review_all(lab, None)  # A reject can lengthen its lot's sample.
    return outcome


def purge(goodtake, episode_id):
    return goodtake("review", "purge", episode_id, "--reviewer", "lead-1", "--reason", "A face.", "--yes")


@pytest.mark.parametrize("to", ["lerobot-v3", "aloha-hdf5"])
def test_an_episode_in_two_campaigns_ships_once_and_in_one_split(imported, goodtake, to):
    source = make_dataset(Path("source"), to=to)
    imported(source, "a")
    imported(shutil.copytree(source, "elsewhere"), "b", "--task", "Worded otherwise.")
    assert goodtake("export", "a", "b", "both", "--validation", "30%").status == 0
    assert sorted(chain(*shipped("both").values())) == [0, 1, 2]
    assert goodtake("export", "a", "first", "--customer", "Acme").status == 0
    again = goodtake("export", "b", "second", "--customer", "acme", "--top-up")
    assert again.status == 2 and "Nothing is new" in again.err
    assert "3 episodes are held twice or more, in 'a' and 'b'" in goodtake("doctor").out


def test_a_repacked_dataset_with_other_indices_adds_only_what_is_new(imported, goodtake):
    imported(source := make_dataset(Path("source"), to="lerobot-v2.1"), "a")
    kept = [open_dataset(source).episode(index) for index in (2, 0)]
    episodes = [replace(each, index=at) for at, each in enumerate([make_episode(7), *kept])]
    result = goodtake("import", write_dataset(Path("repacked"), episodes), "--campaign", "a", "--json").json
    assert (result["episodes"], result["already_there"]) == (1, 2)


def test_a_customers_episodes_keep_their_splits(imported, goodtake):
    imported(make_dataset(Path("source"), 4), "a")
    for name, share in (("first", "25%"), ("more", "75%"), ("none", "0")):
        done = goodtake("export", "a", name, "--customer", "acme", "--validation", share)
        assert shipped(name) == shipped("first") and ("keeps its split" in done.out) == (name != "first")


def test_a_purge_takes_every_copy_and_no_import_brings_one_back(lab, imported, goodtake):
    source = make_dataset(Path("source"))
    in_a, in_b = imported(source, "a"), imported(source, "b")
    assert f"Purged its copy {in_b[1]}" in purge(goodtake, in_a[1]).out
    for campaign, options in (("a", ()), ("c", ("--task", "Another task."))):
        result = goodtake("import", source, "--campaign", campaign, *options, "--json")
        assert result.json["purged"] == [1] and "purged" in result.json["notes"][-1]
    assert len(lab.local_episode_ids()) == 6
    assert goodtake("export", "b", "delivery").status == 0 and shipped("delivery") == {"train": [0, 2]}


def test_the_same_joints_with_other_pictures_are_another_episode(imported, goodtake):
    first = make_episode(0)
    [gone] = imported(write_dataset(Path("first"), [first]), "a")
    second = write_dataset(Path("second"), [replace(first, cameras=make_episode(5).cameras)])
    assert len(imported(second, "a")) == 2
    purge(goodtake, gone)
    assert goodtake("export", "a", "delivery").status == 0 and shipped("delivery") == {"train": [5]}


def test_a_leads_reject_holds_for_other_campaigns_but_not_for_a_duplicate_beside_it(lab, imported, goodtake):
    episodes = [replace(make_episode(number), index=at) for at, number in enumerate([0, 0, 1, 2])]
    in_a = imported(source := write_dataset(Path("source"), episodes, "aloha-hdf5"), "a")
    imported(source, "b")
    reject(lab, in_a[1])
    reject(lab, in_a[2])
    assert "Left out 1 accepted episode that is" in goodtake("export", "b", "delivery").out
    assert shipped("delivery") == {"train": [0, 2]}
    reject(lab, in_a[1], "privacy")
    assert goodtake("export", "a", "later").status == 0 and shipped("later") == {"train": [2]}


def recorded(lab, name, numbers, customer="acme", instruction=TASK, **plan):
    """A campaign with two takes: the first of a cube, and the second of the can."""
    add_campaign(lab, name, customer=customer, grid=GRID, plan={"hold_out": 0, **plan})
    cells = [{"object": "cube", "position": "left"}, GREEN]
    takes = zip(numbers, cells, strict=True)
    return accept(lab, [seal(lab, make_episode(n), name, cell=c, task=instruction) for n, c in takes], name)


@pytest.mark.parametrize(("customer", "held"), [("ACME", True), ("another", False)])
def test_a_cell_stays_held_out_of_the_customers_other_campaigns(lab, goodtake, customer, held):
    recorded(lab, "first", (0, 1), hold_out_cells=[{"object": "can"}])
    assert goodtake("export", "first", "one").status == 0
    recorded(lab, "second", (2, 3), customer, TASK.upper().rstrip("."))
    assert goodtake("export", "second", "two").status == 0
    assert shipped("two") == ({"train": [2], "held-out": [3]} if held else {"train": [2, 3]})


def test_a_cell_that_is_held_out_too_late_is_owned_up_to(lab, goodtake):
    recorded(lab, "first", (0, 1))
    assert goodtake("export", "first", "one").status == 0
    recorded(lab, "second", (2, 3), hold_out_cells=[{"object": "can"}])
    assert "has seen those cells" in goodtake("export", "first", "second", "two").out
    assert shipped("two") == {"train": [0, 2], "held-out": [3]}


@pytest.mark.parametrize("to", ["lerobot-v3", "lerobot-v2.1", "aloha-hdf5", "zarr"])
@pytest.mark.parametrize("with_manifest", [True, False])
def test_a_trimmed_and_encoded_delivery_is_known_again(lab, imported, goodtake, to, with_manifest):
    ids = recorded(lab, "first", (0, 1), hold_out_cells=[{"object": "can"}])
    reviewing.overrule(lab, ids[0], "lead-2", Decision(True, None, "Trimmed.", Trim(0.1, 0.8)))
    assert goodtake("export", "first", "one", "--fps", 15, "--to", to).status == 0
    train = Path("one", manifest_in(Path("one"))["splits"]["train"]["path"])
    if not with_manifest:
        Path("one/delivery.json").unlink()
    imported("one/held-out", "back")
    imported(train, "back")
    assert "Nothing is new" in goodtake("export", "back", "two", "--customer", "acme", "--top-up").err
    assert goodtake("export", "back", "two", "--customer", "other").status == 0
    assert shipped("two") == {"train": [0], "held-out": [1]}
    purge(goodtake, ids[0])
    assert goodtake("import", train, "--campaign", "again", "--json").json["purged"] == [0]


def test_another_workspace_keeps_a_held_out_split_out_of_training(lab, goodtake):
    recorded(lab, "first", (0, 1), hold_out_cells=[{"object": "can"}])
    assert goodtake("export", "first", "one").status == 0
    with staffed_workspace(Path("theirs")) as theirs:
        for split in ("one", "one/held-out"):
            assert goodtake("import", split, "--campaign", "all", "--workspace", "theirs").status == 0
        accept(theirs, list(theirs.local_episode_ids()), "all")
    assert goodtake("export", "all", "two", "--workspace", "theirs").status == 0
    assert shipped("two") == {"train": [0], "held-out": [1]}


def test_a_manifest_that_no_longer_fits_its_dataset_is_not_believed(lab, goodtake):
    recorded(lab, "first", (0, 1))
    assert goodtake("export", "first", "one").status == 0
    shutil.copy("one/delivery.json", write_dataset(Path("edited"), [make_episode(9)]))
    result = goodtake("import", "edited", "--campaign", "first", "--json").json
    assert result["episodes"] == 1 and "no longer has the episodes" in result["notes"][-1]


def test_a_notice_tells_of_each_withdrawal_and_of_its_undoing(lab, imported, goodtake):
    source = make_dataset(Path("source"))
    in_a, in_b = imported(source, "a"), imported(source, "b")
    assert goodtake("export", "a", "one", "--customer", "<Acme>").status == 0
    assert "goodtake delivery notice '<acme>' DST" in reject(lab, in_b[2]).message
    assert "has not been told of 1" in goodtake("doctor").out
    told = goodtake("delivery", "notice", "<Acme>", "first", "--json").json
    [entry] = json.loads(Path("first/notice.json").read_text())["episodes"]
    assert told["withdrawn"] == told["new"] == [entry["id"]] == [in_a[2]]
    assert (entry["delivery"], entry["split"], entry["index"], entry["cause"]) == (1, "train", 2, "rejected")
    page = Path("first/notice.html").read_text()
    assert in_a[2] in page and "<Acme>" not in page and "private note" not in page + json.dumps(told)
    assert "has not been told" not in goodtake("doctor").out

    reviewing.undo(lab, "lead-2")
    assert "delivery notice" in purge(goodtake, in_a[0]).out
    told = goodtake("delivery", "notice", "<acme>", "second", "--json").json
    assert (told["withdrawn"], told["reinstated"]) == ([in_a[0]], [in_a[2]])
    told = goodtake("delivery", "notice", "<acme>", "third", "--json").json
    assert (told["withdrawn"], told["new"], told["reinstated"]) == ([in_a[0]], [], [])
    assert "Name one of these: <acme>" in goodtake("delivery", "notice", "acne", "fourth").err


def test_a_delivery_without_a_customer_is_withdrawn_by_its_campaign(lab, imported, goodtake):
    ids = imported(make_dataset(Path("source")), "a")
    assert goodtake("export", "a", "one").status == 0
    reject(lab, ids[0])
    assert goodtake("delivery", "notice", "A", "notice", "--json").json["withdrawn"] == [ids[0]]


def test_an_export_applies_a_limit_that_was_tightened_since_the_gates_ran(lab, goodtake):
    episodes = [make_episode(index, rows=90, cameras=()) for index in range(3)]
    state = episodes[1].columns["observation.state"].values
    state[30:60] = state[30]
    assert goodtake("import", write_dataset(Path("source"), episodes), "--campaign", "a").status == 0
    assert goodtake("qa", "run", "a", "--json").json["rejected"] == 0
    for episode_id in lab.local_episode_ids():
        reviewing.submit(lab, episode_id, "lead-1", Decision(True))
    Path("lab/goodtake.toml").write_text("[checks.frozen_state]\nreject_s = 0.5\n")
    assert "now reject 1 accepted episode of" in goodtake("export", "a", "delivery").out
    assert [each["source_index"] for each in manifest_in(Path("delivery"))["episodes"]] == [0, 2]
    assert goodtake("qa", "run", "a", "--json").json["rejected"] == 1


def test_two_imports_of_one_source_at_once_both_finish(lab):
    command = [
        sys.executable,
        "-m",
        "goodtake",
        "import",
        make_dataset(Path("source"), 20),
        "--campaign",
        "a",
    ]
    both = [subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) for _ in range(2)]
    results = [json.loads(process.communicate()[0]) for process in both]
    assert sorted((each["episodes"], each["already_there"]) for each in results) == [(0, 20), (20, 0)]
    with Workspace(Path("lab")) as workspace, workspace.reading() as tx:
        assert len(list_episodes(tx)) == len(workspace.local_episode_ids()) == 20
