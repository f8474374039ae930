"""Tracking a table behind fingers that stay where they are in the picture."""

import cv2
import numpy as np

from goodtake.collect.replay.table_tracking import CornerTracks, clear_of_the_arm


def grain(seed):
    return cv2.resize(np.random.default_rng(seed).integers(0, 255, (60, 80, 3), np.uint8), (400, 300))


def seen(table, right_px):
    """The lower half of the picture shows the fingers."""
    return np.vstack([grain(table)[:120, 40 - right_px :][:, :320], grain(9)[:120, :320]])


def test_the_table_is_tracked_and_over_another_the_fingers_do_not_stand_in_for_it():
    is_clear = clear_of_the_arm([CornerTracks.between(seen(0, 0), seen(0, 9))])
    first, second = CornerTracks.between(seen(0, 0), seen(0, -5)).of_the_table(is_clear)
    np.testing.assert_allclose(320 * np.median(second - first, axis=0), (-5, 0), atol=0.1)
    assert CornerTracks.between(seen(0, 0), seen(1, 0)).of_the_table(is_clear) is None
