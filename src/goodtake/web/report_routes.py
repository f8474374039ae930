"""The HTTP routes of a period's report, as a page and as files to download."""

from datetime import date, timedelta
from functools import partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from goodtake.base.errors import GoodtakeError
from goodtake.campaigns.campaign import list_campaigns
from goodtake.campaigns.period_report import PeriodReport, period_report
from goodtake.campaigns.report_files import report_body, report_csv, report_html
from goodtake.catalog.workspace import Workspace
from goodtake.web.addresses import address
from goodtake.web.endpoints import page

_FILES = {"csv": (report_csv, "text/csv"), "html": (report_html, "text/html")}


def report_routes(workspace: Workspace) -> list[Route]:
    """Return the routes of the report."""
    files = (Route(f"/report.{kind}", partial(_file, workspace, kind)) for kind in _FILES)
    return [Route("/report", partial(_report_page, workspace)), *files]


def _report_page(workspace: Workspace, request: Request) -> Response:
    asked = {key: request.query_params.get(key, "") for key in ("from", "to", "campaign")}
    with workspace.reading() as tx:
        names = [campaign.name for campaign in list_campaigns(tx)]
    values = {"asked": asked, "campaigns": names, "periods": _usual_periods(date.today()), "address": address}
    try:
        report = _report(workspace, request)
    except GoodtakeError as error:  # The form stays, so that the period can be corrected.
        return page(request, "period_report.html", 400, refusal=str(error), **values)

    def link(group: str, name: str) -> str:
        scope = {"campaign": report.campaign, "since": report.first_day, "until": report.last_day}
        return address("/library", None, **scope | {group: name})

    body = report_body(report, link)
    return page(request, "period_report.html", 200, refusal=None, title=report.title, body=body, **values)


def _file(workspace: Workspace, kind: str, request: Request) -> Response:
    report, (lay_out, media_type) = _report(workspace, request), _FILES[kind]
    name = "-".join(str(part) for part in ("report", report.first_day, report.last_day) if part)
    headers = {"content-disposition": f'attachment; filename="{name}.{kind}"'}
    return Response(lay_out(report), media_type=media_type, headers=headers)


def _report(workspace: Workspace, request: Request) -> PeriodReport:
    query = request.query_params
    return period_report(
        workspace, _day(query.get("from")), _day(query.get("to")), query.get("campaign") or None
    )


def _day(text: str | None) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise GoodtakeError(f"'{text}' is not a day. Write it like 2026-03-31.") from None


def _usual_periods(today: date) -> dict[str, tuple[date | None, date | None]]:
    end_of_last_month = today.replace(day=1) - timedelta(days=1)
    return {
        "Today": (today, today),
        "Last 7 days": (today - timedelta(days=6), today),
        "This month": (today.replace(day=1), today),
        "Last month": (end_of_last_month.replace(day=1), end_of_last_month),
        "All time": (None, None),
    }
