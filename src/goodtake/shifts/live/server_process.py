"""Starts and ends the process that serves the live page."""

import json
import logging
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from goodtake.base.tls import TlsFiles
from goodtake.shifts.live.view import ViewLink

_SERVER_MODULE = "goodtake.web.live.server"
_MOST_LOGGED_BYTES = 4000
_log = logging.getLogger(__name__)


@contextmanager
def server_process(
    listener: socket.socket, host: str, key: str | None, tls: TlsFiles | None
) -> Iterator[ViewLink]:
    """Run the server on a listening socket, and yield the link over which it asks for views.

    The server ends with the block, or with this process if that is killed. Its errors go to the log.
    """
    ours, theirs = socket.socketpair()
    access = {"host": host, "key": key, "tls": tls and [str(tls.certificate), str(tls.key)]}
    paths = [*sys.path, *filter(None, [os.environ.get("PYTHONPATH")])]
    with ours, theirs, tempfile.TemporaryFile() as pictures, tempfile.TemporaryFile() as errors:
        descriptors = {"listener": listener.fileno(), "link": theirs.fileno(), "pictures": pictures.fileno()}
        with subprocess.Popen(
            [sys.executable, "-P", "-m", _SERVER_MODULE],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            pass_fds=list(descriptors.values()),
            env={**os.environ, "PYTHONPATH": os.pathsep.join(paths), "OPENBLAS_NUM_THREADS": "1"},
            process_group=0,  # Out of reach of the terminal's Ctrl-C.
        ) as process:
            try:
                theirs.close()
                assert process.stdin is not None
                process.stdin.write(json.dumps(descriptors | access).encode() + b"\n")
                yield ViewLink(ours, pictures.fileno())
            finally:
                process.kill()
        errors.seek(0)
        if said := errors.read(_MOST_LOGGED_BYTES):
            _log.warning("the live page's server said: %s", said.decode(errors="replace"))
