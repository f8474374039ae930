"""Tries the scene check on real footage, which has no markers, no marks and no known mistakes.

The camera's pose is guessed by eye. Both data sets have one yellow object, so a colour threshold, which the
check does not use, says where it is. That place is taken for its mark, and mistakes are painted in.
"""

import os
from collections import defaultdict
from math import cos, dist, sin
from pathlib import Path

import cv2
import numpy as np

from goodtake.datasets.formats.registry import open_dataset
from goodtake.tabletop.camera_shift import CameraReference
from goodtake.tabletop.comparison import compare
from goodtake.tabletop.peer_scenes import PeerScene, PeerScenes, SceneGrid
from goodtake.tabletop.reading import read_table
from testbed.real_tables import G1_BOTTLE, Footage, first_pictures, guessed_plane, mark_of, yellow_object
from testbed.start_pictures import panned

_CELL = {"object": "item", "position": "here", "lighting": "usual"}


FOOTAGE = {
    "tuning": {
        "g1-bottle": G1_BOTTLE,
        "cr5-banana": Footage("GOODTAKE_TEST_DATA", "cr5-banana-v21", 0, 0.5, 20, False),
    },
    "held-out": {  # Looked at once, and then tuned on.
        "g1-100, from 24": Footage("GOODTAKE_MORE_DATA", "g1-100", 24, 0.42, 42, True),
        "cr5-81, from 12": Footage("GOODTAKE_MORE_DATA", "cr5-81", 12, 0.5, 20, False),
    },
}
FIXED_CAMERAS = [("bi-so101-tape-v21", "left"), ("bi-so101-tape-v21", "right"), ("xarm-dp-zarr", "camera_2")]


def recoloured(picture, mask):
    hsv = cv2.cvtColor(picture, cv2.COLOR_RGB2HSV)
    hsv[cv2.dilate(mask, np.ones((5, 5), np.uint8)) > 0, 0] += 40
    hsv[..., 0] %= 180
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)


def replay(footage):
    """Yield each picture's kind of mistake, its comparison and its mark. Its peers are the earlier ones."""
    earlier, rng = [], np.random.default_rng(0)
    for number, picture in enumerate(first_pictures(footage)):
        if (mask := yellow_object(picture)) is None:
            continue
        plane = guessed_plane(footage, picture)
        mark_m, way_rad = mark_of(mask, plane, footage.is_standing), rng.uniform(0, 2 * np.pi)
        reading = read_table(picture, plane)
        tried = {
            "right": (reading, mark_m),
            "5 cm off": (reading, (mark_m[0] + 0.05 * cos(way_rad), mark_m[1] + 0.05 * sin(way_rad))),
            "10 cm off": (reading, (mark_m[0] + 0.1 * cos(way_rad), mark_m[1] + 0.1 * sin(way_rad))),
            "recoloured": (read_table(recoloured(picture, mask), plane), mark_m),
            "dimmed to 62%": (read_table((picture * 0.62).astype(np.uint8), plane), mark_m),
        }
        takes = {
            kind: PeerScene(str(number), _CELL, seen, SceneGrid({"here": at}))
            for kind, (seen, at) in tried.items()
        }
        peers = PeerScenes(earlier)
        yield from ((kind, compare(take, peers), mark_m) for kind, take in takes.items())
        earlier.append(takes["right"])


def figures(footage):
    questioned, errors_cm = defaultdict(list), []
    for kind, result, mark_m in replay(footage):
        questioned[kind].append(bool(result.doubts))
        if kind == "right":
            found = result.found
            errors_cm.append(100 * dist((found.x_m, found.y_m), mark_m) if found else np.inf)
    return {
        "median distance from the threshold's place": f"{np.median(errors_cm):.1f} cm",
        **{f"questioned: {kind}": f"{sum(each)}/{len(each)}" for kind, each in questioned.items()},
    }


def camera_figures():
    """Compare a fixed camera's first frame with frames all through its episodes, as they are and turned."""
    answers = defaultdict(list)
    for folder, camera in FIXED_CAMERAS:
        dataset, reference = open_dataset(Path(os.environ["GOODTAKE_TEST_DATA"]) / folder), None
        for index in dataset.indices[: 1 if folder.startswith("xarm") else None]:  # Its others are damaged.
            episode = dataset.episode(index)
            for row in np.linspace(0, episode.rows - 2, 8).astype(int).tolist():
                picture = next(episode.cameras[camera].images(row, row + 1))
                reference = reference or CameraReference(picture)
                for turn_deg in (0, 1, 3):
                    answers[turn_deg].append(reference.has_moved(panned(picture, turn_deg)))
    return {
        f"{turn_deg}°": f"{each.count(True)} moved, {each.count(False)} still, {each.count(None)} untold"
        for turn_deg, each in answers.items()
    }
