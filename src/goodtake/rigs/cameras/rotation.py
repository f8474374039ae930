"""Rotates the pictures and the calibration of a camera that is mounted on its side or upside down."""

import numpy as np

from goodtake.episodes.camera_setup import Extrinsics, FactoryLens
from goodtake.episodes.video import Image

_QUARTER_TURN = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])
"""Takes a point from a picture's frame to that of the picture turned clockwise by 90 degrees."""


def upright(image: Image, clockwise_deg: int) -> Image:
    """Return a picture turned clockwise by 0, 90, 180 or 270 degrees."""
    import cv2

    turns = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
    return cv2.rotate(image, turns[clockwise_deg]) if clockwise_deg else image


def upright_lens(lens: FactoryLens, width: int, height: int, clockwise_deg: int) -> FactoryLens:
    """Return the lens of a picture of this size, once `upright` has turned it."""
    for _ in range(clockwise_deg // 90):
        k1, k2, p1, p2, k3 = distortion = lens.distortion
        if lens.model.endswith("brown_conrady"):  # The other models are the same in every direction.
            distortion = (k1, k2, p2, -p1, k3)
        cx, cy = height - 1 - lens.cy, lens.cx
        lens = FactoryLens(fx=lens.fy, fy=lens.fx, cx=cx, cy=cy, distortion=distortion, model=lens.model)
        width, height = height, width
    return lens


def upright_extrinsics(extrinsics: Extrinsics, clockwise_deg: int) -> Extrinsics:
    """Return the extrinsics between two streams, once `upright` has turned both."""
    turn = np.linalg.matrix_power(_QUARTER_TURN, clockwise_deg // 90)
    return Extrinsics(
        rotation=(turn @ np.array(extrinsics.rotation) @ turn.T).tolist(),
        translation_m=(turn @ np.array(extrinsics.translation_m)).tolist(),
    )
