"""Leads who review on several screens at once: stale decisions, undo, claims and blindness."""

import pytest

from goodtake.admin.purging import purge
from goodtake.base.errors import RefusedError
from goodtake.catalog.events import EventKind, list_events
from goodtake.review import assurance, reviewing
from goodtake.review.decisions import Decision, Trim
from goodtake.review.sightings import log_seen_unblinded
from goodtake.review.stale_decisions import StaleDecisionError
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.reviewing import ACCEPT, REJECT, close_lot, judged_takes, statuses, waiting


@pytest.fixture
def workspace(tmp_path):
    with staffed_workspace(tmp_path) as workspace:
        add_campaign(workspace)
        add_campaign(workspace, "spheres")
        yield workspace


@pytest.fixture
def take(workspace):
    return judged_takes(workspace, 1, gate2="flag")[0]


def log_of(workspace):
    return assurance.review_log(workspace, "cubes")


def claim(workspace, campaign, lead, holder="", **options):
    return [view.id for view in reviewing.claim(workspace, campaign, lead, 2, holder=holder, **options)]


def claimed(workspace):
    return {item.id for item in reviewing.queue(workspace, None) if item.claimed_by}


def test_a_stale_decision_replaces_the_leads_newer_one_only_once_they_have_seen_it(workspace, take):
    seen = reviewing.view(workspace, take, "lead-1").seen
    reviewing.submit(workspace, take, "lead-1", Decision(False, "privacy"))
    with pytest.raises(StaleDecisionError, match="you rejected it") as refusal:
        reviewing.submit(workspace, take, "lead-1", ACCEPT, seen=seen)
    assert statuses(workspace, [take]) == ["rejected"] and len(log_of(workspace)) == 1
    reviewing.submit(workspace, take, "lead-1", ACCEPT, seen=refusal.value.seen)
    assert statuses(workspace, [take]) == ["accepted"]


def test_against_another_leads_newer_decision_it_is_an_opinion_and_a_stale_overrule_is_refused(
    workspace, take
):
    reviewing.submit(workspace, take, "lead-2", REJECT)
    outcome = reviewing.submit(workspace, take, "lead-1", ACCEPT, seen=0)
    assert outcome.can_overrule and statuses(workspace, [take]) == ["rejected"]
    assert reviewing.submit(workspace, take, "lead-1", ACCEPT, seen=0) == outcome

    reviewing.submit(workspace, take, "lead-2", Decision(False, "privacy"))
    with pytest.raises(StaleDecisionError, match=r"lead-2 rejected it \(A person"):
        reviewing.overrule(workspace, take, "lead-1", Decision(True, note="Fine"), seen=outcome.view.seen)
    assert statuses(workspace, [take]) == ["rejected"]


def test_an_undo_or_a_purge_in_between_is_told_without_spoiling_a_blind_review(workspace):
    [take] = judged_takes(workspace, 1)
    close_lot(workspace)
    reviewing.submit(workspace, take, "lead-2", REJECT)
    reviewing.undo(workspace, "lead-2")
    with pytest.raises(StaleDecisionError, match=r"lead-2 decided it.*lead-2 undid") as refusal:
        reviewing.submit(workspace, take, "lead-1", ACCEPT, seen=0)
    assert "reject" not in str(refusal.value) and not refusal.value.purged

    purge(workspace, take, "lead-2", "A visitor")
    with pytest.raises(StaleDecisionError, match="lead-2 purged it") as second:
        reviewing.submit(workspace, take, "lead-1", ACCEPT, seen=refusal.value.seen)
    assert second.value.purged


def test_a_resend_counts_once_even_after_it_was_undone_or_replaced(workspace, take):
    decision = Decision(True, note=" Fine ", trim=Trim(-1, 2))
    assert all(reviewing.submit(workspace, take, "lead-1", decision, seen=0).saved for _ in range(2))
    reviewing.undo(workspace, "lead-1")
    assert not reviewing.submit(workspace, take, "lead-1", decision, seen=0).saved
    reviewing.submit(workspace, take, "lead-1", REJECT)
    assert "saved already" in reviewing.submit(workspace, take, "lead-1", decision, seen=0).message
    assert statuses(workspace, [take]) == ["rejected"] and len(log_of(workspace)) == 3


def test_another_leads_second_opinion_makes_nothing_stale(workspace, take):
    seen = reviewing.submit(workspace, take, "lead-1", ACCEPT).view.seen
    reviewing.submit(workspace, take, "lead-2", REJECT)
    reviewing.undo(workspace, "lead-2")
    assert reviewing.undo(workspace, "lead-1", take, seen=seen).view.status == "pending"


def test_undo_stays_within_a_campaign(workspace, take):
    [other] = judged_takes(workspace, 1, gate2="flag", campaign="spheres")
    reviewing.submit(workspace, take, "lead-1", Decision(True, note="Fine", trim=Trim(1, 2)))
    reviewing.submit(workspace, other, "lead-1", ACCEPT)
    undone = reviewing.undo(workspace, "lead-1", campaign="cubes").view.undone
    assert (undone.episode_id, undone.note, undone.trim) == (take, "Fine", Trim(1, 2))
    with pytest.raises(RefusedError, match="no decision in cubes"):
        reviewing.undo(workspace, "lead-1", campaign="cubes")
    assert reviewing.view(workspace, take, "lead-2").undone is None


@pytest.mark.parametrize("second", ["spheres", None])
def test_claims_survive_opening_a_second_queue(workspace, second):
    judged_takes(workspace, 4, gate2="flag")
    judged_takes(workspace, 4, gate2="flag", campaign="spheres")
    first = claim(workspace, "cubes", "lead-1")
    claim(workspace, second, "lead-1", skip=first)
    assert not set(first) & set(claim(workspace, "cubes", "lead-2"))
    assert claim(workspace, "cubes", "lead-1") == first


def test_a_server_releases_only_what_it_held(workspace):
    judged_takes(workspace, 4, gate2="flag")
    judged_takes(workspace, 2, gate2="flag", campaign="spheres")
    shared = claim(workspace, "cubes", "lead-1", "stays")
    assert claim(workspace, "cubes", "lead-1", "stops") == shared
    claim(workspace, "spheres", "lead-1", "stops")
    claim(workspace, "cubes", "lead-2", "stops")
    assert len(claimed(workspace)) == 6
    reviewing.release(workspace, holder="stops")
    assert claimed(workspace) == set(shared)


def test_a_lead_who_has_seen_the_verdicts_does_not_decide_blind(workspace):
    judged_takes(workspace, 30)
    close_lot(workspace)
    first, second, _ = waiting(workspace)
    with workspace.writing() as tx:
        for episode_id, lead in ((first, "lead-1"), (first, "LEAD-1"), (second, "lead-2")):
            log_seen_unblinded(tx, episode_id, lead)
        assert len(list_events(tx, EventKind.SEEN_UNBLINDED)) == 2
    blind = [reviewing.submit(workspace, key, "lead-1", ACCEPT).view.review.blind for key in (first, second)]
    assert blind == [False, True]
