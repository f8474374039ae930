"""The HTTP routes of campaigns, operators and the report."""

from starlette.routing import Route

from goodtake.catalog.workspace import Workspace


def campaign_routes(workspace: Workspace) -> list[Route]:
    """Return the routes of campaigns, operators and the report."""
    return []
