"""The HTTP routes of the episode library."""

from starlette.routing import Route

from goodtake.catalog.workspace import Workspace
from goodtake.web.clips import ClipCache


def library_routes(workspace: Workspace, clips: ClipCache) -> list[Route]:
    """Return the routes of the episode library."""
    return []
