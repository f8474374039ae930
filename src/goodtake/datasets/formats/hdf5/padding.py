"""Pads ALOHA's episodes to one length, since the original ACT's loader stacks them.

In the added rows the robot stands still: the last row repeats, but steps and velocities are zero.
"""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from goodtake.datasets.formats.description import ATTRIBUTE, DatasetDescription
from goodtake.datasets.formats.hdf5.files import arrays_in
from goodtake.episodes.episode import Episode
from goodtake.episodes.joint_signals import JointSignals

IS_PAD = "is_pad"
"""The array that is true in each added row."""


def rate_actions(episode: Episode) -> list[int]:
    """Return the places of the actions that are steps or velocities, and so are zero at rest."""
    return [at for at, kind in enumerate(JointSignals(episode).action_kinds) if kind.is_rate]


def padded(values: NDArray[Any], rows: int, zeroed: list[int] | slice | None = None) -> NDArray[Any]:
    """Repeat the last row until there are `rows`, with zero in the places that `zeroed` names."""
    longer: NDArray[Any] = values[np.minimum(np.arange(rows), len(values) - 1)]
    if zeroed:
        longer[len(values) :, zeroed] = 0
    return longer


def pad_file(path: Path, rows: int, zeroed_actions: list[int]) -> None:
    """Pad every array of an episode's file to `rows`, and record which rows were added."""
    zeroed: dict[str, list[int] | slice] = {"action": zeroed_actions, "observations/qvel": slice(None)}
    # Through a Python file, a full disk is an OSError. HDF5's own driver can crash on closing after one.
    with path.open("r+b") as raw, h5py.File(raw, "r+") as file:
        own = len(file["action"])
        for name, array in arrays_in(file).items() if own < rows else ():
            if array.chunks:  # Pictures, one to a chunk.
                last = np.ascontiguousarray(array[own - 1])
                array.resize(rows, axis=0)
                for row in range(own, rows):
                    array.id.write_direct_chunk((row, *[0] * last.ndim), last)
            else:
                values, dtype = (
                    padded(array[()], rows, zeroed.get(name) if array.ndim > 1 else None),
                    array.dtype,
                )
                del file[name]
                file.create_dataset(name, data=values, dtype=dtype)
        file[IS_PAD] = np.arange(rows) >= own
        description = DatasetDescription.model_validate_json(file.attrs[ATTRIBUTE])
        description.episodes[0].unpadded_rows = own
        file.attrs[ATTRIBUTE] = description.model_dump_json()
