"""Turns the id of a dataset on the Hugging Face Hub into the path of its downloaded copy."""

import difflib
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from goodtake.base.errors import GoodtakeError, import_extra
from goodtake.datasets.formats.signatures import BAG_SUFFIXES, HDF5_SUFFIXES, visible_entries

_REPO = r"(?P<repo>[A-Za-z0-9][\w.-]{0,95}/\w[\w.-]{0,95})"
_BARE = re.compile(rf"{_REPO}(?:@(?P<revision>[\w.%-]+))?", re.ASCII)
_ADDRESSES = (
    re.compile(rf"hf://?datasets/{_REPO}(?:@(?P<revision>refs/\w+/\w+|[^/]+))?(?P<inside>/.*)?", re.ASCII),
    re.compile(
        rf"https://?huggingface\.co/datasets/{_REPO}(?:/tree/(?P<revision>[^/]+)(?P<inside>/.*)?)?/?",
        re.ASCII,
    ),
)
_FILE_SUFFIXES = (*BAG_SUFFIXES, *HDF5_SUFFIXES, ".zarr", ".zip")
_CACHED_REPO = re.compile(r"datasets--.+--(.+)")
_LIKE_A_TYPO = 0.7
"""How like a folder here the first part of `org/name` must be, to count as a mistyped path."""


@dataclass(frozen=True)
class HubDatasetId:
    """A dataset's repository, and perhaps a revision and a folder or file within it."""

    repo: str
    revision: str | None
    inside: str
    is_bare: bool
    """Whether it was written `org/name`, and so may be a mistyped path after all."""


def local_path(location: Path | str) -> Path:
    """Return a dataset's path on this machine, downloading it first if `location` is a Hub id."""
    wanted = hub_id_of(location)
    if wanted is None:
        return Path(location)
    missing = (
        f"{location} does not exist on this machine, so it was taken for a Hub dataset. " * wanted.is_bare
    )
    try:
        return _download(wanted)
    except GoodtakeError as error:
        raise GoodtakeError(f"{missing}{error}") from error


def hub_id_of(location: Path | str) -> HubDatasetId | None:
    """Return the Hub id that a location spells, or None if it is a path. It uses no network.

    `org/name` counts only as text, since a Path drops a leading `./`, and only if no path could be meant.
    """
    text = str(location)
    if os.path.lexists(text):
        return None
    for address in _ADDRESSES:
        if found := address.fullmatch(text):
            inside = unquote(found["inside"] or "").strip("/")
            if ".." not in inside.split("/"):
                return HubDatasetId(
                    found["repo"], found["revision"] and unquote(found["revision"]), inside, False
                )
    if text.startswith("hf:"):
        raise GoodtakeError(f"{text} is no Hub dataset's address. Write hf://datasets/ORG/NAME[@REVISION].")
    found = _BARE.fullmatch(text) if isinstance(location, str) else None
    if not found or text.lower().endswith(_FILE_SUFFIXES):
        return None
    first, here = text.partition("/")[0], [entry.name.lower() for entry in visible_entries(Path())]
    if difflib.get_close_matches(first.lower(), here, 1, _LIKE_A_TYPO):
        return None
    return HubDatasetId(found["repo"], found["revision"] and unquote(found["revision"]), "", True)


def advice_on_missing(path: Path) -> str:
    """Say how to name a path that does not exist as a Hub dataset, if it has the shape of one."""
    return (
        f" For the Hub's dataset of that name, write hf://datasets/{path}"
        if _BARE.fullmatch(str(path))
        else ""
    )


def snapshot_name(path: Path) -> str | None:
    """Return the dataset's own name if a path is its snapshot in the Hub's cache, which a hash names."""
    found = _CACHED_REPO.fullmatch(path.parent.parent.name) if path.parent.name == "snapshots" else None
    return found[1] if found else None


def _download(wanted: HubDatasetId) -> Path:
    hub = import_extra("huggingface_hub", "hub")
    at = f" at {wanted.revision}" if wanted.revision else ""
    print(f"Fetching {wanted.repo}{at} from the Hugging Face Hub, unless it is cached.", file=sys.stderr)
    patterns = [wanted.inside, f"{wanted.inside}/*"] if wanted.inside else None
    try:
        snapshot = hub.snapshot_download(
            wanted.repo, repo_type="dataset", revision=wanted.revision, allow_patterns=patterns
        )
    except hub.errors.RevisionNotFoundError as error:
        raise GoodtakeError(f"{wanted.repo} has no revision '{wanted.revision}' on the Hub.") from error
    except hub.errors.RepositoryNotFoundError as error:
        raise GoodtakeError(
            f"The Hub has no dataset {wanted.repo} that you may read. Check the name. If it is private or "
            "gated, get access, and run `hf auth login` or set HF_TOKEN."
        ) from error
    except Exception as error:  # The client's errors have no common base, and change with its version.
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise GoodtakeError(
            f"Could not download {wanted.repo}: {cause}. What has arrived is kept for the next try."
        ) from error
    if not (path := Path(snapshot, wanted.inside)).exists():
        raise GoodtakeError(f"{wanted.repo} has no {wanted.inside or 'files'} on the Hub.")
    return path
