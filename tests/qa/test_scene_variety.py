"""A scene that was not reset is flagged, and the variety of starts and grasps is that which was drawn."""

from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from goodtake import check
from goodtake.cli.main import cli
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.episodes.episode import Column
from goodtake.qa import heuristics
from goodtake.qa.checks.peers import MeasuredEpisode, Population
from goodtake.qa.checks.scene_reset import SCENE_NOT_RESET
from goodtake.qa.checks.signals import Signals, TaskLimits
from goodtake.qa.variety import variety_of
from goodtake.review import reviewing
from goodtake.review.decisions import Decision
from goodtake.review.intake import judge_take
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import manifest_in, seal
from testbed.episodes import Pictures, make_episode, write_dataset
from testbed.grasping import pick_and_place
from testbed.sim_takes import sim_takes

PLACES, GOAL, HOME, OUTSTRETCHED = [(10, 10), (10, 60), (34, 36)], (100, 40), (60, 80), (70, 4)


def table(cube, arm=HOME):
    picture = np.full((96, 128, 3), (150, 120, 90))
    picture[cube[1] : cube[1] + 10, cube[0] : cube[0] + 10] = (220, 20, 20)
    picture[arm[1] : arm[1] + 16, arm[0] : arm[0] + 28] = 20
    return picture


def filmed(index, start, end=None, episode=None):
    episode, chance = episode or make_episode(index, 12, cameras=()), np.random.default_rng(index)
    frames = np.repeat([start, table(GOAL) if end is None else end], episode.rows // 2, axis=0)
    frames = frames + chance.integers(-12, 12) + chance.integers(-4, 5, frames.shape)
    return replace(episode, cameras={"top": Pictures(frames.astype(np.uint8))})


def shift(count=9, **changed):
    return [filmed(at, *changed.get(f"take{at}", [table(PLACES[at % 3])])) for at in range(count)]


def measured(episodes):
    packed = (heuristics.measure(Signals(each, TaskLimits()), [SCENE_NOT_RESET]) for each in episodes)
    return [MeasuredEpisode(str(at), each, "") for at, each in enumerate(packed)]


def findings(episodes):
    population = Population(subjects := measured(episodes))
    results = {each.label: heuristics.judge(each, population, [SCENE_NOT_RESET]) for each in subjects}
    return {label: result.findings[0] for label, result in results.items() if result.findings}


def test_a_take_that_starts_as_the_last_one_ended_is_flagged_and_no_other():
    [(label, finding)] = findings(shift(take4=[table(GOAL)])).items()
    assert (label, finding.verdict, finding.stream) == (
        "4",
        "flag",
        "top",
    ) and "episode 3 " in finding.message


@pytest.mark.parametrize(
    "changed",
    [
        {"take3": [table(PLACES[0]), table(PLACES[1])]},
        {"take3": [table(PLACES[1]), table(PLACES[1])]},
        {"take3": [table(PLACES[0]), table(GOAL, OUTSTRETCHED)], "take4": [table(PLACES[1], OUTSTRETCHED)]},
        {"take4": [table((100, 4))]},
    ],
    ids=["left at a usual start", "nothing was moved", "only the arm stayed", "a new place"],
)
def test_what_resembles_it_is_not_flagged(changed):
    assert findings(shift(12, **changed)) == {}


def test_the_variety_of_starts_is_the_number_of_layouts_whatever_the_exposure():
    [starts] = variety_of([each.measurements for each in measured(shift(7))]).starts
    assert (starts.camera, starts.episodes, starts.distinct, starts.commonest) == ("top", 7, 3, 3)
    assert variety_of([measured(shift(1))[0].measurements]) is None


def test_grasp_points_spread_as_far_as_the_simulator_put_the_objects(tmp_path):
    takes = sim_takes(tmp_path, [1.0] * 4, seed=5)
    variety = variety_of([each.measurements for each in measured(take.episode for take in takes)])
    # The block lies opposite the object, so both hands grasp at 25 cm in a near cell, and at 35 in a far one.
    assert {take.cell.values["position"].split("-")[0] for take in takes} == {"near", "far"}
    assert [each.hand for each in variety.grasps] == ["left hand", "right hand"]
    assert max(each.spread_cm[0] for each in variety.grasps) == pytest.approx(10, abs=2)
    assert all(each.spread_cm[2] < 2 and each.distinct < 4 for each in variety.grasps)


@pytest.fixture(scope="module")
def episodes():
    """Six takes. All grasp at one point but the first, and the last was not reset."""
    takes = []
    for at, cube in enumerate([*PLACES, *PLACES[:2], GOAL]):
        moves, noise = pick_and_place(0), np.random.default_rng(at).normal(0, 1e-3, (92, 4))
        scale = (1.4 if at == 0 else 1, 1, 1, 1)
        columns = {
            key: Column(own.values[::3] * scale + noise, own.names) for key, own in moves.columns.items()
        }
        slower = replace(moves, index=at, fps=10.0, time_s=moves.time_s[::3], columns=columns)
        takes.append(filmed(at, table(cube), episode=slower))
    return takes


def test_check_reports_both_in_its_text_its_json_and_its_page(episodes, tmp_path):
    path, page = write_dataset(tmp_path / "set", episodes), tmp_path / "report.html"
    report = check(path)
    found = [each["index"] for each in report["episodes"] if "scene_not_reset" in str(each["findings"])]
    [grasps] = report["variety"]["grasps"]
    assert (found, grasps["distinct"], grasps["commonest"], grasps["widest_joint"]) == (
        [5],
        2,
        5,
        "shoulder",
    )
    text = CliRunner().invoke(cli, ["check", str(path), "--html", str(page)]).output
    for sentence in ("4 different starting scenes in 6 episodes", "2 different grasp points in 6 episodes"):
        assert sentence in text and sentence in page.read_text()


def test_the_rig_flags_it_at_once_and_a_datasheet_has_the_variety_of_what_is_delivered(episodes, tmp_path):
    with staffed_workspace(tmp_path / "workspace") as workspace:
        add_campaign(workspace)
        for episode in episodes:
            gate1 = judge_take(workspace, key := seal(workspace, episode))[0]
            is_reset = "scene_not_reset" not in [each.check for each in gate1.findings]
            assert is_reset == (episode.index < 5)
            decision = Decision(True, note="Seen") if is_reset else Decision(False, "task_failed", "Seen")
            reviewing.overrule(workspace, key, "lead-1", decision)
        path = deliver(workspace, DeliveryOrder(campaigns=("cubes",)), tmp_path / "out").path
    assert manifest_in(path)["variety"]["starts"] == [
        {"camera": "top", "episodes": 5, "distinct": 3, "commonest": 2}
    ]
    assert "3 different starting scenes in 5 episodes" in (path / "README.md").read_text()
