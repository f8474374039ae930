"""A workspace that began on SQLite moves to PostgreSQL and S3, and everything goes on working."""

import shutil
import sqlite3
from contextlib import closing

import psycopg
import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.catalog.tables import metadata
from goodtake.catalog.trials import Trial, insert_evaluation
from goodtake.catalog.workspace import Workspace
from goodtake.datasets.formats.registry import open_dataset
from goodtake.qa.findings import Finding, Verdict
from goodtake.review import reviewing
from testbed.deliveries import small_delivery
from testbed.episodes import frame_number, make_dataset, numbers_in
from testbed.floor import configure
from testbed.reviewing import ACCEPT, judge, judged_takes, review_all


@pytest.fixture
def lab(tmp_path, monkeypatch):
    small_delivery(tmp_path)
    monkeypatch.setenv("GOODTAKE_WORKSPACE", str(tmp_path / "workspace"))
    return tmp_path / "workspace"


def every_row(workspace):
    with workspace.reading() as tx:
        return {
            name: sorted(map(repr, tx.execute(table.select()))) for name, table in metadata.tables.items()
        }


def test_every_row_moves_and_the_old_file_takes_no_more(lab, postgres, goodtake):
    with Workspace(lab) as old:
        with old.writing() as tx:
            trials = [Trial(1, success=True, cell={"object": "würfel"}), Trial(2)]
            insert_evaluation(tx, "first", trials, campaign_id=1, simulated=False, policies={"act": ""})
        flagged = judged_takes(old, 2, gate1="flag")
        reviewing.submit(old, flagged[0], "lead-1", ACCEPT)
        reviewing.undo(old, "lead-1")
        reviewing.claim(old, "cubes", "lead-2", 1)
        before = every_row(old)
        assert all(before[name] for name in ("reviews", "lots", "deliveries", "trials", "claims", "verdicts"))
        url = postgres.new_database()
        assert goodtake("move", url, "--json").json == {"episodes": 5}
        with pytest.raises(GoodtakeError, match="moved to PostgreSQL"):
            judged_takes(old, 1)
    with Workspace(lab) as new:
        assert new.catalog.url == url and every_row(new) == before
        endless = Finding("planted", Verdict.PASS, "It never settles.", value=float("inf"))
        judge(new, judged_takes(new, 1), findings=[endless])
        assert set(flagged) <= set(review_all(new, reviewer="lead-2"))
    with psycopg.connect(url) as database, closing(sqlite3.connect(lab / "catalog.sqlite")) as file:
        counts = [each.execute("SELECT count(*) FROM episodes").fetchone() for each in (database, file)]
    assert counts == [(6,), (5,)]
    goodtake("init", other := lab.parent / "other")
    assert "already holds a catalogue" in goodtake("move", url, "--workspace", other).err


def test_the_whole_path_on_postgresql_and_s3(lab, tmp_path, postgres, s3, goodtake):
    def done(*arguments):
        outcome = goodtake(*arguments, "--json")
        assert outcome.status == 0, outcome
        return outcome.json

    done("move", postgres.new_database())
    configure(lab, store=(store := s3.new_store()))
    done("import", make_dataset(tmp_path / "source", rows=90), "--campaign", "theirs")
    (office := tmp_path / "office").mkdir()
    shutil.copy(lab / "goodtake.toml", office)
    there = "--workspace", office

    early = done("qa", "run", "theirs", *there)
    assert early["passed"] + early["flagged"] + early["rejected"] == 0, "not here yet is not damaged"
    with s3.down():
        assert goodtake("sync", "--free").status == 2 and len(list(lab.glob("episodes/*"))) == 6
    assert done("sync", "--free")["freed"] == 6
    judged = done("qa", "run", "theirs", *there)
    assert judged["passed"] + judged["flagged"] + judged["rejected"] == 3
    assert not list(office.glob("episodes/*")), "judging keeps no copies"
    with Workspace(office) as workspace, workspace.reading() as tx:
        ids = tx.exec_driver_sql("SELECT id FROM episodes WHERE campaign_id = 2").scalars().all()
    for key in ids:
        done("review", "submit", key, "--reviewer", "lead-1", "--accept", *there)
    assert done("review", "list", "theirs", *there)["queue"] == []
    assert done("export", "theirs", tmp_path / "out", *there)["episodes"] == 3
    status = done("campaign", "status", "theirs", *there)
    assert status["accepted"] == 3
    delivered = open_dataset(tmp_path / "out")
    firsts = {numbers_in(delivered.episode(index).cameras["head"])[0] for index in delivered.indices}
    assert firsts == {frame_number(index, 0) for index in range(3)}
    for listing in (("operator", "list"), ("campaign", "list"), ("campaign", "cells", "cubes")):
        done(*listing, *there)

    assert done("doctor")["episodes"] == 6
    assert done("backup", tmp_path / "safe")["episodes"] == 6
    s3.client().pipe(f"{store['url']}/{ids[0]}/rows.npz", b"something else")
    assert [each["id"] for each in goodtake("doctor", "--json").json["damaged"]] == [ids[0]]
    assert len(done("doctor", *there)["repaired"]) == 1

    anew = "--workspace", tmp_path / "restored"
    with postgres.down():
        done("restore", tmp_path / "safe", *anew)
        assert done("doctor", *anew) == {
            "episodes": 6,
            "elsewhere": 0,
            "repaired": [],
            "damaged": [],
            "notes": [],
        }
        assert done("campaign", "status", "theirs", *anew) == status
