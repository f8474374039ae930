"""`goodtake delivery`: lists, shows and voids deliveries, takes returns, and writes notices."""

import shlex
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from goodtake.cli.console import (
    has_terminal,
    json_option,
    printable,
    progress_on_stderr,
    report,
    table,
    workspace_option,
)

if TYPE_CHECKING:
    from goodtake.delivery.listing import DeliveredEpisodeState, DeliverySummary

_number_argument = click.argument("name", metavar="N")
_customer_option = click.option("--customer", metavar="NAME", help="Only this customer's deliveries.")
_by_option = click.option("--by", metavar="LEAD", help="The lead who does it. Default: the only lead.")


@click.group()
def command() -> None:
    """List or void deliveries, take a customer's returns, and tell them what has been withdrawn.

    N is the number that `goodtake export` printed. Each customer's deliveries count from 1, so where several
    customers have that number, write CUSTOMER:N.
    """


@command.command("list")
@_customer_option
@workspace_option
@json_option
def list_deliveries(customer: str | None, workspace_path: Path, as_json: bool) -> None:
    """List the deliveries, oldest first."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.delivery.listing import summaries

    with Workspace(workspace_path) as workspace, workspace.reading() as tx:
        found = summaries(tx, customer)
    header = ("delivery", "made", "campaigns", "episodes", "returned", "state", "folder")
    rows = [
        (
            each.name,
            _local(each.at),
            ", ".join(each.campaigns),
            each.episodes,
            each.returned or "",
            "void" * each.void,
            each.path,
        )
        for each in found
    ]
    text = table(header, rows) if rows else "Nothing has been delivered. `goodtake export` makes a delivery."
    report(as_json, {"deliveries": [asdict(each) for each in found]}, text)


@command.command()
@_number_argument
@_customer_option
@workspace_option
@json_option
def show(name: str, customer: str | None, workspace_path: Path, as_json: bool) -> None:
    """Show delivery N, and which of its episodes were returned or withdrawn. --json lists them all."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.delivery.listing import details_of_delivery, find_delivery

    with Workspace(workspace_path) as workspace, workspace.reading() as tx:
        details = details_of_delivery(tx, find_delivery(tx, name, customer))
    changed = [_episode_row(each) for each in details.contents if each.returned or each.withdrawn]
    episodes = table(("split", "index", "episode", "now", "customer's reason"), changed)
    text = episodes if changed else "None of its episodes has been returned or withdrawn."
    report(as_json, details.as_json(), f"{_facts(details.summary)}\n\n{text}")


@command.command()
@_number_argument
@_customer_option
@_by_option
@click.option("--why", default="", metavar="TEXT", help="A note for the log.")
@click.option("--unsent", is_flag=True, help="Nobody ever got it, so its episodes may change their splits.")
@click.option("--yes", is_flag=True, help="On a terminal, do not ask first.")
@workspace_option
@json_option
def void(
    name: str,
    customer: str | None,
    by: str | None,
    why: str,
    unsent: bool,
    yes: bool,
    workspace_path: Path,
    as_json: bool,
) -> None:
    """Cancel delivery N for good, so that the customer no longer counts as having its episodes.

    The next export or top-up holds them again. They keep their splits, in case the customer has trained on
    them. The folder is left alone, and the number is not used again.
    """
    from goodtake.catalog.workspace import Workspace
    from goodtake.delivery.listing import find_delivery, summary_of
    from goodtake.delivery.voiding import void_delivery
    from goodtake.review.withdrawals import notice_command

    with Workspace(workspace_path) as workspace:
        if has_terminal() and not (yes or as_json):
            with workspace.reading() as tx:
                facts = _facts(summary_of(tx, find_delivery(tx, name, customer)))
            click.echo(printable(facts))
            click.confirm("Void it? This cannot be undone.", abort=True)
        done = void_delivery(workspace, name, by, customer=customer, why=why, unsent=unsent)
    if_unsent = "" if done.returned else " If it was never sent, void it again with --unsent."
    then = (
        "They may be split anew."
        if unsent
        else f"They keep their splits.{if_unsent}\n"
        f"To tell the customer, send what `{notice_command(done.customer)}` writes."
    )
    text = (
        f"Delivery {done.name} is void, and you can delete {done.path}\n"
        f"Its episodes can be delivered again. {then}"
    )
    report(as_json, asdict(done), text)


@command.command()
@_number_argument
@click.argument("path", metavar="FILE", type=click.Path(path_type=Path))
@_customer_option
@_by_option
@click.option("--dry-run", is_flag=True, help="Show how the file is read, and change nothing.")
@workspace_option
@json_option
def returns(
    name: str,
    path: Path,
    customer: str | None,
    by: str | None,
    dry_run: bool,
    workspace_path: Path,
    as_json: bool,
) -> None:
    """Take back the episodes of delivery N that the customer lists in FILE.

    They count as rejected, so their cells reopen and the next top-up replaces them. Each waits for a lead to
    uphold or overrule its return.

    \b
    FILE is a CSV file with the column id or episode_index, and perhaps
    split and reason. Or it is a plain list, with lines such as:
      12
      validation 3: the gripper hides the cube
      5f0c2a91 dropped
    """
    from goodtake.catalog.workspace import Workspace
    from goodtake.delivery.returning import take_returns

    with Workspace(workspace_path) as workspace:
        done = take_returns(workspace, name, path, by, customer=customer, dry_run=dry_run)
    rows = [(each.split, each.index, each.id[:8], each.reason) for each in done.returned]
    lines = [table(("split", "index", "episode", "reason"), rows), ""] if rows else []
    verb = "Would be returned" if dry_run else "Returned"
    lines.append(
        f"{verb} from delivery {done.delivery}: {len(rows)}. Cells that reopen: {done.reopened_cells}."
    )
    if done.already:
        lines.append(f"Rejected, purged or returned already: {len(done.already)}.")
    lines += done.notes
    for campaign in () if dry_run else dict.fromkeys(each.campaign for each in done.returned):
        lines.append(f"To uphold or overrule them: goodtake review {shlex.quote(campaign)} --reviewer NAME")
    report(as_json, asdict(done), "\n".join(lines))


@command.command()
@click.argument("customer")
@click.argument("destination", metavar="DST", type=click.Path(path_type=Path))
@workspace_option
@json_option
def notice(customer: str, destination: Path, workspace_path: Path, as_json: bool) -> None:
    """Write a notice for CUSTOMER, in the new folder DST, of the episodes that were delivered to them and
    have since been rejected, deleted or relabelled.

    If the deliveries had no customer, give their campaign's name as CUSTOMER.
    """
    from goodtake.catalog.workspace import Workspace
    from goodtake.delivery.notice import NOTICE_PAGE, write_notice

    with Workspace(workspace_path) as workspace, progress_on_stderr() as progress:
        written = write_notice(workspace, customer, destination, progress)
    counts = (
        f"Withdrawn from {written.customer}: {len(written.withdrawn)}, of which {len(written.new)} since "
        f"they were last told. Usable again: {len(written.reinstated)}."
    )
    if written.relabelled:
        counts += f" With corrected labels: {len(written.relabelled)}."
    if written.void:
        counts += f" Void deliveries: {', '.join(map(str, written.void))}."
    is_news = written.void or written.new or written.reinstated or written.relabelled
    then = f"Send them {destination}" if is_news else f"Nothing is new, so you need not send {destination}"
    report(
        as_json, written.as_json(destination), f"{counts}\n{then}. Its page is {destination / NOTICE_PAGE}"
    )


def _local(at: str) -> str:
    return f"{datetime.fromisoformat(at).astimezone():%Y-%m-%d %H:%M}"


def _facts(summary: "DeliverySummary") -> str:
    splits = ", ".join(f"{count} {split}" for split, count in summary.splits.items())
    facts = [
        ("Made", _local(summary.at)),
        ("Campaigns", ", ".join(summary.campaigns)),
        ("Episodes", f"{summary.episodes}: {splits}"),
        ("Folder", summary.path),
    ]
    if voided := summary.voided:
        facts.append(
            ("Void", f"by {voided.by} on {_local(voided.at)}{', never sent' * voided.unsent}. {voided.why}")
        )
    return table(("Delivery", summary.name), facts)


def _episode_row(episode: "DeliveredEpisodeState") -> tuple[object, ...]:
    now = "; ".join(filter(None, (episode.returned and f"return {episode.returned}", episode.withdrawn)))
    return episode.split, episode.index, episode.id[:8], now, episode.return_reason or ""
