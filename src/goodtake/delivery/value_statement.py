"""Collects the unit, sign, zero and frame of every delivered value, for the manifest and the datasheet."""

from collections.abc import Container

from goodtake.base.listing import some_of
from goodtake.delivery.manifest import ValueRecord
from goodtake.episodes.episode import SENSOR_PREFIX, Column, Episode
from goodtake.episodes.joint_names import ReadFrom

_MOST_VALUES = 256
"""A wider column is an image or a point cloud, whose values are not listed one by one."""
_UNIT_EVIDENCE = {
    ReadFrom.SETTINGS: "stated by the supplier",
    ReadFrom.EMBODIMENT: "the robot's model",
    ReadFrom.METADATA: "the source's metadata",
    ReadFrom.NAMES: "the source's names",
    ReadFrom.NUMBERS: "the size of the values",
}
_LABEL_PREFIXES = ("next.", "quality.")
"""Columns that hold no measurement. The datasheet explains them with the labels."""


class ValueStatement:
    """What all the episodes of a delivery agree on about each value."""

    def __init__(self) -> None:
        self._columns: dict[str, list[ValueRecord]] = {}
        self._disputed: dict[str, None] = {}

    def add(self, episode: Episode) -> None:
        """Take in an episode as it is written. Whatever it disagrees on is no longer stated."""
        for key, column in episode.columns.items():
            if records := _records(key, column):
                earlier = self._columns.setdefault(key, records)
                if earlier != records and len(earlier) == len(records):
                    self._columns[key] = list(map(self._agreed, earlier, records))

    def of_columns(self, written: Container[str]) -> dict[str, list[ValueRecord]]:
        return {key: records for key, records in self._columns.items() if key in written}

    def notes(self) -> list[str]:
        if not self._disputed:
            return []
        return [
            f"The episodes differ in the unit, sign, zero or frame of {some_of(self._disputed)}, as two "
            "versions of one robot do. What differs is not stated. Check that one policy can learn from both."
        ]

    def _agreed(self, earlier: ValueRecord, own: ValueRecord) -> ValueRecord:
        differing = {
            field: None
            for field in ("unit", "positive", "zero", "frame")
            if getattr(earlier, field) != getattr(own, field)
        }
        if any(getattr(earlier, field) and getattr(own, field) for field in differing):
            self._disputed[own.name] = None
        return earlier.model_copy(
            update={**differing, **({"unit_from": None} if "unit" in differing else {})}
        )


def _records(key: str, column: Column) -> list[ValueRecord]:
    width = column.values[0].size
    if not column.meanings and (column.values.dtype.kind != "f" or key.startswith(_LABEL_PREFIXES)):
        return []
    names = column.names or (f"value {at}" for at in range(width))
    if column.meanings:
        return [
            ValueRecord(
                name=name,
                what=each.what,
                is_gripper=each.is_gripper,
                action_kind=each.action_kind,
                unit=each.unit,
                unit_from=_UNIT_EVIDENCE.get(each.unit_read_from) if each.unit_read_from else None,
                positive=each.positive,
                zero=each.zero,
                frame=each.frame,
            )
            for name, each in zip(names, column.meanings, strict=True)
        ]
    what = "as the sensor reports it" if key.startswith(SENSOR_PREFIX) else "as the source has it"
    return [ValueRecord(name=name, what=what) for name in (names if width <= _MOST_VALUES else ["all"])]
