"""Catalogue queries that find a page of episodes, in a time that hardly grows with the workspace.

A database cannot tell a rare finding or word from a common one, so each condition is first counted up to a
limit. A search starts from a rare condition's few episodes if it has one. Otherwise it reads the episodes in
the wanted order and stops when the page is full, or starts from its rarest condition if that takes long.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from goodtake.catalog.database import Transaction, in_batches
from goodtake.catalog.deliveries import DELIVERY_STANDS, delivered, deliveries
from goodtake.catalog.episodes import EpisodeStatus
from goodtake.catalog.review_queue import UNBLINDED, QueueFilter, review_queue
from goodtake.catalog.reviews import ReviewAction, reviews
from goodtake.catalog.search_index import TermKind, episode_terms, folded, search_terms, term_id
from goodtake.catalog.tables import episodes

_RARE = 1_000
"""A condition that fewer episodes than this meet is rare."""
_FAIRLY_RARE = 10_000
"""How far conditions are counted to find the rarest, if the first episodes read did not fill the page."""

_tested = episodes.alias("tested")
_awaits_blind_review = review_queue.c.why.not_in(UNBLINDED)


class EpisodeOrder(StrEnum):
    """The orders in which episodes can be listed. Among equals, they go by their arrival."""

    NEWEST = "newest"
    OLDEST = "oldest"
    LOWEST_SCORE = "lowest-score"
    HIGHEST_SCORE = "highest-score"
    LONGEST = "longest"
    SHORTEST = "shortest"
    MOST_FINDINGS = "most-findings"
    STATUS = "status"
    OPERATOR = "operator"
    RIG = "rig"
    CELL = "cell"
    INSTRUCTION = "instruction"
    LAST_DELIVERED = "last-delivered"


@dataclass(frozen=True)
class SearchCondition:
    """One condition on episodes, in the two forms that a search may need."""

    holds: sa.ColumnElement[bool]
    """Tests one episode."""
    numbers: sa.SelectBase | None = None
    """Selects from an index the numbers of all episodes that meet it, and perhaps of others."""


@dataclass(frozen=True)
class FoundIds:
    """The ids on one page of a search."""

    ids: list[str]
    has_more: bool
    total: int | None
    """How many episodes match on all pages, or None where counting them would be slow."""


def having(column: str, values: Collection[object]) -> SearchCondition:
    """Select the episodes whose `column` has one of these values."""
    return SearchCondition(_tested.c[column].in_(values), _numbers(episodes.c[column].in_(values)))


def between(column: str, least: float | datetime | None, below: float | datetime | None) -> SearchCondition:
    """Select the episodes whose `column` is at least one value and below another. None sets no limit."""

    def test(value: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
        return sa.and_(
            *([] if least is None else [value >= least]), *([] if below is None else [value < below])
        )

    return SearchCondition(test(_tested.c[column]), _numbers(test(episodes.c[column])))


def pending_or_blind() -> SearchCondition:
    """Select the pending episodes, and the automatic rejects that wait for a blind review as they do."""
    pending = having("status", [EpisodeStatus.PENDING])
    queued = _numbers(episodes.c.id.in_(sa.select(review_queue.c.episode_id)))
    both = sa.union_all(_numbers(episodes.c.status == EpisodeStatus.PENDING), queued)
    return SearchCondition(pending.holds | ~not_blind().holds, both)


def not_blind() -> SearchCondition:
    """Select the episodes that do not wait for a blind review."""
    return SearchCondition(~_any(review_queue.c.episode_id == _tested.c.id, _awaits_blind_review))


def set_aside(*, purged: bool = False, **columns: Collection[str]) -> SearchCondition:
    """Select among the episodes that have no status: the purged, or others by their `kind` and `ending`."""
    is_purged = _any(reviews.c.episode_id == _tested.c.id, reviews.c.action == ReviewAction.PURGE)
    tests = [_tested.c[column].in_(values) for column, values in columns.items()]
    return SearchCondition(
        sa.and_(_tested.c.status.is_(None), is_purged if purged else ~is_purged, *tests),
        _numbers(episodes.c.status.is_(None)),
    )


def with_finding(check: str) -> SearchCondition:
    return _with_term(episode_terms.c.term_id == term_id(TermKind.FINDING, check))


def scored_without(check: str) -> SearchCondition:
    """Select the episodes that have a score, unless this part of gate 2 could not judge them."""
    not_run = _with_term(episode_terms.c.term_id == term_id(TermKind.GATE2_NOT_RUN, check))
    return SearchCondition(_tested.c.score.is_not(None) & ~not_run.holds)


def with_word(tx: Transaction, word: str) -> SearchCondition:
    """Select the episodes with a text that holds a word, or a part of one, in any letter case."""
    texts = sa.select(search_terms.c.id).where(
        search_terms.c.kind == TermKind.TEXT, search_terms.c.text.contains(folded(word), autoescape=True)
    )
    few = tx.scalars(texts.limit(_RARE)).all()
    return _with_term(episode_terms.c.term_id.in_(few if len(few) < _RARE else texts))


def with_id_prefix(prefix: str) -> SearchCondition:
    """Select the episodes whose ids start so. The prefix has at least eight hexadecimal digits."""
    near = episodes.c.id.between(prefix[:8], f"{prefix[:8]}z")  # No database looks LIKE up in this index.
    return SearchCondition(_tested.c.id.startswith(prefix, autoescape=True), _numbers(near))


def in_deliveries(delivery_ids: Collection[str]) -> SearchCondition:
    chosen = delivered.c.delivery_id.in_(delivery_ids)
    numbers = sa.select(episodes.c.number).join_from(delivered, episodes).where(chosen)
    return SearchCondition(_any(delivered.c.episode_id == _tested.c.id, chosen), numbers)


def opposite(condition: SearchCondition) -> SearchCondition:
    return SearchCondition(~condition.holds)


def find_ids(
    tx: Transaction,
    conditions: Sequence[SearchCondition],
    order: EpisodeOrder = EpisodeOrder.NEWEST,
    skip: int = 0,
    limit: int | None = None,
) -> FoundIds:
    """Return the ids of the episodes that meet all conditions, after the first `skip` and up to `limit`."""
    # As a subquery the conditions test one episode at a time, so they cannot choose the index that is read.
    meets_all = _any(_tested.c.number == episodes.c.number, *(each.holds for each in conditions))
    query = sa.select(episodes.c.id).where(meets_all).order_by(*_sort_keys(order))
    indexed = [each.numbers for each in conditions if each.numbers is not None] or [_numbers(sa.true())]

    def page(*narrowing: sa.ColumnElement[bool]) -> list[str]:
        return list(
            tx.scalars(query.where(*narrowing).offset(skip).limit(None if limit is None else limit + 1))
        )

    count, rarest = _rarest(tx, indexed, _RARE)
    if count < _RARE or limit is None:
        ids = page(episodes.c.number.in_(rarest))
    elif order not in (EpisodeOrder.NEWEST, EpisodeOrder.OLDEST):
        ids = page()
    elif len(ids := page(_first_stretch(tx, indexed, order))) <= limit:
        ids = page(episodes.c.number.in_(_rarest(tx, indexed, _FAIRLY_RARE)[1]))
    has_more = limit is not None and len(ids) > limit
    total: int | None = skip + len(ids)
    if has_more or (skip and not ids):
        total = (
            _count(tx, query.where(episodes.c.number.in_(rarest)).order_by(None)) if count < _RARE else None
        )
    return FoundIds(ids[:limit], has_more, total)


def awaiting_blind_review(tx: Transaction, episode_ids: Collection[str]) -> set[str]:
    """Return those of these episodes that wait for a blind review."""
    queued = sa.select(review_queue.c.episode_id).where(_awaits_blind_review)
    batches = in_batches(episode_ids)
    return {
        key for batch in batches for key in tx.scalars(queued.where(review_queue.c.episode_id.in_(batch)))
    }


def count_awaiting_blind_review(tx: Transaction, campaign_id: int | None) -> int:
    in_campaign = QueueFilter(campaign_id).includes(review_queue.c.episode_id)
    return _count(tx, review_queue.select().where(_awaits_blind_review, in_campaign))


def rig_names(tx: Transaction) -> list[str]:
    """Return the names of the rigs that have recorded an episode, by one step in the index for each."""
    names: list[str] = []
    first = sa.select(sa.func.min(episodes.c.rig))
    while (name := tx.scalar(first.where(episodes.c.rig > (names[-1] if names else "")))) is not None:
        names.append(name)
    return names


def _numbers(test: sa.ColumnElement[bool]) -> sa.Select[Any]:
    return sa.select(episodes.c.number).where(test).correlate(None)


def _any(*tests: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """Return a test for a matching row. PostgreSQL would turn an EXISTS into a join of whole tables."""
    return sa.select(sa.literal_column("1")).where(*tests).limit(1).scalar_subquery().is_not(None)


def _with_term(is_wanted: sa.ColumnElement[bool]) -> SearchCondition:
    numbers = sa.select(episode_terms.c.number).where(is_wanted)
    return SearchCondition(_any(episode_terms.c.number == _tested.c.number, is_wanted), numbers)


def _count(tx: Transaction, query: sa.Select[Any]) -> int:
    return tx.execute(sa.select(sa.func.count()).select_from(query.subquery())).scalar_one()


def _rarest(tx: Transaction, indexed: Sequence[sa.SelectBase], most: int) -> tuple[int, sa.SelectBase]:
    """Return the selection with the fewest episodes, and their count, which stops at `most`."""
    rarest = indexed[0]
    for numbers in indexed:
        if (count := _count(tx, sa.select(numbers.subquery()).limit(most))) < most:
            most, rarest = count, numbers
    return most, rarest


def _first_stretch(
    tx: Transaction, indexed: Sequence[sa.SelectBase], order: EpisodeOrder
) -> sa.ColumnElement[bool]:
    """Select the first episodes that could match, past all those since, say, an operator left."""
    numbers = [each.subquery().c.number for each in indexed]
    if order is EpisodeOrder.NEWEST:
        last = min(tx.execute(sa.select(sa.func.max(number))).scalar_one() for number in numbers)
        return episodes.c.number.between(last - _RARE, last)
    first = max(tx.execute(sa.select(sa.func.min(number))).scalar_one() for number in numbers)
    return episodes.c.number.between(first, first + _RARE)


def _sort_keys(order: EpisodeOrder) -> list[sa.ColumnElement[Any]]:
    own = episodes.c
    findings = (
        sa.select(sa.func.count())
        .select_from(episode_terms.join(search_terms))
        .where(episode_terms.c.number == own.number, search_terms.c.kind == TermKind.FINDING)
    )
    delivered_at = (
        sa.select(sa.func.max(deliveries.c.created_at))
        .select_from(delivered.join(deliveries))
        .where(delivered.c.episode_id == own.id, DELIVERY_STANDS)
    )
    keys: dict[EpisodeOrder, list[sa.ColumnElement[Any]]] = {
        EpisodeOrder.NEWEST: [own.number.desc()],
        EpisodeOrder.OLDEST: [own.number],
        EpisodeOrder.LOWEST_SCORE: [own.score, own.number],
        EpisodeOrder.HIGHEST_SCORE: [own.score.desc(), own.number.desc()],
        EpisodeOrder.LONGEST: [own.duration_s.desc(), own.number.desc()],
        EpisodeOrder.SHORTEST: [own.duration_s, own.number],
        EpisodeOrder.MOST_FINDINGS: [findings.scalar_subquery().desc(), own.number.desc()],
        EpisodeOrder.STATUS: [own.status.nulls_last(), own.number],
        EpisodeOrder.OPERATOR: [own.operator_id.nulls_last(), own.number],
        EpisodeOrder.RIG: [own.rig.nulls_last(), own.number],
        EpisodeOrder.CELL: [own.cell_id.nulls_last(), own.number],
        EpisodeOrder.INSTRUCTION: [sa.func.lower(sa.func.coalesce(own.instruction, own.task)), own.number],
        EpisodeOrder.LAST_DELIVERED: [delivered_at.scalar_subquery().desc().nulls_last(), own.number.desc()],
    }
    return keys[order]
