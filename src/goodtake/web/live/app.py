"""The live page's routes. They only read: the page, its next update, and the ghost's pictures."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from goodtake.base.errors import GoodtakeError
from goodtake.base.html.render import render
from goodtake.web.guard import AccessGuard, BaseGuard
from goodtake.web.live.relay import ViewRelay, jpeg_of

_SEAT = "live"
"""Everyone who may open the page sees the same, so they share one seat."""
_MOST_SERIAL_DIGITS = 18


class _LiveKeyGuard(AccessGuard):
    REFUSAL = "This page needs its key. Press ? on the station's recording screen to see the whole link."


class _LoopbackGuard(BaseGuard):
    """Asks for no key, since only this machine can connect. Other sites' pages are still refused."""

    async def answer(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        return await self.pass_on(request, call_next, None, _SEAT)


def make_live_app(relay: ViewRelay, key: str | None) -> Starlette:
    """Build the application. With a `key`, it answers only those who have opened a link that holds it."""

    def page(_: Request) -> Response:
        return HTMLResponse(render("goodtake.web", "live.html"))

    async def update(request: Request) -> Response:
        after = request.query_params.get("after", "0")
        if not (after.isascii() and after.isdecimal() and len(after) <= _MOST_SERIAL_DIGITS):
            return PlainTextResponse("`after` must be the serial of the last update, or 0.", 400)
        try:
            body = await relay.update_after(int(after), "scene" in request.query_params)
        except TimeoutError:
            return PlainTextResponse("The station does not answer.", 503)
        return Response(body, media_type="application/octet-stream")

    def ghost(request: Request) -> Response:
        folder = relay.ghost_folder(request.query_params.get("take", ""))
        jpeg = _first_picture(Path(folder), request.query_params.get("camera", "")) if folder else None
        if jpeg is None:
            return PlainTextResponse("The cell's reference take has no such picture.", 404)
        return Response(jpeg, media_type="image/jpeg")

    return Starlette(
        routes=[
            Route("/", page),
            Route("/update", update),
            Route("/ghost", ghost),
            Mount("/static", StaticFiles(packages=[("goodtake.web", "static")])),
        ],
        middleware=[Middleware(_LiveKeyGuard, token=key, seat=_SEAT) if key else Middleware(_LoopbackGuard)],
    )


def _first_picture(folder: Path, camera: str) -> bytes | None:
    from goodtake.episodes.sealed import open_episode  # It is slow to load, and the pictures come first.

    try:
        video = open_episode(folder).cameras.get(camera)
        rgb = next(video.images(0, 1), None) if video and not video.is_depth else None
    except (GoodtakeError, OSError):
        return None
    return None if rgb is None else jpeg_of(rgb)
