"""A lab that imports, reviews, purges, backs up and delivers at random, against a simple model of it.

The model knows an episode by the number in its delivered joint values, never by goodtake's ids or identities.
The real gates judge. Odd-numbered episodes have a freeze that the strict limit rejects.
"""

import copy
import random
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import count
from uuid import UUID

from goodtake import open_dataset
from goodtake.admin.backups import back_up
from goodtake.admin.purging import purge
from goodtake.admin.restoring import restore
from goodtake.base.errors import RefusedError
from goodtake.campaigns.importing import import_dataset
from goodtake.catalog.episodes import list_episodes
from goodtake.catalog.workspace import Workspace
from goodtake.delivery.delivering import deliver
from goodtake.delivery.notice import write_notice
from goodtake.delivery.order import DeliveryOrder
from goodtake.episodes.episode import STATE, Column
from goodtake.episodes.sealed import open_episode
from goodtake.review import reviewing
from goodtake.review.decisions import Decision
from goodtake.review.qa_run import run_qa
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.deliveries import TASK, manifest_in, seal
from testbed.episodes import make_episode, write_dataset
from testbed.reviewing import review_all

SOURCES = ((0, 1, 2), (2, 3, 4), (4, 0, 6))
RECORDED = {"holds-out": (10, 12), "holds-none": (14, 16)}
"""Each campaign has a take of a cube, and then one of the can, which only the first holds out."""
CAMPAIGNS = ("a", "b", *RECORDED)
FAIR_REFUSALS = re.compile(
    "Nothing is new|No episode is left|is accepted: |Every accepted episode is a copy|runs at|Leave out --fps"
    "|waiting for a lead's review"  # Judging again under another limit can flag an episode.
)
SEEDS, STEPS = 5, 40
LIMITS = {False: "", True: "[checks.frozen_state]\nreject_s = 0.5\n"}


def numbered(number, index=0):
    episode = make_episode(number, rows=90, cameras=(), task=TASK)
    state = episode.columns[STATE].values
    if number % 2:
        state[30:60] = state[30]
    label = Column(state[:, :1] * 0 + number)
    return replace(episode, index=index, columns={**episode.columns, "number": label})


def number_of(episode):
    return int(episode.columns["number"].values.flat[0])


@dataclass
class Model:
    """What the lab did, by episode number. A restore puts it back as it was at the backup."""

    strict: bool = False
    purged: set = field(default_factory=set)
    rejects: list = field(default_factory=list)
    """The id and number of each reject in force, oldest first."""
    never_trained_on: set = field(default_factory=lambda: {12})
    given: dict = field(default_factory=lambda: {"acme": {}, "other": {}})
    given_ids: dict = field(default_factory=lambda: {"acme": {}, "other": {}})
    held_out_folders: list = field(default_factory=list)
    train_folders: list = field(default_factory=list)
    can_is_held_out_for: set = field(default_factory=lambda: {"acme"})

    def refused(self):
        return self.purged | {number for _, number in self.rejects}


class Lab:
    def __init__(self, root, sources, seen, seed):
        self.random = random.Random(seed)
        self.paths, self.sources, self.seen = (root / str(at) for at in count()), sources, seen
        self.workspace, self.model, self.backup = staffed_workspace(next(self.paths)), Model(), None
        self.backup_folder = self.next_backup_folder = next(self.paths)

    def step(self):
        """Do one thing that is possible now. The weights favour exports, where a fault shows."""
        model = self.model
        weights = {
            self.import_a_source: 2,
            self.import_a_delivery: 2 * bool(model.train_folders),
            self.reject: 2,
            self.undo: bool(model.rejects),
            self.purge_one: len(model.purged) < 2,
            self.change_the_limit: 1,
            self.make_a_backup: 1 if self.backup else 3,
            self.restore_the_backup: bool(self.backup),
            self.export: 7,
            self.tell_the_customers: 2 * any(model.given.values()),
        }
        [action] = self.random.choices(list(weights), list(weights.values()))
        print(action.__name__)  # A failure shows the steps that led to it.
        action()
        self.nothing_purged_is_on_disk()

    def pick(self):
        with self.workspace.reading() as tx:
            rows = list_episodes(tx, candidates=True)
        found = [(row, number_of(open_episode(self.workspace.local_folder(row.id)))) for row in rows]
        found.sort(key=lambda each: (each[0].campaign, each[1]))
        copies = Counter(number for _, number in found)  # What is decided on one copy must reach the others.
        return self.random.choices(found, [copies[number] ** 2 for _, number in found])[0]

    def run_gates(self, campaign):
        run_qa(self.workspace, campaign)
        review_all(self.workspace, campaign)

    def record_and_import(self):
        grid = {"object": ["cube", "can"]}
        for name, numbers in RECORDED.items():
            holds = name == "holds-out"
            plan = {"hold_out": 0, "hold_out_cells": [{"object": "can"}] * holds}
            add_campaign(self.workspace, name, customer="acme", grid=grid, plan=plan)
            for number, thing in zip(numbers, grid["object"], strict=True):
                seal(self.workspace, numbered(number), name, cell={"object": thing})
            self.run_gates(name)
        for source, campaign in zip(self.sources, "ab", strict=False):
            self.bring_in(source, campaign)

    def bring_in(self, source, campaign):
        self.seen["purged episode offered"] += bool(import_dataset(self.workspace, source, campaign).purged)
        self.run_gates(campaign)

    def import_a_source(self):
        self.bring_in(self.random.choice(self.sources), self.random.choice("ab"))

    def import_a_delivery(self):
        held_out, campaign = self.random.random() < 0.5, self.random.choice("ab")
        folder = ((held_out and self.model.held_out_folders) or self.model.train_folders)[-1]
        self.bring_in(folder, campaign)
        if folder in self.model.held_out_folders:
            self.model.never_trained_on |= set(numbers_in(folder)) - self.model.purged
            self.seen["held-out split imported"] += 1

    def reject(self):
        row, number = self.pick()
        if row.id not in dict(self.model.rejects):
            reviewing.overrule(self.workspace, row.id, "lead-2", Decision(False, "dropped", "At random."))
            self.model.rejects.append((row.id, number))
            if self.random.random() < 0.5:
                self.export(["a", "b"])  # The other campaign may hold an accepted copy.

    def undo(self):
        reviewing.undo(self.workspace, "lead-2", self.model.rejects.pop()[0])

    def purge_one(self):
        row, number = self.pick()
        purge(self.workspace, row.id, "lead-1", "At random.")
        self.model.purged.add(number)
        self.model.rejects = [each for each in self.model.rejects if each[1] != number]

    def change_the_limit(self):
        self.model.strict = not self.model.strict
        (self.workspace.root / "goodtake.toml").write_text(LIMITS[self.model.strict])

    def make_a_backup(self):
        self.backup_folder = self.next_backup_folder
        assert not back_up(self.workspace, self.backup_folder).problems
        self.backup = copy.deepcopy(self.model)

    def restore_the_backup(self):
        self.workspace.close()
        root = next(self.paths)
        assert not restore(self.backup_folder, root).problems
        self.next_backup_folder = next(self.paths)  # A backup belongs to one workspace.
        self.workspace, self.model = Workspace(root), copy.deepcopy(self.backup)
        self.seen["restore"] += 1

    def export(self, campaigns=None):
        customer = self.random.choice(["acme", "acme", "other"])
        model, given = self.model, self.model.given[customer]
        order = DeliveryOrder(
            campaigns=campaigns or self.random.sample(CAMPAIGNS, self.random.choice([1, 1, 2, 3])),
            customer=customer,
            top_up=bool(given) and self.random.random() < 0.5,
            validation_share=self.random.choice([0, 0.3, 0.5]),
            fps=self.random.choice([None, 15]),
        )
        review_all(self.workspace, None)
        try:
            manifest = manifest_in(path := deliver(self.workspace, order, next(self.paths)).path)
        except RefusedError as error:
            assert FAIR_REFUSALS.search(str(error)), error
            self.seen["refusal"] += 1
            return
        numbers = {split: numbers_in(path / record["path"]) for split, record in manifest["splits"].items()}
        shipped = [(numbers[each["split"]][each["index"]], each) for each in manifest["episodes"]]
        if any(each["campaign"] == "holds-out" for _, each in shipped):
            model.can_is_held_out_for.add(customer)
        held_out = model.never_trained_on | ({16} if customer in model.can_is_held_out_for else set())
        assert len({number for number, _ in shipped}) == len(shipped), "an episode ships twice"
        for number, record in shipped:
            assert number not in model.refused(), "a purged or rejected episode ships"
            assert not (model.strict and number % 2 and record["source"] in SOURCE_NAMES), (
                "a limit is ignored"
            )
            assert number not in held_out or record["split"] == "held-out", "a held-out episode is trained on"
            assert not (order.top_up and number in given), "a top-up repeats an episode"
            assert given.setdefault(number, record["split"]) == record["split"], (
                "an episode changes its split"
            )
            model.given_ids[customer][record["id"]] = number, record["source"]
        self.require_told(customer, manifest["withdrawn"], gates_too=False)
        model.train_folders.append(path)
        model.held_out_folders += [path / "held-out"] * ("held-out" in numbers)
        self.seen.update({"export": 1, "top-up": order.top_up, "strict export": model.strict})

    def tell_the_customers(self):
        for customer in (name for name, given in self.model.given.items() if given):
            notice = write_notice(self.workspace, customer, next(self.paths))
            self.require_told(customer, notice.withdrawn, gates_too=True)
            self.seen["withdrawal told"] += bool(notice.withdrawn)

    def require_told(self, customer, withdrawn, gates_too):
        for key, (number, source) in self.model.given_ids[customer].items():
            fails_the_limit = gates_too and self.model.strict and number % 2 and source in SOURCE_NAMES
            if number in self.model.refused() or fails_the_limit:
                assert key in withdrawn, "a withdrawal is not told"
            elif not number % 2:
                assert key not in withdrawn, "a sound episode is withdrawn"

    def nothing_purged_is_on_disk(self):
        folders = map(self.workspace.local_folder, self.workspace.local_episode_ids())
        assert not {number_of(open_episode(folder)) for folder in folders} & self.model.purged


SOURCE_NAMES = [f"source-{at}" for at in range(len(SOURCES))]


def numbers_in(folder):
    dataset = open_dataset(folder)
    return [number_of(dataset.episode(index)) for index in dataset.indices]


def test_no_sequence_of_work_delivers_what_it_should_not(tmp_path_factory, monkeypatch):
    sources = [
        write_dataset(
            tmp_path_factory.mktemp("sources") / name,
            [numbered(number, at) for at, number in enumerate(numbers)],
        )
        for name, numbers in zip(SOURCE_NAMES, SOURCES, strict=True)
    ]
    seen, drawn = Counter(), random.Random(0)
    # Which episodes a lead reviews follows from their ids and from each lot's seed.
    monkeypatch.setattr("uuid.uuid4", lambda: UUID(int=drawn.getrandbits(128), version=4))
    monkeypatch.setattr("goodtake.review.lots._new_seed", lambda: "0" * 32)
    for seed in range(SEEDS):
        print(f"Seed {seed}:")
        lab = Lab(tmp_path_factory.mktemp("lab"), sources, seen, seed)
        try:
            lab.record_and_import()
            for _ in range(STEPS):
                lab.step()
        finally:
            lab.workspace.close()
    print(seen)
    assert len(seen) == 8 and all(seen.values()), f"The random walks missed a case: {seen}"
