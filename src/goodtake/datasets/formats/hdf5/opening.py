"""Opens HDF5 files with the ALOHA or the robomimic reader, according to their contents."""

from pathlib import Path

from goodtake.base.errors import GoodtakeError
from goodtake.base.listing import some_of
from goodtake.datasets.formats.folder import DatasetFolder
from goodtake.datasets.formats.hdf5.aloha_reader import AlohaReader
from goodtake.datasets.formats.hdf5.robomimic import RobomimicReader, is_robomimic
from goodtake.datasets.formats.reader import DatasetReader, ReadOptions
from goodtake.datasets.formats.signatures import HDF5_SUFFIXES


def open_hdf5_dataset(path: Path, options: ReadOptions) -> DatasetReader:
    """Open an HDF5 file, or a folder of them, as an ALOHA or a robomimic dataset."""
    files = [path] if path.is_file() else DatasetFolder(path).find(".", HDF5_SUFFIXES)
    files = [file for file in files if file.parent == path] or files
    if not files:
        raise GoodtakeError(f"{path} has no .hdf5 file that can be read. Copy it again.")
    if not is_robomimic(files[0]):
        return AlohaReader(path, files, options)
    if len(files) > 1:
        names = some_of(file.name for file in files)
        raise GoodtakeError(f"{path} holds several robomimic datasets. Give the path of one: {names}.")
    return RobomimicReader(files[0], options)
