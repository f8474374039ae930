"""The states of a leader whose motors carry its weight, and what the control loop may ask of those motors."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import StrEnum

from goodtake.rigs.stop_reasons import StopReason


class LeaderPower(StrEnum):
    """What a powered leader's motors do. Of several leaders' states, the one listed first is shown."""

    SINKING = "sinking"
    """They damp, and give the leader's weight back to the hand over a few seconds."""
    DAMPED = "damped"
    """They only resist motion."""
    OFF = "off"
    RISING = "rising"
    """They damp, and take the leader's weight over a few seconds."""
    ON = "on"

    @property
    def carries_weight(self) -> bool:
        """True if the motors carry the leader's weight, or are about to."""
        return self in (LeaderPower.RISING, LeaderPower.ON)


class LeaderMotors(ABC):
    """The base of a `Leader` that can carry its own weight. Only the control loop's thread calls it."""

    power = LeaderPower.OFF

    @property
    @abstractmethod
    def is_at_rest(self) -> bool:
        """True if it is damped and has stopped sinking, so that switching off drops nothing."""

    @abstractmethod
    def power_on(self, while_waiting: Callable[[], None]) -> None:
        """Clear the motors' faults, switch them on, and start taking the weight. May raise GoodtakeError."""

    @abstractmethod
    def drive(self) -> StopReason | None:
        """Send the torques for the latest reading. Return why it has just gone over to damping, if it has."""

    @abstractmethod
    def hold(self) -> None:
        """Send the latest torques again, so that no motor times out. Send nothing while switched off."""

    @abstractmethod
    def lower(self) -> None:
        """Start damping, and give the weight back slowly."""

    @abstractmethod
    def power_off(self) -> None:
        """Switch every motor off, and raise GoodtakeError naming any that did not confirm it."""
