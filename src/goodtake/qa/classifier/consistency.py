"""Whether a take goes where its task's others go, and moves as they do from the poses that they share."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from goodtake.qa.classifier.features import WAYPOINTS, Features, unpack
from goodtake.robots.kinematics import Floats

_MOST_REFERENCES = 100
"""Takes that all the others are compared with, which keeps the time linear."""
_NEIGHBOURS = 3
_SWEEP_M = 0.5


def consistency(
    features: Sequence[Features], scales: Floats, spans_s: list[dict[str, list[float]]]
) -> dict[str, Floats]:
    """A value for each take, by measure. Adds to `spans_s` where each was seen."""
    paths = np.stack([unpack(one["waypoints"]).reshape(WAYPOINTS, -1) for one in features]) / scales
    steps = np.diff(paths, axis=1)
    steps /= np.linalg.norm(steps, axis=2, keepdims=True) + 1e-12
    distances, nearest = _nearest_in_others(paths[:, :-1], _NEIGHBOURS)
    every_step = steps.reshape(-1, steps.shape[2])
    agreement = np.max(
        [np.sum(every_step[nearest[..., n]] * steps, axis=2) for n in range(_NEIGHBOURS)], axis=0
    )
    apart = distances.mean(axis=2)

    for spans, one, oddest, farthest in zip(
        spans_s, features, agreement.argmin(1), apart.argmax(1), strict=True
    ):
        times_s = unpack(one["waypoints_s"]).tolist()
        spans["odd_moves"] = times_s[oddest : oddest + 2]
        spans["off_path"] = [times_s[max(0, farthest - 1)], times_s[farthest + 1]]
        if one["release"]:
            spans["odd_release"] = [max(0.0, one["release"][0] - 0.3), one["release"][0] + 0.3]

    releasing = [number for number, one in enumerate(features) if one["release"]]
    odd_release = np.zeros(len(features))
    if len(releasing) > _NEIGHBOURS:
        places = np.array([[features[number]["release"][1:]] for number in releasing]) / _SWEEP_M
        odd_release[releasing] = _apart(places)
    return {
        "odd_ending": _apart(paths[:, -1:]),
        "odd_release": odd_release,
        "off_path": apart.max(axis=1),
        "odd_moves": 1 - agreement.mean(axis=1),
    }


def _apart(poses: Floats) -> Floats:
    """From the nearest seventh of the others, so that takes which fail alike do not vouch for each other."""
    count = max(_NEIGHBOURS, min(len(poses), _MOST_REFERENCES) // 7)
    return _nearest_in_others(poses, count)[0][:, 0, -1]


def _nearest_in_others(poses: Floats, count: int) -> tuple[Floats, NDArray[np.int64]]:
    """For poses [takes, each, joints]: the distances to the nearest poses of other takes, and their places
    among all the poses, [takes, each, count]."""
    from sklearn.neighbors import NearestNeighbors

    takes, each, joints = poses.shape
    references = np.unique(np.linspace(0, takes - 1, _MOST_REFERENCES).astype(int))
    known = poses[references].reshape(-1, joints)
    index = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(known)
    distances, found = (
        each_pose.reshape(takes, each, -1) for each_pose in index.kneighbors(poses.reshape(-1, joints))
    )

    # A reference take would find itself, so it looks further and passes over its own poses.
    wide_distances, wide_found = index.kneighbors(known, count + each)
    own = wide_found // each == np.arange(len(known))[:, None] // each
    others = np.argsort(own, axis=1, kind="stable")[:, :count]
    distances[references] = np.take_along_axis(wide_distances, others, 1).reshape(-1, each, count)
    found[references] = np.take_along_axis(wide_found, others, 1).reshape(-1, each, count)
    return distances, references[found // each] * each + found % each
