"""The station's connection to the control process: sends requests and heartbeats, receives ticks
and status.
"""

import os
import select
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from threading import Condition, Lock, Thread
from typing import Any, Protocol

from pydantic import TypeAdapter

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.collect.control.channel import Message, MessageChannel, fingerprint
from goodtake.collect.control.loop import ArmRequest, Detail
from goodtake.collect.control.process import start_control_process
from goodtake.collect.status import ArmsStatus, ArmState, StopEvent
from goodtake.rigs.interface import Rig, RigInfo
from goodtake.rigs.lock import in_use, socket_path
from goodtake.rigs.stop_reasons import StopCause, StopReason

_HEARTBEAT_PERIOD_S = 0.025
"""The longest time between heartbeats. The arms hold after about seven are missed."""
_ANSWER_TIMEOUT_S = 30.0
"""How long a request may take. Switching on waits for many motors, each with several tries."""
_HANDOVER_TIMEOUT_S = 3.0
"""How long to wait for an ending control process to let go of the rig's devices."""
_UNRESPONSIVE_NS = 500_000_000
"""How long the control process may be silent before the operator is warned."""
_PROCESS_LOST = (
    "The control process is lost. If the arms are raised, support them. Then start goodtake again."
)
_ARMS_STATUS, _STOP = TypeAdapter(ArmsStatus), TypeAdapter(StopEvent)


class ControlListener(Protocol):
    """Receives what the control process sends.

    Its methods are called on the thread that also carries the heartbeat, so none of them may wait.
    """

    def add_ticks(self, records: bytes) -> None: ...
    def note_arms(self, arms: ArmsStatus) -> None: ...
    def note_stop(self, stop: StopEvent, records: bytes | None, now_mono_ns: int) -> None: ...
    def keep_up(self, now_mono_ns: int) -> None: ...
    def fail(self, reason: str, now_mono_ns: int) -> None: ...


class ControlClient:
    """A connection to the rig's control process, which it starts if none was left running."""

    def __init__(self, rig: Rig, listener: ControlListener) -> None:
        self._info, self._listener = rig.info, listener
        self._channel, greeting = _attach(rig)
        self._arms = _arms_from(greeting["arms"])
        self._heard_mono_ns = time.monotonic_ns()
        self._sending, self._changed = Lock(), Condition()
        self._asked = 0
        self._answers: dict[int, str | None] = {}
        self._stop_awaiting_records: StopEvent | None = None
        self._open = True
        self._send({"pid": os.getpid()})
        self._thread = Thread(target=self._run, name="control link", daemon=True)
        self._thread.start()

    def arms(self) -> ArmsStatus:
        """Return the arms' latest status, with a warning if the control process has gone quiet."""
        arms = self._arms
        if self._open and time.monotonic_ns() - self._heard_mono_ns > _UNRESPONSIVE_NS:
            return replace(arms, rate_hz=0.0, warnings=(*arms.warnings, "The control loop is not ticking."))
        return arms

    def request(self, request: ArmRequest, detail: Detail) -> None:
        """Send a request and wait for its answer. Raises RefusedError if it was refused."""
        with self._changed:
            number = self._asked = self._asked + 1
            self._send({"request": request, "number": number, "detail": detail and vars(detail)})
            self._changed.wait_for(lambda: number in self._answers or not self._open, _ANSWER_TIMEOUT_S)
            if number not in self._answers:
                raise GoodtakeError("The control process does not answer." if self._open else _PROCESS_LOST)
            if (error := self._answers.pop(number)) is not None:
                raise RefusedError(error)

    def close(self) -> None:
        """Disconnect. If the arms are off, wait for the control process to end."""
        self._open = False
        self._thread.join()
        self._channel.socket.close()
        if self._arms.state is ArmState.OFF or self._arms.cause is StopCause.SWITCH_OFF_FAILED:
            _wait_until(lambda: not in_use(self._info))

    def _run(self) -> None:
        try:
            while self._open:
                select.select([self._channel.socket], [], [], _HEARTBEAT_PERIOD_S)
                self._send(b"")
                for message in self._channel.receive():
                    self._heard_mono_ns = time.monotonic_ns()
                    self._handle(message)
                self._listener.keep_up(time.monotonic_ns())
        except ConnectionError:
            pass
        finally:
            if self._open:
                state = ArmState.OFF if self._arms.state is ArmState.OFF else ArmState.FAULT
                lost, now = StopReason(StopCause.CONTROL_PROCESS_LOST, _PROCESS_LOST), time.monotonic_ns()
                self._arms = replace(self._arms, state=state, rate_hz=0.0, **vars(lost))
                if state is ArmState.FAULT:
                    self._listener.note_stop(StopEvent(lost, state, now), None, now)
            self._listener.fail(_PROCESS_LOST, time.monotonic_ns())
            with self._changed:
                self._open = False
                self._changed.notify_all()

    def _handle(self, message: Message) -> None:
        if isinstance(message, bytes):
            stop, self._stop_awaiting_records = self._stop_awaiting_records, None
            if stop is None:
                self._listener.add_ticks(message)
            else:
                self._listener.note_stop(stop, message, time.monotonic_ns())
        elif "stop" in message:
            self._stop_awaiting_records = _STOP.validate_python(message["stop"])
        elif "arms" in message:
            self._arms = _arms_from(message["arms"])
            self._listener.note_arms(self._arms)
        else:
            with self._changed:
                self._answers[message["answer"]] = message["error"]
                self._changed.notify_all()

    def _send(self, message: Message) -> None:
        with self._sending, suppress(OSError):  # Receiving notices a dead line, after its last words.
            self._channel.send(message)


def arms_in_use(info: RigInfo) -> tuple[int, ArmsStatus] | None:
    """Return the process id of the recorder that has a rig, and its arms' status. None if none has it."""
    if (called := _connect_to_process(info)) is None:
        return None
    channel, greeting = called
    channel.socket.close()
    if not greeting.get("taken_by") or "arms" not in greeting or greeting["fingerprint"] != fingerprint(info):
        return None
    return greeting["taken_by"], _arms_from(greeting["arms"])


def _arms_from(sent: dict[str, Any]) -> ArmsStatus:
    return _ARMS_STATUS.validate_python(sent)


def _attach(rig: Rig) -> tuple[MessageChannel, dict[str, Any]]:
    info = rig.info
    if (called := _connect_to_process(info)) is None:
        # One that has just lost its station may still be closing its buses, or still opening them.
        _wait_until(lambda: not in_use(info))
        if (called := _connect_to_process(info)) is None:
            start_control_process(rig)
            called = _connect_to_process(info)
    if called is None:
        raise GoodtakeError(f"The control process of the rig {info.name} does not answer. Try again.")
    channel, greeting = called
    if "taken_by" in greeting:
        channel.socket.close()
        raise RefusedError(
            f"The rig {info.name} is being used by another recorder (process {greeting['taken_by']}). "
            "Quit that one first."
        )
    if greeting["fingerprint"] != fingerprint(info):
        channel.socket.close()
        raise RefusedError(
            f"The arms of the rig {info.name} are being held under an earlier rig file, calibration or "
            f"goodtake, or with another leader. Clear their way to the rest pose, park them with "
            f"`kill {greeting['pid']}`, then start again."
        )
    return called


def _connect_to_process(info: RigInfo) -> tuple[MessageChannel, dict[str, Any]] | None:
    line = socket.socket(socket.AF_UNIX)
    with suppress(FileNotFoundError, ConnectionError):
        line.connect(str(socket_path(info)))
        channel = MessageChannel(line)
        while select.select([line], [], [], _ANSWER_TIMEOUT_S)[0]:
            if (messages := channel.receive()) and isinstance(messages[0], dict):
                return channel, messages[0]
    line.close()
    return None


def _wait_until(condition: Callable[[], bool]) -> None:
    deadline_s = time.monotonic() + _HANDOVER_TIMEOUT_S
    while not condition() and time.monotonic() < deadline_s:
        time.sleep(0.01)
