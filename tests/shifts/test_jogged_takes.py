"""A person's take with the keyboard is recorded as such, judged among its like, and delivered."""

import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.campaigns.campaign import create_campaign, get_campaign, read_campaign_file
from goodtake.campaigns.drafting import draft_campaign_file
from goodtake.campaigns.verdict_log import latest_results
from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.review.qa_run import run_qa
from goodtake.rigs.leaders.jog.interface import KeyAction
from goodtake.rigs.leaders.jog.settings import KeyboardSettings
from goodtake.rigs.rig_file import parse_rig_file
from goodtake.shifts.assignment import assign
from goodtake.shifts.rig_choice import rig_for
from goodtake.shifts.shift import open_shift
from goodtake.sim.rig import SimRig
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import manifest_in, seal
from testbed.episodes import make_episode
from testbed.jogging import hints, tap_keys
from testbed.peers import load_in_lerobot
from testbed.reviewing import review_all
from testbed.workstation import Workstation
from tests.support.driving import near

ARMS = 'robot = "openarm-v2"\n[left]\nfollower = "can0"\n{}\n[right]\nfollower = "can1"\n{}\n'


@pytest.fixture
def workspace(tmp_path):
    with staffed_workspace(tmp_path / "lab") as workspace:
        draft_campaign_file(path := tmp_path / "sim-l1.toml", "sim-l1")
        with workspace.writing() as tx:
            create_campaign(tx, read_campaign_file(path))
        yield workspace


def test_following_the_hints_does_the_task_and_the_take_reaches_lerobot(workspace, tmp_path):
    rig = SimRig(cameras={"head": (128, 96)}, other_leader=KeyboardSettings())
    with open_shift(workspace, assign(workspace, "sim-l1", "junior-1"), rig) as shift:
        shift.next_scene()
        shift.start()
        for action, amount in hints(rig, shift.station):
            tap_keys(shift.station, action, round(amount / 5) if "turn" in action else amount, shift.tick)
        assert shift.sketch.is_done and shift.state.mid_take
        outcome = shift.stop()
        shift.next_scene()
        assert near(rig.arms().world.position_rad, rig.start_rad, 0.02) and not rig.sketch().is_done
        shift.start()
        shift.advance(0.3)
        assert shift.stop().take.ending == "discarded", "No arm was moved."
    take = outcome.take
    assert (outcome.verdict, take.leader, take.simulated) == ("pass", "keyboard", True)
    run_qa(workspace, "sim-l1")
    review_all(workspace, "sim-l1")
    delivery = deliver(workspace, DeliveryOrder(campaigns=("sim-l1",)), tmp_path / "delivery").path
    assert len(load_in_lerobot(delivery)) > 25 * 30
    assert [each["leader"] for each in manifest_in(delivery)["episodes"]] == ["keyboard"]
    assert "1 with a keyboard" in (delivery / "README.md").read_text()


@pytest.mark.parametrize("task", [{}, {"length_s": [1, 3]}], ids=["by peers", "by the task"])
def test_a_slow_take_is_too_long_for_leader_arms_and_not_for_a_keyboard(workspace, task):
    add_campaign(workspace, task={"instruction": "Put the object in the tray.", **task})
    for index in range(5):
        seal(workspace, make_episode(index, 45), leader="arms")
    slow = [
        seal(workspace, make_episode(9 + at, 200), leader=each)
        for at, each in enumerate(("arms", "keyboard"))
    ]
    run_qa(workspace, "cubes")
    with workspace.reading() as tx:
        results = latest_results(tx, slow)
    seen = [{finding.check for result in results[key] for finding in result.findings} for key in slow]
    assert ["episode_length" in checks for checks in seen] == [True, False]


def test_a_rig_file_may_have_no_leader_arms_and_a_mistake_in_it_is_named():
    file = parse_rig_file(ARMS.format("", '[leader]\ndriver = "VR"\nport = 5100'), "rig.toml")
    assert file.slots()[-1].settings.port == 5100 and "vr" not in file.as_recorded()
    for left, rest, words in (
        ('leader = { driver = "gamepad" }', 'leader = "can3"', "name it once"),
        ("", '[leader]\ndriver = "vr"\n[vr]\nport = 5100', "own leader"),
        ('leader = "can2"', 'leader = "can3"\n[vr]\nheadset = "my quest"', "headset"),
        ('leader = "can2"', 'leader = "can3"\n[keyboard]\nspeed_cm_s = 80', "speed_cm_s"),
    ):
        with pytest.raises(GoodtakeError, match=words):
            parse_rig_file(ARMS.format(left, rest), "rig.toml")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--rig", "twin-dk1", "--leader", "keyboard", "--headless"), "only on the recording screen"),
        (("--rig", "sim", "--leader", "VR", "--headless"), "only on the recording screen"),
        (("--rig", "twin-dk1", "--leader", "gamepad", "--rehearse", "any"), "scripted operator drives"),
    ],
)
def test_what_nobody_could_drive_is_refused(goodtake, workspace, options, words):
    done = goodtake(
        "record", "--campaign", "sim-l1", "--operator", "junior-1", *options, "--workspace", workspace.root
    )
    assert done.status == 2 and words in done.err


@pytest.mark.realtime
def test_keys_reach_real_drivers_through_the_control_process_with_the_leader_arms_unplugged(workspace):
    with Workstation("dk1", workspace.root) as bench:
        bench.place_followers(start_rad := [0, 0.95, 0.95, -0.85, 0, 0, 1.7] * 2)
        bench.leaders_silent = True
        with workspace.reading() as tx:
            rig = rig_for(workspace, bench.rig_file.stem, get_campaign(tx, "sim-l1"), leader="keyboard")
        robot = rig.info.embodiment
        before_m = robot.tools_m(bench.position_rad)
        with open_station(rig, workspace.root) as station:
            station.engage()
            station.wait_for(ArmState.FOLLOW)
            assert near(bench.position_rad, start_rad)
            tap_keys(station, KeyAction.UP, 2)
            bench.wait_until(
                lambda: near(robot.tools_m(bench.position_rad) - before_m, [(0, 0, 0.02), (0, 0, 0)], 0.003)
            )
            station.release()
