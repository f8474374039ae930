"""The command `goodtake verify`, which checks that a delivery is whole, and that it fits a training stack."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from goodtake.base.plurals import counted
from goodtake.cli.console import DATASET_LOCATION, json_option, progress_on_stderr, report
from goodtake.delivery.trainers.table import STACKS

if TYPE_CHECKING:
    from goodtake.delivery.trainers.stack_check import StackCheck
    from goodtake.delivery.verification import Verification

_MOST_LISTED = 20
_FOLDER = click.Path(path_type=Path)


@click.command()
@click.argument("location", metavar="DELIVERY", type=DATASET_LOCATION)
@click.option(
    "--for",
    "stack",
    type=click.Choice(list(STACKS), case_sensitive=False),
    help="Also send the actions through this training stack's slicing, deltas and normalising and back. "
    "DELIVERY may then be any dataset.",
)
@click.option("--recipe", metavar="FOLDER", type=_FOLDER, help="With --for: use the recipe in this folder.")
@click.option(
    "--write-recipe",
    metavar="FOLDER",
    type=_FOLDER,
    help="With --for: generate every stack's files into this new folder, and use those.",
)
@click.option("--skip-lerobot", is_flag=True, help="Do not load it with lerobot, which is slow to start.")
@click.option("--workspace", hidden=True, expose_value=False)  # Scripts pass it to every command.
@json_option
@click.pass_context
def command(
    ctx: click.Context,
    location: str,
    stack: str | None,
    recipe: Path | None,
    write_recipe: Path | None,
    skip_lerobot: bool,
    as_json: bool,
) -> None:
    """Recheck a delivery's checksums and structure, and load it with lerobot where that is installed.
    It needs no workspace, and no network unless DELIVERY is a Hub id (ORG/NAME)."""
    from goodtake.delivery.verification_report import verify_location

    with progress_on_stderr() as progress:
        found = verify_location(
            location, stack, progress, recipe=recipe, write_recipe=write_recipe, skip_lerobot=skip_lerobot
        )
    checked, fit, result = found.copy, found.fit, found.as_json()
    lines = [
        *_on_the_copy(location, checked),
        *(_on_the_stack(location, fit) if fit else ()),
        *result["notes"],
    ]
    report(as_json, result, "\n".join(lines))
    if result["problems"]:
        ctx.exit(1)


def _on_the_copy(path: str, checked: "Verification") -> list[str]:
    if problems := checked.problems:
        lines = [f"{path} is damaged. Fetch these again from whoever delivered it:"]
        lines += (f"  {problem}" for problem in problems[:_MOST_LISTED])
        if len(problems) > _MOST_LISTED:
            lines.append(f"  and {len(problems) - _MOST_LISTED} more, which --json lists.")
        return lines
    if checked.manifest is None:
        return []
    episodes, frames = len(checked.manifest.episodes), checked.manifest.frames
    loaded = f", and {checked.loaded_by} loads it" if checked.loaded_by else ""
    totals = f"{counted(episodes, 'episode')}, {frames:,} frames"
    return [f"{path} is whole: {totals}. Its checksums match{loaded}."]


def _on_the_stack(path: str, fit: "StackCheck") -> list[str]:
    title = fit.stack.title
    setting = f"with the recipe in {fit.recipe_folder}" if fit.recipe_folder else f"with {fit.stack.defaults}"
    if fit.problems:
        lines = [f"{path} does not fit {title}, {setting}:", *(f"  {problem}" for problem in fit.problems)]
        if fit.trips and not fit.recipe_folder:
            lines.append("It has no recipe. Add --write-recipe FOLDER to generate one, and train with that.")
    else:
        lines = [
            f"{path} fits {title}, {setting}.",
            f"  In {fit.frames:,} rows, nothing is dropped, clipped or blown up, and no camera is unmapped.",
            *(f"  {trip.policy}: actions come back within {trip.largest_error:.1g}." for trip in fit.trips),
        ]
    if fit.own_code:
        return [
            *lines,
            f"The stack's own code ran: {fit.own_code}. Slicing and clipping are goodtake's model.",
        ]
    return [*lines, f"This was goodtake's model of {title}. Its own code did not run."]
