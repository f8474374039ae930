"""Lays a period's report out as a table of text cells, as an HTML page and as CSV."""

import csv
import io
from collections.abc import Callable

from markupsafe import Markup

from goodtake.base.csv_file import as_spreadsheet_text
from goodtake.base.html.plots import bar_chart
from goodtake.base.html.render import render
from goodtake.campaigns.period_report import PeriodReport, ReportRow

NO_NAME = "(imported)"
"""Stands for the operator or rig of episodes that have none."""
UNKNOWN_COST = "A cost is unknown until its operators have an hourly rate: goodtake operator rate NAME AMOUNT"
_CAUSES_NAMED = 3
"""How many of a row's commonest causes the text and the page name. CSV and JSON have them all."""


def figure_headings(report: PeriodReport) -> tuple[str, ...]:
    """Return the headings of the cells that `figures` returns."""
    return "Accepted", "Rejected", "Hours", f"Cost, {report.currency}", "Per accepted"


def figures(row: ReportRow) -> tuple[str, ...]:
    """Return a row's numbers as a person reads them."""
    cost = "unknown" if row.cost is None else f"{row.cost:,.2f}"
    each = "" if row.cost_per_accepted is None else f"{row.cost_per_accepted:,.2f}"
    return f"{row.accepted:,}", f"{row.rejected:,}", f"{row.hours:,.2f}", cost, each


def commonest_causes(row: ReportRow) -> str:
    named = [f"{cause} {count:,}" for cause, count in row.causes.items()]
    return ", ".join(named[:_CAUSES_NAMED]) + ", …" * (len(named) > _CAUSES_NAMED)


def report_body(report: PeriodReport, link: Callable[[str, str], str] | None = None) -> Markup:
    """Return a report's tiles and tables as HTML. `link` gives a row's address from its group and name."""
    return Markup(
        render(
            "goodtake.campaigns",
            "report_body.html",
            report=report,
            headings=figure_headings(report),
            figures=figures,
            commonest_causes=commonest_causes,
            causes_chart=bar_chart({str(cause): count for cause, count in report.total.causes.items()}),
            no_name=NO_NAME,
            unknown_cost=UNKNOWN_COST,
            link=link,
        )
    )


def report_html(report: PeriodReport) -> str:
    """Return a report as one self-contained HTML page."""
    return render("goodtake.campaigns", "report.html", report=report, body=report_body(report))


def report_csv(report: PeriodReport) -> str:
    """Return a report as CSV: a row for the total and for each operator, rig and campaign.

    Each cause of rejects has a column. It starts with a byte order mark, by which Excel knows UTF-8.
    """
    content, causes = io.StringIO(), list(report.total.causes)
    writer = csv.writer(content)
    headings = "from to group name accepted rejected pending hours cost cost_per_accepted currency"
    writer.writerow([*headings.split(), *(f"rejected_by_{cause.by}:{cause.key}" for cause in causes)])
    named = [(group, row.name or NO_NAME, row) for group, rows in report.groups.items() for row in rows]
    for group, name, row in [("total", report.campaign or "", report.total), *named]:
        amounts = (row.hours, row.cost, row.cost_per_accepted)
        writer.writerow(
            [
                *(report.first_day, report.last_day, group, as_spreadsheet_text(name)),
                *(row.accepted, row.rejected, report.pending if row is report.total else None),
                *(None if amount is None else f"{amount:.4f}" for amount in amounts),
                as_spreadsheet_text(report.currency),
                *(row.causes.get(cause, 0) for cause in causes),
            ]
        )
    return f"\ufeff{content.getvalue()}"
