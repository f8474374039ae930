"""Does everyday work slow down as a workspace grows, and what does one take cost a floor of rigs?

python -m benchmarks.scale [sqlite] [postgresql] [take] [--quick]
"""

import argparse
import statistics
import tempfile
import time
import uuid
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import cycle
from pathlib import Path

import numpy as np

from benchmarks.recorder import footage
from goodtake.admin.moving import move_catalogue
from goodtake.campaigns.campaign import get_campaign
from goodtake.campaigns.forecast import campaign_forecast
from goodtake.campaigns.scheduling import next_cell
from goodtake.catalog.campaigns import list_cells
from goodtake.catalog.leases import drop_lease, take_lease
from goodtake.catalog.operators import get_operator
from goodtake.catalog.review_queue import QueueFilter, list_queue
from goodtake.catalog.reviews import ReviewAction, append_review
from goodtake.catalog.tables import episodes
from goodtake.catalog.tallies import updating_tallies
from goodtake.catalog.workspace import Workspace
from goodtake.cli.console import table
from goodtake.episodes.manifest import Provenance
from goodtake.episodes.sealed import open_episode, store_episode
from goodtake.qa.checks.registry import all_checks
from goodtake.qa.checks.signals import TaskLimits
from goodtake.qa.measuring import measure_episode
from goodtake.review import reviewing
from goodtake.review.episode_status import refresh_status
from goodtake.shifts.unattended import scripted_takes
from testbed.catalogue import add_campaign, add_take, staffed_workspace
from testbed.episodes import Pictures
from testbed.floor import configure, plan_floor, shift_at
from testbed.reviewing import ACCEPT, judge
from testbed.servers import Postgres, started

PARTS = ("sqlite", "postgresql", "take")
WAITING_EPISODES = 1_000
TAKES = 10


def add_judged(workspace, count):
    """Copies of one take's row, spread over the cells."""
    with workspace.writing() as tx:
        first = asdict(add_take(tx))
        own = {"id", "identity", "number", "cell_id"}
        columns = {name: first[name] for name in first.keys() - own if name in episodes.c}
        ids = [str(uuid.uuid4()) for _ in range(count - 1)]
        cells = cycle(cell.id for cell in list_cells(tx, first["campaign_id"]) if cell.quota)
        with updating_tallies(tx, ids):
            tx.execute(
                episodes.insert().values(columns),
                [{"id": key, "identity": key, "cell_id": next(cells)} for key in ids],
            )
    judge(workspace, [first["id"], *ids])


def fill(workspace, size):
    add_campaign(workspace, target=2 * size)
    add_judged(workspace, size - WAITING_EPISODES)
    with workspace.writing() as tx:
        lead, waiting = get_operator(tx, "lead-2"), [row.id for row in list_queue(tx, QueueFilter())]
        for key in waiting:
            append_review(tx, key, lead.id, ReviewAction.DECIDE, accepted=True)
        refresh_status(tx, waiting)
    add_judged(workspace, WAITING_EPISODES)


def lease_next_cell(workspace):
    with workspace.writing() as tx:
        drop_lease(tx, "bench")
        cell = next_cell(tx, get_campaign(tx, "cubes"), get_operator(tx, "junior-1"), "bench")
        take_lease(tx, "bench", cell.id, 600)


def one_round(workspace):
    """Milliseconds for each everyday step. The review is taken back."""
    times_ms = {}

    def timed(step, function, *arguments):
        began_s = time.perf_counter()
        result = function(workspace, *arguments)
        times_ms[step] = 1000 * (time.perf_counter() - began_s)
        return result

    timed("campaign status", campaign_forecast, "cubes")
    timed("next cell", lease_next_cell)
    timed("list the review queue", reviewing.queue, "cubes", "lead-1")
    timed("count it", reviewing.waiting_count, "cubes", "lead-1")
    claimed = timed("claim two", reviewing.claim, "cubes", "lead-1", 2)
    timed("submit", reviewing.submit, claimed[0].id, "lead-1", ACCEPT)
    timed("undo", reviewing.undo, "lead-1")
    return times_ms


def growth(database, roots, sizes):
    with Workspace(roots[0]) as small, Workspace(roots[1]) as large:
        rounds = [(one_round(small), one_round(large)) for _ in range(25)]
    rows = []
    for step in rounds[0][0]:
        few, many = (statistics.median(times[at][step] for times in rounds) for at in (0, 1))
        rows.append((step, f"{few:.1f}", f"{many:.1f}", f"{many / few:.2f}"))
    print(table((database, *(f"ms at {size:,}" for size in sizes), "ratio"), rows), end="\n\n", flush=True)


def move(root, postgres):
    with Workspace(root) as workspace:
        move_catalogue(workspace, postgres.new_database())
    with Workspace(root) as workspace, workspace.writing() as tx:
        tx.exec_driver_sql("ANALYZE")  # As the server does by itself within a minute.


class Stopwatched(Workspace):
    locked_s = 0.0

    @contextmanager
    def writing(self):
        began_s = time.perf_counter()
        with super().writing() as tx:
            yield tx
        self.locked_s += time.perf_counter() - began_s


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.iterdir()) / 1e6


def one_take(folder, postgres):
    """Joints from simulated takes, and pictures from real footage through the recorder's encoder."""
    root = configure(folder / "rig", catalog={"url": postgres.new_database()})
    plan_floor(root, operators=1, target=200)
    with Stopwatched(root) as workspace, shift_at(workspace, "lead-0") as shift:
        locked_s, takes = [], []
        for outcome in scripted_takes(shift, TAKES):
            takes.append(outcome.take)
            locked_s.append(workspace.locked_s)
        joints_mb = sum(megabytes(workspace.local_folder(take.id)) for take in takes)
        joints = open_episode(workspace.local_folder(takes[0].id))

    cameras = {
        f"camera_{number}": Pictures(np.stack([footage.picture(number, row) for row in range(joints.rows)]))
        for number in range(3)
    }
    filmed = replace(joints, cameras=cameras, capture=None)
    store_episode(filmed, Provenance(campaign="bowl", task=filmed.task), sealed := folder / "filmed")
    measuring_s = []
    for _ in range(5):
        began_s = time.process_time()
        assert measure_episode(lambda: open_episode(sealed), all_checks(), TaskLimits()).features
        measuring_s.append(time.process_time() - began_s)
    figures = {
        "three cameras, MB a recorded second": megabytes(sealed) / filmed.duration_s,
        "joints at the control rate, MB a recorded second": joints_mb
        / sum(take.duration_s for take in takes),
        "measuring, CPU ms a recorded second": 1000 * statistics.median(measuring_s) / filmed.duration_s,
        "the writers' lock, ms a take": 1000 * statistics.median(np.diff(locked_s)),
    }
    print(table(("one take", ""), [(name, f"{value:.3g}") for name, value in figures.items()]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    parts, sizes = arguments.parts, (2_000, 10_000) if arguments.quick else (5_000, 50_000)
    with tempfile.TemporaryDirectory() as folder, started(Postgres) as postgres:
        roots = [Path(folder, str(size)) for size in sizes]
        if {"sqlite", "postgresql"} & set(parts):
            for root, size in zip(roots, sizes, strict=True):
                with staffed_workspace(root) as workspace:
                    fill(workspace, size)
        if "sqlite" in parts:
            growth("SQLite", roots, sizes)
        if "postgresql" in parts:
            for root in roots:
                move(root, postgres)
            growth("PostgreSQL", roots, sizes)
        if "take" in parts:
            one_take(Path(folder), postgres)


if __name__ == "__main__":
    main()
