"""Run each training stack's own loader and transforms on our output, beside goodtake's model of them.

python -m benchmarks.trainers --python PYTHON --keep FOLDER [--openpi CHECKOUT --openpi-lerobot CHECKOUT]
    [--groot CHECKOUT] [--act CHECKOUT] [--diffusion-policy CHECKOUT] [--only DATASET]

PYTHON is an environment with what those stacks import. docs/benchmarks/trainers.md lists it.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from goodtake import convert, open_dataset
from goodtake.delivery.trainer_verification import verify_for
from goodtake.delivery.trainers.table import STACKS
from testbed.episodes import write_dataset
from testbed.peers import lent_ffmpeg
from testbed.sim_takes import sim_takes

PROBES = Path(__file__).with_name("probes")
REAL = ("bi-so101-tape-v21", "cr5-banana-v21", "g1-bottle-v21")
SIMULATED = "simulated-openarm"
PICTURE_ROW = 40
"""The row of the last episode whose pictures are compared."""
MOST_DIFFERENCE = 0.01
"""In normalised units. float32 loses this much of a still joint that rests far from zero."""
MOST_PICTURE_DIFFERENCE = 3
"""Of 255. Diffusion Policy keeps its pictures as JPEG 2000."""


def prepared(name, folder):
    """Three small episodes of a dataset, and the recipe that goodtake generates for them."""
    source, recipe = folder / name / "lerobot-v3", folder / name / "trainers"
    if not source.exists():
        if name == SIMULATED:
            takes = sim_takes(folder / "takes", (1.0, 0.9, 0.8), cameras=True, width=64, height=48)
            write_dataset(source, (take.episode for take in takes))
        else:
            real = Path(os.environ["GOODTAKE_TEST_DATA"], name)
            convert(real, source, episodes="0-2", resize="64x48")
    if not recipe.exists():
        verify_for(source, None, "openpi", new_recipe_folder=recipe)
    return source, recipe


def probe(options, stack, dataset, recipe, *more):
    """Run a stack's probe in its checkout and environment, and return what it printed."""
    checkout = getattr(options, stack.replace("-", "_")).resolve()
    paths = [checkout, checkout / "src", checkout / "packages/openpi-client/src", checkout / "detr", recipe]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, [*paths, options.openpi_lerobot or checkout])),
        "LD_LIBRARY_PATH": str(lent_ffmpeg(options.keep)),
        "HF_HOME": str(options.keep / "cache"),
        "HF_HUB_OFFLINE": "1",
        "JAX_PLATFORMS": "cpu",
        "MUJOCO_GL": "disable",
        "WANDB_MODE": "disabled",
    }
    script = PROBES / f"probe_{stack.replace('-', '_')}.py"
    command = [options.python, script, dataset, str(PICTURE_ROW), *more]
    done = subprocess.run(command, cwd=checkout, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{script.name} failed on {dataset}:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def compare(options, name, stack):
    """Print one row of the table, and return whether the stack agrees with the model."""
    source, recipe = prepared(name, options.keep)
    if not (dataset := source.with_name(STACKS[stack].format)).exists():
        convert(source, dataset, STACKS[stack].format)
    model, own = (
        verify_for(dataset, None, stack, recipe_folder=recipe),
        probe(options, stack, dataset, recipe),
    )
    [trip], episode = model.trips, open_dataset(source).episode(2)
    difference = max(
        np.abs(np.subtract(own["largest_normalised"][key], ours)).max()
        for key, ours in trip.largest_normalised.items()
    )
    pictures = max(
        np.abs(np.subtract(own["pictures"][camera], next(video.images(PICTURE_ROW)), dtype=float)).mean()
        for camera, video in episode.cameras.items()
    )
    largest = max(map(max, own["largest_normalised"].values()))
    cells = (
        name,
        stack,
        own["returned"],
        f"{own['largest_error']:.0e}",
        f"{largest:.1f}",
        f"{difference:.0e}",
    )
    print("|", " | ".join(map(str, (*cells, f"{pictures:.1f}", own["also"]))), "|", flush=True)
    if stack == "openpi" and name == SIMULATED:
        stock, [modelled] = (
            probe(options, stack, dataset, recipe, "aloha"),
            verify_for(dataset, None, stack).trips,
        )
        print(f"With ALOHA's configuration, openpi returns {stock['returned']} values.", *modelled.problems)
    is_whole = own["returned"] == len(trip.largest_normalised["action"]) and own["largest_error"] < 1e-3
    return (
        is_whole
        and not model.problems
        and difference < MOST_DIFFERENCE
        and pictures < MOST_PICTURE_DIFFERENCE
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--python", required=True)
    parser.add_argument("--keep", type=lambda path: Path(path).resolve(), required=True)
    stacks = [stack for stack in STACKS if stack != "lerobot"]
    for option in ("--openpi", "--openpi-lerobot", "--groot", "--act", "--diffusion-policy"):
        parser.add_argument(option, type=lambda path: Path(path).resolve(), metavar="CHECKOUT")
    parser.add_argument("--only", choices=(SIMULATED, *REAL))
    options = parser.parse_args()
    options.keep.mkdir(parents=True, exist_ok=True)
    print("| Dataset | Stack | Values back | Error | Largest normalised | From our model | Pictures | Also |")
    agreed = [
        compare(options, name, stack)
        for name in ([options.only] if options.only else (SIMULATED, *REAL))
        for stack in stacks
        if getattr(options, stack.replace("-", "_"))
    ]
    print(f"{sum(agreed)} of {len(agreed)} agree.")
    sys.exit(not (agreed and all(agreed)))


if __name__ == "__main__":
    main()
