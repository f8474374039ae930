"""The catalogue's append-only log of labels: instructions, paraphrases, outcomes, subtasks and mistakes.

An edit sets some labels of some episodes, and has an entry for each. A later edit can undo it as a whole. Of
an episode's entries of one kind, the newest that has not been undone is "in force".

goodtake's own proposals are in the same log, with a model's name and no lead. They are not corrections, and
the functions here leave them out unless they say otherwise.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from goodtake.base.listing import some_of
from goodtake.catalog.database import Transaction, in_batches
from goodtake.catalog.episodes import episodes_by_id
from goodtake.catalog.search_index import TermKind, set_terms
from goodtake.catalog.tables import UtcTime, episodes, metadata, operators
from goodtake.episodes.episode import TaskOutcome
from goodtake.episodes.labels import EpisodeLabels, LabelKind, LabelledSpan, LabelSource, merged

label_edits = sa.Table(
    "label_edits",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("lead_id", sa.ForeignKey("operators.id")),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("model_name", sa.Text),  # Set for a proposal, and for a lead's undo of one.
    sa.Column("undoes", sa.ForeignKey("label_edits.id"), unique=True),
    sa.Column("logged_at", UtcTime, nullable=False),
)

labels = sa.Table(
    "labels",
    metadata,
    sa.Column("episode_id", sa.ForeignKey("episodes.id"), primary_key=True),
    sa.Column("edit_id", sa.ForeignKey("label_edits.id"), primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("value", sa.JSON, nullable=False),  # An undo repeats the value that it takes back.
    sa.Index("labels_by_edit", "edit_id"),
)

_NAMED_IN_A_SUMMARY = 3


@dataclass(frozen=True)
class LabelEntry:
    """One entry of the label log: one label of one episode, as an edit set it or took it back."""

    edit_id: int
    episode_id: str
    kind: LabelKind
    labels: EpisodeLabels
    """The label that was set, or that an undo took back. Only its `kind` is not None."""
    by: str
    """The lead who made the edit, or who entered what a model or a script made. Else the model's name."""
    source: LabelSource
    at: datetime
    undone: bool
    undoes: int | None
    model_name: str | None = None
    """The model of goodtake's that proposed this label, or the label that this entry undoes."""

    @property
    def is_proposal(self) -> bool:
        """True for one of goodtake's proposals, and for the undo of one."""
        return self.model_name is not None

    @property
    def is_undo(self) -> bool:
        return self.undoes is not None

    @property
    def summary(self) -> str:
        """A short sentence that says what the entry did."""
        if self.is_undo:
            return f"Undid edit {self.undoes} of the {self.kind}."
        if self.is_proposal and not self.labels.stated_kinds:
            return f"Withdrew the proposed {self.kind}."
        verb = f"Proposed the {self.kind}" if self.is_proposal else f"Set the {self.kind} to"
        if self.kind is LabelKind.INSTRUCTION:
            return f'{verb} "{self.labels.instruction}".'
        if self.kind is LabelKind.OUTCOME:
            return f"{verb} {self.labels.outcome}."
        if not (items := getattr(self.labels, self.kind)):
            return f"Cleared the {self.kind}."
        named = [
            f'"{each}"' if isinstance(each, str) else f'"{each.text}" ({each.start_s:.1f}-{each.end_s:.1f} s)'
            for each in items
        ]
        return f"{verb} {some_of(named, _NAMED_IN_A_SUMMARY)}."

    def as_json(self) -> dict[str, Any]:
        return {
            "edit": self.edit_id,
            "kind": self.kind.value,
            "value": self.labels.as_json()[self.kind],
            "by": self.by,
            "source": self.source.value,
            "proposed": self.is_proposal and not self.is_undo,
            "at": self.at.isoformat(),
            "undone": self.undone,
            "undoes": self.undoes,
            "summary": self.summary,
        }


_undos = label_edits.alias("undos")
_IS_UNDONE = sa.exists().where(_undos.c.undoes == label_edits.c.id)
_IS_CORRECTION = label_edits.c.model_name.is_(None)
_ENTRIES = (
    sa.select(labels, label_edits, operators.c.name, _IS_UNDONE.label("undone"))
    .select_from(labels.join(label_edits).outerjoin(operators))
    .order_by(labels.c.edit_id, labels.c.kind)
)


def append_edit(
    tx: Transaction,
    lead_id: int,
    source: LabelSource,
    changes: Mapping[str, EpisodeLabels],
    *,
    undoes: int | None = None,
    model_name: str | None = None,
) -> int:
    """Log one edit, given the labels that it sets by episode id, and return the edit's id."""
    edit = label_edits.insert().values(
        lead_id=lead_id,
        source=source.value,
        model_name=model_name,
        undoes=undoes,
        logged_at=datetime.now(UTC),
    )
    edit_id: int = tx.execute(edit.returning(label_edits.c.id)).scalar_one()
    _insert_entries(tx, ((edit_id, key, change) for key, change in changes.items()))
    refresh_label_caches(tx, list(changes))
    return edit_id


def append_proposals(tx: Transaction, model_name: str, proposals: Mapping[str, EpisodeLabels]) -> None:
    """Log a model's proposals. Each episode's are one edit, so that a lead can undo them alone."""
    edit = {"source": LabelSource.MODEL.value, "model_name": model_name, "logged_at": datetime.now(UTC)}
    logged = tx.execute(label_edits.insert().returning(label_edits.c.id), [edit] * len(proposals))
    _insert_entries(tx, zip(sorted(logged.scalars()), proposals, proposals.values(), strict=True))


def forget_labels(tx: Transaction, episode_ids: list[str]) -> None:
    """Delete the labels of purged episodes, since their words may describe what had to be deleted."""
    for batch in in_batches(episode_ids):
        tx.execute(labels.delete().where(labels.c.episode_id.in_(batch)))
    refresh_label_caches(tx, episode_ids)


def refresh_label_caches(tx: Transaction, episode_ids: list[str]) -> None:
    """Update what the catalogue derives from these episodes' labels. Every change to the log ends here."""
    if corrections := corrections_of(tx, episode_ids):
        update = episodes.update().where(episodes.c.id == sa.bindparam("episode_id"))
        tx.execute(
            update, [{"episode_id": key, "instruction": own.instruction} for key, own in corrections.items()]
        )
        rows = episodes_by_id(tx, corrections)
        texts = {
            key: [
                rows[key].instruction,
                *(own.paraphrases or ()),
                *(span.text for span in (*(own.subtasks or ()), *(own.mistakes or ()))),
            ]
            for key, own in corrections.items()
        }
        set_terms(tx, TermKind.TEXT, texts)


def label_entries(tx: Transaction, episode_ids: Iterable[str]) -> list[LabelEntry]:
    """Return every correction and undo of these episodes, each episode's oldest first."""
    return _entries(tx, episode_ids, _IS_CORRECTION)


def newest_proposals(tx: Transaction, episode_ids: Iterable[str]) -> dict[str, dict[LabelKind, LabelEntry]]:
    """Return each episode's newest proposal of each kind, even one that is undone or that withdraws."""
    found: dict[str, dict[LabelKind, LabelEntry]] = {key: {} for key in episode_ids}
    for entry in _entries(tx, found, ~_IS_CORRECTION & label_edits.c.undoes.is_(None)):
        found[entry.episode_id][entry.kind] = entry
    return found


def label_history(tx: Transaction, episode_id: str) -> list[LabelEntry]:
    """Return one episode's log entries, oldest first, with proposals, undone entries and the undos."""
    return _entries(tx, [episode_id], sa.true())


def entries_of_edit(tx: Transaction, edit_id: int) -> list[LabelEntry]:
    return [_entry(row) for row in tx.execute(_ENTRIES.where(labels.c.edit_id == edit_id))]


def labels_in_force(tx: Transaction, episode_ids: Iterable[str]) -> dict[str, dict[LabelKind, LabelEntry]]:
    """Return for each episode the entry in force of each kind of label that has one."""
    found: dict[str, dict[LabelKind, LabelEntry]] = {key: {} for key in episode_ids}
    for entry in label_entries(tx, found):
        if not (entry.undone or entry.is_undo):
            found[entry.episode_id][entry.kind] = entry
    return found


def labels_at(entries: Iterable[LabelEntry], version: int) -> EpisodeLabels:
    """Return the corrections that were in force after the edit `version`, given one episode's history."""
    then = [entry for entry in entries if entry.edit_id <= version]
    undone = {entry.undoes for entry in then}
    return labels_of_entries(entry for entry in then if not entry.is_undo and entry.edit_id not in undone)


def labels_of_entries(entries: Iterable[LabelEntry]) -> EpisodeLabels:
    """Gather the labels that some entries of one episode set."""
    gathered = EpisodeLabels()
    for entry in entries:
        gathered = merged(gathered, entry.labels)
    return gathered


def corrections_of(tx: Transaction, episode_ids: Iterable[str]) -> dict[str, EpisodeLabels]:
    """Return the labels in force of each of these episodes. A label that was never corrected is None."""
    return {key: labels_of_entries(own.values()) for key, own in labels_in_force(tx, episode_ids).items()}


def label_version(tx: Transaction, episode_id: str) -> int:
    """Return a number that rises whenever an episode's labels are corrected: that edit's id, or 0."""
    query = sa.select(sa.func.max(labels.c.edit_id)).select_from(labels.join(label_edits))
    return tx.scalar(query.where(labels.c.episode_id == episode_id, _IS_CORRECTION)) or 0


def newest_edit(tx: Transaction) -> int:
    """Return the id of the newest edit of any episode, or 0."""
    return tx.scalar(sa.select(sa.func.max(label_edits.c.id))) or 0


def latest_edit_by(tx: Transaction, lead_id: int, episode_id: str | None = None) -> int | None:
    """Return the id of a lead's newest edit that can be undone, of one episode if that is given."""
    query = sa.select(sa.func.max(label_edits.c.id)).select_from(labels.join(label_edits))
    query = query.where(label_edits.c.lead_id == lead_id, label_edits.c.undoes.is_(None), ~_IS_UNDONE)
    if episode_id is not None:
        query = query.where(labels.c.episode_id == episode_id)
    newest: int | None = tx.scalar(query)
    return newest


def _insert_entries(tx: Transaction, changes: Iterable[tuple[int, str, EpisodeLabels]]) -> None:
    entries = [
        {"episode_id": key, "edit_id": edit_id, "kind": kind, "value": value}
        for edit_id, key, change in changes
        for kind, value in change.as_json().items()
    ]
    tx.execute(labels.insert(), entries)


def _entries(tx: Transaction, episode_ids: Iterable[str], which: sa.ColumnElement[bool]) -> list[LabelEntry]:
    batches = in_batches(episode_ids)
    queries = (_ENTRIES.where(labels.c.episode_id.in_(batch), which) for batch in batches)
    return [_entry(row) for query in queries for row in tx.execute(query)]


def _decoded(kind: LabelKind, value: Any) -> EpisodeLabels:
    if kind is LabelKind.OUTCOME:
        value = TaskOutcome(value)
    elif kind is not LabelKind.INSTRUCTION:
        value = tuple(each if isinstance(each, str) else LabelledSpan(**each) for each in value)
    return EpisodeLabels(**{kind.value: value})


def _entry(row: sa.Row[Any]) -> LabelEntry:
    kind = LabelKind(row.kind)
    made = (row.name or row.model_name, LabelSource(row.source), row.logged_at)
    state = (bool(row.undone), row.undoes, row.model_name)
    return LabelEntry(row.edit_id, row.episode_id, kind, _decoded(kind, row.value), *made, *state)
