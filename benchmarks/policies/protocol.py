"""The fixed choices of the simulated experiment: its task, sizes, operators and prices."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from goodtake.base.toml_file import parse_toml
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.campaigns.drafting import template_text
from goodtake.evaluate.plan import Values
from goodtake.operators.costs import CostsSection
from goodtake.operators.tiers import TaskLevel
from goodtake.sim.operator_profile import SmoothFailure
from goodtake.sim.wrong_scenes import SceneSetterSection

SEEDS = tuple(range(7))
PILOT_SEED = 100
AD_HOC_SCENES = 4
TRIAL_S = 18
HEAD_CAMERA = {"head": (320, 240)}

SCENE_SETTER = SceneSetterSection(wrong_share=0.2, mended_share=0.5)
_BEGINNER_FAILS_SMOOTHLY = 0.5
"""The share of takes that fail smoothly at skill 0. It falls in a straight line to none at skill 1."""

PRICES = CostsSection(rig_per_hour=10)
"""The operators have the demo's own rates."""
SETTING_S = 10.0
"""The time that is charged for laying a scene, which takes the simulator none."""

_GRID_CM = ((24, 30, 36), (-27, -18, -9, 9, 18, 27))
_SCORING_CM = ((27, 33), (-22.5, -13.5, 13.5, 22.5))
"""The x and y of the scoring trials. They lie between the grid's marks, so no campaign can record them."""
_ORIENTATIONS = ("0", "30", "60")


@dataclass(frozen=True)
class Sizes:
    """The simulated task, and the numbers of takes, training steps and trials. The pilot varies them."""

    task: str = "l2"
    takes: int = 24
    more_takes: int = 12
    """The takes of the second round."""
    steps: int = 4_000
    trials: int = 40
    feeding_trials: int = 32
    """The trials from which `eval next` plans. They score nothing."""

    @property
    def symmetry(self) -> int:
        """How often in a full turn the task's object looks the same. Only L2's is long."""
        return 2 if self.task == "l2" else 4


def smooth_failure(skill: float, seed: int) -> SmoothFailure | None:
    """Draw whether a take fails smoothly, and in which of the four ways."""
    rng, ways = np.random.default_rng([seed, 13]), list(SmoothFailure)
    return ways[rng.integers(len(ways))] if rng.random() < _BEGINNER_FAILS_SMOOTHLY * (1 - skill) else None


def grid_campaign(sizes: Sizes, seed: int) -> CampaignFile:
    """Return the campaign that is recorded. It has no backgrounds, which this policy could not see."""
    spec = _on_marks(sizes.task, "grid", *_GRID_CM)
    plan = spec.plan.model_copy(update={"hold_out": 0.25, "seed": seed})
    return spec.model_copy(update={"plan": plan, "target": sizes.takes})


def scoring_campaign(sizes: Sizes) -> tuple[CampaignFile, list[Values]]:
    """Return the campaign in which every policy is scored, and its cells, all of which are held out."""
    spec = _on_marks(sizes.task, "scoring", *_SCORING_CM)
    spec = spec.model_copy(update={"task": spec.task.model_copy(update={"length_s": (0, TRIAL_S)})})
    cells = [dict(zip(spec.grid, values, strict=True)) for values in product(*spec.grid.values())]
    return spec, cells


def _on_marks(task: str, name: str, xs_cm: tuple[float, ...], ys_cm: tuple[float, ...]) -> CampaignFile:
    spec = parse_toml(template_text(f"sim-{task}", name), task, CampaignFile)
    marks = {f"{x} {y}": (x, y) for x in xs_cm for y in ys_cm}
    grid = {"object": spec.grid["object"], "position": tuple(marks), "orientation": _ORIENTATIONS}
    plan = spec.plan.model_copy(update={"slow": ()})
    open_to_novices = spec.task.model_copy(update={"level": TaskLevel.L1})
    return spec.model_copy(
        update={"task": open_to_novices, "grid": grid, "positions_cm": marks, "plan": plan}
    )
