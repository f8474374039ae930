"""Catalogue entries that gates 1 and 2 have judged, ready for gate 3."""

from goodtake.campaigns.campaign import get_campaign
from goodtake.campaigns.verdict_log import log_results
from goodtake.catalog.episodes import get_episode
from goodtake.catalog.settings import SETTINGS
from goodtake.qa.checks.settings import read_checks
from goodtake.qa.classifier.store import ModelStore
from goodtake.qa.findings import SCORING_CHECK, Finding, GateResult, Verdict
from goodtake.qa.runner import current_versions
from goodtake.review import reviewing
from goodtake.review.decisions import Decision
from goodtake.review.episode_status import refresh_status
from goodtake.review.lots import close_full_lots, close_open_lot
from goodtake.review.settings import review_settings
from testbed.catalogue import add_take

ACCEPT = Decision(True)
REJECT = Decision(False, "dropped")


def judge(workspace, ids, gate1="pass", gate2="pass", score=0.8, findings=()):
    """Log made-up verdicts, as if today's checks had given them."""
    versions = current_versions(
        read_checks(workspace.root / SETTINGS), ModelStore(workspace.models_folder).current()
    )

    def result(gate, verdict):
        seen = () if verdict == "pass" else (Finding("planted", Verdict(verdict), "Something is wrong."),)
        seen += tuple(findings) if gate == 1 else ()
        return GateResult(gate, Verdict(verdict), score if gate == 2 else None, seen, versions=versions[gate])

    with workspace.writing() as tx:
        log_results(tx, {key: [result(1, gate1), result(2, gate2)] for key in ids})
        refresh_status(tx, ids)
        close_full_lots(tx, get_episode(tx, ids[0]).campaign_id, review_settings(workspace))
    return ids


def skip_gate_2(workspace, key):
    """Log the placeholder that gate 2 gives a take which it has nothing to compare with."""
    with workspace.writing() as tx:
        log_results(
            tx, {key: [GateResult(2, Verdict.PASS, 0.5, not_run={SCORING_CHECK: "too few episodes"})]}
        )
        refresh_status(tx, [key])


def judged_takes(workspace, count, operator="junior-1", gate1="pass", gate2="pass", campaign="cubes", **take):
    with workspace.writing() as tx:
        ids = [add_take(tx, campaign, operator, **take).id for _ in range(count)]
    return judge(workspace, ids, gate1, gate2)


def close_lot(workspace, campaign="cubes"):
    with workspace.writing() as tx:
        close_open_lot(tx, get_campaign(tx, campaign).id, review_settings(workspace))


def waiting(workspace, campaign="cubes"):
    return [item.id for item in reviewing.queue(workspace, campaign)]


def review_all(workspace, campaign="cubes", bad=(), reviewer="lead-1", simulated=False):
    reviewed = []
    while ids := waiting(workspace, campaign):
        for key in ids:
            reviewing.submit(workspace, key, reviewer, REJECT if key in bad else ACCEPT, simulated=simulated)
        reviewed += ids
    return reviewed


def statuses(workspace, ids):
    with workspace.reading() as tx:
        return [get_episode(tx, key).status for key in ids]


def set_review(workspace, **settings):
    lines = [f"{name} = {str(value).lower()}" for name, value in settings.items()]
    (workspace.root / "goodtake.toml").write_text("\n".join(["[review]", *lines, ""]))
