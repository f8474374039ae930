"""The table of the training stacks that `goodtake verify --for` knows.

Functions are named and not imported, so that a command's help loads no NumPy.
"""

from dataclasses import dataclass

RECIPE_FOLDER = "trainers"
"""The folder of a delivery that holds its recipe and the scripts that read it."""


@dataclass(frozen=True)
class Stack:
    """One training stack."""

    name: str
    """The value of `--for`."""
    title: str
    format: str
    """The format that it reads, as a value of `--to`."""
    script: str
    """The file in `scripts/` that configures it from a recipe."""
    pipelines: str
    """`module:name` within this package. Given a TrainingRows and a Recipe or None, it returns Pipelines."""
    defaults: str = "its own defaults"
    """In words, how it is set up for a dataset that has no recipe."""


_TABLE = (
    Stack("lerobot", "lerobot", "lerobot-v3", "train_lerobot.py", "lerobot:pipelines"),
    Stack(
        "openpi",
        "openpi",
        "lerobot-v2.1",
        "train_openpi.py",
        "openpi:pipelines",
        "its data configuration for ALOHA",
    ),
    Stack("groot", "GR00T", "groot", "groot_config.py", "groot:pipelines"),
    Stack("act", "the original ACT", "aloha-hdf5", "train_act.py", "act:pipelines"),
    Stack(
        "diffusion-policy",
        "the original Diffusion Policy",
        "zarr",
        "train_diffusion_policy.py",
        "diffusion_policy:pipelines",
    ),
)
STACKS = {stack.name: stack for stack in _TABLE}
