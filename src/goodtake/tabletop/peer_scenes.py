"""What other takes' first pictures say that each object, background and light looks like."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from math import dist, inf

import numpy as np

from goodtake.robots.kinematics import Floats
from goodtake.tabletop.likeness import (
    features_of,
    has_named_colour,
    object_distances,
    table_distances,
    table_features,
)
from goodtake.tabletop.reading import SeenThing, TableReading

OBJECT, POSITION, ORIENTATION = "object", "position", "orientation"
BACKGROUND, LIGHTING = "background", "lighting"
OFF_MARK_CM = 3.0
"""How far from its mark an object may be. A careful hand and the measurement each miss by under 1 cm."""
FEWEST_PEER_SCENES = 2
"""One other take proves nothing, since it may be the wrong one."""
_LEAST_AGREEING_SHARE = 0.25
"""A scene is usual if more than this share of its peers look like it."""
_ENOUGH_LOOKALIKES = 3
"""So is an object if this many do, since a real one looks different from each side."""
_FEWEST_FOR_A_SPREAD, _SPREADS_ALLOWED, _MOST_WIDENING = 5, 3.0, 2.0
"""Where peers differ much from each other, the limits widen to this many times their median distance."""

_ON_THE_TABLE = (OBJECT, POSITION, ORIENTATION, "distractors")

type CellValues = Mapping[str, str]
type TableValues = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class SceneGrid:
    """What a campaign's axis values mean on the table."""

    marks_m: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The mark of each value of `position`."""
    yaws_rad: dict[str, float] = field(default_factory=dict)
    """The angle of each value of `orientation`."""

    def mark_of(self, cell: CellValues) -> tuple[float, float] | None:
        return self.marks_m.get(cell.get(POSITION, ""))


def table_of(cell: CellValues) -> TableValues:
    """Return a cell's values that may change how the table looks. Any axis of a lab's own may."""
    return tuple(sorted(pair for pair in cell.items() if pair[0] not in _ON_THE_TABLE))


def object_of(cell: CellValues) -> str | None:
    """Return the name of a cell's object, which is empty if the campaign has only one.

    None if there is no `object` axis, and an axis of the lab's own may change the object.
    """
    return cell.get(OBJECT, "" if cell.keys() <= {*_ON_THE_TABLE, BACKGROUND, LIGHTING} else None)


@dataclass(frozen=True)
class PeerScene:
    """One take: its id, its cell, what its first picture shows, and what its values then meant."""

    label: str
    cell: CellValues
    reading: TableReading
    grid: SceneGrid


def thing_at(reading: TableReading, mark_m: tuple[float, float], within_cm: float) -> SeenThing | None:
    """Return the thing that is nearest to a mark, of those within this distance that stand out most."""
    near = [each for each in reading.things if 100 * dist((each.x_m, each.y_m), mark_m) <= within_cm]
    least = max((each.prominence(reading.colour) for each in near), default=0) / 2
    near = [each for each in near if each.prominence(reading.colour) >= least]
    return min(near, key=lambda each: dist((each.x_m, each.y_m), mark_m), default=None)


class Lookalikes:
    """The takes that should look alike in one respect, with the features by which they are compared."""

    def __init__(
        self,
        peers: list[PeerScene],
        features: list[list[float]],
        distances: Callable[[Floats, Floats], Floats],
        enough: float = inf,
    ) -> None:
        self.peers, self.features = peers, np.array(features)
        self._labels = np.array([peer.label for peer in peers])
        self.lights = np.array([peer.cell.get(LIGHTING, "") for peer in peers])
        apart, self._enough, self._limit = distances(self.features[:, None], self.features[None]), enough, 1.0
        if len(peers) >= _FEWEST_FOR_A_SPREAD:
            self._limit = float(np.clip(_SPREADS_ALLOWED * np.median(apart), 1, _MOST_WIDENING))
        self._alike = apart <= self._limit

    def nearness(self, label: str, distances: Floats, preferred: Floats) -> float | None:
        """Return the distance within which a quarter of the other peers lie, or None if there is none.

        Only the peers that are true in `preferred` count, if they are enough.
        """
        counts = self._labels != label
        best = counts & preferred.astype(bool)
        others = np.sort(distances[best if best.sum() >= FEWEST_PEER_SCENES else counts])
        return float(others[int(_LEAST_AGREEING_SHARE * len(others))]) if len(others) else None

    def vote(self, label: str, distances: Floats) -> bool | None:
        """Return whether a take at these distances from the peers is like them. It has no vote itself.

        None if the peers are too few, or if no majority of them look like each other.
        """
        others = self._labels != label
        if (count := int(others.sum())) < FEWEST_PEER_SCENES:
            return None
        agreeing = int((distances[others] <= self._limit).sum())
        if agreeing > _LEAST_AGREEING_SHARE * count or agreeing >= self._enough:
            return True
        return False if 2 * self._alike[others][:, others].sum(axis=1).max() > count else None


class PeerScenes:
    """A campaign's takes on one rig, grouped by their object and by their background and light."""

    def __init__(self, peers: Iterable[PeerScene]) -> None:
        by_table, by_object = defaultdict(list), defaultdict(list)
        self.on_mark: dict[str, SeenThing] = {}
        """By label, the object of each peer that has one on its mark."""
        for peer in (each for each in peers if not each.reading.camera_moved):
            by_table[table_of(peer.cell)].append(peer)
            name, mark_m = object_of(peer.cell), peer.grid.mark_of(peer.cell)
            thing = mark_m and thing_at(peer.reading, mark_m, OFF_MARK_CM)
            if thing and name is not None and has_named_colour(name, thing.colour) is not False:
                self.on_mark[peer.label] = thing
                by_object[name].append(peer)
        self.tables = {
            key: Lookalikes(own, [table_features(peer.reading) for peer in own], table_distances)
            for key, own in by_table.items()
        }
        self.objects = {
            name: Lookalikes(
                own,
                [features_of(self.on_mark[peer.label], peer.reading) for peer in own],
                _in_any_light,
                _ENOUGH_LOOKALIKES,
            )
            for name, own in by_object.items()
        }


def _in_any_light(first: Floats, second: Floats) -> Floats:
    return object_distances(first, second, same_light=False)
