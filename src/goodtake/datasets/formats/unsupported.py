"""Names the formats of robot data that goodtake does not read, and says how to convert each."""

import re
from dataclasses import dataclass
from pathlib import Path

from goodtake.datasets.formats.signatures import VIDEO_SUFFIXES, first_files

_OWN_SCRIPT = "write the episodes with lerobot's LeRobotDataset.create, add_frame and save_episode"
_COMPANION_SUFFIXES = (".json", ".yaml", ".mp4")
"""Such a file says nothing of its format alone, so the files beside it are looked at."""


@dataclass(frozen=True)
class _UnsupportedFormat:
    """A format that is known by the names of its files."""

    name: str
    patterns: tuple[str, ...]
    """Regular expressions, each of which must match the end of some file's name."""
    conversion: str
    """Completes the sentence "To get a LeRobot dataset, ..."."""
    unless: str | None = None
    """A file whose name ends like this rules the format out."""

    def files_among(self, files: list[Path]) -> list[Path]:
        """Return a file for each pattern, or none unless they are all there."""
        found = [file for pattern in self.patterns if (file := _first_match(pattern, files))]
        is_ruled_out = self.unless and _first_match(self.unless, files)
        return found if len(found) == len(self.patterns) and not is_ruled_out else []


_FORMATS = (  # They are tried in this order, since the others often have JSON and video files beside them.
    _UnsupportedFormat(
        "an RLDS (TensorFlow Datasets) dataset",
        (r"\.(tfrecords?|array_record)(-\d+-of-\d+)?",),
        "use openx2lerobot (github.com/Tavish9/any4lerobot) if it is of Open X-Embodiment. "
        f"Otherwise read it with tensorflow_datasets, and {_OWN_SCRIPT}",
    ),
    _UnsupportedFormat(
        "Rerun recordings",
        (r"\.rrd",),
        "use Rerun's own converter (pip install rerun-lerobot) with --rrd-dir",
    ),
    _UnsupportedFormat(
        "JSON files with MP4 or other videos",
        (r"\.jsonl?", "|".join(map(re.escape, VIDEO_SUFFIXES))),
        f"{_OWN_SCRIPT}. No converter can know what the JSON's keys mean",
        unless=r"\.parquet",  # That is a LeRobot dataset with a part missing.
    ),
)


def advice_on_unsupported(path: Path) -> str | None:
    """Say which unsupported format a file or folder holds and what to do, or None if it is no known one."""
    where, files = path, [path] if path.is_file() else list(first_files(path))
    if path.is_file() and path.suffix.lower() in _COMPANION_SUFFIXES:
        where = path.parent
        files += (file for file in first_files(where) if file.parent == where)
    for format in _FORMATS:
        if found := format.files_among(files):
            names = " and ".join(str(file.relative_to(where)) for file in found)
            holds = f"{where} holds {format.name}" + ("" if where.is_file() else f" (see {names})")
            return f"{holds}, which goodtake does not read. To get a LeRobot dataset, {format.conversion}."
    return None


def _first_match(pattern: str, files: list[Path]) -> Path | None:
    ending = re.compile(f"(?:{pattern})$", re.IGNORECASE)
    return next((file for file in files if ending.search(file.name)), None)
