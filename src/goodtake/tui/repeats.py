"""Telling a key that is held down from one that is pressed again."""

import math
import time
from collections.abc import Callable

_SETTLE_S = 0.7
"""Longer than a keyboard waits before it repeats a key."""
_REPEAT_S = 0.15


class RepeatFilter:
    """A terminal cannot tell a foot that rests on a pedal from many presses, except by their timing."""

    def __init__(self, mono_s: Callable[[], float] = time.monotonic) -> None:
        self._mono_s = mono_s
        self._key: object = None
        self._counted_s = self._seen_s = -math.inf

    def counts(self, key: object) -> bool:
        now_s = self._mono_s()
        is_repeat = key == self._key and (
            now_s - self._counted_s < _SETTLE_S or now_s - self._seen_s < _REPEAT_S
        )
        self._key, self._seen_s = key, now_s
        if not is_repeat:
            self._counted_s = now_s
        return not is_repeat
