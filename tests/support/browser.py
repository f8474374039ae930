"""Starts a workspace's web servers, and reads what their pages show."""

import time

import numpy as np

from testbed.browsers import served
from testbed.episodes import number_in

_SETTLED = """() => [...document.querySelectorAll("article:not([hidden]) video")]
    .every((video) => video.paused && !video.seeking && video.readyState >= 2)"""
_PIXELS = """() => [...document.querySelectorAll("article:not([hidden]) video")].map((video) => {
    const context = new OffscreenCanvas(16, 20).getContext("2d");
    context.drawImage(video, 0, 0, 16, 20);
    return [...context.getImageData(0, 0, 16, 20).data];
})"""


def review_server(workspace, reviewer, port):
    """`goodtake review --web`. Gives the process and the link that it printed."""
    return served("review", "--web", "--reviewer", reviewer, "--workspace", workspace.root, port=port)


def web_server(workspace, lead="lead-1", port=None, options=()):
    """`goodtake web`. Gives the process and the link that signs `lead` in, or with None the first printed."""
    return served(
        "web", *(["--lead", lead] if lead else []), *options, "--workspace", workspace.root, port=port
    )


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
