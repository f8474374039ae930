"""Does a page of the library slow down as a workspace grows, and how soon does `goodtake view` show one?

python -m benchmarks.library [sqlite] [postgresql] [view] [--quick]

`view` reads the datasets in $GOODTAKE_TEST_DATA.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psutil

from benchmarks.scale import move
from goodtake.campaigns.verdict_log import log_results
from goodtake.catalog.campaigns import list_cells
from goodtake.catalog.deliveries import DeliveredEpisode, DeliveryRow, insert_delivery
from goodtake.catalog.operators import get_operator
from goodtake.catalog.review_queue import set_queued
from goodtake.catalog.search_index import TermKind, set_terms
from goodtake.catalog.tables import episodes
from goodtake.cli.console import table
from goodtake.qa.findings import Finding, GateResult, Verdict
from testbed.browsers import chromium, served
from testbed.catalogue import add_campaign, add_take, staffed_workspace
from testbed.servers import Postgres, started

PARTS = ("sqlite", "postgresql", "view")
FIRST_DAY = datetime(2026, 1, 1, 12, tzinfo=UTC)
SEARCHES = {
    "no filter": "",
    "status, operator and finding (9%)": "status=accepted&operator=junior-1&finding=idle_ends",
    "a finding in 2%": "finding=frozen_camera",
    "a finding in 20 episodes": "finding=collision",
    "the oldest campaign (20%)": "campaign=campaign-0",
    "an operator who left early": "operator=lead-2",
    "a cell of a campaign": "campaign=campaign-2&cell=object=cube&cell=background=oak",
    "a rig": "rig=rig-3",
    "one early week": "since=2026-01-08&until=2026-01-14",
    "a score under 0.1": "max_score=0.1",
    "a delivery": "delivery=acme:1",
    "never delivered": "delivery=none",
    "two common words": "text=cube+left",
    "a word in 20 episodes": "text=teapot",
    "an id": "text=0123abcd",
    "pending": "status=pending",
    "rejected, lowest score first": "status=rejected&sort=lowest-score",
    "a campaign, longest first": "campaign=campaign-2&sort=longest",
    "two common filters that never meet": "status=accepted&finding=planted",
    "accepted, sorted by operator": "status=accepted&sort=operator",
    "accepted, most findings first": "status=accepted&sort=most-findings",
}


def fill(workspace, size):
    """Five campaigns, one after the other, over 100 days. The episodes have no files."""
    draw = random.Random(0)
    for number in range(5):
        add_campaign(workspace, f"campaign-{number}", target=size)
    with workspace.writing() as tx:
        first = asdict(add_take(tx, "campaign-0"))
        shared = {name: first[name] for name in first.keys() - {"number"} if name in episodes.c}
        cells = [list_cells(tx, campaign_id) for campaign_id in range(1, 6)]
        operators = [get_operator(tx, name).id for name in ("junior-1", "senior-1", "lead-1", "lead-2")]
        rare, rows, results = set(draw.sample(range(size), 20)), [], {}
        for at in range(size):
            key, cell = str(uuid.UUID(int=draw.getrandbits(128))), draw.choice(cells[5 * at // size])
            status = "pending" if at >= size - 300 else "rejected" if draw.random() < 0.1 else "accepted"
            found = {
                "idle_ends": draw.random() < 0.3,
                "frozen_camera": draw.random() < 0.02,
                "collision": at in rare,
                "planted": status == "rejected",
            }
            findings = tuple(
                Finding(check, Verdict.FLAG, "Something is wrong.") for check in found if found[check]
            )
            results[key] = [
                GateResult(1, Verdict.PASS, None, findings),
                GateResult(2, Verdict.PASS, draw.random()),
            ]
            thing = "teapot" if at in rare else cell.values["object"]
            rows.append(
                shared
                | {
                    "id": key,
                    "identity": key,
                    "campaign_id": 5 * at // size + 1,
                    "cell_id": cell.id,
                    "status": status,
                }
                | {"operator_id": draw.choice(operators[: 4 if at < size / 5 else 3]), "rig": f"rig-{at % 8}"}
                | {"started_at": FIRST_DAY + timedelta(100 * at / size), "duration_s": draw.uniform(5, 30)}
                | {
                    "task": f"Put the {thing} on the {cell.values['position']} in the tray",
                    "instruction": None,
                }
            )
        tx.execute(episodes.insert(), rows)
        set_terms(tx, TermKind.TEXT, {row["id"]: [row["task"]] for row in rows})
        log_results(tx, results)
        set_queued(tx, [], {row["id"]: "sample" for row in rows[-300::10]})
        delivered = [row["id"] for row in rows[: size // 5] if row["status"] == "accepted"]
        insert_delivery(
            tx,
            DeliveryRow("first", "acme", 1, "delivery", "", True, FIRST_DAY),
            [DeliveredEpisode("first", key, "train", at, None) for at, key in enumerate(delivered)],
        )


@contextmanager
def signed_in(root):
    with served("web", "--lead", "lead-1", "--workspace", root) as (process, link):
        address = urlsplit(link)
        with httpx.Client(base_url=f"http://{address.netloc}", timeout=60, trust_env=False) as client:
            client.get(link)
            yield client, psutil.Process(process.pid)


def growth(database, roots, sizes):
    """Time whole requests to two servers in turn, so that both meet the same machine."""
    rows = []
    with ExitStack() as stack:
        servers = [stack.enter_context(signed_in(root)) for root in roots]
        for name, search in SEARCHES.items():
            times_ms, cards = [[], []], [0, 0]
            for _ in range(15):
                for at, (client, _) in enumerate(servers):
                    answer = client.get(f"/library?{search}").raise_for_status()
                    times_ms[at].append(1000 * answer.elapsed.total_seconds())
                    cards[at] = answer.text.count("/thumbnail")
            few, many = map(statistics.median, times_ms)
            rows.append((name, "{} and {}".format(*cards), f"{few:.1f}", f"{many:.1f}", f"{many / few:.2f}"))
        few, many = (process.memory_info().rss / 1e6 for _, process in servers)
        rows.append(
            ("the server's memory after all, MB", "", f"{few:.0f}", f"{many:.0f}", f"{many / few:.2f}")
        )
    header = (database, "shown", *(f"ms at {size:,}" for size in sizes), "ratio")
    print(table(header, rows), end="\n\n", flush=True)


def first_pages(folder, scratch):
    """From starting the command until Chromium has drawn the list, beside the time that `check` takes."""
    rows = []
    with chromium() as browser:
        for path in sorted(each for each in folder.iterdir() if each.is_dir()):
            page, began_s = browser.new_page(), time.perf_counter()
            with served("view", path, "--marks", scratch / "marks.json") as (_, link):
                page.goto(link, wait_until="domcontentloaded")
                page.locator(".episodes a").first.wait_for()
                listed_s, is_checking = time.perf_counter() - began_s, page.locator("#checking").count()
                page.wait_for_load_state()
                pictures_s = time.perf_counter() - began_s
                page.close()
            began_s = time.perf_counter()
            subprocess.run([sys.executable, "-m", "goodtake", "check", path], capture_output=True)
            check_s = time.perf_counter() - began_s
            times = (f"{each:.2f}" for each in (listed_s, pictures_s, check_s, listed_s / check_s))
            rows.append((path.name, *times, "yes" if is_checking else "no"))
    print(table(("dataset", "list, s", "thumbnails, s", "check, s", "list / check", "still checking"), rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    parts, sizes = arguments.parts, (2_000, 10_000) if arguments.quick else (5_000, 50_000)
    with tempfile.TemporaryDirectory() as folder:
        roots = [Path(folder, str(size)) for size in sizes]
        if {"sqlite", "postgresql"} & set(parts):
            for root, size in zip(roots, sizes, strict=True):
                with staffed_workspace(root) as workspace:
                    fill(workspace, size)
        if "sqlite" in parts:
            growth("SQLite", roots, sizes)
        if "postgresql" in parts:
            with started(Postgres) as postgres:
                for root in roots:
                    move(root, postgres)
                growth("PostgreSQL", roots, sizes)
        if "view" in parts:
            first_pages(Path(os.environ["GOODTAKE_TEST_DATA"]), Path(folder))


if __name__ == "__main__":
    main()
