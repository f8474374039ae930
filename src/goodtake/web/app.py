"""Builds the web application of a workspace from the routes of its pages."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from goodtake.base.errors import GoodtakeError
from goodtake.catalog.workspace import Workspace
from goodtake.web.campaign_routes import campaign_routes
from goodtake.web.clips import ClipCache
from goodtake.web.guard import AccessGuard, seat_of
from goodtake.web.library_routes import library_routes
from goodtake.web.review_routes import review_routes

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
    """Build the Starlette application for one reviewer, which only the holder of `token` may use."""
    clips, seat = ClipCache(scratch), seat_of(workspace.root, reviewer)
    app = Starlette(
        routes=[
            *review_routes(workspace, campaign, reviewer, clips),
            *library_routes(workspace, clips),
            *campaign_routes(workspace),
            Mount("/static", StaticFiles(packages=[("goodtake.web", "static")])),
        ],
        middleware=[Middleware(AccessGuard, token=token, seat=seat, lead=reviewer)],
        exception_handlers={GoodtakeError: lambda _, error: PlainTextResponse(str(error), 409)},
    )
    app.state.menu = _MENU
    return app
