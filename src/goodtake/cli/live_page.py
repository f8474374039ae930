"""Offers the live page to `goodtake record --headless`, and prints its address."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import click

from goodtake.cli.console import printable
from goodtake.shifts.live.page import LivePage
from goodtake.shifts.shift import Shift
from goodtake.tui.shift.live_source import headless_source


@contextmanager
def headless_live_page(shift: Shift) -> Iterator[None]:
    """Show a shift on the live page for the length of a block."""
    with closing(LivePage(shift.workspace)) as page:
        page.show(headless_source(shift))
        for line in page.announcement:
            click.echo(printable(line), err=True)
        yield
