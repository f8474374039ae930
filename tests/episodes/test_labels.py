"""Labels are tidied or refused, and applied to an episode in memory."""

from dataclasses import replace
from math import inf, nan

import numpy as np
import pytest

from goodtake.base.errors import RefusedError
from goodtake.episodes.episode import Column, Subtask, TaskOutcome
from goodtake.episodes.labels import EpisodeLabels, checked_labels, merged, stored_labels, with_labels
from goodtake.episodes.labels import LabelledSpan as Span
from testbed.episodes import make_episode


@pytest.mark.parametrize(
    ("labels", "why"),
    [
        ({"instruction": " \n\u200b"}, "blank"),
        ({"instruction": "x" * 1001}, "longer than"),
        ({"instruction": "a\0b"}, "U.0000"),
        ({"paraphrases": ("\x1b[2J",)}, "U.001B"),
        ({"paraphrases": ("\ud800",)}, "U.D800"),
        ({"paraphrases": tuple(map(str, range(51)))}, "Give fewer"),
        ({"outcome": "fine"}, "no outcome"),
        ({"subtasks": (Span(nan, 1, "a"),)}, "not a number"),
        ({"mistakes": (Span(0, inf, "a"),)}, "not a number"),
        ({"subtasks": (Span(2, 1, "a"),)}, "start first"),
        ({"subtasks": (Span(-1, 1, "a"),)}, "within the episode"),
        ({"mistakes": (Span(1, 10.2, "a"),)}, "within the episode"),
        ({"subtasks": (Span(0, 1, ""),)}, "blank"),
        ({"subtasks": (Span(2, 3, "b"), Span(0, 5, "a"))}, "overlap from 2 to 3"),
        ({"mistakes": (Span(0, 1, "a"),) * 201}, "Give fewer"),
    ],
)
def test_a_bad_label_is_refused(labels, why):
    with pytest.raises(RefusedError, match=why):
        checked_labels(EpisodeLabels(**labels), 10.0)


def test_labels_are_tidied():
    overlapping = (Span(0, 2, "a"), Span(1, 3, "b"))
    subtasks = (Span(1, 10, "b"), Span(0, 1.0004, " a"))
    checked = checked_labels(EpisodeLabels(" a\t\nb ", ("x", "x "), "failure", subtasks, overlapping), 9.97)
    tidy = (Span(0, 1, "a"), Span(1, 9.97, "b"))
    assert checked == EpisodeLabels("a b", ("x",), TaskOutcome.FAILURE, tidy, overlapping)
    assert checked.outcome is TaskOutcome.FAILURE


def test_none_keeps_a_label_and_an_empty_tuple_clears_it():
    assert merged(EpisodeLabels("a", ("b",)), EpisodeLabels(paraphrases=())) == EpisodeLabels("a", ())


def test_a_new_instruction_holds_for_every_row():
    episode = make_episode(rows=60, cameras=(), task="old")
    texts = {"task": ["old"] * 30 + ["next"] * 30, "annotation.human.task": ["old"] * 60, "valid": ["y"] * 60}
    columns = {key: Column(np.array(values)) for key, values in texts.items()}
    episode = replace(episode, columns={**episode.columns, **columns}, subtasks=(Subtask("a", 7, 31),))
    same = with_labels(episode, stored_labels(episode))
    assert (same.columns.keys(), same.subtasks) == (episode.columns.keys(), episode.subtasks)
    new = with_labels(episode, EpisodeLabels("a longer one", None, TaskOutcome.FAILURE, (Span(0.5, 2, "b"),)))
    assert (new.task, new.outcome, new.subtasks) == ("a longer one", "failure", (Subtask("b", 15, 60),))
    assert "task" not in new.columns
    assert [set(new.columns[key].values) for key in list(texts)[1:]] == [{"a longer one"}, {"y"}]
