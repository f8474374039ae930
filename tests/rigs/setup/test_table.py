"""The table is calibrated with a fixed camera."""

import numpy as np
import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.rigs.setup.table import calibrate_table


@pytest.mark.parametrize(("camera", "is_fixed"), [("left_arm", False), ("wrist", False), ("handover", True)])
def test_only_a_fixed_camera_is_searched_for_the_mat(tmp_path, camera, is_fixed):
    with pytest.raises(GoodtakeError, match=camera if is_fixed else "No fixed camera"):
        calibrate_table({camera: np.zeros((48, 64, 3), np.uint8)}, tmp_path)
