"""Turns the days that a user names into instants, in this machine's time zone."""

from datetime import date, datetime, time, timedelta

_EARLIEST, _LATEST = date(1971, 1, 1), date(9000, 1, 1)
"""Days outside these cannot be put in a time zone on every system."""


def period_bounds(first_day: date | None, last_day: date | None) -> tuple[datetime | None, datetime | None]:
    """Return the midnights before the first day and after the last. An open end stays None."""
    return _midnight(first_day, 0), _midnight(last_day, 1)


def _midnight(day: date | None, days_later: int) -> datetime | None:
    if day is None:
        return None
    return datetime.combine(min(max(day, _EARLIEST), _LATEST) + timedelta(days_later), time()).astimezone()
