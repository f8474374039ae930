"""Runs a real rig: the arms in a control process, and a thread here for each camera and sensor."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from importlib import import_module
from threading import Event, Thread, current_thread, main_thread

from goodtake.collect.control.client import ControlClient
from goodtake.collect.control.loop import ArmRequest, Detail
from goodtake.collect.recorder.camera_feed import CameraFeed
from goodtake.collect.recorder.recorder import Recorder
from goodtake.collect.recorder.sensor_feed import SensorFeed
from goodtake.collect.status import ArmsStatus
from goodtake.rigs.interface import Rig

_READ_TIMEOUT_S = 0.2
_REOPEN_EVERY_S = 1.0
_SILENCE_TIMEOUT_S = 5.0
"""How long a camera or sensor may send nothing before it is reopened, and is awaited at the start."""
_SWITCH_INTERVAL_S = 0.001
"""Python's thread switch interval while a rig runs, so that a busy screen cannot delay the heartbeat."""


class RealTimeRunner:
    """The `LoopRunner` of a rig that runs on the computer's clock.

    A camera or sensor that fails never keeps the operator from the arms: it shows in the status, and is
    retried.
    """

    def __init__(self, rig: Rig, recorder: Recorder) -> None:
        import_module("av")  # Now, and not at the first take's expense.
        self._recorder = recorder
        self._closing = Event()
        with ExitStack() as stack:
            self._client = ControlClient(rig, recorder)
            stack.callback(self._client.close)
            # A screen that is busy drawing must give way to frames and heartbeats soon.
            stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(_SWITCH_INTERVAL_S)
            for feed in recorder.all_feeds:
                thread = Thread(target=self._capture, args=(feed,), name=feed.info.name, daemon=True)
                thread.start()
                stack.callback(thread.join, 2 * _REOPEN_EVERY_S)
            stack.callback(self._closing.set)
            deadline_s = time.monotonic() + _SILENCE_TIMEOUT_S
            while time.monotonic() < deadline_s and not all(
                feed.latest is not None or feed.error for feed in recorder.all_feeds
            ):
                time.sleep(0.01)
            self._opened = stack.pop_all()

    def now_mono_ns(self) -> int:
        return time.monotonic_ns()

    def request(self, request: ArmRequest, detail: Detail = None) -> None:
        self._client.request(request, detail)

    def arms(self) -> ArmsStatus:
        return self._client.arms()

    def advance(self, seconds: float) -> None:
        time.sleep(seconds)

    def starting_take(self) -> AbstractContextManager[None]:
        return nullcontext()

    def close(self) -> None:
        self._opened.close()

    def _capture(self, feed: CameraFeed | SensorFeed) -> None:
        """Read one camera or sensor until the runner closes, and reopen it whenever it fails or
        falls silent.
        """
        while not self._closing.is_set():
            try:
                feed.device.open()
                heard_s = time.monotonic()
                while not self._closing.is_set() and time.monotonic() - heard_s < _SILENCE_TIMEOUT_S:
                    has_come = self._recorder.poll(feed, _READ_TIMEOUT_S)
                    if has_come and not (isinstance(feed, CameraFeed) and feed.has_frozen_depth):
                        heard_s = time.monotonic()
            except Exception as error:
                feed.error = str(error) or repr(error)
            with suppress(Exception):  # An unplugged camera often cannot be closed either.
                feed.device.close()
            self._closing.wait(_REOPEN_EVERY_S)


@contextmanager
def exit_cleanly_on_sigterm() -> Iterator[None]:
    """Make SIGTERM and a closed terminal end the program as Ctrl-C does, by way of its clean-up."""
    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGHUP) if current_thread() is main_thread() else ():
            if signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, lambda received, _: sys.exit(128 + received))
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield
