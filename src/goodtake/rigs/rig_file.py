"""Reads a rig file and its calibration into a rig, and holds the templates of rig files."""

import re
from importlib.resources import files
from pathlib import Path
from pkgutil import resolve_name

from goodtake.base.errors import require_version
from goodtake.base.text_file import read_text
from goodtake.base.toml_file import parse_toml
from goodtake.rigs.calibration import read_calibration
from goodtake.rigs.drivers import FOLLOWERS
from goodtake.rigs.file_rig import FileRig
from goodtake.rigs.schema.rig import FORMAT_VERSION, RigFile, RobotName, VersionedSection

_FOR_ONE_ARM = (
    (r"^\[(right|cameras\.right_wrist)\]\n(.+\n)+\n", ""),
    (r"^(arm_spacing_m|# ker|# (left|right)_joint_\d) = .*\n", ""),
    (r"^# A bimanual (.*?)\. Left and right .*", r"# A single \1."),
    ("left_wrist", "wrist"),
    ('"can3"', '"can0"'),
    ("LEFT-", ""),
    (r"^# zero_pose_deg = .*\n", ""),
    ("between the bases", "under the base"),
    ("of all joints, of one joint of both arms, or", "of all joints or"),
)
"""What turns the template of two arms into that of one: regular expressions and their replacements."""


class _RigFileHeader(VersionedSection):
    """Enough of a rig file to know which driver reads the rest."""

    robot: RobotName


def load_rig(path: Path) -> FileRig:
    """Return the rig that a file describes, without opening any device.

    The rig is named after the file, and its calibration is read from the folder of that name.
    """
    file = parse_rig_file(read_text(path), str(path))
    return FileRig(path.stem, file, read_calibration(path.parent / path.stem))


def parse_rig_file(text: str, origin: str) -> RigFile:
    """Parse a rig file with the model of the robot that it names. `origin` names it in an error."""
    require_version(parse_toml(text, origin, VersionedSection).format_version, FORMAT_VERSION, origin)
    model: type[RigFile] = resolve_name(FOLLOWERS[parse_toml(text, origin, _RigFileHeader).robot])
    return parse_toml(text, origin, model)


def template(name: str, *, one_arm: bool = False) -> str:
    """Return the text of a commented rig file: "dk1", "openarm" or "lerobot". The last has one arm anyway."""
    text = (files("goodtake.rigs") / "templates" / f"{name}.toml").read_text(encoding="utf-8")
    if one_arm:
        side = '\nside = ""                # "left" or "right": which arm of a pair it is built as.'
        for pattern, replacement in (*_FOR_ONE_ARM, (r"^\[left\]", "[arm]" + side * (name == "openarm"))):
            text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    return text
