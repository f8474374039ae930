"""The commands under `goodtake operator`, which manage the roster and show scorecards."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

from goodtake.base.plurals import counted
from goodtake.campaigns.next_step import setup_step
from goodtake.catalog.operators import Tier, get_operator
from goodtake.catalog.workspace import Workspace
from goodtake.cli.console import json_option, report, table, workspace_option
from goodtake.operators import promotion, roster
from goodtake.operators.activation import set_operator_active
from goodtake.operators.costs import cost_settings

_TIER = click.Choice([tier.value for tier in Tier], case_sensitive=False)


@click.group()
def command() -> None:
    """Add and promote operators, and show their scorecards."""


@command.command()
@click.argument("name")
@click.option("--tier", type=_TIER, required=True, help="A junior records L1, a senior L1-L2, a lead L1-L3.")
@click.option("--started", type=click.DateTime(["%Y-%m-%d"]), help="Their first day. Default: today.")
@click.option("--rate", type=float, help="What an hour of theirs costs.")
@workspace_option
@json_option
def add(
    name: str, tier: str, started: datetime | None, rate: float | None, workspace_path: Path, as_json: bool
) -> None:
    """Add an operator."""
    started_on = started.date() if started else None
    with Workspace(workspace_path) as workspace:
        with workspace.writing() as tx:
            operator = roster.add_operator(tx, name, Tier(tier), started_on=started_on, hourly_rate=rate)
        step = setup_step(workspace)
    report(
        as_json,
        {"name": operator.name, "tier": operator.tier},
        f"Added {operator.name} as a {operator.tier}." + (f"\n{step}" if step else ""),
    )


@command.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@workspace_option
@json_option
def import_roster(file: Path, workspace_path: Path, as_json: bool) -> None:
    """Add the operators in a CSV file with the columns name and tier, and perhaps started and hourly rate."""
    with Workspace(workspace_path) as workspace, workspace.writing() as tx:
        result = roster.import_roster(tx, file, cost_settings(workspace))
    added, known = counted(len(result.added), "operator"), counted(len(result.updated), "was", "were")
    text = f"Added {added}; {known} already on the roster."
    report(as_json, {"added": result.added, "updated": result.updated}, text)


@command.command("rate")
@click.argument("name")
@click.argument("amount", type=float)
@click.option(
    "--since",
    type=click.DateTime(["%Y-%m-%d"]),
    help="Also price their takes from this day on at the new rate.",
)
@workspace_option
@json_option
def set_rate(name: str, amount: float, since: datetime | None, workspace_path: Path, as_json: bool) -> None:
    """Set what an hour of an operator's time costs from now on. Earlier takes keep their price."""
    first_day = since.date() if since else None
    with Workspace(workspace_path) as workspace, workspace.writing() as tx:
        operator = get_operator(tx, name)
        roster.set_hourly_rate(tx, operator, amount, cost_settings(workspace), first_day)
    text = f"{operator.name} costs {amount:g} an hour from {first_day or 'now'} on."
    report(as_json, {"name": operator.name, "hourly_rate": amount}, text)


@command.command("list")
@workspace_option
@json_option
def list_team(workspace_path: Path, as_json: bool) -> None:
    """Show the team, who is due a promotion and who could use coaching."""
    with Workspace(workspace_path) as workspace:
        team = promotion.team_promotion_status(workspace)
    rows = [
        (
            status.card.operator.name,
            status.card.operator.tier,
            status.card.accepted,
            status.card.rate_sentence(),
            "" if status.card.mean_score is None else f"{status.card.mean_score:.2f}",
            status.card.trend,
            status.notice(),
        )
        for status in team
    ]
    text = table(("Name", "Tier", "Accepted", "Accept rate", "Score", "Trend", "Notice"), rows)
    empty = "Nobody is on the roster. Add someone with `goodtake operator add NAME --tier junior`."
    report(as_json, {"operators": [_as_json(status) for status in team]}, text if team else empty)


@command.command()
@click.argument("name")
@workspace_option
@json_option
def scorecard(name: str, workspace_path: Path, as_json: bool) -> None:
    """Show how an operator is doing."""
    with Workspace(workspace_path) as workspace:
        status = promotion.promotion_status(workspace, name)
    card, pace = status.card, status.card.accepted_an_hour
    rows = [
        ("Takes", f"{card.accepted} accepted, {card.rejected} rejected, {card.pending} pending"),
        ("Not counted", f"{card.abandoned} discarded or failed, {card.practice} practice"),
        ("Accept rate", card.rate_sentence()),
        ("Accepted an hour", f"{pace:.0f}" if pace else "none yet"),
        ("Mean score", card.score_sentence()),
        ("Commonest faults", ", ".join(f"{fault} ({takes})" for fault, takes in card.faults[:3]) or "none"),
        ("Trend", card.trend),
        ("Promotion", status.sentence()),
    ]
    if card.quality_drop or not card.operator.active:
        rows.append(("Notice", status.notice()))
    heading = (card.operator.name, f"{card.operator.tier}, started {card.operator.started_on}")
    report(as_json, _as_json(status), table(heading, rows))


@command.command()
@click.argument("name")
@click.option("--by", "lead", required=True, metavar="LEAD", help="The lead who confirms it.")
@click.option("--tier", type=_TIER, help="Default: the next one up.")
@click.option(
    "--override", metavar="REASON", help="Change a tier that is not proposed. The reason is logged."
)
@workspace_option
@json_option
def promote(
    name: str, lead: str, tier: str | None, override: str | None, workspace_path: Path, as_json: bool
) -> None:
    """Confirm a proposed promotion, or change a tier by override."""
    with Workspace(workspace_path) as workspace:
        operator = promotion.change_tier(
            workspace, name, lead, tier=Tier(tier) if tier else None, override=override
        )
    report(
        as_json, {"name": operator.name, "tier": operator.tier}, f"{operator.name} is now a {operator.tier}."
    )


def _activation(name: str, active: bool, summary: str, done: str) -> None:
    @command.command(name, help=summary)
    @click.argument("name")
    @click.option("--by", "lead", required=True, metavar="LEAD", help="The lead who decides it.")
    @click.option("--reason", default="", help="Why. The reason is logged.")
    @workspace_option
    @json_option
    def run(name: str, lead: str, reason: str, workspace_path: Path, as_json: bool) -> None:
        with Workspace(workspace_path) as workspace:
            operator = set_operator_active(workspace, name, active, lead, reason)
        report(as_json, {"name": operator.name, "active": operator.active}, f"{operator.name} {done}.")


_activation(
    "deactivate",
    False,
    "Stop someone from recording, reviewing and signing in. Their history stays.",
    "can no longer record, review or sign in. Their takes and reviews stay",
)
_activation("reactivate", True, "Undo a deactivation.", "is active again")


def _as_json(status: promotion.PromotionStatus) -> dict[str, Any]:
    card = status.card
    return {
        "name": card.operator.name,
        "tier": card.operator.tier,
        "active": card.operator.active,
        "started": card.operator.started_on,
        "hourly_rate": card.operator.hourly_rate,
        "accepted": card.accepted,
        "rejected": card.rejected,
        "pending": card.pending,
        "accept_rate": card.accept_rate,
        "ci95": card.accept_interval,
        "accepted_per_hour": card.accepted_an_hour,
        "mean_score": card.mean_score,
        "faults": dict(card.faults),
        "trend": card.trend,
        "notice": card.quality_drop,
        "proposed_tier": status.next_tier if status.proposed else None,
    }
