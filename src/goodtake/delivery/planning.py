"""Reads from the catalogue whom a delivery is for, which episodes it takes, and all that is known of them."""

from dataclasses import dataclass

from goodtake.campaigns.campaign import Campaign, get_campaign
from goodtake.catalog.database import Transaction
from goodtake.catalog.episodes import list_episodes
from goodtake.catalog.labels import labels_in_force
from goodtake.catalog.workspace import Workspace
from goodtake.datasets.extras.table import FAILURES
from goodtake.delivery.failures import failed_takes
from goodtake.delivery.hold_outs import held_out_by
from goodtake.delivery.ledger import Ledger, customer_key_of, customer_of, failures_among, read_ledger
from goodtake.delivery.order import DeliveryOrder, Split
from goodtake.delivery.provenance import DeliveryProvenance, read_provenance
from goodtake.delivery.repairing import campaign_repairs
from goodtake.delivery.selection import Selection, SelectionConstraints, select
from goodtake.review.proposed_labels import open_proposals


@dataclass(frozen=True)
class Recipient:
    """The campaigns of an order, their customer, and what that customer has had."""

    campaigns: list[Campaign]
    customer: str
    """Empty for a delivery to nobody in particular."""
    key: str
    ledger: Ledger


@dataclass(frozen=True)
class DeliveryPlan:
    """The episodes that a delivery takes, and what the catalogue says of them."""

    selection: Selection
    known: SelectionConstraints
    provenance: DeliveryProvenance


def recipient_of(tx: Transaction, order: DeliveryOrder) -> Recipient:
    campaigns = list({(found := get_campaign(tx, name)).id: found for name in order.campaigns}.values())
    customer = customer_of(order.customer, campaigns)
    key = customer_key_of(customer, campaigns)
    return Recipient(campaigns, customer, key, read_ledger(tx, key))


def plan_delivery(
    workspace: Workspace, tx: Transaction, order: DeliveryOrder, recipient: Recipient, pseudonym_key: str
) -> DeliveryPlan:
    """Select the episodes, and read their verdicts, labels and repairs. It changes nothing."""
    campaigns, customer, ledger = recipient.campaigns, recipient.customer, recipient.ledger
    candidates = [
        row for each in campaigns for row in list_episodes(tx, campaign_id=each.id, candidates=True)
    ]
    failures = failed_takes(tx, [each.id for each in campaigns]) if FAILURES in order.extras else []
    concerned = [*candidates, *failures, *ledger.episodes.values()]
    known = SelectionConstraints(
        held_out=held_out_by(tx, concerned, customer, campaigns),
        withdrawn=ledger.withdrawals(tx, candidates),
        earlier_failures={ledger.episodes[key].identity for key in failures_among(ledger.entries)},
        earlier=ledger.splits_by_identity(),
        void_splits=ledger.void_splits,
        has_customer=bool(customer),
        last_labelled={
            key: max(entry.edit_id for entry in own.values())
            for key, own in labels_in_force(tx, (row.id for row in candidates)).items()
            if own
        },
    )
    selection = select(candidates, order, known, failures)
    chosen = {episode.id for split in selection.splits.values() for episode in split}
    provenance = read_provenance(tx, candidates, chosen, pseudonym_key)
    provenance.add_failures(selection.splits.get(Split.FAILED, ()))
    if order.extras:
        provenance.proposals = open_proposals(tx, chosen)
    for campaign in campaigns if order.repair else ():
        provenance.repairs |= campaign_repairs(workspace, tx, campaign, candidates, chosen)
    if order.repair and (unmeasured := chosen - provenance.repairs.keys()):
        selection.notes.append(
            f"Gate 1 has not measured {len(unmeasured)} of the episodes, so they are not repaired."
        )
    return DeliveryPlan(selection, known, provenance)
