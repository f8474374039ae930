"""Replays simulated campaigns through the check before a take, and counts what it catches and questions."""

import time
from collections import defaultdict
from math import dist

import numpy as np

from benchmarks.scene.sets import campaigns
from goodtake.tabletop.comparison import compare
from goodtake.tabletop.peer_scenes import PeerScene, PeerScenes
from goodtake.tabletop.plane import fit_plane
from goodtake.tabletop.table_camera import TableCamera
from testbed.printed_mat import filmed_mat, printed_sheets
from testbed.start_pictures import GRID, OBLIQUE, USUAL, panned, spoilt

CONDITIONS = {"clean": (USUAL, False), "spoilt": (USUAL, True), "oblique": (OBLIQUE, False)}
_WRONG_PEER_EVERY = 10
"""Every tenth take is recorded with its mistake, and so is a wrong peer. The first take is one of them."""
_UNTOLD_AS = {"lighting": "background"}
_KNOCK_EVERY, _KNOCK_DEG = 5, 2


def calibrated(condition, cache):
    settings, is_spoilt = CONDITIONS[condition]
    mat = filmed_mat(printed_sheets(cache / "mat.pdf"), settings)
    mat = spoilt(mat, 0) if is_spoilt else mat
    return TableCamera(fit_plane("head", mat), mat)


def all_figures(name, condition, cache):
    """Return the figures of the check before a take, of gate 1 afterwards, and of a knocked camera."""
    (settings, is_spoilt), camera = CONDITIONS[condition], calibrated(condition, cache)
    before, afterwards, knocks = [], [], []
    for takes in campaigns(name, cache, settings):
        recorded, tried = [], []
        for number, pair in enumerate(takes):
            peers = PeerScenes(recorded)
            for start in pair:
                picture = spoilt(start.picture, start.seed) if is_spoilt else start.picture
                began_s = time.perf_counter()
                take = PeerScene(str(number), start.cell, camera.read(picture), GRID)
                before.append((start, compare(take, peers), time.perf_counter() - began_s))
                tried.append((start, take))
            recorded.append(tried[-1 if number % _WRONG_PEER_EVERY == 0 else -2][1])
            if number % _KNOCK_EVERY == 0:
                knocks.append(camera.has_moved(panned(picture, _KNOCK_DEG)))
        peers = PeerScenes(recorded)
        afterwards += [(start, compare(take, peers), 0.0) for start, take in tried]
    return {
        "calibration": f"{camera.plane.markers} markers, {camera.plane.error_mm:.1f} mm",
        **figures(before),
        **{f"gate 1, {key}": value for key, value in figures(afterwards).items() if "questioned" in key},
        f"knocked {_KNOCK_DEG}°: moved, untold, still": ", ".join(
            str(knocks.count(each)) for each in (True, None, False)
        ),
    }


def figures(replayed):
    """Return the benchmark's figures as text, by name."""
    questioned, errors_cm, times_s = defaultdict(list), [], []
    for start, result, seconds in replayed:
        times_s.append(seconds)
        questioned[start.mistake or "right"].append(bool(result.doubts))
        if (
            start.mistake not in (None, "position")
            and _UNTOLD_AS.get(start.mistake, start.mistake) not in result.untold
        ):
            questioned[f"{start.mistake}, where told"].append(bool(result.doubts))
        if start.mistake in (None, "position"):
            found = result.found
            errors_cm.append(100 * dist((found.x_m, found.y_m), start.true_m) if found else np.inf)
    found_cm = [each for each in errors_cm if np.isfinite(each)]
    return {
        "median error, counting a miss as infinite": f"{np.median(errors_cm):.2f} cm",
        "95th percentile of those found": f"{np.quantile(found_cm, 0.95):.2f} cm",
        "found": f"{len(found_cm)}/{len(errors_cm)}",
        **{
            f"questioned: {kind}": f"{np.mean(each):.1%} ({sum(each)}/{len(each)})"
            for kind, each in sorted(questioned.items())
        },
        "median and longest time": f"{np.median(times_s):.2f} s, {max(times_s):.2f} s",
    }
