"""The names of the built-in rigs, and where a workspace keeps the files of its own."""

from pathlib import Path

SIM = "sim"
"""The name of the built-in simulated rig, which every workspace has."""
TWINS = ("twin-openarm", "twin-dk1")
"""The names of the built-in twins. A rig file of such a name adds its lines to the twin."""
BUILT_IN_RIGS = (SIM, *TWINS)


def rig_files(workspace_root: Path) -> dict[str, Path]:
    """Return the workspace's rig files by the rig's name. One named after a built-in rig only adds to it."""
    paths = (workspace_root / "rigs").glob("*.toml", case_sensitive=False)
    return {path.stem: path for path in paths if not path.name.startswith(".")}
