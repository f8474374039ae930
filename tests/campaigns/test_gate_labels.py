"""The gates judge an episode by its corrected instruction and outcome, and a template's takes are peers."""

import pytest

from goodtake.campaigns.judging import measured_episode
from goodtake.campaigns.verdict_log import latest_results
from goodtake.catalog.episodes import list_episodes
from goodtake.episodes.episode import TaskOutcome
from goodtake.episodes.labels import EpisodeLabels
from goodtake.review import reviewing
from goodtake.review.decisions import Decision
from goodtake.review.intake import judge_campaign
from goodtake.review.labelling import label_episodes, undo_labels
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import seal
from testbed.episodes import make_dataset, make_episode


@pytest.fixture
def workspace(tmp_path):
    with staffed_workspace(tmp_path) as workspace:
        add_campaign(workspace)
        yield workspace


def findings(workspace, key):
    judge_campaign(workspace, "cubes")
    with workspace.reading() as tx:
        return {finding.check for finding in latest_results(tx, [key])[key][0].findings}


@pytest.mark.parametrize("is_settled", [False, True])
def test_a_correction_and_its_undo_count_at_the_next_run(workspace, is_settled):
    key = seal(workspace, make_episode(cameras=()), task="")
    before = findings(workspace, key)
    assert "empty_task" in before and "stored_outcome" not in before
    if is_settled:
        reviewing.overrule(workspace, key, "lead-1", Decision(True, note="Fine"))
    label_episodes(workspace, [key], "lead-1", EpisodeLabels("Lift it", outcome=TaskOutcome.FAILURE))
    assert findings(workspace, key) == before - {"empty_task"} | {"stored_outcome"}
    assert judge_campaign(workspace, "cubes").results == {}
    undo_labels(workspace, "lead-1")
    assert findings(workspace, key) == before


def test_takes_stay_peers_however_they_are_worded(workspace):
    ids = [seal(workspace, make_episode(cameras=()), task=f"Lift the {each}") for each in ("cube", "ball")]
    label_episodes(workspace, ids[:1], "lead-1", EpisodeLabels("Raise it"))
    with workspace.reading() as tx:
        assert len({measured_episode(row, b"").task for row in list_episodes(tx)}) == 1


def test_rewording_an_import_leaves_it_with_its_peers(workspace, tmp_path, goodtake):
    source = make_dataset(tmp_path / "source")
    assert goodtake("import", source, "--campaign", "theirs", "--workspace", workspace.root).status == 0
    with workspace.reading() as tx:
        first = list_episodes(tx)[0]
    label_episodes(workspace, [first.id], "lead-1", EpisodeLabels("Unlike any other"))
    with workspace.reading() as tx:
        assert measured_episode(list_episodes(tx)[0], b"").task == first.task
