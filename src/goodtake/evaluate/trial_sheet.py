"""Reads trials from a CSV file that a person or another program wrote, and writes them to one."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from goodtake.base.atomic_writes import write_atomically
from goodtake.base.csv_file import FORMULA_STARTS, CsvRow, as_spreadsheet_text, read_csv
from goodtake.base.errors import GoodtakeError
from goodtake.catalog.trials import Trial

_COLUMNS = {
    "success": ("succeeded", "successful", "is success", "result", "outcome", "passed"),
    "trial": (
        "trial id",
        "trial number",
        "trial no",
        "id",
        "no",
        "number",
        "run",
        "episode",
        "attempt",
        "index",
    ),
    "start": (),
    "batch": (),
    "policy": ("model", "checkpoint"),
    "condition": (),
    "failure": ("failure kind", "failure mode", "failure type", "failure reason"),
    "excluded": ("exclude", "exclusion", "exclusion reason"),
    "warm_up": ("warmup",),
    "note": ("notes", "comment", "comments", "remarks"),
    "operator": (),
}
"""The columns that are understood, each with the other headings that are accepted for it."""
_NOT_AXES = re.compile(r"date|day|time(stamp)?|(duration|time|seconds)(_\w+)?|episode_id")
"""Headings of further columns that do not describe the scene."""
_YES = (
    "1",
    "yes",
    "y",
    "true",
    "t",
    "success",
    "succeeded",
    "successful",
    "pass",
    "passed",
    "ok",
    "✓",
    "✔",
    "✅",
)
_NO = ("0", "no", "n", "false", "f", "failure", "fail", "failed", "unsuccessful", "✗", "✘", "❌")
# Spreadsheets save their truth values in their user's language.
_TRUTHS = {
    **dict.fromkeys(
        (*_YES, "wahr", "vrai", "verdadero", "vero", "verdadeiro", "waar", "ja", "oui", "sí", "si"), True
    ),
    **dict.fromkeys((*_NO, "falsch", "faux", "falso", "onwaar", "nein", "non", "nee"), False),
}
_SUMMARY = re.compile(r"(grand |sub)?totals?|sum|mean|average|success rate", re.IGNORECASE)
"""Words that label a row of totals. A trial's note or scene may hold one too."""
_FIGURE = re.compile(r"=.+|\d[\d\s.,/%()]*(of \d+)?")
"""What a row of totals has under `success`: a count, a share or a formula."""
_BATCH, _START = re.compile(r"[1-9][0-9]{0,5}"), re.compile(r"[0-9]{1,9}")
_FREE_TEXT = {"note", "failure", "excluded"}


def read_trials(path: Path) -> list[Trial]:
    """Read a CSV file's trials. Only `success` is needed, and unknown columns are axes of the scene."""
    rows = read_csv(path, _COLUMNS, required=["success"])
    _require_headings(path, rows)
    rows = _without_totals(rows)
    spellings: dict[tuple[str, str], str] = {}

    def text(row: CsvRow, column: str) -> str:
        """A value is the same value in any case, and with or without a full stop."""
        typed = row.cells.get(column, "")
        typed = " ".join((typed[1:] if typed[1:2] in FORMULA_STARTS and typed[0] == "'" else typed).split())
        key = unicodedata.normalize("NFKC", typed).casefold().removesuffix(".")
        return spellings.setdefault((column, key), typed)

    trials = []
    for number, row in enumerate(rows, 1):
        excluded = row.text("excluded") and text(row, "excluded")
        if excluded and (is_excluded := _TRUTHS.get(excluded.casefold())) is not None:
            excluded = text(row, "note") or "no reason given" if is_excluded else None
        batch, start = row.cells.get("batch", ""), row.cells.get("start", "")
        success = _truth(row, "success")
        axes = [column for column in row.cells if column not in _COLUMNS and not _NOT_AXES.fullmatch(column)]
        trials.append(
            Trial(
                number,
                batch=0 if _truth(row, "warm_up") else int(batch) if _BATCH.fullmatch(batch) else 1,
                start=int(start) if _START.fullmatch(start) else number,
                policy=text(row, "policy"),
                condition=text(row, "condition"),
                cell={axis: value for axis in axes if (value := text(row, axis))},
                success=success,
                failure=text(row, "failure") if success is False and row.text("failure") else None,
                excluded=excluded,
                note=row.cells.get("note", ""),
                operator=row.text("operator"),
            )
        )
    if not any(trial.counts for trial in trials):
        raise GoodtakeError(
            f"{path} has no trial that counts. Fill its success column with 1 or 0, yes or no."
        )
    return trials


def write_trials(path: Path, trials: Sequence[Trial]) -> None:
    """Write trials to a CSV file that `read_trials` and a spreadsheet can read."""
    axes = [
        axis
        for axis in dict.fromkeys(axis for trial in trials for axis in trial.cell)
        if axis not in _COLUMNS
    ]
    content = io.StringIO()
    writer = csv.writer(content)
    last = ("success", "failure", "excluded", "note", "operator", "episode_id")
    writer.writerow(
        map(_as_text, ("trial", "warm_up", "batch", "start", "policy", "condition", *axes, *last))
    )
    for trial in trials:
        scene = (trial.policy, trial.condition, *(trial.cell.get(axis) for axis in axes))
        outcome = (trial.failure, trial.excluded, trial.note, trial.operator, trial.episode_id)
        success = "" if trial.success is None else int(trial.success)
        place = (trial.number, int(trial.batch == 0), trial.batch, trial.start)
        writer.writerow([*place, *map(_as_text, scene), success, *map(_as_text, outcome)])
    write_atomically(path, "\ufeff" + content.getvalue())


def _require_headings(path: Path, rows: Sequence[CsvRow]) -> None:
    """Refuse a sheet in which a trial was taken for the headings, because its result is the word `success`.

    Such a sheet gives its results in words, and has a heading that is a number or one of its column's values.
    """
    if not any(row.cells.get("success", "").casefold().startswith(("succe", "pass", "fail")) for row in rows):
        return
    for row in rows:
        for column, value in row.cells.items():
            if column not in _COLUMNS and (column.isdecimal() or column == value.casefold()):
                raise GoodtakeError(
                    f"{path}: the row with '{column}' above line {rows[0].line} looks like a trial, and not "
                    "like headings. Put headings at the top, with `result` over the results, and none that "
                    "is a number or a value of its column."
                )


def _without_totals(rows: Sequence[CsvRow]) -> list[CsvRow]:
    """Leave out the rows of totals, and refuse a row that could be either totals or a trial."""
    is_numbered = sum(bool(row.text("trial")) for row in rows) > len(rows) / 2
    uses = Counter(cell for row in rows for cell in row.cells.items())
    trials: list[CsvRow] = []
    for row in reversed(rows):
        labels = {column: text for column, text in row.cells.items() if _SUMMARY.fullmatch(text.rstrip(":"))}
        if "trial" in labels:
            continue
        if labels and not row.text("trial"):
            success = row.cells.get("success", "")
            is_figure = "success" in labels or (_FIGURE.fullmatch(success) and _plain(success) not in _TRUTHS)
            # A value that other trials have too, such as `average` lighting, describes the scene.
            is_label = any(cell[0] not in _FREE_TEXT and uses[cell] == 1 for cell in labels.items())
            is_bare = all(
                column in labels or not text or _FIGURE.fullmatch(text) for column, text in row.cells.items()
            )
            if is_figure and not trials and (is_label or is_bare):
                continue
            if is_numbered or (is_label and not trials):
                raise row.mistake(
                    f"the row with '{next(iter(labels.values()))}' could be a trial or a row of totals. "
                    "Delete it, or give it a number in a column `trial`."
                )
        trials.append(row)
    return trials[::-1]


def _truth(row: CsvRow, column: str) -> bool | None:
    if (typed := row.text(column)) is None:
        return None
    if (plain := _plain(typed)) not in _TRUTHS:
        raise row.mistake(f"{column} is '{typed}'. Write 1 or 0, yes or no, or leave it empty.")
    return _TRUTHS[plain]


def _plain(typed: str) -> str:
    """Spell a truth value as `_TRUTHS` does, without what spreadsheets and emoji keyboards add to it."""
    return re.sub(r"^([01])[.,]0+$", r"\1", typed.casefold().lstrip("'").rstrip("\ufe0f"))


def _as_text(value: str | None) -> str:
    return as_spreadsheet_text((value or "").strip())
