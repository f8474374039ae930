"""Renders the simulated cameras' images on the CPU, with OpenCV and no OpenGL.

It paints a textured table, soft shadows, and shaded solids from far to near.
"""

from dataclasses import dataclass
from functools import cached_property
from math import dist

import cv2
import numpy as np
from numpy.typing import NDArray

from goodtake.episodes.video import Image
from goodtake.robots.inverse_kinematics import Pose
from goodtake.robots.kinematics import Floats
from goodtake.sim import textures
from goodtake.sim.settings import TABLE_Z_M
from goodtake.sim.world import PhysicsWorld

_NEAR_M = 0.006
_SUBPIXEL_BITS = 3
_EDGE_BITS = np.array([[1], [2], [4], [8], [16]], np.uint8)
_SHADOW_PIXEL_M = 0.005
_SHADOW_CORNER_M = (0.0, -0.62)
_SHADOW_SIZE = (248, 150)
_DEEP_SHADOW, _LIGHT_SHADOW = 150, 196
_CONTACT_M = 0.06
"""The height below which a solid casts the deep shadow."""
_HIGHEST_SHADOW_M = 0.3
"""A solid higher above the table than this casts no shadow."""
_UNSEEN_SHIFT_PX = 0.15
"""A camera whose view of the table has shifted by less than this gets the same picture of the bare table."""


@dataclass(frozen=True)
class PinholeCamera:
    """A pinhole camera that looks down its z axis, with x to the right and y down."""

    pose: Pose
    focal_px: float
    width: int
    height: int

    @cached_property
    def projection(self) -> Floats:
        """The [3, 3] matrix that projects points, measured from the camera, into the image."""
        centre_x, centre_y = (self.width - 1) / 2, (self.height - 1) / 2
        matrix = np.array([[self.focal_px, 0, centre_x], [0, self.focal_px, centre_y], [0, 0, 1]])
        return np.asarray(matrix @ self.pose.rotation.T)

    def table_to_picture(self, corner_m: tuple[float, float], pixel_m: float) -> Floats:
        """Return the homography to the image from a texture on the table's plane whose rows run along x."""
        x, y, z = np.array([*corner_m, TABLE_Z_M]) - self.pose.position_m
        return np.asarray(self.projection @ np.array([[0, pixel_m, x], [pixel_m, 0, y], [0, 0, z]]))

    def sees_table_as(self, other: "PinholeCamera") -> bool:
        """True if both cameras have the same lens, and poses too close for their views to differ."""
        if (self.focal_px, self.width, self.height) != (other.focal_px, other.width, other.height):
            return False
        turn_rad = np.abs(self.pose.rotation - other.pose.rotation).max()
        moved_m = dist(self.pose.position_m, other.pose.position_m)
        height_m = self.pose.position_m[2] - TABLE_Z_M
        return bool(self.focal_px * (turn_rad * height_m + moved_m) < _UNSEEN_SHIFT_PX * height_m)


class Renderer:
    """The geometry, colours and lighting of one scene, flattened into arrays for drawing."""

    def __init__(self, world: PhysicsWorld) -> None:
        scene, settings = world.scene, world.settings
        parts = [*world.robot.parts(), *(part for prop in scene.props for part in prop.parts())]
        self.bodies = np.array([world.model.body(part.body).id for part in parts])
        self.flat = np.array([part.flat for part in parts])
        self.latest_grounds: dict[str, tuple[PinholeCamera, Image]] = {}
        """Each named camera's latest picture of the bare table, and the pose that it was rendered from."""
        counts = [len(part.solid.vertices_m) for part in parts]
        self.starts = np.cumsum([0, *counts])
        self.centres = np.array([part.solid.vertices_m.mean(axis=0) for part in parts])
        for index in np.flatnonzero([part.marking for part in parts]):
            self.centres[index] = self.centres[index - 1]
        self.face_part = np.repeat(np.arange(len(parts)), [len(part.solid.faces) for part in parts])
        faces = [face for part in parts for face in part.solid.faces]
        self.face_sides = np.array([len(face) for face in faces])
        most = int(self.face_sides.max())
        padded = np.array([face + face[-1:] * (most - len(face)) for face in faces])
        self.faces = padded + self.starts[self.face_part, None]
        self.vertices = np.concatenate([part.solid.vertices_m for part in parts])
        self.vertex_body = np.repeat(self.bodies, counts)
        self.normals = np.concatenate([part.solid.normals for part in parts])
        gain = np.array(scene.light.gain) * settings.light_scale
        colours = np.array([part.colour for part in parts], dtype=float)
        colours[len(world.robot.parts()) :] *= settings.object_tint
        self.colours = colours[self.face_part] * gain
        self.gleam = 26 * gain
        self.to_lamp = np.array(scene.light.towards) / np.linalg.norm(scene.light.towards)
        self.far_colour = (textures.FAR_COLOUR * gain).tolist()
        self.ground = cv2.transform(textures.ground(scene.background), np.diag(gain * settings.table_tint))


class SceneSnapshot:
    """The scene at one instant, from which each camera's image can be rendered.

    What all cameras share is worked out once, and only if one of them asks.
    """

    def __init__(self, renderer: Renderer, world: PhysicsWorld) -> None:
        self._renderer = renderer
        self._origins, self._rotations = world.data.xpos.copy(), world.data.xmat.reshape(-1, 3, 3).copy()

    def _turned(self, vectors: Floats, bodies: NDArray[np.int_]) -> Floats:
        return np.asarray(np.einsum("nij,nj->ni", self._rotations.take(bodies, axis=0), vectors))

    @cached_property
    def _vertices(self) -> Floats:
        bodies = self._renderer.vertex_body
        return np.asarray(self._turned(self._renderer.vertices, bodies) + self._origins.take(bodies, axis=0))

    @cached_property
    def _centres(self) -> Floats:
        bodies = self._renderer.bodies
        return np.asarray(self._turned(self._renderer.centres, bodies) + self._origins[bodies])

    @cached_property
    def _planes(self) -> tuple[Floats, Floats]:
        renderer = self._renderer
        normals = self._turned(renderer.normals, renderer.bodies[renderer.face_part])
        return normals, np.einsum("ni,ni->n", normals, self._vertices.take(renderer.faces[:, 0], axis=0))

    @cached_property
    def _shadows(self) -> Image:
        """The shadow map of the table, seen from above. It is 255 where the lamp reaches."""
        renderer, lamp = self._renderer, self._renderer.to_lamp
        slant = np.array([[0, 1], [1, 0], [-lamp[1] / lamp[2], -lamp[0] / lamp[2]]])
        spots = (self._vertices - (*_SHADOW_CORNER_M, TABLE_Z_M)) @ (
            slant * 2**_SUBPIXEL_BITS / _SHADOW_PIXEL_M
        )
        points, starts = spots.astype(np.int32), renderer.starts.tolist()
        heights = self._centres[:, 2] - TABLE_Z_M
        casting = np.flatnonzero(~renderer.flat & (heights > 0) & (heights < _HIGHEST_SHADOW_M))
        shadows = np.full(_SHADOW_SIZE[::-1], 255, np.uint8)
        for darkness, low, blur in ((_LIGHT_SHADOW, False, 5), (_DEEP_SHADOW, True, 3)):
            for part in casting[(heights[casting] < _CONTACT_M) == low].tolist():
                outline = cv2.convexHull(points[starts[part] : starts[part + 1]])
                cv2.fillConvexPoly(shadows, outline, darkness, cv2.LINE_8, _SUBPIXEL_BITS)
            cv2.blur(shadows, (blur, blur), shadows)
        return shadows

    def _ground(self, camera: PinholeCamera) -> Image:
        homography = camera.table_to_picture(textures.CORNER_M, textures.PIXEL_M)
        size, far = (camera.width, camera.height), self._renderer.far_colour
        picture = cv2.warpPerspective(self._renderer.ground, homography, size, borderValue=far)
        across, down, offset = np.linalg.inv(camera.projection)[2]
        if max(0, across * camera.width) + max(0, down * camera.height) + offset > 0:
            picture[
                across * np.arange(camera.width) + down * np.arange(camera.height)[:, None] + offset > 0
            ] = far
        return np.asarray(picture, dtype=np.uint8)

    def picture(self, camera: PinholeCamera, name: str = "") -> Image:
        """Render one camera's image. The bare table is reused until the camera of this name moves."""
        grounds = self._renderer.latest_grounds
        if name not in grounds or not camera.sees_table_as(grounds[name][0]):
            grounds[name] = camera, self._ground(camera)
        picture = grounds[name][1].copy()
        polygons, colours, flat_count = self._faces(camera)
        _fill(picture, polygons[:flat_count], colours[:flat_count])
        homography = camera.table_to_picture(_SHADOW_CORNER_M, _SHADOW_PIXEL_M)
        coarse = np.array([[1 / 3, 0, -1 / 3], [0, 1 / 3, -1 / 3], [0, 0, 1]]) @ homography
        shade = cv2.warpPerspective(
            self._shadows, coarse, (-(-camera.width // 3), -(-camera.height // 3)), borderValue=255
        )
        shade = cv2.resize(shade, None, fx=3, fy=3)[: camera.height, : camera.width]
        cv2.multiply(picture, cv2.cvtColor(shade, cv2.COLOR_GRAY2RGB), picture, 1 / 255)
        _fill(picture, polygons[flat_count:], colours[flat_count:])
        return picture

    def _faces(self, camera: PinholeCamera) -> tuple[list[NDArray[np.int32]], list[list[float]], int]:
        """Return the visible faces in painting order, their colours, and how many of the first lie flat."""
        renderer, eye = self._renderer, camera.pose.position_m
        x, y, depth = camera.projection @ self._vertices.T - (camera.projection @ eye)[:, None]
        # A corner behind the lens is pulled in front of it, which leaves it far outside the picture.
        behind = np.maximum(_NEAR_M - depth, 0)
        x = (x + behind * (camera.width / 2)) / (depth + behind)
        y = (y + behind * (camera.height / 2)) / (depth + behind)
        beyond = np.array([x < 0, x > camera.width, y < 0, y > camera.height, behind > 0])
        outside = (beyond * _EDGE_BITS).sum(axis=0, dtype=np.uint8)
        in_view = np.bitwise_and.reduceat(outside, renderer.starts[:-1]) == 0
        normals, offsets = self._planes
        faces = np.flatnonzero(in_view[renderer.face_part] & (normals @ eye > offsets))
        faces = faces[np.bitwise_and.reduce(outside.take(renderer.faces.take(faces, axis=0).T)) == 0]

        to_eye = eye - self._centres
        distances = np.linalg.norm(to_eye, axis=1)
        faces = faces[
            np.argsort(-np.where(renderer.flat, np.inf, distances)[renderer.face_part[faces]], kind="stable")
        ]
        parts, normals = renderer.face_part[faces], normals[faces]
        lit = normals @ renderer.to_lamp
        facing = np.einsum("ni,ni->n", normals, (to_eye / distances[:, None])[parts])
        shade = 0.47 + 0.07 * normals[:, 2] + 0.34 * np.maximum(lit, 0) + 0.12 * facing
        gleam = np.maximum(0.55 * (lit + facing), 0).clip(max=1) ** 5 * ~renderer.flat[parts]
        colours = renderer.colours[faces] * shade[:, None] + gleam[:, None] * renderer.gleam

        pixels = np.empty((len(x), 2), np.int32)
        pixels[:, 0], pixels[:, 1] = x * 2**_SUBPIXEL_BITS, y * 2**_SUBPIXEL_BITS
        corners, sides = pixels.take(renderer.faces[faces], axis=0), renderer.face_sides[faces].tolist()
        polygons = [polygon[:count] for polygon, count in zip(corners, sides, strict=True)]
        return polygons, colours.tolist(), int(renderer.flat[parts].sum())


def _fill(picture: Image, polygons: list[NDArray[np.int32]], colours: list[list[float]]) -> None:
    for polygon, colour in zip(polygons, colours, strict=True):
        cv2.fillConvexPoly(picture, polygon, colour, cv2.LINE_AA, _SUBPIXEL_BITS)
