"""Labels the episodes of a dataset that is being converted, and lists which labels a model made."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from goodtake.datasets.extras.adding import TrainingLabels, with_extras
from goodtake.datasets.extras.table import label_kinds_of
from goodtake.episodes.episode import Episode, TaskOutcome
from goodtake.episodes.labels import EpisodeLabels, LabelKind, in_rows
from goodtake.qa.checks.signals import NotRunError, Signals, TaskLimits
from goodtake.qa.proposals.events import motion_events
from goodtake.qa.proposals.labels import MODEL_NAME, PROGRESS_KIND, proposed_labels
from goodtake.qa.proposals.progress import row_progress, still_rows
from goodtake.qa.proposals.steps import steps_of_instruction

if TYPE_CHECKING:
    from goodtake.datasets.checking import EpisodeReport

LABELS_FILE = "goodtake_labels.json"
FORMAT_VERSION = 1


class DatasetLabeller:
    """Adds what `convert --with` asks for, and proposes the labels that an episode lacks."""

    def __init__(
        self, extras: tuple[str, ...], steps: Sequence[str] = (), reports: Iterable["EpisodeReport"] = ()
    ) -> None:
        """`steps` name the subtasks, and without any each episode's instruction is tried."""
        self._extras, self._steps, self._kinds = extras, steps, label_kinds_of(extras)
        self._reports = {report.index: report for report in reports}
        self._entries: dict[int, dict[str, Any]] = {}

    def labelled(self, index: int, episode: Episode) -> Episode:
        """Return the source's episode of this index with what is asked for."""
        signals, proposed = Signals(episode, TaskLimits()), EpisodeLabels()
        with suppress(NotRunError):
            steps = self._steps or steps_of_instruction(episode.task)
            proposed = proposed_labels(motion_events(signals), steps)
        by_model = {kind.value for kind in proposed.stated_kinds} | {PROGRESS_KIND}
        outcome, report = episode.outcome, self._reports.get(index)
        if report and outcome is TaskOutcome.UNKNOWN and report.outcome is not outcome:
            outcome = report.outcome
            by_model.add(LabelKind.OUTCOME.value)
        subtasks = episode.subtasks or in_rows(proposed.subtasks or (), episode.fps, episode.rows)
        mistakes = in_rows(proposed.mistakes or (), episode.fps, episode.rows)
        labels = TrainingLabels(
            subtasks=subtasks,
            mistakes=mistakes,
            outcome=outcome,
            progress=row_progress(
                subtasks, mistakes, still_rows(signals), has_failed=outcome is TaskOutcome.FAILURE
            ),
            score=report.gates[-1].score if report and report.shown_score is not None else None,
            paraphrases=episode.paraphrases,
        )
        values = {
            "outcome": outcome,
            "subtasks": [asdict(each) for each in labels.subtasks],
            "mistakes": [asdict(each) for each in labels.mistakes],
        }
        self._entries[index] = {kind: value for kind, value in values.items() if kind in self._kinds}
        self._entries[index]["model_labelled"] = sorted(by_model & self._kinds)
        return with_extras(episode, labels, self._extras)

    def finish(self, folder: Path, written: Iterable[int]) -> list[str]:
        """List the labels of the written episodes in a file beside the data, and return notes on them."""
        entries = [
            {"index": at, "source_index": index, **self._entries[index]} for at, index in enumerate(written)
        ]
        content = {"format_version": FORMAT_VERSION, "motion_model": MODEL_NAME, "episodes": entries}
        (folder / LABELS_FILE).write_text(json.dumps(content, indent=1), encoding="utf-8")
        return list(self._notes(entries))

    def _notes(self, entries: Sequence[dict[str, Any]]) -> Iterator[str]:
        if counts := Counter(kind for entry in entries for kind in entry["model_labelled"]):
            made = ", ".join(f"the {kind} of {count:,}" for kind, count in sorted(counts.items()))
            yield f"Model-labelled, among {len(entries):,} episodes: {made}. {LABELS_FILE} lists them."
        if without := sum(entry.get("subtasks") == [] for entry in entries):
            yield f"No grasp was found in {without:,} of the episodes, so they have no subtasks."
        proposed = [entry["subtasks"] for entry in entries if "subtasks" in entry["model_labelled"]]
        if self._steps and (unnamed := sum(own[0]["text"] not in self._steps for own in proposed)):
            yield (
                f"The steps do not fit the grasps and releases of {unnamed:,} episodes, whose subtasks "
                "say only what the hands did. Begin each step with a verb such as pick, put or pass."
            )
