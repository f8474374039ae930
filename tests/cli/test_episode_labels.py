"""`goodtake episodes label` and `undo`."""

import json

import pytest
from click.testing import CliRunner

from goodtake.cli.episode_labels import label, undo
from goodtake.episodes.episode import TaskOutcome
from goodtake.episodes.labels import EpisodeLabels, LabelledSpan
from goodtake.review.labelling import corrections_of, label_history
from testbed.catalogue import add_campaign, add_take, staffed_workspace


@pytest.fixture
def lab(tmp_path):
    with staffed_workspace(tmp_path) as workspace:
        add_campaign(workspace)
        with workspace.writing() as tx:
            ids = [add_take(tx).id for _ in range(2)]

        def run(command, *words):
            return CliRunner().invoke(command, [*words, "--by", "lead-1", "--workspace", str(tmp_path)])

        yield workspace, ids, run


def in_force(workspace, key):
    with workspace.reading() as tx:
        return corrections_of(tx, [key])[key]


def test_labels_are_set_cleared_and_undone(lab):
    workspace, ids, run = lab
    spans = ("--subtask", "2:10:Lift: gently", "--subtask", "0:2:Reach", "--mistake", "1:1.5:Slip")
    words = ("--instruction", "Lift it", "--paraphrase", "Raise it", "--outcome", "success", *spans)
    assert json.loads(run(label, ids[0][:8], *words, "--source", "model", "--json").output)["edit"] == 1
    subtasks = (LabelledSpan(0, 2, "Reach"), LabelledSpan(2, 10, "Lift: gently"))
    first = EpisodeLabels("Lift it", ("Raise it",), "success", subtasks, (LabelledSpan(1, 1.5, "Slip"),))
    assert in_force(workspace, ids[0]) == first
    with workspace.reading() as tx:
        assert {entry.source for entry in label_history(tx, ids[0])} == {"model"}

    cleared = run(label, *ids, "--instruction", "Both", "--clear", "outcome", "--clear", "mistakes")
    assert cleared.output == "Edit 2: Changed the instruction, outcome and mistakes of 2 episodes.\n"
    assert in_force(workspace, ids[0]) == EpisodeLabels(
        "Both", ("Raise it",), TaskOutcome.UNKNOWN, subtasks, ()
    )
    assert json.loads(run(undo, ids[1][:8], "--json").output)["changed"] == 2
    assert in_force(workspace, ids[0]) == first
    assert "Undid edit 1" in run(undo, "--edit", "1").output


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ((), "Say what to change"),
        (("--subtask", "1:Reach"), "is not START_S:END_S:TEXT"),
        (("--mistake", "a:b:c"), "is not START_S:END_S:TEXT"),
        (("--outcome", "success", "--clear", "outcome"), "both sets and clears"),
    ],
)
def test_a_wrong_call_says_what_to_type(lab, words, why):
    _, ids, run = lab
    result = run(label, ids[0], *words)
    assert result.exit_code == 2 and why in result.output
