import numpy as np
from scipy.optimize import lsq_linear

from goodtake.robots.link_segments import closest_points


def test_the_distance_between_segments_is_scipys_bounded_least_squares():
    first, second = np.random.default_rng(0).normal(size=(2, 2, 12, 3))
    second[:, 0] = first[:, 0] + 0.1  # Parallel.
    found = np.linalg.norm(np.subtract(*closest_points(first, second)), axis=-1)
    for own, other in np.ndindex(found.shape):
        (a, b), (c, d) = first[:, own], second[:, other]
        fit = lsq_linear(np.column_stack([b - a, c - d]), c - a, bounds=(0, 1), method="bvls")
        assert abs(found[own, other] - np.linalg.norm(fit.fun)) < 1e-8
