"""Leases, and a rig that carries on while the catalogue is down."""

import time

import psycopg
import pytest

from goodtake.base.errors import UnreachableError
from goodtake.catalog.campaigns import list_cells
from goodtake.catalog.episodes import list_episodes
from goodtake.catalog.operators import Tier
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import Ending
from goodtake.operators.roster import add_operator
from goodtake.shifts.assignment import assign
from goodtake.shifts.cell_leases import CellTakenError
from goodtake.shifts.sealed_takes import change_ending
from goodtake.shifts.unattended import scripted_takes
from testbed.floor import configure, plan_floor, shift_at
from testbed.servers import wait_until


@pytest.fixture
def rigs(tmp_path, postgres):
    """Two rigs, and a campaign of two cells that need one take each."""
    catalog = {"url": postgres.new_database(), "retry_s": 0}
    roots = [configure(tmp_path / name, catalog=catalog) for name in ("left", "right")]
    plan_floor(roots[0], operators=2, target=2, colours=["red"])
    with Workspace(roots[0]) as left, Workspace(roots[1]) as right:
        yield left, right


def entered(workspace):
    with workspace.reading() as tx:
        return {row.id: (row.ending, row.offline) for row in list_episodes(tx)}


def record(shift):
    return next(scripted_takes(shift, 1))


def let_leases_lapse(workspace):
    with psycopg.connect(workspace.catalog.url) as database:
        database.execute("UPDATE leases SET expires_at = expires_at - interval '1 hour'")


def test_a_rig_records_and_discards_alone_and_catches_up(rigs, postgres):
    rig, office = rigs
    with shift_at(rig, "lead-0") as shift:
        with office.writing() as tx:
            add_operator(tx, "newcomer", Tier.LEAD)
        before = record(shift).take
        with postgres.down():
            shift.assignment = assign(rig, "bowl", "newcomer")
            alone = record(shift)
            assert alone.verdict is not None
            change_ending(rig, before.id, Ending.DISCARDED)
        assert entered(office) == {before.id: (Ending.COMPLETE, False)}
        assert shift.next_scene() is not None
        assert entered(office) == {
            before.id: (Ending.DISCARDED, False),
            alone.take.id: (Ending.COMPLETE, True),
        }
        with postgres.down():
            assert shift.next_scene() is not None
        assert shift.next_scene() is not None, "a lease in the standby does not hinder catching up"


def test_a_rig_that_never_reached_the_catalogue_says_so(rigs, postgres, goodtake, tmp_path):
    root = configure(rigs[1].root, store={"url": str(tmp_path)})
    with postgres.down():
        refused = goodtake("sync", "--workspace", root)
        with pytest.raises(UnreachableError):
            assign(rigs[1], "bowl", "lead-1")
    assert refused.status == 2 and "does not answer" in refused.err and postgres.secret not in refused.err


def test_a_lease_keeps_a_place_until_it_lapses(rigs):
    with shift_at(rigs[0], "lead-0") as left, shift_at(rigs[1], "lead-1") as right:
        wanted = left.next_scene().number
        assert right.next_scene().number != wanted
        assert right.next_scene(skip=True) is None
        let_leases_lapse(rigs[0])
        assert right.next_scene().number == wanted
        left.engage()
        with pytest.raises(CellTakenError):
            left.start()


def test_a_take_that_outlasts_its_lease_is_marked(rigs):
    with shift_at(rigs[0], "lead-0") as shift:
        shift.next_scene()
        shift.engage()
        shift.start()
        shift.advance(1)
        let_leases_lapse(rigs[0])
        assert shift.stop().take.offline


def test_a_lease_lapses_by_itself(rigs):
    def leased():
        with rigs[1].reading() as tx:
            return sum(cell.leased for cell in list_cells(tx, 1))

    root = configure(rigs[0].root, catalog={"url": rigs[0].catalog.url, "lease_s": 1})
    with Workspace(root) as hasty, shift_at(hasty, "lead-0") as shift:
        began_s = time.monotonic()
        shift.next_scene()
        wait_until(lambda: not leased(), "the lease lapsed")
        assert time.monotonic() - began_s >= 1
