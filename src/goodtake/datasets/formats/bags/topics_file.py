"""The schema of `topics.toml`, in which a person says what a bag's topics are."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints

from goodtake.base.toml_file import Section, read_toml
from goodtake.datasets.formats import limits

TOPICS_FILE = "topics.toml"


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


type _Texts = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
type _Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")]


class TopicsFile(Section):
    """Overrides of the mapping by type. A source is a topic, or `TOPIC:FIELD`."""

    state: _Texts | None = None
    action: _Texts | None = None
    action_from_next_state: bool = False
    """True to use the next row's state as each row's action, as for a robot that was guided by hand."""
    joints: _Texts | None = None
    """The joints to keep, in this order."""
    names: dict[str, _Texts] = Field(default_factory=dict)
    """By source, the names of its values, for an array that has none."""
    cameras: dict[_Name, str] | None = None
    sensors: dict[_Name, str] | None = None
    task_topic: str | None = None
    ignore: _Texts = ()
    """Topics to leave out. `*` stands for anything."""
    fps: float | None = Field(default=None, ge=limits.LOWEST_FPS, le=limits.HIGHEST_FPS)
    robot_type: str | None = None


def find_topics_file(dataset: Path, is_one_bag: bool) -> Path | None:
    """Return the `topics.toml` in a folder of bags, or in or beside a single bag."""
    folders = (dataset, dataset.absolute().parent) if is_one_bag else (dataset,)
    return next((path for folder in folders if (path := folder / TOPICS_FILE).is_file()), None)


def read_topics_file(path: Path | None) -> TopicsFile:
    return TopicsFile() if path is None else read_toml(path, TopicsFile)
