"""The HTTP routes of the operators' page: the team's scorecards, and deactivating and reactivating."""

from functools import partial

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from goodtake.catalog.workspace import Workspace
from goodtake.operators.activation import set_operator_active
from goodtake.operators.promotion import team_promotion_status
from goodtake.web.addresses import address
from goodtake.web.endpoints import lead_of, page, post_route


class _ActivationForm(BaseModel):
    name: str
    active: bool
    reason: str = ""


def operator_routes(workspace: Workspace) -> list[Route]:
    """Return the routes of the operators' page."""

    def change(request: Request, form: _ActivationForm) -> dict[str, object]:
        operator = set_operator_active(workspace, form.name, form.active, lead_of(request), form.reason)
        return {"message": f"{operator.name} is {'active again' if operator.active else 'deactivated'}."}

    return [
        Route("/operators", partial(_team_page, workspace)),
        post_route("/operators/active", _ActivationForm, change),
    ]


def _team_page(workspace: Workspace, request: Request) -> Response:
    team = sorted(team_promotion_status(workspace), key=lambda status: not status.card.operator.active)
    return page(request, "operators.html", team=team, address=address)
