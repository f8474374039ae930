"""Index the episodes by their text, findings, status, rig, date, length and score, for the library."""

import hashlib
import unicodedata
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_EPISODES_A_BATCH = 500


def upgrade() -> None:
    for name, column in {
        "status_alone": "status",
        "rig_alone": "rig",
        "start": "started_at",
        "duration": "duration_s",
        "score": "score",
    }.items():
        op.create_index(f"episodes_by_{name}", "episodes", [column, "number"])
    search_terms = op.create_table(
        "search_terms",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
    )
    op.create_index("search_terms_by_kind", "search_terms", ["kind"])
    episode_terms = op.create_table(
        "episode_terms",
        sa.Column("term_id", sa.BigInteger, sa.ForeignKey("search_terms.id"), primary_key=True),
        sa.Column("number", sa.Integer, sa.ForeignKey("episodes.number"), primary_key=True),
    )
    op.create_index("episode_terms_by_episode", "episode_terms", ["number", "term_id"])

    tx, known = op.get_bind(), set[int]()
    episodes = tx.execute(sa.text("SELECT id, number, COALESCE(instruction, task) FROM episodes")).all()
    for start in range(0, len(episodes), _EPISODES_A_BATCH):
        terms = _terms_of(tx, episodes[start : start + _EPISODES_A_BATCH])
        ids = {(kind, text): _term_id(kind, text) for _, kind, text in terms}
        new = [
            {"id": key, "kind": kind, "text": text} for (kind, text), key in ids.items() if key not in known
        ]
        known.update(ids.values())
        op.bulk_insert(search_terms, new)
        op.bulk_insert(episode_terms, [{"term_id": ids[term[1:]], "number": term[0]} for term in terms])


def _terms_of(tx: sa.Connection, episodes: Sequence[Sequence[Any]]) -> set[tuple[int, str, str]]:
    """Return each episode's number with the kind and text of each of its terms."""
    numbers = {key: number for key, number, _ in episodes}
    terms = {(number, "text", instruction) for _, number, instruction in episodes}
    log = sa.table(
        "verdicts",
        sa.column("id", sa.Integer),
        sa.column("episode_id", sa.Text),
        sa.column("gate", sa.Integer),
        sa.column("findings", sa.JSON),
        sa.column("not_run", sa.JSON),
    )
    verdicts = tx.execute(sa.select(log).where(log.c.episode_id.in_(list(numbers))).order_by(log.c.id))
    for latest in {(row.episode_id, row.gate): row for row in verdicts}.values():
        number = numbers[latest.episode_id]
        terms.update((number, "finding", finding["check"]) for finding in latest.findings)
        terms.update((number, "gate2_not_run", check) for check in latest.not_run if latest.gate == 2)
    return {
        (number, kind, unicodedata.normalize("NFKC", text).casefold().replace("\0", " "))
        for number, kind, text in terms
    }


def _term_id(kind: str, text: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{kind}:{text}".encode(errors="replace")).digest()[:8], signed=True)
