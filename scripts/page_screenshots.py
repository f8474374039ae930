"""Draws the pictures of web pages and HTML reports in docs/images, from a copy of the demo's workspace.

python -m scripts.page_screenshots WORKSPACE, where WORKSPACE holds an unattended demo of about 30 takes
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urljoin

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from playwright.sync_api import Page

from goodtake.catalog.episodes import EpisodeStatus, list_episodes
from goodtake.catalog.reviews import reviews
from goodtake.catalog.workspace import Workspace
from goodtake.demo.campaign import REVIEWER, delivery_folder
from goodtake.review import reviewing
from testbed.browsers import chromium, served

IMAGES = Path(__file__).parent.parent / "docs" / "images"
CAMPAIGN = "demo"
SPOILED_EPISODE, SPOILED_FRAMES, SPOILED_JOINT = 10, slice(150, 165), 3
SETTLING_MS = 1000
"""Longer than videos take to seek, and than the review page ignores decisions on a new episode."""


def visit(page: Page, url: str, width: int, height: int) -> None:
    page.set_viewport_size({"width": width, "height": height})
    page.goto(urljoin(page.url, url), wait_until="networkidle")


def save(page: Page, name: str) -> None:
    page.screenshot(path=IMAGES / f"{name}.png")
    print(f"{name}.png", flush=True)


def press_in_player(page: Page, *keys: str) -> None:
    page.wait_for_selector(".position:visible")
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_timeout(SETTLING_MS)


def library(page: Page, workspace: Workspace) -> None:
    visit(page, "/library?sort=operator", 1600, 788)  # Mixed backgrounds.
    save(page, "library")
    with workspace.reading() as tx:
        rejected = list_episodes(tx, status=EpisodeStatus.REJECTED)[0]
    visit(page, f"/library/{rejected.id}", 1366, 768)
    press_in_player(page, "f")
    save(page, "episode")


def campaign(page: Page) -> None:
    visit(page, "/campaigns/1", 1366, 950)
    save(page, "web-campaign")
    page.locator("#measured").screenshot(path=IMAGES / "measured-starts.png")


def reopen_reviews(workspace: Workspace) -> None:
    """Undo the simulated lead's decisions, so that flagged takes and spot checks wait again."""
    with workspace.reading() as tx:
        reviewed = tx.scalars(reviews.select().with_only_columns(reviews.c.episode_id)).all()
    for episode_id in reversed(reviewed):
        reviewing.undo(workspace, REVIEWER, episode_id)


def decide_until(page: Page, badge: str) -> None:
    """Decide at least one episode, and go on until the one that is shown has this badge."""
    while True:
        press_in_player(page)
        shown = page.locator("#stage article:visible")
        episode_id = shown.get_attribute("data-id")
        page.keyboard.press("a" if "spot check" in shown.inner_text() else "2")
        page.wait_for_selector(f"#stage article:not([data-id='{episode_id}']):visible")
        if shown.locator(".about .badge").first.inner_text() == badge:
            return


def review(page: Page) -> None:
    visit(page, "/review", 1440, 860)
    decide_until(page, "flagged")
    press_in_player(page, "f")
    save(page, "web-review")
    decide_until(page, "spot check")
    press_in_player(page, "Home", "Shift+ArrowRight", "i", *["Shift+ArrowRight"] * 3)
    save(page, "web-review-blind")


def spoil(dataset: Path) -> None:
    """Replace half a second of one joint's positions with NaNs, so that the report has a reject to show."""
    table = pq.read_table(path := next(dataset.glob("data/*/*.parquet")))
    field = table.schema.field("observation.state")
    state = np.array(table[field.name].to_pylist())
    rows = np.flatnonzero(table["episode_index"].to_numpy() == SPOILED_EPISODE)
    state[rows[SPOILED_FRAMES], SPOILED_JOINT] = np.nan
    column = pa.array(state.tolist(), field.type)
    pq.write_table(table.set_column(table.schema.get_field_index(field.name), field, column), path)


def reports(page: Page, delivery: Path) -> None:
    visit(page, (delivery / "datasheet.html").as_uri(), 1160, 1800)
    save(page, "datasheet")
    spoil(delivery)
    report = delivery.parent / "check.html"
    subprocess.run([sys.executable, "-m", "goodtake", "check", delivery, "--html", report], check=False)
    visit(page, report.as_uri(), 1180, 1680)
    save(page, "check-report")


def draw_pages(recorded: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        page = browser.new_page()
        with Workspace(shutil.copytree(recorded, Path(scratch) / "lab")) as workspace:
            with served("web", "--workspace", workspace.root, "--lead", REVIEWER) as (_, link):
                page.goto(link)
                library(page, workspace)
                campaign(page)
                reopen_reviews(workspace)
                review(page)
            reports(page, delivery_folder(workspace, CAMPAIGN))


if __name__ == "__main__":
    draw_pages(Path(sys.argv[1]))
