"""Finds, checksums and loads a policy to evaluate: a LeRobot checkpoint, a Python callable or a server.

A callable takes an observation, as a mapping with LeRobot's keys and units. It returns the next action
[joints] or a chunk of actions [n, joints]. Its `reset` method, if any, is called before each trial.
"""

import hashlib
import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

from goodtake.base.atomic_writes import sha256_of
from goodtake.base.error_messages import describe_error
from goodtake.base.errors import GoodtakeError
from goodtake.evaluate.checkpoint import CheckpointPolicy
from goodtake.evaluate.policy_drivers import PolicyFunction
from goodtake.evaluate.policy_server.address import is_server_address
from goodtake.evaluate.policy_server.identity import PolicyServer, find_server

type Policy = PolicyFunction | PolicyServer

_FORMS = "Give a LeRobot checkpoint's folder, FILE.py:NAME, MODULE:NAME, or a server as ws://HOST:PORT."


def identify(source: str) -> tuple[str, str]:
    """Return a policy's source with any path made absolute, and the SHA-256 of its files.

    `source` is a checkpoint's folder, FILE.py:NAME or MODULE:NAME. The last has an empty checksum. It may
    also be a server's address, which is asked for its metadata in place of files.
    """
    if is_server_address(source):
        return source, find_server(source).checksum
    if Path(source).is_dir():
        folder = _checkpoint_folder(Path(source))
        sums = "".join(sha256_of(path) for path in sorted(folder.iterdir()) if path.is_file())
        return str(folder), hashlib.sha256(sums.encode()).hexdigest()
    where, _, name = source.rpartition(":")
    if where.endswith(".py") and Path(where).is_file():
        return f"{Path(where).resolve()}:{name}", sha256_of(Path(where))
    if (
        not where
        or where.endswith(".py")
        or not all(part.isidentifier() for part in (*where.split("."), name))
    ):
        raise GoodtakeError(f"The policy '{source}' was not found. {_FORMS}")
    return source, ""


def load_policy(source: str) -> Policy:
    """Load a policy from the source that `identify` returned. A class is instantiated with no arguments."""
    if is_server_address(source):
        return find_server(source)
    try:
        if Path(source).is_dir():
            return CheckpointPolicy(Path(source))
        where, _, name = source.rpartition(":")
        policy: PolicyFunction = getattr(_module(where), name)
        if isinstance(policy, type):
            policy = policy()
    except GoodtakeError:
        raise
    except Exception as error:  # Someone else's code can raise anything.
        raise GoodtakeError(f"The policy {source} does not load: {describe_error(error)}") from error
    if not callable(policy):
        raise GoodtakeError(f"The policy {source} cannot be called. {_FORMS}")
    return policy


def _module(where: str) -> Any:
    if not where.endswith(".py"):
        return importlib.import_module(where)
    name = f"_policy_{hashlib.sha256(where.encode()).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, where)
    if spec is None or spec.loader is None:
        raise GoodtakeError(f"{where} is not a Python file. {_FORMS}")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _checkpoint_folder(path: Path) -> Path:
    for folder in (path, path / "pretrained_model", path / "checkpoints/last/pretrained_model"):
        if (folder / "config.json").is_file() and (folder / "model.safetensors").is_file():
            return folder.resolve()
    raise GoodtakeError(
        f"{path} is not a LeRobot checkpoint: it has no config.json beside a model.safetensors."
    )
