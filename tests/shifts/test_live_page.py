"""The live page's port, guards and process, and what its server sends of a rig."""

import socket
import stat
from dataclasses import replace
from math import dist, radians
from unittest.mock import Mock

import httpx
import numpy as np
import pytest

from goodtake.campaigns.campaign import get_campaign
from goodtake.episodes.episode import Ending
from goodtake.review import reviewing
from goodtake.review.decisions import Decision
from goodtake.rigs.limits import Limits
from goodtake.rigs.setup import calibrating
from goodtake.shifts.assignment import assign
from goodtake.shifts.live import page as page_module
from goodtake.shifts.live.reference import reference_take
from goodtake.shifts.live.settings import KEY_FILE, LivePageSection
from goodtake.shifts.live.source import WantedScene
from goodtake.shifts.rig_choice import rig_for
from goodtake.shifts.shift import open_shift
from goodtake.shifts.workspace_rigs import calibration_folder
from goodtake.sim.cameras import head_lens
from goodtake.sim.inverse_kinematics import START_RAD
from goodtake.sim.rig import SimRig
from goodtake.sim.settings import TABLE_Z_M
from goodtake.sim.table_mat import picture_of_mat
from goodtake.tui.shift.live_source import headless_source
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.contacts import torque_for_nm
from testbed.episodes import number_in
from testbed.reviewing import judge, judged_takes
from testbed.start_pictures import MARKS_CM, SIZE, USUAL, ShowingCamera, cell_of, start_picture
from testbed.toy_rig import NumberedCamera, ToyRig
from tests.support.live_page import Viewer, decoded, live_page, page_servers, set_live_page

CELL = {"object": "red cube", "position": "far-left", "orientation": "45"}
TASK = {"instruction": "Lift the {object}", "steps": ["Grasp it", "Lift it"], "simulation": "l1"}


@pytest.fixture
def workspace(tmp_path):
    with staffed_workspace(tmp_path / "lab") as workspace:
        grid = {axis: [value] for axis, value in CELL.items()}
        add_campaign(workspace, grid=grid, positions_cm={"far-left": MARKS_CM["far-left"]}, task=TASK)
        yield workspace


def shift_on(workspace, rig):
    return open_shift(workspace, assign(workspace, "cubes", "junior-1"), rig)


def health(update):
    return [reading["text"] for reading in update["words"]["health"]]


def test_it_shows_a_shift_and_sends_each_picture_once(workspace):
    head, wrist = NumberedCamera(), NumberedCamera("left_wrist", fps=15)
    upper_rad = np.full(16, 9.0)
    upper_rad[3] = START_RAD[3] + radians(3)
    rig = ToyRig(head, wrist, leaders=START_RAD, limits=Limits(upper_rad=tuple(upper_rad)))
    rig.toy.position_rad = START_RAD.copy()
    with live_page(workspace) as page, shift_on(workspace, rig) as shift, Viewer(page) as viewer:
        page.show(headless_source(shift))
        shift.next_scene()
        shift.engage()
        shift.advance(0.2)
        assert not page_servers()  # Until somebody looks.
        ready = viewer.banner("READY")
        assert ready["words"]["instruction"] == "Lift the red cube"
        assert health(ready) == ["✓ motors 40 °C", "▲ left_joint_4 3° from its limit"]

        # The clock stands still: nothing is sent again, and nothing is called late or stalled.
        still = viewer.update()
        assert still["sent"] == [] and {(each["problem"], each["age_ms"]) for each in still["cameras"]} == {
            (None, 0)
        }

        # A viewer that was away gets the latest pictures, and none that it has missed.
        shift.start()
        shift.advance(0.5)
        shift.mark_step()
        assert viewer.update()["sent"] == ["head", "left_wrist"]
        assert [number_in(each) for each in viewer.pictures.values()] == [head.next - 1, wrist.next - 1]
        recording = viewer.banner("REC")
        assert (recording["words"]["step"], recording["overlay"]) == (1, None)

        free, torque_nm = (
            rig.toy.read_followers,
            torque_for_nm(rig.info.embodiment, START_RAD, [(0, 0, -10), (0, 0, 0)]),
        )
        rig.toy.read_followers = lambda: replace(free(), torque_nm=torque_nm)
        rig.toy.temperature_c[9] = 74
        wrist.lose(60)
        shift.advance(0.7)
        stalled = viewer.until(lambda update: update["cameras"][1]["problem"])
        assert "left_wrist gives no pictures" in stalled["cameras"][1]["problem"]
        assert health(stalled)[::2] == ["▲ right_joint_2 74 °C", "● contact: left 10 N"]
        viewer.serial = 0
        assert viewer.update()["sent"] == ["head"]

        shift.stop(Ending.DISCARDED)
        shift.next_scene()
        words = viewer.until(lambda update: update["words"]["verdict"])["words"]
        assert (words["verdict_of"], words["verdict"]["word"]) == ("Take 1", "DISCARDED")

        rig.toy.silent = {2}
        shift.advance(0.3)
        assert health(viewer.banner("FAULT")) == ["▲ no fresh readings of the joints"]
    assert not page_servers()


def test_the_mark_is_where_the_lens_puts_it_and_the_ghost_is_the_takes_start(workspace):
    def pixel_of(x_m, y_m):
        lens = head_lens(USUAL, *SIZE)
        x, y, depth = lens.projection @ (np.array([x_m, y_m, TABLE_Z_M]) - lens.pose.position_m)
        return x / depth, y / depth

    def lay(position_m):
        camera.picture, _ = start_picture("l1", replace(cell_of(CELL), position_m=position_m), 0)
        shift.advance(0.1)

    camera = ShowingCamera(picture=picture_of_mat(USUAL, *SIZE))
    rig = ToyRig(camera, simulated=False)
    assert not calibrating.calibrate(
        rig, calibration_folder(workspace.root, "toy"), Mock(), ["table"]
    ).problems
    with live_page(workspace) as page, shift_on(workspace, rig) as shift, Viewer(page) as viewer:
        page.show(headless_source(shift))
        shift.next_scene()
        shift.engage()
        lay((0.26, 0.2))
        overlay = viewer.until(lambda update: update["overlay"])["overlay"]
        marks = overlay["marks"]
        assert overlay["answer"]["agrees"] is False and "short of its mark" in overlay["answer"]["text"]
        assert (
            dist(marks["centre"], pixel_of(0.35, 0.2)) < 2 and dist(marks["ring"][0], pixel_of(0.38, 0.2)) < 2
        )
        assert dist(marks["arrow"][1], pixel_of(0.35 + 0.09 / 2**0.5, 0.2 + 0.09 / 2**0.5)) < 2
        assert dist(np.mean(marks["found"], axis=0), pixel_of(0.26, 0.2)) < dist(
            marks["ring"][0], marks["centre"]
        )
        assert overlay["ghost"] is None

        lay((0.35, 0.2))
        viewer.until(lambda update: update["overlay"] and update["overlay"]["answer"]["agrees"])
        start = camera.picture
        shift.start()
        shift.advance(0.2)
        lay((0.25, -0.15))
        take = shift.stop().take
        judge(workspace, [take.id], "pass", "pass")
        shift.next_scene()
        ghost = viewer.until(lambda update: update["overlay"] and update["overlay"]["ghost"])["overlay"][
            "ghost"
        ]
        picture = decoded(
            viewer.get("/ghost", params={"take": ghost["episode_id"], "camera": "head"}).content
        )
        from_start, from_end = (np.abs(picture.astype(int) - each).max() for each in (start, camera.picture))
        assert ghost["episode_id"] == take.id and from_start < from_end / 2
        assert str(workspace.root) not in "".join(viewer.headers_seen)
        for query in ({"take": "../episodes", "camera": "head"}, {"take": take.id, "camera": "other"}, {}):
            assert viewer.get("/ghost", params=query).status_code == 404


def test_a_person_who_drives_by_keyboard_is_told_the_hand(workspace):
    assignment = assign(workspace, "cubes", "junior-1")
    with shift_on(workspace, rig_for(workspace, "sim", assignment.campaign, leader="keyboard")) as shift:
        shift.next_scene()
        shift.engage()
        advice, hand = headless_source(shift).words(shift.station.status()).driving
    assert advice == "Nothing is recorded until you start a take." and hand in ("left hand", "right hand")


def test_the_reference_is_the_first_good_take_of_the_cell_on_this_rig(workspace):
    def add(**how):
        (key,) = judged_takes(workspace, 1, cell=CELL, **how)
        workspace.local_folder(key).mkdir()
        return key

    def reference(**changes):
        ghost = reference_take(workspace, "bench", replace(wanted, **changes))
        return ghost and ghost.episode_id

    with workspace.reading() as tx:
        wanted = WantedScene(get_campaign(tx, "cubes"), cell_of(CELL), 0)
    flagged, rejected, _ = add(gate1="flag"), add(gate1="reject"), add(rig="another")
    assert reference() is None and reference(earlier_trial_id=rejected) == rejected
    passed, _ = add(), add()
    assert reference() == reference(earlier_trial_id=rejected) == passed
    assert reference(cell=cell_of(CELL | {"orientation": "0"})) is None
    reviewing.submit(workspace, flagged, "lead-1", Decision(accepted=True))
    assert reference() == flagged
    workspace.local_folder(flagged).rmdir()
    assert reference() == passed


def test_only_the_keys_holder_may_look_and_nobody_may_change_anything(workspace):
    with live_page(workspace, "always_ask_key = true") as page, Viewer(page) as viewer:
        for path in ("/", "/update", "/ghost", "/static/live.js", "/?token=wrong"):
            assert viewer.get(path).status_code == 401
        assert viewer.get(page.link, headers={"host": "other.test"}).status_code == 400
        assert viewer.get(page.link).status_code == 200 and viewer.update()["words"] is None
        assert viewer.get("/update", headers={"sec-fetch-site": "cross-site"}).status_code == 403
        assert viewer.get("/update?after=-1").status_code == 400
        for path in ("/", "/update", "/ghost"):
            assert viewer.post(path, headers={"x-goodtake-seat": "live"}).status_code == 405

        (server,) = page_servers()
        server.kill()
        with httpx.Client(trust_env=False, timeout=60) as again:  # The next viewer starts another.
            assert again.get(page.link).status_code == 200
    key = workspace.root / KEY_FILE
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    with live_page(workspace, "always_ask_key = true") as next_shifts:
        assert next_shifts.link.endswith(f"/?token={key.read_text().strip()}")
        assert next_shifts.link.partition("?")[2] == page.link.partition("?")[2]


def test_beyond_loopback_it_always_asks_for_the_key():
    section = LivePageSection()
    assert section.host == "127.0.0.1" and not any(map(section.asks_key_on, ("127.0.0.1", "::1")))
    assert all(map(section.asks_key_on, ("0.0.0.0", "::", "192.0.2.1")))


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("prot = 1", "line 3"),
        ('host = "http://rig"', "host"),
        ('tls_cert = "cert.pem"', "both tls_cert and tls_key"),
        ('tls_cert = "cert.pem"\ntls_key = "key.pem"', "cert.pem cannot be read"),
        ("always_ask_key = true", "does not hold a key"),
    ],
)
def test_a_mistake_switches_the_page_off_and_is_named(workspace, lines, words):
    (workspace.root / KEY_FILE).write_text("1234")
    with live_page(workspace, lines) as page:
        assert (
            page.link is None and page.warning.startswith("The live page is off.") and words in page.warning
        )


def test_a_busy_port_does_not_stop_a_shift(workspace, goodtake, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with live_page(workspace, port=port) as page:
            assert f"Port {port} is in use" in page.warning and not page.link.endswith(f":{port}")
        with live_page(workspace, "enabled = false", port) as page:
            assert page.announcement == []
        set_live_page(workspace, port=port)
        monkeypatch.setattr(page_module, "_PORTS_TRIED", 1)
        monkeypatch.setattr("goodtake.shifts.rig_choice.rig_for", lambda *_, **__: SimRig(cameras=False))
        who = ["--campaign", "cubes", "--operator", "junior-1", "--workspace", workspace.root]
        done = goodtake("record", *who, "--rig", "sim", "--headless", "--episodes", 1, "--json")
    assert done.json["recorded"] == 1 and "The live page is off" in done.err and "all in use" in done.err
