"""Composes the text, tables and charts of a delivery's datasheet from its manifest.

`datasheet_pages.py` lays them out as HTML and as Markdown.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from goodtake.datasets.extras.table import EXTRAS, Extra
from goodtake.delivery import datasheet_training
from goodtake.delivery.capture_times import CAPTURE_TIMES
from goodtake.delivery.label_sources import SOURCE_HEADINGS
from goodtake.delivery.manifest import CHECKSUMS, MANIFEST, DeliveryManifest, EpisodeRecord
from goodtake.delivery.order import Split
from goodtake.delivery.trainers.recipe import Recipe
from goodtake.delivery.trainers.table import STACKS
from goodtake.delivery.training_commands import TrainingCommand
from goodtake.delivery.value_table import VALUE_HEADINGS, frame_sentences, value_rows
from goodtake.episodes.episode import TaskOutcome
from goodtake.episodes.leader_names import JOG_LEADERS, driven_by
from goodtake.review.confidence_bound import CONFIDENCE
from goodtake.tabletop.coverage import MeasuredCoverage
from goodtake.tabletop.peer_scenes import POSITION

_MOST_VALUES = 24
_PURPOSES = {
    Split.TRAIN: "Training",
    Split.VALIDATION: "Validation loss: further episodes of the same task",
    Split.HELD_OUT: "Evaluation only: scenes that training never sees",
    Split.FAILED: "Failed takes, for a success detector or a value function. Not for imitation",
}
_HOURS_FROM_MINUTES = 120
"""A delivery of this many minutes or more states its length in hours."""


@dataclass(frozen=True)
class Table:
    """A table in the datasheet."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class BarChart:
    """A bar chart of episode counts in the datasheet."""

    title: str
    values: dict[str, int]


@dataclass(frozen=True)
class CoverageGrid:
    """A heat map of episode counts over two axes of the scene grid."""

    title: str
    rows: list[str]
    columns: list[str]
    counts: list[list[int]]


type Block = str | Table | BarChart | CoverageGrid | MeasuredCoverage | TrainingCommand


def title(manifest: DeliveryManifest) -> str:
    """Return the datasheet's title, which names the campaigns and the delivery's number."""
    kind = "top-up" if manifest.order.top_up else "delivery"
    simulated = "simulated " if all(episode.simulated for episode in manifest.episodes) else ""
    names = " + ".join(campaign.name for campaign in manifest.campaigns)
    return f"{names}: {simulated}{kind} {manifest.version}"


def byline(manifest: DeliveryManifest) -> str:
    """Return the line that says for whom, when and in which format the delivery was made."""
    customer = f"Customer: {manifest.customer}. " if manifest.customer else ""
    made = f"Exported on {manifest.created_at:%Y-%m-%d} by goodtake {manifest.goodtake_version}"
    return f"{customer}{made}, as {manifest.order.format}."


def headline(manifest: DeliveryManifest) -> dict[str, str]:
    """Return the totals at the top of the datasheet, by their labels."""
    minutes = manifest.frames / manifest.contents.fps / 60
    cells = {tuple(sorted(episode.cell.items())) for episode in manifest.episodes if episode.cell}
    return {
        "episodes": f"{len(manifest.episodes):,}",
        "frames": f"{manifest.frames:,}",
        **(
            {"minutes": f"{minutes:.1f}"}
            if minutes < _HOURS_FROM_MINUTES
            else {"hours": f"{minutes / 60:,.1f}"}
        ),
        **({"cells": f"{len(cells):,}"} if cells else {}),
        "reviewed": f"{sum(episode.review is not None for episode in manifest.episodes):,}",
    }


def notices(manifest: DeliveryManifest) -> Iterator[str]:
    """Yield the warnings that a customer must not miss, such as simulated data or withdrawn episodes."""
    train = [episode for episode in manifest.episodes if episode.split is Split.TRAIN]
    simulated = sum(episode.simulated for episode in train)
    if simulated == len(train):
        yield "Simulated: every episode comes from a simulator, and none from a physical robot."
    elif simulated:
        real = len(train) - simulated
        yield (
            f"Partly simulated: training holds {real} real and {simulated} simulated episodes "
            f"(1:{simulated / real:.2g}). {MANIFEST} marks each."
        )
    if jogged := Counter(episode.leader for episode in manifest.episodes if episode.leader in JOG_LEADERS):
        counts = ", ".join(f"{count:,} {driven_by(leader)}" for leader, count in jogged.most_common())
        yield (
            f"Driven without leader arms, among {len(manifest.episodes):,} episodes: {counts}. Their pace "
            f"and paths differ from those of leader arms. {MANIFEST} gives each one's leader."
        )
    if failed := sum(episode.outcome is TaskOutcome.FAILURE for episode in _demonstrations(manifest)):
        yield (
            f"Their source or a later label marks {failed} of the episodes as failed. "
            f"{MANIFEST} gives each one's outcome."
        )
    if proposed := Counter(kind for episode in manifest.episodes for kind in episode.proposed_by):
        made = ", ".join(f"the {kind} of {count:,}" for kind, count in sorted(proposed.items()))
        yield (
            f"Model-labelled and not checked by a person, among {len(manifest.episodes):,} episodes: {made}. "
            f"{MANIFEST} names the model under 'proposed_by'."
        )
    reviewed = sum(campaign.reviewed for campaign in manifest.campaigns)
    if scripted := sum(campaign.simulated_reviews for campaign in manifest.campaigns):
        yield (
            f"{scripted} of the {reviewed} reviews were simulated: a script decided, and no person looked. "
            "That counts the reviews of takes that are not delivered too."
        )
    own = sum(campaign.own_take_reviews for campaign in manifest.campaigns)
    if own or manifest.own_takes_allowed:
        yield f"Leads were allowed to review their own takes, and {own} of the {reviewed} reviews are such."
    if manifest.order.top_up:
        yield "This is a top-up. It holds only what your earlier deliveries do not."
    if manifest.withdrawn:
        yield (
            f"{len(manifest.withdrawn)} of the episodes delivered earlier have since been withdrawn. "
            f"Stop using those listed under 'withdrawn' in {MANIFEST}."
        )
    if manifest.relabelled:
        yield (
            f"{len(manifest.relabelled)} of the episodes delivered earlier have since had their labels "
            f"corrected. They are listed under 'relabelled' in {MANIFEST}. A notice has the new labels."
        )


def sections(manifest: DeliveryManifest, recipe: Recipe | None) -> dict[str, list[Block]]:
    """Return the blocks of each non-empty section, by heading."""
    parts = {
        "Contents": _contents(manifest),
        "What the values mean": _values(manifest),
        "Labels": _labels(manifest),
        "Coverage of the training set": _coverage(manifest),
        "Where the objects started": _measured_starts(manifest),
        "Variety of the training set": _variety(manifest),
        "The visual gap": _visual_gap(manifest),
        "The three gates": _gates(manifest),
        "What the spot check proves": _spot_check(manifest),
        "Timing": _timing(manifest.episodes),
        **_training(manifest, recipe),
        "Checking this copy": _checking(),
        "Licence": _licence(manifest),
    }
    return {heading: blocks for heading, part in parts.items() if (blocks := list(part))}


def _contents(manifest: DeliveryManifest) -> Iterator[Block]:
    contents, tasks = manifest.contents, Counter(episode.task for episode in manifest.episodes)
    cameras = [
        f"{name} ({camera.width}x{camera.height}{', depth' * camera.is_depth})"
        for name, camera in contents.cameras.items()
    ]
    columns = [f"{key} {shape}" if shape else key for key, shape in contents.columns.items()]
    yield (
        f"Robot: {contents.robot_type or 'not stated'}, at {contents.fps:g} fps. "
        f"Cameras: {', '.join(cameras) or 'none'}. Columns: {', '.join(columns)}."
    )
    yield Table(("Task", "Episodes"), list(_commonest(tasks).items()))
    yield Table(
        ("Split", "Folder", "For", "Episodes", "Frames"),
        [
            (
                split,
                "this one" if kept.path == "." else f"{kept.path}/",
                _PURPOSES[split],
                kept.episodes,
                kept.frames,
            )
            for split, kept in manifest.splits.items()
        ],
    )
    if trimmed := sum(episode.trim_s is not None for episode in manifest.episodes):
        yield f"Trimmed at the start or the end: {trimmed} of the episodes."
    if edits := manifest.order.model_copy(update={"extras": ()}).as_flags():
        repairs = f" {MANIFEST} lists each episode's repairs under 'changes'." * manifest.order.repair
        yield f"The recordings were edited with: {' '.join(edits)}.{repairs}"
    yield from (extra.description for extra in _extras(manifest) if not extra.adder)
    yield from manifest.notes


def _values(manifest: DeliveryManifest) -> Iterator[Block]:
    if not manifest.values:
        return
    yield (
        f"{MANIFEST} has the same for each value, under 'values'. Times are in seconds, and depth is in "
        "millimetres. Only columns that start with 'observation.' become a policy's input in lerobot."
    )
    yield from frame_sentences(manifest.values)
    yield Table(VALUE_HEADINGS, list(value_rows(manifest.values)))


def _labels(manifest: DeliveryManifest) -> Iterator[Block]:
    counts = manifest.label_counts
    sources = [source for source in SOURCE_HEADINGS if any(source in each for each in counts.values())]
    yield (
        "How many episodes have each kind of label, by who or what made it. "
        f"{MANIFEST} gives each episode's labels and their sources."
    )
    yield Table(
        ("Label", *(SOURCE_HEADINGS[source] for source in sources)),
        [(kind.capitalize(), *(own.get(source, 0) for source in sources)) for kind, own in counts.items()],
    )
    yield from (extra.description for extra in _extras(manifest) if extra.adder)


def _coverage(manifest: DeliveryManifest) -> Iterator[Block]:
    train = [episode for episode in manifest.episodes if episode.split is Split.TRAIN]
    axes = {
        axis: Counter(episode.cell[axis] for episode in train if axis in episode.cell)
        for axis in dict.fromkeys(axis for episode in train for axis in episode.cell)
    }
    if not axes:
        yield "These episodes were not recorded on a grid, so they have no cells to count."
    yield from (BarChart(axis, dict(sorted(_commonest(counts).items()))) for axis, counts in axes.items())
    if operators := Counter(episode.operator for episode in train if episode.operator):
        yield BarChart("operator, under a pseudonym", _commonest(operators))
    plotted = [axis for axis, counts in axes.items() if 1 < len(counts) <= _MOST_VALUES]
    if len(plotted) > 1:
        down, across = sorted(plotted, key=lambda axis: -len(axes[axis]))[:2]
        pairs = Counter((episode.cell.get(down), episode.cell.get(across)) for episode in train)
        rows, columns = sorted(axes[down]), sorted(axes[across])
        yield CoverageGrid(
            f"{down} by {across}", rows, columns, [[pairs[r, c] for c in columns] for r in rows]
        )


def _measured_starts(manifest: DeliveryManifest) -> Iterator[Block]:
    train = [episode for episode in manifest.episodes if episode.split is Split.TRAIN]
    for campaign in manifest.campaigns:
        own = [episode for episode in train if episode.campaign == campaign.name]
        marks_cm = {each.cell[POSITION]: each.mark_cm for each in own if each.mark_cm}
        starts = [(each.cell[POSITION], each.start_cm) for each in own if each.start_cm and each.mark_cm]
        if starts:
            coverage = MeasuredCoverage(dict(sorted(marks_cm.items())), starts)
            yield (
                f"A calibrated camera looked for the object before the takes of '{campaign.name}', which has "
                f"{len(own):,} in the training set. {coverage.sentence}"
            )
            yield coverage
    if moved := sum(episode.recorded_as_cell is not None for episode in manifest.episodes):
        yield f"Moved by a lead to the cell that they really show: {moved}. {MANIFEST} gives both cells."


def _variety(manifest: DeliveryManifest) -> Iterator[Block]:
    if manifest.variety:
        yield (
            "Measured from the recordings, before any trim, and in a sample if they are many. Two starting "
            "scenes differ if a camera shows anything in another place, which may be an arm. A grasp point "
            "is where a hand first closes."
        )
        yield Table(("Seen by", "Variety"), list(manifest.variety.lines()))


def _visual_gap(manifest: DeliveryManifest) -> Iterator[Block]:
    if (gap := manifest.visual_gap) is None:
        return
    yield (
        "How far the simulated pictures are from the real ones. Each pair is real / simulated, on a scale of "
        "0 to 255. The last column compares one half of the real episodes with the other."
    )
    measures = list(next(iter(gap.cameras.values())).real)
    yield Table(
        ("Camera", *map(str.capitalize, measures), "Embedding distance", "Fréchet distance", "Real to real"),
        [
            (
                name,
                *(f"{camera.real[each]:.0f} / {camera.simulated[each]:.0f}" for each in measures),
                f"{camera.embedding_distance:.4f}",
                f"{camera.frechet:.1f}",
                "too few" if camera.frechet_within_real is None else f"{camera.frechet_within_real:.1f}",
            )
            for name, camera in gap.cameras.items()
        ],
    )
    yield from gap.warnings


def _gates(manifest: DeliveryManifest) -> Iterator[Block]:
    left = sum(campaign.recorded for campaign in manifest.campaigns)
    funnel = {"Recorded or imported": left}
    for gate, name in enumerate(("1, checks", "2, classifier", "3, reviews")):
        left -= sum(campaign.rejected_by_gate[gate] for campaign in manifest.campaigns)
        funnel[f"After gate {name}"] = left
    yield BarChart("episodes at each stage", {**funnel, "In this delivery": len(_demonstrations(manifest))})
    flagged = sum(campaign.flagged for campaign in manifest.campaigns)
    overruled = sum(bool(episode.review and episode.review.overruled) for episode in manifest.episodes)
    yield (
        f"Flagged by gate 1 or 2, and each then reviewed: {flagged}. "
        f"Delivered on a lead's overrule: {overruled}."
    )
    for campaign in manifest.campaigns:
        yield from (f"Found across '{campaign.name}': {message}" for message in campaign.findings)
    not_run = Counter(
        f"{check} in gate {gate['gate']}"
        for episode in manifest.episodes
        for gate in episode.gates
        for check in gate["not_run"]
    )
    if not_run:
        checks = ", ".join(f"{check} ({count})" for check, count in not_run.items())
        yield f"Checks that could not run, and so do not count as passed (number of episodes): {checks}."


def _spot_check(manifest: DeliveryManifest) -> Iterator[Block]:
    lots = [(campaign.name, lot) for campaign in manifest.campaigns for lot in campaign.lots]
    if not lots:
        yield "Every episode here was reviewed on its own, so nothing rests on a sample."
        return
    yield (
        "Episodes that pass both automatic gates are grouped into lots. A random sample of each lot is "
        "reviewed without showing the operator or the gates' verdicts, and each bad episode found doubles "
        "the sample. The last column is an exact upper bound, with "
        f"{CONFIDENCE:.0%} confidence, on how many of the lot's remaining episodes a reviewer would call bad."
    )
    rows = [
        (
            *(f"{name}, lot {lot.number}", lot.size, lot.sample, lot.bad, lot.reviewed),
            "not finished" if lot.most_bad is None else f"at most {lot.most_bad} of {lot.kept}",
        )
        for name, lot in lots
    ]
    yield Table(("Lot", "Episodes", "Sample", "Bad in it", "Reviewed in all", "Bad ones that remain"), rows)
    if weak := sum(lot.proves_little for _, lot in lots):
        which = "this lot" if len(lots) == 1 else f"{weak} of these {len(lots)} lots"
        yield f"Small lots prove little: for {which} the bound is above a quarter of the episodes."


def _timing(episodes: Sequence[EpisodeRecord]) -> Iterator[Block]:
    real = [episode for episode in episodes if not episode.simulated]
    reports = [episode.timing for episode in real or episodes if episode.timing]
    if not reports:
        yield "These episodes were imported, and their source keeps no measured capture times."
        return
    cameras = [camera for report in reports for camera in report["cameras"].values()]
    spreads: dict[str, list[Any]] = {
        "Between a row's earliest and latest picture": [report["skew_ms"] for report in reports],
        "Between a picture and its row's time": [camera["offset_ms"] for camera in cameras],
        "Jitter of the control loop": [report["control"]["jitter_ms"] for report in reports],
    }
    rows = [
        (
            name,
            *(
                float(of(each[key] for each in known))
                for of, key in ((median, "p50"), (max, "p99"), (max, "max"))
            ),
        )
        for name, measured in spreads.items()
        if (known := [each for each in measured if each])
    ]
    yield Table(("Milliseconds", "Typical", "99th percentile, worst episode", "Worst"), rows)
    repeated = sum(camera["camera_drops"] + camera["encoder_drops"] for camera in cameras)
    missed = sum(report["control"]["missed_ticks"] for report in reports)
    takes = "real takes" if real else "simulated takes, whose clock is simulated too"
    yield (
        f"Over {len(reports):,} {takes}, before any trim: {repeated:,} pictures repeat the one before, and "
        f"{missed:,} control ticks were missed. {CAPTURE_TIMES} has the true time of every row and picture."
    )


def _training(manifest: DeliveryManifest, recipe: Recipe | None) -> dict[str, Iterator[Block]]:
    if recipe is None:
        return {"Training": iter(["No policy can train on this dataset without its state and its actions."])}
    return {
        "Training in lerobot": datasheet_training.in_lerobot(manifest, recipe),
        "Training in other stacks": datasheet_training.in_other_stacks(manifest, recipe),
        "What was run, and what was not": _what_was_run(),
    }


def _what_was_run() -> Iterator[Block]:
    yield (
        "No policy was trained on this delivery. goodtake's tests and benchmarks ran the following on other "
        "data, on a CPU, with the same scripts."
    )
    yield Table(("Stack", "What ran"), list(datasheet_training.WHAT_WAS_RUN.items()))
    yield TrainingCommand(
        f"To test that a stack drops, clips and blows up nothing of this one ({', '.join(STACKS)})",
        "goodtake verify . --for openpi",
    )


def _checking() -> Iterator[Block]:
    yield TrainingCommand(
        "Checksums, structure, and a load with lerobot where it is installed", "goodtake verify ."
    )
    yield TrainingCommand("Checksums alone, without goodtake", f"sha256sum -c {CHECKSUMS}")


def _licence(manifest: DeliveryManifest) -> Iterator[Block]:
    yield manifest.order.licence or "No licence is granted here. The supplier's agreement with you applies."
    if sources := dict.fromkeys(episode.source for episode in manifest.episodes if episode.source):
        yield f"Imported from {', '.join(sources)}. Its makers' credit and licence still apply."


def _extras(manifest: DeliveryManifest) -> list[Extra]:
    return [EXTRAS[name] for name in manifest.order.extras if name in EXTRAS]


def _demonstrations(manifest: DeliveryManifest) -> list[EpisodeRecord]:
    return [episode for episode in manifest.episodes if episode.split is not Split.FAILED]


def _commonest(counts: Counter[str]) -> dict[str, int]:
    shown = dict(counts.most_common(_MOST_VALUES))
    if len(counts) > len(shown):
        shown[f"{len(counts) - len(shown)} others"] = counts.total() - sum(shown.values())
    return shown
