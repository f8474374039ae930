"""What the check before a take saw on the table, as it is sealed with the episode."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from pydantic import TypeAdapter

from goodtake.tabletop.comparison import SceneComparison, SceneDoubt
from goodtake.tabletop.peer_scenes import SceneGrid
from goodtake.tabletop.reading import TableReading


@dataclass(frozen=True)
class StartScene:
    """The table at the start of a take: the measurements, and the doubts that its operator overrode."""

    camera: str
    reading: TableReading
    grid: SceneGrid
    """What the campaign's values meant then, so that the reading can be compared with any of its cells."""
    position_cm: list[float] | None
    """Where the cell's object was measured, as x and y. None if it was not found."""
    overridden: list[SceneDoubt]

    @classmethod
    def of(cls, camera: str, reading: TableReading, grid: SceneGrid, result: SceneComparison) -> Self:
        """Return what is kept of a comparison, should the take begin."""
        found = result.found
        position_cm = [round(100 * found.x_m, 1), round(100 * found.y_m, 1)] if found else None
        return cls(camera, reading, grid, position_cm, result.doubts)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


_ADAPTER = TypeAdapter(StartScene)


def parse_start_scene(sealed: Mapping[str, Any] | None) -> StartScene | None:
    """Return the scene that a manifest's provenance holds, or None if its take was not checked."""
    return None if sealed is None else _ADAPTER.validate_python(sealed)
