"""The baseline: a policy that sees nothing, and repeats the actions in the .npy file beside this one."""

from pathlib import Path

import numpy as np


class ReplayedTake:
    def __init__(self) -> None:
        self._actions = np.load(Path(__file__).with_suffix(".npy"))
        self.reset()

    def reset(self) -> None:
        self._has_played = False

    def __call__(self, observation: object) -> np.ndarray:
        has_played, self._has_played = self._has_played, True
        return self._actions[-1:] if has_played else self._actions
