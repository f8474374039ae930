"""Writes the report of `goodtake check` as one self-contained HTML file, with the worst episodes first."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from markupsafe import Markup

from goodtake.base.atomic_writes import write_atomically
from goodtake.base.errors import DamagedError
from goodtake.base.html.plots import bar_chart
from goodtake.base.html.render import render
from goodtake.base.progress import Progress, no_progress
from goodtake.episodes.camera_matching import with_matched_cameras
from goodtake.episodes.dataset import Dataset
from goodtake.episodes.joint_corrections import NO_CORRECTIONS, CorrectionError, JointCorrections
from goodtake.qa.findings import Finding, GateResult, Verdict, gravest_first
from goodtake.qa.report.joint_reading import JointReading
from goodtake.qa.report.joints import joint_plot
from goodtake.qa.report.thumbnails import Thumbnail, thumbnails
from goodtake.qa.variety import Variety

_MOST_DRAWN = 100
_FEWEST_DRAWN = 3
"""The worst episodes get plots and pictures: all that did not pass, within these bounds."""
_LANES = 8
"""The most joints that one plot shows."""
_SEVERITY = {Verdict.REJECT: 0, Verdict.FLAG: 1, Verdict.PASS: 2}


class JudgedEpisode(Protocol):
    """What the report needs to know of one episode's results."""

    @property
    def index(self) -> int: ...
    @property
    def gates(self) -> Sequence[GateResult]: ...
    @property
    def verdict(self) -> Verdict: ...
    @property
    def score(self) -> float: ...
    @property
    def findings(self) -> Sequence[Finding]: ...
    @property
    def outcome(self) -> str: ...
    @property
    def outcome_source(self) -> str | None: ...


@dataclass(frozen=True)
class _Drawing:
    about: str
    plot: Markup
    thumbnails: list[Thumbnail]


def write_report(
    path: Path,
    dataset: Dataset,
    episodes: Sequence[JudgedEpisode],
    dataset_findings: Sequence[Finding],
    progress: Progress = no_progress,
    joints: JointReading | None = None,
    corrections: JointCorrections = NO_CORRECTIONS,
    variety: Variety | None = None,
) -> None:
    """Write the HTML report on a checked dataset to `path`."""
    entries = sorted(episodes, key=lambda entry: (_SEVERITY[entry.verdict], entry.score, entry.index))
    verdicts = Counter(entry.verdict.value for entry in entries)
    drawn = entries[: min(max(len(entries) - verdicts["pass"], _FEWEST_DRAWN), _MOST_DRAWN)]
    drawings = {}
    for done, entry in enumerate(drawn, 1):
        drawings[entry.index] = _draw(dataset, entry, corrections)
        progress("Drawing the report", done, len(drawn))

    faults = Counter(
        check
        for entry in entries
        for check in dict.fromkeys(one.check for one in entry.findings if one.verdict is not Verdict.PASS)
    )
    not_run: dict[tuple[str, int], list[str]] = defaultdict(list)
    results = [gate for entry in entries for gate in entry.gates]
    for (check, why), count in Counter(item for gate in results for item in gate.not_run.items()).items():
        not_run[why, count].append(check)
    page = render(
        "goodtake.qa.report",
        "report.html",
        name=dataset.path.resolve().name,
        format=dataset.format,
        entries=entries,
        verdicts=verdicts,
        drawings=drawings,
        dataset_findings=gravest_first(dataset_findings),
        faults=bar_chart(dict(faults.most_common())) if faults else None,
        not_run=not_run,
        joints=joints,
        variety=variety,
        versions={name: version for gate in results for name, version in gate.versions.items()},
    )
    write_atomically(path, page.encode(errors="replace"))


def _draw(dataset: Dataset, entry: JudgedEpisode, corrections: JointCorrections) -> _Drawing | None:
    try:
        episode = with_matched_cameras(dataset.episode(entry.index))
        plot = joint_plot(episode, entry.findings, _LANES, corrections)
    except (DamagedError, CorrectionError):
        return None
    return _Drawing(
        f"{episode.duration_s:.1f} s · {episode.task or 'no task text'}",
        plot,
        thumbnails(episode, entry.findings),
    )
