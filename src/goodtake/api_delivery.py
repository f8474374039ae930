"""The public Python function that verifies a delivery. It needs no workspace."""

import json
from pathlib import Path
from typing import Any

from goodtake.delivery.verification_report import verify_location


def verify(
    path: Path | str,
    stack: str | None = None,
    *,
    recipe: Path | str | None = None,
    write_recipe: Path | str | None = None,
    skip_lerobot: bool = False,
) -> dict[str, Any]:
    """Verify a delivery, and return what `goodtake verify --json` prints. Any faults are under `problems`.

    `stack` is the value of `--for`. With it, `path` may be any dataset.
    """
    report = verify_location(
        path,
        stack,
        recipe=Path(recipe) if recipe else None,
        write_recipe=Path(write_recipe) if write_recipe else None,
        skip_lerobot=skip_lerobot,
    )
    plain: dict[str, Any] = json.loads(json.dumps(report.as_json(), default=str))
    return plain
