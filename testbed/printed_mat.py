"""Prints a campaign's mat, cuts and joins its sheets, and lays it on the simulated table."""

import re

import cv2
import numpy as np
import pypdfium2

from goodtake.campaigns.campaign import Campaign
from goodtake.campaigns.placement_mat import write_mat
from goodtake.sim import textures
from goodtake.sim.cameras import head_lens
from goodtake.sim.inverse_kinematics import START_RAD
from goodtake.sim.renderer import Renderer, SceneSnapshot
from goodtake.sim.scene import Scene
from goodtake.sim.world import PhysicsWorld
from testbed.catalogue import campaign_spec
from testbed.start_pictures import MARKS_CM, SIZE, USUAL

PIXELS_A_CM = 40
_MARGIN_PX = round(1.5 * PIXELS_A_CM)


def printed_sheets(path, paper="a4", marks_cm=MARKS_CM):
    """Return the mat's sheets in grey, cut along their frames, as a list of rows."""
    grid = {"position": list(marks_cm), "orientation": [0, 45]}
    write_mat(Campaign(1, "mat", campaign_spec(grid=grid, positions_cm=marks_cm)), path, paper)
    rows = {}
    for page in pypdfium2.PdfDocument(path):
        row = re.search(r"row (\d+) of", page.get_textpage().get_text_bounded())[1]
        grey = page.render(scale=PIXELS_A_CM * 2.54 / 72, grayscale=True).to_numpy().squeeze()
        width, height = (round(side / 72 * 2.54 * PIXELS_A_CM) for side in page.get_size())
        rows.setdefault(row, []).append(
            grey[_MARGIN_PX : height - _MARGIN_PX, _MARGIN_PX : width - _MARGIN_PX].copy()
        )
    return list(rows.values())


def filmed_mat(sheets, settings=USUAL, size=SIZE, marks_cm=MARKS_CM):
    """Return the head camera's picture of the joined sheets, whose middle is that of the marks."""
    paper = cv2.GaussianBlur(np.block(sheets), (0, 0), 2)[::-1, ::-1] * 0.8 + 30
    middle_m = (np.min(list(marks_cm.values()), axis=0) + np.max(list(marks_cm.values()), axis=0)) / 200
    scale = 0.01 / PIXELS_A_CM / textures.PIXEL_M
    row, column = (middle_m - textures.CORNER_M) / textures.PIXEL_M - scale * (np.array(paper.shape) - 1) / 2
    world = PhysicsWorld(Scene(), settings, START_RAD)
    renderer = Renderer(world)
    cv2.warpAffine(
        paper.astype(np.uint8)[..., None].repeat(3, axis=2),
        np.array([[scale, 0, column], [0, scale, row]]),
        renderer.ground.shape[1::-1],
        renderer.ground,
        borderMode=cv2.BORDER_TRANSPARENT,
    )
    return SceneSnapshot(renderer, world).picture(head_lens(settings, *size))
