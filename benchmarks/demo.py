"""python -m benchmarks.demo [--rounds 3] [--against COMMIT]

Times `goodtake demo --headless` of 20 takes in this checkout and in an earlier commit, in turn. Both use this
environment's libraries. CPU time is the whole machine's, so it should have nothing else to do."""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

CHECKOUT = Path(__file__).parents[1]
FIRST_RELEASE = "55d3857"
TARGET = 0.6


def _busy_s() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def source_of(commit: str, folder: Path) -> Path:
    archive = subprocess.run(
        ["git", "archive", commit, "src"], cwd=CHECKOUT, stdout=subprocess.PIPE, check=True
    )
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=folder, check=True)
    return folder / "src"


def time_demo(source: Path) -> dict:
    with tempfile.TemporaryDirectory() as workspace:
        command = [sys.executable, "-m", "goodtake", "demo", "--headless", "--json", "--workspace", workspace]
        began_s, busy_s = time.monotonic(), _busy_s()
        done = subprocess.run(
            command, env=os.environ | {"PYTHONPATH": str(source)}, capture_output=True, text=True
        )
        times = {"wall_s": time.monotonic() - began_s, "cpu_s": _busy_s() - busy_s}
        if done.returncode:
            raise SystemExit(f"The demo of {source} failed:\n{done.stderr[-2000:]}")
        result = json.loads(done.stdout)
        manifests = [json.loads(path.read_text()) for path in Path(workspace).glob("episodes/*/episode.json")]
    recorded_s = sum(each["rows"] / each["fps"] for each in manifests)
    return times | {"takes": len(manifests), "recorded_s": recorded_s, "accepted": result["accepted"]}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--against", default=FIRST_RELEASE)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sources = {arguments.against: source_of(arguments.against, Path(folder)), "today": CHECKOUT / "src"}
        runs = {name: [] for name in sources}
        for source in sources.values():
            compileall.compile_dir(source, quiet=1)
        for _ in range(arguments.rounds):
            for name, source in sources.items():
                runs[name].append(run := time_demo(source))
                print(name, {key: round(value, 1) for key, value in run.items()}, flush=True)
    shares = {}
    for key in ("wall_s", "cpu_s", "recorded_s"):
        then, now = (median(run[key] for run in each) for each in runs.values())
        shares[key] = now / then
        print(f"Median {key}: {now:.1f} against {then:.1f}, a share of {shares[key]:.2f}")
    print(f"The target for wall_s is at most {TARGET}: {'met' if shares['wall_s'] <= TARGET else 'MISSED'}")


if __name__ == "__main__":
    main()
