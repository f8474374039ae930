"""Proposes operators' promotions (junior, senior, lead) from their record, for a lead to confirm."""

from dataclasses import dataclass
from datetime import date

from dateutil.relativedelta import relativedelta
from pydantic import Field

from goodtake.base.errors import RefusedError
from goodtake.base.plurals import counted
from goodtake.base.toml_file import Section
from goodtake.catalog.database import Transaction
from goodtake.catalog.events import EventKind, log_event
from goodtake.catalog.operators import Operator, Tier, get_operator, list_operators, update_operator
from goodtake.catalog.workspace import Workspace
from goodtake.operators.scorecard import Scorecard, scorecard
from goodtake.operators.tiers import get_lead

_NEXT = {Tier.JUNIOR: Tier.SENIOR, Tier.SENIOR: Tier.LEAD}


class PromotionRules(Section):
    """The `[promotion]` table: the tenure, reviewed takes and accept rate that each tier requires.

    Tenure counts from the day an operator started. The accept rate is the low end of its 95% interval.
    """

    senior_after_months: int = Field(1, ge=0, le=1200)
    senior_reviewed: int = Field(10, ge=0)
    senior_accept_rate: float = Field(0.70, ge=0, le=1)
    lead_after_months: int = Field(3, ge=0, le=1200)
    lead_reviewed: int = Field(30, ge=0)
    lead_accept_rate: float = Field(0.80, ge=0, le=1)


@dataclass(frozen=True)
class PromotionStatus:
    """An operator's scorecard, and the requirements of the next tier that they do not yet meet."""

    card: Scorecard
    next_tier: Tier | None
    unmet: list[str]

    @property
    def proposed(self) -> bool:
        return self.next_tier is not None and not self.unmet

    def notice(self) -> str:
        """Return the one thing that a lead should know of this operator now, if there is any."""
        if not self.card.operator.active:
            return "Deactivated."
        return self.card.quality_drop or (self.sentence() if self.proposed else "")

    def sentence(self) -> str:
        if self.next_tier is None:
            return "At the highest tier."
        if self.proposed:
            return f"Proposed for {self.next_tier}: a lead can confirm it."
        return f"For {self.next_tier}, still needs {'; '.join(self.unmet)}."


def promotion_status(workspace: Workspace, name: str) -> PromotionStatus:
    """Return how near one operator is to the next tier."""
    rules = workspace.settings("promotion", PromotionRules)
    with workspace.reading() as tx:
        return _status_of(tx, get_operator(tx, name), rules)


def team_promotion_status(workspace: Workspace) -> list[PromotionStatus]:
    """Return how near each operator is to the next tier."""
    rules = workspace.settings("promotion", PromotionRules)
    with workspace.reading() as tx:
        return [_status_of(tx, operator, rules) for operator in list_operators(tx)]


def change_tier(
    workspace: Workspace, name: str, lead_name: str, *, tier: Tier | None = None, override: str | None = None
) -> Operator:
    """Change an operator's tier on a lead's word, and log it.

    Anything but a proposed promotion is an override, and needs a reason.
    """
    rules = workspace.settings("promotion", PromotionRules)
    with workspace.writing() as tx:
        lead, operator = get_lead(tx, lead_name, "change a tier"), get_operator(tx, name)
        now = _status_of(tx, operator, rules)
        tier = tier or now.next_tier or operator.tier
        if tier is operator.tier:
            raise RefusedError(f"{operator.name} is already a {tier}.")
        if operator == lead:
            raise RefusedError("A lead cannot change their own tier. Ask another lead.")
        as_proposed = now.proposed and tier is now.next_tier
        if not as_proposed and not (override or "").strip():
            raise RefusedError(
                f"{operator.name} is not proposed for {tier}. {now.sentence()} "
                "To change the tier anyway, give a reason for the override; it is logged."
            )
        update_operator(tx, operator.id, tier=tier)
        detail = {
            "was": operator.tier,
            "tier": tier,
            "unmet": now.unmet,
            "override": None if as_proposed else override,
        }
        log_event(tx, lead.name, EventKind.TIER_CHANGED, f"operator:{operator.id}", **detail)
        return get_operator(tx, name)


def _status_of(tx: Transaction, operator: Operator, rules: PromotionRules) -> PromotionStatus:
    card = scorecard(tx, operator)
    if (tier := _NEXT.get(operator.tier)) is None:
        return PromotionStatus(card, None, [])
    months, reviewed, rate = (
        (rules.senior_after_months, rules.senior_reviewed, rules.senior_accept_rate)
        if tier is Tier.SENIOR
        else (rules.lead_after_months, rules.lead_reviewed, rules.lead_accept_rate)
    )
    unmet = [] if operator.active else ["to be reactivated"]
    if date.today() < (earliest := operator.started_on + relativedelta(months=months)):
        unmet.append(f"tenure, until {earliest}")
    if card.reviewed < reviewed:
        unmet.append(counted(reviewed - card.reviewed, "more reviewed take"))
    if (low := card.accept_interval[0]) < rate:
        unmet.append(f"an accept rate whose 95% interval starts above {rate:.0%} (now {low:.0%})")
    return PromotionStatus(card, tier, unmet)
