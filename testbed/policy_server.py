"""A policy server on loopback that speaks openpi's protocol, and shares no code with goodtake's client.

python -m testbed.policy_server [--port N] [--latency-ms N]
"""

import argparse
import itertools
import subprocess
import sys
import threading
import time
import traceback
from contextlib import contextmanager, suppress
from pathlib import Path

import msgpack
import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

TURNING_JOINT, WAVERING_JOINT = 5, 4


def packed(content):
    """Return a message, with each numpy array as the map that openpi makes of it."""

    def as_map(array):
        fields = {
            "__ndarray__": True,
            "data": array.tobytes(),
            "dtype": array.dtype.str,
            "shape": array.shape,
        }
        return {key.encode(): value for key, value in fields.items()}

    return msgpack.packb(content, default=as_map)


def unpacked(message):
    """Return a message's content, with its arrays."""

    def as_array(fields):
        if b"__ndarray__" not in fields:
            return fields
        return np.frombuffer(fields[b"data"], fields[b"dtype"]).reshape(fields[b"shape"])

    return msgpack.unpackb(message, object_hook=as_array)


class TurningPolicy:
    """Turns one joint steadily from the state that it is shown. Speeds and angles are in the state's units.

    Its chunks disagree, as a sampled policy's do: they put a second joint `waver` to either side in turn.
    """

    def __init__(self, speed_per_s=0.2, waver=0.05, rows=50, latency_s=0.0):
        self.speed_per_s, self.rows, self.latency_s = speed_per_s, rows, latency_s
        self.seen, self._offsets = [], itertools.cycle((waver, -waver))

    def __call__(self, observation):
        time.sleep(self.latency_s)
        self.seen.append(observation)
        actions = np.tile(observation["state"], (self.rows, 1))
        actions[:, TURNING_JOINT] += self.speed_per_s * np.arange(self.rows) / 30
        actions[:, WAVERING_JOINT] = self.seen[0]["state"][WAVERING_JOINT] + next(self._offsets)
        return {"actions": actions}


class LoopbackPolicyServer:
    """Serves `policy` on threads of this process. A policy that returns bytes has them sent as they are."""

    def __init__(self, policy, metadata=None, port=0, api_key=None):
        self.policy, self.metadata, self._api_key = policy, metadata or {}, api_key
        self.connections = []
        self._server = serve(
            self._converse, "127.0.0.1", port, compression=None, max_size=None, process_request=self._admit
        )
        self.url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()

    def _admit(self, connection, request):
        is_known = not self._api_key or request.headers.get("Authorization") == f"Api-Key {self._api_key}"
        return None if is_known else connection.respond(401, "Who is this?")

    def _converse(self, connection):
        self.connections.append(connection)
        with suppress(ConnectionClosed):
            connection.send(packed(self.metadata))
            for request in connection:
                try:
                    reply = self.policy(unpacked(request))
                except Exception:
                    connection.send(traceback.format_exc())
                    return
                connection.send(reply if isinstance(reply, bytes) else packed(reply))


@contextmanager
def server_process(latency_ms=0):
    """Yield the process and the address of a server with a TurningPolicy in radians, as a DK1 has them."""
    command = [sys.executable, "-m", "testbed.policy_server", "--latency-ms", str(latency_ms)]
    with subprocess.Popen(
        command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--latency-ms", type=int, default=150)
    given = parser.parse_args()
    with LoopbackPolicyServer(TurningPolicy(latency_s=given.latency_ms / 1000), port=given.port) as server:
        print(server.url, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
