"""Runs a workspace's web server until it is stopped, and then releases the episodes that it had claimed."""

import secrets
import tempfile
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from starlette.applications import Starlette

from goodtake.base.tls import TlsFiles
from goodtake.catalog.workspace import Workspace
from goodtake.review import reviewing
from goodtake.web.app import make_app, make_site
from goodtake.web.listening import serve_app
from goodtake.web.review_routes import claim_holder


def serve(
    workspace: Workspace,
    campaign_name: str | None,
    reviewer: str,
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    announce: Callable[[str], None],
) -> None:
    """Serve `review --web` until Ctrl-C. `announce` gets the link that opens the review as `reviewer`."""
    reviewer = reviewing.require_reviewer(workspace, reviewer)
    reviewing.waiting_count(workspace, campaign_name, reviewer)  # refuses an unknown campaign now
    token = secrets.token_urlsafe(24)
    with tempfile.TemporaryDirectory(prefix="goodtake-review-") as scratch:
        app = make_app(workspace, campaign_name, reviewer, token, Path(scratch))
        # It has always answered under any host name, so a proxy may be in front of it.
        _run(
            workspace, app, lambda address: announce(f"{address}?token={token}"), host, port, host_names=None
        )


def serve_site(
    workspace: Workspace,
    leads_with_links: Collection[str],
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    tls: TlsFiles | None = None,
    host_names: Collection[str] = (),
    announce: Callable[[str, Mapping[str, str]], None],
) -> None:
    """Serve `goodtake web` until Ctrl-C. `announce` gets its address, and each named lead's link."""
    links = {secrets.token_urlsafe(24): lead for lead in leads_with_links}

    def announce_links(address: str) -> None:
        announce(address, {lead: f"{address}?token={token}" for token, lead in links.items()})

    with tempfile.TemporaryDirectory(prefix="goodtake-web-") as scratch:
        app = make_site(workspace, links, Path(scratch))
        _run(workspace, app, announce_links, host, port, tls, host_names)


def _run(
    workspace: Workspace,
    app: Starlette,
    announce: Callable[[str], None],
    host: str,
    port: int,
    tls: TlsFiles | None = None,
    host_names: Collection[str] | None = (),
) -> None:
    holder = None

    def started(address: str) -> None:
        nonlocal holder
        holder = claim_holder(urlsplit(address).port)
        announce(address)

    try:
        serve_app(app, host=host, port=port, tls=tls, announce=started, host_names=host_names)
    finally:
        if holder:
            reviewing.release(workspace, holder=holder)
