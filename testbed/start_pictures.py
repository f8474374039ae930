"""Renders the head camera's picture of a scene before its take, and spoils pictures as a real camera does."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from goodtake.rigs.cell import Cell
from goodtake.sim.cameras import head_lens
from goodtake.sim.inverse_kinematics import START_RAD
from goodtake.sim.renderer import Renderer, SceneSnapshot
from goodtake.sim.scene import OBJECT, lay_out
from goodtake.sim.settings import TABLE_Z_M, SimSettings
from goodtake.sim.tasks import TASKS
from goodtake.sim.world import PhysicsWorld
from goodtake.tabletop.peer_scenes import SceneGrid
from testbed.toy_rig import NumberedCamera

SIZE = (320, 240)
USUAL = SimSettings()
OBLIQUE = SimSettings(head_position_m=(0.68, 0.1, 0.06), head_looks_at_m=(0.32, 0.0, TABLE_Z_M))
"""A camera across the table, 38 degrees from the vertical, where an object's height matters far more."""
MARKS_CM = {"near-left": (25, 15), "far-left": (35, 20), "near-right": (25, -15), "far-right": (35, -20)}
GRID = SceneGrid({name: (x / 100, y / 100) for name, (x, y) in MARKS_CM.items()}, {"0": 0.0, "45": np.pi / 4})


def cell_of(values):
    return Cell(values, GRID.marks_m[values["position"]], GRID.yaws_rad[values["orientation"]])


@dataclass
class ShowingCamera(NumberedCamera):
    """Shows whichever picture it has been given."""

    picture: np.ndarray | None = None

    @property
    def info(self):
        return replace(super().info, width=self.picture.shape[1], height=self.picture.shape[0])

    def read(self, timeout_s):
        frame = super().read(timeout_s)
        return frame and replace(frame, rgb=self.picture)


def start_picture(task, cell, seed, settings=USUAL):
    """Return the picture, with the simulated camera's grain, and where the object truly stands."""
    scene = lay_out(TASKS[task].layout, cell, seed)
    world = PhysicsWorld(scene, settings, START_RAD)
    picture = SceneSnapshot(Renderer(world), world).picture(head_lens(settings, *SIZE))
    grain = np.random.default_rng(seed).binomial(5, 0.5, (*SIZE[::-1], 1)).astype(np.uint8)
    return cv2.add(picture, grain.repeat(3, axis=2)), scene.prop(OBJECT).position_m


def spoilt(rgb, seed, distortion=True, blur=True, noise=True, shadows=True):
    """Add barrel distortion about a point off the centre, blur, sensor noise with JPEG, and two shadows.

    The lens has a second coefficient and an offset, neither of which the calibration models.
    """
    rng, (height, width) = np.random.default_rng([seed, 5]), rgb.shape[:2]
    picture = rgb.astype(np.float32)
    grid = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1).astype(np.float32)
    if shadows:
        for _ in range(2):
            shade = np.zeros((height, width), np.float32)
            centre, axes = rng.uniform(0, 1, 2) * (width, height), rng.uniform(0.05, 0.3, 2) * width
            cv2.ellipse(shade, (centre.tolist(), (2 * axes).tolist(), rng.uniform(0, 180)), 1, -1)
            shade = cv2.GaussianBlur(shade, (0, 0), rng.uniform(1.5, 8))[..., None]
            picture *= 1 - shade * rng.uniform(0.2, 0.45) * np.array([1.04, 1, 0.93], np.float32)
    if distortion:
        centre = np.array([0.51 * width, 0.485 * height], np.float32)
        flat = (grid - centre) / (0.7 * width)
        squared = (flat**2).sum(axis=-1, keepdims=True)
        source = centre + (grid - centre) * (1 + 0.2 * squared + 0.05 * squared**2) / 1.2
        picture = cv2.remap(picture, source, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        picture = picture * (1 - 0.25 * squared)
    if blur:
        picture = cv2.GaussianBlur(picture, (0, 0), 0.9 * width / SIZE[0])
    if noise:
        picture += rng.normal(0, 5, picture.shape)
    picture = picture.clip(0, 255).astype(np.uint8)
    if noise:
        picture = cv2.imdecode(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], 1)
    return picture


def panned(picture, turn_deg):
    """Return what a camera would show after a knock that turns it by this angle."""
    height, width = picture.shape[:2]
    focal_px = width / 2 / np.tan(np.radians(69) / 2)
    lens = np.array([[focal_px, 0, width / 2], [0, focal_px, height / 2], [0, 0, 1]])
    turn = cv2.Rodrigues(np.radians(turn_deg) * np.array([0.6, 0.8, 0]))[0]
    return cv2.warpPerspective(
        picture, lens @ turn @ np.linalg.inv(lens), (width, height), borderMode=cv2.BORDER_REPLICATE
    )
