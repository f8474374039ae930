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
    takes, each, joints = poses.shape
    references = np.unique(np.linspace(0, takes - 1, _MOST_REFERENCES).astype(int))
    places = (references[:, None] * each + np.arange(each)).ravel()
    poses = (poses - np.median(poses, axis=(0, 1))).reshape(-1, joints)
    # One product gives the squared distances, less a term that is the same along each row.
    known = np.vstack([-2 * poses[places].T, np.sum(poses[places] ** 2, axis=1)])
    asked = np.column_stack([poses, np.ones(len(poses))]).reshape(takes, each, -1)
    found = np.empty((takes, each, count), np.int64)
    columns = dict(zip(references.tolist(), range(0, len(places), each), strict=True))
    for take in range(takes):
        apart = asked[take] @ known
        if (own := columns.get(take)) is not None:
            apart[:, own : own + each] = np.inf
        for rank in range(count):
            found[take, :, rank] = places[nearest := apart.argmin(axis=1)]
            apart[np.arange(each), nearest] = np.inf
    origins = poses.reshape(takes, each, joints)
    distances = [np.linalg.norm(poses[found[..., rank]] - origins, axis=2) for rank in range(count)]
    return np.stack(distances, axis=2), found
