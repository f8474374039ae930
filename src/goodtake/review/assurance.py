"""Queries about a campaign's spot check: confidence bounds on bad episodes, reviewer agreement and the log.

Each lot (a batch of episodes that is sampled together) has a bound, which more reviews can tighten.
"""

from dataclasses import dataclass
from fractions import Fraction

from goodtake.campaigns.campaign import get_campaign
from goodtake.catalog.events import EventKind, log_event
from goodtake.catalog.lots import extend_lot, list_lots
from goodtake.catalog.reviews import Review, list_entries
from goodtake.catalog.workspace import Workspace
from goodtake.operators.tiers import get_lead
from goodtake.review.episode_status import refresh_status
from goodtake.review.lot_report import AgreementReport, LotReport, agreement_in, report_of
from goodtake.review.lot_state import lot_state


@dataclass(frozen=True)
class BoundTightening:
    """How many more reviews one lot needs to reach a tighter bound on its bad episodes."""

    lot: int
    at_most: int
    """The bound that was asked for, in episodes."""
    more_reviews: int
    """The reviews needed if they all turn out good, including those already in the queue."""


def lots(workspace: Workspace, campaign: str) -> list[LotReport]:
    """Return the report of each of a campaign's lots."""
    with workspace.reading() as tx:
        return [report_of(lot_state(tx, lot)) for lot in list_lots(tx, get_campaign(tx, campaign).id)]


def tighten(
    workspace: Workspace, campaign: str, share: float, asked_by: str | None = None
) -> list[BoundTightening]:
    """Work out the reviews that would show that at most this share of each lot is bad.

    If `asked_by` names a lead, those reviews join the queue, and the lot is pending again until they are
    done.
    """
    needs = []
    with workspace.reading() if asked_by is None else workspace.writing() as tx:
        found = get_campaign(tx, campaign)
        lead = None if asked_by is None else get_lead(tx, asked_by, "lengthen a sample")
        for lot in list_lots(tx, found.id):
            state = lot_state(tx, lot)
            at_most = int(Fraction(str(share)) * report_of(state).kept)
            sample, more_reviews = state.sample_for(at_most)
            needs.append(BoundTightening(lot.number, at_most, more_reviews))
            if lead and sample > state.plan.sample:
                extend_lot(tx, lot.id, sample)
                log_event(
                    tx,
                    lead.name,
                    EventKind.SAMPLE_EXTENDED,
                    f"campaign:{found.id}",
                    lot=lot.number,
                    sample=sample,
                )
                refresh_status(tx, state.rows)
    return needs


def agreement(workspace: Workspace, campaign: str) -> AgreementReport:
    """Return how well a campaign's reviewers agree with each other and with the gates."""
    with workspace.reading() as tx:
        return agreement_in(tx, get_campaign(tx, campaign).id)


def review_log(workspace: Workspace, campaign: str) -> list[Review]:
    """Return every entry of a campaign's review log, oldest first."""
    with workspace.reading() as tx:
        return list_entries(tx, campaign_id=get_campaign(tx, campaign).id)
