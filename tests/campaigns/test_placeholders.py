"""A task's wording is a template over the cell, in which only an axis's name in braces means anything."""

import json
import sqlite3
import tarfile
from contextlib import closing

import pytest

from goodtake.base.errors import RefusedError
from goodtake.base.toml_file import parse_toml
from goodtake.campaigns.campaign import advice, create_campaign, get_campaign
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.campaigns.drafting import TEMPLATES, template_text
from goodtake.campaigns.grid import plan_grid
from goodtake.campaigns.placeholders import fill
from goodtake.catalog.workspace import Workspace
from testbed.catalogue import campaign_spec, staffed_workspace
from tests.support.stored import FIXTURES

CELL = {"object": "{position} \\1 <b>", "position": "left"}


@pytest.mark.parametrize(
    "text",
    ["{0} {} { }", "{object.__class__} {object!r} {object:>9} {object[0]}", "{object", "%(object)s $object"],
)
def test_other_braces_stay_text(text):
    assert fill(text, CELL) == text
    spec = campaign_spec(task={"instruction": text})
    spec.require_no_typo()
    assert spec.placeholder_notes() == []


def test_a_value_is_never_filled_in_turn():
    assert fill("{Object} at { position }, {{position}}", CELL) == "{position} \\1 <b> at left, {left}"


def test_a_typo_is_refused_and_another_word_is_warned_of(tmp_path):
    task = {"instruction": "Lift it", "steps": ["Reach the {objcet}"]}
    with staffed_workspace(tmp_path) as workspace, workspace.writing() as tx:
        with pytest.raises(RefusedError, match=r"\{objcet\} names no axis. Did you mean \{object\}\?"):
            create_campaign(tx, campaign_spec(task=task))
        assert create_campaign(tx, campaign_spec(task=task | {"placeholders": False}))[0].name == "cubes"
    spec = campaign_spec(task={"instruction": "Lift the {tool}"})
    assert "{tool} names no axis" in advice(spec, plan_grid(spec))[0]
    assert spec.task_in({"tool": "a trial's novel one"}).instruction == "Lift the {tool}"


@pytest.mark.parametrize("template", TEMPLATES)
def test_every_template_names_each_object(template):
    spec = parse_toml(template_text(template, "name"), template, CampaignFile)
    for thing in spec.grid["object"]:
        task = spec.task_in({"object": thing})
        assert thing in task.instruction and "{" not in repr((task.instruction, task.steps, task.success))


def test_a_campaign_that_was_stored_with_braces_keeps_them(tmp_path):
    with tarfile.open(FIXTURES / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with closing(sqlite3.connect(tmp_path / "workspace/catalog.sqlite")) as old, old:
        spec = json.loads(old.execute("SELECT spec FROM campaigns WHERE name = 'recorded'").fetchone()[0])
        spec["grid"] = {"object": ["cube"], **spec["grid"]}
        spec["task"]["instruction"] = "Write {object} and {objcet}"
        old.execute("UPDATE campaigns SET spec = ? WHERE name = 'recorded'", [json.dumps(spec)])
    with Workspace(tmp_path / "workspace") as workspace, workspace.reading() as tx:
        task = get_campaign(tx, "recorded").spec.task_in({"object": "cube"})
    assert task.instruction == "Write {object} and {objcet}"
