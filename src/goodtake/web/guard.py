"""Access control for the review server: it answers only the holder of its link, and only its own page."""

import hashlib
import secrets

from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp

SEAT_HEADER = "x-goodtake-seat"
_MOST_BODY_BYTES = 256 << 10
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; img-src 'self' data:; "
        "media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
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


class AccessGuard(BaseHTTPMiddleware):
    """Middleware that refuses requests without the token, from other sites, or with oversized bodies."""

    def __init__(self, app: ASGIApp, token: str, seat: str, lead: str) -> None:
        super().__init__(app)
        self._token, self._seat, self._lead = token, seat, lead
        self._cookie = f"goodtake-{seat}"

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        # Cookies do not tell ports apart, and one reviewer may have two servers.
        cookie = f"{self._cookie}-{request.url.port or 0}"
        from_link = request.url.path == "/" and self._is_token(request.query_params.get("token"))
        if not from_link and not self._is_token(request.cookies.get(cookie)):
            response: Response = PlainTextResponse("Open the link that `goodtake review --web` printed.", 401)
        elif self._is_cross_site(request):
            response = PlainTextResponse("Only the review page itself may ask for this.", 403)
        elif _is_too_large(request):
            response = PlainTextResponse("That is too long to keep. Shorten the note.", 413)
        else:
            request.state.lead, request.state.seat = self._lead, self._seat
            response = await call_next(request)
            if from_link:
                response.set_cookie(cookie, self._token, httponly=True, samesite="lax")
        response.headers.update(_HEADERS)
        return response

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(errors="replace"), self._token.encode())

    def _is_cross_site(self, request: Request) -> bool:
        headers = request.headers
        if request.method == "GET" and request.url.path == "/":
            return False  # the link may be followed from anywhere; this page holds no episode
        if headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            return True
        if "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host"):
            return True
        # No other site can set a header without asking first, and nothing here answers that question.
        return request.method != "GET" and headers.get(SEAT_HEADER) != self._seat


def _is_too_large(request: Request) -> bool:
    length = request.headers.get("content-length", "0")
    return "transfer-encoding" in request.headers or not length.isdecimal() or int(length) > _MOST_BODY_BYTES
