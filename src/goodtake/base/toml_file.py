"""Reads TOML files into pydantic models, with error messages that name the line at fault."""

import difflib
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from goodtake.base.errors import GoodtakeError
from goodtake.base.text_file import read_text

_MOST_ERRORS = 5


class Section(BaseModel):
    """The base class of a TOML table that a person types.

    Keys may be in any case, with hyphens or spaces for underscores. An unknown key is refused, since it is
    usually a misspelt one.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _spell_keys(cls, content: Any) -> Any:
        if not isinstance(content, dict):
            return content
        spelt: dict[str, Any] = {}
        for key, value in content.items():
            if (name := key_spelling(key)) in spelt:
                raise KeyMistakeError(f"'{key}' is given twice", key)
            if name not in cls.model_fields and cls.model_config.get("extra") == "forbid":
                close = difflib.get_close_matches(name, cls.model_fields, n=1)
                advice = f"Did you mean '{close[0]}'?" if close else f"Known: {', '.join(cls.model_fields)}."
                raise KeyMistakeError(f"'{key}' is not a setting here. {advice}", key)
            spelt[name] = value
        return spelt


class KeyMistakeError(ValueError):
    """Raised by a validator of a whole table, to point at the keys below it where the mistake is."""

    def __init__(self, message: str, *keys: str) -> None:
        super().__init__(message)
        self.keys = keys


def read_toml[M: BaseModel](path: Path, model: type[M], table: str | None = None) -> M:
    """Read a TOML file into a model: the whole file, or just one of its tables, which may be absent."""
    return parse_toml(read_text(path), str(path), model, table)


def parse_toml[M: BaseModel](text: str, origin: str, model: type[M], table: str | None = None) -> M:
    """Parse TOML text as `read_toml` does. `origin` names it in error messages."""
    try:
        content = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise GoodtakeError(_syntax_message(text, origin, error)) from error
    if table is not None:
        content = {key_spelling(key): value for key, value in content.items()}.get(table, {})
    try:
        return model.model_validate(content)
    except ValidationError as error:
        above = () if table is None else (table,)
        lines = [_describe(text, origin, above, detail) for detail in error.errors()[:_MOST_ERRORS]]
        raise GoodtakeError("\n".join(dict.fromkeys(lines))) from error


def key_spelling(key: str) -> str:
    """Return a key as the models spell it: in lower case, with underscores for hyphens and spaces."""
    return re.sub(r"[-\s]+", "_", str(key).strip().lower())


def _syntax_message(text: str, origin: str, error: Exception) -> str:
    lines = text.splitlines() or [""]
    found = re.search(r"at line (\d+)", str(error))
    number = min(int(found[1]), len(lines)) if found else len(lines)
    line = lines[number - 1].strip()[:100]
    advice = "Text goes in straight double quotes, lists in [brackets], and numbers have a decimal point."
    if re.search("[\u201c\u201d\u2018\u2019]", line):
        advice = 'It has curly quotes, as word processors write them: use straight ones (").'
    elif re.search(r"=\s*(true|false|yes|no|on|off)\s*(#|$)", line, re.IGNORECASE) and "value" in str(error):
        advice = "Write true or false, in lower case and without quotes."
    cause = re.sub(r" \(at .*", "", str(error))
    return f"{origin}, line {number}: not valid TOML ({cause}): {line}\n{advice}"


def _describe(text: str, origin: str, above: Sequence[str], detail: ErrorDetails) -> str:
    keys = [*above, *detail["loc"]]
    cause = detail.get("ctx", {}).get("error")
    name = ".".join(key for key in keys if isinstance(key, str) and "[" not in key)
    if detail["type"] == "missing":
        message = f"'{name}' is missing. Add it."
    elif detail["type"] in ("too_short", "string_too_short") and not detail["input"]:
        message = f"{name} is empty. Fill it in."
    elif isinstance(cause, KeyMistakeError):
        keys, message = [*keys, *cause.keys], str(cause)
    elif cause is not None:
        message = f"{name}: {cause}" if name else str(cause)
    else:
        message = f"{name}: {detail['msg'].removeprefix('Input ')}, not {str(detail['input'])[:60]!r}"
    number = _line_of(text, keys)
    message = message if message[-1] in ".?" else f"{message}."
    return f"{origin}, line {number}: {message}" if number else f"{origin}: {message}"


def _line_of(text: str, keys: Sequence[str | int]) -> int | None:
    """Find the line of the innermost of these nested keys that the file has. tomllib keeps no positions."""
    lines = [line.split("=")[0] if "{" not in line else line for line in text.splitlines()]
    names = [
        {key_spelling(name) for name in re.split(r"""[][.{},="']""", line.split("#")[0])} for line in lines
    ]
    found, matches = None, list[int]()
    for key in keys:
        if isinstance(key, str):
            matches = [at for at in range(found or 0, len(lines)) if key_spelling(key) in names[at]]
            found = matches[0] if matches else found
        elif len(headers := [at for at in matches if re.match(r"\s*\[\[.*", lines[at])]) > key:
            found = headers[key]
    return None if found is None else found + 1
