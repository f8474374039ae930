"""Plans and makes the edits of a delivery's chosen episodes. An export and its dry run share it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from goodtake.base.errors import DamagedError
from goodtake.catalog.episodes import EpisodeRow
from goodtake.catalog.settings import SETTINGS
from goodtake.catalog.workspace import Workspace
from goodtake.datasets.formats.reader import Conventions
from goodtake.datasets.merging import CommandWords, shape_differences
from goodtake.datasets.reshaping.changes import ChangeTally
from goodtake.datasets.reshaping.pipeline import EpisodePlan, reshaped_conventions
from goodtake.datasets.reshaping.repairs import Repairs
from goodtake.datasets.reshaping.sources import SourceSample, sampled, source_problems
from goodtake.delivery.full_rate import missing_logs
from goodtake.delivery.order import DeliveryOrder, Split
from goodtake.delivery.preparing import PreparedEpisode, apply_edits, prepare
from goodtake.delivery.provenance import DeliveryProvenance
from goodtake.episodes.episode import Episode
from goodtake.episodes.labels import EpisodeLabels
from goodtake.episodes.manifest import read_manifest
from goodtake.episodes.sealed import open_episode, source_modality
from goodtake.episodes.store import EpisodeStore
from goodtake.qa.joint_settings import read_corrections

_WORDS = CommandWords("Export", "--fps")


@dataclass(frozen=True)
class DeliveryJob:
    """One episode to deliver, with its corrected labels and the plan of its edits. Picklable."""

    row: EpisodeRow
    plan: EpisodePlan
    labels: EpisodeLabels


@dataclass
class EpisodeOpener:
    """Opens and edits an episode in a worker. Workers start after the first episode has set `sizes`."""

    store: EpisodeStore
    order: DeliveryOrder
    sizes: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The size of each camera of the delivery's first episode, which simulated images are given too."""

    def __call__(self, job: DeliveryJob) -> Episode:
        return apply_edits(self.store.folder(job.row.id), self.order, self.plan_of(job), job.labels).episode

    def plan_of(self, job: DeliveryJob) -> EpisodePlan:
        return replace(job.plan, sizes=self.sizes) if job.row.simulated else job.plan


class DeliveryEditing:
    """The chosen episodes by split, and what has been learnt from those that were edited so far."""

    def __init__(
        self,
        workspace: Workspace,
        order: DeliveryOrder,
        chosen: Mapping[Split, list[EpisodeRow]],
        provenance: DeliveryProvenance,
    ) -> None:
        self.order, self.chosen, self.provenance = order, chosen, provenance
        self.opener = EpisodeOpener(store := workspace.episode_store, order)
        self.first: Episode | None = None
        """The first episode that was prepared, which all others must be like."""
        self._sources = defaultdict[str, list[EpisodeRow]](list)
        for row in (row for rows in chosen.values() for row in rows):
            self._sources[_source_of(row)].append(row)
        self.samples = {
            name: SourceSample(
                name,
                sampled(rows, lambda row: open_episode(store.folder(row.id))),
                read_corrections(workspace.root / SETTINGS, rows[0].campaign),
            )
            for name, rows in self._sources.items()
        }
        self._tally, self._rate_notes = ChangeTally(), dict[str, None]()

    def source_problems(self) -> Iterator[str]:
        """Yield what a sample of each dataset or rig shows to be in the way of the edits, or of merging."""
        yield from source_problems(list(self.samples.values()), self.order, _WORDS)
        for name, sample in self.samples.items():
            yield from (f"{name}: {problem}" for problem in missing_logs(sample.episodes, self.order.extras))

    def conventions(self) -> Conventions:
        """Keep GR00T's groups of joints, as `convert` does, if the sources all came with the same ones."""
        folders = (self.opener.store.folder(rows[0].id) for rows in self._sources.values())
        with suppress(DamagedError):  # It is reported when its turn comes.
            first, *others = (source_modality(read_manifest(folder)) for folder in folders)
            if all(other == first for other in others):
                return reshaped_conventions(Conventions(modality=first), self.order)
        return Conventions()

    def job_of(self, row: EpisodeRow) -> DeliveryJob:
        plan = EpisodePlan(
            trim=self.provenance.trim_of(row, self.order.trim_idle and row.id not in self.provenance.repairs),
            repairs=self.provenance.repairs.get(row.id, Repairs()),
            reading=self.samples[_source_of(row)].reading,
        )
        return DeliveryJob(row, plan, self.provenance.labels_of(row))

    def prepared(self, job: DeliveryJob, *, verifies_checksums: bool = True) -> PreparedEpisode:
        """Edit one episode, and add the labels that `--with` asks for."""
        edit = prepare if verifies_checksums else apply_edits
        prepared = edit(
            self.opener.store.folder(job.row.id), self.order, self.opener.plan_of(job), job.labels
        )
        if self.order.extras:
            prepared = self.provenance.with_extras(job.row, prepared, self.order.extras)
        if self.first is None:
            self.first = prepared.episode
            self.opener.sizes = {name: (each.width, each.height) for name, each in self.first.cameras.items()}
        self._tally.add(job.row.id[:8], prepared.edited.changes, prepared.edited.not_repaired)
        self._rate_notes |= {prepared.edited.note: None} if prepared.edited.note else {}
        return prepared

    def differences(self, prepared: PreparedEpisode) -> Iterator[str]:
        """Yield each way in which an episode does not fit the first."""
        return shape_differences(prepared.episode, self.first or prepared.episode, _WORDS)

    def notes(self) -> list[str]:
        """Say what the edits did or assumed, once all episodes have been prepared."""
        notes = list(self._rate_notes)
        for sample in self.samples.values():
            notes += sample.units_notes(self.order)
        notes += self._tally.sentences() if self.order.repair else ()
        return list(dict.fromkeys(notes))


def _source_of(row: EpisodeRow) -> str:
    """Name an episode's campaign, and its dataset or rig."""
    origin = f" (from {row.source})" if row.source else f" (rig {row.rig})" if row.rig else ""
    return f"'{row.campaign}'{origin}"
