"""Renders a delivery's datasheet twice: as an HTML page, and as a Hugging Face dataset card in Markdown."""

import re
from itertools import groupby
from pathlib import Path

import yaml

from goodtake.base.html import plots
from goodtake.base.html.render import render
from goodtake.datasets.formats.reader import DatasetReader
from goodtake.delivery import datasheet
from goodtake.delivery.datasheet import BarChart, Block, CoverageGrid, Table
from goodtake.delivery.manifest import DeliveryManifest
from goodtake.delivery.order import Split
from goodtake.delivery.previews import previews
from goodtake.delivery.trainers.recipe import Recipe
from goodtake.delivery.training_commands import TrainingCommand
from goodtake.tabletop.coverage import MeasuredCoverage

CARD = "README.md"
PAGE = "datasheet.html"
# The Hub refuses a card whose licence is not on its list.
_HUB_LICENCES = re.compile(r"mit|apache-2\.0|bsd-[23]-clause|cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0|odbl")


def write_datasheets(
    folder: Path, manifest: DeliveryManifest, training_set: DatasetReader, recipe: Recipe | None
) -> None:
    """Write `datasheet.html` and `README.md` into a delivery's folder."""
    sections = datasheet.sections(manifest, recipe)
    page = render(
        __package__,
        "datasheet.html",
        title=datasheet.title(manifest),
        byline=datasheet.byline(manifest),
        notices=list(datasheet.notices(manifest)),
        headline=datasheet.headline(manifest),
        previews=previews(training_set, manifest),
        sections={
            heading: [(kind, list(run)) for kind, run in groupby(blocks, _kind)]
            for heading, blocks in sections.items()
        },
        plots=plots,
        cell=_cell,
    )
    (folder / PAGE).write_text(page, encoding="utf-8")
    (folder / CARD).write_text(_card(manifest, sections), encoding="utf-8")


def _kind(block: Block) -> str:
    """Return the name by which the page's template knows how to show a block."""
    kinds = {
        BarChart: "plot",
        CoverageGrid: "plot",
        Table: "table",
        TrainingCommand: "command",
        str: "text",
        MeasuredCoverage: "map",
    }
    return kinds[type(block)]


def _card(manifest: DeliveryManifest, sections: dict[str, list[Block]]) -> str:
    figures = ", ".join(f"{value} {name}" for name, value in datasheet.headline(manifest).items())
    parts = [
        f"---\n{_front_matter(manifest)}---",
        f"# {_text(datasheet.title(manifest))}",
        f"{_text(datasheet.byline(manifest))} {figures}. [{PAGE}]({PAGE}) has the same with plots.",
        *(f"> **{_text(notice)}**" for notice in datasheet.notices(manifest)),
    ]
    for heading, blocks in sections.items():
        parts += [f"## {heading}", *map(_markdown, blocks)]
    return "\n\n".join(parts) + "\n"


def _front_matter(manifest: DeliveryManifest) -> str:
    licence = (manifest.order.licence or "").strip().lower()
    simulated = ["simulated"] if any(episode.simulated for episode in manifest.episodes) else []
    matter: dict[str, object] = {
        "license": licence if _HUB_LICENCES.fullmatch(licence) else "other",
        "task_categories": ["robotics"],
        "tags": ["goodtake", *simulated],
    }
    if manifest.order.lerobot_version:
        names = {Split.HELD_OUT: "test"}
        files = [
            {"split": names.get(split, split.value), "path": Path(record.path, "data/*/*.parquet").as_posix()}
            for split, record in manifest.splits.items()
        ]
        matter["tags"] = ["LeRobot", "goodtake", *simulated]
        matter["configs"] = [{"config_name": "default", "data_files": files}]
    return yaml.safe_dump(matter, sort_keys=False)


def _markdown(block: Block) -> str:
    match block:
        case TrainingCommand(title, text):
            return f"{title}:\n\n```sh\n{text}\n```"
        case BarChart(title, values):
            return _markdown(Table((title, "episodes"), list(values.items())))
        case CoverageGrid(title, rows, columns, counts):
            return _markdown(Table((title, *columns), [(r, *c) for r, c in zip(rows, counts, strict=True)]))
        case MeasuredCoverage():
            return _markdown(Table(("Mark", "Episodes", "Median offset, cm", "Largest, cm"), block.by_mark()))
        case Table(header, body):
            head, *lines = [
                "| " + " | ".join(_text(_cell(each)) for each in row) + " |" for row in (header, *body)
            ]
            return "\n".join([head, "|" + "---|" * len(header), *lines])
    return _text(block)


def _cell(value: object) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.1f}" if isinstance(value, float) else str(value)


def _text(text: str) -> str:
    """Escape text for Markdown, so that nothing a person typed becomes markup. Underscores inside
    words stay.
    """
    line = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\`*\[\]|~$]|^[#>+-]|(?<!\w)_|_(?!\w)", r"\\\g<0>", line)
