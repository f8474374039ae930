"""A lead finds an episode in the library, watches it and corrects it, in a real browser."""

import re
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from goodtake import open_workspace
from goodtake.admin.moving import move_catalogue
from goodtake.catalog.workspace import Workspace
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.episodes.episode import Subtask, TaskOutcome
from goodtake.episodes.labels import EpisodeLabels, LabelledSpan
from goodtake.qa.findings import Finding, Verdict
from goodtake.review import reviewing
from goodtake.review.decisions import Decision
from goodtake.review.proposed_labels import propose_labels
from testbed.catalogue import add_campaign
from testbed.deliveries import accept, manifest_in, seal
from testbed.episodes import Pictures, frame_number, make_episode
from testbed.reviewing import judge, statuses
from testbed.servers import postgres  # noqa: F401
from tests.support.browser import expect_on_screen, wait, web_server

SIZES = {"laptop": {"width": 1366, "height": 768}, "tablet": {"width": 820, "height": 1180}}
CAMERAS = ("head", "left_wrist")
TYPO, WORDING = "Put the objcet in the tray", "Put the {object} in the tray"
STEPS = (Subtask("Reach", 0, 30), Subtask("Place", 30, 61))
IDLE = Finding("idle_ends", Verdict.PASS, "It idles at the start.", None, 0.0, 0.4)
AWKWARD = "</textarea><img src=x onerror=alert(1)> {{ 7*7 }} {0} =SUM(A1) \"'"


def take(workspace, index, operator="junior-1", thing="cube", task=TYPO, **shape):
    episode = make_episode(index, 61, **{"cameras": CAMERAS, "subtasks": STEPS} | shape)
    return seal(workspace, episode, "trays", operator, {"object": thing}, task)


@pytest.fixture
def takes(workspace):
    """Accepted. Only the second is senior-1's and has a finding."""
    task = {"instruction": WORDING, "steps": ["Reach", "Place"]}
    add_campaign(workspace, "trays", task=task, grid={"object": ["cube", "ball"]})
    with_finding = [take(workspace, 0), take(workspace, 1, "senior-1", "ball")]
    judge(workspace, with_finding, findings=[IDLE])
    return [*with_finding, *accept(workspace, [take(workspace, 2, "senior-1")], "trays")]


@contextmanager
def signed_in(browser, workspace, size="laptop", touch=False):
    """Gives a page that is signed in as lead-1, and the server's address."""
    with (
        web_server(workspace) as (_, link),
        browser.new_context(viewport=SIZES[size], has_touch=touch) as context,
    ):
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(link)
        yield page, f"http://{urlsplit(link).netloc}"
        assert not errors


@pytest.fixture
def visit(browser, workspace):
    with ExitStack() as stack:

        def open_page(path):
            page, address = stack.enter_context(signed_in(browser, workspace))
            page.goto(address + path)
            return ready(page) if path.startswith("/library/") else page

        yield open_page


def ready(page):
    expect(page.locator("#episode[data-ready]")).to_be_visible()
    return page


def tab_to(page, selector):
    page.wait_for_load_state()
    for _ in range(60):
        if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {selector}.")


def at_row(page, lane, row):
    box = page.locator(lane).bounding_box()
    return box["x"] + box["width"] * row / 60, box["y"] + box["height"] / 2


def drag(page, start, end, touch=False):
    if touch:
        screen = page.context.new_cdp_session(page)
        for kind, share in (("touchStart", 0), ("touchMove", 0.5), ("touchMove", 1)):
            point = {"x": start[0] + share * (end[0] - start[0]), "y": start[1]}
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        page.wait_for_timeout(300)  # A finger that stops before it lifts is no fling.
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    else:
        page.mouse.move(*start)
        page.mouse.down()
        page.mouse.move(*end, steps=3)
        page.mouse.up()


def correct_by_keyboard(page, _touch):
    press = page.keyboard.press
    tab_to(page, "nav a[href='/library']")
    press("Enter")
    expect(page.locator(".episodes li")).to_have_count(3)
    for name, word in (("status", "acc"), ("operator", "sen"), ("finding", "idle")):
        tab_to(page, f"[name={name}]")
        page.keyboard.type(word)
    tab_to(page, "#search button")
    press("Enter")
    expect(page.locator(".episodes li")).to_have_count(1)
    tab_to(page, ".episodes a")
    press("Enter")
    ready(page)
    press("Space")
    expect(page.locator(".position")).to_contain_text("frame 60 of 61")
    for key in ("Shift+ArrowLeft", *["ArrowRight"] * 10):
        press(key)
    expect_on_screen(page, [frame_number(1, 40, camera) for camera in (0, 1)])
    for key in ("l", "Control+a"):
        press(key)
    page.keyboard.type("Put the ball in the tray")
    tab_to(page, ".spans li:nth-child(1) .stop-here")
    for key in ("Escape", "ArrowLeft", "]", "Control+Enter"):
        press(key)


def correct_by_pointer(page, touch):
    def point(locator):
        locator.tap() if touch else locator.click()

    point(page.get_by_role("link", name="Episodes", exact=True))
    # The list that a <select> opens belongs to the browser, and cannot be pointed at from a test.
    for name, value in (("status", "accepted"), ("operator", "senior-1"), ("finding", "idle_ends")):
        page.locator(f"#search [name={name}]").select_option(value)
    point(page.get_by_role("button", name="Search"))
    expect(page.locator(".episodes li")).to_have_count(1)
    point(page.locator(".episodes a"))
    point(ready(page).locator("[data-does=toggle]"))
    expect(page.locator(".position")).to_contain_text("frame 60 of 61")
    lane = ".span-lane[data-kind=subtasks]"
    (x, y), (later_x, _) = at_row(page, lane, 30), at_row(page, lane, 40)
    drag(page, (x - 4, y), (later_x - 4, y), touch)
    expect_on_screen(page, [frame_number(1, 39, camera) for camera in (0, 1)])
    point(page.locator("#wording"))
    point(page.locator("#save"))


@pytest.mark.parametrize(
    ("size", "correct", "database"),
    [
        ("laptop", correct_by_keyboard, "sqlite"),
        ("laptop", correct_by_pointer, "postgresql"),
        ("tablet", correct_by_keyboard, "postgresql"),
        ("tablet", correct_by_pointer, "sqlite"),
    ],
)
def test_a_correction_made_in_the_browser_reaches_lerobot(
    size, correct, database, workspace, takes, browser, request, tmp_path
):
    from lerobot.datasets import LeRobotDataset

    if database == "postgresql":
        move_catalogue(workspace, request.getfixturevalue("postgres").new_database())
    touch = size == "tablet" and browser.browser_type.name == "chromium"
    with signed_in(browser, workspace, size, touch) as (page, _):
        correct(page, touch)
        expect(page.locator("#done")).to_contain_text(
            f"Changed the instruction and subtasks of {takes[1][:8]}"
        )
        expect(page.locator("h1")).to_have_text("Put the ball in the tray")
        assert page.evaluate("document.documentElement.scrollWidth") <= SIZES[size]["width"]
    with Workspace(workspace.root) as reopened:
        deliver(reopened, DeliveryOrder(campaigns=("trays",)), tmp_path / "delivery")
    loaded, seen = LeRobotDataset("local/trays", root=tmp_path / "delivery"), {}
    for at, record in enumerate(manifest_in(tmp_path / "delivery")["episodes"]):
        row = loaded[61 * at + 50]
        steps = [
            (each["content"], round(30 * float(each["timestamp"]))) for each in row["language_persistent"]
        ]
        seen[record["id"]] = (row["task"], steps)
    as_recorded = (TYPO, [("Reach", 0), ("Place", 30)])
    corrected = ("Put the ball in the tray", [("Reach", 0), ("Place", 40)])
    assert seen == dict(zip(takes, (as_recorded, corrected, as_recorded), strict=True))


def details(workspace, key):
    with open_workspace(workspace.root) as opened:
        return opened.episode_details(key)


def spans(workspace, key, kind):
    return [
        (round(30 * each["start_s"]), round(30 * each["end_s"]), each["text"])
        for each in details(workspace, key)[kind]
    ]


def test_spans_are_drawn_moved_split_and_named_and_text_stays_text(workspace, takes, visit):
    page, lane = visit(f"/library/{takes[0]}"), ".span-lane[data-kind=mistakes]"
    drag(page, at_row(page, lane, 20), at_row(page, lane, 10))
    page.keyboard.type(AWKWARD)
    drag(page, at_row(page, lane, 15), at_row(page, lane, 45))
    page.mouse.click(*at_row(page, ".track.bare", 12))
    page.keyboard.press("s")
    page.keyboard.type("Grasp")
    page.locator("[name=instruction]").fill(AWKWARD)
    page.locator("[name=paraphrases]").fill(f"Tidy the {{object}}\n\n{AWKWARD}")
    page.get_by_label("failure").check()
    page.locator("#save").click()
    expect(page.locator("#done")).to_contain_text(
        "Changed the instruction, paraphrases, outcome, subtasks and mistakes"
    )
    assert spans(workspace, takes[0], "mistakes") == [(40, 50, AWKWARD)]
    assert spans(workspace, takes[0], "subtasks") == [(0, 12, "Reach"), (12, 30, "Grasp"), (30, 61, "Place")]
    assert details(workspace, takes[0])["paraphrases"] == ["Tidy the cube", AWKWARD]
    for shown in ("h1", f"{lane} .bar"):
        expect(page.locator(shown)).to_have_text(AWKWARD)
    expect(page.locator("[name=instruction]")).to_have_value(AWKWARD)
    expect(page.locator("img")).to_have_count(0)
    page.locator("#done button").click()
    expect(page.locator("h1")).to_have_text(TYPO)
    assert spans(workspace, takes[0], "mistakes") == []


def test_an_old_page_replaces_neither_a_newer_label_nor_a_newer_decision(workspace, takes, visit):
    reviewing.submit(workspace, takes[0], "lead-1", Decision(True))
    page = visit(f"/library/{takes[0]}")
    with open_workspace(workspace.root) as opened:
        opened.label(takes[0], by="lead-2", instruction="Theirs")
    reviewing.submit(workspace, takes[0], "lead-1", Decision(False, "privacy"))
    page.locator("#accept").click()
    expect(page.locator("#trouble")).to_contain_text("A person or private thing in view")
    page.locator("[name=instruction]").fill("Mine")
    page.keyboard.press("Enter")
    expect(page.locator("#trouble")).to_contain_text("lead-2 has changed the instruction")
    expect(page.locator("[name=instruction]")).to_have_value("Mine")
    assert (details(workspace, takes[0])["instruction"], statuses(workspace, takes[:1])) == (
        "Theirs",
        ["rejected"],
    )
    page.locator("#discard").click()
    expect(page.locator("h1")).to_have_text("Theirs")


def test_a_trim_survives_a_start_after_its_end_and_another_lead_is_overruled_with_a_reason(
    workspace, takes, visit
):
    reviewing.overrule(workspace, takes[0], "lead-2", Decision(False, "dropped", "It fell."))
    page = visit(f"/library/{takes[0]}")
    for key in ("Shift+ArrowRight", "o", "End", "i"):
        page.keyboard.press(key)
    expect(page.locator(".trim-refused")).to_contain_text("it is unchanged")
    page.get_by_label("success").check()
    page.locator("#save").click()
    expect(page.locator("#done")).to_contain_text("Changed the outcome")
    expect(ready(page).locator("#trim-unsaved")).to_be_visible()
    page.get_by_role("button", name="Accept, keeping 0.0 to 1.0 s").click()
    expect(page.locator("#trouble")).to_contain_text("An overrule needs a reason")
    page.locator("#decision [name=note]").fill("It fell after the end.")
    page.locator("#accept").click()
    expect(page.locator("#history")).to_contain_text("Overruled, and accepted, keeping 0.0 s to 1.0 s.")
    assert statuses(workspace, takes[:1]) == ["accepted"]


def test_a_selection_is_reworded_from_a_template(workspace, takes, visit):
    page = visit("/library?operator=senior-1")
    page.locator("#select-page").click()
    page.keyboard.type(WORDING + "\n")
    expect(page.locator("#done")).to_contain_text("Changed the instruction of 2 episodes")
    expect(page.locator(".instruction")).to_have_text(
        ["Put the cube in the tray", "Put the ball in the tray"]
    )
    assert details(workspace, takes[0])["instruction"] == TYPO
    page.locator(".episodes a").first.click()
    ready(page).keyboard.press("n")
    expect(page).to_have_url(re.compile(takes[1]))
    page.get_by_role("link", name="Back to the list").click()
    expect(page.locator(".episodes li")).to_have_count(2)


def test_depth_plays_in_step_and_can_be_enlarged(workspace, takes, visit):
    """A wall at 1 m, in front of which the left half comes closer from row 30 on."""
    depth_mm = np.full((61, 48, 64), 1000, np.uint16)
    depth_mm[:, :8], depth_mm[30:, 8:, :32] = 500, 420
    episode = make_episode(7, 61)
    episode.cameras["head_depth"] = Pictures(depth_mm)
    page = visit(f"/library/{seal(workspace, episode, 'trays')}")
    expect(page.locator("figcaption").last).to_have_text("head_depth · red 0.40 m, blue 1.00 m")
    is_red = """() => {
        const context = new OffscreenCanvas(4, 4).getContext("2d");
        context.drawImage(document.querySelectorAll("video")[1], 0, 0, 4, 4);
        const [red, , blue] = context.getImageData(0, 3, 1, 1).data;
        return red === blue ? null : red > blue;
    }"""
    page.keyboard.press("Shift+ArrowRight")
    wait(page, is_red)
    page.keyboard.press("ArrowLeft")
    wait(page, f"() => ({is_red})() === false")
    page.get_by_role("button", name="Enlarge head_depth").click()
    colour, depth = (video.bounding_box()["width"] for video in page.locator("video").all())
    assert depth > 3 * colour


def test_proposals_say_so_until_a_lead_confirms_or_corrects_them(workspace, takes, visit):
    key = take(workspace, 5, subtasks=())
    judge(workspace, [key], gate1="flag")
    spans = (LabelledSpan(0, 1, "Reach"), LabelledSpan(1, 2, "Place")), (LabelledSpan(0.5, 0.8, "drop"),)
    with workspace.writing() as tx:
        propose_labels(tx, {key: EpisodeLabels(None, None, TaskOutcome.SUCCESS, *spans)}, "test-model")
    page = visit(f"/library/{key}")
    marks = page.locator("#labels").get_by_text("model-labelled")
    expect(marks).to_have_count(3)
    page.get_by_role("button", name="Confirm the subtasks").click()
    expect(marks).to_have_count(2)
    ready(page).locator("[data-kind=mistakes] .text").fill("slip")
    page.get_by_role("button", name="Save").click()
    expect(marks).to_have_count(1)
    expect(page.locator(".progress-lane")).to_have_text("model-labelled, reaches 100%")
    shown = details(workspace, key)
    assert [each["text"] for each in shown["subtasks"] + shown["mistakes"]] == ["Reach", "Place", "slip"]
    assert shown["proposed_by"] == {"outcome": "test-model"}
