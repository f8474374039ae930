import math

import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.campaigns.campaign import advice, read_campaign_file
from goodtake.campaigns.drafting import TEMPLATES, draft_campaign_file
from goodtake.campaigns.grid import plan_grid

FILE = """\
target = 40

[task]
instruction = "Put the cup on the saucer"
level = "L2"
length_s = [4, 30]

[grid]
object = ["cup", "mug"]
position = ["left", "right"]
orientation = [0, 90]

[positions_cm]
left = [30, 10]
right = [30, -10]

[plan]
exclude = [{ object = "mug", orientation = 90 }]
hold_out = 0.1
"""


def read(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "cups.toml").write_bytes(text.encode(encoding))
    return read_campaign_file(path)


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("\n", "\r\n"),
        ("target", "\ufeffTarget"),
        ("40", '"40"'),
        ("[task]", "[Task]"),
        ('"L2"', '"l2"'),
        ('"L2"', "2"),
        ("length_s", "length-s"),
        ("object = [", "Object = ["),
        ("[0, 90]", '["0", 90.0]'),
        ("left = ", "Left = "),
        ('"cup", ', '" cup ", '),
        ("0.1", '"10%"'),
        ('[{ object = "mug", orientation = 90 }]', '{ object = ["mug"], orientation = "90" }'),
    ],
)
def test_a_file_as_people_type_it_means_the_same(tmp_path, clean, typed):
    assert read(tmp_path, FILE.replace(clean, typed)) == read(tmp_path, FILE)


def test_a_cell_has_its_place_and_angle(tmp_path):
    spec = read(tmp_path, FILE, "utf-16")
    cell = spec.cell({"position": "right", "orientation": "90"})
    assert (spec.name, cell.position_m, cell.yaw_rad) == ("cups", (0.3, -0.1), math.pi / 2)


@pytest.mark.parametrize(
    ("clean", "typed", "said"),
    [
        ("target", "tagret", "line 1: 'tagret' is not a setting here. Did you mean 'target'"),
        ("40", "0", "line 1: target: should be greater than or equal to 1"),
        ("40", "40_000_000", "line 1: target: should be less than"),
        ("target = 40", "", "'target' is missing"),
        ("target = 40", "format_version = 2\ntarget = 40", "line 1: .*Upgrade goodtake"),
        ('"Put the cup on the saucer"', "\u201cPut the cup\u201d", r"(?s)line 4: .*curly quotes"),
        ('"Put the cup on the saucer"', '" "', "line 4: task.instruction"),
        ('"L2"', '"L4"', "line 5: task.level: should be 'L1', 'L2' or 'L3'"),
        ('"L2"', "L2", "line 5: not valid TOML"),
        ('"L2"', "True", "(?s)line 5: .*true or false, in lower case"),
        ("[4, 30]", "[30, 4]", "line 6: .*shortest and then the longest"),
        ('"mug"]', '"Cup"]', "line 9: 'object' lists 'cup' twice"),
        ('["cup", "mug"]', "[]", "line 9: grid.object"),
        ('"right"]', '"middle"]', "line 10: position 'middle' is not in"),
        ("[30, -10]", "[30]", "line 15: "),
        ('object = "mug"', 'object = "jug"', "line 18: exclude names object 'jug'"),
        ('object = "mug"', 'colour = "red"', "line 18: exclude names 'colour', which is no axis"),
        ("0.1", "0,1", "line 19: not valid TOML"),
    ],
)
def test_a_mistake_names_its_line(tmp_path, clean, typed, said):
    with pytest.raises(GoodtakeError, match=rf"{said}") as raised:
        read(tmp_path, FILE.replace(clean, typed))
    assert "cups.toml" in str(raised.value)


def test_a_bad_file_creates_nothing(tmp_path, goodtake):
    goodtake("init", tmp_path)
    (path := tmp_path / "cups.toml").write_text(FILE.replace('"mug", orientation = 90', '["cup", "mug"]'))
    for file, said in ((path, "every cell"), (tmp_path / "absent.toml", "absent.toml cannot be read")):
        result = goodtake("campaign", "create", file, "--workspace", tmp_path)
        assert result.status == 2 and said in result.err
    assert goodtake("campaign", "list", "--json", "--workspace", tmp_path).json["campaigns"] == []


@pytest.mark.parametrize("template", TEMPLATES)
def test_every_template_plans_as_it_is(tmp_path, template):
    usual = {
        "pouring": 150,
        "peg-insertion": 200,
        "cloth": 300,
        "cable-routing": 400,
        "tool-use": 500,
        "pick-place": 100,
    }
    draft_campaign_file(path := tmp_path / 'my "best" [take].toml', template)
    spec = read_campaign_file(path)
    assert spec.name == 'my "best" [take]' and spec.target == usual.get(template, spec.target)
    assert advice(spec, plan_grid(spec)) == []
    with pytest.raises(GoodtakeError, match="never overwritten"):
        draft_campaign_file(path, template)


def test_past_500_it_advises_new_scenes(tmp_path):
    spec = read(tmp_path, FILE.replace("40", "501"))
    assert any("new objects and scenes" in note for note in advice(spec, plan_grid(spec)))
