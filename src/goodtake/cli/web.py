"""The command `goodtake web`, which serves the workspace to its leads' browsers, and manages their keys."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from goodtake.base.errors import GoodtakeError
from goodtake.cli.console import has_terminal, json_option, printable, report, table, workspace_option

if TYPE_CHECKING:
    from goodtake.catalog.workspace import Workspace

_FILE = click.Path(path_type=Path, dir_okay=False)


@click.group(invoke_without_command=True)
@click.option("--lead", metavar="NAME", help="Print a link that signs this lead in, until the server stops.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: 8765, or the next free one.")
@click.option("--tls-cert", type=_FILE, metavar="FILE", help="Serve HTTPS with this certificate (PEM).")
@click.option("--tls-key", type=_FILE, metavar="FILE", help="The certificate's private key (PEM).")
@click.option("--allow-host", multiple=True, metavar="NAME", help="A name under which a proxy forwards here.")
@workspace_option
@click.pass_context
def command(
    ctx: click.Context,
    lead: str | None,
    host: str,
    port: int,
    tls_cert: Path | None,
    tls_key: Path | None,
    allow_host: tuple[str, ...],
    workspace_path: Path,
) -> None:
    """Open the workspace in a browser: campaigns, episodes, reviews, operators and the report.

    One server serves all leads. Until one of them has a key, it prints a link for each.
    """
    if ctx.invoked_subcommand is not None:
        if click.ParameterSource.COMMANDLINE in map(ctx.get_parameter_source, ctx.params):
            raise click.UsageError(
                "Options go after the whole command, as in `web key list --workspace DIR`."
            )
        return
    if (tls_cert is None) != (tls_key is None):
        raise click.UsageError("Give --tls-cert and --tls-key together.")
    from goodtake.base.tls import TlsFiles
    from goodtake.catalog.workspace import Workspace
    from goodtake.web.server import serve_site

    tls = TlsFiles(tls_cert, tls_key) if tls_cert and tls_key else None
    with Workspace(workspace_path) as workspace:
        leads = [lead] if lead else _leads_to_link(workspace)
        serve_site(workspace, leads, host=host, port=port, tls=tls, host_names=allow_host, announce=_announce)


@command.group()
def key() -> None:
    """Issue, list and revoke the keys with which leads sign in."""


@key.command()
@click.argument("lead")
@click.option("--note", default="", metavar="TEXT", help="What the key is for, such as a device.")
@click.option(
    "--url", default="http://127.0.0.1:8765", show_default=True, help="The server's address, for the link."
)
@workspace_option
@json_option
def issue(lead: str, note: str, url: str, workspace_path: Path, as_json: bool) -> None:
    """Make a key for a lead. It is shown once, and works on a server that is already running."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.operators.keys import issue_key

    with Workspace(workspace_path) as workspace, workspace.writing() as tx:
        credential, secret = issue_key(tx, lead, note)
    link = f"{url.rstrip('/')}/sign-in#key={secret}"
    text = (
        f"Key {credential.id}, for {credential.lead}: {secret}\n"
        f"Type it on the sign-in page, or open {link}\n"
        "It cannot be shown again. Whoever has it can act in that lead's name."
    )
    report(as_json, {"id": credential.id, "lead": credential.lead, "key": secret, "link": link}, text)


@key.command("list")
@workspace_option
@json_option
def list_keys(workspace_path: Path, as_json: bool) -> None:
    """List the keys that have been issued, without the keys themselves."""
    from goodtake.catalog.credentials import list_credentials
    from goodtake.catalog.workspace import Workspace

    with Workspace(workspace_path) as workspace, workspace.reading() as tx:
        keys = list_credentials(tx)
    rows = [
        (
            each.id,
            each.lead,
            each.created_at.astimezone().date(),
            each.revoked_at.astimezone().date() if each.revoked_at else "",
            each.note,
        )
        for each in keys
    ]
    text = table(("key", "lead", "issued", "revoked", "note"), rows)
    empty = "No lead has a key. `goodtake web key issue NAME` makes one."
    report(as_json, {"keys": [asdict(each) for each in keys]}, text if keys else empty)


@key.command()
@click.argument("lead")
@click.argument("number", type=int, required=False)
@workspace_option
@json_option
def revoke(lead: str, number: int | None, workspace_path: Path, as_json: bool) -> None:
    """Revoke a lead's key of that NUMBER, or all their keys and links. It holds from the next request."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.operators.keys import revoke_keys

    with Workspace(workspace_path) as workspace, workspace.writing() as tx:
        numbers = revoke_keys(tx, lead, number)
    text = f"Revoked key {number}. Any browser that used it is signed out."
    if number is None:
        text = (
            f"Revoked every key of {lead} ({len(numbers)}), and their links. They are signed out everywhere."
        )
    report(as_json, {"revoked": numbers}, text)


def _leads_to_link(workspace: "Workspace") -> list[str]:
    """Return the leads who get a link. In a workspace that has no lead, ask for the first one's name."""
    from goodtake.catalog.operators import Tier, list_operators
    from goodtake.operators.keys import leads_needing_links, may_sign_in
    from goodtake.operators.roster import add_operator

    with workspace.reading() as tx:
        if any(map(may_sign_in, list_operators(tx))):
            return leads_needing_links(tx)
    if not has_terminal():
        raise GoodtakeError(
            "Only a lead can sign in, and this workspace has none. "
            "Add yourself with `goodtake operator add NAME --tier lead`."
        )
    name = click.prompt("Only a lead can sign in, and this workspace has none. To become one, type your name")
    with workspace.writing() as tx:
        return [add_operator(tx, name, Tier.LEAD).name]


def _announce(address: str, links: Mapping[str, str]) -> None:
    lines = [f"Open {link} as {lead}" for lead, link in links.items()]
    if links:
        lines.append(
            "A link works until the server stops. `goodtake web key issue NAME` makes a lasting key."
        )
    else:
        lines.append(f"Open {address} and sign in with your key.")
        lines.append("If you have none: `goodtake web key issue NAME`, or start again with --lead NAME.")
    click.echo(printable("\n".join([*lines, "Ctrl-C stops."])))
