"""Decides when powered leaders carry their weight, when they only damp, and when they switch off."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from goodtake.base.errors import GoodtakeError
from goodtake.rigs.leaders.power import LeaderMotors, LeaderPower
from goodtake.rigs.stop_reasons import StopCause, StopReason

_NOTICES = {
    LeaderPower.RISING: "The leaders are taking their weight. Leave them still.",
    LeaderPower.SINKING: "The leaders are giving their weight back. Hold them, or let them sink.",
    LeaderPower.DAMPED: "The leaders are damped, and do not carry their weight.",
}


class PoweredLeaders:
    """All of a rig's powered leaders, which rise and sink together. A rig may have none."""

    def __init__(self, motors: Sequence[LeaderMotors]) -> None:
        self._motors = motors
        self._unconfirmed: list[LeaderMotors] = []
        self._trouble: StopReason | None = None

    @property
    def power(self) -> LeaderPower | None:
        """Their state, or None if the rig has no powered leader."""
        states = {each.power for each in self._motors}
        return next((state for state in LeaderPower if state in states), None)

    @property
    def are_on(self) -> bool:
        """True if any is being sent commands."""
        return any(each.power is not LeaderPower.OFF for each in self._motors)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What the operator should know of them: what went wrong, and what they are doing."""
        notice = _NOTICES.get(self.power) if self.power else None
        return tuple(filter(None, (self._trouble.reason if self._trouble else None, notice)))

    def power_on(self, while_waiting: Callable[[], None]) -> None:
        """Switch them all on. If one fails, the others are lowered, and GoodtakeError is raised."""
        try:
            for each in self._motors:
                each.power_on(while_waiting)
        except Exception:
            self.lower()
            raise
        self._trouble, self._unconfirmed = None, []

    def lower(self) -> None:
        """Have them all damp, and give their weight back slowly."""
        for each in self._motors:
            each.lower()

    def lower_for(self, trouble: StopReason) -> bool:
        """Lower them because of this trouble, which is then shown. Return whether any carried its weight."""
        if carried := any(each.power.carries_weight for each in self._motors):
            self._trouble = replace(trouble, reason=f"The leaders lost their power. {trouble.reason}")
        self.lower()
        return carried

    def drive(self) -> StopReason | None:
        """Send this tick's torques. If one leader has a fault, lower them all and return it."""
        trouble = None
        for each in self._motors:
            try:
                trouble = each.drive() or trouble
            except Exception as error:  # The other leader must still get its commands.
                if each.power.carries_weight:
                    trouble = StopReason(StopCause.LEADER_FAILED, f"A leader's driver failed: {error!r}.")
        if trouble:
            self._trouble = trouble
            self.lower()
        return trouble

    def switch_off_once_at_rest(self) -> str | None:
        """Switch them off if all have come to rest. Return a sentence if a motor did not confirm it."""
        on = [each for each in self._motors if each.power is not LeaderPower.OFF]
        return self._switch_off(on) if on and all(each.is_at_rest for each in on) else None

    def retry_switch_off(self) -> str | None:
        """Order off again the leaders that did not confirm it. Return a sentence if one still does not."""
        return self._switch_off(self._unconfirmed)

    def _switch_off(self, motors: Sequence[LeaderMotors]) -> str | None:
        self._unconfirmed, failures = [], []
        for each in motors:
            try:
                each.power_off()
            except GoodtakeError as error:
                self._unconfirmed.append(each)
                failures.append(str(error))
        return " ".join(failures) or None
