"""Foot pedals as Linux shows them: input events, here through a FIFO."""

import os
import struct

KEYS = {"left": 30, "middle": 48, "right": 46}


class EmulatedPedals:
    def __init__(self, folder):
        self.path = folder / "pedals-event-kbd"
        os.mkfifo(self.path)
        self._descriptor = os.open(self.path, os.O_RDWR)
        self._clock_us = 1_800_000_000_000_000

    def event(self, pedal, value, after_s=0.1):
        """1 is down, 0 up and 2 the keyboard's repeat. Each comes with a scan code and a sync."""
        self._clock_us += round(after_s * 1e6)
        for fields in ((4, 4, 0x70004), (1, KEYS.get(pedal, pedal), value), (0, 0, 0)):
            os.write(self._descriptor, struct.pack("qqHHi", *divmod(self._clock_us, 10**6), *fields))

    def press(self, pedal, long=False):
        self.event(pedal, 1)
        self.event(pedal, 0, after_s=1.0 if long else 0.1)

    def unplug(self):
        os.close(self._descriptor)
