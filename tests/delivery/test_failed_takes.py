"""Failed takes in a split of their own."""

import pytest

from goodtake.admin.purging import purge
from goodtake.datasets.formats.registry import open_dataset
from goodtake.delivery.delivering import deliver
from goodtake.delivery.notice import write_notice
from goodtake.delivery.order import DeliveryOrder
from goodtake.delivery.verification import verify
from goodtake.episodes.episode import Ending
from goodtake.review import reviewing
from goodtake.review.decisions import Decision
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import accepted_takes, manifest_in, seal
from testbed.episodes import make_episode
from testbed.reviewing import judge

CELL = {"object": "cube", "position": "left", "background": "oak"}


@pytest.fixture
def workspace(tmp_path):
    with staffed_workspace(tmp_path / "workspace") as workspace:
        add_campaign(workspace, plan={"hold_out_cells": [{"object": ["ball"]}]})
        accepted_takes(workspace, range(2), cell=CELL)
        yield workspace


def ended(workspace, index, ending=Ending.FAILED, cell=CELL):
    return seal(workspace, make_episode(index), cell=cell, ending=ending)


def rejected(workspace, index, reason):
    [key] = judge(workspace, [seal(workspace, make_episode(index), cell=CELL)], gate1="flag")
    reviewing.submit(workspace, key, "lead-1", Decision(False, reason))
    return key


def export(workspace, name, extras=("failures",), **order):
    order = DeliveryOrder(campaigns=("cubes",), customer="acme", extras=extras, **order)
    return deliver(workspace, order, workspace.root.parent / name).path


def ids_in(delivery, split):
    return [each["id"] for each in manifest_in(delivery)["episodes"] if each["split"] == split]


def test_only_failures_go_labelled_and_apart_from_the_training_set(workspace):
    failures = [ended(workspace, 2), rejected(workspace, 3, "task_failed")]
    ended(workspace, 4, Ending.DISCARDED)
    ended(workspace, 5, Ending.INTERRUPTED)
    ended(workspace, 6, cell={**CELL, "object": "ball"})
    rejected(workspace, 7, "privacy")
    rejected(workspace, 8, "camera")
    delivery = export(workspace, "v1", extras=("failures", "outcome"))
    assert ids_in(delivery, "failed") == failures and len(open_dataset(delivery).indices) == 2
    dataset = open_dataset(delivery / "failed")
    for episode in map(dataset.episode, dataset.indices):
        assert episode.outcome == "failure" and not episode.columns["next.success"].values.any()
    assert [each["label_sources"]["outcome"] for each in manifest_in(delivery)["episodes"][2:]] == [
        "person"
    ] * 2
    assert not verify(delivery, with_lerobot=False).problems
    assert not (export(workspace, "plain", extras=()) / "failed").exists()


def test_a_delivered_failure_is_withdrawn_only_for_privacy_or_a_purge(workspace, tmp_path):
    purged, private, _ = ended(workspace, 2), *(rejected(workspace, at, "task_failed") for at in (3, 4))
    export(workspace, "v1")
    assert write_notice(workspace, "acme", tmp_path / "first").withdrawn == []
    purge(workspace, purged, "lead-1", "A face.")
    reviewing.overrule(workspace, private, "lead-2", Decision(False, "privacy", "A face."))
    assert write_notice(workspace, "acme", tmp_path / "second").withdrawn == sorted([purged, private])


def test_a_top_up_has_the_new_failures_and_one_that_was_accepted_after_all(workspace):
    mistaken, _ = rejected(workspace, 2, "task_failed"), ended(workspace, 3)
    export(workspace, "v1")
    reviewing.overrule(workspace, mistaken, "lead-2", Decision(True, None, "It was done."))
    new = ended(workspace, 4)
    top_up = export(workspace, "v2", top_up=True)
    assert (ids_in(top_up, "train"), ids_in(top_up, "failed")) == ([mistaken], [new])
    assert manifest_in(top_up)["withdrawn"] == []


@pytest.mark.parametrize("sound", [0, 1])
def test_a_damaged_failure_is_left_out_with_a_note(workspace, sound):
    damaged, others = ended(workspace, 2), [ended(workspace, 3) for _ in range(sound)]
    (workspace.local_folder(damaged) / "camera0.mp4").write_bytes(b"")
    delivery = export(workspace, "v1")
    assert ids_in(delivery, "failed") == others and (delivery / "failed").exists() == bool(sound)
    assert f"Left out the failed take {damaged[:8]}: it is damaged." in manifest_in(delivery)["notes"]
    assert not verify(delivery, with_lerobot=False).problems
