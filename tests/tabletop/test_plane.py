"""The printed mat, cut, joined and filmed, against where the simulator's lens really puts the table."""

import numpy as np
import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.sim.cameras import head_lens
from goodtake.sim.settings import TABLE_Z_M
from goodtake.tabletop.plane import fit_plane
from testbed.printed_mat import filmed_mat, printed_sheets
from testbed.start_pictures import GRID, OBLIQUE, SIZE, USUAL


@pytest.fixture(scope="module")
def sheets(tmp_path_factory):
    return printed_sheets(tmp_path_factory.mktemp("mat") / "mat.pdf")


@pytest.mark.parametrize("settings", [USUAL, OBLIQUE], ids=["above", "oblique"])
def test_the_printed_mat_gives_the_table_to_two_millimetres(sheets, settings):
    plane, lens = fit_plane("head", filmed_mat(sheets, settings)), head_lens(settings, *SIZE)
    marks_m = np.array(list(GRID.marks_m.values()))
    seen = (np.column_stack([marks_m, [TABLE_Z_M] * 4]) - lens.pose.position_m) @ lens.projection.T
    assert plane.to_table(seen[:, :2] / seen[:, 2:]) == pytest.approx(marks_m, abs=0.002)
    assert plane.eye_m == pytest.approx(lens.pose.position_m - (0, 0, TABLE_Z_M), abs=0.06)


def test_a_mat_that_is_badly_joined_or_hidden_is_refused_with_what_to_try(sheets):
    slipped = [[np.roll(sheets[0][0], 90, axis=0), *sheets[0][1:]], sheets[1]]
    with pytest.raises(GoodtakeError, match="joined edge to edge"):
        fit_plane("head", filmed_mat(slipped))
    picture = filmed_mat(sheets)
    picture[:, 50:] = 128
    with pytest.raises(GoodtakeError, match=r"head sees \d of the mat's markers, and needs 6"):
        fit_plane("head", picture)
