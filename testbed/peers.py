"""Each format's own reader."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import av

_CHECKOUT = Path(__file__).parents[1]
_QUICK_IMPORTS = "import atexit, gc; gc.set_threshold(100_000); atexit.register(gc.freeze)\n"
_OLDER_PEERS = _CHECKOUT / ".venv-peers"


def load_in_lerobot(root, **options):
    """lerobot 0.6.1, which never reaches for the Hub, and caches beside the dataset."""
    import datasets
    import huggingface_hub
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    datasets.disable_progress_bars()
    before = datasets.config.HF_DATASETS_CACHE, huggingface_hub.constants.HF_HUB_OFFLINE
    datasets.config.HF_DATASETS_CACHE, huggingface_hub.constants.HF_HUB_OFFLINE = root.parent / ".cache", True
    try:
        return LeRobotDataset("local/test", root=root, video_backend="pyav", **options)
    finally:
        datasets.config.HF_DATASETS_CACHE, huggingface_hub.constants.HF_HUB_OFFLINE = before


def lent_ffmpeg(scratch):
    """A folder of links to PyAV's copy of FFmpeg, under the names by which torchcodec looks for it."""
    if not (ffmpeg := scratch / "ffmpeg").exists():
        ffmpeg.mkdir()
        for library in (Path(av.__file__).parents[1] / "av.libs").glob("lib[as][vw]*"):
            (ffmpeg / re.sub(r"-\w+\.so\.(\d+).*", r".so.\1", library.name)).symlink_to(library)
    return ffmpeg


def run_with_older_peers(script, scratch):
    """Run Python with lerobot 0.3.3 and zarr 2 in front of this environment's. Gives the JSON that it prints.

    That lerobot decodes with torchcodec, which is lent PyAV's copy of FFmpeg."""
    assert _OLDER_PEERS.is_dir(), "./run test builds .venv-peers"
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, (_OLDER_PEERS, _CHECKOUT))),
        "LD_LIBRARY_PATH": str(lent_ffmpeg(scratch)),
        "HF_HOME": str(scratch / "cache"),
        "HF_HUB_OFFLINE": "1",
    }
    done = subprocess.run(
        [sys.executable, "-c", _QUICK_IMPORTS + script],
        env=environment,
        cwd=scratch,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])
