"""Builds the web application of a workspace from the routes of its pages."""

from collections.abc import Mapping
from pathlib import Path

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from goodtake.catalog.workspace import Workspace
from goodtake.web.campaign_routes import campaign_routes
from goodtake.web.clips import ClipCache
from goodtake.web.error_pages import ERROR_HANDLERS
from goodtake.web.library_routes import library_routes
from goodtake.web.review_routes import review_routes
from goodtake.web.sessions import SessionStore
from goodtake.web.sign_in import SignInGuard, sign_in_routes

_MENU = {
    "/campaigns": "Campaigns",
    "/library": "Episodes",
    "/review": "Review",
    "/operators": "Operators",
    "/report": "Report",
}


def make_app(
    workspace: Workspace, campaign: str | None, reviewer: str, token: str, scratch: Path
) -> Starlette:
    """Build the application of `review --web`, whose first page reviews `campaign`, or all if it is None.

    The link with `token` signs in `reviewer`.
    """
    return make_site(workspace, {token: reviewer}, scratch, review_first=True, campaign=campaign)


def make_site(
    workspace: Workspace,
    links: Mapping[str, str],
    scratch: Path,
    *,
    review_first: bool = False,
    campaign: str | None = None,
) -> Starlette:
    """Build the application for all of a workspace's leads. They sign in with their keys, or with a link.

    `links` gives the name of the lead for each link's token. `campaign` is the one that is reviewed when a
    request names none.
    """
    clips, sessions = ClipCache(scratch), SessionStore(workspace)
    for token, lead in links.items():
        sessions.add_link(lead, token)
    app = Starlette(
        routes=[
            *([] if review_first else [Route("/", _to_campaigns)]),
            *sign_in_routes(workspace, sessions),
            *review_routes(workspace, campaign, clips, at_root=review_first),
            *library_routes(workspace),
            *campaign_routes(workspace),
            Mount("/static", StaticFiles(packages=[("goodtake.web", "static")])),
        ],
        middleware=[Middleware(SignInGuard, workspace=workspace, sessions=sessions)],
        exception_handlers=ERROR_HANDLERS,
    )
    app.state.menu = _MENU
    return app


def _to_campaigns(_: Request) -> Response:
    return RedirectResponse("/campaigns", 303)
