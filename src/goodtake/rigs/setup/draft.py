"""Drafts a rig file from a template, with the devices that were found in place of its examples."""

import json
import re
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

from goodtake.rigs.cameras.interface import FoundCamera
from goodtake.rigs.rig_file import template
from goodtake.rigs.setup.discovery import DK1_FOLLOWER, DK1_LEADER, KER, OPENARM_ARM, PEDALS, FoundDevice

_COMMON_MODE = {"width": 640, "height": 480, "fps": 30}
"""A picture size and frame rate that nearly every camera supports."""


def draft(devices: Sequence[FoundDevice], cameras: Sequence[FoundCamera]) -> str | None:
    """Return the text of a rig file for these devices, or None if no arm was found.

    Which arm is which is a guess, and `rig calibrate` puts it to the test.
    """

    def found(kind: str) -> list[str]:
        return [device.address for device in devices if device.kind == kind]

    if found(DK1_FOLLOWER) or found(DK1_LEADER):
        is_single = len(found(DK1_FOLLOWER)) == len(found(DK1_LEADER)) == 1
        text = _fill(template("dk1", one_arm=is_single), "follower", found(DK1_FOLLOWER))
        text = _fill(text, "leader", found(DK1_LEADER))
    elif buses := found(OPENARM_ARM):
        # The maker numbers buses right before left, and leaders before followers.
        text = _fill(template("openarm"), "follower", buses[-2:][::-1])
        text = text.replace('robot = "openarm-v2"     # Or', 'robot = "openarm"        # Say "openarm-v2" or')
        if found(KER):
            text = re.sub(r"(?m)^leader = .*\n", "", text)
            text = _fill(text.replace("# ker = ", "ker = "), "ker", found(KER))
        else:
            text = _fill(text, "leader", buses[:-2][::-1])
    else:
        return None
    if found(PEDALS):
        text = _fill(
            re.sub(r"(?m)^# (\[pedals\]|(device|left|middle|right) = )", r"\1", text), "device", found(PEDALS)
        )
    start, stop = text.index("[cameras."), text.rindex("\n\n")
    tables = [
        "# These names are guesses. `rig calibrate` keeps each camera's view as a picture: look at them."
    ]
    examples = tomllib.loads(text[start:stop])["cameras"]
    tables += [_camera_table(index, camera, examples) for index, camera in enumerate(cameras)]
    return text[:start] + "\n\n".join(tables).replace("\n\n", "\n", 1) + text[stop:]


def _fill(text: str, key: str, addresses: Sequence[str]) -> str:
    """Put the addresses into the lines with this key. A line left over is emptied, so that it is refused."""
    remaining = iter(addresses)
    return re.sub(rf'(?m)^{key} = "[^"]*"', lambda _: f"{key} = {json.dumps(next(remaining, ''))}", text)


def _camera_table(index: int, camera: FoundCamera, examples: Mapping[str, Mapping[str, Any]]) -> str:
    """Return one camera's TOML table for a drafted rig file.

    The template's size, rate and rotation suit the maker's cameras, so only that kind gets them.
    """
    name = list(examples)[index] if index < len(examples) else f"camera_{index + 1}"
    example = examples.get(name, {})
    settings = example if example.get("driver") == camera.driver else _COMMON_MODE
    key, value = ("serial", camera.serial) if camera.serial else ("path", camera.path)
    return "\n".join(
        [
            f"[cameras.{name}]  # {' '.join(camera.model.split())}",
            f'driver = "{camera.driver}"',
            f"{key} = {json.dumps(str(value))}",
            *(f"{each} = {settings[each]}" for each in (*_COMMON_MODE, "rotate") if each in settings),
        ]
    )
