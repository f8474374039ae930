"""Condenses the manifest's statement of every value into the datasheet's table."""

from collections.abc import Iterator, Mapping, Sequence

from goodtake.delivery.manifest import ValueRecord
from goodtake.episodes.episode import STATE

VALUE_HEADINGS = ("Column", "Values", "What", "Unit", "Positive", "Zero")
_NOT_KNOWN = "not known"

type _Values = Mapping[str, Sequence[ValueRecord]]


def frame_sentences(values: _Values) -> Iterator[str]:
    """Say in which frames the axes are given, and how sure the units are."""
    records = [record for column in values.values() for record in column]
    frames = dict.fromkeys(record.frame for record in records if record.frame)
    yield (
        " ".join(f"The frame's origin is {frame}." for frame in frames)
        or "No frame is known, since the robot's kinematics are not."
    )
    if evidence := dict.fromkeys(record.unit_from for record in records if record.unit_from):
        yield f"Source of the units: {'; '.join(evidence)}."


def value_rows(values: _Values) -> Iterator[tuple[str, ...]]:
    """Yield a row for the values of each column that mean the same. Only the state lists the axes."""
    axes = {_joint_of(record): record.positive for record in values.get(STATE, ())}
    for key, records in values.items():
        groups: dict[tuple[str, ...], list[int]] = {}
        for at, record in enumerate(records):
            is_as_state = key != STATE and record.positive and axes.get(_joint_of(record)) == record.positive
            positive = "as in the state" if is_as_state else record.positive
            meaning = tuple(each or _NOT_KNOWN for each in (record.what, record.unit, positive, record.zero))
            groups.setdefault(meaning, []).append(at)
        for meaning, places in groups.items():
            yield key, _in_words(places, records), *meaning


def _joint_of(record: ValueRecord) -> str:
    return record.name.rpartition(".")[0] or record.name


def _in_words(places: list[int], records: Sequence[ValueRecord]) -> str:
    """Name some values of a column, giving only the ends of each run of neighbours."""
    if len(places) == len(records) > 1:
        return f"all {len(records)}"
    starts = [at for at in places if at - 1 not in places]
    ends = [at for at in places if at + 1 not in places]
    return ", ".join(
        records[start].name + f" to {records[end].name}" * (start < end)
        for start, end in zip(starts, ends, strict=True)
    )
