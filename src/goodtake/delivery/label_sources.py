"""Says who or what made each label of a delivered episode, and counts them for the manifest."""

from collections import Counter
from collections.abc import Mapping, Sequence

from goodtake.catalog.episodes import EpisodeRow
from goodtake.catalog.labels import LabelEntry, labels_of_entries
from goodtake.delivery.manifest import EpisodeRecord
from goodtake.delivery.preparing import PreparedEpisode
from goodtake.episodes.episode import TaskOutcome
from goodtake.episodes.labels import LabelKind, LabelSource
from goodtake.qa.proposals.labels import PROGRESS_KIND

_CAMPAIGN, _IMPORTED = "campaign", "imported"
SOURCE_HEADINGS: dict[str, str] = {
    LabelSource.PERSON: "A person",
    LabelSource.MODEL: "A model",
    LabelSource.SCRIPT: "A script",
    LabelSource.SIMULATOR: "The simulator",
    _CAMPAIGN: "The campaign's wording",
    _IMPORTED: "The imported dataset",
}
"""Every source that a manifest may name, with the datasheet's words for it."""


def label_sources(
    row: EpisodeRow, prepared: PreparedEpisode, in_force: Mapping[LabelKind, LabelEntry]
) -> dict[str, str]:
    """Return the source of each kind of label that an episode is delivered with."""
    is_present = {
        LabelKind.INSTRUCTION: True,
        LabelKind.PARAPHRASES: bool(labels_of_entries(in_force.values()).paraphrases),
        LabelKind.OUTCOME: prepared.outcome is not TaskOutcome.UNKNOWN,
        LabelKind.SUBTASKS: bool(prepared.episode.subtasks),
        LabelKind.MISTAKES: bool(prepared.mistakes),
    }
    sources = {
        kind.value: in_force[kind].source.value if kind in in_force else _sealed_source(row, kind)
        for kind in LabelKind
        if is_present[kind]
    }
    return sources | dict.fromkeys(prepared.proposed_by, LabelSource.MODEL.value)


def label_counts(episodes: Sequence[EpisodeRecord]) -> dict[str, dict[str, int]]:
    """Count the episodes that have each kind of label from each source. A kind that none has is left out."""
    counts = {
        str(kind): Counter(each.label_sources[kind] for each in episodes if kind in each.label_sources)
        for kind in (*LabelKind, PROGRESS_KIND)
    }
    return {kind: dict(by_source) for kind, by_source in counts.items() if by_source}


def _sealed_source(row: EpisodeRow, kind: LabelKind) -> str:
    """Return the source of a label that was never corrected. A take's subtasks are its operator's marks."""
    if row.source is not None:
        return _IMPORTED
    if kind is LabelKind.INSTRUCTION:
        return _CAMPAIGN
    return (LabelSource.SIMULATOR if row.simulated else LabelSource.PERSON).value
