"""Puts a jog leader in place of the leaders of any `Arms`, such as the simulator's or a Python rig's."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from goodtake.rigs.interface import Arms, LeaderSample

if TYPE_CHECKING:
    from goodtake.rigs.leaders.jog.leader import JogLeader


class JoggedArms:
    """An `Arms` whose followers are another's, and whose targets come from a jog leader.

    `clock` stamps the targets. The leader times its device by the wall clock, which a simulator's is not.
    """

    def __init__(self, arms: Arms, jog_leader: "JogLeader", clock: Callable[[], int]) -> None:
        self._arms, self.jog_leader, self._clock = arms, jog_leader, clock

    def connect(self) -> None:
        self._arms.connect()
        self.jog_leader.connect()

    def read_leaders(self) -> LeaderSample:
        return replace(self.jog_leader.read(), captured_mono_ns=self._clock())

    def resume_leaders(self) -> None:
        self.jog_leader.reconnect()

    def close(self) -> None:
        self.jog_leader.close()
        self._arms.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._arms, name)
