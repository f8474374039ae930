"""What goodtake proposes shows in the library, yields to a lead, and reaches lerobot only with `--with`."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from goodtake import convert, open_dataset, open_workspace
from goodtake.catalog.reviews import Trim
from goodtake.cli.main import cli
from goodtake.datasets.formats.table import WRITABLE_FORMATS
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.episodes.episode import ACTION, STATE, Column, EpisodeKind, Subtask, TaskOutcome
from goodtake.episodes.labels import EpisodeLabels
from goodtake.review import reviewing
from goodtake.review.decisions import Decision
from goodtake.review.intake import judge_campaign
from goodtake.review.labelling import label_episodes
from goodtake.review.proposed_labels import propose_labels
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import TASK, accept, manifest_in, seal
from testbed.episodes import make_episode, write_dataset
from testbed.grasping import pick_and_place
from testbed.peers import load_in_lerobot

STEPS = ["Pick up the cube", "Put it in the tray"]
ALL = ("subtasks", "outcome", "quality")
MODEL = "goodtake-motion-1"


def run(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)))


@pytest.fixture
def workspace(tmp_path):
    with staffed_workspace(tmp_path / "workspace") as workspace:
        add_campaign(workspace, task={"instruction": TASK, "steps": STEPS})
        yield workspace


@pytest.fixture
def takes(workspace):
    """Accepted: one with a missed grasp from 2 to 3 s, and one whose operator marked a step."""
    marked = replace(pick_and_place(1), subtasks=(Subtask("By pedal", 0, 276),))
    ids = [seal(workspace, each) for each in (pick_and_place(0, "missed grasp"), marked)]
    judge_campaign(workspace, "cubes")
    for key in ids:
        reviewing.overrule(workspace, key, "lead-1", Decision(True, note="Fine"))
    return ids


def export(workspace, name, **order):
    order = DeliveryOrder(campaigns=("cubes",), **order)
    return deliver(workspace, order, workspace.root.parent / name).path


def test_proposals_are_logged_once_and_shown_as_model_labelled(workspace, takes):
    judge_campaign(workspace, "cubes")
    with open_workspace(workspace.root) as opened:
        missed, marked = map(opened.episode_details, takes)
    assert [each["text"] for each in missed["subtasks"] + missed["mistakes"]] == [*STEPS, "missed grasp"]
    assert missed["proposed_by"] == {"subtasks": MODEL, "mistakes": MODEL}
    assert [(each["by"], each["source"]) for each in missed["labels"]] == [(MODEL, "model")] * 2
    assert (marked["subtasks"][0]["text"], marked["proposed_by"]) == ("By pedal", {})
    assert (
        "missed grasp (model-labelled)"
        in run("episodes", "show", takes[0], "--workspace", workspace.root).output
    )


def test_an_export_has_no_proposal_unless_it_is_asked_for(workspace, takes):
    label_episodes(workspace, takes[:1], "lead-1", EpisodeLabels(paraphrases=("Tidy up",)))
    path = export(workspace, "plain")
    episode, record = open_dataset(path).episode(0), manifest_in(path)["episodes"][0]
    assert (episode.subtasks, set(episode.columns)) == ((), {STATE, ACTION})
    assert (record["subtasks"], record["mistakes"], record["proposed_by"]) == ([], [], {})
    assert list(load_in_lerobot(path)[0]["language_persistent"]) == []


def test_lerobot_trains_on_the_labels_after_a_trim_and_at_a_lower_rate(workspace, takes):
    import torch
    from lerobot.datasets.language_render import _resolve_task, active_at
    from lerobot.processor.converters import batch_to_transition
    from lerobot.rewards.sarm.rabc import RABCWeights

    label_episodes(workspace, takes[:1], "lead-1", EpisodeLabels(paraphrases=("Tidy up",)))
    with workspace.writing() as tx:
        outcomes = zip(takes, (TaskOutcome.SUCCESS, TaskOutcome.FAILURE), strict=True)
        propose_labels(tx, {key: EpisodeLabels(outcome=each) for key, each in outcomes}, "test-model")
    reviewing.overrule(workspace, takes[0], "lead-1", Decision(True, note="Shorter", trim=Trim(1, 11)))
    path = export(workspace, "out", fps=10, extras=ALL)

    dataset = load_in_lerobot(path)
    rows, other = [dataset[at] for at in range(100)], dataset[100]
    said = rows[0]["language_persistent"]
    active = [active_at(float(row["timestamp"]), persistent=said, style="subtask")["content"] for row in rows]
    assert list(dict.fromkeys(active)) == STEPS and active.index(STEPS[1]) == pytest.approx(38, abs=2)
    wordings = {_resolve_task(None, None, persistent=said, sample_idx=at) for at in range(20)}
    assert wordings == {TASK, "Tidy up"}
    progress, mistaken = (
        np.array([row[f"quality.{key}"] for row in rows]) for key in ("progress", "mistake")
    )
    assert np.flatnonzero(mistaken)[[0, -1]] == pytest.approx([11, 20], abs=1)
    assert 0.1 < progress[0] < 0.2, "the trim cut off a second of the reach"
    assert progress[-1] > 0.95 and np.ptp(progress[mistaken]) == 0
    assert progress[active.index(STEPS[1]) - 1] == pytest.approx(0.5, abs=0.01)
    assert [float(batch_to_transition(row)["reward"]) for row in rows[-2:]] == [0, 1]
    assert (rows[0]["episode_outcome"], other["episode_outcome"]) == (1, -1)  # A lead accepted the other.
    weighter = RABCWeights(path / "sarm_progress.parquet", chunk_size=5)
    in_mistake, carrying = weighter.compute_batch_weights({"index": torch.tensor([12, 50])})[0]
    assert in_mistake < 0.2 * carrying

    manifest = manifest_in(path)
    models = {"subtasks": MODEL, "mistakes": MODEL, "progress": MODEL, "outcome": "test-model"}
    assert [each["proposed_by"] for each in manifest["episodes"]] == [models, {"progress": MODEL}]
    assert manifest["label_counts"]["subtasks"] == {"model": 1, "person": 1}
    assert "Model-labelled and not checked by a person" in (path / "README.md").read_text()


def test_a_leads_correction_replaces_the_proposal_in_the_rows(workspace, takes):
    label_episodes(workspace, takes[:1], "lead-1", EpisodeLabels(mistakes=()))
    path = workspace.root.parent / "out"
    assert run("export", "cubes", path, "--with", "quality", "--workspace", workspace.root).exit_code == 0
    episode = open_dataset(path).episode(0)
    assert not episode.columns["quality.mistake"].values.any() and episode.subtasks == ()
    assert manifest_in(path)["episodes"][0]["proposed_by"] == {"progress": MODEL}


@pytest.fixture
def source(tmp_path):
    failed = replace(pick_and_place(1), outcome=TaskOutcome.FAILURE)
    return write_dataset(tmp_path / "source", [pick_and_place(0, "missed grasp"), failed])


def test_convert_proposes_the_same_labels_and_lists_them(source, tmp_path):
    steps = [word for step in STEPS for word in ("--step", step)]
    done = run(
        "convert", source, tmp_path / "out", "--with", "quality, Subtasks", "--with", "outcome", *steps
    )
    assert done.exit_code == 0 and "Model-labelled, among 2 episodes: the mistakes of 1," in done.output
    dataset = load_in_lerobot(tmp_path / "out")
    assert [each["content"] for each in dataset[0]["language_persistent"]] == STEPS
    assert [bool(dataset[at]["quality.mistake"]) for at in (50, 75, 100)] == [False, True, False]
    last = dataset[len(dataset) - 1]
    assert (last["quality.progress"], last["episode_outcome"], last["next.done"]) == (0.5, 0, True)
    listed = json.loads((tmp_path / "out/goodtake_labels.json").read_text())["episodes"]
    assert (listed[0]["mistakes"][0]["text"], listed[1]["model_labelled"]) == (
        "missed grasp",
        ["progress", "subtasks"],
    )


@pytest.mark.parametrize("to", WRITABLE_FORMATS)
def test_every_format_keeps_the_added_labels(source, tmp_path, to):
    convert(source, tmp_path / "out", to, extras=ALL)
    episode = open_dataset(tmp_path / "out").episode(0)
    assert [each.text for each in episode.subtasks] == ["Pick up the cube", "Put the cube in the bowl"]
    assert episode.columns["quality.progress"].values[-1] == 1
    assert episode.columns["quality.mistake"].values[75]
    assert episode.outcome is TaskOutcome.UNKNOWN, "though its column next.success is never true"


def test_a_reward_that_the_source_has_is_kept(tmp_path):
    episode = pick_and_place()
    own = replace(episode, columns={**episode.columns, "next.reward": Column(np.full(episode.rows, 0.25))})
    convert(write_dataset(tmp_path / "source", [own]), tmp_path / "out", extras="outcome")
    assert set(open_dataset(tmp_path / "out").episode(0).columns["next.reward"].values) == {0.25}


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--with", "subtask"], "subtasks, outcome, takeovers, quality"),
        (["--step", "Pick"], "goes with --with"),
    ],
)
def test_a_wrong_option_is_explained(source, tmp_path, options, advice):
    done = run("convert", source, tmp_path / "out", *options)
    assert done.exit_code == 2 and advice in done.output and not (tmp_path / "out").exists()


@pytest.mark.parametrize(("end_s", "outcome"), [(7.0, -1), (11.1, 1)])
def test_a_trim_that_cuts_off_work_neither_finishes_the_progress_nor_earns_the_reward(
    workspace, takes, end_s, outcome
):
    with workspace.writing() as tx:
        propose_labels(tx, {takes[0]: EpisodeLabels(outcome=TaskOutcome.SUCCESS)}, "test-model")
    whole = open_dataset(export(workspace, "whole", extras=ALL)).episode(0).columns["quality.progress"].values
    reviewing.overrule(workspace, takes[0], "lead-1", Decision(True, note="Shorter", trim=Trim(1, end_s)))
    episode = open_dataset(path := export(workspace, "cut", extras=ALL)).episode(0)
    columns = {key: column.values for key, column in episode.columns.items()}
    assert np.array_equal(columns["quality.progress"], whole[30 : round(30 * end_s)])
    assert (columns["episode_outcome"][0], columns["next.reward"].sum()) == (outcome, max(outcome, 0))
    assert manifest_in(path)["episodes"][0]["outcome"] == ("success" if outcome == 1 else "unknown")
    assert episode.outcome is TaskOutcome.UNKNOWN, "an estimate is not the dataset's own mark"


def test_a_simulated_accept_does_not_erase_an_estimated_failure(workspace):
    key = seal(workspace, pick_and_place())
    judge_campaign(workspace, "cubes")
    reviewing.submit(workspace, key, "lead-1", Decision(True, note="A script"), simulated=True)
    with workspace.writing() as tx:
        propose_labels(tx, {key: EpisodeLabels(outcome=TaskOutcome.FAILURE)}, "test-model")
    columns = open_dataset(export(workspace, "out", extras=ALL)).episode(0).columns
    assert (columns["episode_outcome"].values[0], columns["quality.progress"].values[-1]) == (0, 0.5)


def test_a_correction_is_marked_as_lerobots_dagger_marks_a_takeover(workspace):
    kinds = (EpisodeKind.DEMONSTRATION, EpisodeKind.CORRECTION)
    accept(workspace, [seal(workspace, make_episode(at, 10), kind=kind) for at, kind in enumerate(kinds)])
    dataset = load_in_lerobot(export(workspace, "out", extras=("takeovers",)))
    assert [bool(dataset[at]["intervention"]) for at in (0, 9, 10, 19)] == [False, False, True, True]
    assert dataset.meta.features["intervention"] == {"dtype": "bool", "shape": (1,), "names": None}


@pytest.fixture
def staged(tmp_path):
    """Two episodes with subtasks, the first of which skips one, and one with paraphrases only."""
    reach, lift, drop = Subtask("Reach", 0, 5), Subtask("Lift", 5, 15), Subtask("Drop", 15, 20)
    episodes = [
        make_episode(0, 20, subtasks=(replace(reach, stop_row=15), drop)),
        make_episode(1, 20, subtasks=(reach, lift, drop)),
        make_episode(2, 20, paraphrases=("Tidy up",)),
    ]
    return write_dataset(tmp_path / "staged", episodes)


def test_sarm_reads_the_subtasks_as_its_stages(staged):
    from lerobot.rewards.sarm.sarm_utils import find_stage_and_tau

    proportions = json.loads((staged / "meta/temporal_proportions_sparse.json").read_text())
    assert list(proportions.items()) == [("Reach", 0.5), ("Lift", 0.25), ("Drop", 0.25)]
    episodes = load_in_lerobot(staged).meta.episodes
    stages = [episodes[1][f"dense_subtask_{part}"] for part in ("names", "start_frames", "end_frames")]
    found = [
        find_stage_and_tau(row, 20, *stages, list(proportions), proportions) for row in (0, 4, 5, 14, 15)
    ]
    assert found == [(0, 0), (0, 1), (1, 0), (1, 1), (2, 0)]
    assert episodes[2]["sparse_subtask_names"] == []


def test_a_copy_for_groot_has_the_subtasks_and_paraphrases_where_it_looks(staged, tmp_path):
    convert(staged, tmp_path / "groot", "groot")
    listing = tmp_path / "groot/meta/episodes.jsonl"
    lines = [json.loads(line) for line in listing.read_text().splitlines()]
    assert lines[1]["sub_tasks"][1] == {"start": 5, "end": 15, "text": "Lift"}
    assert (lines[2]["sub_tasks"], lines[2]["tasks"]) == ([], [lines[0]["tasks"][0], "Tidy up"])
    listing.write_text("".join(json.dumps(line | {"subtasks": None}) + "\n" for line in lines))
    assert open_dataset(tmp_path / "groot").episode(1).subtasks[1] == Subtask("Lift", 5, 15)
