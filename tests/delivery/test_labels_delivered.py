"""A delivery has the latest labels and says who made them, and a customer can be told of later ones."""

import json
from dataclasses import replace

import pytest

from goodtake import open_dataset
from goodtake.admin.purging import purge
from goodtake.base.errors import RefusedError
from goodtake.catalog.episodes import list_episodes
from goodtake.catalog.reviews import Trim
from goodtake.delivery.delivering import deliver
from goodtake.delivery.notice import write_notice
from goodtake.delivery.order import DeliveryOrder
from goodtake.episodes.episode import Subtask, TaskOutcome
from goodtake.episodes.labels import EpisodeLabels, LabelSource
from goodtake.episodes.labels import LabelledSpan as Span
from goodtake.review import reviewing
from goodtake.review.decisions import Decision
from goodtake.review.labelling import label_episodes, undo_labels
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import TASK, accept, accepted_takes, manifest_in, seal
from testbed.episodes import make_episode
from testbed.reviewing import review_all

AWKWARD = "=1+1 <script>alert(1)</script> {0} {{x}} | ü"
LABELS = EpisodeLabels(
    AWKWARD,
    ("Tidy it away",),
    TaskOutcome.FAILURE,
    (Span(0, 0.4, "wait"), Span(0.4, 1, "reach"), Span(1.5, 2, "lift")),
    (Span(0, 0.2, "cut off"), Span(0.8, 1.2, "slip"), Span(1.3, 1.33, "brief"), Span(2.6, 3, "cut off too")),
)


@pytest.fixture
def workspace(tmp_path):
    with staffed_workspace(tmp_path / "workspace") as workspace:
        add_campaign(workspace, customer="acme")
        yield workspace


def export(workspace, name, campaigns=("cubes",), **order):
    return deliver(workspace, DeliveryOrder(campaigns=campaigns, **order), workspace.root.parent / name)


def label(workspace, ids, source=LabelSource.PERSON, **labels):
    return label_episodes(workspace, ids, "lead-1", EpisodeLabels(**labels), source=source)


def test_lerobot_loads_the_latest_labels_after_a_trim_and_at_a_lower_rate(workspace):
    from lerobot.datasets.language_render import active_at
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    ids = accepted_takes(workspace, range(2), rows=90)
    label(workspace, ids[:1], instruction="An earlier try")
    label_episodes(workspace, ids[:1], "lead-1", LABELS)
    reviewing.overrule(workspace, ids[0], "lead-1", Decision(True, note="Idle ends", trim=Trim(0.6, 2.6)))
    path = export(workspace, "out", fps=15).path

    dataset = LeRobotDataset("local/labels", root=path)
    rows = [dataset[at] for at in range(31)]
    assert [row["task"] for row in rows] == [AWKWARD] * 30 + [TASK]
    active = [
        active_at(float(row["timestamp"]), persistent=row["language_persistent"], style="subtask")
        for row in rows
    ]
    assert [each["content"] for each in active[:30]] == ["reach"] * 6 + [""] * 8 + ["lift"] * 7 + [""] * 9
    assert active[30] is None and list(dataset.meta.episodes["success"]) == [False, None]

    record = manifest_in(path)["episodes"][0]
    assert (record["task"], record["outcome"], record["paraphrases"]) == (
        AWKWARD,
        "failure",
        ["Tidy it away"],
    )
    assert [Subtask(**each) for each in record["mistakes"]] == [
        Subtask("slip", 3, 9),
        Subtask("brief", 10, 11),
    ]
    assert tuple(Subtask(**each) for each in record["subtasks"]) == open_dataset(path).episode(0).subtasks
    page = (path / "datasheet.html").read_text()
    assert "&lt;script&gt;alert(1)" in page and "<script>alert" not in page + (path / "README.md").read_text()
    assert "marks 1 of the episodes as failed" in page


@pytest.mark.parametrize("format", ["lerobot-v2.1", "groot", "aloha-hdf5", "zarr"])
def test_every_format_has_them(workspace, format):
    ids = accepted_takes(workspace, range(1), rows=90)
    label_episodes(workspace, ids, "lead-1", LABELS)
    episode = open_dataset(export(workspace, "out", format=format).path).episode(0)
    assert (episode.task, episode.outcome) == (AWKWARD, TaskOutcome.FAILURE)
    assert episode.subtasks == (Subtask("wait", 0, 12), Subtask("reach", 12, 30), Subtask("lift", 45, 60))


def test_the_manifest_and_the_datasheet_count_labels_by_their_maker(workspace):
    marked = replace(make_episode(0, cameras=(), simulated=True), subtasks=(Subtask("reach", 0, 9),))
    ids = accept(workspace, [seal(workspace, replace(marked, index=index)) for index in range(3)])
    label(workspace, ids[:1], instruction="Mine", subtasks=(Span(0, 0.5, "reach"),))
    label(workspace, ids[1:2], LabelSource.MODEL, instruction="A model's")
    label(workspace, ids, LabelSource.SCRIPT, outcome=TaskOutcome.SUCCESS)
    label(workspace, ids, paraphrases=("Undone",))
    undo_labels(workspace, "lead-1")
    path = export(workspace, "out").path
    assert manifest_in(path)["label_counts"] == {
        "instruction": {"person": 1, "model": 1, "campaign": 1},
        "outcome": {"script": 3},
        "subtasks": {"person": 1, "simulator": 2},
    }
    card = (path / "README.md").read_text()
    assert "| Label | A person | A model | A script | The simulator | The campaign's wording |" in card
    assert "| Subtasks | 1 | 0 | 0 | 2 | 0 |" in card


def test_a_later_correction_is_listed_by_a_top_up_and_spelt_out_by_a_notice(workspace, tmp_path):
    changed, reverted, same_again, purged = ids = accepted_takes(workspace, range(4), cameras=())
    early = label(workspace, [reverted], instruction="Wrong")
    export(workspace, "first")
    label(workspace, [changed, same_again, purged], instruction=AWKWARD)
    label(workspace, [changed], mistakes=(Span(0, 0.5, "<b>slip"),))
    label(workspace, [same_again], instruction=TASK)
    undo_labels(workspace, "lead-1", edit_id=early.id)
    purge(workspace, purged, "lead-1", "A face")
    with pytest.raises(RefusedError, match="relabelled since"):
        export(workspace, "nothing", top_up=True)

    accepted_takes(workspace, [len(ids)], cameras=())
    top_up = export(workspace, "top-up", top_up=True)
    assert (top_up.episodes, manifest_in(top_up.path)["relabelled"]) == (1, sorted([changed, reverted]))
    assert "labels of 2 episodes" in top_up.notes[-1]
    write_notice(workspace, "acme", tmp_path / "notice")
    told = json.loads((tmp_path / "notice/notice.json").read_text())["relabelled"]
    slip = {"start_s": 0, "end_s": 0.5, "text": "<b>slip"}
    assert [(each["id"], each["index"], each["labels"]) for each in told] == [
        (changed, 0, {"instruction": AWKWARD, "mistakes": [slip]}),
        (reverted, 1, {"instruction": TASK}),
    ]
    page = (tmp_path / "notice/notice.html").read_text()
    assert "&lt;b&gt;slip" in page and "<script>alert" not in page

    assert manifest_in(export(workspace, "whole").path)["relabelled"] == []
    assert write_notice(workspace, "acme", tmp_path / "later").relabelled == []


@pytest.mark.parametrize(
    ("holder", "other", "corrected", "is_held_out"),
    [
        ("Lift the {object}", "Lift the {object}", None, True),
        ("Lift the {object}", "Lift the ball.", None, True),
        ("Lift the {object}", "Lift the object", None, True),
        ("Lift the object", "Lift the {object}", None, True),
        ("Lift the {object}", "Lift the {object}", "Raise it", True),
        ("Lift the {object}", "Lfit the {object}", "Lift the {object}", True),
        ("Lift the {object}", "Push the {object}", None, False),
    ],
)
def test_a_hold_out_is_shared_however_the_task_is_worded(workspace, holder, other, corrected, is_held_out):
    common = {"customer": "acme", "grid": {"object": ["cube", "ball"]}}
    plan = {"hold_out_cells": [{"object": "ball"}]}
    add_campaign(workspace, "holder", task={"instruction": holder}, plan=plan, **common)
    spec = add_campaign(workspace, "other", task={"instruction": other}, **common).spec
    ids = [
        seal(
            workspace,
            make_episode(index, cameras=()),
            "other",
            cell=cell,
            task=spec.task_in(cell).instruction,
        )
        for index, cell in enumerate([{"object": "cube"}, {"object": "ball"}])
    ]
    accept(workspace, ids, "other")
    if corrected:
        label(workspace, ids, instruction=corrected)
    splits = [each["split"] for each in manifest_in(export(workspace, "out", ("other",)).path)["episodes"]]
    assert splits == ["train", "held-out" if is_held_out else "train"]


def test_copies_follow_a_correction(workspace, goodtake):
    ids = accepted_takes(workspace, range(2), cameras=())
    label(workspace, ids, instruction="Corrected")
    first = export(workspace, "first").path
    assert goodtake("import", first, "--campaign", "back", "--workspace", workspace.root).status == 0
    with workspace.reading() as tx:
        copies = [row.id for row in list_episodes(tx) if row.campaign == "back"]
    accept(workspace, copies, "back")
    reviewing.overrule(workspace, ids[0], "lead-1", Decision(False, "dropped", "It fell"))
    review_all(workspace)
    label(workspace, copies[1:], instruction="Corrected again")
    second = manifest_in(export(workspace, "second", ("cubes", "back")).path)
    assert [(each["id"], each["task"]) for each in second["episodes"]] == [(copies[1], "Corrected again")]
