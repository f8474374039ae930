"""Reads a bag as one episode, and a folder of bags as a dataset."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from goodtake.base.errors import DamagedError
from goodtake.base.listing import some_of
from goodtake.datasets.formats.bags.bag import Bag, find_bags
from goodtake.datasets.formats.bags.joint_matching import require_assumed_order
from goodtake.datasets.formats.bags.mapping import (
    TopicMapping,
    map_topics,
    mapping_sentences,
    require_something_to_read,
)
from goodtake.datasets.formats.bags.messages import BagTopic
from goodtake.datasets.formats.bags.sampling import BagSampler
from goodtake.datasets.formats.bags.streams import TopicStream, read_streams
from goodtake.datasets.formats.bags.topic_roles import assign_roles
from goodtake.datasets.formats.bags.topics_file import TOPICS_FILE, find_topics_file, read_topics_file
from goodtake.datasets.formats.reader import TRUNCATED, DatasetReader, ReadOptions, assemble
from goodtake.episodes.episode import ACTION, CUT_SHORT, STATE, Episode, Irregularity

_BAGS_COMPARED = 9
"""How many bags' lists of topics are compared, to find a typical one."""


class BagReader(DatasetReader):
    """Reads ROS 1 bags, ROS 2 bags and MCAP files.

    Opening reads the numbers of one typical bag, which decide the mapping and the rate of them all.
    """

    format = "rosbag"

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        self._bags = find_bags(path)
        self.indices = range(len(self._bags))
        is_one_bag = [bag.path for bag in self._bags] == [path]
        topics_file = options.topics or find_topics_file(path, is_one_bag)
        self._given = read_topics_file(topics_file)
        self._where = topics_file or (path.parent if path.is_file() else path) / TOPICS_FILE
        self._fps = options.fps or self._given.fps
        failures = []
        for bag, topics in self._typical_first():
            try:
                self._mapping = self._learn_from(bag, topics)
                break
            except DamagedError as error:
                failures.append(error)
        else:
            raise failures[0]
        if not is_one_bag:
            names = some_of((bag.path.relative_to(path) for bag in self._bags), 3)
            self.note(
                "assumed", f"Each bag is one episode, numbered from 0 in the order of their names: {names}."
            )
        for index, bag in enumerate(self._bags):
            if bag.loss:
                self.note(
                    TRUNCATED, f"Episode {index} is incomplete. {self._loss_in_words(bag)}", damage=True
                )

    def episode(self, index: int) -> Episode:
        bag = self._bags[index]
        sampler = self._sampler(bag)
        self._note_timing(bag, sampler)
        cameras = {
            name: sampler.pictures(source, self.options.swap_red_blue)
            for name, source in self._mapping.roles.cameras.items()
        }
        task = next(
            iter(sampler.tasks()),
            (self.options.task or "") if self._mapping.roles.task else self.default_task,
        )
        episode = assemble(
            bag.path, index, task, sampler.fps, sampler.columns(), cameras, robot_type=self._given.robot_type
        )
        if not bag.loss:
            return episode
        cut = Irregularity(CUT_SHORT, f"The end of the recording is lost: {bag.loss}.", damage=True)
        return replace(episode, source_damage=(cut,))

    def _typical_first(self) -> list[tuple[Bag, dict[str, BagTopic]]]:
        """Return some readable bags with their topics: whole ones with the commonest topics first."""
        found, failures = [], []
        step = max(len(self._bags) // _BAGS_COMPARED, 1)
        for bag in (bag for offset in range(step) for bag in self._bags[offset::step]):
            try:
                found.append((bag, bag.topics()))
            except DamagedError as error:
                failures.append(error)
            if len(found) == _BAGS_COMPARED:
                break
        if not found:
            raise failures[0] if failures else DamagedError(f"{self.path} holds no bag.")
        counts = Counter(frozenset(topics) for _, topics in found)
        return sorted(
            found, key=lambda each: (bool(each[0].loss), -counts[frozenset(each[1])], -len(each[1]))
        )

    def _learn_from(self, bag: Bag, topics: Mapping[str, BagTopic]) -> TopicMapping:
        """Map one bag's topics, settle the rate, and note how."""
        roles = assign_roles(topics, self._given, self._where)
        streams = read_streams(bag, topics, roles.sources)
        mapping = map_topics(roles, streams, self._given, self._where)
        require_something_to_read(mapping, topics, bag.path, self._where)
        sampler = BagSampler(bag, mapping, streams, self._fps)
        if mapping.joints.by_place:
            columns = sampler.columns()
            require_assumed_order(mapping.joints, columns[STATE].values, columns[ACTION].values, self._where)
        for sentence in mapping_sentences(mapping, topics, self._where):
            self.note("assumed", sentence)
        self._note_unreadable_cameras(streams)
        advice = "" if self._fps else " Set the rate with --fps."
        self._fps = sampler.fps
        self.note(
            "assumed", f"The streams are aligned by header time and sampled at {self._fps:g} Hz.{advice}"
        )
        self._note_timing(bag, sampler)
        if not mapping.roles.task:
            self.note_missing_task()
        return mapping

    def _sampler(self, bag: Bag) -> BagSampler:
        streams = read_streams(bag, bag.topics(), self._mapping.roles.sources)
        return BagSampler(bag, self._mapping, streams, self._fps)

    def _note_unreadable_cameras(self, streams: Mapping[str, TopicStream]) -> None:
        for stream in streams.values():
            if stream.unreadable:
                self.note("camera_missing", f"{stream.unreadable} That camera is left out.", damage=True)

    def _note_timing(self, bag: Bag, sampler: BagSampler) -> None:
        for source, why in sampler.by_log_time().items():
            self.note("assumed", f"{source} is aligned by the time at which it was logged, since {why}.")
        if gaps := "; ".join(sampler.gaps()):
            self.note("gaps", f"In {bag.path.name}, {gaps}.")

    def _loss_in_words(self, bag: Bag) -> str:
        try:
            sampler = self._sampler(bag)
        except DamagedError:
            return f"{bag.loss}, and too little of it is whole to be read."
        of_all = f" of {bag.recorded_s:.1f} s" if bag.recorded_s else ""
        kept_s = len(sampler.row_ns) / sampler.fps
        return f"{bag.loss}. Its first {kept_s:.1f} s{of_all} are whole and are read, and the rest is lost."
