"""Gate 1 in two steps: measuring an episode, which is slow and can be kept, and judging it, which is
quick."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from goodtake.base.error_messages import describe_error
from goodtake.qa.checks.check import Check, CheckContext
from goodtake.qa.checks.peers import MOST_PEERS, MeasuredEpisode, PeerGroup, Population
from goodtake.qa.checks.registry import UNREADABLE
from goodtake.qa.checks.signals import NotRunError, Signals
from goodtake.qa.checks.stored_measurements import (
    EpisodeMeasurements,
    as_json,
    from_json,
    pack,
    same_numbers,
    unpack_measurements,
)
from goodtake.qa.findings import CRASHED, Finding, GateResult, Verdict, crash_finding, gravest_first, worst
from goodtake.qa.proposals.events import MOTION_EVENTS
from goodtake.qa.shared_faults import SharedFault, shared_faults

SWITCHED_OFF = "switched off"
_OVERLAP_S = 0.5
"""Two findings this close in time count as simultaneous."""
_LEAST_CAUSE_SHARE = 0.2
"""A finding explains another only if it lasts about this share of the other's time, or more."""
_MOST_REMEMBERED = 100 * MOST_PEERS
"""How many results of one check on one episode are kept, which bounds the memory."""

type Checks = Sequence[Check[Any]]


def measuring_version(checks: Checks) -> str:
    """Return one version for all that these checks measure. Limits play no part in it."""
    return _digest({check.name: check.measuring_version for check in _to_measure(checks)})


def judging_versions(checks: Checks) -> dict[str, str]:
    """Return by name the version of each check's code and limits, which a verdict records."""
    return {
        check.name: f"{check.measuring_version}/{_limits_digest(check)}" if check.enabled else "off"
        for check in checks
    }


def measure(signals: Signals, checks: Checks, earlier: bytes | None = None) -> bytes:
    """Return an episode's packed measurements, running only the checks that `earlier` lacks or has
    outdated."""
    old, new = (unpack_measurements(earlier) if earlier else EpisodeMeasurements() for _ in range(2))
    for check in _to_measure(checks):
        name, old_version = check.name, old.versions.get(check.name, "")
        if old_version == check.measuring_version:
            continue
        for by_check in (new.readings, new.not_run, new.failed, new.same_in_versions):
            by_check.pop(name, None)
        new.versions[name] = check.measuring_version
        try:
            with np.errstate(all="ignore"):
                new.readings[name] = as_json(check.measure(signals))
        except NotRunError as reason:
            new.not_run[name] = str(reason)
        except (Exception, SystemExit) as error:  # One check's trouble with one episode must not end the run.
            new.failed[name] = describe_error(error)
        only_dependencies_changed = old_version.partition("+")[0] == check.version
        if only_dependencies_changed and all(_agree(each, old, new) for each in check.with_dependencies()):
            new.same_in_versions[name] = [*old.same_in_versions.get(name, ()), old_version]
    return pack(new)


def judge(
    episode: MeasuredEpisode, population: Population, checks: Checks, settled: GateResult | None = None
) -> GateResult:
    """Return gate 1's result for a measured episode among its peers.

    `settled` is an earlier result that has been acted on. Each check's findings in it stand, however the
    peers have drifted, unless that check's code or limits have changed since.
    """
    stored, versions = episode.unpacked(), judging_versions(checks)
    if stored.unreadable:
        finding = Finding(UNREADABLE, Verdict.REJECT, f"The episode cannot be read: {stored.unreadable}")
        return _result([finding], dict.fromkeys(versions, "the episode cannot be read"), {})
    if stored.crashed:
        return crashed(stored.crashed, checks)
    findings: list[Finding] = []
    not_run: dict[str, str] = {}
    for check in checks:
        found, reason = _judge_once(check, episode, population)
        findings += found
        not_run |= {check.name: reason} if reason else {}
    findings = _without_consequences(findings, checks)
    flagged = {finding.check for finding in findings if finding.verdict is Verdict.FLAG}
    for check in checks:
        if check.name in flagged and not_run.get(check.name) != CRASHED:
            for fault in _shared_faults(check, population.peer_groups(episode)[-1], population, checks):
                findings = list(map(fault.applied_to, findings))
    if settled and settled.versions:
        standing = {check.name for check in checks if _still_stands(check, settled, versions, stored)}
        late = {check.name for check in checks if check.spares_settled} - settled.versions.keys()
        findings = [each for each in settled.findings if each.check in standing] + [
            _as_late_remark(each) if each.check in late else each
            for each in findings
            if each.check not in standing
        ]
        not_run = {name: why for name, why in not_run.items() if name not in standing}
        not_run |= {name: why for name, why in settled.not_run.items() if name in standing}
    return _result(findings, not_run, versions)


def crashed(error: str, checks: Checks) -> GateResult:
    """Return the flag of an episode on which all of gate 1 crashed. Without versions, it is tried again."""
    not_run = {check.name: CRASHED for check in checks}
    return _result([crash_finding(UNREADABLE, error)], not_run, {})


def shared_findings(population: Population, checks: Checks) -> list[Finding]:
    """Return the faults that many of a rig's episodes share, for which no single episode is blamed."""
    findings: list[Finding] = []
    for peers in population.rig_groups():
        for check in checks:
            try:
                if check.enabled and check.judge_dataset:
                    findings += list(check.judge_dataset(peers, check.limits))
                findings += (fault.finding() for fault in _shared_faults(check, peers, population, checks))
            except Exception as error:
                findings.append(crash_finding(check.name, describe_error(error)))
    return findings


def _shared_faults(
    check: Check[Any], rig: PeerGroup, population: Population, checks: Checks
) -> list[SharedFault]:
    """Return a check's flags that many of a rig's episodes have, and that no other finding explains."""
    if not (check.can_be_shared and check.enabled and rig.size):
        return []
    related = [each for each in checks if each is check or each.name in check.explained_by]

    def findings_of(some: Checks, episode: MeasuredEpisode) -> list[Finding]:
        results = (_judge_once(each, episode, population) for each in some)
        found = [finding for findings, reason in results if reason != CRASHED for finding in findings]
        return [each for each in _without_consequences(found, some) if each.check == check.name]

    key = (rig.sampled[0].rig, *judging_versions(related).items(), check.name)
    if key not in population.judged:
        # Most checks flag few episodes, which shows without judging their possible causes.
        population.judged[key] = shared_faults(
            [findings_of([check], episode) for episode in rig.sampled]
        ) and shared_faults([findings_of(related, episode) for episode in rig.sampled])
    faults: list[SharedFault] = population.judged[key]
    return faults


def _judge_once(
    check: Check[Any], episode: MeasuredEpisode, population: Population
) -> tuple[list[Finding], str | None]:
    """Return `_judge_check`, remembered for as many episodes as a search for shared faults looks at."""
    key = (episode, check.name, check.enabled, *check.limits.items())
    if (result := population.judged.get(key)) is None:
        result = _judge_check(check, episode, population.peer_groups(episode))
        if len(population.judged) < _MOST_REMEMBERED:
            population.judged[key] = result
    return result


def _to_measure(checks: Checks) -> Checks:
    """Return the checks that are on, each after those that it depends on, which may be off.

    The events from which labels are proposed are always measured with them.
    """
    needed = (each for check in checks if check.enabled for each in check.with_dependencies())
    return list({check.name: check for check in (*needed, MOTION_EVENTS)}.values())


def _agree(check: Check[Any], old: EpisodeMeasurements, new: EpisodeMeasurements) -> bool:
    """True if a check measured the same numbers both times, or could not run either time."""
    with suppress(KeyError, TypeError, ValueError):
        return (check.name in old.not_run and check.name in new.not_run) or same_numbers(
            _typed_readings(check, old), _typed_readings(check, new)
        )
    return False


def _typed_readings[M](check: Check[M], stored: EpisodeMeasurements) -> dict[str, M]:
    return {
        stream: from_json(check.measurement, each) for stream, each in stored.readings[check.name].items()
    }


def _judge_check(
    check: Check[Any], episode: MeasuredEpisode, peer_groups: Sequence[PeerGroup]
) -> tuple[list[Finding], str | None]:
    """Return one check's findings, and the reason if it did not run on every stream.

    A check that crashes has not judged: whatever it found before is replaced by a flag with the error.
    """
    stored = episode.unpacked()
    if reason := stored.not_run.get(check.name) if check.enabled else SWITCHED_OFF:
        return [], reason
    if check.name in stored.failed:
        return [crash_finding(check.name, stored.failed[check.name])], CRASHED
    if stored.versions.get(check.name) != check.measuring_version:
        return [], "it has not been measured with this version of the check"
    findings: list[Finding] = []
    try:
        for stream, measured in _typed_readings(check, stored).items():
            try:
                with np.errstate(all="ignore"):
                    context = CheckContext(episode.label, check, stream, measured, peer_groups, episode.cell)
                    findings += check.judge(context)
            except NotRunError as error:
                reason = str(error)
    except Exception as error:
        return [crash_finding(check.name, describe_error(error))], CRASHED
    return findings, reason


def _still_stands(
    check: Check[Any], settled: GateResult, versions: dict[str, str], stored: EpisodeMeasurements
) -> bool:
    """True if a check is as it was, or if only a dependency changed and this episode's numbers did not."""
    same = stored.same_in_versions.get(check.name, ()) if check.enabled else ()
    equivalent = (f"{version}/{_limits_digest(check)}" for version in same)
    return settled.versions.get(check.name) in (versions[check.name], *equivalent)


def _as_late_remark(finding: Finding) -> Finding:
    message = f"{finding.message} This check is newer than the episode's verdict, which stands."
    return replace(finding, verdict=Verdict.PASS, message=message)


def _result(findings: list[Finding], not_run: dict[str, str], versions: dict[str, str]) -> GateResult:
    verdict = worst(finding.verdict for finding in findings)
    return GateResult(1, verdict, None, gravest_first(findings), not_run, versions)


def _without_consequences(findings: list[Finding], checks: Checks) -> list[Finding]:
    """Leave out the findings that another one explains: a frozen joint also jumps, and tracks badly."""
    causes = {check.name: check.explained_by for check in checks}
    return [
        finding
        for at, finding in enumerate(findings)
        if not any(
            other.check in causes.get(finding.check, ())
            and (other.check != finding.check or earlier < at)
            and _explains(other, finding)
            for earlier, other in enumerate(findings)
        )
    ]


def _explains(cause: Finding, effect: Finding) -> bool:
    """True if the cause is a fault that is at least as grave, at the same time, and not far briefer."""
    if cause.start_s is None or cause.end_s is None or effect.start_s is None or effect.end_s is None:
        return False
    return (
        cause.verdict is worst([cause.verdict, effect.verdict, Verdict.FLAG])
        and cause.start_s - _OVERLAP_S <= effect.end_s
        and effect.start_s - _OVERLAP_S <= cause.end_s
        and cause.end_s - cause.start_s + _OVERLAP_S >= _LEAST_CAUSE_SHARE * (effect.end_s - effect.start_s)
    )


def _limits_digest(check: Check[Any]) -> str:
    return _digest({key: float(value) for key, value in check.limits.items()})


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:6]
