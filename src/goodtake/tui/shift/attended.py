"""A rig with a person at it: holding, leaving, and the questions asked before the arms move."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from textual.binding import Binding

from goodtake.collect.status import ArmState, StationStatus
from goodtake.tui.shift.faces import QUESTIONS, Face
from goodtake.tui.shift.presses import PEDALS, Pressed, listen
from goodtake.tui.shift.screen import RigScreen
from goodtake.tui.shift.sounds import Cue

_QUESTION_S = 30
"""Then it lapses, so that a stray press much later confirms nothing."""

HOLD_KEY = Binding(
    "h", "hold", "Hold arms", priority=True, tooltip="Hold the arms where they are, at any time"
)
PARK_KEY = Binding("p", "ask('park')", "Park", tooltip="Park the arms and switch them off. It asks first")
LEAVE_KEY = Binding("escape,q", "leave", "Leave", key_display="esc", tooltip="Hold the arms, and leave")


class AttendedScreen(RigScreen):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._question: str | None = None
        self._asked_mono_s = 0.0
        self._leaves_once_parked = self._quits = self._has_noticed = False
        self._stop_listening = threading.Event()

    def on_mount(self) -> None:
        self.app.before_quit = self._before_quit
        if section := self.driver.rig.info.pedals:
            arguments = (section, self.driver, self.post_message, self._stop_listening)
            threading.Thread(target=listen, args=arguments, name="pedals", daemon=True).start()

    def on_unmount(self) -> None:
        self.app.before_quit = None
        self._stop_listening.set()
        self.driver.close()
        self.driver.join()
        if not self.driver.rig.info.simulated and self._arms() is not ArmState.OFF:
            self.app.farewell.append(
                f"The arms of '{self.driver.rig.info.name}' were left holding, with their motors on. "
                "Recording on that rig again takes them back."
            )
        if self._quits:
            self.app.exit()

    def asked(self, status: StationStatus | None) -> Face | None:
        """The question that waits for its answer, which goes before any other face."""
        if status and not self._has_noticed:
            self._has_noticed = True
            for notice in status.notices:
                self.driver.messages.put(notice)
        arms = status.arms.state if status else None
        if self._leaves_once_parked and arms is ArmState.OFF:
            self.driver.close()
        overtaken = arms is ArmState.FAULT and self._question not in ("release", "abandon")
        if self._question and (overtaken or time.monotonic() - self._asked_mono_s > _QUESTION_S):
            self._question, self._quits = None, False
        return replace(QUESTIONS[self._question], cue=Cue.QUESTION) if self._question else None

    async def on_pressed(self, message: Pressed) -> None:
        if message.press.long:
            self.action_cancel()
        else:
            await self._press(PEDALS.index(message.press.pedal))

    def action_hold(self) -> None:
        self.driver.hold()
        self.action_cancel()

    def action_clear_fault(self) -> None:
        self.driver.clear_fault()

    def action_ask(self, question: str) -> None:
        if self._is_mid_take() or (question == "park" and self._arms() is ArmState.OFF):
            return
        if question == "park" and self._arms() is ArmState.FAULT:
            self.app.tell("Arms with a fault cannot be parked. Clear the fault first.", "warning")
            return
        self._ask(question)

    def _ask(self, question: str) -> None:
        self._question, self._asked_mono_s = question, time.monotonic()
        if self.driver.rig.info.simulated:
            self.action_confirm()
        self.poll()

    def action_confirm(self) -> None:
        question, self._question = self._question, None
        self._leaves_once_parked = question == "leave"
        if question:
            self._moves().get(question, self.driver.park)()

    def action_cancel(self) -> None:
        self._question = None
        self._leaves_once_parked = self._quits = False
        self.poll()

    def action_leave(self) -> None:
        if self._question:
            self.action_hold()
            return
        self.driver.hold()
        if self._is_mid_take():
            return
        if self.driver.rig.info.simulated or self._arms() is ArmState.OFF:
            self.driver.close()
        else:
            self.action_ask("abandon" if self._arms() is ArmState.FAULT else "leave")

    def action_close(self) -> None:
        self._question = None
        self.driver.close()

    def _moves(self) -> dict[str, Callable[[], None]]:
        return {"engage": self.driver.engage, "release": self.driver.release}

    def _before_quit(self) -> bool:
        """Ctrl-C holds the arms and asks about parking. In mid-take, or pressed again, it does not ask."""
        if self._quits or self.driver.state.mid_take:
            self.driver.close()  # First, so that a trial is known to be cut short and not stopped.
            self.driver.hold()
            return True
        self._question = None
        self.action_leave()
        self._quits = True
        return False

    def _arms(self) -> ArmState:
        return status.arms.state if (status := self.status()) else ArmState.OFF

    def _is_mid_take(self) -> bool:
        if mid_take := self.driver.state.mid_take:
            self.app.tell("Stop the take first.", "warning")
        return bool(mid_take)
