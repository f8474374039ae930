"""Computes a campaign's progress, projected finish date and cost, for `goodtake campaign status`."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any

from goodtake.base.plurals import counted
from goodtake.campaigns.campaign import Campaign, get_campaign
from goodtake.campaigns.scheduling import is_stalled
from goodtake.catalog.campaigns import CampaignState, CellRow, list_cells
from goodtake.catalog.tallies import WorkTotals, work_by_operator
from goodtake.catalog.workspace import Workspace
from goodtake.operators.costs import CostsSection, cost_settings

_PACE_DAYS = 7
_MAX_FORECAST_DAYS = 36_500
"""Keeps the finish of a campaign that barely moves within the range of a date."""


@dataclass(frozen=True)
class Forecast:
    """A campaign's counts of takes, with the coverage, finish date and cost that follow from them."""

    campaign: Campaign
    cells: list[CellRow]
    accepted: int
    rejected: int
    pending: int
    work_hours: float
    cost: float | None
    """The cost so far. None while any operator who worked on it has no hourly rate."""
    currency: str
    takes_a_day: float
    """The takes a day that were not rejected, over the last seven calendar days."""
    today: date

    @property
    def recorded(self) -> int:
        return self.accepted + self.rejected + self.pending

    @property
    def target(self) -> int:
        return sum(cell.quota for cell in self.cells)

    @property
    def filled(self) -> int:
        """The number of accepted takes that count toward the target."""
        return sum(min(cell.accepted, cell.quota) for cell in self.cells)

    @property
    def coverage(self) -> float | None:
        return self.filled / self.target if self.target else None

    @property
    def to_record(self) -> int:
        return sum(max(cell.quota - cell.accepted - cell.pending, 0) for cell in self.cells)

    @property
    def reject_rate(self) -> float | None:
        """The share of the decided takes that were rejected."""
        decided = self.accepted + self.rejected
        return self.rejected / decided if decided else None

    def reject_sentence(self) -> str:
        """Word the rejects as a share of all takes. A gate rejects at once, and an accept waits for its lot,
        so the share of the decided takes overstates the rejects while many are pending.
        """
        if not self.recorded:
            return "no takes yet"
        share, counts = f"{self.rejected / self.recorded:.0%}", f"{self.rejected:,} of {self.recorded:,}"
        if self.pending:
            return f"{share} so far ({counts}), with {self.pending:,} still pending"
        return f"{share} ({counts})"

    def reject_notice(self) -> str | None:
        """Return a warning if the rejects are unusually many or few, whichever way the pending takes go."""
        from goodtake.qa.classifier.gate import reject_rate_notice

        return reject_rate_notice(self.rejected, self.recorded, self.pending)

    @property
    def stalled(self) -> list[CellRow]:
        return [cell for cell in self.cells if is_stalled(cell)]

    @property
    def hours_left(self) -> float | None:
        """The hours of recording that remain, at the pace and reject rate so far."""
        usable = self.accepted + self.pending
        return self.to_record * self.work_hours / usable if usable and self.work_hours else None

    @property
    def projected_finish(self) -> date | None:
        """The day on which recording should end. None if nothing is left, or there is no recent pace to go
        by.
        """
        if not self.to_record or not self.takes_a_day or self.campaign.state is not CampaignState.OPEN:
            return None
        return self.today + timedelta(
            days=min(math.ceil(self.to_record / self.takes_a_day), _MAX_FORECAST_DAYS)
        )

    @property
    def days_late(self) -> int | None:
        """The days by which the projected finish misses the due date. Negative when early."""
        due = self.campaign.spec and self.campaign.spec.due
        return (self.projected_finish - due).days if due and self.projected_finish else None

    @property
    def cost_per_accepted(self) -> float | None:
        return self.cost / self.accepted if self.cost is not None and self.accepted else None

    def as_json(self) -> dict[str, Any]:
        counts = ("recorded", "accepted", "rejected", "pending", "target")
        figures = {
            key: getattr(self, key) for key in (*counts, "coverage", "reject_rate", "cost_per_accepted")
        }
        finish = self.projected_finish and self.projected_finish.isoformat()
        spent = {"work_hours": self.work_hours, "cost": self.cost, "currency": self.currency}
        named = {"campaign": self.campaign.name, "state": self.campaign.state}
        return {**named, **figures, "projected_finish": finish, **spent}

    def by_axis(self) -> dict[str, dict[str, tuple[int, int]]]:
        """Return the accepted and the planned takes for each value of each axis."""
        filled, planned = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        for cell in self.cells:
            filled.update(dict.fromkeys(cell.values.items(), min(cell.accepted, cell.quota)))
            planned.update(dict.fromkeys(cell.values.items(), cell.quota))
        grid = self.campaign.spec.grid if self.campaign.spec else {}
        return {
            axis: {value: (filled[axis, value], planned[axis, value]) for value in values}
            for axis, values in grid.items()
        }

    def cost_sentence(self) -> str:
        if self.cost_per_accepted is not None:
            return (
                f"{self.cost_per_accepted:,.2f} {self.currency} an accepted demonstration, "
                f"{self.cost:,.2f} in all"
            )
        if self.cost is None and self.work_hours:
            return "unknown until each operator has an hourly rate (`goodtake operator rate`)"
        return "nothing accepted yet"

    def finish_sentence(self) -> str:
        if not self.target:
            return "Imported episodes only: there is no target."
        if not self.to_record:
            return (
                "Complete." if self.filled == self.target else "All recorded; some takes await their gates."
            )
        if self.campaign.state in (CampaignState.CLOSED, CampaignState.ARCHIVED):
            return f"{self.campaign.state.capitalize()}, {self.to_record} short of its target."
        left = f"{self.to_record} to record"
        if self.hours_left is not None:
            work = (
                f"{self.hours_left:.1f} h"
                if self.hours_left >= 1
                else f"{math.ceil(60 * self.hours_left)} min"
            )
            left += f", about {work} of work"
        if self.campaign.state is CampaignState.PAUSED:
            return f"{left}. Paused."
        if self.projected_finish is None:
            return f"{left}. No takes in the last {_PACE_DAYS} days to project a finish from."
        due = ""
        if (late := self.days_late) is not None:
            due = f", {counted(late, 'day')} after it is due" if late > 0 else ", in time"
        return f"{left}. At {self.takes_a_day:.0f} a day it finishes on {self.projected_finish}{due}."


def campaign_forecast(workspace: Workspace, name: str, now: datetime | None = None) -> Forecast:
    """Read a campaign's totals from the catalogue, and return its forecast."""
    now = now or datetime.now(UTC)
    utc_day = now.astimezone(UTC).date()
    costs = cost_settings(workspace)
    with workspace.reading() as tx:
        campaign = get_campaign(tx, name)
        work = work_by_operator(tx, campaign.id, recent_from=utc_day - timedelta(days=_PACE_DAYS - 1))
        cells = list_cells(tx, campaign.id)
    recorded = [share for share in work if share.work_s]
    days = 1 + (utc_day - min((share.first_day for share in recorded), default=utc_day)).days
    return Forecast(
        campaign,
        cells,
        accepted=sum(share.accepted for share in work),
        rejected=sum(share.rejected for share in work),
        pending=sum(share.pending for share in work),
        work_hours=sum(share.work_s for share in work) / 3600,
        cost=_cost(recorded, costs),
        currency=costs.currency,
        takes_a_day=sum(share.recent for share in recorded) / min(max(days, 1), _PACE_DAYS),
        today=now.astimezone().date(),
    )


def _cost(work: list[WorkTotals], costs: CostsSection) -> float | None:
    if not work:
        return None
    return costs.price(
        work_s=sum(share.work_s for share in work),
        unrated_s=sum(share.unrated_s for share in work),
        wages=sum(share.wages for share in work),
    )
