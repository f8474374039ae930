"""Defines a gate 1 check: what it measures on one episode, what it depends on, and how it judges."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from goodtake.episodes import joint_signals
from goodtake.episodes.episode import ACTION
from goodtake.qa.checks.peers import FEWEST_CLOSE_PEERS, FEWEST_PEERS, OUTLIER_SIGMAS, PeerGroup, RobustStats
from goodtake.qa.checks.signals import Signals, Span
from goodtake.qa.findings import Finding, Verdict

TOO_FEW_PEERS = f"too few episodes to compare (it takes {FEWEST_PEERS})"
"""The reason that a check gives for not running when it needs peers and has none."""
WHOLE_EPISODE = ""
"""The stream name under which a check keeps a measurement that belongs to no one stream."""
WRONG_MEANING_CHECKS = ("value_range", "joint_meaning", "action_mismatch")
"""The checks that find a joint's numbers to mean something else, which explains most other findings on it."""

type CheckLimits = Mapping[str, float]
type Findings = Iterable[Finding]


@dataclass(frozen=True)
class SharedInput:
    """Something outside the checks that their measurements are computed from, and its version."""

    name: str
    measuring_version: str


JOINTS = SharedInput("joints", joint_signals.VERSION)
"""The dependency of every check that reads the state or the actions through `Signals`."""


@dataclass(frozen=True)
class Check[M]:
    """One gate 1 check, whose measurement of a stream is a dataclass of type M."""

    name: str
    coaching: str
    """One line that tells the operator at the rig what to do about a finding."""
    measurement: type[M]
    """The dataclass that `measure` returns. `stored_measurements.from_json` lists the types of its fields."""
    measure: Callable[[Signals], Mapping[str, M]]
    """Measures one episode, by stream. It may be slow, and sees neither limits nor peers, so that its result
    can be kept."""
    judge: Callable[["CheckContext[M]"], Findings]
    """Turns one stream's measurement into findings. It must be quick."""
    limits: CheckLimits = field(default_factory=dict)
    """The limits that a user can set in the `[checks]` table, with their defaults."""
    depends_on: tuple["Check[Any] | SharedInput", ...] = ()
    """`JOINTS`, and any check whose measurements `judge` reads from peers. Such a check is measured even
    when it is switched off, and when a dependency's version changes this check is run again."""
    explained_by: tuple[str, ...] = ()
    """The checks whose faults cause this one's findings, which are left out where the two overlap in time.
    A check that names itself reports a fault once, and not again for the actions."""
    judge_dataset: Callable[[PeerGroup, CheckLimits], Findings] | None = None
    """Reports once a fault that all of a rig's episodes share, which comparing peers cannot find."""
    can_be_shared: bool = False
    """True if the fault may be a trait of the rig or the task. If over a third of a rig's episodes have it,
    they then pass with a remark, and it is reported once. False for what is certainly damage."""
    spares_settled: bool = False
    """True if it only remarks on an episode whose verdict was acted on before this check existed."""
    version: str = "1"
    """Raise this when measuring or judging changes. Workspaces then redo this check and its dependants."""
    enabled: bool = True

    @cached_property
    def measuring_version(self) -> str:
        """The check's own version and those of its dependencies, such as `2+joints.1`."""
        return "+".join(
            [self.version, *(f"{each.name}.{each.measuring_version}" for each in self.depends_on)]
        )

    def with_dependencies(self) -> list["Check[Any]"]:
        """Return the checks that this one depends on, directly or not, and then itself."""
        checks = (each for each in self.depends_on if isinstance(each, Check))
        return [*(needed for check in checks for needed in check.with_dependencies()), self]


@dataclass(frozen=True)
class CheckContext[M]:
    """What a check's `judge` is given: one stream's measurement, the limits, and the episode's peers."""

    label: str
    """The episode's index or id."""
    check: Check[M]
    stream: str
    measured: M
    peer_groups: Sequence[PeerGroup]
    """The episode's peers, the most alike first: its cell, its task, its rig."""
    cell: str = ""
    """The episode's cell as it now stands, as JSON. Empty outside a workspace."""

    @property
    def limits(self) -> CheckLimits:
        """The check's limits, as the user has set them."""
        return self.check.limits

    def describe(self, dimension: str) -> str:
        """Return a joint's name as the subject of a sentence, saying so if its command is meant."""
        return f"The command for {dimension}" if self.stream == ACTION else dimension

    def peer_stats(self, select: Callable[[M], Any], fewest: int = FEWEST_CLOSE_PEERS) -> RobustStats | None:
        """Return the median and MAD of one field in the narrowest peer group that is large enough.

        Choose the field as in `lambda measured: measured.lag_s`. None means too few peers.
        """
        shape = np.shape(select(self.measured))
        for peers in self.peer_groups:
            needed = FEWEST_PEERS if peers is self.peer_groups[-1] else fewest
            if stats := peers.stats(self.check, self.stream, select, needed, shape):
                return replace(stats, from_wider_group=peers is not self.peer_groups[0])
        return None

    def peer_limit(
        self, select: Callable[[M], Any], times_median: float, sigmas: float = OUTLIER_SIGMAS
    ) -> Any:
        """Return the largest value of one field that is normal among the peers, or 0 with too few."""
        stats = self.peer_stats(select)
        return stats.upper_limit(times_median, sigmas) if stats else np.zeros(np.shape(select(self.measured)))

    def alike_peers(self) -> PeerGroup:
        """Return the narrowest peer group that is large enough to say what is usual, or else the widest."""
        enough = (peers for peers in self.peer_groups if peers.size >= FEWEST_CLOSE_PEERS)
        return next(enough, self.peer_groups[-1])

    def finding(
        self,
        verdict: Verdict,
        message: str,
        value: float | None = None,
        limit: float | None = None,
        span_s: Span | None = None,
    ) -> Finding:
        """Return a finding of this check on this stream. `span_s` is when in the episode it was seen."""
        start_s, end_s = span_s or (None, None)
        numbers = [None if number is None else round(float(number), 6) for number in (value, limit)]
        return Finding(self.check.name, verdict, message, self.stream or None, start_s, end_s, *numbers)

    def flag(
        self, message: str, value: float | None = None, limit: float | None = None, span_s: Span | None = None
    ) -> Finding:
        """Return a finding that asks a person to look."""
        return self.finding(Verdict.FLAG, message, value, limit, span_s)


def during(span_s: Span) -> str:
    """Return a time span in words: `from 1.0 to 2.5 s`, or `at 1.0 s` if it is an instant."""
    start, end = (f"{seconds:.1f}" for seconds in span_s)
    return f"at {start} s" if start == end else f"from {start} to {end} s"
