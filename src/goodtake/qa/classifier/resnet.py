"""Runs a ResNet-18 or ResNet-34 in NumPy, from timm's weights.

Importing torch and timm takes about 5 s of CPU, which is longer than checking a small dataset does.
"""

from collections.abc import Mapping
from itertools import count, takewhile

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

type Maps = NDArray[np.float32]
"""Feature maps [pictures, height, width, channels]."""

ARCHITECTURES = ("resnet18", "resnet34")
_STAGES = 4
_BATCH_NORM_EPSILON = 1e-5


class _Convolution:
    """A convolution with its batch normalisation folded in."""

    def __init__(self, weights: Mapping[str, Maps], name: str, norm: str, stride: int) -> None:
        kernel = weights[f"{name}.weight"].astype(np.float32)
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + _BATCH_NORM_EPSILON)
        self._bias = (weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]).astype(np.float32)
        self._matrix = (kernel.transpose(2, 3, 1, 0).reshape(-1, len(gain)) * gain).astype(np.float32)
        self._side, self._stride = kernel.shape[-1], stride

    def __call__(self, maps: Maps) -> Maps:
        side, margin = self._side, (self._side // 2,) * 2
        padded = np.pad(maps, ((0, 0), margin, margin, (0, 0)))
        windows = sliding_window_view(padded, (side, side), (1, 2))[:, :: self._stride, :: self._stride]  # type: ignore[call-overload]
        result = windows.transpose(0, 1, 2, 4, 5, 3).reshape(-1, len(self._matrix)) @ self._matrix
        result += self._bias
        return np.asarray(result.reshape(*windows.shape[:3], -1))


class NumpyResNet:
    """A ResNet of basic blocks, without its head. Weights of another network raise KeyError."""

    def __init__(self, weights: Mapping[str, Maps]) -> None:
        self._stem = _Convolution(weights, "conv1", "bn1", 2)
        self._stages = [_stage(weights, number) for number in range(1, _STAGES + 1)]

    def stages(self, pictures: Maps) -> list[Maps]:
        """Return what each stage makes of normalised pictures."""
        maps = np.pad(np.maximum(self._stem(pictures), 0), ((0, 0), (1, 1), (1, 1), (0, 0)))
        maps = np.maximum(np.maximum(maps[:, :-2:2], maps[:, 1:-1:2]), maps[:, 2::2])
        maps = np.maximum(np.maximum(maps[:, :, :-2:2], maps[:, :, 1:-1:2]), maps[:, :, 2::2])
        results = []
        for stage in self._stages:
            for first, second, shortcut in stage:
                residual = second(np.maximum(first(maps), 0))
                maps = np.maximum(residual + (shortcut(maps) if shortcut else maps), 0)
            results.append(maps)
        return results


def _stage(
    weights: Mapping[str, Maps], number: int
) -> list[tuple[_Convolution, _Convolution, _Convolution | None]]:
    blocks = []
    for block in takewhile(lambda at: not at or f"layer{number}.{at}.conv1.weight" in weights, count()):
        name, halves = f"layer{number}.{block}", number > 1 and block == 0
        blocks.append(
            (
                _Convolution(weights, f"{name}.conv1", f"{name}.bn1", 2 if halves else 1),
                _Convolution(weights, f"{name}.conv2", f"{name}.bn2", 1),
                _Convolution(weights, f"{name}.downsample.0", f"{name}.downsample.1", 2) if halves else None,
            )
        )
    return blocks
