"""goodtake's own proposals are logged beside corrections, and yield to whatever anyone else has said."""

from dataclasses import replace

import pytest

from goodtake.campaigns.gate_labels import ever_relabelled, labels_for_gates
from goodtake.episodes.episode import TaskOutcome
from goodtake.episodes.labels import EpisodeLabels, LabelledSpan, LabelSource
from goodtake.review import library
from goodtake.review.labelling import label_episodes, label_history, label_version, undo_labels
from goodtake.review.proposed_labels import open_proposals, propose_labels
from goodtake.review.search import query_from_words
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import seal
from testbed.episodes import make_episode

PROPOSED = EpisodeLabels(outcome=TaskOutcome.FAILURE, mistakes=(LabelledSpan(0.2, 1.2, "missed grasp"),))
NOTHING = EpisodeLabels(outcome=TaskOutcome.UNKNOWN, mistakes=())


@pytest.fixture
def workspace(tmp_path):
    with staffed_workspace(tmp_path / "workspace") as workspace:
        add_campaign(workspace)
        yield workspace


def take(workspace, **changes):
    cell = {"object": "cube", "position": "left", "background": "oak"}
    return seal(workspace, replace(make_episode(rows=60, cameras=()), **changes), cell=cell)


def propose(workspace, key, labels=PROPOSED):
    with workspace.writing() as tx:
        propose_labels(tx, {key: labels}, "test-model")


def standing(workspace, key):
    with workspace.reading() as tx:
        return {kind: getattr(each.labels, kind) for kind, each in open_proposals(tx, [key])[key].items()}


def history(workspace, key):
    with workspace.reading() as tx:
        return label_history(tx, key)


def test_a_proposal_is_logged_once_and_can_be_replaced_or_withdrawn(workspace):
    key = take(workspace)
    propose(workspace, key, NOTHING)
    propose(workspace, key)
    propose(workspace, key)
    assert [(each.by, each.source) for each in history(workspace, key)] == [
        ("test-model", LabelSource.MODEL)
    ] * 2
    propose(workspace, key, EpisodeLabels(outcome=TaskOutcome.SUCCESS))
    assert standing(workspace, key) == {"outcome": "success", "mistakes": PROPOSED.mistakes}
    propose(workspace, key, NOTHING)
    assert standing(workspace, key) == {}
    assert history(workspace, key)[-1].summary == "Withdrew the proposed outcome."


@pytest.mark.parametrize("answer", ["undo", "clear", "confirm"])
def test_a_proposal_that_a_lead_has_answered_does_not_come_back(workspace, answer):
    key = take(workspace)
    propose(workspace, key, EpisodeLabels(outcome=TaskOutcome.SUCCESS))
    propose(workspace, key)
    if answer == "undo":
        edit = undo_labels(workspace, "lead-1", edit_id=history(workspace, key)[-1].edit_id)
    else:
        edit = label_episodes(workspace, [key], "lead-1", NOTHING if answer == "clear" else PROPOSED, seen=0)
    logged = len(history(workspace, key))
    propose(workspace, key)
    propose(workspace, key, EpisodeLabels(outcome=TaskOutcome.SUCCESS))
    assert (edit.changed, standing(workspace, key), len(history(workspace, key))) == (1, {}, logged)


def test_the_gates_the_search_and_a_blind_review_see_no_proposal(workspace):
    key = take(workspace)
    propose(workspace, key)
    with workspace.reading() as tx:
        assert (labels_for_gates(tx, [key])[key], ever_relabelled(tx, [key])) == (EpisodeLabels(), set())
        assert label_version(tx, key) == 0
        assert not library.search(tx, query_from_words(text="missed")).episodes
        details = library.details_of(tx, key)
    assert any("missed grasp" in each.text for each in details.history)
    assert (details.without_verdicts().history, details.without_verdicts().labels) == ([], [])
