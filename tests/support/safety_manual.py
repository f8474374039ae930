"""Ties tests to the rows and steps of docs/safety.md, so that the manual's own figures judge them."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest

_MANUAL = (Path(__file__).parents[2] / "docs" / "safety.md").read_text()


@dataclass(frozen=True)
class StopRow:
    trouble: str
    within: str
    state: str

    @property
    def within_s(self):
        if self.within == "One tick":
            return 0.005
        number, unit = self.within.split()[:2]
        return float(number) / {"ms": 1000, "s": 1}[unit]


def _section(heading):
    return _MANUAL.split(f"\n## {heading}\n")[1].split("\n## ")[0]


STOPS = [
    StopRow(*cells)
    for cells in re.findall(r"^\| (.+) \| (.+) \| (.+) \|$", _section("What stops the arms"), re.MULTILINE)[
        1:
    ]
]
POWER_ON_STEPS = re.findall(r"^\d+\. (.+)", _section("First power-on"), re.MULTILINE)


def shows_row(beginning):
    """Give a test the row that begins so, as its argument `row`."""
    [row] = [row for row in STOPS if row.trouble.startswith(beginning)]
    return pytest.mark.parametrize("row", [row], ids=["row"])


def shows_step(beginning):
    """Say which step of the first power-on a test does."""
    [step] = [step for step in POWER_ON_STEPS if step.startswith(beginning)]

    def mark(test):
        test.power_on_step = step
        return test

    return mark


def shown_by(*modules):
    """The rows and the steps that these modules' tests show."""
    tests = [test for module in modules for name, test in vars(module).items() if name.startswith("test_")]
    marks = [mark for test in tests for mark in getattr(test, "pytestmark", ())]
    rows = {mark.args[1][0] for mark in marks if mark.args[:1] == ("row",)}
    return rows, {test.power_on_step for test in tests if hasattr(test, "power_on_step")}
