"""What the routes of every page share: rendering inside the site's layout, and reading a JSON request."""

from collections.abc import Callable, Mapping

from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from goodtake.base.html.render import render


def lead_of(request: Request) -> str:
    """Return the name of the lead who is signed in."""
    name: str = request.state.lead
    return name


def page(request: Request, template: str, /, status_code: int = 200, **values: object) -> HTMLResponse:
    """Render a template that extends `layout.html`, which shows the menu and who is signed in."""
    state = request.state
    site = {"path": request.url.path, "menu": request.app.state.menu, "lead": state.lead, "seat": state.seat}
    return HTMLResponse(render("goodtake.web", template, site=site, **values), status_code)


def post_route[M: BaseModel](
    path: str, model: type[M], handle: Callable[[Request, M], Mapping[str, object]]
) -> Route:
    """Return a route that reads a JSON body into `model`, and answers with what `handle` returns."""

    async def endpoint(request: Request) -> Response:
        try:
            given = model.model_validate_json(await request.body())
        except ValidationError as error:
            return PlainTextResponse(f"The request was not understood: {error.errors()[0]['msg']}.", 400)
        return JSONResponse(await run_in_threadpool(handle, request, given))

    return Route(path, endpoint, methods=["POST"])
