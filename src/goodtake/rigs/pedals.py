"""USB foot pedals, read as Linux input events, so that they need no display and no window's focus."""

import errno
import select
import time
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from goodtake.base.errors import GoodtakeError
from goodtake.base.toml_file import Section
from goodtake.rigs.wire.input_events import EV_KEY, InputDevice, advice_on_opening

type Pedal = Literal["left", "middle", "right"]

LONG_PRESS_S = 0.8
"""How long a pedal must stay down for a long press, which holds the arms."""
_BOUNCE_S = 0.03
"""A press this soon after a release is the switch bouncing, and is ignored."""
_UP, _DOWN = 0, 1
_KEY_ROWS = {2: "1234567890", 16: "qwertyuiop", 30: "asdfghjkl", 44: "zxcvbnm"}
_KEY_CODES = {key: code for first, row in _KEY_ROWS.items() for code, key in enumerate(row, first)}
_KEY_CODES.update(enter=28, space=57, up=103, pageup=104, left=105, right=106, down=108, pagedown=109)


def _key_code(key: object) -> object:
    if not isinstance(key, str):
        return key
    if (code := _KEY_CODES.get(key.strip().lower().removeprefix("key_"))) is None:
        raise ValueError(f"{key!r} is not a known key. Give a letter, or the number that `evtest` shows")
    return code


type _Key = Annotated[int, BeforeValidator(_key_code), Field(ge=1, le=0x2FF)]


class PedalsSection(Section):
    """A rig file's `[pedals]` table: the event device, and the key code that each pedal sends."""

    device: str = Field(min_length=1)
    left: _Key = _KEY_CODES["a"]
    middle: _Key = _KEY_CODES["b"]
    right: _Key = _KEY_CODES["c"]

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({self.left, self.middle, self.right}) < 3:
            raise ValueError("two pedals have the same key (unless you say otherwise they are A, B and C)")
        return self


@dataclass(frozen=True)
class PedalPress:
    """One press of one pedal."""

    pedal: Pedal
    long: bool = False
    """True for a long press, which is reported once it has lasted LONG_PRESS_S.

    A short press is reported when the foot lifts.
    """

    @property
    def holds(self) -> bool:
        """True if the press holds the arms, and does nothing else."""
        return self.long or self.pedal == "left"


class Pedals:
    """Reads presses from the pedals' device. While it is open, their keys reach no other program.

    The left pedal holds the arms, so it is reported on its way down. A short press of another pedal is
    dropped if a second pedal was down at any time during it: one foot has landed on two.
    """

    def __init__(self, section: PedalsSection) -> None:
        self._device = section.device
        self._pedals: dict[int, Pedal] = {
            section.left: "left",
            section.middle: "middle",
            section.right: "right",
        }
        self._down: dict[Pedal, tuple[float, float]] = {}
        """When each went down, by the event's clock and by ours, until it is reported as a long press."""
        self._is_left_down = False
        self._overlapped: set[Pedal] = set()
        self._lifted_s: dict[Pedal, float] = {}

    def __enter__(self) -> Self:
        try:
            self._input = InputDevice(self._device)
        except OSError as error:
            advice = advice_on_opening(
                error, "Plug them in, or correct `device` under [pedals] in the rig file."
            )
            raise GoodtakeError(
                f"The pedals at {self._device} do not open: {error.strerror}. {advice}"
            ) from error
        try:
            self._input.grab()
        except OSError as error:
            if error.errno == errno.EBUSY:
                self._input.close()
                raise GoodtakeError(f"Another program has the pedals at {self._device}. Close it.") from error
        return self

    def __exit__(self, *_: object) -> None:
        self._input.close()

    def read(self, timeout_s: float) -> list[PedalPress]:
        """Return the presses as soon as there is one, or an empty list after the timeout."""
        deadline_s = time.monotonic() + timeout_s
        while True:
            wake_s = min([deadline_s, *(since_s + LONG_PRESS_S for _, since_s in self._down.values())])
            ready, _, _ = select.select([self._input], [], [], max(wake_s - time.monotonic(), 0))
            presses = self._events() if ready else []
            for pedal, (_, since_s) in list(self._down.items()):
                if time.monotonic() - since_s >= LONG_PRESS_S:
                    del self._down[pedal]
                    presses.append(PedalPress(pedal, long=True))
            if presses or time.monotonic() >= deadline_s:
                return presses

    def _events(self) -> list[PedalPress]:
        try:
            events, presses = self._input.read(), []
        except OSError as error:
            raise GoodtakeError(
                f"The pedals at {self._device} were unplugged. The keyboard still works."
            ) from error
        for at_s, kind, code, value in events:
            if kind != EV_KEY or (pedal := self._pedals.get(code)) is None:
                continue
            if pedal == "left" and value in (_DOWN, _UP):
                self._is_left_down = value == _DOWN
            if value == _DOWN and abs(at_s - self._lifted_s.get(pedal, -1)) > _BOUNCE_S:
                if pedal == "left":
                    presses.append(PedalPress(pedal))
                else:
                    self._overlapped.discard(pedal)
                    self._down[pedal] = at_s, time.monotonic()
                if len(self._down) + self._is_left_down > 1:
                    self._overlapped.update(self._down)
            elif value == _UP:
                self._lifted_s[pedal] = at_s
                if (down := self._down.pop(pedal, None)) is None:
                    continue
                is_long = at_s - down[0] >= LONG_PRESS_S
                if is_long or pedal not in self._overlapped:
                    presses.append(PedalPress(pedal, long=is_long))
        return presses
