"""One small policy for every experiment: an MLP from a state to a chunk of actions, by flow matching."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

WIDTH = 256
BATCH = 256
_TIME_FEATURES = 8
_FLOW_STEPS = 10
_SMALLEST_SPREAD = 0.01

type Array = NDArray[np.floating]


@dataclass(frozen=True)
class _Scale:
    mean: torch.Tensor
    spread: torch.Tensor

    @classmethod
    def of(cls, values: torch.Tensor) -> "_Scale":
        return cls(values.mean(0), values.std(0).clamp(min=_SMALLEST_SPREAD))


class ChunkPolicy:
    def __init__(
        self, states: Array, chunks: Array, *, steps: int, seed: int, weights: Array | None = None
    ) -> None:
        """Train on states [n, state] and the chunks [n, horizon, action] that followed them.

        `weights` [n] scale each sample's loss, and are normalised in each batch, as lerobot does.
        """
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        self._chunk_shape = chunks.shape[1:]
        inputs = torch.tensor(states, dtype=torch.float32)
        targets = torch.tensor(chunks, dtype=torch.float32).flatten(1)
        shares = torch.ones(len(inputs)) if weights is None else torch.tensor(weights, dtype=torch.float32)
        self._inputs, self._targets = _Scale.of(inputs), _Scale.of(targets)
        inputs = (inputs - self._inputs.mean) / self._inputs.spread
        targets = (targets - self._targets.mean) / self._targets.spread
        self._net = nn.Sequential(
            nn.Linear(inputs.shape[1] + targets.shape[1] + _TIME_FEATURES, WIDTH),
            nn.SiLU(),
            nn.Linear(WIDTH, WIDTH),
            nn.SiLU(),
            nn.Linear(WIDTH, WIDTH),
            nn.SiLU(),
            nn.Linear(WIDTH, targets.shape[1]),
        )
        optimiser = torch.optim.AdamW(self._net.parameters(), weight_decay=1e-4, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps, pct_start=0.05)
        for _ in range(steps):
            rows = torch.randint(len(inputs), (BATCH,))
            noise, time = torch.randn(BATCH, targets.shape[1]), torch.rand(BATCH, 1)
            direction = targets[rows] - noise
            flow = self._flow(inputs[rows], noise + time * direction, time)
            errors = nn.functional.mse_loss(flow, direction, reduction="none").mean(1)
            loss = errors @ shares[rows] / shares[rows].sum()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()

    @torch.no_grad()
    def chunks(self, states: Array, rng: np.random.Generator) -> Array:
        """A chunk for each state, [n, horizon, action]."""
        inputs = (torch.tensor(states, dtype=torch.float32) - self._inputs.mean) / self._inputs.spread
        chunks = torch.tensor(rng.standard_normal((len(inputs), len(self._targets.mean)), dtype=np.float32))
        for step in range(_FLOW_STEPS):
            chunks += (
                self._flow(inputs, chunks, torch.full((len(inputs), 1), step / _FLOW_STEPS)) / _FLOW_STEPS
            )
        return (chunks * self._targets.spread + self._targets.mean).reshape(-1, *self._chunk_shape).numpy()

    def _flow(self, inputs: torch.Tensor, chunks: torch.Tensor, time: torch.Tensor) -> torch.Tensor:
        angles = time * torch.pi * 2.0 ** torch.arange(-1, _TIME_FEATURES // 2 - 1)
        return self._net(torch.cat([inputs, chunks, angles.sin(), angles.cos()], dim=1))


def chunked(actions: Array, offsets: Sequence[int]) -> Array:
    """For each row of an episode, the actions at these offsets from it; past the end, the last one."""
    return actions[np.minimum(np.arange(len(actions))[:, None] + np.array(offsets), len(actions) - 1)]
