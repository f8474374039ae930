"""A Ray cluster of two nodes that listens and talks on loopback only."""

import os
import secrets
import signal
import sys
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import psutil
import pytest

# Read when Ray is imported. Told that it has no cluster, Ray keeps to 127.0.0.1 instead of looking for the
# address by which it would reach the internet.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")


@contextmanager
def two_nodes():
    """Gives Ray's own `Cluster`."""
    import ray
    from ray._private import node, ray_constants
    from ray.cluster_utils import Cluster

    assert not ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported before this module"
    on_terminate = signal.getsignal(signal.SIGTERM)
    # A socket's path must be short.
    with TemporaryDirectory(prefix="ray-", dir="/tmp") as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(16))
        patch.setattr(sys, "excepthook", sys.excepthook)
        # The dashboard's process asks the clouds' metadata services where it runs, even with the dashboard
        # and usage reporting off. Tasks do not need it.
        patch.setattr(node.Node, "start_api_server", lambda *_, **__: None)
        each = {
            "node_ip_address": "127.0.0.1",
            "resources": {"TPU": 0},  # Or it might look for one, and then ask the same services about it.
            "object_store_memory": 80 << 20,
            "dashboard_agent_listen_port": 0,
            "include_log_monitor": False,
        }
        cluster = Cluster(shutdown_at_exit=False)
        try:
            cluster.add_node(**each, include_dashboard=False, no_monitor=True)
            cluster.add_node(**each)
            yield cluster
        finally:
            ray.shutdown()
            left = processes_of(cluster)
            cluster.shutdown()
            for process in psutil.wait_procs(left, timeout=1)[1]:
                process.kill()
            signal.signal(signal.SIGTERM, on_terminate)


def processes_of(cluster):
    started = (each for node in cluster.list_all_nodes() for each in node.live_processes())
    parents = [psutil.Process(process.pid) for _, process in started]
    return [*parents, *(child for parent in parents for child in parent.children(recursive=True))]
