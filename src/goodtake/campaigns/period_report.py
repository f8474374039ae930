"""Totals a period's accepted takes, rejects by cause, hours and cost, by operator, rig and campaign."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from goodtake.base.errors import GoodtakeError
from goodtake.base.local_days import period_bounds
from goodtake.catalog.campaigns import get_campaign_row
from goodtake.catalog.names import name_key
from goodtake.catalog.period_totals import RejectedTake, TakeScope, WorkGroup, rejected_takes, work_groups
from goodtake.catalog.workspace import Workspace
from goodtake.operators.costs import CostsSection, cost_settings


class RejectCause(NamedTuple):
    """Why takes were rejected: a lead's reason, or the check of a gate."""

    key: str
    by_lead: bool

    @property
    def by(self) -> str:
        return "lead" if self.by_lead else "gate"

    def __str__(self) -> str:
        return f"{self.key.replace('_', ' ')} ({self.by})"


@dataclass(frozen=True)
class ReportRow:
    """The totals of one operator, rig or campaign, or of all."""

    name: str | None
    """None for all, and for the imports that have no operator or rig."""
    accepted: int
    rejected: int
    causes: Mapping[RejectCause, int]
    """The rejects by cause, commonest first. Each has one cause, so they add up to `rejected`."""
    hours: float
    cost: float | None
    """None while some of the work has no hourly rate."""

    @property
    def cost_per_accepted(self) -> float | None:
        return self.cost / self.accepted if self.cost and self.accepted else None

    def as_json(self) -> dict[str, Any]:
        keys = ("accepted", "rejected", "hours", "cost", "cost_per_accepted")
        causes = [{"cause": cause.key, "by": cause.by, "takes": n} for cause, n in self.causes.items()]
        return {key: getattr(self, key) for key in keys} | {"causes": causes}


@dataclass(frozen=True)
class PeriodReport:
    """What was recorded in a period, what has become of it so far, and what it cost."""

    first_day: date | None
    last_day: date | None
    campaign: str | None
    currency: str
    total: ReportRow
    pending: int
    """Given only in all, since whose takes are pending would hint at whose wait for a blind spot check."""
    groups: Mapping[str, Sequence[ReportRow]]
    """The rows by `operator`, by `rig` and by `campaign`."""

    @property
    def recorded(self) -> int:
        return self.total.accepted + self.total.rejected + self.pending

    @property
    def title(self) -> str:
        first, last = self.first_day, self.last_day
        period = " ".join([*([f"from {first}"] if first else []), *([f"to {last}"] if last else [])])
        return f"{self.campaign or 'All campaigns'}, {period or 'all time'}"

    def as_json(self) -> dict[str, Any]:
        days = {"from": self.first_day, "to": self.last_day}
        return {
            **{key: day and day.isoformat() for key, day in days.items()},
            "campaign": self.campaign,
            "currency": self.currency,
            "recorded": self.recorded,
            "pending": self.pending,
            **self.total.as_json(),
            **{
                f"{group}s": [{"name": row.name, **row.as_json()} for row in rows]
                for group, rows in self.groups.items()
            },
        }


def period_report(
    workspace: Workspace,
    first_day: date | None = None,
    last_day: date | None = None,
    campaign: str | None = None,
) -> PeriodReport:
    """Report on the takes that began on these days, both included, in this machine's time zone.

    It never looks at the review queue, so it is the same whichever takes were drawn for a spot check.
    """
    if first_day and last_day and first_day > last_day:
        raise GoodtakeError(f"The period ends on {last_day}, before it begins on {first_day}. Swap the days.")
    costs = cost_settings(workspace)
    with workspace.reading() as tx:
        chosen = None if campaign is None else get_campaign_row(tx, campaign)
        scope = TakeScope(*period_bounds(first_day, last_day), chosen.id if chosen else None)
        work, rejects = work_groups(tx, scope), Counter(rejected_takes(tx, scope))
    return PeriodReport(
        first_day,
        last_day,
        chosen.name if chosen else None,
        costs.currency,
        _row(None, work, rejects, costs),
        pending=sum(group.pending for group in work),
        groups={by: _rows_by(by, work, rejects, costs) for by in ("operator", "rig", "campaign")},
    )


def _rows_by(
    field: str, work: Sequence[WorkGroup], rejects: Counter[RejectedTake], costs: CostsSection
) -> list[ReportRow]:
    work_of = defaultdict[str | None, list[WorkGroup]](list)
    rejects_of = defaultdict[str | None, Counter[RejectedTake]](Counter)
    for group in work:
        work_of[getattr(group, field)].append(group)
    for take, count in rejects.items():
        rejects_of[getattr(take, field)][take] = count
    names = sorted(work_of, key=lambda name: (name is None, name_key(name or "")))
    return [_row(name, work_of[name], rejects_of[name], costs) for name in names]


def _row(
    name: str | None, work: Sequence[WorkGroup], rejects: Counter[RejectedTake], costs: CostsSection
) -> ReportRow:
    causes = Counter[RejectCause]()
    for take, count in rejects.items():
        causes[RejectCause(take.cause, take.by_lead)] += count
    work_s = sum(group.work_s for group in work)
    return ReportRow(
        name,
        accepted=sum(group.accepted for group in work),
        rejected=sum(group.rejected for group in work),
        causes=dict(sorted(causes.items(), key=lambda item: (-item[1], item[0]))),
        hours=work_s / 3600,
        cost=costs.price(
            work_s=work_s,
            unrated_s=sum(group.unrated_s for group in work),
            wages=sum(group.wages for group in work),
        ),
    )
