"""Talks to the Damiao motors on one CAN bus, and keeps each one's latest state and its time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from math import isfinite
from operator import attrgetter

from goodtake.base.errors import GoodtakeError
from goodtake.rigs.wire import damiao
from goodtake.rigs.wire.can_transports import STALE_NS, CanQueueFullError, CanTransport
from goodtake.rigs.wire.damiao import CanFrame, FieldRanges, MotorCommand, MotorState, Register

_REPLY_TIMEOUT_S = 0.15
"""How long each try waits for a reply, outside the control tick."""
_TRIES = 4
_RECENT_NS = 20_000_000
"""A motor that has not been asked for this long has no reply on its way, so `poll` asks and waits."""
_BRIEF_WAIT_S = 0.001
"""How long `poll` then waits. A motor answers within this time."""
_SCALE_REGISTERS = (Register.POSITION_SCALE, Register.VELOCITY_SCALE, Register.TORQUE_SCALE)


@dataclass
class Motor:
    """One motor on a bus, and what it last reported."""

    id: int
    name: str
    scales: FieldRanges | None = None
    state: MotorState = field(default_factory=lambda: MotorState(0, 0.0, 0.0, 0.0, 0.0))
    state_mono_ns: int = 0
    """When the motor was asked for `state`. It answers within a millisecond, but that may be read a tick
    later.
    """
    asked_mono_ns: int = 0
    awaited: bool = False
    lost_replies: int = 0


class MotorBus:
    """The motors of one arm. `send` and `poll` suit the control tick, and the other requests wait for
    replies.
    """

    def __init__(self, transport: CanTransport, label: str, names: Sequence[str]) -> None:
        """`label` is the arm in words, such as "left follower". The motors' ids count from 1."""
        self.label = label
        self.motors = [Motor(number, name) for number, name in enumerate(names, 1)]
        self.failure: str | None = None
        """What is wrong with the bus and what to try, with no full stop. None while it works."""
        self.while_waiting: Callable[[], None] = lambda: None
        """Called throughout every wait, so that arms which are on keep hearing their targets."""
        self._transport, self.wiring = transport, transport.wiring
        self._by_reply_id = {motor.id + damiao.REPLY_ID_OFFSET: motor for motor in self.motors}
        self._register_replies: dict[bytes, float] = {}
        self._asked_since_poll = False

    def connect(self) -> None:
        """Open the bus, and read each motor's scales and state.

        It only asks. The vendors' handshake is an enable, which would switch a limp arm on.
        """
        self._transport.open()
        try:
            for motor, scales in zip(
                self.motors, zip(*map(self.read, _SCALE_REGISTERS), strict=True), strict=True
            ):
                if not all(isfinite(scale) and scale > 0 for scale in scales):
                    raise GoodtakeError(
                        f"{self.name(motor)} has unusable scales {scales}. Restore PMAX, VMAX and TMAX "
                        "with Damiao's tool."
                    )
                motor.scales = FieldRanges(*scales)
            self.refresh()
        except GoodtakeError:
            self._transport.close()
            raise

    def name(self, motor: Motor) -> str:
        """Return a motor's arm and name, as the subject of a sentence."""
        return f"The {self.label}'s {motor.name}"

    def send(self, motor: Motor, frame: CanFrame) -> None:
        """Send a frame that the motor answers with its state."""
        motor.lost_replies += motor.awaited
        motor.awaited, motor.asked_mono_ns = True, self.wiring.now_mono_ns()
        self._asked_since_poll = True
        self._transmit(frame)

    def poll(self) -> None:
        """Take in the replies to the last tick, and ask again unless commands are doing so. Call it once a
        tick.
        """
        self._drain()
        if self.failure:
            self._transport.recover()
        idle = self.wiring.now_mono_ns() - min(motor.asked_mono_ns for motor in self.motors) > _RECENT_NS
        if idle or not self._asked_since_poll:
            for motor in self.motors:
                self.send(motor, damiao.refresh(motor.id))
        if idle:
            self._wait(self.motors, lambda motor: not motor.awaited, _BRIEF_WAIT_S)
        self._asked_since_poll = False

    def silence(self) -> tuple[int, str | None]:
        """Return the time of the oldest motor's state, and a sentence if that is too long ago."""
        oldest = min(self.motors, key=attrgetter("state_mono_ns"))
        if self.wiring.now_mono_ns() - oldest.state_mono_ns <= STALE_NS:
            return oldest.state_mono_ns, None
        cause = self.failure or f"{oldest.name} (id {oldest.id}) gave no answer"
        return oldest.state_mono_ns, f"The {self.label}'s {cause}."

    def refresh(self) -> None:
        """Wait for every motor's present state."""
        self._drain()
        since_ns = self.wiring.now_mono_ns()
        self._ask_or_raise(
            self.motors,
            lambda motor: self.send(motor, damiao.refresh(motor.id)),
            lambda motor: motor.state_mono_ns >= since_ns,
        )

    def switch_on(self, motors: Sequence[Motor]) -> None:
        """Order the motors on, and raise GoodtakeError if any does not confirm it."""
        since_ns = self.wiring.now_mono_ns()
        if not (still_off := self._switch(motors, on=True)):
            return
        if silent := [motor for motor in still_off if motor.state_mono_ns < since_ns]:
            raise self._no_answer(silent)
        motor = still_off[0]
        if motor.state.fault:
            raise GoodtakeError(f"{self.name(motor)} tripped on switching on: {motor.state.fault}.")
        raise GoodtakeError(
            f"{self.describe(still_off)} would not switch on. "
            "Support the arm, and switch its power off and on."
        )

    def switch_off(self, motors: Sequence[Motor]) -> list[Motor]:
        """Order the motors off, and return those that did not confirm it."""
        return self._switch(motors, on=False)

    def describe(self, motors: Sequence[Motor]) -> str:
        """Return the motors' arm, names, ids and bus, as the subject of a sentence."""
        if len(motors) == len(self.motors):
            return f"Every motor of the {self.label} on {self._transport.address}"
        names = ", ".join(f"{motor.name} (id {motor.id})" for motor in motors)
        return f"The {self.label}'s {names} on {self._transport.address}"

    def read(self, register: Register, motors: Sequence[Motor] | None = None) -> list[float]:
        """Return one register of each of the motors, by default of all."""
        motors = self.motors if motors is None else motors
        return self._exchange(motors, [damiao.read_register(motor.id, register) for motor in motors])

    def write(self, motor: Motor, register: Register, value: float) -> None:
        """Set a motor's register, and raise GoodtakeError unless the motor echoes the value."""
        request = damiao.write_register(motor.id, register, value)
        if self._exchange([motor], [request]) != [damiao.register_value(request.data)]:
            raise GoodtakeError(
                f"{self.name(motor)} refused {value:g} for its {register.name.lower()} setting. "
                "Its firmware may be too old."
            )

    def close(self) -> None:
        self._transport.close()

    def _exchange(self, motors: Sequence[Motor], requests: Sequence[CanFrame]) -> list[float]:
        by_id = {motor.id: request for motor, request in zip(motors, requests, strict=True)}
        self._drain()
        self._register_replies.clear()
        self._ask_or_raise(
            motors,
            lambda motor: self._transmit(by_id[motor.id]),
            lambda motor: by_id[motor.id].data[:4] in self._register_replies,
        )
        return [self._register_replies[request.data[:4]] for request in requests]

    def _switch(self, motors: Sequence[Motor], on: bool) -> list[Motor]:
        self._drain()
        since_ns = self.wiring.now_mono_ns()
        return self._ask_until(
            motors,
            lambda motor: self.send(
                motor, damiao.order(motor.id, MotorCommand.ENABLE if on else MotorCommand.DISABLE)
            ),
            lambda motor: motor.state_mono_ns >= since_ns and motor.state.enabled == on,
        )

    def _ask_or_raise(
        self, motors: Iterable[Motor], ask: Callable[[Motor], None], done: Callable[[Motor], bool]
    ) -> None:
        if silent := self._ask_until(motors, ask, done):
            raise self._no_answer(silent)

    def _ask_until(
        self, motors: Iterable[Motor], ask: Callable[[Motor], None], done: Callable[[Motor], bool]
    ) -> list[Motor]:
        """Ask each motor until it is done, a few times at most. Return those that are still not done."""
        waiting = list(motors)
        for _ in range(_TRIES):
            for motor in waiting:
                ask(motor)
            if not (waiting := self._wait(waiting, done, _REPLY_TIMEOUT_S)):
                break
        return waiting

    def _no_answer(self, motors: Sequence[Motor]) -> GoodtakeError:
        if self.failure:
            return GoodtakeError(f"The {self.label}'s {self.failure}.")
        if len(motors) == len(self.motors):
            advice = "Check the arm's power, its emergency stop and its CAN cable"
        else:
            advice = "Check the cables to that motor, and that its master id is its id plus 0x10"
        return GoodtakeError(f"{self.describe(motors)} gave no answer. {advice}.")

    def _wait(self, motors: list[Motor], done: Callable[[Motor], bool], timeout_s: float) -> list[Motor]:
        """Take in replies until the motors are done or the time is up. Return those that are not done."""
        deadline_ns = self.wiring.now_mono_ns() + timeout_s * 1e9
        while True:
            self.while_waiting()
            late = self.wiring.now_mono_ns() > deadline_ns
            self._drain()
            if not (motors := [motor for motor in motors if not done(motor)]) or late:
                return motors
            self.wiring.sleep(0.0003)

    def _transmit(self, frame: CanFrame) -> None:
        try:
            self._transport.send(frame)
        except OSError as error:
            self._fail(error)

    def _drain(self) -> None:
        try:
            frames = self._transport.receive()
        except OSError as error:
            self._fail(error)
            return
        for can_id, data in frames:
            if (motor := self._by_reply_id.get(can_id)) is None or data[0] & 0x0F != motor.id:
                continue
            self.failure = None
            if damiao.is_register_reply(motor.id, data):
                self._register_replies[data[:4]] = damiao.register_value(data)
            elif motor.scales is not None:
                motor.state, motor.state_mono_ns = damiao.state(motor.scales, data), motor.asked_mono_ns
                if not motor.awaited and motor.lost_replies:
                    motor.lost_replies -= 1  # It was only late.
                motor.awaited = False

    def _fail(self, error: OSError) -> None:
        bus, cause = f"bus {self._transport.address}", error.strerror or error
        if isinstance(error, CanQueueFullError):
            self.failure = f"{bus} is silent: {cause}. {error.ADVICE}"
        else:
            self.failure = f"{bus} has failed: {cause}. Check its adapter and cable, and that the bus is up"
