"""The base screen for a rig with a person at it: it connects the keys and pedals to holds and questions."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding

from goodtake.base.errors import RefusedError
from goodtake.collect.status import StationStatus
from goodtake.shifts.confirmations import (
    QUESTION_LIFETIME_S,
    Confirmations,
    Destination,
    Question,
    warning_on_leaving,
)
from goodtake.tui.shift.banner import ChoiceMenu
from goodtake.tui.shift.banner_content import BannerContent, PedalAction, choice_banner
from goodtake.tui.shift.pedal_listener import PEDALS, PedalPressed, listen
from goodtake.tui.shift.question_labels import question_banner
from goodtake.tui.shift.screen import RigScreen

HOLD_KEY = Binding("h", "hold", "Hold arms", tooltip="Hold the arms where they are, at any time")
LEFT_PEDAL_KEY = Binding("a", "pedal(0)", "Left pedal: hold the arms", show=False)
PARK_KEY = Binding("p", "ask('park')", "Park", tooltip="Park the arms and switch them off. It asks first")
LEAVE_KEY = Binding("escape,q", "leave", "Leave", key_display="esc", tooltip="Hold the arms, and leave")


class AttendedScreen(RigScreen):
    """A rig's screen on which the left pedal always holds the arms, and every move is confirmed first.

    `Confirmations` decides what is asked. This class shows the question and passes the answer on.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.confirmations = Confirmations(self.rig_thread)
        self._choice: PedalAction | None = None
        """Which of the banner's further choices is on the right pedal."""
        self._chosen_mono_s = 0.0
        self._menu = ChoiceMenu("More", id="choices")
        self._has_shown_notices = False
        self._stop_listening = threading.Event()

    def body(self) -> ComposeResult:
        yield from super().body()
        yield self._menu

    def on_mount(self) -> None:
        self.app.before_quit, self.app.hold_arms = self._before_quit, self.rig_thread.hold
        if section := self.cycle.rig.info.pedals:
            arguments = (section, self.rig_thread, self.post_message, self._stop_listening)
            threading.Thread(target=listen, args=arguments, name="pedals", daemon=True).start()

    def on_unmount(self) -> None:
        self.app.before_quit = self.app.hold_arms = None
        self._stop_listening.set()
        self.rig_thread.close()
        self.rig_thread.join()
        info, status = self.cycle.rig.info, self.status()
        if status and not info.simulated and (warning := warning_on_leaving(info.name, status.arms)):
            self.app.exit_messages.append(warning)
        if self.confirmations.destination is Destination.QUIT:
            self.app.exit()

    def on_key(self, event: events.Key) -> None:
        """Move the mark of an open menu with the up and down keys."""
        more = self.banner.content.more
        if event.key in ("up", "down") and self._choice in more:
            index = more.index(self._choice) + (1 if event.key == "down" else -1)
            self.open_menu_at(more[index % len(more)])

    async def on_pedal_pressed(self, message: PedalPressed) -> None:
        if message.press.holds:
            self.action_hold()
        else:
            await self._press(PEDALS.index(message.press.pedal))

    async def action_pedal(self, pedal: int) -> None:
        """Handle a pedal press. The left pedal holds the arms in every state, however soon it is repeated."""
        if PEDALS[pedal] == "left":
            self.repeats.counts(pedal)  # So that the same foot on the middle pedal does not count.
            self.action_hold()
        else:
            await super().action_pedal(pedal)

    def action_hold(self) -> None:
        self.rig_thread.hold()
        self.action_cancel()

    def action_more(self) -> None:
        self.app.clear_notifications()  # They lie over the menu.
        more = self.banner.content.more
        index = more.index(self._choice) + 1 if self._choice in more else 0
        self.open_menu_at(more[index] if index < len(more) else None)

    def open_menu_at(self, choice: PedalAction | None) -> None:
        """Put one of the banner's further choices on the right pedal. None closes the menu."""
        self._choice, self._chosen_mono_s = choice, time.monotonic()
        self.poll()

    def action_ask(self, question: str) -> None:
        with self._showing_refusals():
            self.confirmations.ask(Question(question))

    def action_confirm(self) -> None:
        self.confirmations.confirm()
        self.poll()

    def action_cancel(self) -> None:
        self._choice = None
        self.confirmations.cancel()
        self.poll()

    def action_leave(self, by_pedal: bool = False) -> None:
        if self.confirmations.question or (self._choice and not by_pedal):
            self.action_hold()
            return
        with self._showing_refusals():
            self.confirmations.leave(by_pedal)

    def action_close(self) -> None:
        self.confirmations.question = None
        self.rig_thread.close()

    async def _press(self, pedal: int) -> None:
        if is_choosing := PEDALS[pedal] == "right" and self._choice is not None:
            self._choice = None
        await super()._press(pedal)
        if is_choosing:
            self.poll()

    def _content_to_show(self, status: StationStatus | None) -> BannerContent:
        """Return the banner and pedal labels to show now. An open question goes before anything else."""
        if status and not self._has_shown_notices:
            self._has_shown_notices = True
            for notice in status.notices:
                self.rig_thread.messages.put(notice)
        self.confirmations.update()
        content, question = self.banner_content(status), self.confirmations.question
        is_old = time.monotonic() - self._chosen_mono_s > QUESTION_LIFETIME_S
        if question or is_old or self._choice not in content.more:
            self._choice = None
        self._menu.show_choices(content.more, self._choice)
        if question:
            return question_banner(question, self.cycle.rig.info.embodiment, status.arms if status else None)
        return choice_banner(content, content.more.index(self._choice)) if self._choice else content

    def _is_view_covered(self) -> bool:
        return bool(self._choice or self.confirmations.question) or super()._is_view_covered()

    def _before_quit(self) -> bool:
        self._choice = None
        with self._showing_refusals():
            return self.confirmations.quit()
        return False

    @contextmanager
    def _showing_refusals(self) -> Iterator[None]:
        """Tell the operator why a request is refused, if it is, and then redraw the banner."""
        try:
            yield
        except RefusedError as error:
            self.app.tell(str(error), "warning")
        self.poll()
