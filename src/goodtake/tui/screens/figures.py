"""Formats a campaign's progress and an operator's scorecard as text and tables for the dashboards."""

from rich.table import Table
from rich.text import Text

from goodtake.campaigns.forecast import Forecast
from goodtake.operators.promotion import PromotionStatus
from goodtake.review.decisions import REASONS
from goodtake.tui.palette import ACCENT, BAD, GOOD, MUTED, marked, plain
from goodtake.tui.widgets.panel import clipped, facts_table, progress_bar

_HISTORY_BARS = 24
"""How many of the latest accept rates the trend draws, one bar each."""
_FAULTS_NAMED = 3
"""How many of an operator's commonest faults the scorecard names."""
_TRENDS = {"improving": ("↗", GOOD), "declining": ("↘", BAD), "steady": ("→", "")}


def progress(forecast: Forecast, width: int) -> Text:
    """Return a bar of a campaign's accepted and pending takes, with the count against its target."""
    if not forecast.target:
        return Text(f"{forecast.recorded:,} imported", MUTED)
    recorded = forecast.target - forecast.to_record
    bar = progress_bar(forecast.filled, forecast.target, width, recorded - forecast.filled)
    return Text.assemble(bar, f" {recorded:,}", (f"/{forecast.target:,}", MUTED))


def tally(accepted: int, pending: int, rejected: int) -> Text:
    """Return the counts of accepted, pending and rejected takes as one coloured line."""
    counts = ((accepted, "accepted", GOOD), (pending, "pending", ACCENT), (rejected, "rejected", BAD))
    return Text(", ").join(
        Text.assemble((f"{count:,}", f"bold {colour}"), f" {word}") for count, word, colour in counts
    )


def finish(forecast: Forecast) -> Text:
    """Return the sentence on when a campaign will finish, marked as a warning if that is late."""
    late = (forecast.days_late or 0) > 0
    return marked("warn", forecast.finish_sentence()) if late else plain(forecast.finish_sentence())


def axes_table(forecast: Forecast, width: int) -> Table:
    """Return a table of the accepted takes for each value of each axis, which shows a lopsided campaign."""
    rows = []
    for axis, values in forecast.by_axis().items():
        for place, (value, (done, planned)) in enumerate(values.items()):
            label = clipped(value, 16)
            label.truncate(17, pad=True)
            bar = progress_bar(done, planned, max(width - 46, 4))
            rows.append((clipped("" if place else axis, 12), Text.assemble(label, bar, f" {done}/{planned}")))
    return facts_table(rows)


def trend(status: PromotionStatus) -> Text:
    """Return an arrow and a word for whether an operator's accept rate is rising or falling."""
    arrow, colour = _TRENDS.get(status.card.trend, ("", MUTED))
    return Text(f"{arrow} {status.card.trend}".strip(), colour)


def fault_name(fault: str) -> str:
    """Return the words for a check's name or a lead's reason for rejecting."""
    return REASONS.get(fault, fault.replace("_", " ")).lower()


def scorecard_table(status: PromotionStatus) -> Table:
    """Return an operator's takes, accept rate, pace, score, faults, trend and promotion as a table."""
    card = status.card
    history = "".join("▁▂▃▄▅▆▇█"[round(rate * 7)] for rate in card.history[-_HISTORY_BARS:])
    rate = card.rate_sentence() + (
        ". A take is pending until a lead has done its spot check." * (card.pending > card.decided)
    )
    rows: list[tuple[str, str | Text]] = [
        ("Takes", tally(card.accepted, card.pending, card.rejected)),
        ("Not counted", f"{card.abandoned} discarded or failed, {card.practice} practice"),
        ("Accept rate", rate if card.pending else card.rate_sentence()),
        (
            "Pace",
            f"{card.accepted_an_hour:.0f} accepted an hour" if card.accepted_an_hour else "none accepted yet",
        ),
        ("Mean score", card.score_sentence()),
        (
            "Faults",
            ", ".join(f"{fault_name(fault)} ({takes})" for fault, takes in card.faults[:_FAULTS_NAMED])
            or "none",
        ),
        ("Trend", Text.assemble(trend(status), "  ", (history, ACCENT))),
        ("Promotion", marked("ok", status.sentence()) if status.proposed else status.sentence()),
    ]
    return facts_table([("Notice", marked("warn", card.quality_drop)), *rows] if card.quality_drop else rows)
