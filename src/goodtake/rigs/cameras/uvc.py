"""The driver of an ordinary USB (UVC) camera, or of a video file in its place, through OpenCV."""

import time
from contextlib import suppress
from pathlib import Path
from queue import Empty, Full, Queue
from threading import Event, Thread
from typing import TYPE_CHECKING

from goodtake.base.errors import GoodtakeError
from goodtake.episodes.camera_setup import CameraSetup
from goodtake.rigs.cameras import v4l
from goodtake.rigs.cameras.interface import CameraInfo, Frame
from goodtake.rigs.cameras.rotation import upright
from goodtake.rigs.cameras.section import CameraSection
from goodtake.rigs.cameras.uvc_controls import lock_uvc_controls

if TYPE_CHECKING:
    import cv2


_CLOSE_TIMEOUT_S = 1.0
"""How long to wait for the reading thread, which OpenCV can block for ten seconds."""
_QUEUED_FRAMES = 16


class UvcCamera:
    """A UVC camera that a thread keeps reading.

    OpenCV can wait ten seconds for a frame, and lets stale ones pile up.
    """

    def __init__(self, info: CameraInfo, section: CameraSection) -> None:
        self.info, self._section = info, section
        self.link = ""
        """Format and bus in words, once open."""
        self.setup: CameraSetup | None = None
        self._is_recording = False
        self._reader: tuple[Thread, Event, Queue[Frame]] | None = None

    def open(self) -> None:
        import cv2

        section = self._section
        node, device = v4l.locate(self.info.name, section.serial, section.path)
        capture, self._is_recording = self._open_capture(node), device is None and node.is_file()
        size = round(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), round(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        if size != (section.width, section.height):
            capture.release()
            raise GoodtakeError(
                f"Camera {self.info.name} gives {size[0]}x{size[1]} when asked for {section.width}x"
                f"{section.height}. Set a size that `v4l2-ctl --list-formats-ext -d {node}` lists."
            )
        fourcc = (int(capture.get(cv2.CAP_PROP_FOURCC)) % 2**32).to_bytes(4, "little").strip(b"\0")
        mode = f"{size[0]}x{size[1]} set to {capture.get(cv2.CAP_PROP_FPS):.0f} fps"
        self.link = f"{fourcc.decode(errors='replace') or 'raw'} {mode}, {device.usb if device else node}"
        closing, frames = Event(), Queue[Frame](_QUEUED_FRAMES)
        thread = Thread(target=self._drain, args=(capture, node, closing, frames), daemon=True)
        self._reader = thread, closing, frames
        thread.start()

    def read(self, timeout_s: float) -> Frame | None:
        if self._reader is None:
            return None
        thread, _, frames = self._reader
        try:
            return frames.get(timeout=timeout_s)
        except Empty:
            if thread.is_alive():
                return None
        if self._is_recording:
            raise GoodtakeError(
                f"Camera {self.info.name} has played its video file {self._section.path} to the end. "
                "Use a longer video."
            )
        raise GoodtakeError(f"Camera {self.info.name} has stopped sending. Plug it in again.")

    def close(self) -> None:
        if self._reader is not None:
            (thread, closing, _), self._reader = self._reader, None
            closing.set()
            thread.join(_CLOSE_TIMEOUT_S)

    def _open_capture(self, node: Path) -> "cv2.VideoCapture":
        import cv2

        capture = cv2.VideoCapture(str(node), cv2.CAP_FFMPEG if node.is_file() else cv2.CAP_V4L2)
        if not capture.isOpened():
            raise GoodtakeError(
                f"Camera {self.info.name} ({node}) cannot be opened. Another program may have it, "
                "or you may not be in the group video."
            )
        if not node.is_file():
            # The format goes first, since sizes and rates depend on it. Raw pixels would fill USB 2.
            capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, self._section.width)
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, self._section.height)
            capture.set(cv2.CAP_PROP_FPS, self._section.fps)
        return capture

    def _drain(self, capture: "cv2.VideoCapture", node: Path, closing: Event, frames: Queue[Frame]) -> None:
        import cv2

        began_mono_ns, is_file, is_set_up = time.monotonic_ns(), node.is_file(), False
        try:
            while not closing.is_set() and capture.grab():
                device_ns = round(capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6)  # The kernel's stamp.
                if is_file:
                    closing.wait((began_mono_ns + device_ns - time.monotonic_ns()) / 1e9)
                arrived_mono_ns = time.monotonic_ns()  # Before decoding, which is no part of the latency.
                if not is_set_up:  # Once it streams, since starting can reset a camera's controls.
                    self.setup, is_set_up = CameraSetup(controls=lock_uvc_controls(node, self._section)), True
                decoded, bgr = capture.retrieve()
                if decoded:
                    rgb = upright(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), self._section.rotate)
                    with suppress(Full):
                        frames.put_nowait(Frame(rgb, arrived_mono_ns, device_ns))
        except OSError:
            pass  # It was unplugged just now, which `read` reports.
        finally:
            capture.release()
