import numpy as np
import pytest

from goodtake.evaluate.policy_server.errors import BadActionsError
from goodtake.evaluate.policy_server.trajectory import BlendedTrajectory
from goodtake.robots.openarm import OPENARM_V2


@pytest.mark.parametrize(("row", "is_played"), [(30, True), (48, False)])
def test_a_jump_in_the_old_chunk_counts_only_if_the_blend_would_play_it(row, is_played):
    trajectory, chunk_rad = BlendedTrajectory(OPENARM_V2, 1 / 30, np.zeros(16), 0), np.zeros((50, 16))
    chunk_rad[row:, 2] = 1.0
    trajectory.add(chunk_rad, 0, 0)
    trajectory.add(np.zeros((50, 16)), 0.7, 0.9)
    assert not trajectory.target_rad(0.95).any()
    if is_played:
        with pytest.raises(BadActionsError, match="left_joint_3 jumped by 1 rad"):
            trajectory.target_rad(1.0)
    else:
        assert not trajectory.target_rad(1.7).any()
