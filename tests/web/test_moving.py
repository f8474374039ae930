"""Moving an episode to another cell: who may, where to, and the form on its page."""

import pytest
from playwright.sync_api import expect

from goodtake.base.errors import GoodtakeError
from goodtake.catalog.episodes import get_episode
from goodtake.catalog.tallies import recount
from goodtake.episodes.episode import EpisodeKind
from goodtake.episodes.labels import EpisodeLabels
from goodtake.review.labelling import label_episodes
from goodtake.review.moving import move_episode
from testbed.browsers import served
from testbed.catalogue import add_campaign, add_take

CELL = {"object": "cube", "position": "left", "background": "oak"}


def take(workspace, campaign="cubes", cell=CELL, **options):
    with workspace.writing() as tx:
        return add_take(tx, campaign, "junior-1", cell, **options).id


@pytest.mark.parametrize(
    ("by", "values", "made", "refusal"),
    [
        ("senior-1", {"object": "ball"}, {}, "lead"),
        ("lead-1", {"colour": "red"}, {}, "Its axes are: object, position, background"),
        ("lead-1", {"object": "pear"}, {}, "Choose from cube, ball, or add it"),
        ("lead-1", {}, {}, "AXIS=VALUE"),
        ("lead-1", {"object": "ball"}, {"cell": None}, "not recorded on a grid"),
        ("lead-1", {"object": "ball"}, {"kind": EpisodeKind.TRIAL}, "is a trial"),
    ],
)
def test_a_move_is_refused_with_the_reason(workspace, by, values, made, refusal):
    with pytest.raises(GoodtakeError, match=refusal):
        move_episode(workspace, take(workspace, **made), by, values)


def test_a_held_out_cell_keeps_it_out_of_training_until_it_is_moved_back(workspace):
    add_campaign(workspace, "held", plan={"hold_out_cells": [{"object": "ball", "background": "oak"}]})
    key = take(workspace, "held")
    label_episodes(workspace, [key], "lead-1", EpisodeLabels("Lift the cube gently"))
    there = move_episode(workspace, key, "lead-1", {"object": "ball"})
    assert there.held_out and there.instruction == "Lift the cube gently"
    assert "Its labels still say 'cube'" in there.message
    assert move_episode(workspace, key, "lead-1", {"object": "ball"}).message.startswith("Nothing changed")
    assert not move_episode(workspace, key, "lead-2", {"object": "cube"}).held_out
    with workspace.reading() as tx:
        assert not recount(tx, repair=False)


def test_the_form_on_an_episodes_page_moves_it(workspace, page):
    key = take(workspace)
    with served("web", "--lead", "lead-1", "--workspace", workspace.root) as (_, link):
        page.goto(link)
        page.goto(f"{link.split('/?')[0]}/library/{key}")
        page.get_by_text("Move to another cell").click()
        page.locator("#move").get_by_label("position").select_option("right")
        page.get_by_role("button", name="Move", exact=True).click()
        expect(page.locator("#history")).to_contain_text("position from left to right")
    with workspace.reading() as tx:
        assert get_episode(tx, key).cell == CELL | {"position": "right"}
