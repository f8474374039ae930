"""Marks are a log beside a dataset, and a conversion applies them or says why it cannot."""

import shutil

import pytest

import goodtake as package
from goodtake import GoodtakeError, open_dataset
from goodtake.datasets.marking import mark_episodes, undo_marks
from goodtake.datasets.marks import usual_marks_path
from goodtake.episodes.episode import Subtask, TaskOutcome
from goodtake.episodes.labels import EpisodeLabels, LabelledSpan
from testbed.episodes import make_dataset, make_episode, write_dataset


@pytest.fixture
def source(tmp_path):
    return make_dataset(tmp_path / "source")


def mark(source, indices, labels=None, **marks):
    return mark_episodes(
        open_dataset(source), usual_marks_path(source), indices, labels or EpisodeLabels(), **marks
    )[0]


def test_labels_are_applied_before_the_trim_and_an_undone_edit_is_not(source, tmp_path):
    steps = (LabelledSpan(0, 0.5, "Reach"), LabelledSpan(0.5, 1, "Place"))
    mark(source, [1], EpisodeLabels(outcome=TaskOutcome.FAILURE, subtasks=steps), kept_rows=(10, 25))
    undo_marks(usual_marks_path(source), mark(source, [0, 1], left_out=True))
    assert package.convert(source, tmp_path / "marked")["episodes"] == 3
    episode = open_dataset(tmp_path / "marked").episode(1)
    assert (episode.outcome, episode.subtasks) == (
        "failure",
        (Subtask("Reach", 0, 5), Subtask("Place", 5, 15)),
    )
    assert (episode.columns["action"].values == make_episode(1).columns["action"].values[10:25]).all()
    assert package.convert(source, tmp_path / "whole", ignore_marks=True)["frames"] == 90


def test_marks_never_land_on_another_episode(source, tmp_path, goodtake):
    mark(source, [1], left_out=True)
    shutil.rmtree(source)
    write_dataset(source, [make_episode(1), make_episode(2)])
    refused = goodtake("convert", source, tmp_path / "out")
    assert refused.status == 2 and "Episode 1 of" in refused.err and not (tmp_path / "out").exists()
    assert goodtake("convert", source, tmp_path / "out", "--ignore-marks").status == 0


def test_a_marks_file_that_is_missing_damaged_or_newer_is_never_passed_over(source, tmp_path, goodtake):
    assert "no marks file" in goodtake("convert", source, tmp_path / "out", "--marks", tmp_path / "typo").err
    for content, words in (
        ('{"format_version": 1, "edi', "is not a marks file"),
        ('{"format_version": 2}', "Upgrade"),
    ):
        usual_marks_path(source).write_text(content)
        assert words in goodtake("convert", source, tmp_path / "out").err
        assert words in goodtake("view", source).err


@pytest.mark.parametrize(
    ("indices", "marks", "words"),
    [
        ([7], {"left_out": True}, "has no episode 7"),
        ([0], {"kept_rows": (5, 31)}, "A trim must keep"),
        ([0], {"kept_rows": (5, 6)}, "A trim must keep"),
        ([0, 1], {"kept_rows": (0, 9)}, "Mark each alone"),
    ],
)
def test_a_mark_that_cannot_be_applied_is_refused_at_once(source, indices, marks, words):
    with pytest.raises(GoodtakeError, match=words):
        mark(source, indices, **marks)
    assert not usual_marks_path(source).exists()
