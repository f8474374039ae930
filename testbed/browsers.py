"""A real Chromium, and goodtake's web servers as processes of their own."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from testbed.ports import free_port

_BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
"""The headless shell comes first: it is the same engine without the window, and opens a page far sooner."""
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    """The one on PATH, or else Playwright's own."""
    found = next(filter(None, map(shutil.which, _BROWSERS)), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=_QUIET)


@contextmanager
def served(*words, port=None):
    """Run a goodtake command that serves pages. Gives the process and the first link that it printed."""
    command = [sys.executable, "-m", "goodtake", *map(str, words), "--port", str(port or free_port())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"https?://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()
