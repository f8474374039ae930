"""Finds the bags in a folder, and reads the messages of one, which may be split over several files."""

import re
from collections import defaultdict
from collections.abc import Generator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from goodtake.base.errors import DamagedError
from goodtake.datasets.formats import limits
from goodtake.datasets.formats.bags.messages import BagTopic, deserialiser
from goodtake.datasets.formats.bags.storage import is_cut_short, open_bag_file, unpacked
from goodtake.datasets.formats.folder import DatasetFolder
from goodtake.datasets.formats.signatures import BAG_SUFFIXES

_METADATA = "metadata.yaml"


@dataclass(frozen=True)
class Bag:
    """One recording: a file, or the folder of a ROS 2 bag."""

    path: Path
    files: tuple[Path, ...]
    """Its files in order, up to the first that is cut short or missing."""
    loss: str | None = None
    """Why its end is lost, in words, if it is."""
    recorded_s: float | None = None
    """How long the recording was, if its metadata says."""

    def topics(self) -> dict[str, BagTopic]:
        topics: dict[str, BagTopic] = {}
        for path in self.files:
            with open_bag_file(path) as file:
                topics |= file.topics()
        if not topics:
            raise DamagedError(f"{self.path} holds no whole message{f': {self.loss}' if self.loss else ''}.")
        return topics

    def messages(
        self, topics: Mapping[str, BagTopic], from_log_ns: int | None = None
    ) -> Generator[tuple[str, int, Any]]:
        """Yield the topic, the log time and the parsed content of each message on these topics."""
        parsers = {name: parse for name, topic in topics.items() if (parse := deserialiser(topic))}
        for path in self.files:
            with open_bag_file(path) as file:
                for name, log_ns, data in file.messages(parsers, from_log_ns):
                    yield (
                        name,
                        log_ns,
                        parsers[name](unpacked(data) if topics[name].encoding == "cdr" else data),
                    )


def find_bags(path: Path) -> list[Bag]:
    """Return the bag at a path, or all those below it, with numbers in their names sorted as numbers."""
    if path.is_file():
        return [_bag(path, [path])]
    folder, by_folder = DatasetFolder(path), defaultdict[Path, list[Path]](list)
    for file in sorted(folder.find(".", {Path(f"a{each}").suffix for each in BAG_SUFFIXES}), key=_in_order):
        if file.name.lower().endswith(BAG_SUFFIXES) and not file.name.endswith(".orig.bag"):
            by_folder[file.parent].append(file)
    bags = []
    for parent, files in by_folder.items():
        names, recorded_s = _listed_in_metadata(folder, parent.relative_to(path))
        if names:
            parts = [folder.file(parent.relative_to(path) / name) for name in names]
            bags.append(_bag(parent, parts, recorded_s))
            files = [file for file in files if file not in parts and Path(f"{file}.zstd") not in parts]
        elif _are_parts_left_by_a_crash(parent, files):
            bags.append(_bag(parent, files))
            continue
        bags += (_bag(file, [file]) for file in files)
    limits.require_at_most(limits.EPISODES, len(bags), "bags", path)
    return sorted(bags, key=lambda bag: _in_order(bag.path))


def _bag(path: Path, files: list[Path], recorded_s: float | None = None) -> Bag:
    for at, file in enumerate(files):
        later = f", and the {len(files) - at - 1} files after it are not read" if files[at + 1 :] else ""
        if not file.is_file():
            return Bag(path, tuple(files[:at]), f"{file.name} is missing{later}", recorded_s)
        with suppress(OSError):  # Reading its episode names that.
            if is_cut_short(file):
                loss = f"{file.name} was cut short or never closed{later}"
                return Bag(path, tuple(files[: at + 1]), loss, recorded_s)
    return Bag(path, tuple(files))


def _listed_in_metadata(folder: DatasetFolder, within: Path) -> tuple[list[str], float | None]:
    """Return the names of a ROS 2 bag's files and its length, or nothing if its metadata cannot be read."""
    import yaml

    with suppress(DamagedError, yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError):
        about = yaml.safe_load(folder.text(str(within / _METADATA)))["rosbag2_bagfile_information"]
        names = dict.fromkeys(Path(name).name for name in about["relative_file_paths"])
        if any((folder.root / within / name).is_file() for name in names):
            return list(names), about["duration"]["nanoseconds"] / 1e9
    return [], None


def _are_parts_left_by_a_crash(parent: Path, files: list[Path]) -> bool:
    """True for the numbered files of a ROS 2 recorder that was killed before it wrote the metadata."""
    part = re.compile(rf"{re.escape(parent.absolute().name)}_\d+\.(mcap|db3)")
    return all(part.fullmatch(file.name) for file in files) and is_cut_short(files[-1])


def _in_order(path: Path) -> list[str | int]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", str(path)))]
