"""Counts how leads decided each gate 1 check's flags, and proposes limits for those that they overrule."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, partial
from typing import Any

from goodtake.base.progress import Progress, no_progress
from goodtake.campaigns.campaign import get_campaign
from goodtake.campaigns.campaign_checks import campaign_checks
from goodtake.campaigns.judging import measured_episode
from goodtake.campaigns.verdict_log import latest_results
from goodtake.catalog.database import Transaction
from goodtake.catalog.episodes import EpisodeRow, list_episodes
from goodtake.catalog.measurements import read_measurements
from goodtake.catalog.reviews import Review, ReviewAction, standing_reviews
from goodtake.catalog.settings import SETTINGS
from goodtake.catalog.workspace import Workspace
from goodtake.qa.checks.check import Check
from goodtake.qa.checks.peers import Population
from goodtake.qa.checks.settings import read_checks
from goodtake.qa.findings import CRASHED, Finding, Verdict
from goodtake.qa.heuristics import Checks, judging_versions
from goodtake.review.limit_search import (
    FEWEST_SPARED,
    EpisodeAmongPeers,
    LimitEvidence,
    LimitProposal,
    propose_limit,
)

_MOST_KEPT_SHARE = 0.5
"""A trim bears a flag out if it keeps less than this share of the time in which the check saw the fault."""


@dataclass(frozen=True)
class CheckRecord:
    """What the leads made of one check's findings, in episodes, and the limit that would suit them better."""

    check: str
    flagged: int
    """The sum of `accepted`, `trimmed`, `rejected` and `undecided`."""
    accepted: int
    trimmed: int
    """Accepted with a trim that cuts out most of what the check saw, which bears the flag out."""
    rejected: int
    undecided: int
    """Not reviewed, or accepted by a lead who was not shown the flag."""
    rejects_overruled: int
    """The check's rejects that a lead overruled. No proposal lifts a reject."""
    simulated_reviews: int
    """How many of these decisions a script made."""
    proposal: LimitProposal | None
    why_no_proposal: str | None


class _Fate(Enum):
    ACCEPTED = auto()
    TRIMMED = auto()
    REJECTED = auto()
    UNDECIDED = auto()
    GATE_REJECT = auto()
    GATE_REJECT_OVERRULED = auto()


@dataclass(frozen=True)
class _CheckedEpisode:
    """An episode in which one check found a fault."""

    row: EpisodeRow
    fate: _Fate
    is_simulated_review: bool
    version: str | None
    """The version of the check and its limits that found it."""


def check_records(
    workspace: Workspace, campaign: str | None = None, progress: Progress = no_progress
) -> list[CheckRecord]:
    """Return the record of each check that has flagged or been overruled, the most overruled first.

    `campaign` chooses whose flags are counted. Limits hold for the whole workspace, so a proposal must keep
    the bad episodes of every campaign flagged. Nothing is measured or written.
    """
    checks = read_checks(workspace.root / SETTINGS)
    with workspace.reading() as tx:
        campaign_id = None if campaign is None else get_campaign(tx, campaign).id
        found = _episodes_by_check(tx)
    peers_in, records = cache(partial(_among_peers, workspace)), []
    # A campaign's own `[joints]` table is part of the versions that its verdicts record.
    versions_in = cache(lambda name: judging_versions(campaign_checks(workspace, name)))
    faulting = [check for check in checks if check.name in found]
    for done, check in enumerate(faulting, 1):
        own = [each for each in found[check.name] if campaign_id in (None, each.row.campaign_id)]
        count = Counter(each.fate for each in own)
        flags = [count[fate] for fate in (_Fate.ACCEPTED, _Fate.TRIMMED, _Fate.REJECTED, _Fate.UNDECIDED)]
        if any(flags) or count[_Fate.GATE_REJECT_OVERRULED]:
            proposal = _proposal(check, checks, own, found[check.name], peers_in, versions_in)
            records.append(
                CheckRecord(
                    check.name,
                    flagged=sum(flags),
                    accepted=count[_Fate.ACCEPTED],
                    trimmed=count[_Fate.TRIMMED],
                    rejected=count[_Fate.REJECTED],
                    undecided=count[_Fate.UNDECIDED],
                    rejects_overruled=count[_Fate.GATE_REJECT_OVERRULED],
                    simulated_reviews=sum(each.is_simulated_review for each in own),
                    proposal=None if isinstance(proposal, str) else proposal,
                    why_no_proposal=proposal if isinstance(proposal, str) else None,
                )
            )
        progress("Trying limits", done, len(faulting))
    return sorted(records, key=lambda record: -record.accepted)


def overruled_notice(workspace: Workspace, campaign: str) -> str | None:
    """Return a pointer to `qa limits` if leads keep accepting one check's flags. It tries no limit."""
    with workspace.reading() as tx:
        found = _episodes_by_check(tx, get_campaign(tx, campaign).id)
    accepted = {name: sum(each.fate is _Fate.ACCEPTED for each in found[name]) for name in sorted(found)}
    if not (often := [f"{count} of {name}" for name, count in accepted.items() if count >= FEWEST_SPARED]):
        return None
    return (
        f"Leads keep accepting flags: {', '.join(often)}. "
        f"`goodtake qa limits {shlex.quote(campaign)}` looks for better limits."
    )


def _episodes_by_check(tx: Transaction, campaign_id: int | None = None) -> dict[str, list[_CheckedEpisode]]:
    """Return, by check, the episodes that it flags or rejects in their latest verdicts, without crashes."""
    rows = [
        row
        for row in list_episodes(tx, campaign_id=campaign_id, candidates=True)
        if row.gate1 not in (None, Verdict.PASS)
    ]
    results = latest_results(tx, [row.id for row in rows])
    reviews = {review.episode_id: review for review in standing_reviews(tx, campaign_id=campaign_id)}
    found = defaultdict(list)
    for row in rows:
        result, review = results[row.id][0], reviews.get(row.id)
        faults = [finding for finding in result.findings if finding.verdict is not Verdict.PASS]
        for name in {finding.check for finding in faults if result.not_run.get(finding.check) != CRASHED}:
            fate = _fate([finding for finding in faults if finding.check == name], review)
            is_simulated = bool(review and review.simulated) and fate not in (
                _Fate.UNDECIDED,
                _Fate.GATE_REJECT,
            )
            found[name].append(_CheckedEpisode(row, fate, is_simulated, result.versions.get(name)))
    return found


def _fate(findings: Sequence[Finding], review: Review | None) -> _Fate:
    if any(finding.verdict is Verdict.REJECT for finding in findings):
        is_overruled = review and review.accepted and review.action is ReviewAction.OVERRULE
        return _Fate.GATE_REJECT_OVERRULED if is_overruled else _Fate.GATE_REJECT
    if review is None or (review.accepted and review.blind):
        return _Fate.UNDECIDED
    if not review.accepted:
        return _Fate.REJECTED
    if trim := review.trim:
        for start_s, end_s in ((each.start_s, each.end_s) for each in findings):
            if start_s is not None and end_s is not None:
                kept_s = min(end_s, trim.end_s) - max(start_s, trim.start_s)
                if kept_s < _MOST_KEPT_SHARE * (end_s - start_s):
                    return _Fate.TRIMMED
    return _Fate.ACCEPTED


def _proposal(
    check: Check[Any],
    checks: Checks,
    own: Sequence[_CheckedEpisode],
    everywhere: Sequence[_CheckedEpisode],
    peers_in: Callable[[int], dict[str, EpisodeAmongPeers]],
    versions_in: Callable[[str], dict[str, str]],
) -> LimitProposal | str:
    """Return a better limit for a check, or a sentence that says why there is none."""
    accepted = [each for each in own if each.fate is _Fate.ACCEPTED]
    if len(accepted) < FEWEST_SPARED:
        return f"It takes {FEWEST_SPARED} accepted flags to propose a limit."
    for each in everywhere:
        version = versions_in(each.row.campaign)[check.name]
        if each.version != version or each.row.id not in peers_in(each.row.campaign_id):
            return (
                "The check or its settings have changed since it judged. "
                f"Run `goodtake qa run {shlex.quote(each.row.campaign)}` first."
            )
    if not check.limits:
        return "It has no limit to set."

    def having(*fates: _Fate, among: Sequence[_CheckedEpisode] = everywhere) -> list[EpisodeAmongPeers]:
        episodes = [peers_in(each.row.campaign_id)[each.row.id] for each in among if each.fate in fates]
        # In this order each peer group's statistics are worked out once.
        return sorted(episodes, key=lambda each: (each.measured.rig, each.measured.task, each.measured.cell))

    evidence = LimitEvidence(
        accepted=having(_Fate.ACCEPTED, among=own),
        upheld=having(_Fate.REJECTED, _Fate.TRIMMED),
        damaged=having(_Fate.GATE_REJECT, _Fate.GATE_REJECT_OVERRULED),
        undecided=having(_Fate.UNDECIDED),
    )
    if proposal := propose_limit(check, checks, evidence):
        return proposal
    sentence = f"No moderate change of one setting spares {FEWEST_SPARED} of the accepted flags"
    if bad := len(evidence.upheld) + len(evidence.damaged):
        return f"{sentence} and still catches what was rejected or trimmed ({bad} in this workspace)."
    return f"{sentence}."


def _among_peers(workspace: Workspace, campaign_id: int) -> dict[str, EpisodeAmongPeers]:
    """Return a campaign's measured episodes by id, each with the peers that `qa run` compares it with."""
    with workspace.reading() as tx:
        rows = list_episodes(tx, campaign_id=campaign_id, candidates=True)
        stored = read_measurements(tx, 1, [row.id for row in rows])
    episodes = [measured_episode(row, stored[row.id][1]) for row in rows if row.id in stored]
    population = Population(episodes)
    return {episode.label: EpisodeAmongPeers(episode, population) for episode in episodes}
