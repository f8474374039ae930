"""Answers a failed request: with a page if a browser is opening one, and otherwise with a sentence."""

from typing import Any

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from goodtake.base.errors import GoodtakeError, UnreachableError
from goodtake.web.endpoints import page
from goodtake.web.guard import wants_page


def _refused(request: Request, error: Exception) -> Response:
    status_code = 503 if isinstance(error, UnreachableError) else 409
    return _answer(request, status_code, "This page cannot be shown", str(error))


def _not_found(request: Request, _: Exception) -> Response:
    return _answer(request, 404, "No such page", "Nothing is at this address. Check it, or use the menu.")


def _answer(request: Request, status_code: int, heading: str, message: str) -> Response:
    if wants_page(request):
        return page(request, "error.html", status_code, heading=heading, message=message)
    return PlainTextResponse(message, status_code)


ERROR_HANDLERS: dict[Any, Any] = {GoodtakeError: _refused, 404: _not_found}
"""The `exception_handlers` of a Starlette application whose pages extend `layout.html`."""
