"""The estimate, on takes whose outcome is known from how they were drawn."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from goodtake.episodes.episode import ACTION, STATE, Column, TaskOutcome
from goodtake.qa.classifier.comparison import TakeFeatures
from goodtake.qa.classifier.features import motion_features
from goodtake.qa.outcome import judging
from goodtake.qa.outcome.estimate import OutcomeInput, estimate_outcomes
from goodtake.qa.outcome.evidence import SceneEvidence, end_pictures, scene_evidence
from goodtake.qa.outcome.suggestions import most_instructive
from goodtake.sim.operator_profile import SmoothFailure
from testbed.outcomes import padded, photographed_takes, table_take


def measured(episode):
    scene = scene_evidence(end_pictures(episode, {}), episode.outcome)
    return OutcomeInput(SceneEvidence.unpacked(scene.packed()), motion_features(episode))


@cache
def take(index, ending="bowl"):
    return measured(table_take(index, ending))


def outcomes(inputs):
    return [each.outcome for each in estimate_outcomes(inputs)]


def with_values(episode, change):
    columns = {
        key: Column(change(episode.columns[key].values.copy()), episode.columns[key].names)
        for key in (STATE, ACTION)
    }
    return replace(episode, columns=columns)


def without_a_grasp(episode):
    return with_values(episode, lambda values: values * np.float32([1] * 6 + [0]))


def test_failures_with_the_usual_motion_are_told_from_successes():
    inputs = [*map(take, range(12)), take(12, "beside"), take(13, "untouched"), take(14, "untouched")]
    assert outcomes(inputs) == ["success"] * 12 + ["failure"] * 3


def test_length_does_not_matter():
    episodes = [table_take(0, seconds=5.0), table_take(1, seconds=20.0), table_take(2, "untouched")]
    assert outcomes([*map(measured, episodes), *map(take, range(3, 12))])[:3] == [
        "success",
        "success",
        "failure",
    ]


def test_a_missing_grasp_alone_is_no_failure_until_labels_show_that_it_is():
    empty_handed = [measured(without_a_grasp(table_take(index))) for index in range(3)]
    others = list(map(take, range(3, 16)))
    assert outcomes([*empty_handed, *others])[:4] == ["unknown"] * 3 + ["success"]
    assert estimate_outcomes([*empty_handed, *others])[0].is_doubtful
    for known in (TaskOutcome.FAILURE, TaskOutcome.SUCCESS):
        labelled = [replace(each, known=known) for each in empty_handed[1:]]
        assert outcomes([empty_handed[0], *labelled, *others])[0] == known


def test_a_few_labels_undo_a_majority_that_failed_alike():
    inputs = [*map(take, range(10)), *(take(index, "beside") for index in range(10, 24))]
    assert "success" in outcomes(inputs)[13:]
    for at in (0, 1, 2, 10, 11, 12):
        inputs[at] = replace(inputs[at], known=TaskOutcome.SUCCESS if at < 10 else TaskOutcome.FAILURE)
    found = outcomes(inputs)
    assert set(found[3:10]) == {"success"} and "success" not in found[13:]


@pytest.mark.parametrize(
    ("inputs", "reason"),
    [
        (lambda: map(take, range(7)), "too few"),
        (lambda: (take(index, "untouched") for index in range(8)), "changes nothing"),
        (lambda: [replace(take(0), scene=SceneEvidence({}))] * 8, "no pictures"),
    ],
)
def test_without_evidence_it_is_unknown_and_says_why(inputs, reason):
    for estimate in estimate_outcomes(list(inputs())):
        assert (estimate.outcome, estimate.is_doubtful) == ("unknown", False) and reason in estimate.reason


def test_a_noisy_copy_and_a_strange_scene_are_found():
    original, strange = table_take(3), table_take(11)
    copy = with_values(original, lambda values: values + np.float32(1e-3))
    copy = replace(copy, cameras={"top": replace(original.cameras["top"], seed=99)})
    strange = replace(strange, cameras={"top": replace(strange.cameras["top"], table=(40, 80, 200))})
    estimates = estimate_outcomes([*map(take, range(10)), measured(copy), measured(strange)])
    assert [each.duplicate_of for each in estimates] == [None] * 10 + [3, None]
    assert [each.is_outlier for each in estimates] == [False] * 11 + [True]


def test_a_large_task_is_judged_in_batches_that_share_the_labels(monkeypatch):
    monkeypatch.setattr(judging, "_MOST_AT_ONCE", 12)
    inputs = [*map(take, range(10)), *(take(index, "beside") for index in range(10, 24))]
    known = dict.fromkeys((0, 1, 2), TaskOutcome.SUCCESS) | dict.fromkeys((10, 11), TaskOutcome.FAILURE)
    subjects = [
        judging.OutcomeSubject(
            str(at), TakeFeatures(each.motion, "task"), each.scene.packed(), known.get(at, each.known)
        )
        for at, each in enumerate(inputs)
    ]
    found = judging.judge_outcomes(subjects)
    assert [found[str(at)].estimate.outcome == "success" for at in range(24)] == [True] * 10 + [False] * 14


def test_suggestions_are_doubtful_and_not_all_of_one_kind():
    inputs = [take(0, "beside"), take(0, "beside"), take(1), take(2)]
    assert most_instructive([each.scene.packed() for each in inputs], [1, 0.9, 0.6, 0], 9) == [0, 2, 1]


def test_simulated_operators_fail_smoothly_and_are_found_at_equal_length(tmp_path):
    plans = [(1.0, None)] * 8 + [(1.0, SmoothFailure.MISSED), (1.0, SmoothFailure.SKIPPED)]
    episodes, truths = zip(*photographed_takes(tmp_path, "l1", plans, seed=4), strict=True)
    assert [truth.succeeded for truth in truths] == [True] * 8 + [False] * 2
    longest = max(episode.rows for episode in episodes)
    found = outcomes([measured(padded(episode, longest)) for episode in episodes])
    assert "failure" not in found[:8] and found[:8].count("success") >= 6 and "success" not in found[8:]
