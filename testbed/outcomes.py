"""Takes of known outcome that are cheap to make: simulated with pictures of their ends only, or drawn."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.episodes.episode import STATE, Column
from goodtake.sim.cameras import NAMES, SimCamera
from goodtake.sim.renderer import Renderer, SceneSnapshot
from goodtake.sim.rig import SimRig
from testbed.checking import demonstration
from testbed.sim_takes import random_cell, record_take, sim_campaign, wait_until

_BOWL_PX = (120, 75)


@dataclass(frozen=True, eq=False)
class Stills:
    """A video that shows one picture in its first half, and another in its second."""

    start: np.ndarray
    end: np.ndarray
    rows: int
    is_depth = False

    @property
    def width(self):
        return self.start.shape[1]

    @property
    def height(self):
        return self.start.shape[0]

    def images(self, start=0, stop=None):
        return (self.start if 2 * row < self.rows else self.end for row in range(self.rows)[start:stop])


def with_rows(episode, rows, cameras):
    """The episode made of these rows of itself, with other videos."""
    columns = {key: Column(each.values[rows], each.names) for key, each in episode.columns.items()}
    time_s = np.arange(len(rows)) / episode.fps
    return replace(episode, time_s=time_s, columns=columns, cameras=cameras, capture=None, subtasks=())


def padded(episode, rows):
    """The episode of stills, waiting at its end until it has this many rows."""
    cameras = {name: replace(video, rows=rows) for name, video in episode.cameras.items()}
    return with_rows(episode, np.arange(rows).clip(max=episode.rows - 1), cameras)


def _photographs(rig, cameras):
    """What the simulated cameras see now, with their grain, and as lossy as a video's frame."""
    world = rig.arms().world
    snapshot, pictures = SceneSnapshot(Renderer(world), world), {}
    for camera in cameras:
        camera.expose(snapshot, world, rig.now_mono_ns() // 10**7, rig.now_mono_ns() - 10**9)
        _, lossy = cv2.imencode(".jpg", camera.read(0).rgb, [cv2.IMWRITE_JPEG_QUALITY, 85])
        pictures[camera.info.name] = cv2.imdecode(lossy, cv2.IMREAD_COLOR)
    return pictures


def photographed_takes(root, task, plans, *, seed=0, grid=None):
    """An episode and its truth for each (skill, smooth failure or None), recorded through the station.

    Drawing and encoding every frame would take five times as long, so each camera takes two pictures.
    """
    campaign, rig = sim_campaign(task), SimRig(task, cameras=False)
    campaign = campaign.model_copy(update={"grid": {**campaign.grid, **(grid or {})}})
    cameras = [SimCamera(name, 320, 240, rig.arms(), rig.arms().world.settings) for name in NAMES]
    with open_station(rig, root) as station:
        station.engage()
        station.wait_for(ArmState.FOLLOW)
        for index, (skill, failure) in enumerate(plans):
            take_seed = seed * 100_000 + index
            cell = random_cell(campaign, take_seed)
            rig.set_scene(cell, take_seed)
            wait_until(station, lambda: rig.ready)
            starts = _photographs(rig, cameras)
            take = record_take(station, rig, campaign, cell, skill, take_seed, failure)
            ends, episode = _photographs(rig, cameras), take.episode
            videos = {name: Stills(starts[name], ends[name], episode.rows) for name in NAMES}
            yield replace(with_rows(episode, np.arange(episode.rows), videos), index=index), take.truth


@dataclass(frozen=True, eq=False)
class TableFilm:
    """A drawn table from above: a hand that follows the joints, and a cube that changes place halfway."""

    joints: np.ndarray
    places: tuple[tuple[int, int], tuple[int, int]]
    seed: int
    table: tuple[int, int, int] = (150, 120, 90)
    width, height, is_depth = 160, 120, False

    def images(self, start=0, stop=None):
        grain = np.random.default_rng(0).uniform(0.8, 1.2, (self.height // 4, self.width // 4))
        table = cv2.resize(grain, (self.width, self.height))[..., None] * self.table
        cv2.circle(table, _BOWL_PX, 18, (225, 225, 225), -1)
        for row in range(len(self.joints))[start:stop]:
            picture, (x, y) = table.copy(), self.places[2 * row >= len(self.joints)]
            cv2.rectangle(picture, (x - 6, y - 6), (x + 6, y + 6), (210, 40, 40), -1)
            away = self.joints[row] - np.linspace(self.joints[0], self.joints[-1], len(self.joints))[row]
            is_at_rest = not 3 < row < len(self.joints) - 4
            hand = (80, 20) + (0 if is_at_rest else 50) * away.reshape(3, 2).sum(axis=0) / 2
            cv2.circle(picture, hand.round().astype(int).tolist(), 12, (50, 50, 60), -1)
            noise = np.random.default_rng([self.seed, row]).integers(-3, 4, (self.height, self.width, 1))
            yield (picture + noise).clip(0, 255).astype(np.uint8)


def table_take(index, ending="bowl", **changes):
    """A smooth take of the usual length whose cube ends in the "bowl", "beside" it, or "untouched"."""
    episode, chance = demonstration(index, fps=10.0, **changes), np.random.default_rng([index, 5])
    start = tuple(chance.integers((20, 50), (60, 100)).tolist())
    end = {"bowl": _BOWL_PX, "beside": (85, 100), "untouched": start}[ending]
    end = end if ending == "untouched" else tuple((end + chance.integers(-3, 4, 2)).tolist())
    film = TableFilm(episode.columns[STATE].values[:, :6], (start, end), index)
    return replace(episode, cameras={"top": film})
