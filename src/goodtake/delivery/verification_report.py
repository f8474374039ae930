"""Runs all that `goodtake verify` does, for the command and for Python: the copy first, then the stack."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from goodtake.base.errors import RefusedError
from goodtake.base.progress import Progress, no_progress
from goodtake.datasets.formats.hub_ids import local_path
from goodtake.delivery.trainer_verification import verify_for
from goodtake.delivery.trainers.stack_check import StackCheck
from goodtake.delivery.trainers.table import STACKS
from goodtake.delivery.verification import Verification, is_delivery, verify


@dataclass(frozen=True)
class VerificationReport:
    """What was found of a copy and, if a stack was named and the copy is whole, of how it fits that stack."""

    copy: Verification
    stack: str | None
    fit: StackCheck | None

    def as_json(self) -> dict[str, Any]:
        manifest, fit = self.copy.manifest, self.fit
        return {
            "episodes": len(manifest.episodes) if manifest else fit.episodes if fit else 0,
            "frames": manifest.frames if manifest else fit.frames if fit else 0,
            "problems": self.copy.problems + (fit.problems if fit else []),
            "notes": self.copy.notes + (fit.notes if fit else []),
            "loaded_by": self.copy.loaded_by,
            **({"for": fit and fit.as_json()} if self.stack else {}),
        }


def verify_location(
    location: Path | str,
    stack: str | None,
    progress: Progress = no_progress,
    *,
    recipe: Path | None,
    write_recipe: Path | None,
    skip_lerobot: bool,
) -> VerificationReport:
    """Verify the delivery at a path or a Hub id. With a `stack`, it may be any dataset."""
    if stack is not None and stack not in STACKS:
        raise RefusedError(f"There is no stack {stack!r}. Choose one of: {', '.join(STACKS)}.")
    if (recipe or write_recipe) and (not stack or (recipe and write_recipe)):
        raise RefusedError("Give --for with either --recipe or --write-recipe.")
    path, with_lerobot = local_path(location), not skip_lerobot and stack in (None, "lerobot")
    is_bare = stack and not is_delivery(path)
    copy = Verification() if is_bare else verify(path, progress, with_lerobot=with_lerobot)
    if not stack or copy.problems:
        return VerificationReport(copy, stack, None)
    fit = verify_for(
        path,
        copy.manifest,
        stack,
        progress,
        recipe_folder=recipe,
        new_recipe_folder=write_recipe,
        with_lerobot=with_lerobot,
    )
    return VerificationReport(copy, stack, fit)
