"""The record of what reshaping changed in one episode, and a summary of many such records."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum


class ChangeKind(StrEnum):
    """What was changed. The values are stored in manifests, so they never change."""

    VIDEO_OFFSET = "video_offset"
    FRAME_RATE = "frame_rate"
    STRAY_ROWS = "stray_rows"
    IDLE_ENDS = "idle_ends"
    FINAL_MARKS = "final_marks"


@dataclass(frozen=True)
class Change:
    """One repair to one episode, or one fault that was too uncertain to repair."""

    kind: ChangeKind
    description: str
    stream: str | None = None
    """The camera or the column, by its name in the source."""
    amount: float | None = None
    """Frames that the video was late, the true rate in Hz, or rows that were cut."""


_DONE = {
    ChangeKind.VIDEO_OFFSET: "Repaired the offset of camera {stream} in {episodes}, by {amounts} frames.",
    ChangeKind.FRAME_RATE: "Repaired the declared rate of {episodes}, to {amounts} Hz.",
    ChangeKind.STRAY_ROWS: "Cut stray first or last rows from {episodes}.",
    ChangeKind.IDLE_ENDS: "Cut idle ends from {episodes}, {total:,.0f} rows in all.",
    ChangeKind.FINAL_MARKS: "Moved {stream} from the old last row to the new one in {episodes}.",
}


class ChangeTally:
    """Counts the changes to many episodes, and says them in a sentence for each kind."""

    def __init__(self) -> None:
        self._episodes = Counter[tuple[ChangeKind, str | None]]()
        self._amounts: dict[tuple[ChangeKind, str | None], list[float]] = {}
        self._left: dict[tuple[ChangeKind, str | None], list[tuple[str, Change]]] = {}

    def add(self, name: str, changes: Iterable[Change], not_repaired: Iterable[Change]) -> None:
        """Count the changes to one episode, which sentences call `name`."""
        own = [(_subject(change), change.amount or 0) for change in changes]
        self._episodes.update(dict.fromkeys((key for key, _ in own), 1))
        for key, amount in own:
            self._amounts.setdefault(key, []).append(amount)
        for fault in not_repaired:
            self._left.setdefault(_subject(fault), []).append((name, fault))

    def sentences(self) -> Iterator[str]:
        for (kind, stream), amounts in self._amounts.items():
            yield _DONE[kind].format(
                stream=stream,
                episodes=_episodes(self._episodes[kind, stream]),
                amounts=" to ".join(f"{each:g}" for each in sorted({min(amounts), max(amounts)})),
                total=sum(amounts),
            )
        for (name, fault), *others in self._left.values():
            which = f"{_episodes(len(others) + 1)}, such as {name}" if others else f"episode {name}"
            yield f"Not repaired in {which}: {fault.description}"
        if not self._amounts and not self._left:
            yield "--repair found nothing to mend."


def _subject(change: Change) -> tuple[ChangeKind, str | None]:
    is_by_stream = change.kind in (ChangeKind.VIDEO_OFFSET, ChangeKind.FINAL_MARKS)
    return change.kind, change.stream if is_by_stream else None


def _episodes(count: int) -> str:
    return f"{count:,} episode{'s' * (count != 1)}"
