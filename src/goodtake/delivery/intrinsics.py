"""Writes `intrinsics.json`, which gives each delivered camera's lens at the size that is delivered."""

import json
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from goodtake.base.listing import some_of
from goodtake.catalog.rig_files import SIM, TWINS
from goodtake.datasets.edits import letterbox
from goodtake.delivery.preparing import PreparedEpisode
from goodtake.episodes.camera_setup import CameraSetup, Extrinsics, FactoryLens
from goodtake.episodes.manifest import EpisodeManifest

INTRINSICS_FILE = "intrinsics.json"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Lens:
    """A pinhole camera in OpenCV's convention, in which the first pixel's centre is at (0, 0)."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...]
    """OpenCV's k1, k2, p1, p2 and k3."""
    source: str
    depth_to_colour: Extrinsics | None = None
    """For a depth camera, where its points lie for its colour camera."""

    def as_json(self) -> dict[str, object]:
        """Return the lens as `intrinsics.json` has it."""
        figures = {key: value for key, value in vars(self).items() if value is not None}
        return figures | (
            {"depth_to_colour": self.depth_to_colour.model_dump()} if self.depth_to_colour else {}
        )

    def at_size(self, width: int, height: int) -> "Lens":
        """Return the lens of the picture once it is resized, with any black bars."""
        inner_width, inner_height, left, top = letterbox((self.width, self.height), (width, height))
        across, down = inner_width / self.width, inner_height / self.height
        return replace(
            self,
            width=width,
            height=height,
            fx=self.fx * across,
            fy=self.fy * down,
            cx=(self.cx + 0.5) * across - 0.5 + left,
            cy=(self.cy + 0.5) * down - 0.5 + top,
        )


class DeliveredLenses:
    """Collects which episodes had which lens in each camera. A rig can be calibrated anew between takes."""

    def __init__(self) -> None:
        self._episodes: dict[str, dict[Lens, dict[str, list[int]]]] = defaultdict(dict)
        self._unknown: dict[str, None] = {}

    def add(self, split: str, index: int, prepared: PreparedEpisode) -> None:
        new_names = prepared.new_camera_names
        recorded = {
            new_names.get(name, name): lens for name, lens in recorded_lenses(prepared.sealed).items()
        }
        for name, video in prepared.episode.cameras.items():
            if name in recorded:
                lens = recorded[name].at_size(video.width, video.height)
                self._episodes[name].setdefault(lens, {}).setdefault(split, []).append(index)
            else:
                self._unknown[name] = None

    def write(self, folder: Path) -> list[str]:
        """Write the file, and return a note on the cameras that it lacks."""
        cameras = {
            name: [{**lens.as_json(), "episodes": episodes} for lens, episodes in lenses.items()]
            for name, lenses in self._episodes.items()
        }
        content = {"format_version": FORMAT_VERSION, "cameras": cameras}
        (folder / INTRINSICS_FILE).write_text(json.dumps(content, indent=1), encoding="utf-8")
        if not self._unknown:
            return []
        return [
            f"{INTRINSICS_FILE} lacks {some_of(self._unknown)} in some or all episodes, which were recorded "
            "without `intrinsics` in the rig file or from the camera itself."
        ]


def recorded_lenses(sealed: EpisodeManifest) -> dict[str, Lens]:
    """Return what an episode's manifest knows of its cameras' lenses. An import has none."""
    if sealed.layout.get("kind") != "recorded":
        return {}
    calibration, lenses = sealed.calibration or {}, {}
    sections = calibration.get("rig_file", {}).get("cameras", {})
    plane = (calibration.get("table") or {}).get("plane", {})
    for camera in sealed.layout["cameras"]:
        name, size = camera["name"], (camera["width"], camera["height"])
        centre = (size[0] - 1) / 2, (size[1] - 1) / 2
        setup = CameraSetup.model_validate(camera.get("setup", {}))
        if depth := _from_the_camera(size, setup.depth_lens):
            lenses[f"{name}_depth"] = replace(depth, depth_to_colour=setup.depth_to_colour)
        if stated := sections.get(name, {}).get("intrinsics"):
            stated = {**stated, "distortion": tuple(stated["distortion"])}
            lenses[name] = Lens(*size, **stated, source="the rig file")
        elif colour := _from_the_camera(size, setup.colour_lens):
            lenses[name] = colour
        elif sealed.simulated and sealed.rig in (SIM, *TWINS):
            from goodtake.sim.cameras import focal_length_px

            focal_px = focal_length_px(name, size[1])
            lenses[name] = Lens(*size, focal_px, focal_px, *centre, (0, 0, 0, 0, 0), "the simulator")
        elif (plane.get("camera"), plane.get("width"), plane.get("height")) == (name, *size):
            source = "a rough estimate from one picture of the table's mat, with the centre assumed"
            focal_px, distortion = plane["focal_px"], (plane["distortion"], 0, 0, 0, 0)
            lenses[name] = Lens(*size, focal_px, focal_px, *centre, distortion, source)
    return lenses


def _from_the_camera(size: tuple[int, int], own: FactoryLens | None) -> Lens | None:
    """Return a factory calibration, unless it is a fisheye's, which OpenCV's coefficients cannot hold."""
    if own is None or not (own.model == "none" or own.model.endswith("brown_conrady")):
        return None
    distortion = (0.0,) * 5 if own.model == "none" else own.distortion
    source = f"the camera's factory calibration, with the distortion model {own.model}"
    return Lens(*size, own.fx, own.fy, own.cx, own.cy, distortion, source)
