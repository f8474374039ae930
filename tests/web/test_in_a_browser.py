import signal
from dataclasses import replace

import av
from playwright.sync_api import expect

from goodtake.campaigns.importing import import_dataset
from goodtake.campaigns.registration import register
from goodtake.catalog.episodes import list_episodes
from goodtake.catalog.reviews import entries_of, standing_reviews
from goodtake.collect.station import open_station
from goodtake.episodes.encoder import VideoEncoder
from goodtake.episodes.manifest import Provenance, read_manifest
from goodtake.episodes.sealed import open_episode
from goodtake.episodes.video import VideoClip
from goodtake.review import reviewing
from goodtake.review.decisions import Decision, Trim
from testbed.catalogue import add_campaign
from testbed.episodes import frame_number, make_episode, number_in, write_dataset
from testbed.ports import free_port
from testbed.reviewing import close_lot, judge, judged_takes, statuses
from testbed.toy_rig import NumberedCamera, ToyRig, follow, record
from tests.support.browser import expect_on_screen, shown, wait

CAMERAS = ("head", "left_wrist", "right_wrist")


def reviews(workspace):
    with workspace.reading() as tx:
        return {review.episode_id: review for review in standing_reviews(tx)}


def stored_numbers(workspace, key):
    cameras = open_episode(workspace.episode_folder(key)).cameras
    return [[number_in(image) for image in cameras[name].images()] for name in CAMERAS]


def record_numbered(workspace, count):
    """Through the recorder, whose files are fragmented."""
    origin = Provenance(campaign="cubes", task="Wave both arms.", operator="junior-1")
    with open_station(ToyRig(*map(NumberedCamera, CAMERAS)), workspace.root) as station:
        follow(station)
        for _ in range(count):
            manifest = read_manifest(record(station, 2.3, provenance=origin))
            with workspace.writing() as tx:
                register(tx, manifest)


def import_av1(workspace, folder, count):
    """From one LeRobot v3.0 dataset, whose episodes share their video files."""
    episodes = []
    for index in range(count):
        episode, clips = make_episode(index, 70, cameras=CAMERAS, width=96, height=80), {}
        for name, pictures in episode.cameras.items():
            clips[name] = VideoClip(folder / f"{index}-{name}.mp4", 96, 80, 30)
            with VideoEncoder(clips[name].path, 96, 80, 30, codec="av1") as encoder:
                for image in pictures.images():
                    encoder.write(image)
        episodes.append(replace(episode, cameras=clips))
    import_dataset(workspace, write_dataset(folder / "dataset", episodes), "imported")


def test_recorded_and_imported_episodes_by_keyboard_with_the_cameras_on_the_same_frame(
    workspace, start, page, tmp_path
):
    record_numbered(workspace, 2)
    import_av1(workspace, tmp_path, 2)
    with workspace.reading() as tx:
        rows = {row.id: row for row in list_episodes(tx)}
    judge(workspace, list(rows), gate2="flag")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    link = start()[1]
    page.goto(link)

    codecs, decided = [], {}
    for turn in range(4):
        key = shown(page)
        episode, stored = open_episode(workspace.episode_folder(key)), stored_numbers(workspace, key)
        with av.open(str(episode.cameras["head"].path)) as container:
            codecs.append(container.streams.video[0].codec.canonical_name)
        if rows[key].source:
            assert stored[1][7] == frame_number(rows[key].source_index, 7, 1)
        assert len(set(stored[0])) > 0.9 * episode.rows

        last = episode.rows - 1
        seeks = [("Home", 0), ("ArrowRight", 1), ("Shift+ArrowRight", 31), ("ArrowLeft", 30), ("End", last)]
        for keys, row in [*seeks, ("ArrowLeft", last - 1), ("Shift+ArrowLeft", last - 31)]:
            page.keyboard.press(keys)
            expect_on_screen(page, [numbers[row] for numbers in stored])
        if turn < 3:
            wait(page, "document.querySelector('article[hidden] video')?.readyState >= 2")
        decided[key] = turn % 3 != 0
        page.keyboard.press("a" if decided[key] else "2")

    assert shown(page) is None
    assert sorted(codecs) == ["av1"] * 2 + ["h264"] * 2
    assert {key: review.accepted for key, review in reviews(workspace).items()} == decided
    assert {review.reason for review in reviews(workspace).values()} == {None, "dropped"}
    assert all(url.startswith(link.partition("?")[0]) and not url.endswith("?h264") for url in asked)


def test_a_camera_left_on_a_neighbouring_frame_is_put_back(workspace, add_episodes, start, page):
    add_episodes(1, cameras=CAMERAS, rows=91)
    page.goto(start()[1])
    wanted = [numbers[30] for numbers in stored_numbers(workspace, shown(page))]
    for keys in ("Home", "Shift+ArrowRight"):
        page.keyboard.press(keys)
    expect_on_screen(page, wanted)
    # Chromium does this by itself to about one in sixty seeks that interrupt playback on a busy machine.
    page.evaluate("""() => new Promise((moved) => {
        const video = document.querySelector("video");
        video.addEventListener("seeked", () => setTimeout(moved, 50));
        video.currentTime = 31.5 / 30;
    })""")
    expect_on_screen(page, wanted)


def test_playing_trimming_notes_and_undo(workspace, add_episodes, start, page):
    markup = "<img src=x onerror=\"document.title='ran'\"><b>bold</b>"
    add_episodes(2, task=markup, cameras=CAMERAS, rows=91)
    page.goto(start()[1])
    key, article = shown(page), page.locator("article:not([hidden])")
    expect(article.locator("h1")).to_have_text(markup)
    stored = stored_numbers(workspace, key)

    for keys, speed in (("+++++", "4×"), ("-------", "0.5×")):  # noqa: RUF001
        for press in ("Home", *keys, "Space"):
            page.keyboard.press(press)
        expect(article.locator(".speed")).to_have_text(speed)
        expect(article.locator(".position")).not_to_contain_text("frame 0 ")
        page.keyboard.press("ArrowLeft")
        row = int(article.locator(".position").inner_text().split()[-3])
        expect_on_screen(page, [numbers[row] for numbers in stored])
    article.locator(".track").click()
    expect_on_screen(page, [numbers[45] for numbers in stored])

    for press in ("i", "End", "ArrowLeft", "o", "n"):
        page.keyboard.press(press)
    page.keyboard.type(markup)
    page.reload()
    assert shown(page) == key
    expect(page.locator("#note")).to_have_value(markup)
    page.keyboard.press("a")
    other = shown(page)
    review = reviews(workspace)[key]
    assert (review.note, review.trim.start_s, review.trim.end_s) == (markup, 1.5, 3.0)
    expect(page.locator("#outcome")).to_contain_text(markup)
    assert page.locator("img").count() == 0 and page.title() != "ran"

    page.keyboard.press("9")
    assert shown(page) == other != key
    expect(page.locator("#trouble")).to_contain_text("needs a note")
    page.keyboard.press("u")
    assert shown(page) == key and not reviews(workspace)
    page.keyboard.press("s")
    assert shown(page) == other


def test_a_killed_server_loses_no_decision(workspace, add_episodes, start, page):
    add_episodes(3)
    server, link = start(port=(port := free_port()))
    page.goto(link)
    saved = shown(page)
    page.keyboard.press("a")
    unsent = shown(page)
    server.kill()
    server.wait()
    page.keyboard.press("4")
    expect(page.locator("#trouble")).to_contain_text("decision is kept here")
    assert list(reviews(workspace)) == [saved]

    server, link = start(port=port)
    expect(page.locator("#trouble")).to_contain_text("Open the new link")
    page.goto(link)
    assert shown(page) not in (saved, unsent, None)
    assert {key: review.reason for key, review in reviews(workspace).items()} == {
        saved: None,
        unsent: "hesitant",
    }

    server.send_signal(signal.SIGINT)
    assert server.wait() == 0
    assert [item.claimed_by for item in reviewing.queue(workspace, None)] == [None]


def test_a_decision_whose_answer_is_lost_to_a_reload_counts_once(workspace, add_episodes, start, page):
    add_episodes(2)
    arrived = []
    page.route("**/decide", lambda route: arrived.append(route.fetch()), times=1)
    page.goto(start()[1])
    key = shown(page)
    page.keyboard.press("a")
    while not arrived:
        page.wait_for_timeout(20)
    page.reload()
    assert shown(page) != key
    with workspace.reading() as tx:
        assert [entry.accepted for entry in entries_of(tx, [key])] == [True]


def test_two_reviewers_share_the_queue(workspace, add_episodes, start, page):
    ids = add_episodes(6)
    pages = {"lead-1": page, "lead-2": page.context.new_page()}
    for reviewer, tab in pages.items():
        tab.goto(start(reviewer)[1])
    seen = []
    while showing := {reviewer: key for reviewer, tab in pages.items() if (key := shown(tab))}:
        for reviewer, key in showing.items():
            seen.append((key, reviewer))
            pages[reviewer].keyboard.press("a")
    assert sorted(key for key, _ in seen) == sorted(ids)
    assert {(key, review.reviewer) for key, review in reviews(workspace).items()} == set(seen)
    assert {reviewer for _, reviewer in seen} == set(pages)


def test_an_overrule_is_asked_for_with_the_video_and_findings_in_view(workspace, add_episodes, start, page):
    [rejected] = add_episodes(1, gate1="reject", gate2="pass")
    close_lot(workspace)
    page.goto(start()[1])
    assert shown(page) == rejected
    expect(page.locator("#stage")).not_to_contain_text("Something is wrong.")
    page.keyboard.press("a")
    assert shown(page) == rejected
    page.keyboard.press("Escape")
    assert shown(page) is None

    page.keyboard.press("v")
    assert shown(page) == rejected
    for part in ("video", ".findings :text('Something is wrong.')", "#why"):
        expect(page.locator(part)).to_be_in_viewport()
    page.keyboard.press("v")
    page.keyboard.type("The limit is wrong for this rig")
    assert statuses(workspace, [rejected]) == ["rejected"]
    page.keyboard.press("Enter")
    assert shown(page) is None
    assert statuses(workspace, [rejected]) == ["accepted"]
    assert reviews(workspace)[rejected].note == "The limit is wrong for this rig"


def test_a_stranded_accept_does_not_replace_a_later_reject_unasked(workspace, add_episodes, start, page):
    [key] = add_episodes(1)
    page.route("**/decide", lambda route: route.abort())  # A page that is open already may miss a new route.
    page.goto(start()[1])
    assert shown(page) == key
    page.keyboard.press("a")
    expect(page.locator("#trouble")).to_contain_text("decision is kept here")
    reviewing.submit(workspace, key, "lead-1", Decision(False, "privacy", "<b>A visitor</b>"))

    page.unroute("**/decide")
    page.reload()
    assert shown(page) == key
    expect(page.locator("#asked")).to_contain_text("you rejected it (A person or private thing in view)")
    expect(page.locator("#asked")).to_contain_text("<b>A visitor</b>")
    expect(page.locator("video")).to_be_in_viewport()
    page.keyboard.press("a")
    assert shown(page) == key and statuses(workspace, [key]) == ["rejected"]
    page.get_by_role("button", name="Go ahead and accept it").click()
    assert shown(page) is None and statuses(workspace, [key]) == ["accepted"]

    # Nor does Undo take back what was decided elsewhere since.
    reviewing.submit(workspace, key, "lead-1", Decision(False, "privacy"))
    page.keyboard.press("u")
    expect(page.locator("#trouble")).to_contain_text("changed meanwhile")
    assert statuses(workspace, [key]) == ["rejected"]


def test_undo_stays_in_its_campaign_and_brings_back_the_trim_and_note(workspace, add_episodes, start, page):
    [key] = add_episodes(1)
    add_campaign(workspace, "spheres")
    [other] = judged_takes(workspace, 1, gate2="flag", campaign="spheres")
    reviewing.submit(workspace, key, "lead-1", Decision(True, note="Slow start", trim=Trim(0.5, 1.5)))
    reviewing.submit(workspace, other, "lead-1", Decision(True))
    link = start()[1]
    page.goto(f"{link}&campaign=cubes")
    assert shown(page) is None and "token" not in page.url
    for decide in ("2", "a"):  # The log keeps no trim for a reject, so the page does.
        page.keyboard.press("u")
        assert shown(page) == key
        expect(page.locator("#note")).to_have_value("Slow start")
        expect(page.locator("#accept")).to_have_text("Accept 0.5–1.5 s")  # noqa: RUF001
        page.keyboard.press(decide)
        assert shown(page) is None
    assert statuses(workspace, [key, other]) == ["accepted", "accepted"]
    expect(page.locator("#outcome a")).to_have_attribute("href", f"/library/{key}")


def test_a_second_tap_cannot_decide_the_next_episode(workspace, add_episodes, start, page):
    add_episodes(2)
    page.goto(start()[1])
    first = shown(page)
    # The second taps come at the worst moment: as soon as the next episode is on the page.
    page.evaluate("""() => new Promise((tapped) => {
        const press = (key) =>
            document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
        new MutationObserver((_, observer) => {
            if (document.body.ariaBusy === "true") return;
            observer.disconnect();
            press("a");
            press("2");
            document.querySelector("[data-does=accept]").click();
            tapped();
        }).observe(document.body, { attributeFilter: ["aria-busy"] });
        press("a");
    })""")
    assert shown(page) not in (first, None)
    assert list(reviews(workspace)) == [first]


def test_everything_fits_a_laptop_and_a_tablet_with_room_for_a_finger(add_episodes, start, browser):
    add_episodes(2, cameras=CAMERAS, joints=16)
    with browser.new_context(has_touch=True) as context:
        page = context.new_page()
        page.goto(start()[1])
        shown(page)
        page.locator("[data-does=accept]").tap()
        shown(page)
        for width, height in ((1366, 768), (1180, 820), (820, 1180)):
            page.set_viewport_size({"width": width, "height": height})
            parts = page.locator(":is(video, .timeline, #content button, #note):visible")
            boxes = parts.evaluate_all("""(parts) => parts.map((part) => {
                const { x, y, width, height } = part.getBoundingClientRect();
                const area = (part.closest("#stage") ?? part.closest("aside")).getBoundingClientRect();
                return [part.outerHTML, width, height, x + width, y + height, area.bottom];
            })""")
            assert len(boxes) > 20
            for part, *size, right, bottom, end_of_area in boxes:
                assert min(size) >= 44 and right <= width and bottom <= end_of_area <= height, (width, part)
