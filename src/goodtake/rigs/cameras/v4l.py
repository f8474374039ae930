"""Finds UVC cameras on Linux by their serial or their USB port, since device numbers change."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from goodtake.base.errors import GoodtakeError
from goodtake.rigs.cameras.interface import FoundCamera
from goodtake.rigs.wire.sysfs import read_attribute

ROOT = Path("/")


@dataclass(frozen=True)
class VideoDevice:
    """A Video4Linux capture device, as sysfs describes it."""

    node: Path
    model: str
    serial: str
    usb: str
    by_path: Path | None


def video_devices() -> list[VideoDevice]:
    """Return every Video4Linux device that gives pictures."""
    links = {link.resolve(): link for link in sorted(ROOT.glob("dev/v4l/by-path/*"), reverse=True)}
    devices = []
    for entry in sorted(ROOT.glob("sys/class/video4linux/video*")):
        if read_attribute(entry / "index") != "0":  # The others carry metadata.
            continue
        node, usb = (ROOT / "dev" / entry.name).resolve(), (entry / "device").resolve().parent
        speed = read_attribute(usb / "speed")
        link = f"USB bus {read_attribute(usb / 'busnum')} at {speed} Mbit/s" if speed else "not on USB"
        devices.append(
            VideoDevice(
                node, read_attribute(entry / "name"), read_attribute(usb / "serial"), link, links.get(node)
            )
        )
    return devices


def list_uvc() -> list[FoundCamera]:
    """Return the UVC cameras that are plugged in, by port where possible, since cheap ones share a serial."""
    devices = [device for device in video_devices() if "RealSense" not in device.model]
    serials = Counter(device.serial for device in devices)
    return [
        FoundCamera("uvc", None, str(device.by_path), device.model, device.usb)
        if device.by_path
        else FoundCamera("uvc", device.serial, None, device.model, device.usb)
        for device in devices
        if device.by_path or (device.serial and serials[device.serial] == 1)
    ]


def locate(name: str, serial: str | None, path: str | None) -> tuple[Path, VideoDevice | None]:
    """Return the device node to open for a camera. Raises GoodtakeError if there is none, or more
    than one.
    """
    devices = video_devices()
    if path is None:
        matches = [device for device in devices if device.serial == serial]
    elif not Path(path).exists():
        matches = []
    else:
        node = Path(path).resolve()
        device = next((device for device in devices if device.node == node), None)
        if device is None or Path(path).parent.name != "by-id":
            return node, device
        matches = [other for other in devices if (other.model, other.serial) == (device.model, device.serial)]
    if not matches:
        raise GoodtakeError(
            f"Camera {name} ({path or f'serial {serial}'}) is not plugged in. "
            "`goodtake rig discover` lists those that are."
        )
    if len(matches) > 1:
        ports = " and ".join(str(device.by_path or device.node) for device in matches)
        raise GoodtakeError(
            f"Camera {name} could be any of {len(matches)} that share a serial. "
            f"Give it the path of its port instead: they are {ports}."
        )
    return matches[0].node, matches[0]
