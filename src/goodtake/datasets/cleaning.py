"""Decides which episodes a cleaned copy of a dataset leaves out: those that gates 1 and 2 do not pass."""

from goodtake.datasets.checking import CheckReport
from goodtake.qa.findings import Verdict


def reasons_not_passed(checked: CheckReport) -> dict[int, str]:
    """Return the deciding finding of each episode that is flagged or rejected, by the episode's index."""
    reasons = {}
    for episode in checked.episodes:
        if episode.verdict is not Verdict.PASS:
            deciding = (finding.message for finding in episode.findings if finding.verdict is episode.verdict)
            word = "Rejected" if episode.verdict is Verdict.REJECT else "Flagged"
            reasons[episode.index] = f"{word}: {next(deciding, 'its score is low.')}"
    return reasons
