"""Writes a notice that tells a customer which delivered episodes to stop using, and which have new labels."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from goodtake.base.atomic_writes import require_vacant, staged_folder
from goodtake.base.html.render import render
from goodtake.base.progress import Progress, no_progress
from goodtake.catalog.database import Transaction
from goodtake.catalog.deliveries import recipients
from goodtake.catalog.episodes import EpisodeStatus
from goodtake.catalog.names import clean_name
from goodtake.catalog.workspace import Workspace
from goodtake.delivery.delivering import bring_up_to_date, export_lock
from goodtake.delivery.ledger import Ledger, customer_key_named, read_ledger, record_telling, told_withdrawn
from goodtake.delivery.relabelled import RelabelledEpisode, relabelled_since_delivery
from goodtake.review.withdrawals import Withdrawal

FORMAT_VERSION = 1
NOTICE_JSON = "notice.json"
NOTICE_PAGE = "notice.html"
_REINSTATED = "reinstated"


class NoticeEntry(BaseModel):
    """Where a withdrawn or reinstated episode is in one delivery, and what has become of it."""

    id: str
    delivery: int
    split: str
    index: int | None
    """Its `episode_index` in that split. If None, look the id up in that delivery's manifest."""
    cause: str
    reason: str
    is_new: bool
    """Whether no earlier notice or delivery has said this."""


class WithdrawalNotice(BaseModel):
    """The whole of `notice.json`. It lists every withdrawal that stands, so the latest notice is enough."""

    format_version: int = FORMAT_VERSION
    customer: str
    created_at: datetime
    deliveries: int
    """The number of the customer's latest delivery."""
    void: list[int] = []
    """The numbers of the void deliveries, of which nothing may be kept. Those never sent are left out."""
    withdrawn: list[str]
    new: list[str]
    """The withdrawn episodes that no earlier notice or delivery has named."""
    reinstated: list[str]
    """The episodes that were named as withdrawn, and have been accepted again since."""
    episodes: list[NoticeEntry]
    relabelled: list[RelabelledEpisode] = []
    """The episodes whose labels have been corrected since the customer last got them."""

    def as_json(self, folder: Path) -> dict[str, Any]:
        """Return what the command prints: the notice, and where it was written."""
        return {"path": folder, **self.model_dump(mode="json")}


def write_notice(
    workspace: Workspace, customer: str, destination: Path, progress: Progress = no_progress
) -> WithdrawalNotice:
    """Write a new folder with a page for a person and JSON for a script, and log that the customer was told.

    For deliveries that had no customer, `customer` is the name of their campaign.
    """
    require_vacant(destination)
    customer = clean_name(customer, "customer")
    with export_lock(workspace):
        with workspace.reading() as tx:
            key = customer_key_named(tx, customer)
            campaigns = {row.campaign for row in read_ledger(tx, key).episodes.values()}
        bring_up_to_date(workspace, sorted(campaigns), progress)
        with workspace.reading() as tx:
            ledger = read_ledger(tx, key)
            withdrawals = ledger.withdrawals(tx)
            notice = _notice(customer, ledger, withdrawals, told_withdrawn(tx, key))
            notice.relabelled = relabelled_since_delivery(workspace, tx, ledger, withdrawals)
        with staged_folder(destination) as folder:
            (folder / NOTICE_JSON).write_text(notice.model_dump_json(indent=1), encoding="utf-8")
            page = render(__package__, "notice.html", notice=notice, json_name=NOTICE_JSON)
            (folder / NOTICE_PAGE).write_text(page, encoding="utf-8")
        with workspace.writing() as tx:
            record_telling(tx, key, notice.new, notice.reinstated)
    return notice


def untold_withdrawals(tx: Transaction) -> dict[str, int]:
    """Count, by customer, the withdrawn episodes that no notice or delivery has named yet."""
    counts = {
        name: len(
            replace(read_ledger(tx, key), returned=set()).withdrawals(tx).keys() - told_withdrawn(tx, key)
        )
        for key, name in recipients(tx).items()
    }
    return {name: count for name, count in counts.items() if count}


def _notice(
    customer: str, ledger: Ledger, withdrawals: Mapping[str, Withdrawal], told: set[str]
) -> WithdrawalNotice:
    reinstated = {
        key
        for key in told - withdrawals.keys()
        if key in ledger.episodes and ledger.episodes[key].status is EpisodeStatus.ACCEPTED
    }
    versions = {delivery.id: delivery.version for delivery in ledger.deliveries}
    entries = [
        NoticeEntry(
            id=entry.episode_id,
            delivery=versions[entry.delivery_id],
            split=entry.split,
            index=entry.episode_index,
            cause=withdrawal.cause if withdrawal else _REINSTATED,
            reason=withdrawal.reason if withdrawal else "Accepted again. You may use it",
            is_new=not withdrawal or entry.episode_id not in told,
        )
        for entry in ledger.entries
        if (withdrawal := withdrawals.get(entry.episode_id)) or entry.episode_id in reinstated
    ]
    return WithdrawalNotice(
        customer=customer,
        created_at=datetime.now(UTC),
        deliveries=max((each.version for each in ledger.deliveries if not each.unsent), default=0),
        void=[each.version for each in ledger.deliveries if each.void and not each.unsent],
        withdrawn=sorted(withdrawals),
        new=sorted(withdrawals.keys() - told),
        reinstated=sorted(reinstated),
        episodes=entries,
    )
