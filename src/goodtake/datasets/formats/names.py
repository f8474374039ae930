"""The formats that are written. Apart from the registry, so that a command's help imports nothing heavy."""

DEFAULT_FORMAT = "lerobot-v3"
FORMATS = (DEFAULT_FORMAT, "lerobot-v2.1", "groot", "aloha-hdf5", "zarr")
