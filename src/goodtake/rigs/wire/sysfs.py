"""Reads what Linux says of a device under /sys."""

from pathlib import Path


def read_attribute(path: Path) -> str:
    """Return the text of a sysfs attribute, or an empty string if the device has no such attribute."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
