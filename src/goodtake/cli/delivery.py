"""`goodtake delivery`: tells a customer which exported episodes were later rejected or deleted."""

from pathlib import Path

import click

from goodtake.cli.console import json_option, progress_on_stderr, report, workspace_option


@click.group()
def command() -> None:
    """Tell a customer which of their episodes have been withdrawn."""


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
    is_news = written.new or written.reinstated or written.relabelled
    then = f"Send them {destination}" if is_news else f"Nothing is new, so you need not send {destination}"
    result = {"path": destination, **written.model_dump(mode="json")}
    report(as_json, result, f"{counts}\n{then}. Its page is {destination / NOTICE_PAGE}")
