"""Catalogue queries for episodes: adding, finding and listing them, and updating their status."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from goodtake.base.errors import GoodtakeError
from goodtake.catalog.database import Transaction, in_batches
from goodtake.catalog.search_index import TermKind, set_terms
from goodtake.catalog.tables import campaigns, cells, episodes, operators
from goodtake.catalog.tallies import updating_tallies
from goodtake.episodes.episode import Ending, EpisodeKind

_SHORTEST_PREFIX = 4
_UUID_LENGTH = 36


class EpisodeStatus(StrEnum):
    """Where an episode stands after the gates that have judged it so far."""

    PENDING = "pending"
    ACCEPTED = "accepted"
    REJECTED = "rejected"


@dataclass(frozen=True)
class EpisodeRow:
    """An episode's catalogue entry: who recorded it for which cell, and what the gates made of it."""

    number: int
    """A counter that rises in the order in which episodes entered the catalogue."""
    id: str
    identity: str
    """What all copies of this episode have in common, in whichever campaign. See `campaigns.identities`."""
    campaign_id: int
    campaign: str
    operator_id: int | None
    operator: str | None
    cell_id: int | None
    cell: dict[str, str]
    """The cell as it now stands. A lead can move an episode to another."""
    held_out: bool
    """Whether its own campaign holds out its cell, or it was imported from a held-out split."""
    rig: str | None
    kind: EpisodeKind
    ending: Ending
    """The ending as it now stands. A take can be discarded, or restored, after it is sealed."""
    simulated: bool
    task: str
    """The instruction as it was recorded or imported."""
    instruction: str
    """The instruction as it now stands, after any correction."""
    started_at: datetime
    duration_s: float
    work_s: float
    """The operator's working time: the take itself, and resetting the scene before it."""
    hourly_rate: float | None
    """The operator's rate when the take was recorded."""
    source: str | None
    source_index: int | None
    offline: bool
    """Whether it was recorded or entered without a lease on its cell, which it may therefore overfill."""
    stored: bool
    """Whether the shared store has a verified copy."""
    status: EpisodeStatus | None
    """The status, or None for an episode that can never be trained on, such as a practice or
    discarded take.
    """
    gate1: str | None
    """Gate 1's latest verdict, or None until it has judged."""
    gate2: str | None
    score: float | None
    start_cm: tuple[float, float] | None = None
    """Where its object was measured before the take, as x and y."""
    leader: str | None = None
    """What drove the arms, if the episode says. See `episodes.leader_names`."""


_ROWS = sa.select(
    episodes,
    campaigns.c.name.label("campaign"),
    operators.c.name.label("operator"),
    cells.c.axis_values.label("cell"),
    cells.c.held_out,
).select_from(
    episodes.join(campaigns).outerjoin(operators).outerjoin(cells, episodes.c.cell_id == cells.c.id)
)


def insert_episode(tx: Transaction, **columns: Any) -> None:
    with updating_tallies(tx, [columns["id"]]):
        tx.execute(episodes.insert().values(stored=False, **columns))
    set_terms(tx, TermKind.TEXT, {columns["id"]: [columns["task"]]})


def list_episodes(
    tx: Transaction,
    *,
    campaign_id: int | None = None,
    operator_id: int | None = None,
    rig: str | None = None,
    cell_id: int | None = None,
    status: EpisodeStatus | None = None,
    candidates: bool = False,
    last: int | None = None,
) -> list[EpisodeRow]:
    """Return the matching episodes in order of arrival.

    `candidates` keeps those that may be trained on, and `last` keeps only so many of the newest.
    """
    query = _ROWS.order_by(episodes.c.number.desc()).limit(last)
    wanted = {"campaign_id": campaign_id, "operator_id": operator_id, "rig": rig, "status": status}
    wanted["cell_id"] = cell_id
    query = query.where(*(episodes.c[name] == value for name, value in wanted.items() if value is not None))
    if candidates:
        query = query.where(episodes.c.status.is_not(None))
    return [_episode(row) for row in tx.execute(query)][::-1]


def episodes_by_id(tx: Transaction, ids: Iterable[str]) -> dict[str, EpisodeRow]:
    queries = (_ROWS.where(episodes.c.id.in_(batch)) for batch in in_batches(ids))
    return {row.id: _episode(row) for query in queries for row in tx.execute(query)}


def copies_by_identity(tx: Transaction, identities: Iterable[str]) -> dict[str, list[EpisodeRow]]:
    """Return the episodes that have each of these identities, in order of arrival."""
    copies: dict[str, list[EpisodeRow]] = defaultdict(list)
    for batch in in_batches(set(identities)):
        not_identified = episodes.c.identity.is_(None) & episodes.c.id.in_(batch)
        query = _ROWS.where(episodes.c.identity.in_(batch) | not_identified).order_by(episodes.c.number)
        for row in map(_episode, tx.execute(query)):
            copies[row.identity].append(row)
    return copies


def repeated_identities(tx: Transaction) -> list[str]:
    """Return the identities that more than one episode has."""
    query = sa.select(episodes.c.identity).where(episodes.c.identity.is_not(None))
    return list(tx.scalars(query.group_by(episodes.c.identity).having(sa.func.count() > 1)))


def list_imported(tx: Transaction, *, without_identity: bool = False) -> list[EpisodeRow]:
    """Return the imported episodes in order of arrival, or only those that have no identity yet."""
    wanted = episodes.c.identity.is_(None) if without_identity else episodes.c.source.is_not(None)
    return [_episode(row) for row in tx.execute(_ROWS.where(wanted).order_by(episodes.c.number))]


def set_identity(tx: Transaction, episode_id: str, identity: str, *, held_out: bool = False) -> None:
    """Give an older import its identity, along with any copy that was known by its id meanwhile."""
    itself = episodes.c.id == episode_id
    tx.execute(
        episodes.update().where(itself | (episodes.c.identity == episode_id)).values(identity=identity)
    )
    if held_out:
        tx.execute(episodes.update().where(itself).values(imported_held_out=True))


def price_takes(tx: Transaction, operator_id: int, hourly_rate: float, since: datetime | None = None) -> None:
    """Set the rate of an operator's takes from `since` on or, without it, of those that have no rate."""
    chosen = (episodes.c.operator_id == operator_id) & (
        episodes.c.hourly_rate.is_(None) if since is None else episodes.c.started_at >= since
    )
    with updating_tallies(tx, list(tx.scalars(sa.select(episodes.c.id).where(chosen)))):
        tx.execute(episodes.update().where(chosen).values(hourly_rate=hourly_rate))


def episode_ids(tx: Transaction) -> set[str]:
    return set(tx.scalars(sa.select(episodes.c.id)))


def get_episode(tx: Transaction, id_or_prefix: str) -> EpisodeRow:
    """Return the episode with this id, or with this start of an id, as screens show it."""
    prefix = id_or_prefix.strip().lower()
    query = _ROWS.where(episodes.c.id == prefix)
    if len(prefix) < _UUID_LENGTH:
        query = _ROWS.where(episodes.c.id.startswith(prefix, autoescape=True)).limit(2)
    rows = tx.execute(query).all() if len(prefix) >= _SHORTEST_PREFIX else []
    if not rows:
        raise GoodtakeError(f"There is no episode '{id_or_prefix}'. `goodtake episodes list` shows ids.")
    if len(rows) > 1:
        raise GoodtakeError(f"Several episodes' ids start with '{id_or_prefix}'. Give more of it.")
    return _episode(rows[0])


def set_statuses(tx: Transaction, statuses: Mapping[str, EpisodeStatus | None]) -> None:
    """Store the statuses that `review.episode_status` has derived. Nothing else should call this."""
    if statuses:
        update = episodes.update().where(episodes.c.id == sa.bindparam("episode_id"))
        with updating_tallies(tx, list(statuses)):
            tx.execute(update, [{"episode_id": key, "status": status} for key, status in statuses.items()])


def set_ending(tx: Transaction, episode_id: str, ending: Ending) -> None:
    with updating_tallies(tx, [episode_id]):
        tx.execute(episodes.update().where(episodes.c.id == episode_id).values(ending=ending))


def set_cell(tx: Transaction, episode_id: str, cell_id: int) -> None:
    """Count an episode for another cell. `review.moving` logs why."""
    with updating_tallies(tx, [episode_id]):
        tx.execute(episodes.update().where(episodes.c.id == episode_id).values(cell_id=cell_id))


def start_positions(tx: Transaction, campaign_id: int, last: int) -> list[tuple[int | None, float, float]]:
    """Return the cell's id, x and y in cm of a campaign's newest measured takes that are not rejected."""
    own = episodes.c
    query = sa.select(own.cell_id, own.start_x_cm, own.start_y_cm).where(
        own.campaign_id == campaign_id,
        own.start_x_cm.is_not(None),
        own.status.in_([EpisodeStatus.ACCEPTED, EpisodeStatus.PENDING]),
    )
    return [
        (key, x_cm, y_cm) for key, x_cm, y_cm in tx.execute(query.order_by(own.number.desc()).limit(last))
    ]


def set_stored(tx: Transaction, episode_id: str) -> None:
    """Record that the shared store has a verified copy of an episode."""
    tx.execute(episodes.update().where(episodes.c.id == episode_id).values(stored=True))


def forget_stored(tx: Transaction) -> None:
    """Mark every episode as absent from the shared store."""
    tx.execute(episodes.update().values(stored=False))


def _episode(row: sa.Row[Any]) -> EpisodeRow:
    columns = row._asdict()
    start_cm = columns.pop("start_x_cm"), columns.pop("start_y_cm")
    columns.update(
        start_cm=None if None in start_cm else start_cm,
        cell=row.cell or {},
        identity=row.identity or row.id,
        instruction=row.instruction or row.task,
        held_out=bool(columns.pop("imported_held_out") or row.held_out),
        kind=EpisodeKind(row.kind),
        ending=Ending(row.ending),
        status=row.status and EpisodeStatus(row.status),
    )
    return EpisodeRow(**columns)
