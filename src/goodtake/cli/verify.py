"""The command `goodtake verify`, which checks that a delivery is complete and unchanged."""


import click

from goodtake.cli.console import DATASET_LOCATION, json_option, progress_on_stderr, report

_MOST_LISTED = 20


@click.command()
@click.argument("path", metavar="DST", type=DATASET_LOCATION)
@click.option("--skip-lerobot", is_flag=True, help="Do not load it with lerobot, which is slow to start.")
@click.option("--workspace", hidden=True, expose_value=False)  # Scripts pass it to every command.
@json_option
@click.pass_context
def command(ctx: click.Context, path: str, skip_lerobot: bool, as_json: bool) -> None:
    """Recheck a delivery's checksums and structure, and load it with lerobot where that is installed.
    It needs no workspace, and no network unless DST is a Hub id (ORG/NAME)."""
    from goodtake.datasets.formats.hub_ids import local_path
    from goodtake.delivery.verification import verify

    with progress_on_stderr() as progress:
        checked = verify(local_path(path), progress, with_lerobot=not skip_lerobot)
    manifest, problems = checked.manifest, checked.problems
    episodes, frames = (len(manifest.episodes), manifest.frames) if manifest else (0, 0)
    if problems:
        lines = [f"{path} is damaged. Fetch these again from whoever delivered it:"]
        lines += (f"  {problem}" for problem in problems[:_MOST_LISTED])
        if len(problems) > _MOST_LISTED:
            lines.append(f"  and {len(problems) - _MOST_LISTED} more, which --json lists.")
    else:
        loaded = f", and {checked.loaded_by} loads it" if checked.loaded_by else ""
        totals = f"{episodes:,} episode{'s' * (episodes > 1)}, {frames:,} frames"
        lines = [f"{path} is whole: {totals}. Its checksums match{loaded}."]
    result = {"episodes": episodes, "frames": frames, "problems": problems, "notes": checked.notes}
    report(as_json, {**result, "loaded_by": checked.loaded_by}, "\n".join([*lines, *checked.notes]))
    if problems:
        ctx.exit(1)
