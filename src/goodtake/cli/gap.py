"""The commands `goodtake eval twin`, `gap` and `fit`, which compare a real rig with the simulator."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from goodtake.cli.console import json_option, progress_on_stderr, report, table, workspace_option

if TYPE_CHECKING:
    from goodtake.evaluate.gap.summary import GapSummary


@click.command()
@click.argument("name")
@workspace_option
@json_option
def twin(name: str, workspace_path: Path, as_json: bool) -> None:
    """Repeat an evaluation's trials in the simulator, from the same starts."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.evaluate.evaluations import evaluation_status
    from goodtake.evaluate.gap.twins import run_twin

    with Workspace(workspace_path) as workspace:
        with progress_on_stderr() as progress:
            made = run_twin(workspace, name, progress)
        rate = evaluation_status(workspace, made.name).results.overall
    text = f"In simulation, as '{made.name}': {rate}\nNext: `goodtake eval gap`."
    report(as_json, {"twin": made.name, **rate.as_json()}, text)


@click.command()
@click.argument("name")
@click.option(
    "--html", type=click.Path(path_type=Path, dir_okay=False), help="Write the report, with videos."
)
@click.option(
    "--features",
    default="colour-and-edges",
    show_default=True,
    metavar="NAME",
    help="What the pictures are compared by: colour-and-edges or, with the vision extra, a timm network. "
    "inception_v3.tf_in1k gives FID.",
)
@workspace_option
@json_option
@click.pass_context
def gap(
    ctx: click.Context, name: str, html: Path | None, features: str, workspace_path: Path, as_json: bool
) -> None:
    """Compare an evaluation with its twin, and say why each trial failed.

    Exits with 1 if their success rates are more than 20 points apart.
    """
    from goodtake.catalog.workspace import Workspace
    from goodtake.evaluate.gap.measuring import measure_gap, write_report
    from goodtake.evaluate.gap.summary import NOTICE_POINTS

    if html and not html.parent.is_dir():
        raise click.BadParameter(f"there is no folder {html.parent}.", param_hint="--html")
    with Workspace(workspace_path) as workspace, progress_on_stderr() as progress:
        measured = measure_gap(workspace, name, features, progress)
        if html:
            write_report(workspace, measured, html, progress)
    report(as_json, measured.as_json(), "\n".join([*_lines(measured), *([f"Wrote {html}."] if html else [])]))
    if abs(measured.points) > NOTICE_POINTS:
        ctx.exit(1)


def _lines(measured: "GapSummary") -> list[str]:
    from goodtake.evaluate.gap.causes import REMEDIES

    at_s = measured.divergence_s
    rows = [
        ("In simulation", measured.rates[1]),
        (
            "Joint RMSE",
            f"{measured.joint_rmse_deg:.1f}° from the twin, {measured.replay_rmse_deg:.1f}° from a replay",
        ),
        ("Divergence", "none" if at_s is None else f"at {at_s:.1f} s (median)"),
    ]
    for name, camera in measured.visual.cameras.items():
        frechet = (
            f"FID {camera.frechet:.1f} ({camera.rating})"
            if camera.rating
            else f"Fréchet distance {camera.frechet:.1f}"
        )
        rows.append((f"Camera {name}", f"{frechet}, embedding distance {camera.embedding_distance:.4f}"))
    causes = [
        f"{cause}, {count} of {len(measured.attributions)} failures. {REMEDIES[cause]}"
        for cause, count in measured.ranked
    ]
    return [
        table(("On the rig", str(measured.rates[0])), rows),
        *(f"{rank}. {said}" for rank, said in enumerate(causes, 1)),
        *measured.notices,
        *measured.visual.warnings,
    ]


@click.command()
@click.argument("recordings", nargs=-1, required=True)
@click.option("--save", is_flag=True, help="Make the rig sim of this workspace use the fit.")
@workspace_option
@json_option
def fit(recordings: tuple[str, ...], save: bool, workspace_path: Path, as_json: bool) -> None:
    """Replay recorded commands in the simulator, and fit its actuators' delay and damping.

    RECORDINGS are episodes' ids, or an evaluation's name.
    """
    from goodtake.catalog.workspace import Workspace
    from goodtake.evaluate.gap.workspace_fit import fit_simulator

    with Workspace(workspace_path) as workspace, progress_on_stderr() as progress:
        found = fit_simulator(workspace, recordings, save=save, progress=progress)
    lines = [
        f"Replayed in the simulator, the joints are {found.rmse_before_deg:.2f}° off (RMSE).",
        f"With a delay of {found.command_delay_s * 1000:.0f} ms and {found.damping_scale:g} times the "
        f"model's damping, they are {found.rmse_after_deg:.2f}° off.",
        *found.warnings,
        "The rig sim now uses these." if save else "Add --save to make the rig sim use these.",
    ]
    report(as_json, {**asdict(found), "saved": save, "warnings": found.warnings}, "\n".join(lines))


commands = (twin, gap, fit)
