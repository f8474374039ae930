"""The rules for correcting episodes' labels and undoing that. Every way of labelling goes through them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.campaigns.placeholders import axes_named, fill, likely_typo
from goodtake.catalog.database import Transaction
from goodtake.catalog.episode_search import awaiting_blind_review
from goodtake.catalog.episodes import EpisodeRow, episodes_by_id, get_episode
from goodtake.catalog.events import EventKind, list_events
from goodtake.catalog.labels import LabelEntry as LabelEntry
from goodtake.catalog.labels import (
    append_edit,
    entries_of_edit,
    label_entries,
    labels_in_force,
    labels_of_entries,
    latest_edit_by,
    newest_proposals,
)
from goodtake.catalog.labels import corrections_of as corrections_of
from goodtake.catalog.labels import label_history as label_history
from goodtake.catalog.labels import label_version as label_version
from goodtake.catalog.operators import Operator
from goodtake.catalog.reviews import purged_ids
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import Episode, TaskOutcome
from goodtake.episodes.labels import (
    EpisodeLabels,
    LabelKind,
    checked_labels,
    in_rows,
    in_seconds,
    merged,
    with_labels,
)
from goodtake.episodes.labels import LabelSource as LabelSource
from goodtake.episodes.manifest import EpisodeManifest, read_manifest
from goodtake.episodes.sealed import open_episode, sealed_outcome
from goodtake.operators.tiers import get_lead
from goodtake.review.proposed_labels import open_proposals, proposals_in_force

_SPANS = (LabelKind.SUBTASKS, LabelKind.MISTAKES)
_LARGEST_EDIT_ID = 2**31 - 1


@dataclass(frozen=True)
class LabelEdit:
    """What one call to label episodes, or to undo that, has done."""

    id: int | None
    """The edit's number in the log. None if nothing changed, and so nothing was logged."""
    changed: int
    """The number of episodes whose labels changed."""
    message: str

    def as_json(self) -> dict[str, object]:
        return {"edit": self.id, "changed": self.changed, "message": self.message}


def label_episodes(
    workspace: Workspace,
    episode_ids: Iterable[str],
    by: str,
    change: EpisodeLabels,
    *,
    source: LabelSource = LabelSource.PERSON,
    seen: int | None = None,
) -> LabelEdit:
    """Set labels of some episodes as one edit, which changes all of them or none.

    An `{axis}` in the instruction or a paraphrase becomes each episode's own value. `seen` is the
    `label_version` that the lead was shown. The edit is refused if it would replace a label newer than that.
    """
    with workspace.reading() as tx:
        _lead(tx, by)
        rows = _rows(tx, episode_ids)
    wanted = _labels_by_episode(rows, change)
    manifests = {row.id: _manifest(workspace, row, change) for row in rows}
    with workspace.writing() as tx:
        lead = _lead(tx, by)
        if purged := purged_ids(tx) & wanted.keys():
            raise RefusedError(f"{min(purged)[:8]} was purged, so it cannot be labelled. Leave it out.")
        corrections = corrections_of(tx, wanted)
        proposed = open_proposals(tx, wanted.keys() - awaiting_blind_review(tx, list(wanted)))
        news = {
            row.id: _news(
                row, manifests[row.id], corrections[row.id], wanted[row.id], proposed.get(row.id, {})
            )
            for row in rows
        }
        if not (news := {key: labels for key, labels in news.items() if labels.kinds}):
            return LabelEdit(None, 0, "Nothing changed: the labels are already so.")
        if seen is not None:
            _require_unchanged_since(tx, news, seen)
        edit_id = append_edit(tx, lead.id, source, news)
    sentences = [f"Changed the {_what(news)}."]
    if same := len(rows) - len(news):
        sentences.append(f"{same:,} more needed no change.")
    if any(labels.outcome is TaskOutcome.FAILURE for labels in news.values()):
        sentences.append("A failure that is accepted is delivered, marked so. To leave it out, reject it.")
    if typo := next(filter(None, (likely_typo(text, _axes(rows)) for text in _templates(change))), None):
        sentences.append(f"{typo} It was kept as text.")
    return LabelEdit(edit_id, len(news), " ".join(sentences))


def undo_labels(
    workspace: Workspace, by: str, *, edit_id: int | None = None, episode_id: str | None = None
) -> LabelEdit:
    """Take back a whole edit: the one with this id, whoever made it, or else the lead's own latest.

    With `episode_id`, it is an edit of that episode. A label that a later edit has replaced stays as it is.
    """
    with workspace.writing() as tx:
        lead = _lead(tx, by)
        entries = _entries_to_undo(tx, lead, edit_id, episode_id and get_episode(tx, episode_id).id)
        undone, by_episode = entries[0].edit_id, defaultdict(list)
        for entry in entries:
            by_episode[entry.episode_id].append(entry)
        taken_back = {key: labels_of_entries(own) for key, own in by_episode.items()}
        in_force = (newest_proposals if entries[0].is_proposal else labels_in_force)(tx, taken_back)
        replaced = [each for each in entries if in_force[each.episode_id][each.kind].edit_id != undone]
        changed = sum(any(each.edit_id == undone for each in own.values()) for own in in_force.values())
        undo_id = append_edit(
            tx, lead.id, LabelSource.PERSON, taken_back, undoes=undone, model_name=entries[0].model_name
        )
        moves = list_events(tx, EventKind.EPISODE_MOVED, subject=f"episode:{entries[0].episode_id}")
    verb = "proposed" if entries[0].is_proposal else "changed"
    message = f"Undid edit {undone}, which {verb} the {_what(taken_back)}."
    if replaced:
        message += f" Later edits had replaced {len(replaced):,} of its labels, and those edits still hold."
    if any(move.detail["edit"] == undone for move in moves):
        message += " That wording came with a move to another cell, which stands. To undo that, move it back."
    return LabelEdit(undo_id, changed, message)


def open_labelled(workspace: Workspace, episode_id: str) -> Episode:
    """Open a catalogued episode with its latest instruction, outcome and subtasks."""
    with workspace.reading() as tx:
        corrections = corrections_of(tx, [episode_id])[episode_id]
    return with_labels(open_episode(workspace.episode_folder(episode_id)), corrections)


def sealed_labels(row: EpisodeRow, manifest: EpisodeManifest | None) -> EpisodeLabels:
    """Return the labels that an episode was sealed with. Without its manifest, some are unknown, and None."""
    if manifest is None:
        return EpisodeLabels(row.task, (), None if row.source else TaskOutcome.UNKNOWN, None, ())
    return EpisodeLabels(
        row.task, (), sealed_outcome(manifest), in_seconds(manifest.subtasks, manifest.fps), ()
    )


def _lead(tx: Transaction, name: str) -> Operator:
    return get_lead(tx, name, "change labels")


def _rows(tx: Transaction, episode_ids: Iterable[str]) -> list[EpisodeRow]:
    """Look up episodes by their ids, or the starts of their ids. One that is named twice counts once."""
    if not (ids := list(episode_ids)):
        raise RefusedError("No episode is chosen. Name one, or use filters that match some.")
    known = episodes_by_id(tx, ids)
    return list({row.id: row for row in (known.get(key) or get_episode(tx, key) for key in ids)}.values())


def _axes(rows: Sequence[EpisodeRow]) -> set[str]:
    return {axis for row in rows for axis in row.cell}


def _templates(change: EpisodeLabels) -> list[str]:
    return [change.instruction or "", *(change.paraphrases or ())]


def _labels_by_episode(rows: Sequence[EpisodeRow], change: EpisodeLabels) -> dict[str, EpisodeLabels]:
    """Fill the change's templates with each episode's cell, and check the result."""
    if len(rows) > 1 and (change.subtasks or change.mistakes):
        raise RefusedError(
            f"Subtasks and mistakes are times in one episode, and {len(rows):,} are chosen. Label each alone."
        )
    axes, wanted = _axes(rows), {}
    named = [axis for text in _templates(change) for axis in axes_named(text, axes)]
    for row in rows:
        if lacking := [axis for axis in named if axis not in row.cell]:
            raise RefusedError(
                f"{row.id[:8]} of '{row.campaign}' has no {lacking[0]} to put in {{{lacking[0]}}}. "
                "Leave it out, or label it separately."
            )
        filled = replace(
            change,
            instruction=change.instruction and fill(change.instruction, row.cell),
            paraphrases=change.paraphrases and tuple(fill(text, row.cell) for text in change.paraphrases),
        )
        wanted[row.id] = checked_labels(filled, row.duration_s)
    return wanted


def _manifest(workspace: Workspace, row: EpisodeRow, change: EpisodeLabels) -> EpisodeManifest | None:
    """Read an episode's manifest if the change has to be compared with it, and it can be had."""
    try:
        if change.subtasks or change.mistakes:
            return read_manifest(workspace.episode_folder(row.id))
        if change.subtasks is not None or (change.outcome is not None and row.source is not None):
            return read_manifest(workspace.local_folder(row.id))  # A selection is not worth downloading.
    except GoodtakeError:
        return None
    return None


def _news(
    row: EpisodeRow,
    manifest: EpisodeManifest | None,
    corrections: EpisodeLabels,
    wanted: EpisodeLabels,
    proposals: Mapping[LabelKind, LabelEntry],
) -> EpisodeLabels:
    """Return those of the wanted labels that differ from the episode's. Spans are compared in rows.

    A label in place of a proposal always counts, since it confirms, corrects or clears that.
    """
    sealed = sealed_labels(row, manifest)
    current, proposed = merged(sealed, corrections), proposals_in_force(proposals, sealed)

    def differs(kind: LabelKind) -> bool:
        old, new = getattr(current, kind), getattr(wanted, kind)
        if manifest is not None and kind in _SPANS:
            if short := [span for span in new if not in_rows([span], manifest.fps, manifest.rows)]:
                raise RefusedError(
                    f"'{short[0].text}' is shorter than one row, which is {1 / manifest.fps:.3f} s. "
                    "Make it longer."
                )
            old, new = (set(in_rows(spans, manifest.fps, manifest.rows)) for spans in (old, new))
        return bool(old != new) or kind in proposed

    return wanted.only(filter(differs, wanted.kinds))


def _require_unchanged_since(tx: Transaction, news: Mapping[str, EpisodeLabels], seen: int) -> None:
    for entry in reversed(label_entries(tx, news)):
        if entry.edit_id > seen and entry.kind in news[entry.episode_id].kinds:
            raise RefusedError(
                f"{entry.by} has changed the {entry.kind} of {entry.episode_id[:8]} since you opened it, so "
                f"nothing was saved. {entry.summary} Open it again, and then make your change."
            )


def _entries_to_undo(
    tx: Transaction, lead: Operator, edit_id: int | None, episode_id: str | None
) -> list[LabelEntry]:
    about = f" of {episode_id[:8]}" if episode_id else ""
    if edit_id is None and (edit_id := latest_edit_by(tx, lead.id, episode_id)) is None:
        raise RefusedError(
            f"{lead.name} has no edit{about} to undo. To undo another lead's, give its number."
        )
    entries = entries_of_edit(tx, edit_id) if 0 < edit_id <= _LARGEST_EDIT_ID else []
    if entries and entries[0].is_proposal and awaiting_blind_review(tx, [entries[0].episode_id]):
        entries = []  # Undoing it would say what was proposed.
    if not any(episode_id in (None, entry.episode_id) for entry in entries):
        raise RefusedError(f"There is no edit {edit_id}{about}. `goodtake episodes show ID` lists the edits.")
    if entries[0].is_undo:
        raise RefusedError(f"Edit {edit_id} is itself an undo. To have those labels back, set them again.")
    if entries[0].undone:
        raise RefusedError(f"Edit {edit_id} has already been undone.")
    return entries


def _what(changes: Mapping[str, EpisodeLabels]) -> str:
    """Name the labels and episodes of an edit, as in `instruction and outcome of 3 episodes`."""
    used = {kind for change in changes.values() for kind in change.kinds}
    *others, last = (kind.value for kind in LabelKind if kind in used)
    which = next(iter(changes))[:8] if len(changes) == 1 else f"{len(changes):,} episodes"
    return f"{', '.join(others)} and {last} of {which}" if others else f"{last} of {which}"
