"""Searches give what a plain loop over the episodes gives, and keep the spot check blind."""

import random
import tarfile
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest

from goodtake.admin.moving import move_catalogue
from goodtake.admin.purging import purge
from goodtake.base.errors import GoodtakeError
from goodtake.campaigns.registration import register
from goodtake.campaigns.verdict_log import latest_results
from goodtake.catalog import episode_search
from goodtake.catalog.episodes import list_episodes
from goodtake.catalog.reviews import standing_reviews
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import Ending, EpisodeKind
from goodtake.episodes.labels import EpisodeLabels, LabelledSpan
from goodtake.qa.findings import Finding, Verdict
from goodtake.review import browsing, library, reviewing
from goodtake.review.labelling import label_episodes, undo_labels
from goodtake.review.search import query_from_words
from testbed.catalogue import GRID, add_campaign, add_take, manifest_of, staffed_workspace
from testbed.deliveries import small_delivery
from testbed.reviewing import ACCEPT, close_lot, judge, judged_takes, review_all, skip_gate_2, waiting
from testbed.servers import postgres  # noqa: F401
from tests.support.stored import FIXTURES

FIRST_DAY = date(2026, 3, 1)
TASKS = ("Put the cube in the tray", "Stack 100% of the CUBES", "把杯子放进碗里", "Lift the ball_2")
CHOICES = {
    "campaign": ("cubes", "balls"),
    "status": ("accepted", "rejected"),
    "operator": ("junior-1", "senior-1"),
    "rig": ("bench", "table"),
    "cell": ({"object": "cube"}, {"object": "ball", "background": "oak"}),
    "finding": ("idle_ends", "planted"),
    "min_score": (0.3, 0.75),
    "max_score": (0.5, 0.75),
    "since": (FIRST_DAY + timedelta(3),),
    "until": (FIRST_DAY + timedelta(6),),
    "text": ("cube", "THE tray", "%", "_", "杯子", "nothing"),
}
MEETS = {
    "cell": lambda take, cell: cell.items() <= take["cell"].items(),
    "finding": lambda take, check: check in take["findings"],
    "min_score": lambda take, score: take["score"] >= score,
    "max_score": lambda take, score: take["score"] <= score,
    "since": lambda take, day: take["day"] >= day,
    "until": lambda take, day: take["day"] <= day,
    "text": lambda take, text: all(word in take["text"].lower() for word in text.lower().split()),
}
ORDERS = {
    "oldest": lambda take: take["at"],
    "newest": lambda take: -take["at"],
    "lowest-score": lambda take: (take["score"], take["at"]),
    "highest-score": lambda take: (-take["score"], -take["at"]),
    "longest": lambda take: (-take["rows"], -take["at"]),
    "shortest": lambda take: (take["rows"], take["at"]),
    "most-findings": lambda take: (-len(take["findings"]), -take["at"]),
    "status": lambda take: (take["status"], take["at"]),
    "operator": lambda take: (take["operator"], take["at"]),
    "rig": lambda take: (take["rig"], take["at"]),
}


@pytest.fixture
def workspace(tmp_path):
    with staffed_workspace(tmp_path / "workspace") as workspace:
        add_campaign(workspace)
        yield workspace


def search(workspace, skip=0, limit=None, **filters):
    with workspace.reading() as tx:
        return library.search(tx, query_from_words(**filters), skip, limit)


def ids(workspace, **filters):
    return [each.id for each in search(workspace, **{"sort": "oldest"} | filters).episodes]


def random_take(workspace, draw, at):
    take = {name: draw.choice(CHOICES[name]) for name in ("campaign", "operator", "rig")}
    take |= {"at": at, "cell": {axis: draw.choice(values) for axis, values in GRID.items()}}
    take |= {
        "day": FIRST_DAY + timedelta(at // 6),
        "rows": draw.randrange(90, 99),
        "text": draw.choice(TASKS),
    }
    started_at = datetime(*take["day"].timetuple()[:3], draw.choice((0, 23)), 59).astimezone(UTC)
    manifest = manifest_of(
        take["campaign"], take["operator"], take["cell"], rig=take["rig"], rows=take["rows"]
    )
    origin = manifest.provenance.model_copy(update={"task": take["text"]})
    with workspace.writing() as tx:
        take["id"] = register(
            tx, manifest.model_copy(update={"provenance": origin, "started_at": started_at})
        ).id
    remarks = [Finding("idle_ends", Verdict.PASS, "Idle.")] * draw.randrange(2)
    gate1, take["score"] = draw.choice(("pass", "pass", "reject")), draw.choice((0.25, 0.5, 0.75, 1))
    judge(workspace, [take["id"]], gate1, score=take["score"], findings=remarks)
    take["findings"] = [each.check for each in remarks] + ["planted"] * (gate1 == "reject")
    return take | {"status": "rejected" if gate1 == "reject" else "accepted"}


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_every_search_gives_what_a_loop_over_the_episodes_gives(workspace, database, request, monkeypatch):
    draw = random.Random(0)
    add_campaign(workspace, "balls")
    takes = [random_take(workspace, draw, at) for at in range(60)]
    for campaign in CHOICES["campaign"]:
        close_lot(workspace, campaign)
        review_all(workspace, campaign)
    if database == "postgresql":
        move_catalogue(workspace, request.getfixturevalue("postgres").new_database())
    found_some = 0
    with Workspace(workspace.root) as workspace:
        for _ in range(150):
            # Both ways of searching: from a rare condition's episodes, and through all in order.
            monkeypatch.setattr(episode_search, "_RARE", draw.choice((2, 20, 1000)))
            filters = {
                name: draw.choice(CHOICES[name]) for name in draw.sample(list(CHOICES), draw.randrange(4))
            }
            order, skip = draw.choice(list(ORDERS)), draw.choice((0, 5))
            expected = [
                take["id"]
                for take in sorted(takes, key=ORDERS[order])
                if all(
                    MEETS[name](take, value) if name in MEETS else take[name] == value
                    for name, value in filters.items()
                )
            ]
            found = search(workspace, skip, 5, sort=order, **filters)
            assert [each.id for each in found.episodes] == expected[skip : skip + 5], (order, filters)
            assert found.has_more == (len(expected) > skip + 5) and found.total in (None, len(expected))
            found_some += bool(found.episodes)
        for order in ("cell", "instruction", "last-delivered"):
            assert sorted(ids(workspace, sort=order)) == sorted(take["id"] for take in takes)
        assert ids(workspace, status="pending") == ids(workspace, status="purged") == []
    assert found_some > 75


def test_a_drawn_episode_gives_nothing_away_whether_the_gates_passed_or_rejected_it(workspace):
    passed, rejected = judged_takes(workspace, 10), judged_takes(workspace, 1, gate1="reject")
    close_lot(workspace)
    drawn = set(waiting(workspace))
    assert drawn & set(passed) and drawn >= set(rejected)
    shown = [each for each in search(workspace, status="pending").episodes if each.id in drawn]
    assert (
        len({repr(replace(each, id="", started_at=None)) for each in shown}) == 1 < len(shown) == len(drawn)
    )
    assert (shown[0].status, shown[0].operator, shown[0].score, shown[0].findings) == (
        "pending",
        None,
        None,
        (),
    )
    for revealing in (
        {"operator": "junior-1"},
        {"rig": "bench"},
        {"finding": "planted"},
        {"min_score": 0},
        {"status": "rejected"},
        *({"sort": order} for order in ("lowest-score", "most-findings", "status", "operator", "rig")),
    ):
        assert not drawn & set(ids(workspace, **revealing)), revealing
        assert search(workspace, **revealing).left_out == len(drawn)
    with workspace.reading() as tx:
        details = library.details_of(tx, rejected[0])
    assert not any(word in repr(details) for word in ("junior-1", "bench", "planted", "reject"))
    with pytest.raises(GoodtakeError, match="waits for a blind review"):
        browsing.reveal(workspace, rejected[0], "lead-1")
    review_all(workspace)
    assert ids(workspace, operator="junior-1", finding="planted", status="rejected") == rejected


def test_a_lead_who_has_looked_before_the_draw_does_not_review_blind(workspace):
    looked_at, only_watched = judged_takes(workspace, 1)[0], judged_takes(workspace, 1, "senior-1")[0]
    for key in (looked_at, only_watched):
        assert browsing.open_for_lead(workspace, key, "lead-1").details.summary.operator is None
    browsing.reveal(workspace, looked_at, "lead-1")
    assert browsing.open_for_lead(workspace, looked_at, "lead-1").details.summary.operator == "junior-1"
    assert browsing.open_for_lead(workspace, looked_at, "lead-2").is_withheld
    close_lot(workspace)
    for key in waiting(workspace):
        reviewing.submit(workspace, key, "lead-1", ACCEPT)
    with workspace.reading() as tx:
        assert {each.episode_id: each.blind for each in standing_reviews(tx)} == {
            looked_at: False,
            only_watched: True,
        }


def test_the_index_follows_new_verdicts_labels_and_undos(workspace):
    [key] = judged_takes(workspace, 1, gate1="flag")
    assert ids(workspace, finding="planted") == ids(workspace, min_score=0.5) == [key]
    judge(workspace, [key])
    skip_gate_2(workspace, key)
    assert ids(workspace, min_score=0) == [] and search(workspace).episodes[0].score is None
    with pytest.raises(GoodtakeError, match="no check named 'planted'"):
        ids(workspace, finding="planted")
    change = EpisodeLabels("Pour the tea", ("Serve it",), mistakes=(LabelledSpan(0, 1, "Spills"),))
    label_episodes(workspace, [key], "lead-1", change)
    assert (ids(workspace, text="tea serve spill"), ids(workspace, text="tray")) == ([key], [])
    undo_labels(workspace, "lead-1")
    assert (ids(workspace, text="tea"), ids(workspace, text="tray"), ids(workspace, text=key[:8])) == (
        [],
        [key],
        [key],
    )


def test_episodes_that_are_never_trained_on_are_found_under_their_own_word(workspace):
    with workspace.writing() as tx:
        keys = {
            "practice": add_take(tx, kind=EpisodeKind.PRACTICE, ending=Ending.FAILED).id,
            "failed": add_take(tx, ending=Ending.FAILED).id,
            "discarded": add_take(tx, ending=Ending.DISCARDED).id,
            "purged": add_take(tx, ending=Ending.DISCARDED).id,
        }
    purge(workspace, keys["purged"], "lead-1", "A bystander")
    assert {each.status: each.id for each in search(workspace).episodes} == keys
    assert all(ids(workspace, status=word) == [key] for word, key in keys.items())


def test_episodes_are_found_by_their_delivery(tmp_path):
    small_delivery(tmp_path)
    with Workspace(tmp_path / "workspace") as workspace:
        delivered, later = ids(workspace), judged_takes(workspace, 1)
        for name in ("any", "cubes", "Cubes:1"):
            assert ids(workspace, delivery=name) == delivered
        assert ids(workspace, delivery="none") == later == ids(workspace, sort="last-delivered")[-1:]


@pytest.mark.parametrize(
    ("filters", "words"),
    [
        ({"operator": "junior-2"}, "Did you mean 'junior-1'"),
        ({"finding": "idel"}, "Did you mean 'idle'"),
        ({"cell": ["object=cub"]}, "Did you mean 'object=cube'"),
        ({"cell": ["cube"]}, "AXIS=VALUE"),
        ({"status": "good"}, "There are: pending, accepted"),
        ({"delivery": "acme"}, "There is none yet"),
        ({"min_score": "nan"}, "cannot use min_score"),
        ({"since": "31/12/2026"}, "cannot use since"),
        ({"until": "9999-12-31"}, "not a date on which"),
        ({"text": "a " * 21}, "at most 20 words"),
    ],
)
def test_a_mistyped_search_is_refused_and_does_not_look_empty(workspace, filters, words):
    with pytest.raises(GoodtakeError, match=words):
        search(workspace, **filters)


@pytest.mark.parametrize("stored", ["format-1", "format-4"])
def test_an_older_workspace_is_indexed_as_it_migrates(stored, tmp_path):
    with tarfile.open(FIXTURES / f"{stored}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with Workspace(tmp_path / "workspace") as workspace:
        with workspace.reading() as tx:
            rows = list_episodes(tx)
            results = latest_results(tx, [row.id for row in rows])
        checks = {row.id: {each.check for gate in results[row.id] for each in gate.findings} for row in rows}
        assert ids(workspace) == list(checks) and any(checks.values())
        for check in set().union(*checks.values()):
            assert ids(workspace, finding=check) == [key for key in checks if check in checks[key]]
        assert ids(workspace, text="CUBE bowl") == [row.id for row in rows if row.campaign == "imported"]
        assert ids(workspace, min_score=0) == [
            each.id for each in search(workspace, sort="oldest").episodes if each.score is not None
        ]
