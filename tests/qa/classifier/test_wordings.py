import pytest

from goodtake.datasets.checking import check_dataset
from goodtake.qa.classifier.wordings import are_alike
from testbed.checking import Episodes, demonstration


@pytest.mark.parametrize(
    ("other", "is_alike"),
    [
        ("Put the ball in the left bowl.", True),
        ("put the small green can in the left tray", True),
        ("Put the red cube in the right bowl.", False),
        ("Put the red cube beside the left bowl.", False),
        ("Wipe the red cube in the left bowl.", False),
        ("", False),
    ],
)
def test_wordings_are_alike_if_only_the_things_differ(other, is_alike):
    assert are_alike("Put the red cube in the left bowl.", other) is is_alike


def test_gate_2_compares_the_wordings_of_one_template_and_no_other_task():
    tasks = [f"Put the {thing} in the bowl." for thing in ("red cube", "ball", "green can")] * 3 + ["Wave."]
    episodes = [demonstration(index, fps=10.0, task=task) for index, task in enumerate(tasks)]
    assert [each.gates[1].ran for each in check_dataset(Episodes(episodes)).episodes] == [True] * 9 + [False]
