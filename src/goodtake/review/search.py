"""Finds episodes by campaign, status, operator, rig, cell, finding, score, date, delivery and text.

An episode that waits for a blind spot check is listed as pending, without its operator, rig, score or
findings. A search that filters or sorts by one of those leaves it out, since its place would give it away.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from math import inf, nextafter

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from goodtake.base.errors import RefusedError
from goodtake.base.local_days import period_bounds
from goodtake.base.plurals import counted
from goodtake.campaigns.campaign import list_campaigns
from goodtake.catalog import episode_search as sql
from goodtake.catalog.campaigns import get_campaign_row, list_cells
from goodtake.catalog.database import Transaction
from goodtake.catalog.deliveries import DeliveryRow, list_deliveries, recipients
from goodtake.catalog.episode_search import EpisodeOrder, FoundIds, SearchCondition
from goodtake.catalog.episodes import EpisodeStatus
from goodtake.catalog.names import name_key, unknown_name
from goodtake.catalog.operators import get_operator
from goodtake.catalog.search_index import folded, found_checks
from goodtake.episodes.episode import TRAINING_KINDS, Ending, EpisodeKind
from goodtake.qa.checks.registry import all_checks
from goodtake.qa.findings import NEAR_DUPLICATE_CHECK, OUTCOME_CHECK, OUTLIER_CHECK, SCORING_CHECK

_OTHER_KINDS = (EpisodeKind.PRACTICE, EpisodeKind.TRIAL)
_OTHER_ENDINGS = (Ending.FAILED, Ending.DISCARDED, Ending.INTERRUPTED)
PURGED = "purged"
STATUSES = (*EpisodeStatus, *_OTHER_ENDINGS, *_OTHER_KINDS, PURGED)
"""What an episode can be listed as. Only the first three may be trained on."""
_BY_SCORE = (EpisodeOrder.LOWEST_SCORE, EpisodeOrder.HIGHEST_SCORE)
_REVEALING_ORDERS = (
    *_BY_SCORE,
    EpisodeOrder.MOST_FINDINGS,
    EpisodeOrder.STATUS,
    EpisodeOrder.OPERATOR,
    EpisodeOrder.RIG,
)
_MOST_WORDS = 20
_ID_PREFIX = re.compile(r"[0-9a-f]{8}[-0-9a-f]*")


class EpisodeQuery(BaseModel):
    """What to search for. Every field that is given must hold."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    campaign: str | None = None
    status: str | None = None
    operator: str | None = None
    rig: str | None = None
    cell: dict[str, str] = {}
    """The value that each of some axes must have."""
    finding: str | None = None
    """The name of a check."""
    min_score: float | None = Field(None, ge=0, le=1)
    max_score: float | None = Field(None, ge=0, le=1)
    since: date | None = None
    until: date | None = None
    """The last day to include. Days are this machine's."""
    delivery: str | None = None
    """`any`, `none`, a customer, or one delivery as `CUSTOMER:VERSION`."""
    text: str | None = None
    """Words that must all occur in the instruction or other labels, or the start of an id."""
    sort: EpisodeOrder = EpisodeOrder.NEWEST

    @property
    def needs_score(self) -> bool:
        return self.sort in _BY_SCORE or (self.min_score, self.max_score) != (None, None)

    @property
    def leaves_out_blind(self) -> bool:
        """True if the search goes by something that a blind spot check hides."""
        return bool(
            self.operator
            or self.rig
            or self.finding
            or self.needs_score
            or self.sort in _REVEALING_ORDERS
            or (self.status and self.status.casefold() == EpisodeStatus.REJECTED)
        )


def query_from_words(cell: Sequence[str] | Mapping[str, str] = (), **filters: object) -> EpisodeQuery:
    """Build a search from what a person typed, or refuse it with a sentence. Empty filters are left out."""
    given = {name: value for name, value in filters.items() if value not in (None, "")}
    if any("\0" in str(value) for value in given.values()):
        raise RefusedError("A search cannot hold a NUL character. Remove it.")
    try:
        return EpisodeQuery.model_validate(
            given | {"cell": cell if isinstance(cell, Mapping) else parse_cell(cell)}
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise RefusedError(
            f"The search cannot use {first['loc'][0]}={first['input']!r}. {first['msg']}."
        ) from error


def parse_cell(pairs: Sequence[str]) -> dict[str, str]:
    """Read the axes and values of a cell, each written as `AXIS=VALUE`."""
    cell: dict[str, str] = {}
    for pair in pairs:
        axis, equals, value = (part.strip() for part in pair.partition("="))
        if not (axis and equals):
            raise RefusedError(f"A cell is written as AXIS=VALUE, such as object=cube, and '{pair}' is not.")
        if cell.setdefault(axis, value) != value:
            raise RefusedError(f"A cell has only one value of '{axis}'. Give one at a time.")
    return cell


def find_episodes(tx: Transaction, query: EpisodeQuery, skip: int = 0, limit: int | None = None) -> FoundIds:
    """Return the ids of the matching episodes. A name that does not exist is an error, not an empty list."""
    return sql.find_ids(tx, list(_conditions(tx, query)), query.sort, skip, limit)


def count_left_out(tx: Transaction, query: EpisodeQuery) -> int:
    """Return how many episodes a search passes over to keep them blind, whether or not they would match."""
    if not query.leaves_out_blind:
        return 0
    campaign_id = get_campaign_row(tx, query.campaign).id if query.campaign else None
    return sql.count_awaiting_blind_review(tx, campaign_id)


def left_out_sentence(count: int) -> str:
    """Say that a search has passed over some episodes, and why."""
    subject = counted(count, "episode that waits", "episodes that wait")
    return f"This search passes over {subject} for a blind spot check, so as to give nothing away."


def named_deliveries(tx: Transaction) -> dict[str, DeliveryRow]:
    """Return the deliveries that stand, oldest first, each under its name `CUSTOMER:VERSION`."""
    customers = recipients(tx)
    return {f"{customers[row.customer_key]}:{row.version}": row for row in list_deliveries(tx) if row.stands}


def _conditions(tx: Transaction, query: EpisodeQuery) -> Iterator[SearchCondition]:
    campaign_id = get_campaign_row(tx, query.campaign).id if query.campaign else None
    if campaign_id is not None:
        yield sql.having("campaign_id", [campaign_id])
    if query.status:
        yield _with_status(query.status.casefold())
    if query.operator:
        yield sql.having("operator_id", [get_operator(tx, query.operator).id])
    if query.rig:
        yield sql.having("rig", _named(query.rig, "rig", sql.rig_names(tx)))
    if query.cell:
        yield sql.having("cell_id", _cell_ids(tx, campaign_id, query.cell))
    if query.since or query.until:
        for day in (query.since, query.until):
            if day and not 1970 < day.year < 9999:
                raise RefusedError(f"{day} is not a date on which an episode can have been recorded.")
        yield sql.between("started_at", *period_bounds(query.since, query.until))
    if (query.min_score, query.max_score) != (None, None):
        below = None if query.max_score is None else nextafter(query.max_score, inf)
        yield sql.between("score", query.min_score, below)
    if query.finding:
        yield sql.with_finding(_known_check(tx, query.finding))
    if query.delivery:
        yield _in_delivery(tx, query.delivery)
    if query.text:
        yield from _with_text(tx, query.text)
    if query.needs_score:
        yield sql.scored_without(SCORING_CHECK)
    if query.leaves_out_blind:
        yield sql.not_blind()


def _with_status(status: str) -> SearchCondition:
    if status == EpisodeStatus.PENDING:
        return sql.pending_or_blind()
    if status in EpisodeStatus:
        return sql.having("status", [status])
    if status in _OTHER_KINDS:
        return sql.set_aside(kind=[status])
    if status in _OTHER_ENDINGS:
        return sql.set_aside(kind=TRAINING_KINDS, ending=[status])
    if status == PURGED:
        return sql.set_aside(purged=True)
    raise RefusedError(f"'{status}' is no status. There are: {', '.join(STATUSES)}.")


def _named(name: str, what: str, known: Sequence[str]) -> list[str]:
    """Return the known names that equal a typed one but for case and spacing, or raise an error."""
    if same := [each for each in known if name_key(each) == name_key(name)]:
        return same
    raise unknown_name(name, what, known)


def _cell_ids(tx: Transaction, campaign_id: int | None, wanted: Mapping[str, str]) -> list[int]:
    campaign_ids = [each.id for each in list_campaigns(tx)] if campaign_id is None else [campaign_id]
    cells = [cell for key in campaign_ids for cell in list_cells(tx, key)]
    known = sorted({f"{axis}={value}" for cell in cells for axis, value in cell.values.items()})
    for axis, value in wanted.items():
        same = set(_named(f"{axis}={value}", "cell", known))
        cells = [cell for cell in cells if any(f"{key}={cell.values[key]}" in same for key in cell.values)]
    return [cell.id for cell in cells]


def _known_check(tx: Transaction, name: str) -> str:
    if folded(name) in (found := found_checks(tx)):
        return name
    of_gate2 = SCORING_CHECK, OUTCOME_CHECK, NEAR_DUPLICATE_CHECK, OUTLIER_CHECK
    return _named(name, "check", sorted({*found, *of_gate2, *(check.name for check in all_checks())}))[0]


def _in_delivery(tx: Transaction, name: str) -> SearchCondition:
    known = named_deliveries(tx)
    if name.casefold() in ("any", "none"):
        in_any = sql.in_deliveries([row.id for row in known.values()])
        return in_any if name.casefold() == "any" else sql.opposite(in_any)
    of_customer = [key for key in known if name_key(key.rpartition(":")[0]) == name_key(name)]
    return sql.in_deliveries([known[key].id for key in of_customer or _named(name, "delivery", list(known))])


def _with_text(tx: Transaction, text: str) -> list[SearchCondition]:
    if len(words := folded(text).split()) > _MOST_WORDS:
        raise RefusedError(f"A search takes at most {_MOST_WORDS} words. Keep the rarest.")
    if len(words) == 1 and _ID_PREFIX.fullmatch(words[0]):
        by_id = [sql.with_id_prefix(words[0])]
        if sql.find_ids(tx, by_id, limit=1).ids:
            return by_id
    return [sql.with_word(tx, word) for word in dict.fromkeys(words)]
