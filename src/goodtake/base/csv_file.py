"""Reads CSV files as people save them, with any usual separator, headings, dates and numbers.

It also keeps text that is written to one from being run as a formula.
"""

import csv
import io
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import islice
from pathlib import Path

from dateutil import parser as date_parser

from goodtake.base.errors import GoodtakeError
from goodtake.base.text_file import read_text

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_MOST_BYTES = 32 << 20
_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 30
_BLANKS = {"", "-", "\u2013", "\u2014", "n/a", "na", "#n/a", "null", "none"}


class NoHeadingsError(GoodtakeError):
    """Raised when no row of a CSV file has the headings that are required."""


@dataclass(frozen=True)
class CsvRow:
    """One row of a CSV file, which knows its line so that errors can name it."""

    path: Path
    line: int
    cells: Mapping[str, str]
    """The trimmed text by column. A known column has goodtake's name for it, any other its heading in lower
    case.
    """

    def mistake(self, message: str) -> GoodtakeError:
        """Build an error that names this row's file and line."""
        return GoodtakeError(f"{self.path}, line {self.line}: {message}")

    def text(self, column: str) -> str | None:
        """Return a cell's text, or None if it is empty or holds a sign for empty such as `n/a`."""
        value = self.cells.get(column, "")
        return None if value.lower() in _BLANKS else value

    def choice[T](self, column: str, choices: Mapping[str, T]) -> T:
        """Look a cell up in `choices`, whose keys are in lower case, or raise an error that lists them."""
        value = self.cells.get(column, "")
        if value.casefold() not in choices:
            raise self.mistake(f"{column} is '{value}'. Write one of: {', '.join(choices)}.")
        return choices[value.casefold()]

    def number(self, column: str) -> float | None:
        """Parse a number with a decimal point or comma, and perhaps a currency. An ambiguous one is
        refused.
        """
        if (value := self.text(column)) is None:
            return None
        digits = re.sub(r"^[A-Z]{3}|[A-Z]{3}$|[\s$€£¥']", "", value).replace("\u2212", "-")
        if re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", digits):
            raise self.mistake(
                f"{column} is '{value}', which could be thousands or a decimal. Write it plainly."
            )
        if re.fullmatch(r"[-+]?\d{1,3}((,\d{3})+\.|(\.\d{3})+,)\d*", digits):
            digits = digits.replace("," if digits.index(",") < digits.index(".") else ".", "")
        try:
            if math.isfinite(number := float(digits.replace(",", "."))):
                return number
        except ValueError:
            pass
        raise self.mistake(f"{column} is '{value}', which is not a number.")


@dataclass(frozen=True)
class _TypedRow:
    """One record as the csv module splits it, with the lines of the file that it came from."""

    line: int
    cells: list[str]
    source_lines: list[str]


def read_csv(path: Path, columns: Mapping[str, Collection[str]], required: Sequence[str]) -> list[CsvRow]:
    """Read a CSV file's rows, finding its separator and its row of headings.

    `columns` maps goodtake's name for each column to the other headings that people give it. The heading row
    is the first with all the required columns. Only empty rows and repeated headings are dropped.
    """
    # The added empty line makes a quote that is left open on the last line run over its end, like any other.
    lines = list(io.StringIO(read_text(path, _MOST_BYTES) + "\n\n"))
    names = {_heading(spelling): name for name, others in columns.items() for spelling in (name, *others)}

    def as_headings(record: _TypedRow) -> list[str]:
        return [names.get(heading, heading) for heading in map(_heading, record.cells)]

    found = []
    for separator in _SEPARATORS:
        records = _records(path, lines, separator)
        for record in islice(records, _MOST_TITLE_ROWS):
            if set(required) <= set(as_headings(record)):
                found.append((record, records, separator))
                break
    if not found:
        raise NoHeadingsError(
            f"{path} has no row of headings with: {', '.join(required)}. Add one at the top."
        )
    top, records, separator = max(found, key=lambda candidate: len(candidate[0].cells))
    headings, body = as_headings(top), list(records)
    if twice := [name for name in columns if headings.count(name) > 1]:
        raise GoodtakeError(f"{path}, line {top.line}: two columns could be '{twice[0]}'. Rename one.")
    _require_paired_quotes(path, [top, *body], separator, [headings.index(name) for name in required])
    rows = []
    for record in body:
        if any(record.cells[len(headings) :]):
            raise GoodtakeError(
                f"{path}, line {record.line}: more cells than headings. "
                "Put text that holds the separator in quotes."
            )
        cells = {name: cell for name, cell in zip(headings, record.cells, strict=False) if name}
        row = CsvRow(path, record.line, cells)
        if len(cells) > 1 and as_headings(record) == headings:
            continue
        if len(cells) == 1 and (only := "".join(record.cells)).casefold() == "".join(top.cells).casefold():
            raise row.mistake(
                f"'{only}' could be a value or the heading again. Delete the line, or add a second column."
            )
        rows.append(row)
    return rows


def date_reader(rows: Sequence[CsvRow], column: str) -> Callable[[CsvRow], date | None]:
    """Return a function that reads a row's date in this column, and refuses an ambiguous one.

    Whether the day or the month comes first is settled by any date in the column that can be read only one
    way.
    """
    readings = {row.line: _date_readings(row, column) for row in rows if row.text(column)}
    orders = {"day first", "month first"}
    for possible in readings.values():
        orders &= possible.keys()

    def read(row: CsvRow) -> date | None:
        if row.line not in readings:
            return None
        possible = {readings[row.line][order] for order in orders or readings[row.line]}
        if len(possible) > 1:
            either = " or ".join(map(str, sorted(possible)))
            raise row.mistake(
                f"{column} is '{row.text(column)}', which could be {either}. Write one of those."
            )
        return possible.pop()

    return read


def as_spreadsheet_text(value: str) -> str:
    """Put an apostrophe before a value that a spreadsheet would otherwise run as a formula."""
    is_formula = value.startswith(FORMULA_STARTS) and not re.fullmatch(r"[-+]?\d+(\.\d+)?", value)
    return f"'{value}" if is_formula else value


def _date_readings(row: CsvRow, column: str) -> dict[str, date]:
    value = row.cells[column]
    year_first = bool(re.match(r"\d{4}", value))
    try:
        # Two defaults that differ in everything expose a part that the text does not give.
        usual, other, day_first = (
            date_parser.parse(value, default=default, dayfirst=day and not year_first, ignoretz=True).date()
            for default, day in (
                (datetime(2001, 1, 1), False),
                (datetime(2002, 3, 3), False),
                (datetime(2001, 1, 1), True),
            )
        )
        if usual != other:
            raise ValueError(value)
    except (ValueError, OverflowError):
        raise row.mistake(
            f"{column} is '{value}', which is not a whole date. Write it like 2026-03-31."
        ) from None
    numbers = re.match(r"(\d{1,2})([-/. ])\s*(\d{1,2})\D", value)
    if numbers and (int(numbers[1]) > 12 or (numbers[2] == "." and int(numbers[3]) <= 12)):
        return {"day first": day_first}
    if numbers and int(numbers[3]) > 12:
        return {"month first": usual}
    return {"day first": day_first, "month first": usual}


def _records(path: Path, lines: list[str], separator: str) -> Iterator[_TypedRow]:
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for cells in reader:
            if any(trimmed := [cell.strip() for cell in cells]):
                yield _TypedRow(start + 1, trimmed, lines[start : reader.line_num])
            start = reader.line_num
    except csv.Error as error:
        raise GoodtakeError(f"{path}, line {start + 1}: {error}. Is a quote left open?") from error


def _require_paired_quotes(path: Path, records: list[_TypedRow], separator: str, required: list[int]) -> None:
    """Refuse a stray quote that joins cells or rows into one cell. `records` starts with the headings.

    Two stray quotes make valid CSV. They are told from a note of several lines by what the lines hold: each
    has a cell for every heading, or one has a value that other rows have in that `required` column.
    """
    usual = {(at, record.cells[at]) for record in records[1:] for at in required if at < len(record.cells)}
    for record in records:
        first, *further = record.source_lines
        if not further and not any(separator in cell for cell in record.cells):
            continue
        try:
            unpadded = (re.sub('" +', '"', line) for line in record.source_lines)
            list(csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            raise GoodtakeError(
                f"{path}, line {record.line}: a quote is not closed at the end of its cell. "
                "Close it, or remove it."
            ) from None
        split = [line.split(separator) for line in further if line.strip()]
        is_table = all(len(cells) == len(records[0].cells) for cells in (first.split(separator), *split))
        values = {
            (at, value) for cells in split for at, cell in enumerate(cells) if (value := cell.strip('" \n'))
        }
        if split and (is_table or values & usual):
            raise GoodtakeError(
                f"{path}, line {record.line}: a quote runs on to line {record.line + len(further)}, over "
                "what looks like other rows. Remove the stray quotes, or put the quoted text on one line."
            )


def _heading(text: str) -> str:
    """Normalise a heading, so that `Hourly rate (EUR)`, `hourly-rate` and `HourlyRate` are all
    `hourly_rate`.
    """
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", re.sub(r"[(\[].*?[)\]]", "", text))
    return re.sub(r"[\W_]+", "_", words.casefold()).strip("_")
