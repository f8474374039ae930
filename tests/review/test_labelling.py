"""Labels are a log: each call is one edit, which can be undone, on SQLite and PostgreSQL alike."""

import tarfile
from dataclasses import replace

import pytest

from goodtake.admin.purging import purge
from goodtake.base.errors import RefusedError
from goodtake.catalog.episodes import get_episode, list_episodes
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import Subtask, TaskOutcome
from goodtake.episodes.labels import EpisodeLabels, LabelledSpan, LabelSource
from goodtake.review.labelling import (
    corrections_of,
    label_episodes,
    label_history,
    label_version,
    undo_labels,
)
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import TASK, seal
from testbed.episodes import make_episode
from testbed.servers import postgres  # noqa: F401
from tests.support.stored import FIXTURES, contents_of

AWKWARD = "=SUM(A1) <b onclick='x'>{0} {cell.__class__} {{}} %s 100% \"ü\" 把"
EVERY_KIND = EpisodeLabels(
    AWKWARD,
    ("123", "Tidy up"),
    TaskOutcome.FAILURE,
    (LabelledSpan(0.0, 0.5, "reach"), LabelledSpan(1.0, 2.0, AWKWARD)),
    (LabelledSpan(0.2, 1.2, "slip"), LabelledSpan(1.0, 1.5, "bump")),
)


@pytest.fixture
def workspace(tmp_path):
    with staffed_workspace(tmp_path / "workspace") as workspace:
        add_campaign(workspace)
        yield workspace


def take(workspace, thing="cube", **changes):
    cell = {"object": thing, "position": "left", "background": "oak"} if thing else {}
    return seal(workspace, replace(make_episode(rows=60, cameras=()), **changes), cell=cell)


def say(workspace, ids, text, by="lead-1", **options):
    return label_episodes(workspace, ids, by, EpisodeLabels(instruction=text), **options)


def instructions(workspace, ids):
    with workspace.reading() as tx:
        return [get_episode(tx, key).instruction for key in ids]


def in_force(workspace, key):
    with workspace.reading() as tx:
        return corrections_of(tx, [key])[key]


def history(workspace, key):
    with workspace.reading() as tx:
        return label_history(tx, key)


def test_every_kind_is_logged_with_its_maker_and_undone_as_a_whole(workspace):
    key = take(workspace)
    edit = label_episodes(workspace, [key[:8]], "lead-1", EVERY_KIND, source=LabelSource.MODEL)
    assert (edit.changed, in_force(workspace, key)) == (1, EVERY_KIND)
    assert instructions(workspace, [key]) == [AWKWARD]
    assert {(each.by, each.source, each.edit_id) for each in history(workspace, key)} == {
        ("lead-1", "model", edit.id)
    }
    assert undo_labels(workspace, "lead-1").changed == 1
    assert (in_force(workspace, key), instructions(workspace, [key])) == (EpisodeLabels(), [TASK])
    states = [(each.undone, each.is_undo) for each in history(workspace, key)]
    assert states == [(True, False)] * 5 + [(False, True)] * 5
    assert history(workspace, key)[0].as_json()["value"] == AWKWARD


def test_a_template_gives_each_episode_its_own_cell(workspace):
    ids = [take(workspace, "cube"), take(workspace, "ball")]
    change = EpisodeLabels("Lift the {object} {x}", ("Raise the {Object} from the {position}",))
    assert label_episodes(workspace, ids, "lead-1", change).changed == 2
    assert instructions(workspace, ids) == ["Lift the cube {x}", "Lift the ball {x}"]
    assert in_force(workspace, ids[1]).paraphrases == ("Raise the ball from the left",)
    assert "Did you mean {object}?" in say(workspace, ids, "Lift the {objcet}").message
    with pytest.raises(RefusedError, match="has no object"):
        say(workspace, [*ids, take(workspace, None)], "Push the {object}")
    assert instructions(workspace, ids) == ["Lift the {objcet}"] * 2


def test_what_changes_nothing_logs_nothing(workspace):
    key = take(workspace, subtasks=(Subtask("reach", 0, 20),), outcome=TaskOutcome.SUCCESS)
    same = EpisodeLabels(f" {TASK}\n", (), TaskOutcome.SUCCESS, (LabelledSpan(0, 0.667, "reach"),), ())
    edit = label_episodes(workspace, [key, key], "lead-1", same)
    assert (edit.id, edit.changed, history(workspace, key)) == (None, 0, [])
    label_episodes(workspace, [key], "lead-1", replace(same, subtasks=()))
    assert [each.summary for each in history(workspace, key)] == ["Cleared the subtasks."]


def test_undoing_an_older_edit_leaves_a_later_one(workspace):
    ids = [take(workspace), take(workspace)]
    first = say(workspace, ids, "one")
    say(workspace, ids[:1], "two", by="lead-2")
    undo = undo_labels(workspace, "lead-1", episode_id=ids[0])
    assert (undo.changed, instructions(workspace, ids)) == (1, ["two", TASK])
    for which, why in (
        ({}, "no edit to undo"),
        ({"edit_id": first.id}, "already been undone"),
        ({"edit_id": undo.id}, "itself an undo"),
        ({"edit_id": 10**30}, "There is no edit"),
    ):
        with pytest.raises(RefusedError, match=why):
            undo_labels(workspace, "lead-1", **which)


def test_a_stale_page_never_replaces_a_newer_label(workspace):
    key = take(workspace)
    say(workspace, [key], "one", by="lead-2")
    with workspace.reading() as tx:
        seen = label_version(tx, key)
    undo_labels(workspace, "lead-2")
    with pytest.raises(RefusedError, match="lead-2 has changed the instruction"):
        say(workspace, [key], "mine", seen=seen)
    other_kind = EpisodeLabels(outcome=TaskOutcome.FAILURE)
    assert label_episodes(workspace, [key], "lead-1", other_kind, seen=seen).changed == 1


def test_what_is_refused(workspace):
    ids = [take(workspace), take(workspace)]
    for chosen, by, change, why in (
        (ids, "senior-1", EpisodeLabels("x"), "Only a lead"),
        ([], "lead-1", EpisodeLabels("x"), "No episode"),
        (ids, "lead-1", EVERY_KIND, "Label each alone"),
        (ids[:1], "lead-1", EpisodeLabels(mistakes=(LabelledSpan(1, 1.001, "x"),)), "shorter than one row"),
    ):
        with pytest.raises(RefusedError, match=why):
            label_episodes(workspace, chosen, by, change)
    assert history(workspace, ids[0]) == []


def test_a_purge_takes_the_labels_with_it(workspace):
    gone, kept = take(workspace), take(workspace)
    say(workspace, [gone, kept], "Hand it to Ann")
    purge(workspace, gone, "lead-1", "A face is in view")
    assert (history(workspace, gone), instructions(workspace, [gone])) == ([], [TASK])
    with pytest.raises(RefusedError, match="was purged"):
        say(workspace, [gone], "again")
    assert undo_labels(workspace, "lead-1").changed == 1


def test_the_log_survives_a_move_to_postgresql_a_backup_and_a_restore(
    workspace,
    postgres,  # noqa: F811
    goodtake,
    tmp_path,
):
    key = take(workspace)
    say(workspace, [key], "one")
    undo_labels(workspace, "lead-1")
    label_episodes(workspace, [key], "lead-1", EVERY_KIND)
    before = history(workspace, key)
    assert goodtake("move", postgres.new_database(), "--workspace", workspace.root).status == 0
    with Workspace(workspace.root) as moved:
        assert history(moved, key) == before
        assert say(moved, [key], "42", by="lead-2", seen=3).id == 4
        assert instructions(moved, [key]) == ["42"]
        undo_labels(moved, "lead-2")
        after = history(moved, key)
    assert goodtake("backup", tmp_path / "backup", "--workspace", workspace.root).status == 0
    assert goodtake("restore", tmp_path / "backup", "--workspace", tmp_path / "restored").status == 0
    with Workspace(tmp_path / "restored") as restored:
        assert (history(restored, key), in_force(restored, key)) == (after, EVERY_KIND)
        assert instructions(restored, [key]) == [AWKWARD]


def test_a_format_1_workspace_is_labelled_and_loses_nothing(tmp_path, goodtake):
    with tarfile.open(FIXTURES / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    before = contents_of(root := tmp_path / "workspace")
    lead = next(name for name, tier, _ in before["operators"] if tier == "lead")
    with Workspace(root) as workspace:
        with workspace.reading() as tx:
            rows = list_episodes(tx)
        ids = [row.id for row in rows]
        assert instructions(workspace, ids) == [row.task for row in rows]
        assert say(workspace, ids, AWKWARD, by=lead).changed == len(ids) > 16
        assert set(instructions(workspace, ids)) == {AWKWARD}
        undo_labels(workspace, lead)
        assert instructions(workspace, ids) == [row.task for row in rows]
    assert contents_of(root) == before
