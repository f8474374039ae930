"""Subtasks and mistakes are proposed where a script put them, and progress follows from them."""

from dataclasses import replace

import numpy as np
import pytest

from goodtake.episodes.episode import Column, Subtask
from goodtake.qa.checks.signals import Signals, TaskLimits
from goodtake.qa.proposals.events import motion_events
from goodtake.qa.proposals.labels import proposed_labels
from goodtake.qa.proposals.progress import row_progress
from goodtake.qa.proposals.steps import steps_of_instruction
from testbed.episodes import make_episode
from testbed.grasping import pick_and_place
from testbed.sim_takes import sim_campaign, sim_takes


def propose(episode, steps=()):
    return proposed_labels(motion_events(Signals(episode, TaskLimits())), steps)


@pytest.mark.parametrize("task", ["l1", "l2", "l3"])
def test_boundaries_lie_at_the_scripted_operators_marks(tmp_path, task):
    [take] = sim_takes(tmp_path, [1.0], task=task, seed=7)
    marked, steps = take.episode, sim_campaign(task).task.steps
    labels = propose(replace(marked, subtasks=(), capture=None), steps)
    assert [each.text for each in labels.subtasks] == list(steps)
    marks_s = [each.stop_row / marked.fps for each in marked.subtasks]
    assert [each.end_s for each in labels.subtasks] == pytest.approx(marks_s, abs=0.5)
    assert labels.mistakes == () and propose(marked, steps).subtasks == ()


@pytest.mark.parametrize(
    ("mistake", "span_s"), [("missed grasp", (2, 3)), ("drop", (3, 3.7)), ("long pause", (3, 7))]
)
def test_a_mistake_is_one_span_and_adds_no_subtask(mistake, span_s):
    labels = propose(pick_and_place(mistake=mistake))
    [found] = labels.mistakes
    assert found.text == mistake and (found.start_s, found.end_s) == pytest.approx(span_s, abs=0.3)
    assert [each.text for each in labels.subtasks] == ["grasp", "move and release", "move away"]


def test_neither_the_unit_nor_the_direction_of_a_gripper_matters():
    episode = pick_and_place(mistake="missed grasp")
    columns = {
        key: Column(each.values * (57, 57, 57, -100) + (0, 0, 0, 100), each.names)
        for key, each in episode.columns.items()
    }
    assert propose(replace(episode, columns=columns)) == propose(episode)


@pytest.mark.parametrize(
    ("steps", "names", "ends_s"),
    [
        (["Pick up the cube", "Put it down"], None, [2.8, 9.2]),
        (["Reach the cube", "Grasp it", "Carry it over", "Let go"], None, [2.1, 2.8, 6.3, 9.2]),
        (
            ["Pick up the cube", "Put it down", "Pick up the ball"],
            ["Pick up the cube", "Put it down"],
            [2.8, 9.2],
        ),
        (
            ["Pick it up", "Pass it on", "Put it down"],
            ["grasp", "move and release", "move away"],
            [2.8, 7.9, 9.2],
        ),
        (["Würfel greifen", "ablegen"], ["grasp", "move and release", "move away"], [2.8, 7.9, 9.2]),
    ],
)
def test_steps_name_the_subtasks_only_if_they_fit_what_the_hand_did(steps, names, ends_s):
    subtasks = propose(pick_and_place(), steps).subtasks
    assert [each.text for each in subtasks] == (names or steps)
    assert [each.end_s for each in subtasks] == pytest.approx(ends_s, abs=0.2)


def test_nothing_is_proposed_without_a_gripper():
    assert propose(make_episode(rows=200, cameras=()), ["Pick it up", "Put it down"]).stated_kinds == ()


@pytest.mark.parametrize(
    ("instruction", "steps"),
    [
        ("pick the salt and pepper, and then place it here", ("pick the salt and pepper", "place it here")),
        ("Put the red cube in the bowl.", ("Pick up the red cube", "Put the red cube in the bowl")),
        ("Clap twice", ()),
        ("", ()),
    ],
)
def test_an_instruction_may_spell_out_steps(instruction, steps):
    assert steps_of_instruction(instruction) == steps


def test_progress_gives_each_subtask_a_share_and_waits_in_pauses_and_mistakes():
    subtasks, mistakes = [Subtask("a", 0, 3), Subtask("b", 3, 10)], [Subtask("slip", 4, 6)]
    is_still = np.arange(10) == 8
    expected = [0, 0.25, 0.5, 0.625, 0.625, 0.625, 0.75, 0.875, 0.875, 1]
    assert row_progress(subtasks, mistakes, is_still).tolist() == expected
    assert row_progress(subtasks, mistakes, is_still, has_failed=True).tolist() == [0, 0.25, *[0.5] * 8]
    assert row_progress([], [], np.zeros(5, bool)).tolist() == [0, 0.25, 0.5, 0.75, 1]
    assert row_progress([], [], np.ones(3, bool)).tolist() == [0, 0, 0]
