"""The index by which episodes are found from their text and their findings.

It follows from the episodes, verdicts and labels, and is renewed in the transaction that changes them. Each
distinct text is stored once, so a search reads a campaign's few instructions and not its many episodes.
"""

import hashlib
import unicodedata
from collections.abc import Collection, Mapping
from enum import StrEnum

import sqlalchemy as sa

from goodtake.catalog.database import Transaction, in_batches
from goodtake.catalog.tables import episodes, metadata

search_terms = sa.Table(
    "search_terms",
    metadata,
    sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Index("search_terms_by_kind", "kind"),
)

episode_terms = sa.Table(
    "episode_terms",
    metadata,
    sa.Column("term_id", sa.ForeignKey("search_terms.id"), primary_key=True),
    sa.Column("number", sa.ForeignKey("episodes.number"), primary_key=True),
    sa.Index("episode_terms_by_episode", "number", "term_id"),
)


class TermKind(StrEnum):
    """What a term says of an episode. The values are stored, so they never change."""

    TEXT = "text"
    """Its instruction, or the text of another label."""
    FINDING = "finding"
    """The name of a check that found something in it."""
    GATE2_NOT_RUN = "gate2_not_run"
    """The name of a part of gate 2 that could not judge it."""


def folded(text: str) -> str:
    """Return text as it is indexed and searched for, which ignores letter case."""
    return unicodedata.normalize("NFKC", text).casefold().replace("\0", " ")


def term_id(kind: TermKind, text: str) -> int:
    """Return a term's key: a hash, because PostgreSQL cannot index a long text."""
    digest = hashlib.sha256(f"{kind}:{folded(text)}".encode(errors="replace")).digest()
    return int.from_bytes(digest[:8], signed=True)


def set_terms(tx: Transaction, kind: TermKind, texts_by_episode: Mapping[str, Collection[str]]) -> None:
    """Replace the terms of one kind that these episodes are found by."""
    ids = {text: term_id(kind, text) for text in set().union(*texts_by_episode.values())}
    missing = {key: folded(text) for text, key in ids.items()}
    for keys in in_batches(missing):
        for known in tx.scalars(sa.select(search_terms.c.id).where(search_terms.c.id.in_(keys))).all():
            del missing[known]
    if missing:
        tx.execute(
            search_terms.insert(), [{"id": key, "kind": kind, "text": missing[key]} for key in missing]
        )
    its_kind = sa.select(search_terms.c.kind).where(search_terms.c.id == episode_terms.c.term_id)
    for batch in in_batches(texts_by_episode):
        found = tx.execute(sa.select(episodes.c.id, episodes.c.number).where(episodes.c.id.in_(batch))).all()
        of_these = episode_terms.c.number.in_([row.number for row in found])
        tx.execute(episode_terms.delete().where(of_these, its_kind.scalar_subquery() == kind))
        if pairs := {(ids[text], row.number) for row in found for text in texts_by_episode[row.id]}:
            tx.execute(episode_terms.insert(), [{"term_id": key, "number": number} for key, number in pairs])


def found_checks(tx: Transaction) -> list[str]:
    """Return the names of the checks that have a finding on some episode now."""
    in_use = sa.select(episode_terms.c.number).where(episode_terms.c.term_id == search_terms.c.id).limit(1)
    query = sa.select(search_terms.c.text).where(
        search_terms.c.kind == TermKind.FINDING, in_use.scalar_subquery().is_not(None)
    )
    return sorted(tx.scalars(query))
