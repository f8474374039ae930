"""The HTTP routes of campaigns: the list, each one's page, and pausing, closing and deciding on cells."""

from functools import partial
from typing import Literal

from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from goodtake.base.errors import GoodtakeError
from goodtake.base.html.render import render
from goodtake.campaigns import scheduling
from goodtake.campaigns.amending import amend_campaign
from goodtake.campaigns.campaign import Campaign, campaign_text, list_campaigns
from goodtake.campaigns.coverage import coverage_grid, measured_coverage
from goodtake.campaigns.forecast import Forecast, campaign_forecast
from goodtake.campaigns.history import campaign_history
from goodtake.campaigns.next_step import next_step, setup_step
from goodtake.campaigns.problem_reports import close_problem, open_problems
from goodtake.campaigns.states import MEANINGS, set_campaign_state
from goodtake.catalog.campaign_totals import campaign_funnel
from goodtake.catalog.campaigns import CampaignState
from goodtake.catalog.operators import get_operator
from goodtake.catalog.workspace import Workspace
from goodtake.web.addresses import address
from goodtake.web.endpoints import lead_of, page, post_route
from goodtake.web.operator_routes import operator_routes
from goodtake.web.report_routes import report_routes

_MOST_VALUES_SHOWN = 40
"""The most rows, and columns, of the coverage grid. The list of cells has the rest."""


class _StateForm(BaseModel):
    state: CampaignState
    reason: str = ""


class _CellForm(BaseModel):
    cell: int
    decision: Literal["reopen", "retire"]
    reason: str


class _ProblemForm(BaseModel):
    number: int
    note: str = ""


class _AmendmentForm(BaseModel):
    text: str
    basis: str | None = None
    """The digest that the preview gave. Without it, the amendment is only previewed."""


def campaign_routes(workspace: Workspace) -> list[Route]:
    """Return the routes of campaigns, operators and the report."""
    return [
        Route("/campaigns", partial(_list_page, workspace)),
        Route("/campaigns/{id:int}", partial(_campaign_page, workspace)),
        Route("/campaigns/{id:int}/amend", partial(_amendment_page, workspace)),
        post_route("/campaigns/{id:int}/amend", _AmendmentForm, partial(_amend, workspace)),
        post_route("/campaigns/{id:int}/state", _StateForm, partial(_change_state, workspace)),
        post_route("/campaigns/{id:int}/cells", _CellForm, partial(_decide_cell, workspace)),
        post_route("/problems/close", _ProblemForm, partial(_close_problem, workspace)),
        *operator_routes(workspace),
        *report_routes(workspace),
    ]


def _list_page(workspace: Workspace, request: Request) -> Response:
    with workspace.reading() as tx:
        campaigns = list_campaigns(tx)[::-1]
    archived = [each for each in campaigns if each.state is CampaignState.ARCHIVED]
    current = [each.name for each in campaigns if each.state is not CampaignState.ARCHIVED]
    return page(
        request,
        "campaigns.html",
        current=[(campaign_forecast(workspace, name), next_step(workspace, name)) for name in current],
        archived=[campaign_forecast(workspace, each.name) for each in archived],
        setup=setup_step(workspace),
        problems=open_problems(workspace),
        address=address,
    )


def _campaign_page(workspace: Workspace, request: Request) -> Response:
    name = _campaign_of(workspace, request).name
    forecast = campaign_forecast(workspace, name)
    with workspace.reading() as tx:
        funnel, history = campaign_funnel(tx, forecast.campaign.id), campaign_history(tx, name)
        measured = measured_coverage(tx, forecast.campaign)
    return page(
        request,
        "campaign.html",
        campaign=forecast.campaign,
        forecast=forecast,
        funnel=funnel,
        history=history,
        problems=open_problems(workspace, name),
        step=next_step(workspace, name),
        grid=_grid(forecast, request),
        measured=measured,
        meanings=MEANINGS,
        state_of=scheduling.state_of,
        address=address,
    )


def _grid(forecast: Forecast, request: Request) -> dict[str, object] | None:
    """Lay the coverage out on the two axes that the request names, or else on the first two."""
    if not (axes := forecast.campaign.spec.grid if forecast.campaign.spec else {}):
        return None
    asked = (request.query_params.get(key) for key in ("down", "across"))
    down, *others = dict.fromkeys([*(axis for axis in asked if axis and axis in axes), *axes])
    across = others[0] if others else None
    rows, columns = axes[down], axes[across] if across else (None,)
    return {
        "down": down,
        "across": across,
        "rows": rows[:_MOST_VALUES_SHOWN],
        "columns": columns[:_MOST_VALUES_SHOWN],
        "is_cut": max(len(rows), len(columns)) > _MOST_VALUES_SHOWN,
        "most": _MOST_VALUES_SHOWN,
        "squares": coverage_grid(forecast.cells, down, across),
    }


def _amendment_page(workspace: Workspace, request: Request) -> Response:
    campaign = _campaign_of(workspace, request)
    with workspace.reading() as tx:
        text = campaign_text(tx, campaign)
    return page(request, "amend.html", campaign=campaign, text=text)


def _amend(workspace: Workspace, request: Request, form: _AmendmentForm) -> dict[str, object]:
    campaign, amendment, refusal = _campaign_of(workspace, request), None, None
    text, is_preview = form.text.replace("\r\n", "\n"), form.basis is None
    try:
        amendment = amend_campaign(
            workspace, campaign.name, text, lead_of(request), dry_run=is_preview, basis=form.basis
        )
    except GoodtakeError as error:  # It replaces the last preview, whose button must not stay.
        refusal = str(error)
    if amendment and amendment.applied:
        return {"location": f"/campaigns/{campaign.id}", "message": f"Amended '{campaign.name}'."}
    return {"html": render("goodtake.web", "amend_preview.html", amendment=amendment, refusal=refusal)}


def _change_state(workspace: Workspace, request: Request, form: _StateForm) -> dict[str, object]:
    name = _campaign_of(workspace, request).name
    set_campaign_state(workspace, name, form.state, lead_of(request), form.reason)
    return {"message": f"'{name}' is {form.state}. {MEANINGS[form.state]}"}


def _decide_cell(workspace: Workspace, request: Request, form: _CellForm) -> dict[str, object]:
    name, reopens = _campaign_of(workspace, request).name, form.decision == "reopen"
    decide = scheduling.reopen_cell if reopens else scheduling.retire_cell
    with workspace.writing() as tx:
        decide(tx, name, form.cell, get_operator(tx, lead_of(request)), form.reason)
    return {"message": f"Cell {form.cell} is {'open again' if reopens else 'retired'}."}


def _close_problem(workspace: Workspace, request: Request, form: _ProblemForm) -> dict[str, object]:
    close_problem(workspace, form.number, lead_of(request), form.note)
    return {"message": f"Problem {form.number} is closed."}


def _campaign_of(workspace: Workspace, request: Request) -> Campaign:
    with workspace.reading() as tx:
        found = [campaign for campaign in list_campaigns(tx) if campaign.id == request.path_params["id"]]
    if not found:
        raise HTTPException(404, "There is no such campaign.")
    return found[0]
