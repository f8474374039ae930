"""Looks at a few episodes of each source before any is written, for what the edits need and what is wrong."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from math import ceil

from goodtake.base.errors import DamagedError, RefusedError
from goodtake.base.listing import some_of
from goodtake.datasets.merging import CommandWords, meaning_differences, shape_differences
from goodtake.datasets.reshaping.joint_values import SourceJoints
from goodtake.datasets.reshaping.options import Reshaping
from goodtake.datasets.reshaping.pipeline import EpisodePlan, reshaped, with_new_names
from goodtake.datasets.reshaping.renaming import unknown_names
from goodtake.datasets.reshaping.units import units_notes
from goodtake.episodes.episode import Episode
from goodtake.episodes.joint_corrections import NO_CORRECTIONS, JointCorrections

_SAMPLED_EPISODES = 8
"""How many episodes of each dataset or rig are read to infer its units and its kind of action."""


@dataclass(frozen=True)
class SourceSample:
    """A few whole episodes of one dataset or rig, and words that name it."""

    name: str
    episodes: list[Episode]
    corrections: JointCorrections = NO_CORRECTIONS

    @cached_property
    def reading(self) -> SourceJoints:
        """What the source's joints mean."""
        return SourceJoints.of(self.episodes, self.corrections)

    def with_new_values(self, options: Reshaping) -> Iterator[Episode]:
        """Yield the episodes with the edits that change what values mean, and no others."""
        of_values = Reshaping(extras=options.extras, units=options.units, actions=options.actions)
        plan = EpisodePlan(reading=self.reading if options.edits_joints else None)
        return (reshaped(each, of_values, plan).episode for each in self.episodes)

    def units_notes(self, options: Reshaping) -> list[str]:
        """Say what `--units` assumes of this source, and what it leaves as it is."""
        with suppress(RefusedError):  # `source_problems` reports it.
            if options.units and (converted := next(self.with_new_values(options), None)):
                return units_notes(converted, options.units, self.reading)
        return []


def sampled[K](keys: Sequence[K], open_it: Callable[[K], Episode]) -> list[Episode]:
    """Open a few episodes, evenly spread. A damaged one is left out, and is reported when its turn comes."""
    episodes = []
    for key in keys[:: ceil(len(keys) / _SAMPLED_EPISODES) or 1]:
        with suppress(DamagedError):
            episodes.append(open_it(key))
    return episodes


def source_problems(
    samples: Sequence[SourceSample], options: Reshaping, words: CommandWords
) -> Iterator[str]:
    """Yield each edit that a source refuses, each old name that none has, and how they differ in meaning."""
    if len(samples) == 1 and not (options.rename or options.edits_joints):
        return
    edited, unknown = {}, list(options.rename)
    for sample in samples:
        try:
            episodes = list(sample.with_new_values(options))
        except RefusedError as error:
            yield f"{sample.name}: {error}"
            episodes = []
        for each in (*sample.episodes, *episodes):
            unknown = [old for old in unknown_names(each, options.rename) if old in unknown]
            unknown = [old for old in unknown if old != each.robot_type]
        try:
            edited[sample.name] = [with_new_names(each, options) for each in episodes]
        except RefusedError as error:
            yield f"{sample.name}: {error}"
    if unknown and (firsts := [sample.episodes[0] for sample in samples if sample.episodes]):
        yield f"There is no {some_of(map(repr, unknown))} to rename. {_names_in(firsts)}"
    if len(edited) > 1:
        yield from meaning_differences(edited, words)


def shape_problems(edited: dict[str, list[Episode]], words: CommandWords) -> Iterator[str]:
    """Yield how each source's usual episode differs from the first source's, given edited samples by name."""
    usual = {name: _most_usual(episodes, words) for name, episodes in edited.items() if episodes}
    first = next(iter(usual.values()), None)
    for name, episode in usual.items():
        yield from (
            f"{name} {difference}" for difference in shape_differences(episode, first or episode, words)
        )


def _most_usual(episodes: list[Episode], words: CommandWords) -> Episode:
    kinds = [tuple(shape_differences(each, episodes[0], words)) for each in episodes]
    return episodes[kinds.index(Counter(kinds).most_common(1)[0][0])]


def _names_in(episodes: Sequence[Episode]) -> str:
    columns = [column for each in episodes for column in each.columns.values()]
    names = {
        "Cameras": (name for each in episodes for name in each.cameras),
        "Columns": (key for each in episodes for key in each.columns),
        "Joints": (name for column in columns for name in column.names or ()),
    }
    return " ".join(f"{kind}: {some_of(dict.fromkeys(own), 16) or 'none'}." for kind, own in names.items())
