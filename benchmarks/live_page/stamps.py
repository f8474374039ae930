"""Times a picture from exposure to the screen, by a stamp in its pixels and with no help from the page."""

import time
from dataclasses import replace

import numpy as np

from benchmarks.recorder.rig import FootageCamera

BITS, BIT_PX = 20, 32

# A picture that is on its canvas at one animation frame has been painted by the start of the next.
WATCH = """([bits, bitPx]) => {
    const canvases = [...document.querySelectorAll("canvas")];
    const delaysMs = (window.delaysMs = canvases.map(() => []));
    const stampOf = (canvas) => {
        const row = canvas.getContext("2d").getImageData(0, canvas.height - 8, canvas.width, 1).data;
        let stamp = 0;
        for (let bit = 0; bit < bits; bit++) stamp |= (row[4 * (bit + 0.5) * bitPx] > 127) << bit;
        return stamp;
    };
    const last = canvases.map(stampOf);
    let drawn = [];
    const look = () => {
        const nowMs = Date.now();
        for (const [camera, stamp] of drawn) delaysMs[camera].push((nowMs - stamp) % 2 ** bits);
        const stamps = document.body.classList.contains("idle") ? [] : canvases.map(stampOf);
        drawn = [...stamps.entries()].filter(([camera, stamp]) => stamp !== last[camera]);
        for (const [camera, stamp] of drawn) last[camera] = stamp;
        requestAnimationFrame(look);
    };
    requestAnimationFrame(look);
}"""


class StampedCamera(FootageCamera):
    """Writes the millisecond of each exposure, on the wall clock, into the bottom of its picture."""

    def read(self, timeout_s):
        frame = super().read(timeout_s)
        exposed_ms = (self._began_ns + frame.device_ns + time.time_ns() - time.monotonic_ns()) // 10**6
        rgb = frame.rgb.copy()
        rgb[-16:] = (255 * (exposed_ms >> np.arange(BITS) & 1)).repeat(BIT_PX)[:, None]
        return replace(frame, rgb=rgb)
