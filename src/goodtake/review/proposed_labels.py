"""Logs the labels that goodtake's models propose, and says which of those proposals still stand."""

from collections.abc import Iterable, Mapping

from goodtake.catalog.database import Transaction
from goodtake.catalog.labels import LabelEntry as LabelEntry
from goodtake.catalog.labels import (
    append_proposals,
    newest_proposals,
)
from goodtake.catalog.labels import corrections_of as corrections_of
from goodtake.catalog.labels import label_history as label_history
from goodtake.catalog.labels import label_version as label_version
from goodtake.catalog.reviews import purged_ids
from goodtake.episodes.labels import (
    EpisodeLabels,
    LabelKind,
)
from goodtake.episodes.labels import LabelSource as LabelSource


def propose_labels(
    tx: Transaction, labels_by_episode_id: Mapping[str, EpisodeLabels], model_name: str
) -> None:
    """Log the labels that one of goodtake's models proposes, where they differ from its last proposals.

    None leaves a proposal as it is. An empty tuple, or the outcome `unknown`, withdraws it. Nothing is logged
    of a kind that a lead has set or cleared, or whose proposal a lead has undone.
    """
    corrections, before = corrections_of(tx, labels_by_episode_id), newest_proposals(tx, labels_by_episode_id)

    def is_news(key: str, proposed: EpisodeLabels, kind: LabelKind) -> bool:
        if kind in corrections[key].kinds:
            return False
        if (last := before[key].get(kind)) is None:
            return kind in proposed.stated_kinds
        return not last.undone and last.labels != proposed.only([kind])

    news = {
        key: proposed.only(kinds)
        for key, proposed in labels_by_episode_id.items()
        if (kinds := [kind for kind in proposed.kinds if is_news(key, proposed, kind)])
    }
    for key in purged_ids(tx) & news.keys() if news else ():
        del news[key]
    if news:
        append_proposals(tx, model_name, news)


def open_proposals(tx: Transaction, episode_ids: Iterable[str]) -> dict[str, dict[LabelKind, LabelEntry]]:
    """Return each episode's proposals that are not withdrawn, and that no lead has undone or replaced.

    What an episode was sealed with outranks them too: see `proposals_in_force`.
    """
    newest = newest_proposals(tx, episode_ids)
    corrections = corrections_of(tx, (key for key, own in newest.items() if own))
    return {
        key: {
            kind: entry
            for kind, entry in own.items()
            if entry.labels.stated_kinds and not entry.undone and kind not in corrections[key].kinds
        }
        for key, own in newest.items()
    }


def proposals_in_force(
    proposals: Mapping[LabelKind, LabelEntry], sealed: EpisodeLabels
) -> dict[LabelKind, LabelEntry]:
    """Return those of an episode's `open_proposals` about which its recording or dataset says nothing."""
    return {kind: entry for kind, entry in proposals.items() if kind not in sealed.stated_kinds}
