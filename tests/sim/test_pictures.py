import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.rigs.cell import Cell
from goodtake.robots.inverse_kinematics import Pose
from goodtake.sim.cameras import head_lens
from goodtake.sim.renderer import PinholeCamera, Renderer, SceneSnapshot
from goodtake.sim.rig import SimRig
from goodtake.sim.scene import lay_out, pick_place
from goodtake.sim.sim_robot import mujoco
from goodtake.sim.solids import about_z
from testbed.sim_takes import wait_until


def frames_of(rig, ticks):
    frames = {camera.info.name: [] for camera in rig.cameras()}
    for _ in range(ticks):
        rig.step()
        for camera in rig.cameras():
            if frame := camera.read(0):
                assert frame.arrived_mono_ns <= rig.now_mono_ns()
                frames[camera.info.name].append(frame)
    return frames


def head_view(position_m=(0.3, 0.15), **values):
    rig = SimRig(width=160, height=120)
    rig.set_scene(Cell(values, position_m), 0)
    return frames_of(rig, 10)["head"][0].rgb.astype(int)


def is_green(rgb):
    return (rgb[..., 1] > 1.6 * rgb[..., 0]) & (rgb[..., 1] > 1.4 * rgb[..., 2])


def test_three_cameras_give_thirty_different_frames_a_second_at_any_size():
    frames = frames_of(SimRig(width=101, height=77), 207)
    assert list(frames) == ["head", "left_wrist", "right_wrist"]
    for stream in frames.values():
        assert [frame.counter for frame in stream] == list(range(31))
        assert np.abs(np.diff([frame.device_ns for frame in stream]) - 1e9 / 30).max() < 2
        assert {(frame.rgb.shape, frame.rgb.dtype.name) for frame in stream} == {((77, 101, 3), "uint8")}
        assert len({frame.rgb.tobytes() for frame in stream}) == len(stream)


def test_the_head_camera_shows_left_on_the_left_and_far_at_the_top():
    (far_row, left_column), (near_row, right_column) = (
        np.argwhere(is_green(head_view(position_m, object="green cube"))).mean(axis=0)
        for position_m in ((0.36, 0.15), (0.25, -0.15))
    )
    assert far_row < near_row - 10
    assert left_column < 60 < 100 < right_column


def test_what_hides_a_held_object_is_what_mujocos_rays_hit_first(following):
    rig = SimRig(cameras=False)
    station = following(rig)
    rig.set_scene(Cell({"object": "green can"}, (0.3, 0.15)), 0)
    rig.start_operator(1.0, 0)
    wait_until(station, lambda: rig.operator_step == 1)
    world = rig.arms().world
    moment, target = SceneSnapshot(Renderer(world), world), world.pose("object").position_m

    for offset in ((0.1, 0.02, 0.15), (0.05, 0.18, 0.05), (0.02, -0.18, 0.08)):
        forward = -np.array(offset) / np.linalg.norm(offset)
        right = np.cross(forward, (0, 0, 1)) / np.hypot(*forward[:2])
        pose = Pose(target + offset, np.column_stack([right, np.cross(forward, right), forward]))
        drawn = is_green(moment.picture(PinholeCamera(pose, 400, 160, 160)).astype(int))[::4, ::4]
        hit, geom = np.zeros_like(drawn), np.zeros(1, np.int32)
        for row, column in np.ndindex(hit.shape):
            ray = pose.rotation @ (4 * column - 79.5, 4 * row - 79.5, 400)
            mujoco.mj_ray(world.model, world.data, pose.position_m, ray, None, 1, -1, geom)
            hit[row, column] = world.model.geom_bodyid[geom[0]] == world.model.body("object").id
        assert (drawn & hit).sum() / (drawn | hit).sum() > 0.8


def test_every_known_axis_changes_the_picture_and_an_unknown_one_does_not():
    plain = head_view()
    assert (head_view(shift="night") == plain).all()
    assert head_view(lighting="Dim").mean() < 0.7 * plain.mean()
    for axis, value in (("object", "blue ball"), ("distractors", "many"), ("orientation", "askew")):
        assert (np.abs(head_view(**{axis: value}) - plain).max(axis=2) > 30).sum() > 5, axis


def test_backgrounds_are_textured_and_all_differ():
    names = ("wood", "cloth", "mat", "marble", "steel", "tiles", "red cloth", "Küchentisch <b>")
    tables = [head_view(background=name)[:30] for name in names]
    assert all(np.abs(np.diff(table, axis=0)).mean() > 2 for table in tables)
    assert all(np.abs(a - b).mean() > 8 for index, a in enumerate(tables) for b in tables[:index])


def test_unknown_names_look_the_same_in_another_process_that_never_loads_gl():
    values = {"object": "gizmo", "background": "bench 7", "lighting": "dusk", "distractors": "stuff"}
    script = (
        "import sys; from tests.sim.test_pictures import head_view;"
        f"print(head_view(**{values}).sum(), 'glfw' in sys.modules or 'OpenGL' in sys.modules)"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert printed.split() == [str(head_view(**values).sum()), "False"]


def test_a_position_out_of_reach_is_refused_with_the_range():
    with pytest.raises(GoodtakeError, match=r"shelf, at \[70, 0\] cm.*x from 24 to 36"):
        lay_out(pick_place, Cell({"position": "shelf"}, (0.7, 0.0)), 0)


@pytest.mark.parametrize(("shift_m", "turn_rad"), [(0, 0), (1e-4, 0), (0, 3e-4), (2e-3, 0), (0, 1e-2)])
def test_a_camera_that_moves_however_little_gets_the_table_as_a_new_camera_would(shift_m, turn_rad):
    world = SimRig(cameras=False).arms().world
    moment, lens = SceneSnapshot(Renderer(world), world), head_lens(world.settings, 320, 240)
    moment.picture(lens, "moving")
    moved = replace(lens, pose=Pose(lens.pose.position_m + shift_m, about_z(turn_rad) @ lens.pose.rotation))
    assert abs(moment.picture(moved, "moving").astype(int) - moment.picture(moved, "new")).mean() < 0.5
