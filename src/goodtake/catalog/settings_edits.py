"""Changes a workspace's settings file, and keeps its comments and the way in which its keys are spelt."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import tomlkit

from goodtake.base.atomic_writes import write_atomically
from goodtake.base.text_file import read_text
from goodtake.base.toml_file import key_spelling
from goodtake.catalog.settings import SETTINGS


def update_settings(workspace_root: Path, table: str, values: Mapping[str, object]) -> None:
    """Set some keys of one table, which is added if the file lacks it."""
    document = tomlkit.parse(read_text(workspace_root / SETTINGS))
    section = document.setdefault(_as_spelt(table, document), tomlkit.table())
    for key, value in values.items():
        section[_as_spelt(key, section)] = value
    write_atomically(workspace_root / SETTINGS, tomlkit.dumps(document))


def without_tables(settings: str, tables: Collection[str]) -> str:
    """Return the text of a settings file with these tables left out."""
    document = tomlkit.parse(settings)
    for key in [key for key in document if key_spelling(key) in tables]:
        del document[key]
    return tomlkit.dumps(document)


def _as_spelt(name: str, keys: Iterable[str]) -> str:
    return next((key for key in keys if key_spelling(key) == name), name)
