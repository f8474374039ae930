"""Signing in and out of a workspace's server, and the guard that serves nothing else until a lead has."""

import base64
import hashlib
from importlib.resources import files

from markupsafe import Markup
from starlette.concurrency import run_in_threadpool
from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.base.html.render import render
from goodtake.catalog.workspace import Workspace
from goodtake.review import reviewing
from goodtake.web.endpoints import lead_of
from goodtake.web.guard import CONTENT_POLICY, BaseGuard, cookie_name, seat_of, set_cookie, wants_page
from goodtake.web.review_routes import holder_of
from goodtake.web.sessions import SessionStore

SIGN_IN_PATH = "/sign-in"
_NO_SEAT = "signing-in"
_NO_CATALOGUE = "The catalogue does not answer. Run `goodtake doctor` on the server."
"""Stands in for the real error, which may tell a stranger the database's address and user."""


class SignInGuard(BaseGuard):
    """Middleware that answers only leads who are signed in, and shows everyone else the sign-in page.

    That page is shown at the address that was asked for, and reloads it afterwards. So no redirect is needed,
    and none can be pointed at another site.
    """

    def __init__(self, app: ASGIApp, workspace: Workspace, sessions: SessionStore) -> None:
        super().__init__(app)
        self._root, self._sessions = workspace.root, sessions

    async def answer(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        path = request.scope["path"]
        if path == SIGN_IN_PATH:
            return await self.pass_on(request, call_next, None, _NO_SEAT)
        session = earlier = request.cookies.get(cookie_name(request), "")
        try:
            if path == "/" and request.method == "GET" and "token" in request.query_params:
                token = request.query_params["token"]
                session = await run_in_threadpool(self._sessions.open_with_link, token)
                self._sessions.close(earlier)
            lead = await run_in_threadpool(self._sessions.lead_of, session)
        except RefusedError as error:
            return _ask_to_sign_in(request, str(error))
        except GoodtakeError:
            return PlainTextResponse(_NO_CATALOGUE, 503)
        if lead is None:
            return _ask_to_sign_in(request, "")
        response = await self.pass_on(request, call_next, lead, seat_of(self._root, lead))
        if session != earlier:
            set_cookie(request, response, session)
        return response


def sign_in_routes(workspace: Workspace, sessions: SessionStore) -> list[Route]:
    """Return the routes that show the sign-in page, take a key, and sign out."""

    async def sign_in(request: Request) -> Response:
        if request.method != "POST":
            return _sign_in_page(200, "")
        try:
            key = (await request.body()).decode(errors="replace")
            session = await run_in_threadpool(sessions.open_with_key, key)
        except RefusedError as error:
            return PlainTextResponse(str(error), 401)
        except GoodtakeError:
            return PlainTextResponse(_NO_CATALOGUE, 503)
        sessions.close(request.cookies.get(cookie_name(request), ""))
        set_cookie(request, response := JSONResponse({}), session)
        return response

    def sign_out(request: Request) -> Response:
        sessions.close(request.cookies.get(cookie_name(request), ""))
        reviewing.release(workspace, lead_of(request), holder=holder_of(request))
        response = JSONResponse({"location": SIGN_IN_PATH})
        response.delete_cookie(cookie_name(request))
        return response

    return [
        Route(SIGN_IN_PATH, sign_in, methods=["GET", "POST"]),
        Route("/sign-out", sign_out, methods=["POST"]),
    ]


def _ask_to_sign_in(request: Request, reason: str) -> Response:
    if wants_page(request):
        return _sign_in_page(401, reason)
    advice = "You are not signed in. Open the link that the server printed, or sign in with your key."
    return PlainTextResponse(reason or advice, 401)


def _sign_in_page(status_code: int, reason: str) -> Response:
    """Render the sign-in page. Its script is inline, since not even static files are served to strangers."""
    script = (files("goodtake.web") / "static" / "sign_in.js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = CONTENT_POLICY.replace("script-src 'self'", f"script-src 'sha256-{digest}'")
    html = render("goodtake.web", "sign_in.html", reason=reason, seat=_NO_SEAT, script=Markup(script))
    return HTMLResponse(html, status_code, {"content-security-policy": policy})
