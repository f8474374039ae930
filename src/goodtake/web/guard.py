"""Access control that needs no catalogue: what every request must pass, and a guard for a single link."""

import hashlib
import secrets
from abc import ABC, abstractmethod

from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp

SEAT_HEADER = "x-goodtake-seat"
OTHER_SEAT_HEADER = "x-goodtake-other-seat"
"""Marks the refusal of a page that was opened by someone other than who is signed in now."""
CONTENT_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; img-src 'self' data:; "
    "media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_MOST_BODY_BYTES = 256 << 10
_HEADERS = {
    "content-security-policy": CONTENT_POLICY,
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


def seat_of(workspace_root: object, reviewer: str) -> str:
    """Return an id for one reviewer in one workspace, so that a page left open cannot decide as
    someone else.
    """
    return hashlib.sha256(f"{workspace_root}\n{reviewer}".encode()).hexdigest()[:16]


def wants_page(request: Request) -> bool:
    """True if a browser is opening the address as a page, and false for a script's or a video's request."""
    return request.method == "GET" and "text/html" in request.headers.get("accept", "")


def cookie_name(request: Request) -> str:
    """Return the name of this server's cookie. It holds the port, since browsers send cookies to them all."""
    port = request.headers.get("host", "").rpartition(":")[2]  # as the browser sees it, through any tunnel
    return f"goodtake-{port if port.isdecimal() else 0}"


def set_cookie(request: Request, response: Response, value: str) -> None:
    """Give the browser this server's cookie, which lasts until the browser closes."""
    secure = request.scope["scheme"] == "https"
    response.set_cookie(cookie_name(request), value, httponly=True, samesite="lax", secure=secure)


class BaseGuard(BaseHTTPMiddleware, ABC):
    """Middleware that every request passes. A subclass says who is asking, and then calls `pass_on`."""

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response = await self.answer(request, call_next)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @abstractmethod
    async def answer(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        """Refuse a request from someone who has not signed in, and pass on any other."""

    async def pass_on(
        self, request: Request, call_next: RequestResponseEndpoint, lead: str | None, seat: str
    ) -> Response:
        """Hand a request to its route, unless it comes from another site or seat, or is oversized."""
        # No other site can set a header without asking first, and nothing here answers that question.
        claimed = request.headers.get(SEAT_HEADER, seat if request.method in ("GET", "HEAD") else "")
        if _is_cross_site(request) or not claimed:
            return PlainTextResponse("Only this server's own pages may ask for this.", 403)
        if claimed != seat:
            text = "Someone else has signed in since this page was opened. Load the page again."
            return PlainTextResponse(text, 403, {OTHER_SEAT_HEADER: "1"})
        if _is_too_large(request):
            return PlainTextResponse("That is too long to keep. Shorten the text.", 413)
        request.state.lead, request.state.seat = lead, seat
        return await call_next(request)


class AccessGuard(BaseGuard):
    """Middleware that answers only the holder of one link, which is any address with `?token=`."""

    REFUSAL = "Open the link that goodtake printed when it started."

    def __init__(self, app: ASGIApp, token: str, seat: str, lead: str | None = None) -> None:
        super().__init__(app)
        self._token, self._seat, self._lead = token, seat, lead

    async def answer(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        from_link = self._is_token(request.query_params.get("token"))
        if not from_link and not self._is_token(request.cookies.get(cookie_name(request))):
            return PlainTextResponse(self.REFUSAL, 401)
        response = await self.pass_on(request, call_next, self._lead, self._seat)
        if from_link:
            set_cookie(request, response, self._token)
        return response

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(errors="replace"), self._token.encode())


def _is_cross_site(request: Request) -> bool:
    headers = request.headers
    if request.method == "GET" and headers.get("sec-fetch-dest") == "document":
        return False  # A link may be followed from anywhere: the site that holds it cannot read the page.
    if headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        return True
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")


def _is_too_large(request: Request) -> bool:
    length = request.headers.get("content-length", "0")
    return "transfer-encoding" in request.headers or not length.isdecimal() or int(length) > _MOST_BODY_BYTES
