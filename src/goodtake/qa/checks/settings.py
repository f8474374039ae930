"""Reads the `[checks]` table of a settings file: which checks run, with what limits, and which plugins add
more.
"""

import runpy
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, create_model

from goodtake.base.error_messages import describe_error
from goodtake.base.errors import GoodtakeError
from goodtake.base.toml_file import Section, read_toml
from goodtake.qa.checks.check import JOINTS, Check
from goodtake.qa.checks.registry import all_checks
from goodtake.qa.joint_settings import read_corrections

_TABLE = "checks"
CORRECTIONS_LIMIT = "joint_corrections"
"""Where `[joints]` corrects the reading, each check of the joints has its hash among the limits under this
name. A verdict records the limits, so it goes out of date when the corrections change."""

type _Defaults = tuple[str, tuple[tuple[str, float], ...]]
"""A check's name, and the name and default of each of its limits."""


class _SettingsFile(Section):
    model_config = ConfigDict(extra="ignore")

    checks: Any = None
    joints: Any = None
    outcome: Any = None


class _Plugins(Section):
    model_config = ConfigDict(extra="ignore")

    plugins: list[Path] = Field(default_factory=list)


def read_checks(path: Path, *, table_required: bool = False, campaign: str | None = None) -> list[Check[Any]]:
    """Return all checks, with the limits and switches that a settings file gives them.

    The file's plugins are run, so it must be as trusted as any script.
    """
    if table_required and not read_toml(path, _SettingsFile).model_fields_set:
        raise GoodtakeError(
            f"{path} has no [{_TABLE}] table and no [joints] or [outcome] table, so it would change "
            "nothing. Add one."
        )
    for plugin in read_toml(path, _Plugins, _TABLE).plugins:
        _run_plugin(path.parent / plugin.expanduser(), path)
    checks = all_checks()
    settings = read_toml(path, _model_of(Section, tuple(map(_defaults, checks))), _TABLE)
    corrected, configured = read_corrections(path, campaign).version, []
    for check in checks:
        limits = getattr(settings, check.name).model_dump()
        if corrected and any(JOINTS in each.depends_on for each in check.with_dependencies()):
            limits[CORRECTIONS_LIMIT] = float(int(corrected, 16))
        configured.append(replace(check, enabled=limits.pop("enabled"), limits=limits))
    return configured


def read_one_check[M](path: Path, check: Check[M]) -> Check[M]:
    """Return one built-in check with its limits and switch from a settings file, and run no plugin."""
    model = _model_of(_Plugins, (_defaults(check),))
    limits = getattr(read_toml(path, model, _TABLE), check.name).model_dump()
    return replace(check, enabled=limits.pop("enabled"), limits=limits)


def _defaults(check: Check[Any]) -> _Defaults:
    return check.name, tuple(check.limits.items())


@cache
def _model_of(base: type[Section], checks: tuple[_Defaults, ...]) -> type[Section]:
    """Return the pydantic model of the `[checks]` table. It is cached, since making it is slow."""
    tables: dict[str, Any] = {name: _table(name, dict(limits)) for name, limits in checks}
    return create_model("Checks", __base__=base, plugins=(Any, None), **tables)


def _table(check_name: str, defaults: Mapping[str, float]) -> tuple[Any, Section]:
    """Return the pydantic field for one check's table, in which `tremor = false` means `enabled = false`."""
    limits: dict[str, Any] = {name: (float, Field(default, ge=0)) for name, default in defaults.items()}
    model = create_model(check_name, __base__=Section, enabled=(bool, True), **limits)
    expand = BeforeValidator(lambda given: given if isinstance(given, dict) else {"enabled": given})
    return Annotated[model, expand], model()


def _run_plugin(plugin: Path, settings: Path) -> None:
    if not plugin.is_file():
        raise GoodtakeError(f"{settings} names the plugin {plugin}, which is not a file. Check the path.")
    try:
        runpy.run_path(str(plugin))
    except Exception as error:
        raise GoodtakeError(
            f"The plugin {plugin} does not run: {describe_error(error)}. "
            f"Mend it, or take it out of {settings}."
        ) from error
