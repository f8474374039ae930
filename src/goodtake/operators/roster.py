"""Adds operators to the roster and sets their hourly rates, one at a time or from a CSV file."""

import math
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path

from goodtake.base.csv_file import date_reader, read_csv
from goodtake.base.errors import GoodtakeError
from goodtake.catalog.database import Transaction
from goodtake.catalog.episodes import price_takes
from goodtake.catalog.events import EventKind, log_event
from goodtake.catalog.names import clean_name, name_key
from goodtake.catalog.operators import Operator, Tier, find_operator, insert_operator, update_operator
from goodtake.operators.costs import CostsSection

_COLUMNS = {
    "name": ("operator", "full name", "operator name"),
    "tier": ("role", "level", "grade"),
    "started": ("started on", "start", "start date", "since", "hired", "hire date", "joined"),
    "hourly_rate": ("rate", "rate per hour", "hourly", "wage", "hourly wage"),
}
_TIERS = {**{tier.value: tier for tier in Tier}, "jr": Tier.JUNIOR, "sr": Tier.SENIOR, "qa lead": Tier.LEAD}


@dataclass(frozen=True)
class RosterImport:
    """The names that importing a roster added or updated."""

    added: list[str]
    updated: list[str]
    """The operators who were already on the roster. Their rates are taken from the file."""


def add_operator(
    tx: Transaction,
    name: str,
    tier: Tier,
    *,
    started_on: date | None = None,
    hourly_rate: float | None = None,
    simulated_skill: float | None = None,
) -> Operator:
    """Add a person to the roster and log it. A name that is already there is refused."""
    name = clean_name(name, "operator")
    if existing := find_operator(tx, name):
        advice = "promote` changes a tier" if existing.active else "reactivate` lets them work again"
        raise GoodtakeError(
            f"{existing.name} is already on the roster, as a {existing.tier}. `goodtake operator {advice}."
        )
    _require_rate(hourly_rate)
    operator = insert_operator(
        tx,
        name,
        tier=tier,
        started_on=started_on or date.today(),
        hourly_rate=hourly_rate,
        simulated_skill=simulated_skill,
    )
    log_event(tx, None, EventKind.OPERATOR_JOINED, f"operator:{operator.id}", tier=tier)
    return operator


def set_hourly_rate(
    tx: Transaction, operator: Operator, hourly_rate: float, costs: CostsSection, since: date | None = None
) -> None:
    """Set an operator's rate for their takes from now on or, to correct a mistake, from the day `since` on.

    Earlier takes keep their price. If they were recorded without a rate, they keep the default rate, and get
    this one only if there is no default.
    """
    _require_rate(hourly_rate)
    if since is not None and since > date.today():
        raise GoodtakeError(f"{since} is in the future. Set the rate on that day.")
    price_takes(tx, operator.id, hourly_rate if costs.operator_per_hour is None else costs.operator_per_hour)
    if since is not None:
        price_takes(tx, operator.id, hourly_rate, datetime.combine(since, time()).astimezone())
    update_operator(tx, operator.id, hourly_rate=hourly_rate)


def import_roster(tx: Transaction, path: Path, costs: CostsSection) -> RosterImport:
    """Add or update every operator in a CSV file, or none if any row is wrong.

    A file cannot change a tier, since that is a lead's logged decision.
    """
    rows = read_csv(path, _COLUMNS, required=("name", "tier"))
    if not rows:
        raise GoodtakeError(f"{path} has headings but no operators.")
    started_on = date_reader(rows, "started")
    result, lines = RosterImport([], []), dict[str, int]()
    for row in rows:
        name, tier = row.cells.get("name", ""), row.choice("tier", _TIERS)
        started, rate = started_on(row), row.number("hourly_rate")
        if (first := lines.setdefault(name_key(name), row.line)) != row.line:
            raise row.mistake(f"{name} is also on line {first}. Keep one, or tell the two apart.")
        try:
            if (existing := find_operator(tx, name)) and existing.tier is tier:
                if rate is not None:
                    set_hourly_rate(tx, existing, rate, costs)
                result.updated.append(existing.name)
            else:
                result.added.append(add_operator(tx, name, tier, started_on=started, hourly_rate=rate).name)
        except GoodtakeError as error:
            raise row.mistake(f"{error} Nobody was imported.") from error
    return result


def _require_rate(hourly_rate: float | None) -> None:
    if hourly_rate is not None and not 0 <= hourly_rate < math.inf:
        raise GoodtakeError(f"The hourly rate is {hourly_rate:g}. Give an amount of 0 or more.")
