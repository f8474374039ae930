import json
import uuid

import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.campaigns.scheduling import is_open
from goodtake.catalog.campaign_totals import campaign_funnel
from goodtake.catalog.campaigns import list_cells
from goodtake.catalog.deliveries import DeliveredEpisode
from goodtake.catalog.operators import Tier
from goodtake.catalog.workspace import Workspace
from goodtake.delivery.notice import untold_withdrawals
from goodtake.delivery.returns_file import read_returns
from goodtake.operators.roster import add_operator
from goodtake.review import reviewing
from goodtake.review.decisions import Decision, Trim
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import accepted_takes, manifest_in, seal
from testbed.episodes import make_episode
from testbed.floor import configure
from testbed.reviewing import ACCEPT, REJECT, statuses, waiting
from testbed.servers import postgres  # noqa: F401

BY = ("--by", "lead-1")
CUBE = {"object": "cube"}


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with staffed_workspace(tmp_path) as workspace:
        add_campaign(workspace, customer="Acme", target=10, grid={"object": ["cube", "ball"]})
        yield workspace


def places(delivery):
    return {each["id"]: each["split"] for each in manifest_in(delivery)["episodes"]}


def cube_cell(workspace):
    with workspace.reading() as tx:
        return next(cell for cell in list_cells(tx, 1) if cell.values == CUBE)


def test_returned_episodes_reopen_their_cell_and_the_top_up_replaces_them(workspace, goodtake, tmp_path):
    ids = accepted_takes(workspace, range(5), cell=CUBE)
    goodtake("export", "cubes", "v1")
    assert not is_open(cube_cell(workspace))
    (tmp_path / "back.txt").write_text("0-4\n1: too <b>dark\n")
    dry = goodtake("delivery", "returns", 1, "back.txt", *BY, "--dry-run", "--json").json
    assert (len(dry["returned"]), dry["reopened_cells"], waiting(workspace)) == (5, 1, [])
    assert "Name one with --by: lead-1, lead-2" in goodtake("delivery", "returns", 1, "back.txt").err
    assert goodtake("delivery", "returns", 1, "back.txt", "--by", "junior-1").status == 2
    assert goodtake("delivery", "returns", 1, "back.txt", *BY, "--json").json == dry | {"dry_run": False}
    assert is_open(cube_cell(workspace)), "five failures in one cell would stall it"
    assert (sorted(waiting(workspace)), statuses(workspace, ids)) == (sorted(ids), ["rejected"] * 5)
    shown = reviewing.view(workspace, ids[1], "lead-2")
    assert (shown.returned, shown.blind) == ('Returned by Acme from delivery 1: "too <b>dark".', False)
    assert "too <b>dark" in goodtake("review", "list", "cubes").out
    assert "too <b>dark" in goodtake("episodes", "show", ids[1]).out
    assert goodtake("doctor").status == 0 and sorted(waiting(workspace)) == sorted(ids)

    assert "upheld" in reviewing.submit(workspace, ids[1], "lead-2", REJECT).message
    for key in (ids[0], *ids[2:]):
        assert "overruled" in reviewing.submit(workspace, key, "lead-1", ACCEPT).message
    states = [each["returned"] for each in goodtake("delivery", "show", 1, "--json").json["contents"]]
    assert states == ["overruled", "upheld", "overruled", "overruled", "overruled"]
    assert goodtake("delivery", "returns", 1, "back.txt", *BY, "--json").json["returned"] == []
    notice = goodtake("delivery", "notice", "Acme", "notice", "--json").json
    assert (notice["withdrawn"], notice["new"], len(notice["reinstated"])) == ([ids[1]], [], 4)

    assert is_open(cube_cell(workspace))
    new = accepted_takes(workspace, [5], cell=CUBE)
    goodtake("export", "cubes", "v2", "--top-up")
    assert (list(places(tmp_path / "v2")), manifest_in(tmp_path / "v2")["withdrawn"]) == (new, [ids[1]])
    reviewing.undo(workspace, "lead-2", ids[1])
    assert waiting(workspace) == [ids[1]]


def test_other_customers_hear_of_a_return_only_once_it_is_upheld(workspace, goodtake, tmp_path):
    ids = accepted_takes(workspace, range(2), rows=60)
    reviewing.overrule(workspace, ids[1], "lead-2", Decision(True, None, "Late start.", Trim(0.5, 1.5)))
    goodtake("export", "cubes", "a")
    goodtake("export", "cubes", "b", "--customer", "Bolt")
    (tmp_path / "back.csv").write_text(f"id\n{ids[0]}\n{ids[1]}\n")
    assert "'Acme:1', 'Bolt:1'" in goodtake("delivery", "returns", 1, "back.csv", *BY).err
    assert goodtake("delivery", "returns", "ACME:1", "back.csv", *BY).status == 0
    causes = {
        name: [
            each["cause"] for each in goodtake("delivery", "notice", name, name, "--json").json["episodes"]
        ]
        for name in ("Acme", "Bolt")
    }
    assert causes == {"Acme": ["returned", "returned"], "Bolt": []}
    reviewing.submit(workspace, ids[0], "lead-1", REJECT)
    assert reviewing.submit(workspace, ids[1], "lead-1", ACCEPT).view.review.trim == Trim(0.5, 1.5)
    with workspace.reading() as tx:
        assert untold_withdrawals(tx) == {"bolt": 1}


def test_on_a_terminal_voiding_asks_first(workspace, goodtake, monkeypatch):
    accepted_takes(workspace, [0])
    goodtake("export", "cubes", "v1")
    monkeypatch.setattr("goodtake.cli.delivery.has_terminal", lambda: True)
    for answer in ("n", "y"):
        monkeypatch.setattr("click.termui.visible_prompt_func", lambda prompt, answer=answer: answer)
        goodtake("delivery", "void", 1, *BY)
        assert goodtake("delivery", "show", 1, "--json").json["void"] is (answer == "y")


def test_a_dry_run_does_not_call_pending_episodes_rejected(workspace, goodtake):
    seal(workspace, make_episode(0))
    said = goodtake("export", "cubes", "v1", "--dry-run").out
    assert "1 of 1 are still pending" in said and "rejected" not in said


def test_a_void_delivery_is_not_had_but_binds_the_splits_unless_it_was_never_sent(
    workspace, goodtake, tmp_path
):
    ids = accepted_takes(workspace, range(4))
    goodtake("export", "cubes", "v1", "--validation", "50%")
    assert goodtake("delivery", "void", 1, *BY, "--why", "Wrong rate.").status == 0
    assert "void already" in goodtake("delivery", "void", 1, *BY).err
    assert goodtake("episodes", "list", "--delivery", "any", "--json").json["episodes"] == []
    assert goodtake("episodes", "show", ids[0], "--json").json["deliveries"] == []
    assert "no delivery to top up" in goodtake("export", "cubes", "v2", "--top-up").err
    with workspace.reading() as tx:
        assert campaign_funnel(tx, 1).delivered == 0
    assert goodtake("delivery", "notice", "Acme", "notice", "--json").json["void"] == [1]
    assert "Delivery 1 is void" in (tmp_path / "notice/notice.html").read_text()

    assert goodtake("export", "cubes", "v2", "--json").json["version"] == 2
    assert places(tmp_path / "v2") == places(tmp_path / "v1")
    for number in (1, 2):
        assert goodtake("delivery", "void", number, *BY, "--unsent").status == 0
    goodtake("export", "cubes", "v3")
    assert set(places(tmp_path / "v3").values()) == {"train"}
    listed = goodtake("delivery", "list", "--json").json["deliveries"]
    assert [(each["version"], each["void"], each["episodes"]) for each in listed] == [
        (1, True, 4),
        (2, True, 4),
        (3, False, 4),
    ]


def test_a_notice_gives_the_new_cell_of_a_moved_episode(workspace, goodtake, tmp_path):
    (key,) = accepted_takes(workspace, [0], cell=CUBE)
    goodtake("export", "cubes", "v1")
    goodtake("episodes", "move", key, *BY, "--cell", "object=ball")
    goodtake("delivery", "notice", "Acme", "notice")
    (told,) = json.loads((tmp_path / "notice/notice.json").read_text())["relabelled"]
    assert told["labels"]["cell"] == {"object": "ball"}
    assert "object: ball" in (tmp_path / "notice/notice.html").read_text()


def test_on_postgresql_with_one_lead_who_need_not_be_named(tmp_path, monkeypatch, goodtake, postgres):  # noqa: F811
    monkeypatch.chdir(root := configure(tmp_path / "lab", catalog={"url": postgres.new_database()}))
    with Workspace(root) as workspace:
        with workspace.writing() as tx:
            add_operator(tx, "junior-1", Tier.JUNIOR)
            add_operator(tx, "lead-1", Tier.LEAD)
        add_campaign(workspace)
        ids = accepted_takes(workspace, range(2))
        goodtake("export", "cubes", "v1")
        (root / "back.txt").write_text("1\n")
        assert goodtake("delivery", "returns", 1, "back.txt").status == 0
        assert waiting(workspace) == [ids[1]]
    assert "so they did get it" in goodtake("delivery", "void", 1, "--unsent").err
    assert goodtake("delivery", "void", 1).status == 0
    (listed,) = goodtake("delivery", "list", "--json").json["deliveries"]
    assert (listed["name"], listed["returned"], listed["voided"]["by"]) == ("cubes:1", 1, "lead-1")
    assert "is void" in goodtake("delivery", "returns", 1, "back.txt").err


IDS = [str(uuid.uuid5(uuid.NAMESPACE_OID, str(number))) for number in range(6)]
ENTRIES = [
    DeliveredEpisode("d", key, "train" if at < 5 else "validation", at % 5, None)
    for at, key in enumerate(IDS)
]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1\n\n# as agreed\n3\n", {1: "", 3: ""}),
        ("[1, 3]", {1: "", 3: ""}),
        ("2-4", {2: "", 3: "", 4: ""}),
        ("- Episode 2 - dropped it, twice\nepisode_000003.parquet", {2: "dropped it, twice", 3: ""}),
        ("val 0: dark\n0,train,blurry\n", {5: "dark", 0: "blurry"}),
        ("2 training wheels on", {2: "training wheels on"}),
        (f"{IDS[5].upper()}\n{IDS[1][:8]}\tslow", {5: "", 1: "slow"}),
        (f'["{IDS[5]}",\n "{IDS[2]}"]', {5: "", 2: ""}),
        ("Returns, March\n\nEpisode Index;Split;Why;Comment\n0.0;Validation;dark;very\n", {5: "dark; very"}),
        (f"id,index\n{IDS[5]},0\n", {5: ""}),
    ],
)
def test_a_list_is_read_as_people_write_it(tmp_path, text, expected):
    (path := tmp_path / "list").write_text(text, encoding="utf-16")
    assert read_returns(path, ENTRIES, 1).reasons == {IDS[at]: reason for at, reason in expected.items()}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("1\n0\n", "line 2: 0 could be train 0 or validation 0"),
        ("1\n5\n", "line 2: delivery 1 has no episode 5"),
        ("1-9999999", "has no episode 5"),
        ("1. 3\n2. 4\n", "line 1: .*unclear"),
        ("3, 2 grasps missed", "unclear"),
        ("Dear lab,\n3", "line 1: 'Dear lab,' does not start"),
        (f"id,episode_index\n{IDS[1]},2\n", "different episodes"),
        ("episode,delivery\n1,2\n", "about delivery 2"),
        ("episode,reason\n,dark\n", "names no episode"),
        ("episode_index\n", "lists no episodes"),
    ],
)
def test_what_is_unclear_in_a_list_is_named(tmp_path, text, complaint):
    (path := tmp_path / "list").write_text(text)
    with pytest.raises(GoodtakeError, match=complaint):
        read_returns(path, ENTRIES, 1)
