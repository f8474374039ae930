"""Draws an episode's lighting, colours, camera pose, mass and friction from its campaign's `[randomise]`."""

import numpy as np

from goodtake.sim.randomise_section import RandomiseSection
from goodtake.sim.settings import SimSettings

type Drawn = dict[str, float | tuple[float, ...]]
"""Values for fields of SimSettings, by name."""


def draw(table: RandomiseSection | None, seed: int) -> Drawn:
    """Draw one take's settings. Factors are log-uniform, so that a half is as likely as a double."""
    drawn: Drawn = {}
    if table is None:
        return drawn
    rng = np.random.default_rng([seed, 7])
    for name, ends in (
        ("light_scale", table.lighting),
        ("mass_scale", table.mass),
        ("friction", table.friction),
    ):
        if ends:
            drawn[name] = round(float(np.exp(rng.uniform(*np.log(ends)))), 4)
    for names, most in (
        (("table_tint", "object_tint"), table.colours),
        (("head_position_m", "head_looks_at_m"), table.camera_cm / 100),
    ):
        for name in names if most else ():
            drawn[name] = tuple((getattr(SimSettings, name) + rng.uniform(-most, most, 3)).round(4).tolist())
    return drawn


def changes_pictures(drawn: Drawn) -> bool:
    """True if a take's light, colours or camera were drawn, so that it rightly looks unlike other takes."""
    return bool(drawn.keys() - {"mass_scale", "friction"})
