"""A real Chromium, and the web servers as processes of their own."""

import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
from playwright.sync_api import sync_playwright

from testbed.episodes import number_in

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_SETTLED = """() => [...document.querySelectorAll("article:not([hidden]) video")]
    .every((video) => video.paused && !video.seeking && video.readyState >= 2)"""
_PIXELS = """() => [...document.querySelectorAll("article:not([hidden]) video")].map((video) => {
    const context = new OffscreenCanvas(16, 20).getContext("2d");
    context.drawImage(video, 0, 0, 16, 20);
    return [...context.getImageData(0, 0, 16, 20).data];
})"""


@contextmanager
def chromium():
    """The one on PATH, or else Playwright's own."""
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=_QUIET)


def review_server(workspace, reviewer, port):
    """`goodtake review --web`. Gives the process and the link that it printed."""
    return _server(workspace, port, "review", "--web", "--reviewer", reviewer)


def web_server(workspace, lead="lead-1", port=None, options=()):
    """`goodtake web`. Gives the process and the link that signs `lead` in, or with None the first printed."""
    return _server(workspace, port or free_port(), "web", *(["--lead", lead] if lead else []), *options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _server(workspace, port, *words):
    command = [sys.executable, "-m", "goodtake", *map(str, words)]
    command += ["--port", str(port), "--workspace", str(workspace.root)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"https?://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()


def wait(page, condition):
    """Playwright's own way needs `eval`, which the page's security policy forbids."""
    for _ in range(3000):
        if page.evaluate(condition):
            return
        page.wait_for_timeout(20)
    raise AssertionError(f"Never came true: {condition}")


def shown(page):
    """The id of the episode on screen once the page takes a decision; None if nothing waits."""
    wait(page, "document.body.ariaBusy === 'false' && !document.querySelector('aside[aria-disabled=true]')")
    return page.evaluate("document.querySelector('article:not([hidden])')?.dataset.id")


def numbers_on_screen(page):
    """Read from the pixels of each camera's video."""
    wait(page, _SETTLED)
    return [
        number_in(np.array(rgba, np.uint8).reshape(20, 16, 4)[..., :3]) for rgba in page.evaluate(_PIXELS)
    ]


def expect_on_screen(page, numbers):
    """A seek ends a moment before its picture is presented."""
    deadline = time.monotonic() + 10
    while (seen := numbers_on_screen(page)) != numbers:
        assert time.monotonic() < deadline, f"The cameras stay on {seen}, not {numbers}."
        page.wait_for_timeout(20)
