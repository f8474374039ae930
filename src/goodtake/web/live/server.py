"""The entry point of the live page's server process, which `goodtake.shifts.live.server_process` starts.

One line of JSON on standard input names the inherited descriptors, the host, the key and any TLS files.
"""

import json
import os
import socket
import sys
import threading
from pathlib import Path

import cv2

from goodtake.base.tls import TlsFiles
from goodtake.shifts.live.view import ViewLink
from goodtake.web.listening import serve_on
from goodtake.web.live.app import make_live_app
from goodtake.web.live.relay import ViewRelay

_NICENESS = 5
"""On a busy machine the page gives way to the recorder."""


def _end_with_the_station() -> None:
    """End this process once standard input closes, as it does however the station ends."""
    sys.stdin.buffer.read()
    os._exit(0)


def _main() -> None:
    given = json.loads(sys.stdin.buffer.readline())
    os.nice(_NICENESS)
    cv2.setNumThreads(0)
    threading.Thread(target=_end_with_the_station, daemon=True).start()
    link = ViewLink(socket.socket(fileno=given["link"]), given["pictures"])
    app = make_live_app(ViewRelay(link), given["key"])
    tls = TlsFiles(*map(Path, given["tls"])) if given["tls"] else None
    serve_on(socket.socket(fileno=given["listener"]), app, [given["host"]], tls)
    os._exit(0)  # The thread above holds standard input, which a normal exit would wait for.


if __name__ == "__main__":
    _main()
