"""Decides what a cleaned copy of a dataset repairs, and which episodes it leaves out as not passed."""

from collections.abc import Iterable, Mapping

from goodtake.datasets.checking import CheckReport
from goodtake.datasets.reshaping.diagnosis import Gate1Evidence, diagnose, is_mended
from goodtake.datasets.reshaping.repairs import Repairs
from goodtake.qa.findings import Verdict, worst


def repairs_of(checked: CheckReport, indices: Iterable[int]) -> dict[int, Repairs]:
    """Return the repairs of each of these episodes that gate 1 could read."""
    wanted, measured = set(indices), {each.label: each for each in checked.peers}
    judged = [
        Gate1Evidence(measured[str(each.index)], each.gates[0])
        for each in checked.episodes
        if each.index in wanted and str(each.index) in measured
    ]
    return {int(label): each for label, each in diagnose(judged, checked.peers, checked.checks).items()}


def reasons_not_passed(checked: CheckReport, repairs: Mapping[int, Repairs]) -> dict[int, str]:
    """Return the deciding finding of each episode that is flagged or rejected, by the episode's index.

    A flag that the repairs undo does not count. A reject always does, since gate 2 has then not judged.
    """
    reasons = {}
    for episode in checked.episodes:
        own = repairs.get(episode.index, Repairs())
        findings = [
            each for each in episode.findings if each.verdict is Verdict.REJECT or not is_mended(each, own)
        ]
        verdict = episode.verdict
        if len(findings) < len(episode.findings):
            verdict = worst(
                [*(each.verdict for each in findings), *(each.verdict for each in episode.gates[1:])]
            )
        if verdict is not Verdict.PASS:
            deciding = (finding.message for finding in findings if finding.verdict is verdict)
            word = "Rejected" if verdict is Verdict.REJECT else "Flagged"
            reasons[episode.index] = f"{word}: {next(deciding, 'its score is low.')}"
    return reasons
