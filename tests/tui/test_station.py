import math
from datetime import date

from textual.widgets import TextArea

from goodtake.campaigns.campaign import list_campaigns
from goodtake.campaigns.forecast import campaign_forecast
from goodtake.catalog.operators import Tier, get_operator, list_operators
from goodtake.catalog.workspace import Workspace
from goodtake.datasets.formats.registry import open_dataset
from goodtake.episodes.episode import Ending
from goodtake.review import assurance, reviewing
from goodtake.shifts.assignment import assign
from goodtake.tui.dialogs import ChoiceDialog, FormDialog
from goodtake.tui.launch import demo_flow, station_flow
from goodtake.tui.review.screen import ReviewScreen
from goodtake.tui.screens.campaign import CampaignScreen
from goodtake.tui.screens.forms import DraftEditor
from goodtake.tui.screens.home import HomeScreen
from goodtake.tui.screens.team import TeamScreen
from goodtake.tui.shift.demo import DemoScreen
from goodtake.tui.shift.session import record
from testbed.catalogue import add_campaign, add_take
from testbed.reviewing import close_lot, judged_takes, review_all
from tests.support.shifts import takes, verdict
from tests.support.terminal import showing, terminal

ODD = '[red]o\'b/"x"[/] \\'


def operator(workspace, name):
    with workspace.reading() as tx:
        return get_operator(tx, name)


async def fill(ui, text, *keys):
    await ui.until(FormDialog)
    await ui.type(text)
    await ui.press("enter", *keys)


async def test_from_an_empty_folder_to_a_scorecard(tmp_path):
    async with terminal(station_flow(tmp_path / "new")) as ui:
        await ui.until("Create a workspace press enter")
        await ui.press("enter")
        await ui.until("Add an operator press enter")
        await ui.press("enter")
        await fill(ui, "", "enter")
        await ui.until("name is empty")
        await fill(ui, ODD, "down", "enter")
        await ui.until("Create a campaign press enter")
        await ui.press("enter")
        await fill(ui, f"../{ODD}", "enter")
        await ui.until("0/200")
        assert f"{ODD} · senior" in ui.words()
        assert f"../{ODD} L1" in ui.words()

        await ui.press("enter")
        await ui.banner("ALL SET")
        await ui.press("c")
        await ui.banner("ARMS OFF")
        ui.screen.rig_thread.speed = math.inf
        await ui.press("c")
        await ui.banner("READY")
        await ui.press("c")
        said = (await verdict(ui)).word.lower()
        await ui.press("escape")
        await ui.until(f"1 {said}")
        await ui.press("escape")
        await ui.until(HomeScreen)
        await ui.press("s")
        await ui.until(lambda: "Accept rate" in ui.words() and said in ui.words())
    with Workspace(tmp_path / "new") as workspace:
        [take] = takes(workspace)
    assert (take.operator, take.campaign, take.ending, take.simulated) == (ODD, f"../{ODD}", "complete", True)
    assert [path.name for path in tmp_path.iterdir()] == ["new"]


async def test_a_junior_is_refused_an_l2_task_but_may_practise(workspace):
    add_campaign(workspace, "pouring", task={"instruction": "Pour.", "level": "L2"})
    async with terminal(station_flow(workspace.root)) as ui:
        await ui.until("junior-1")
        await ui.press("enter")
        await ui.until("practice only")
        await ui.press("t")
        await ui.until("Only a lead may open the team's dashboard")
        await ui.press("down", "enter")
        await ui.until(lambda: any("needs a senior" in note.message for note in ui.app._notifications))
        assert isinstance(ui.screen, HomeScreen)
        await ui.press("p")
        await ui.until("Preflight")


async def test_a_rig_that_fails_preflight_cannot_record(workspace):
    (workspace.root / "rigs" / "bench.toml").write_text('robot = "dk1"\nrate = = 3\n')
    async with terminal(lambda app: record(app, workspace, assign(workspace, "cubes", "junior-1"))) as ui:
        assert (await ui.banner("WHICH RIG?")).headline == "bench"
        await ui.press("c")
        await ui.banner("NOT YET")
        await ui.until("line 2")
        await ui.press("b", "c")
        await ui.until("cannot do the task")
        await ui.press("a")
        await ui.ended()
    assert takes(workspace) == []


async def test_a_real_task_is_edited_before_it_is_created(workspace):
    async with showing(HomeScreen, workspace, operator(workspace, "lead-1")) as ui:
        await ui.until("0/24")
        await ui.press("n")
        await fill(ui, "cups", "down", "down", "down", "enter")
        await ui.until(DraftEditor)
        editor = ui.screen.query_one(TextArea)
        draft = editor.text
        line = draft[: draft.index("\ntarget")].count("\n") + 2
        editor.text = draft.replace("\ntarget", "\ntargit")
        await ui.press("ctrl+s")
        await ui.until(f"line {line}")
        await ui.press("escape")
        await ui.until("again to drop your edits")
        editor.text = draft.replace("target = 100", "target = 150")
        await ui.press("ctrl+s")
        await ui.until("0/150")
    with workspace.reading() as tx:
        assert {each.name: each.spec.target for each in list_campaigns(tx)} == {"cubes": 24, "cups": 150}


async def test_a_lead_looks_after_the_team(workspace):
    (workspace.root / "roster.csv").write_text("Name;Tier;Started\nzed-1;senior;2024-03-01\n")
    async with showing(TeamScreen, workspace, operator(workspace, "lead-1")) as ui:
        await ui.until("junior-1, since")
        await ui.press("p")
        await fill(ui, "", "enter")
        await ui.until("is not proposed for senior")
        await fill(ui, "Two years at another lab")
        await ui.until("junior-1 is now a senior")
        await ui.press("r")
        await fill(ui, "lots")
        await ui.until("is not a number")
        await fill(ui, "27.5")
        await ui.until(TeamScreen)
        await ui.press("i")
        await fill(ui, "roster.csv")
        await ui.until("zed-1 senior")
    with workspace.reading() as tx:
        roster = {each.name: each for each in list_operators(tx)}
    assert (roster["junior-1"].tier, roster["junior-1"].hourly_rate) == (Tier.SENIOR, 27.5)
    assert roster["zed-1"].started_on == date(2024, 3, 1)


async def test_a_lead_tightens_a_bound_and_reopens_a_cell(workspace):
    judged_takes(workspace, 40)
    close_lot(workspace)
    review_all(workspace)
    failing = campaign_forecast(workspace, "cubes").cells[4]
    with workspace.writing() as tx:
        for _ in range(4):
            add_take(tx, cell=failing.values, ending=Ending.FAILED)
    [lot], [need] = assurance.lots(workspace, "cubes"), assurance.tighten(workspace, "cubes", 0.1)

    async with showing(CampaignScreen, workspace, "cubes", operator(workspace, "lead-1")) as ui:
        await ui.until(lot.sentence)
        await ui.until(f"keep failing: {failing.number}")
        await ui.press("b")
        await ui.until(ChoiceDialog)
        assert f"10% bad: {need.more_reviews} more reviews" in ui.words()
        await ui.press("2")
        await ui.until(f"reviews the {need.more_reviews} waiting")
        await ui.press("e")
        await ui.until(lambda: any(note.severity == "error" for note in ui.app._notifications))
        assert isinstance(ui.screen, CampaignScreen)

        await ui.press("m")
        await fill(ui, "", "enter")
        await ui.until("Print it at 100%")
        await ui.press("c")
        await ui.until("stalled")
        await ui.press("o")
        await fill(ui, "The tray was loose")
        await ui.until(lambda: not campaign_forecast(workspace, "cubes").stalled)
    assert reviewing.waiting_count(workspace, "cubes") == need.more_reviews > 0
    assert (workspace.root / "mat.pdf").read_bytes().startswith(b"%PDF")


async def test_the_demo_records_is_reviewed_and_delivers(tmp_path):
    with Workspace.create(tmp_path) as workspace:
        async with terminal(demo_flow(workspace, 20)) as ui:
            await ui.until(DemoScreen)
            await ui.banner("REC")
            await ui.press("a")
            await ui.until(lambda: isinstance(ui.screen, ReviewScreen) and ui.screen.player.frames)
            await ui.press("a")
            await ui.until("Nothing more for you to review")
            await ui.press("escape")
            await ui.until("exports the 1 accepted")
            await ui.press("e")
            await fill(ui, "", "enter")
            await ui.until("Delivered 1 episode")
        [take] = takes(workspace)
        [review] = assurance.review_log(workspace, "demo")
    assert (take.status, review.simulated) == ("accepted", False)
    assert len(open_dataset(tmp_path / "deliveries" / "demo").indices) == 1
