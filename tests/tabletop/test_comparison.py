"""Rendered tables whose truth is known, against what the check tells their operator."""

from dataclasses import replace
from functools import cache
from itertools import islice
from math import dist, radians

import cv2
import numpy as np
import pytest

from goodtake.datasets.formats.registry import open_dataset
from goodtake.sim.table_mat import calibrated_head
from goodtake.tabletop.camera_shift import CameraReference
from goodtake.tabletop.comparison import compare
from goodtake.tabletop.peer_scenes import PeerScene, PeerScenes, thing_at
from goodtake.tabletop.plane import fit_plane
from goodtake.tabletop.reading import read_table
from goodtake.tabletop.table_camera import TableCamera
from testbed.printed_mat import filmed_mat, printed_sheets
from testbed.real_tables import G1_BOTTLE, first_pictures, guessed_plane, mark_of, yellow_object
from testbed.start_pictures import GRID, SIZE, USUAL, cell_of, spoilt, start_picture

CELL = {
    "object": "red cube",
    "position": "far-left",
    "orientation": "0",
    "background": "wood",
    "lighting": "normal",
}


def take(asked=CELL, seed=50, settings=USUAL, task="l1", values=None, **laid):
    """A take for the cell `asked`, whose table has other `values`, or another position or yaw."""
    picture, true_m = start_picture(task, replace(cell_of(asked | (values or {})), **laid), seed, settings)
    return PeerScene(str(seed), asked, calibrated_head(USUAL, *SIZE).read(picture), GRID), true_m


@cache
def peers():
    changes = [{}, {"object": "red can"}, {"background": "cloth"}, {"lighting": "dim"}]
    cells = [CELL | change | {"position": position} for change in changes for position in GRID.marks_m]
    return PeerScenes(take(cell, seed)[0] for seed, cell in enumerate(cells))


def doubts(**mistake):
    return [(each.axis, each.seems, each.message) for each in compare(take(**mistake)[0], peers()).doubts]


def test_a_right_scene_is_measured_and_not_questioned():
    scene, true_m = take()
    result = compare(scene, peers())
    assert not result.doubts and not result.untold
    assert dist((result.found.x_m, result.found.y_m), true_m) < 0.004


def test_an_offset_is_worded_as_the_operator_sees_it_even_in_the_first_take():
    scene, (_, y_m) = take(position_m=(0.35, 0.11))
    [doubt] = compare(scene, PeerScenes(())).doubts
    assert doubt.message == f"The red cube is {100 * (0.2 - y_m):.0f} cm right of its mark."


@pytest.mark.parametrize(
    ("axis", "value", "words"),
    [
        ("position", "near-left", "cm short of and"),
        ("orientation", "45", "° too far"),
        ("object", "red can", "looks like the red can, not the red cube"),
        ("background", "cloth", "The background looks like cloth, not wood."),
        ("lighting", "dim", "The lighting looks like dim, not normal."),
    ],
)
def test_another_cell_is_named(axis, value, words):
    [(doubted, seems, message)] = doubts(values={axis: value})
    assert (doubted, seems) == (axis, value) and words in message


def test_the_way_to_turn_a_long_object_is_right():
    scene, _ = take(CELL | {"object": "red baton"}, task="l2", yaw_rad=radians(35))
    [doubt] = compare(scene, PeerScenes(())).doubts
    assert doubt.value == pytest.approx(35, abs=5) and doubt.message.endswith("too far anticlockwise.")


def test_one_wrong_take_does_not_make_right_ones_doubtful():
    wrong = take(seed=1, values={"object": "red ball", "background": "marble"})[0]
    assert not compare(take()[0], PeerScenes([wrong, take(seed=2)[0]])).doubts


def test_an_axis_of_the_labs_own_may_change_the_object_and_the_table():
    def own(seed, prop, **values):
        return replace(take(seed=seed, values=values)[0], cell={"position": "far-left", "prop": prop})

    others = PeerScenes(own(seed, "first") for seed in range(3))
    assert not compare(own(9, "second", object="blue can", background="mat"), others).doubts


def test_position_holds_through_distortion_blur_noise_and_shadows(tmp_path):
    mat = spoilt(filmed_mat(printed_sheets(tmp_path / "mat.pdf")), 0)
    camera = TableCamera(fit_plane("head", mat), mat)
    for seed, position in enumerate(GRID.marks_m, 1):
        picture, true_m = start_picture("l1", cell_of(cell := CELL | {"position": position}), seed)
        result = compare(PeerScene("", cell, camera.read(spoilt(picture, seed)), GRID), PeerScenes(()))
        assert dist((result.found.x_m, result.found.y_m), true_m) < 0.01


def test_a_knocked_camera_is_named_and_nothing_is_measured():
    knocked = replace(USUAL, head_looks_at_m=(0.33, 0.01, -0.42))
    result = compare(take(settings=knocked)[0], peers())
    assert [each.axis for each in result.doubts] == ["camera"] and result.found is None


def test_a_shift_of_real_footage_is_told_from_its_noise(real_data):
    [video] = open_dataset(real_data / "g1-bottle-v21").episode(0).cameras.values()
    first, *_, later = video.images(0, 4)
    reference = CameraReference(first)
    assert reference.has_moved(later) is False
    assert reference.has_moved(cv2.warpAffine(later, np.array([[1.0, 0, 14], [0, 1, 6]]), (640, 480))) is True


def test_the_foot_of_a_real_tall_can_is_found_beside_hands_and_over_its_reflection(real_data):
    cans = []
    for picture in islice(first_pictures(G1_BOTTLE), 5):
        plane = guessed_plane(G1_BOTTLE, picture)
        mark_m = mark_of(yellow_object(picture), plane, is_standing=True)
        cans.append(thing_at(read_table(picture, plane), mark_m, within_cm=3))
    assert all(can.height_m > 0.12 for can in cans)
    assert 0.04 < np.median([can.width_m for can in cans]) < 0.1  # In one, a hand is taken for a part of it.


def test_a_few_turned_takes_do_not_switch_off_the_check_of_orientation():
    takes = [take(seed=seed, yaw_rad=radians(45 * (seed < 3)))[0] for seed in range(13)]
    found = [[doubt.axis for doubt in compare(each, PeerScenes(takes)).doubts] for each in takes]
    assert found == [["orientation"]] * 3 + [[]] * 10
