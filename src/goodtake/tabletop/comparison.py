"""Compares what a picture shows of the table with the cell that was to be set, and says what to mend."""

from dataclasses import dataclass, field
from math import degrees, dist, inf, pi

import numpy as np

from goodtake.robots.kinematics import Floats
from goodtake.tabletop.likeness import (
    features_of,
    fine_distances,
    has_named_colour,
    is_faint,
    object_distances,
    table_distances,
    table_features,
)
from goodtake.tabletop.peer_scenes import (
    BACKGROUND,
    FEWEST_PEER_SCENES,
    LIGHTING,
    OBJECT,
    OFF_MARK_CM,
    ORIENTATION,
    POSITION,
    Lookalikes,
    PeerScene,
    PeerScenes,
    object_of,
    table_of,
    thing_at,
)
from goodtake.tabletop.reading import SeenThing

CAMERA = "camera"
TURNED_DEG = 22.0
"""How far an object may be turned: half of the 45 degrees between two usual orientations."""
_NEARBY_M = 0.15
"""How far from an empty mark a thing of unknown looks is still taken for the object."""
_LONG_RATIO = 1.8
"""An object this much longer than wide shows its direction to half a turn. A box shows it to a quarter."""
_BOX_SQUARENESS = 0.86
"""A base that fills less of its rectangle may be round."""
_TALL_RATIO = 1.8
"""The base of an object this much taller than wide is hidden by its top."""
_LEAST_CONSISTENCY = 0.7
"""The length of the mean of the peers' turns, as unit vectors, above which they agree on one."""
_FEWEST_TO_DROP_SOME, _LEAST_CONSISTENCY_OF_MOST = 8, 0.9
_NEAR_SPREADS, _RIVAL_RATIO = 2.5, 1.5
"""A thing is another object if it is this near to that one's takes, and this much further from its own."""
_FEWEST_FOR_A_HABIT = 4
_LEAST_NAMED_CM = 1.5
"""A smaller part of an offset is left out of the advice."""


@dataclass(frozen=True)
class SceneDoubt:
    """One way in which the table does not look like its cell."""

    axis: str
    """The axis that seems wrong, or `camera`."""
    message: str
    seems: str | None = None
    """The value on that axis that the picture seems to show."""
    value: float | None = None
    limit: float | None = None


@dataclass
class SceneComparison:
    """How a picture compares with its cell."""

    doubts: list[SceneDoubt] = field(default_factory=list)
    untold: dict[str, str] = field(default_factory=dict)
    """By axis, why it could not be checked."""
    found: SeenThing | None = None
    """The cell's object, wherever it is. None if it was not found, or the camera has moved."""


def compare(
    take: PeerScene,
    peers: PeerScenes,
    off_mark_cm: float = OFF_MARK_CM,
    turned_deg: float = TURNED_DEG,
) -> SceneComparison:
    """Compare a take's reading with its cell, and with its peers. It may be among them, and has no vote."""
    if take.reading.camera_moved:
        message = "The camera has moved, so the scene cannot be measured. Calibrate the table again."
        return SceneComparison([SceneDoubt(CAMERA, message)])
    comparer = _SceneComparer(take, peers)
    comparer.compare_table()
    comparer.compare_object(off_mark_cm, turned_deg)
    order = [OBJECT, POSITION, ORIENTATION]
    comparer.result.doubts.sort(key=lambda doubt: order.index(doubt.axis) if doubt.axis in order else -1)
    return comparer.result


def offset_in_words(forward_m: float, left_m: float) -> str:
    """Word an offset from a mark as it looks from behind the arms, as in `9 cm left of`."""
    parts = sorted(
        [
            (abs(left_m), "left of" if left_m > 0 else "right of"),
            (abs(forward_m), "beyond" if forward_m > 0 else "short of"),
        ],
        reverse=True,
    )
    named = parts if 100 * parts[1][0] >= _LEAST_NAMED_CM else parts[:1]
    return " and ".join(f"{100 * far_m:.0f} cm {way}" for far_m, way in named)


class _SceneComparer:
    def __init__(self, take: PeerScene, peers: PeerScenes) -> None:
        self.result = SceneComparison()
        self._reading, self._cell, self._peers, self._label = take.reading, take.cell, peers, take.label
        self._grid, self._object = take.grid, take.cell.get(OBJECT, "")
        self._name = f"the {self._object or OBJECT}"
        self._is_table_wrong = False

    def compare_table(self) -> None:
        own, features = table_of(self._cell), np.array(table_features(self._reading))
        votes = {
            key: group.vote(self._label, table_distances(features, group.features))
            for key, group in self._peers.tables.items()
        }
        if votes.get(own) is None:
            self.result.untold[BACKGROUND] = "too few takes have this background and light"
        if votes.get(own) is not False:
            return
        self._is_table_wrong = True
        for key in (key for key, agrees in votes.items() if agrees):
            if len(changed := set(key) - set(own)) == 1:
                axis, seen = changed.pop()
                self._doubt(axis, f"The {axis} looks like {seen}, not {self._cell.get(axis)}.", seen)
                return
        group = self._peers.tables[own]
        is_same_texture = group.vote(
            self._label, table_distances(features, group.features, texture_only=True)
        )
        axis = LIGHTING if is_same_texture else BACKGROUND
        what = "light, or the table's colour," if is_same_texture else BACKGROUND
        which = f" with {self._cell[axis]}" if axis in self._cell else ""
        self._doubt(axis, f"The {what} is not as in the other takes{which}.")

    def compare_object(self, off_mark_cm: float, turned_deg: float) -> None:
        near, far, right, left = self._reading.area_m
        if (mark_m := self._grid.mark_of(self._cell)) is None:
            self.result.untold[POSITION] = "the cell has no mark in [positions_cm]"
        elif not (near < mark_m[0] < far and right < mark_m[1] < left):
            self.result.untold[POSITION] = "the mark is outside the calibrated part of the table"
        elif (there := thing_at(self._reading, mark_m, off_mark_cm)) is None:
            self._report_empty_mark(mark_m, off_mark_cm)
        elif (is_it := self._is(self._object, there)) is False:
            self._report_other_object(there, mark_m, off_mark_cm)
        else:
            self.result.found = there
            if is_it is None:
                self.result.untold[OBJECT] = "too few takes have this object"
            self._compare_orientation(there, turned_deg)

    def _is(self, name: str, thing: SeenThing) -> bool | None:
        """Return whether a thing is the object of that name, or None if that cannot be told."""
        vote, own = self._resembles(name, thing), self._nearness(name, thing)
        if vote is False or (own is not None and own < _NEAR_SPREADS):
            return vote
        for other in self._peers.objects.keys() - {name}:
            rival = self._nearness(other, thing)
            is_nearer = rival is not None and rival < _NEAR_SPREADS and _RIVAL_RATIO * rival < (own or inf)
            if is_nearer and self._resembles(other, thing) is not False:
                return False
        return vote

    def _resembles(self, name: str, thing: SeenThing) -> bool | None:
        """Return whether a thing has the colour in a name, and looks like that object in other takes."""
        if has_named_colour(name, thing.colour) is False:
            return False
        if (group := self._peers.objects.get(name)) is None:
            return None
        distances = object_distances(
            np.array(features_of(thing, self._reading)), group.features, self._same_light(group)
        )
        return group.vote(self._label, distances)

    def _nearness(self, name: str, thing: SeenThing) -> float | None:
        if (group := self._peers.objects.get(name)) is None:
            return None
        distances = fine_distances(
            np.array(features_of(thing, self._reading)), group.features, self._same_light(group)
        )
        return group.nearness(self._label, distances, self._same_light(group))

    def _same_light(self, group: Lookalikes) -> Floats:
        return np.asarray((group.lights == self._cell.get(LIGHTING, "")) & (not self._is_table_wrong))

    def _elsewhere(self, mark_m: tuple[float, float]) -> SeenThing | None:
        """Return the thing that is most like the object, or else the largest of its name's colour."""
        things = [each for each in self._reading.things if not is_faint(each, self._reading)]
        votes = [(each, self._is(self._object, each)) for each in things]
        if alike := [each for each, vote in votes if vote and not each.is_cut]:
            alike.sort(key=lambda each: dist((each.x_m, each.y_m), mark_m))
            return min(alike, key=lambda each: max(self._nearness(self._object, each) or 0, _NEAR_SPREADS))
        named = [each for each, vote in votes if vote is None and has_named_colour(self._object, each.colour)]
        return max(named, key=lambda each: (not each.is_cut, each.length_m * each.width_m), default=None)

    def _report_empty_mark(self, mark_m: tuple[float, float], off_mark_cm: float) -> None:
        if thing := self._elsewhere(mark_m):
            self._report_off_mark(thing, mark_m, off_mark_cm)
            return
        table = self._peers.tables.get(table_of(self._cell))
        alike = [
            peer.label in self._peers.on_mark
            for peer in (table.peers if table else ())
            if peer.label != self._label and object_of(peer.cell) == self._object
        ]
        if len(alike) >= FEWEST_PEER_SCENES and 2 * sum(alike) < len(alike):
            self.result.untold[POSITION] = f"{self._name} does not stand out from this background"
            return
        message = f"Nothing can be seen on the mark of {self._name}."
        if thing := thing_at(self._reading, mark_m, 100 * _NEARBY_M):
            offset = offset_in_words(thing.x_m - mark_m[0], thing.y_m - mark_m[1])
            message += f" The nearest thing is {offset} it."
        self._doubt(POSITION, message + self._camera_caveat)

    def _report_other_object(self, there: SeenThing, mark_m: tuple[float, float], off_mark_cm: float) -> None:
        others = [name for name in self._peers.objects if name != self._object and self._is(name, there)]
        if not others and (thing := self._elsewhere(mark_m)):
            if 100 * dist((thing.x_m, thing.y_m), mark_m) > off_mark_cm:
                self._report_off_mark(thing, mark_m, off_mark_cm)
            else:
                self.result.found = thing
            return
        self.result.found = there
        if len(others) == 1:
            self._doubt(
                OBJECT, f"The object on the mark looks like the {others[0]}, not {self._name}.", others[0]
            )
        else:
            self._doubt(OBJECT, f"The object on the mark does not look like {self._name}.")

    def _report_off_mark(self, thing: SeenThing, mark_m: tuple[float, float], off_mark_cm: float) -> None:
        self.result.found, place_m = thing, (thing.x_m, thing.y_m)
        nearest = min(self._grid.marks_m, key=lambda name: dist(self._grid.marks_m[name], place_m))
        seems = nearest if 100 * dist(self._grid.marks_m[nearest], place_m) <= off_mark_cm else None
        offset = offset_in_words(thing.x_m - mark_m[0], thing.y_m - mark_m[1])
        message = f"T{self._name[1:]} is {offset} its mark.{self._camera_caveat}"
        self.result.doubts.append(
            SceneDoubt(POSITION, message, seems, 100 * dist(place_m, mark_m), off_mark_cm)
        )

    @property
    def _camera_caveat(self) -> str:
        return " Or the camera has moved." if self._reading.camera_moved is None else ""

    def _compare_orientation(self, thing: SeenThing, turned_deg: float) -> None:
        if (asked_rad := self._grid.yaws_rad.get(self._cell.get(ORIENTATION, ""))) is None:
            return
        group = self._peers.objects.get(self._object)
        seen = [
            (self._peers.on_mark[peer.label], yaw_rad)
            for peer in (group.peers if group else ())
            if peer.label != self._label
            and (yaw_rad := self._grid.yaws_rad.get(peer.cell.get(ORIENTATION, ""))) is not None
        ]
        folds, usual_rad = _symmetry(thing), 0.0
        if folds and len(seen) >= _FEWEST_FOR_A_HABIT:
            # Which side of an object points along the arrow is the lab's own habit.
            habit_rad = _usual_angle(np.array([folds * (each.yaw_rad - yaw_rad) for each, yaw_rad in seen]))
            folds, usual_rad = (0, 0.0) if habit_rad is None else (folds, habit_rad / folds)
        else:
            folds = 4 * (folds == 2)
        if not folds:
            self.result.untold[ORIENTATION] = f"the outline of {self._name} does not show it"
            return

        def turn_deg(from_rad: float) -> float:
            return degrees(
                (thing.yaw_rad - usual_rad - from_rad + pi / folds) % (2 * pi / folds) - pi / folds
            )

        if abs(turn := turn_deg(asked_rad)) > turned_deg:
            fitting = [
                name for name, yaw in self._grid.yaws_rad.items() if abs(turn_deg(yaw)) < turned_deg / 2
            ]
            way = "anticlockwise" if turn > 0 else "clockwise"
            message = f"T{self._name[1:]} is turned about {5 * round(abs(turn) / 5)}° too far {way}."
            seems = fitting[0] if len(fitting) == 1 else None
            self.result.doubts.append(SceneDoubt(ORIENTATION, message, seems, abs(turn), turned_deg))

    def _doubt(self, axis: str, message: str, seems: str | None = None) -> None:
        self.result.doubts.append(SceneDoubt(axis, message, seems))


def _usual_angle(angles_rad: Floats) -> float | None:
    """Return the angle on which the peers agree, or None. Of many, a quarter may have been set wrong."""
    turns = np.exp(1j * angles_rad)
    if abs(mean := turns.mean()) > _LEAST_CONSISTENCY:
        return float(np.angle(mean))
    mean = turns[np.argsort(-np.abs(turns - mean))[len(turns) // 4 :]].mean()
    is_agreed = len(turns) >= _FEWEST_TO_DROP_SOME and abs(mean) > _LEAST_CONSISTENCY_OF_MOST
    return float(np.angle(mean)) if is_agreed else None


def _symmetry(thing: SeenThing) -> int:
    """Return how often in a full turn a thing's outline repeats, or 0 if it shows no direction."""
    if thing.height_m > _TALL_RATIO * thing.length_m:
        return 0
    if thing.length_m > _LONG_RATIO * thing.width_m:
        return 2
    return 4 if thing.squareness > _BOX_SQUARENESS else 0
