"""Sums up where the objects of many takes were measured, against the marks that they were meant for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import dist
from statistics import median

from markupsafe import Markup

from goodtake.base.html.plots import table_map
from goodtake.tabletop.peer_scenes import OFF_MARK_CM

type SpotCm = tuple[float, float]


@dataclass(frozen=True)
class MeasuredCoverage:
    """Where objects really stood at the start of their takes, in cm, with x forward and y left."""

    marks_cm: Mapping[str, SpotCm]
    starts: Sequence[tuple[str, SpotCm]]
    """Each take's value of `position`, which is a key of `marks_cm`, and where its object was measured."""

    def offsets_cm(self, mark: str | None = None) -> list[float]:
        """Return how far each object was from its mark, for one mark or for all."""
        return [dist(self.marks_cm[own], spot) for own, spot in self.starts if mark in (None, own)]

    @property
    def spots(self) -> list[tuple[SpotCm, bool]]:
        """Each measured position, and whether it is off its mark."""
        pairs = zip(self.starts, self.offsets_cm(), strict=True)
        return [(spot, offset_cm > OFF_MARK_CM) for (_, spot), offset_cm in pairs]

    @property
    def sentence(self) -> str:
        """How many takes were measured, and how near to their marks they were. It needs one at least."""
        count, off = len(self.starts), sum(is_off for _, is_off in self.spots)
        return (
            f"Measured in {count:,} take{'s' * (count > 1)}: a median of {median(self.offsets_cm()):.1f} cm "
            f"from the mark, and {off or 'none'} over {OFF_MARK_CM:g} cm."
        )

    def as_html(self) -> Markup:
        """Draw the marks and the measured positions on a map of the table."""
        return table_map(self.marks_cm, self.spots, OFF_MARK_CM, self.sentence)

    def by_mark(self) -> list[tuple[str, int, float, float]]:
        """Return each mark that has takes, with their number, and their median and largest offset in cm."""
        offsets = {mark: self.offsets_cm(mark) for mark in self.marks_cm}
        return [(mark, len(own), median(own), max(own)) for mark, own in offsets.items() if own]
