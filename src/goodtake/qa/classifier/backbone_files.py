"""Finds a pretrained backbone's weights, as safetensors, in a folder or on the Hugging Face Hub."""

import json
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from goodtake.base.errors import GoodtakeError, import_extra
from goodtake.qa.classifier.resnet import ARCHITECTURES

EXTRA = "vision"
DEFAULT_BACKBONE = "resnet18.a1_in1k"
_WEIGHTS, _CONFIG = "model.safetensors", "config.json"
_NVIDIA_DEVICE = Path("/dev/nvidiactl")
"""It exists where NVIDIA's driver runs. Asking torch would take seconds."""


@dataclass(frozen=True)
class Backbone:
    """A pretrained timm network whose weights are on this machine."""

    name: str
    """As the user gave it."""
    architecture: str
    """timm's name for it, perhaps with the tag of its training."""
    weights: Path
    needs_torch: bool
    """False for a small ResNet on a machine without a GPU, which runs in NumPy."""


def choose_backbone(vision: bool | str, relative_to: Path = Path()) -> Backbone | None:
    """Return the backbone that `vision` names, the default one for True, or None for False."""
    return find_backbone(DEFAULT_BACKBONE if vision is True else vision, relative_to) if vision else None


def find_backbone(name: str, relative_to: Path = Path()) -> Backbone:
    """Return the backbone in a folder, or of this timm name. The Hub is asked only the first time."""
    if (folder := relative_to / Path(name).expanduser()).is_dir():
        architecture, weights = _architecture_in(folder), folder.absolute() / _WEIGHTS
        if not weights.is_file():
            raise GoodtakeError(f"{folder} has no {_WEIGHTS}. Weights in other formats are not read.")
    else:
        architecture = name.removeprefix("timm/")
        if any(sign in architecture for sign in "/\\:"):
            raise GoodtakeError(
                f"'{name}' is no folder, and timm has no backbone '{name}'. Try {DEFAULT_BACKBONE}."
            )
        weights = _from_the_hub(architecture)
    is_small_resnet = architecture.partition(".")[0] in ARCHITECTURES
    has_gpu = _NVIDIA_DEVICE.exists() and find_spec("timm") is not None
    if find_spec(needed := "safetensors" if is_small_resnet else "timm") is None:
        import_extra(needed, EXTRA)  # So that it is said before any video is decoded.
    return Backbone(name, architecture, weights, has_gpu or not is_small_resnet)


def _architecture_in(folder: Path) -> str:
    if not (folder / _CONFIG).exists():
        return DEFAULT_BACKBONE
    try:
        config = json.loads((folder / _CONFIG).read_bytes())
        if not (architecture := config["architecture"]).replace("_", "").isalnum():
            raise ValueError(architecture)
        return str(architecture)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise GoodtakeError(
            f"{folder / _CONFIG} names no timm architecture. Use the files of a model from "
            f"https://huggingface.co/timm, such as {DEFAULT_BACKBONE}."
        ) from error


def _from_the_hub(architecture: str) -> Path:
    repository = f"timm/{architecture}"
    if architecture != DEFAULT_BACKBONE:  # Only timm knows the other names, and it is slow to import.
        timm = import_extra("timm", EXTRA)
        try:
            known = timm.is_model(architecture) and timm.get_pretrained_cfg(architecture)
        except RuntimeError:
            known = None
        if not known or not known.hf_hub_id:
            raise GoodtakeError(f"timm has no backbone '{architecture}'. Try {DEFAULT_BACKBONE}.")
        repository = known.hf_hub_id
    hub = import_extra("huggingface_hub", EXTRA)
    try:
        kept = hub.try_to_load_from_cache(repository, _WEIGHTS)
        return Path(kept if isinstance(kept, str) else hub.hf_hub_download(repository, _WEIGHTS))
    except Exception as error:
        raise GoodtakeError(
            f"The weights of '{architecture}' could not be downloaded from the Hugging Face Hub "
            f"({type(error).__name__}). Put {_WEIGHTS} and {_CONFIG} from "
            f"https://huggingface.co/{repository} in a folder, and name that folder as the backbone."
        ) from error
