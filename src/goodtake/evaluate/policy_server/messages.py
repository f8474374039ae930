"""Encodes observations and decodes actions in openpi's messages, which are msgpack with numpy arrays.

An array travels as a map of its bytes, dtype and shape. Only a reply's `actions` become an array, and only
if they are plain numbers, so nothing that a server sends is ever executed.
"""

import re
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np
from numpy.typing import NDArray

from goodtake.episodes.episode import ACTION, CAMERA_PREFIX, STATE
from goodtake.evaluate.policy_server.address import ServerAddress
from goodtake.evaluate.policy_server.errors import BadActionsError, PolicyServerError
from goodtake.robots.embodiment import Embodiment
from goodtake.robots.kinematics import Floats

_NUMBER_DTYPE = re.compile(r"[<>|=]?(f[248]|[iu][1248])")


def encode_observation(observation: Mapping[str, Any], address: ServerAddress) -> bytes:
    """Turn an observation with LeRobot's keys into the request that a delivery's `train_openpi.py` reads."""
    images = {
        key.removeprefix(CAMERA_PREFIX): image
        for key, image in observation.items()
        if key.startswith(CAMERA_PREFIX)
    }
    if missing := [camera for camera in address.cameras.values() if camera not in images]:
        raise PolicyServerError(
            "The policy server's address names a camera that this rig does not have.",
            f"It names '{missing[0]}', and the rig has: {', '.join(images) or 'none'}.",
        )
    if address.cameras:
        images = {key: images[camera] for key, camera in address.cameras.items()}
    if address.is_channels_first:
        images = {key: np.moveaxis(image, -1, 0) for key, image in images.items()}
    request = {"state": observation[STATE], "images": images, "prompt": observation["task"]}
    return bytes(msgpack.packb(request, default=_array_as_map))


def decode_map(message: bytes) -> dict[Any, Any]:
    """Return the map that a server's message holds. Arrays in it stay the maps that they travel as."""
    try:
        content = msgpack.unpackb(message)
    except (ValueError, TypeError, msgpack.UnpackException):
        content = None
    if not isinstance(content, dict):
        raise PolicyServerError("The policy server sent something that is not one of openpi's messages.")
    return content


def decode_actions_rad(reply: bytes, embodiment: Embodiment) -> Floats:
    """Return a reply's actions [rows, joints] in radians. Refuses any that this robot could not follow."""
    sent, joints = decode_map(reply).get("actions"), len(embodiment.joints)
    if not isinstance(sent, dict) or b"__ndarray__" not in sent:
        raise BadActionsError("The policy server's reply has no array named 'actions'.")
    dtype, shape, data = (sent.get(key) for key in (b"dtype", b"shape", b"data"))
    if not isinstance(dtype, str) or not _NUMBER_DTYPE.fullmatch(dtype):
        raise BadActionsError(
            "The policy server's actions are not numbers.", f"Their dtype is {dtype!r:.20}."
        )
    try:
        actions = np.frombuffer(data or b"", dtype).reshape(tuple(shape or ())).astype(float)
    except (ValueError, TypeError, OverflowError) as error:
        raise BadActionsError("The policy server's actions do not have the size that it states.") from error
    if actions.ndim != 2 or actions.shape[1] != joints or len(actions) < 2:
        raise BadActionsError(
            f"The policy server's actions are not a chunk of rows with this rig's {joints} joints.",
            f"Their shape is {actions.shape}. Serve a policy that was trained for this robot.",
        )
    if not np.isfinite(actions).all():
        raise BadActionsError("The policy server's actions hold NaN or infinity.")
    return embodiment.from_lerobot(actions)


def require_same_joints(metadata: bytes, embodiment: Embodiment) -> None:
    """Refuse a server whose metadata names other joints than the rig's, or the same in another order.

    A delivery's `train_openpi.py` puts the names there. Other servers are taken on trust.
    """
    recipe, own = decode_map(metadata).get("goodtake"), list(embodiment.lerobot_names)
    for column in (STATE, ACTION) if isinstance(recipe, dict) else ():
        if (names := (recipe or {}).get(column, own)) != own:
            raise PolicyServerError(
                f"The server's policy was not trained with this rig's joints as its '{column}'.",
                f"It has {names!r:.60}..., and the rig has {own!r:.60}... Train it on a delivery from this "
                "robot, with joint targets as its actions.",
            )


def _array_as_map(array: NDArray[Any]) -> dict[bytes, Any]:
    return {b"__ndarray__": True, b"data": array.tobytes(), b"dtype": array.dtype.str, b"shape": array.shape}
