"""Records one video stream: picks a frame for every time step, and encodes and summarises it."""

from contextlib import ExitStack, suppress
from functools import partial

import numpy as np

from goodtake.collect.recorder.camera_feed import TimedFrame
from goodtake.collect.recorder.frame_grid import FrameGrid, RowPicker
from goodtake.collect.serial_executor import SerialExecutor
from goodtake.episodes.depth import DepthCounts
from goodtake.episodes.encoder import VideoEncoder
from goodtake.episodes.take_files import CAMERA_LATE, ENCODER_BEHIND, FRAME_RECORD, FRESH, VideoStream
from goodtake.episodes.video_summary import VideoSummariser

_WAIT_FOR_FRAME_NS = 200_000_000
"""How long after its latency a frame may still come before its row repeats the last picture."""
_BACKLOG_S = 2.0
"""How far the encoder may fall behind before frames are dropped, to bound memory."""
_BATCH_S = 0.1
"""How much video is handed to the encoder at once, and so may be lost in a kill.

Between frames the processor's caches go cold. Encoding a few in a row takes a sixth less CPU.
"""


class VideoTrack:
    """Writes one camera's colour or depth video, and the log of its frames' times.

    `before` is the camera's last frame before the take, which stands in until one comes.
    """

    def __init__(self, stream: VideoStream, grid: FrameGrid, before: TimedFrame, *, threaded: bool) -> None:
        self.camera = stream.camera
        self.picker = RowPicker(grid, stream.camera.fps)
        self.writer = SerialExecutor(f"camera {stream.name}", threaded=threaded)
        self.repeated = 0
        self._stream, self._fps = stream, grid.fps
        self._batch: list[tuple[TimedFrame, int]] = []
        self._latest_frame = before
        self._seen_mono_ns = before.captured_mono_ns - 1
        self._queued = self._written = 0
        self._files = ExitStack()
        self.writer.put(self._open)

    def add(self, timed_frame: TimedFrame) -> None:
        """Give a frame to its row, and repeat the last picture in any rows that were missed.

        Stale depth counts as a missed frame.
        """
        if timed_frame.captured_mono_ns <= self._seen_mono_ns:
            return
        self._seen_mono_ns = timed_frame.captured_mono_ns
        self._repeat(self.picker.skip_rows_before(timed_frame.captured_mono_ns), CAMERA_LATE)
        is_stale = self._stream.is_depth and timed_frame.has_stale_depth
        if is_stale or not self.picker.takes(timed_frame.captured_mono_ns):
            return
        if self._queued - self._written >= _BACKLOG_S * self._fps:
            self._repeat(1, ENCODER_BEHIND)
        else:
            self._latest_frame, self._queued = timed_frame, self._queued + 1
            self._add_row(timed_frame, FRESH)

    def keep_up(self, now_mono_ns: int) -> None:
        """Repeat the last picture in overdue rows. Otherwise a kill would cost the whole of a
        camera's stall.
        """
        overdue_mono_ns = now_mono_ns - self.camera.latency_ns - _WAIT_FOR_FRAME_NS
        self._repeat(self.picker.skip_rows_before(overdue_mono_ns), CAMERA_LATE)

    def end(self) -> None:
        """Queue the closing of the files and the saving of the summary."""
        self._queue_batch()
        self.writer.put(self._close)

    def abandon(self) -> None:
        """Close what a failed writer left open."""
        with suppress(Exception):
            self._files.close()

    def _repeat(self, rows: int, origin: int) -> None:
        self.repeated += rows
        for _ in range(rows):
            self._add_row(self._latest_frame, origin)

    def _add_row(self, timed_frame: TimedFrame, origin: int) -> None:
        self._batch.append((timed_frame, origin))
        if len(self._batch) >= round(_BATCH_S * self._fps):
            self._queue_batch()

    def _queue_batch(self) -> None:
        for timed_frame, origin in self._batch:
            self.writer.put(partial(self._write, timed_frame, origin))
        self._batch.clear()

    def _open(self) -> None:
        stream, size = self._stream, (self.camera.width, self.camera.height)
        self._log = self._files.enter_context(stream.frame_log.open("ab"))
        self._video = VideoEncoder(stream.video, *size, self._fps, is_depth=stream.is_depth, fragmented=True)
        self._files.callback(self._video.close)
        self._summary = DepthCounts() if stream.is_depth else VideoSummariser(*size)

    def _write(self, timed_frame: TimedFrame, origin: int) -> None:
        frame = timed_frame.frame
        image = frame.depth_mm if self._stream.is_depth and frame.depth_mm is not None else frame.rgb
        self._video.write(image)
        if isinstance(self._summary, VideoSummariser):
            self._summary.add(image, self._video.luma)
        else:
            self._summary.add(image)
        has_own_counter = self._stream.is_depth and frame.depth_counter is not None
        stamps = frame.device_ns, frame.depth_counter if has_own_counter else frame.counter
        device_ns, counter = (-1 if value is None else value for value in stamps)
        record = (timed_frame.captured_mono_ns, frame.arrived_mono_ns, device_ns, counter, origin)
        self._log.write(np.array(record, FRAME_RECORD).tobytes())
        self._log.flush()
        self._written += origin == FRESH

    def _close(self) -> None:
        self._files.close()
        summary = self._summary.finish() if isinstance(self._summary, VideoSummariser) else self._summary
        summary.save(self._stream.summary)
