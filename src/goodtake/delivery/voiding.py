"""Voids a delivery, so that its customer no longer counts as having its episodes."""

from dataclasses import replace

from goodtake.base.errors import RefusedError
from goodtake.catalog.deliveries import mark_void
from goodtake.catalog.events import EventKind, log_event
from goodtake.catalog.workspace import Workspace
from goodtake.delivery.delivering import export_lock
from goodtake.delivery.ledger import return_reasons
from goodtake.delivery.listing import DeliverySummary, find_delivery, summary_of
from goodtake.operators.tiers import acting_lead
from goodtake.review.decisions import checked_note


def void_delivery(
    workspace: Workspace,
    name: int | str,
    by: str | None = None,
    *,
    customer: str | None = None,
    why: str = "",
    unsent: bool = False,
) -> DeliverySummary:
    """Mark a delivery as void and log it. Its folder is left alone, and its number is not used again.

    Its episodes keep their splits in later deliveries, since the customer may have trained on them. `unsent`
    says that nobody ever got it, which frees them. That can also be said of a delivery that is void already.
    """
    with export_lock(workspace), workspace.writing() as tx:
        row = find_delivery(tx, name, customer)
        lead = acting_lead(tx, by, "void a delivery")
        if row.void and (row.unsent or not unsent):
            raise RefusedError(f"Delivery {summary_of(tx, row).name} is void already.")
        if unsent and return_reasons(tx, row.id):
            raise RefusedError(
                f"The customer has returned episodes of delivery {summary_of(tx, row).name}, so they did get "
                "it. Void it without --unsent."
            )
        mark_void(tx, row.id, unsent=unsent)
        detail = {"why": checked_note(why), "unsent": unsent}
        log_event(tx, lead.name, EventKind.DELIVERY_VOIDED, f"delivery:{row.id}", **detail)
        return summary_of(tx, replace(row, void=True, unsent=unsent))
