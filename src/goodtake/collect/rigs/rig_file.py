"""A rig as its file and its calibration describe it."""

from importlib.resources import files
from pathlib import Path

from goodtake.collect.rigs.calibration import read_calibration
from goodtake.collect.rigs.damiao_rig import DamiaoRig
from goodtake.collect.rigs.interface import Rig
from goodtake.collect.rigs.lerobot_rig import LeRobotRig
from goodtake.collect.rigs.sections import (
    FORMAT_VERSION,
    Dk1File,
    Heading,
    LeRobotFile,
    OpenArmFile,
    Versioned,
)
from goodtake.errors import require_version
from goodtake.typed_files.text import read_text
from goodtake.typed_files.toml_file import parse_toml


def load_rig(path: Path) -> Rig:
    """Opens no device. The rig is named after the file, and calibrated by the folder of that name."""
    text = read_text(path)
    require_version(parse_toml(text, str(path), Versioned).format_version, FORMAT_VERSION, path)
    heading = parse_toml(text, str(path), Heading)
    calibration = read_calibration(path.parent / path.stem)
    if heading.robot == "lerobot":
        return LeRobotRig(path.stem, parse_toml(text, str(path), LeRobotFile), calibration)
    if heading.robot == "dk1":
        return DamiaoRig(path.stem, parse_toml(text, str(path), Dk1File), calibration)
    return DamiaoRig(path.stem, parse_toml(text, str(path), OpenArmFile), calibration)


def template(name: str) -> str:
    """A commented rig file: "dk1", "openarm" or "lerobot"."""
    return (files("goodtake.collect.rigs") / "templates" / f"{name}.toml").read_text(encoding="utf-8")
