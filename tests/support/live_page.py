"""Offers a workspace's live page on a free port, and reads it as the page's script does."""

import json
import struct
import time
from contextlib import closing

import cv2
import httpx
import numpy as np
import psutil

from goodtake.catalog.settings import SETTINGS
from goodtake.shifts.live.page import LivePage
from testbed.ports import free_port


def set_live_page(workspace, lines="", port=None):
    (workspace.root / SETTINGS).write_text(f"[live_page]\nport = {port or free_port()}\n{lines}\n")


def live_page(workspace, lines="", port=None):
    set_live_page(workspace, lines, port)
    return closing(LivePage(workspace))


def page_servers():
    """The live pages' server processes that this process has started."""
    running = [child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in running if "goodtake.web.live.server" in child.cmdline()]


def decoded(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]


class Viewer(httpx.Client):
    def __init__(self, page):
        super().__init__(base_url=page.address, trust_env=False, timeout=60)
        self.serial, self.pictures, self.headers_seen = 0, {}, []

    def update(self):
        """Return the next update, with `sent` naming the cameras whose pictures came with it."""
        while (answer := self.get("/update", params={"after": self.serial, "scene": ""})).status_code == 503:
            pass  # The machine is busy.
        body = answer.raise_for_status().content
        at = 4 + struct.unpack_from("<I", body)[0]
        self.headers_seen.append(body[4:at].decode())
        update = json.loads(body[4:at]) | {"sent": []}
        for camera in update["cameras"]:
            if camera["bytes"]:
                self.pictures[camera["name"]] = decoded(body[at : at + camera["bytes"]])
                update["sent"].append(camera["name"])
                at += camera["bytes"]
        self.serial = update["serial"]
        return update

    def until(self, holds):
        deadline_s = time.monotonic() + 60
        while not ((update := self.update())["words"] and holds(update)):
            assert time.monotonic() < deadline_s, f"The page stays on {update}"
        return update

    def banner(self, word):
        return self.until(lambda update: update["words"]["banner"]["word"].startswith(word))
