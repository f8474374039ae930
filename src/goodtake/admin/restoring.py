"""Makes a new workspace from a backup, and names whatever in the backup is missing or damaged."""

import shutil
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from goodtake.admin.backup_folder import (
    KEPT_SETTINGS,
    MARKER_FILE,
    CopyResult,
    copy_episode,
    copy_file,
    episode_damage,
    other_files,
    read_marker,
)
from goodtake.base.atomic_writes import (
    sha256_of,
    staged_folder,
)
from goodtake.base.errors import DamagedError, GoodtakeError
from goodtake.base.progress import Progress, no_progress
from goodtake.base.text_file import read_text
from goodtake.catalog.copying import structural_damage
from goodtake.catalog.database import Database
from goodtake.catalog.episodes import episode_ids, forget_stored
from goodtake.catalog.reviews import purged_ids
from goodtake.catalog.settings import NEW_SETTINGS, SETTINGS
from goodtake.catalog.settings_edits import without_tables
from goodtake.catalog.workspace import CATALOG
from goodtake.episodes.manifest import MANIFEST

_SMALLEST_CATALOGUE_BYTES = 512
"""SQLite's smallest page. It would open a file of no bytes as a new, empty catalogue."""


def restore(backup: Path, destination: Path, progress: Progress = no_progress) -> CopyResult:
    """Make a new workspace from whatever a backup holds, and name whatever it lacks.

    The workspace uses SQLite and its own disk, whatever servers the old one used.
    """
    problems, notes = list[str](), list[str]()
    try:
        sums = read_marker(backup).sha256
    except DamagedError:
        if not all((backup / name).is_file() for name in (CATALOG, KEPT_SETTINGS)):
            raise
        sums = None
        problems.append(f"{backup / MARKER_FILE} is missing or damaged, so only the episodes were verified.")
    with staged_folder(destination) as staged:
        for name in ("episodes", "rigs"):
            (staged / name).mkdir()
        listed, purged = _restore_catalogue(backup, staged)
        if damage := _file_damage(backup, CATALOG, sums):
            problems.append(f"{damage} It opens and was restored, but its records may be wrong or old.")
        found = {path.parent.name for path in backup.glob(f"episodes/[!.]*/{MANIFEST}")}
        wanted, intact = sorted((listed | found) - purged), 0
        for done, episode_id in enumerate(wanted, 1):
            damaged = _restore_episode(backup / "episodes" / episode_id, staged / "episodes" / episode_id)
            problems += damaged
            intact += not damaged
            progress("Copying episodes", done, len(wanted))
        notes += [
            f"Episode {episode_id} is in the backup but not in its catalogue. `goodtake doctor` enters it."
            for episode_id in sorted(found - listed - purged)
        ]
        present = other_files(backup, purged)
        expected = set(present if sums is None else sums) - {CATALOG, KEPT_SETTINGS}
        for name in sorted(expected):
            if damage := _file_damage(backup, name, sums):
                problems.append(f"{damage} It was not restored.")
            else:
                copy_file(backup / name, staged / name)
        notes += [
            f"{backup / name} was not in the workspace at its last backup, and was left out."
            for name in present
            if name not in expected
        ]
        problems += _restore_settings(backup, staged, sums)
    return CopyResult(intact, problems, notes)


def _restore_episode(folder: Path, copy: Path) -> list[str]:
    """Copy an episode, or what is left of it, and return a sentence for each part that is not intact."""
    if not folder.is_dir():
        return [f"Episode {folder.name} is in the catalogue, but {folder} is missing. It was not restored."]
    if damage := episode_damage(folder):
        with suppress(OSError):  # A file that cannot be read is in `damage`.
            shutil.copytree(folder, copy)
    else:
        copy_episode(folder, copy)
    return damage


def _restore_catalogue(backup: Path, staged: Path) -> tuple[set[str], set[str]]:
    """Copy the catalogue, and return the ids of its episodes and of the purged ones."""
    source = backup / CATALOG
    advice = (
        "Nothing was restored, since only the catalogue knows what was reviewed and purged. "
        "Run `goodtake backup` into it again, or put there the catalogue of another backup."
    )
    if not source.is_file():
        raise DamagedError(f"{source} is missing, or the backup was never finished. {advice}")
    shutil.copyfile(source, staged / CATALOG)
    damaged = DamagedError(f"{source} is damaged. {advice}")
    if source.stat().st_size < _SMALLEST_CATALOGUE_BYTES:
        raise damaged
    try:
        with closing(Database(staged / CATALOG)) as database, database.transaction(write=True) as tx:
            if structural_damage(tx):
                raise damaged
            forget_stored(tx)
            return episode_ids(tx), purged_ids(tx)
    except GoodtakeError as error:
        # Only SQLite's own errors have a cause. A newer format, for one, is refused in its own words.
        if error.__cause__ is None:
            raise
        raise damaged from error


def _restore_settings(backup: Path, staged: Path, sums: Mapping[str, str] | None) -> list[str]:
    """Write the settings without their servers, or the defaults and a sentence if they are damaged."""
    if not (damage := _file_damage(backup, KEPT_SETTINGS, sums)):
        try:
            settings = without_tables(read_text(backup / KEPT_SETTINGS), ("catalog", "store", "workers"))
            (staged / SETTINGS).write_text(settings, "utf-8")
            return []
        except (GoodtakeError, ValueError):
            damage = f"{backup / KEPT_SETTINGS} cannot be read as TOML."
    (staged / SETTINGS).write_text(NEW_SETTINGS, "utf-8")
    return [f"{damage} The workspace has the default settings: set your limits again in its {SETTINGS}."]


def _file_damage(backup: Path, name: str, sums: Mapping[str, str] | None) -> str | None:
    """Say what is wrong with a backup's file outside `episodes/`, or return None if nothing is."""
    path = backup / name
    try:
        found = sha256_of(path)
    except FileNotFoundError:
        return f"{path} is missing."
    except OSError as error:
        return f"{path} cannot be read: {error.strerror}."
    return f"{path} has changed since it was backed up." if sums and found != sums.get(name) else None
