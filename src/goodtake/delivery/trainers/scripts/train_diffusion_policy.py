"""Trains the original Diffusion Policy as recipe.json says. Run it in its folder; goodtake is not needed.

    python train_diffusion_policy.py DATASET OUTPUT [HYDRA OVERRIDES]

DATASET is a folder that goodtake wrote as zarr. This is the U-Net workspace for real robots, whose dataset
takes only actions of 2 or 6 values until its loader is replaced here. A value that barely moves is normalised
by the floor in recipe.json. training.freeze_encoder=true freezes the visual backbone, and
task.dataset.val_ratio=0.1 sets episodes apart for a validation loss.
"""

import json
import sys
from pathlib import Path

import hydra
import numpy as np
import zarr
from omegaconf import OmegaConf

RECIPE = json.loads(Path(__file__).with_name("recipe.json").read_text(encoding="utf-8"))
COLUMNS = {"state": "observation.state", "action": "action"}
PICTURE_SIZE = (240, 320)
"""The height and width to which the workspace's encoder resizes every picture."""


def load_buffer(dataset_path, shape_meta, store):
    """Load actions of any width, with pictures from videos or from the buffer's own arrays."""
    from diffusion_policy.common.replay_buffer import ReplayBuffer
    from diffusion_policy.real_world.real_data_conversion import real_data_to_replay_buffer

    sizes = {
        key: (each["shape"][2], each["shape"][1]) for key, each in shape_meta["obs"].items() if key != "state"
    }
    if not Path(dataset_path, "videos").is_dir():
        return ReplayBuffer.copy_from_path(dataset_path, store=store, keys=[*COLUMNS, *sizes])
    return real_data_to_replay_buffer(
        dataset_path, store, out_resolutions=sizes, lowdim_keys=list(COLUMNS), image_keys=list(sizes)
    )


def shapes_in(dataset):
    """Return the workspace's shape_meta. goodtake's attribute says which array or video each camera is."""
    has_videos = Path(dataset, "videos").is_dir()
    buffer = zarr.open(str(Path(dataset, "replay_buffer.zarr" if has_videos else ".")), mode="r")
    observations = {"state": {"shape": [len(RECIPE["names"][COLUMNS["state"]])], "type": "low_dim"}}
    for key, name in json.loads(buffer.attrs["goodtake"])["cameras"].items():
        if name in RECIPE["cameras"]:
            size = RECIPE["cameras"][name]["height"], RECIPE["cameras"][name]["width"]
            # Its video loader crops to the shape that is asked for, so the camera's proportions are kept.
            shrink = min(1, max(PICTURE_SIZE[0] / size[0], PICTURE_SIZE[1] / size[1])) if has_videos else 1
            observations[key] = {"shape": [3, *(round(side * shrink) for side in size)], "type": "rgb"}
    return {"obs": observations, "action": {"shape": [len(RECIPE["names"]["action"])]}}


def configure(dataset, overrides):
    """Replace the dataset's loader and normaliser, and return the workspace's configuration."""
    from diffusion_policy.dataset import real_pusht_image_dataset as module
    from diffusion_policy.model.common.normalizer import SingleFieldLinearNormalizer

    measure = module.RealPushTImageDataset.get_normalizer

    def floored_normalizer(self):
        normalizer = measure(self)
        for name, key in COLUMNS.items():
            values = self.replay_buffer[name][:].astype(float)
            low, high = values.min(axis=0), values.max(axis=0)
            widening = np.maximum(RECIPE["floors"][key]["range"] - (high - low), 0) / 2
            normalizer[name] = SingleFieldLinearNormalizer.create_fit(
                np.stack([low - widening, high + widening])
            )
        return normalizer

    module._get_replay_buffer, module.RealPushTImageDataset.get_normalizer = load_buffer, floored_normalizer
    OmegaConf.register_new_resolver(
        "eval", eval, replace=True
    )  # Its own configuration files compute with it.
    with hydra.initialize_config_dir(str(Path("diffusion_policy/config").resolve()), version_base=None):
        config = hydra.compose(
            "train_diffusion_unet_real_image_workspace", ["task.dataset.use_cache=false", *overrides]
        )
    OmegaConf.resolve(config)
    # Set after resolving, so that nothing in a name or a path is interpolated.
    shapes = shapes_in(dataset)
    config.shape_meta = config.task.shape_meta = config.task.dataset.shape_meta = shapes
    config.policy.shape_meta = config.policy.obs_encoder.shape_meta = shapes
    config.task.dataset_path = config.task.dataset.dataset_path = dataset.replace("${", r"\${")
    return config


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    sys.path.insert(0, str(Path.cwd()))
    settings = configure(sys.argv[1], sys.argv[3:])
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    hydra.utils.get_class(settings._target_)(settings, output_dir=sys.argv[2]).run()
