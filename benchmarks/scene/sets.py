"""The campaigns of the scene benchmark, split into a tuning and a held-out set, and their cached pictures."""

import json
from dataclasses import asdict, dataclass
from itertools import batched
from pathlib import Path

import numpy as np

from goodtake.sim.settings import SimSettings
from goodtake.sim.wrong_scenes import SceneMistake, with_mistake
from testbed.start_pictures import GRID, OBLIQUE, cell_of, start_picture

TAKES = 60
"""A campaign's takes: ten at a time with each background and light."""
SETS = {
    "tuning": (
        1000,
        [
            ("l1", ["red cube", "green can", "yellow ball"], ["wood", "cloth", "mat"]),
            ("l1", ["blue cube", "blue can", "lemon"], ["wood", "cloth", "mat"]),
            ("l2", ["red baton", "blue baton", "yellow baton"], ["wood", "cloth", "mat"]),
            ("l3", ["brass peg", "red peg", "blue peg"], ["wood", "cloth", "mat"]),
        ],
    ),
    "tuning-2": (
        2000,
        [
            ("l1", ["orange brick", "purple jar", "teal ball"], ["marble", "walnut", "tiles"]),
            ("l1", ["pink sponge", "black spool", "tomato"], ["steel", "red cloth", "grey felt"]),
            ("l1", ["purple die", "purple ball", "brown cup"], ["tiles", "blue mat", "granite"]),
            ("l1", ["eraser", "apple", "orange bottle"], ["walnut", "steel", "yellow linen"]),
            ("l2", ["green baton", "orange baton", "black baton"], ["marble", "red cloth", "steel"]),
            ("l3", ["teal peg", "pink peg", "steel peg"], ["walnut", "tiles", "blue mat"]),
        ],
    ),
    "tuning-3": (
        7000,
        [
            ("l1", ["green box", "red jar", "gizmo"], ["oak", "aluminium", "green felt"]),
            ("l1", ["yellow eraser", "teal bottle", "pink ball"], ["stone", "brown cloth", "white tiles"]),
            ("l1", ["brass cylinder", "black dice", "blue sphere"], ["pine", "purple fabric", "formica"]),
            ("l1", ["widget", "orange cube", "grey cup"], ["black mat", "tablecloth", "bench"]),
            ("l2", ["purple baton", "teal baton", "wand"], ["oak", "blue tiles", "linoleum"]),
            ("l3", ["green peg", "orange peg", "dowel"], ["metal", "brown grid", "pink linen"]),
        ],
    ),
    "held-out": (
        9000,
        [
            ("l1", ["teal die", "yellow cup", "trinket"], ["wooden", "red tiles", "grey fabric"]),
            ("l1", ["purple sponge", "green sphere", "green spool"], ["aluminum", "teal linen", "veneer"]),
            ("l1", ["brown brick", "white ball", "pink jar"], ["blue felt", "black stone", "cork"]),
            ("l1", ["gadget", "blue eraser", "red bottle"], ["green grid", "brown marble", "slate"]),
            ("l2", ["pink baton", "brown baton", "rod"], ["tiled", "orange cloth", "melamine"]),
            ("l3", ["purple peg", "yellow peg", "pin"], ["grey wood", "red mat", "canvas"]),
        ],
    ),
}
"""By name, the first seed and each campaign's task, objects and backgrounds. No value is in two sets."""
_LIGHTS = {
    "tuning": ["normal", "dim"],
    "tuning-2": ["daylight", "warm"],
    "tuning-3": ["cool", "window"],
    "held-out": ["bright", "evening"],
}


@dataclass(frozen=True)
class Start:
    """One picture before a take, with the cell that was asked for and the truth."""

    cell: dict
    mistake: str | None
    picture: np.ndarray
    true_m: tuple
    laid: dict
    seed: int


def campaigns(name, cache: Path, settings: SimSettings):
    """Yield each campaign's takes. A take is its right scene, and the same scene with a mistake."""
    first, planned = SETS[name]
    for at, each in enumerate(planned):
        path = cache / f"{name}-{'oblique' if settings == OBLIQUE else 'above'}-{at}.npz"
        if not path.exists():
            starts = [asdict(start) for start in _campaign(*each, _LIGHTS[name], first + 100 * at, settings)]
            cache.mkdir(parents=True, exist_ok=True)
            np.savez(path, pictures=[start.pop("picture") for start in starts], facts=json.dumps(starts))
        with np.load(path) as kept:
            pairs = zip(kept["pictures"], json.loads(str(kept["facts"])), strict=True)
            yield list(batched((Start(picture=picture, **facts) for picture, facts in pairs), 2))


def _campaign(task, objects, backgrounds, lights, first_seed, settings):
    rng, takes = np.random.default_rng(first_seed), []
    grid = {"object": objects, "background": backgrounds, "lighting": lights}
    mistakes = (
        [SceneMistake.POSITION, SceneMistake.OBJECT] * 2 + list(SceneMistake)[1:2] + list(SceneMistake)[3:]
    )
    for number in range(TAKES):
        values = {
            "object": objects[rng.integers(len(objects))],
            "position": list(GRID.marks_m)[rng.integers(len(GRID.marks_m))],
            "orientation": list(GRID.yaws_rad)[rng.integers(2)],
            "background": backgrounds[number // 10 % 3],
            "lighting": lights[number // 10 % 2],
        }
        cell = cell_of(values)
        mistake, seed = mistakes[number % len(mistakes)], first_seed + number
        wrong = with_mistake(cell, mistake, grid, rng, off_mark_m=(0.05, 0.05))
        takes.extend(
            [
                Start(values, kind, *start_picture(task, laid, seed, settings), dict(laid.values), seed)
                for kind, laid in ((None, cell), (mistake.value, wrong))
            ]
        )
    return takes
