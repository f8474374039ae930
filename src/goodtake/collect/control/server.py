"""Runs the control loop in real time inside the control process, and serves one station at a time.

It touches no disk, database or screen, and outlives its station.
"""

import os
import socket
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from goodtake.base.errors import GoodtakeError
from goodtake.collect.control.approach import JointPath
from goodtake.collect.control.channel import Message, MessageChannel, fingerprint, lists_to_tuples
from goodtake.collect.control.loop import ArmRequest, ControlLoop, Detail
from goodtake.collect.control.policy_targets import PolicyTarget
from goodtake.collect.status import ArmsStatus
from goodtake.rigs.interface import RigInfo
from goodtake.rigs.leaders.jog.interface import KeyAction, KeyCommand
from goodtake.rigs.stop_reasons import StopCause, StopReason
from goodtake.robots.kinematics import Box

STATION_SILENT_NS = 170_000_000
"""How long the station's heartbeat may be missing before the arms hold, so that they do within 200 ms."""
_BATCH_NS = 20_000_000
"""How often tick records are sent to the station."""
_STATUS_NS = 100_000_000
"""How often the arms' status is sent while their state does not change."""
_FIRST_STATION_NS = 10_000_000_000
"""How long a new control process waits for its first station before it ends."""
_NOTHING_TO_HOLD_S = 10.0
"""How long every motor may be silent before a process with no station ends."""
_MAX_UNSENT_BYTES = 8_000_000
"""The backlog at which tick records for a frozen station are dropped, to bound memory."""
_STARTS = (ArmRequest.ENGAGE, ArmRequest.RELEASE_CLUTCH, ArmRequest.GO_TO, ArmRequest.POWER_LEADERS)
"""The requests that show the rig is wanted again, after a signal has asked the process to end."""


def _detail_of(request: ArmRequest, sent: dict[str, Any] | None) -> Detail:
    if sent is None:
        return None
    if request is ArmRequest.HOLD:
        return StopReason(StopCause(sent["cause"]), sent["reason"], sent["joint"])
    if request is ArmRequest.GO_TO:
        return JointPath(tuple(map(tuple, sent["waypoints_rad"])))
    if request is ArmRequest.PRESS_KEY:
        return KeyCommand(KeyAction(sent["action"]))
    return (Box if request is ArmRequest.BOUND else PolicyTarget)(**lists_to_tuples(sent))


def _as_json(arms: ArmsStatus) -> dict[str, Any]:
    """Return a status as JSON values. `asdict` would copy every number, within the control tick."""
    return {**vars(arms), "jog": arms.jog and vars(arms.jog)}


class ControlServer:
    """Ticks a control loop on time, carries out its station's requests, and holds the arms if that goes."""

    def __init__(self, info: RigInfo, loop: ControlLoop, listener: socket.socket) -> None:
        self.asked_to_end = False
        """Set by a signal handler."""
        self._info, self._loop, self._listener = info, loop, listener
        self._fingerprint = fingerprint(info)
        self._station: MessageChannel | None = None
        self._station_pid = None
        self._ending = False
        self._records: list[bytes] = []
        self._reported_since_mono_ns = loop.since_mono_ns
        self._heard_mono_ns = self._sent_mono_ns = self._reported_mono_ns = time.monotonic_ns()
        self._stay_until_mono_ns = self._heard_mono_ns + _FIRST_STATION_NS

    def run(self) -> None:
        """Tick until the process is not needed: no station wants it, and the arms are off or no motor
        answers.
        """
        period_ns = round(1e9 / self._info.control_rate_hz)
        due = time.monotonic_ns()
        while True:
            self._listen()
            self._records.append(self._loop.tick(due))
            now = time.monotonic_ns()
            if self._state_changed or now - self._sent_mono_ns >= _BATCH_NS - period_ns / 2:
                self._report(now)
                self._accept_station()
                if self._should_exit(now):
                    return
            # Ticks that were missed are skipped, not hurried through, and show as such in the log.
            now = time.monotonic_ns()
            due += max(1, (now - due) // period_ns + 1) * period_ns
            time.sleep((due - now) / 1e9)

    @property
    def _state_changed(self) -> bool:
        return self._loop.since_mono_ns != self._reported_since_mono_ns

    def _listen(self) -> None:
        if self.asked_to_end:
            self.asked_to_end, self._ending = False, True
            self._loop.lower_leaders()
            with suppress(GoodtakeError):  # Arms with a fault cannot be trusted to move, so they hold.
                self._loop.request(ArmRequest.PARK)
        if self._station is None:
            return
        try:
            messages = self._station.receive()
        except ConnectionError:
            self._drop_station()
            return
        if not messages and time.monotonic_ns() - self._heard_mono_ns > STATION_SILENT_NS:
            self._hold("The station stopped answering.")
        for message in messages:
            if isinstance(message, dict):
                self._handle_request(message)
            self._heard_mono_ns = time.monotonic_ns()

    def _handle_request(self, message: dict[str, Any]) -> None:
        if "pid" in message:
            self._station_pid = message["pid"]
            return
        error = None
        try:
            request = ArmRequest(message["request"])
            self._loop.request(request, _detail_of(request, message["detail"]))
            self._ending &= request not in _STARTS
        except GoodtakeError as refusal:
            error = str(refusal)
        except Exception as failure:
            self._loop.fault(error := f"The arms' driver failed: {failure!r}.")
        self._report_stops()
        self._send(self._status(), {"answer": message["number"], "error": error})

    def _report(self, now_mono_ns: int) -> None:
        records, self._records, self._sent_mono_ns = b"".join(self._records), [], now_mono_ns
        if self._station is None or self._station.unsent_bytes > _MAX_UNSENT_BYTES:
            self._reported_since_mono_ns = self._loop.since_mono_ns
            self._send()
            return
        if self._state_changed or now_mono_ns - self._reported_mono_ns >= _STATUS_NS:
            self._send(records, self._status())
        else:
            self._send(records)
        self._report_stops()

    def _report_stops(self) -> None:
        """Send new holds and faults to the station. While none is attached, they wait in the control loop."""
        if self._station_pid is None:
            return
        for stop, records in self._loop.collect_stops():
            self._send({"stop": asdict(stop)}, records)

    def _status(self) -> dict[str, Any]:
        self._reported_since_mono_ns, self._reported_mono_ns = self._loop.since_mono_ns, time.monotonic_ns()
        return {"arms": _as_json(self._loop.status())}

    def _accept_station(self) -> None:
        try:
            caller = MessageChannel(self._listener.accept()[0])
        except OSError:
            return
        greeting = {"pid": os.getpid(), "fingerprint": self._fingerprint}
        if self._station is not None:
            with suppress(ConnectionError), caller.socket:
                caller.send(
                    {**greeting, "taken_by": self._station_pid, "arms": _as_json(self._loop.status())}
                )
            return
        self._station, self._heard_mono_ns, self._stay_until_mono_ns = caller, time.monotonic_ns(), 0
        self._send({**greeting, **self._status()})

    def _send(self, *messages: Message) -> None:
        try:
            if self._station is not None:
                self._station.send(*messages)
        except ConnectionError:
            self._drop_station()

    def _drop_station(self) -> None:
        if self._station is not None:
            self._station.socket.close()
        self._station = self._station_pid = None
        self._hold("The station closed or was killed.")
        self._loop.request(ArmRequest.BOUND, None)

    def _hold(self, reason: str) -> None:
        trouble = StopReason(StopCause.STATION_LOST, reason)
        if not self._ending:
            self._loop.hold(trouble)
        self._loop.lower_leaders(trouble)
        self._loop.request(ArmRequest.STEER, None)

    def _should_exit(self, now_mono_ns: int) -> bool:
        unwanted = self._ending or (self._station is None and now_mono_ns > self._stay_until_mono_ns)
        if self._loop.leaders_are_on and not self._loop.is_commanding:
            return False  # They switch off once they have sunk.
        return unwanted and (not self._loop.is_commanding or self._loop.silent_for_s > _NOTHING_TO_HOLD_S)
