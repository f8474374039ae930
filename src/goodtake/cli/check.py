"""`goodtake check`: runs the heuristic checks and the quality classifier on any dataset, and reports."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from goodtake.base.errors import GoodtakeError
from goodtake.base.plurals import counted
from goodtake.base.workers.forking import forked_workers
from goodtake.cli.console import (
    DATASET_LOCATION,
    json_option,
    printable,
    progress_on_stderr,
    ray_option,
    report,
    topics_option,
)
from goodtake.qa.findings import Finding, Verdict

if TYPE_CHECKING:
    from goodtake.datasets.checking import CheckReport

_MOST_EPISODES = 30
_MOST_FINDINGS = 4
_MOST_CHECKS_NAMED = 11
"""The terminal lists at most this many episodes, findings of one episode, and checks that did not run."""
_COLOURS = {Verdict.PASS: "green", Verdict.FLAG: "yellow", Verdict.REJECT: "red"}
_WORDS = {Verdict.PASS: "note", Verdict.FLAG: "flag", Verdict.REJECT: "reject"}


@click.command()
@click.argument("path", type=DATASET_LOCATION)
@click.option(
    "--html", type=click.Path(path_type=Path, dir_okay=False), help="Also write the report as this HTML file."
)
@click.option(
    "--config", type=click.Path(path_type=Path), help="A TOML file with [checks], [joints] or [outcome]."
)
@click.option(
    "--fps", type=click.FloatRange(0, min_open=True), help="The frame rate, for a format that stores none."
)
@click.option("--vision", is_flag=True, help="Estimate the outcomes with a pretrained model too.")
@click.option(
    "--backbone", metavar="NAME|FOLDER", help="As --vision, with this timm model in place of ResNet-18."
)
@topics_option
@ray_option
@json_option
@click.pass_context
def command(
    ctx: click.Context,
    path: str,
    html: Path | None,
    config: Path | None,
    fps: float | None,
    vision: bool,
    backbone: str | None,
    topics: Path | None,
    ray: str | None,
    as_json: bool,
) -> None:
    """Run gates 1 and 2 on any dataset, given by its path or its Hub id (ORG/NAME).

    It is only read. Exits with 1 if anything is rejected.
    """
    ctx.with_resource(forked_workers())
    from goodtake.datasets.checking import check_dataset
    from goodtake.datasets.formats.registry import open_dataset

    if html and not html.parent.is_dir():
        raise GoodtakeError(f"{html} cannot be written: there is no folder {html.parent}. Create it first.")
    dataset = open_dataset(
        Path(path).absolute() if ray and Path(path).exists() else path, fps=fps, topics=topics
    )
    with progress_on_stderr() as progress:
        checked = check_dataset(dataset, config, progress, ray, backbone or vision)
        if html:
            from goodtake.qa.report.page import write_report

            write_report(
                html,
                dataset,
                checked.episodes,
                checked.dataset_findings,
                progress,
                checked.joints,
                checked.corrections,
                checked.variety,
            )
    lines = [
        *_joint_lines(checked),
        *_variety_lines(checked),
        *_dataset_lines(checked),
        *_episode_lines(checked),
        *_not_run_lines(checked),
        *_outcome_lines(checked),
        _totals_line(checked),
    ]
    report(as_json, checked.as_json(), "\n".join([*lines, f"Report: {html}"] if html else lines), styled=True)
    ctx.exit(1 if checked.has_rejects else 0)


def _finding_line(finding: Finding) -> str:
    word = click.style(f"{_WORDS[finding.verdict]:6}", fg=_COLOURS[finding.verdict])
    return f"  {word} {finding.check}: {printable(finding.message)}"


def _joint_lines(checked: "CheckReport") -> Iterator[str]:
    if checked.joints:
        yield click.style("The joints", bold=True) + "  (a [joints] table in --config corrects this reading)"
        yield from (f"  {subject:9}{printable(text)}" for subject, text in checked.joints.lines())
        yield ""


def _variety_lines(checked: "CheckReport") -> Iterator[str]:
    if checked.variety:
        yield click.style("Variety", bold=True)
        yield from (printable(f"  {subject}: {text}") for subject, text in checked.variety.lines())
        yield ""


def _dataset_lines(checked: "CheckReport") -> Iterator[str]:
    if checked.dataset_findings:
        yield click.style("The dataset", bold=True)
        yield from map(_finding_line, checked.dataset_findings)
        yield ""


def _episode_lines(checked: "CheckReport") -> Iterator[str]:
    faulty = [episode for episode in checked.episodes if episode.verdict is not Verdict.PASS]
    faulty.sort(key=lambda episode: (episode.verdict is not Verdict.REJECT, episode.score))
    for episode in faulty[:_MOST_EPISODES]:
        yield click.style(f"Episode {episode.index}", bold=True) + f"  score {episode.score:.2f}"
        faults = [finding for finding in episode.findings if finding.verdict is not Verdict.PASS]
        yield from map(_finding_line, faults[:_MOST_FINDINGS])
        if len(faults) > _MOST_FINDINGS:
            yield f"         and {len(faults) - _MOST_FINDINGS} more"
    if len(faulty) > _MOST_EPISODES:
        yield f"And {counted(len(faulty) - _MOST_EPISODES, 'more episode')}: --html or --json shows them all."
    if faulty:
        yield ""


def _not_run_lines(checked: "CheckReport") -> Iterator[str]:
    by_reason: dict[str, Counter[str]] = defaultdict(Counter)
    for episode in checked.episodes:
        for check, why in episode.not_run.items():
            by_reason[why][check] += 1
    if by_reason:
        yield click.style("Not run", bold=True)
        for why, checks in by_reason.items():
            count = max(checks.values())
            some = f" (in {count} of {len(checked.episodes)})" if count < len(checked.episodes) else ""
            names = ", ".join(checks) if len(checks) <= _MOST_CHECKS_NAMED else f"{len(checks)} checks"
            yield f"  {names}: {printable(why)}{some}"
        yield ""


def _outcome_lines(checked: "CheckReport") -> Iterator[str]:
    from goodtake.qa.outcome.estimate import outcomes_sentence

    unmarked = (episode.estimate for episode in checked.episodes if episode.outcome_source != "dataset")
    if sentence := outcomes_sentence(unmarked):
        yield sentence


def _totals_line(checked: "CheckReport") -> str:
    counts = Counter(episode.verdict for episode in checked.episodes)
    trims = sum(any(each.check == "idle_ends" for each in episode.findings) for episode in checked.episodes)
    problems = sum(finding.verdict is not Verdict.PASS for finding in checked.dataset_findings)
    text = (
        f"{counted(counts.total(), 'episode')}: {counts[Verdict.PASS]} passed, "
        f"{counts[Verdict.FLAG]} flagged, {counts[Verdict.REJECT]} rejected."
    )
    if failures := sum(episode.stored_outcome == "failure" for episode in checked.episodes):
        text += f" The dataset itself marks {failures} as failed."
    text += f" {trims} could be trimmed, being idle at the start or the end." if trims else ""
    return text + (
        f" The dataset as a whole has {problems} problem{'s' * (problems > 1)}." if problems else ""
    )
