import numpy as np
import pypdfium2
import pytest
from scipy import ndimage

from goodtake.base.errors import GoodtakeError
from goodtake.campaigns.campaign import Campaign
from goodtake.campaigns.placement_mat import write_mat
from testbed.catalogue import campaign_spec

PIXELS_A_CM = 40


def campaign(**positions):
    return Campaign(1, "mat", campaign_spec(grid={"position": list(positions)}, positions_cm=positions))


def test_the_marks_are_printed_at_true_scale(tmp_path):
    assert write_mat(campaign(near=[25, 6], far=[32, -6]), tmp_path / "mat.pdf", markers=False) == 1
    page = pypdfium2.PdfDocument(tmp_path / "mat.pdf")[0]
    ink = page.render(scale=PIXELS_A_CM * 2.54 / 72, grayscale=True).to_numpy().squeeze() < 140
    spans = ndimage.find_objects(ndimage.label(ink, np.ones((3, 3)))[0])
    boxes_cm = np.array([[(axis.start, axis.stop) for axis in span] for span in spans]) / PIXELS_A_CM
    rings = boxes_cm[np.isclose(np.ptp(boxes_cm, axis=2), 4, atol=0.1).all(axis=1)].mean(axis=2)
    # The far mark is 7 cm up the page and, at a lower y, 12 cm to the right.
    assert rings[0] - rings[1] == pytest.approx([-7, 12], abs=0.05)


def test_a_wide_table_takes_several_sheets_and_an_absurd_one_is_refused(tmp_path):
    assert write_mat(campaign(a=[30, 30], b=[30, -30]), tmp_path / "mat.pdf", markers=False) == 3
    assert len(pypdfium2.PdfDocument(tmp_path / "mat.pdf")) == 3
    with pytest.raises(GoodtakeError, match="in centimetres"):
        write_mat(campaign(a=[300, 300], b=[0, -300]), tmp_path / "other.pdf")
