"""The commands under `goodtake campaign` that amend, pause, close and archive one, and show its history."""

import shlex
from dataclasses import asdict
from functools import partial
from pathlib import Path

import click

from goodtake.base.atomic_writes import write_atomically
from goodtake.base.errors import GoodtakeError
from goodtake.base.text_file import read_text
from goodtake.campaigns.amending import Amendment, amend_campaign
from goodtake.campaigns.campaign import campaign_text, get_campaign
from goodtake.campaigns.history import campaign_history
from goodtake.campaigns.states import MEANINGS, VERBS, set_campaign_state
from goodtake.catalog.campaigns import CampaignState
from goodtake.catalog.workspace import Workspace
from goodtake.cli.console import has_terminal, json_option, printable, report, table, workspace_option

_FILE = click.Path(path_type=Path, dir_okay=False)
_lead_option = click.option("--by", "lead", required=True, metavar="LEAD", help="The lead who decides it.")


@click.command("file")
@click.argument("name")
@click.argument("file", type=_FILE, required=False)
@workspace_option
@json_option
def campaign_file(name: str, file: Path | None, workspace_path: Path, as_json: bool) -> None:
    """Print a campaign's file as it now stands, or write it to a new FILE to edit."""
    with Workspace(workspace_path) as workspace, workspace.reading() as tx:
        campaign = get_campaign(tx, name)
        text = campaign_text(tx, campaign)
    said = text.rstrip("\n")
    if file is not None:
        if file.exists():
            raise GoodtakeError(f"{file} already exists, and is never overwritten. Choose another name.")
        write_atomically(file, text)
        amending = shlex.join(["goodtake", "campaign", "amend", campaign.name, str(file), "--by", "LEAD"])
        said = f"Wrote {file}. Edit it, then run: {amending}"
    report(as_json, {"campaign": campaign.name, "file": file, "text": text}, said)


@click.command()
@click.argument("name")
@click.argument("file", type=_FILE)
@_lead_option
@click.option("--dry-run", is_flag=True, help="Only show what it would do.")
@click.option("--yes", is_flag=True, help="On a terminal, do not ask first.")
@workspace_option
@json_option
def amend(
    name: str, file: Path, lead: str, dry_run: bool, yes: bool, workspace_path: Path, as_json: bool
) -> None:
    """Change a campaign's target, due date, wording, axis values or limits to those of an edited FILE."""
    with Workspace(workspace_path) as workspace:
        run = partial(amend_campaign, workspace, name, read_text(file), lead, origin=str(file))
        asks = has_terminal() and not (dry_run or yes or as_json)
        amendment = run(dry_run=dry_run or asks)
        text = _changes_text(amendment)
        if asks and amendment.changes:
            click.echo(printable(text))
            click.confirm("Amend it?", abort=True)
            amendment = run(basis=amendment.basis)
            text = f"Amended '{amendment.campaign}'."
    report(as_json, amendment.as_json(), text)


@click.command()
@click.argument("name")
@workspace_option
@json_option
def history(name: str, workspace_path: Path, as_json: bool) -> None:
    """List a campaign's amendments and pauses. With --json, each amendment has its old and new file."""
    with Workspace(workspace_path) as workspace, workspace.reading() as tx:
        entries = campaign_history(tx, name)
    rows = []
    for entry in entries:
        rows.append((f"{entry.at.astimezone():%Y-%m-%d %H:%M}", entry.by or "", entry.what))
        rows += (("", "", f"  {detail}") for detail in entry.details)
    report(as_json, {"history": [asdict(entry) for entry in entries]}, table(("When", "By", "What"), rows))


def _state_command(state: CampaignState, summary: str) -> click.Command:
    @click.command(VERBS[state], help=summary)
    @click.argument("name")
    @_lead_option
    @click.option("--reason", default="", help="Why. The reason is logged.")
    @workspace_option
    @json_option
    def run(name: str, lead: str, reason: str, workspace_path: Path, as_json: bool) -> None:
        with Workspace(workspace_path) as workspace:
            campaign = set_campaign_state(workspace, name, state, lead, reason)
        text = f"'{campaign.name}' is {state}. {MEANINGS[state]}"
        report(as_json, {"campaign": campaign.name, "state": state}, text)

    return run


def _changes_text(amendment: Amendment) -> str:
    if not amendment.changes:
        return f"The file changes nothing in '{amendment.campaign}'."
    heading = "Amended" if amendment.applied else "Nothing is changed yet. This would amend"
    lines = (f"  {change.message}" for change in amendment.changes)
    return "\n".join([f"{heading} '{amendment.campaign}':", *lines])


COMMANDS = (
    campaign_file,
    amend,
    history,
    _state_command(CampaignState.PAUSED, "Stop takes from beginning for a while."),
    _state_command(CampaignState.OPEN, "Open a paused, closed or archived campaign for recording again."),
    _state_command(CampaignState.CLOSED, "End the recording. Reviews and deliveries go on."),
    _state_command(CampaignState.ARCHIVED, "End the recording, and leave the campaign out of lists."),
)
