"""The table of dataset formats: how each is detected, read and written.

Readers and writers are named and not imported, so that a command's help loads neither h5py nor zarr.
"""

from dataclasses import dataclass

from goodtake.datasets.formats.signatures import (
    BAG_SUFFIXES,
    HDF5_SUFFIXES,
    Signature,
    has_files,
    has_paths,
    is_replay_buffer,
)


@dataclass(frozen=True)
class Format:
    """One dataset format. Readers and writers are given as `module:name`, within this package."""

    name: str
    """The value of `--to`."""
    signature: Signature | None = None
    """Whether a path holds this format. None for a variant that another row's reader opens."""
    reader: str | None = None
    """Called with the path and `ReadOptions`, and returns a `DatasetReader`."""
    writer: str | None = None
    """A `DatasetWriter` class. None for a format that is only read."""
    looked_for: str | None = None
    """The signature in words, for the message that says that a path is no dataset."""
    has_index_file: bool = False
    """Whether a metadata file at the top claims the folders below, so that none is a dataset alone."""
    lerobot_version: str | None = None
    """The `codebase_version` that is written, for a format in LeRobot's layout."""
    can_store_jpeg: bool = False
    is_one_episode: bool = False
    """Whether what the signature finds is a single episode, so that any folder above several is a dataset."""


_TABLE = (  # Signatures are tried in this order.
    Format(
        "lerobot-v3",
        has_paths("meta/info.json"),
        "lerobot.opening:open_lerobot",
        "lerobot.writer_v3:V3Writer",
        looked_for="meta/info.json (LeRobot, GR00T)",
        has_index_file=True,
        lerobot_version="v3.0",
    ),
    Format("lerobot-v2.1", writer="lerobot.writer_v2:V2Writer", lerobot_version="v2.1"),
    Format("groot", writer="lerobot.writer_v2:GrootWriter", lerobot_version="v2.1"),
    Format(
        "openarm",
        has_paths("metadata.yaml", "episodes/"),
        "openarm:OpenArmReader",
        looked_for="metadata.yaml (OpenArm)",
        has_index_file=True,
    ),
    Format(
        "zarr",
        is_replay_buffer,
        "replay_buffer.reader:open_replay_buffer",
        "replay_buffer.writer:ZarrWriter",
        looked_for="meta/episode_ends (Diffusion Policy, UMI)",
    ),
    Format(
        "aloha-hdf5",
        has_files(HDF5_SUFFIXES),
        "hdf5.opening:open_hdf5_dataset",
        "hdf5.aloha_writer:AlohaWriter",
        looked_for=".hdf5 file (ALOHA, robomimic)",
        can_store_jpeg=True,
    ),
    Format(
        "rosbag",
        has_files(BAG_SUFFIXES),
        "bags.reader:BagReader",
        looked_for=".bag, .db3 or .mcap file (ROS, MCAP)",
        is_one_episode=True,
    ),
)

FORMATS = {row.name: row for row in _TABLE}
WRITABLE_FORMATS = tuple(row.name for row in _TABLE if row.writer)
DEFAULT_FORMAT = "lerobot-v3"
