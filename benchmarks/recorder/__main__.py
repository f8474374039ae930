"""python -m benchmarks.recorder [peer] [cameras] [lateness] [memory] [--quick]

Each run is a fresh process, watched from this one. Linux only."""

import argparse
import json
import select
import subprocess
import sys
import tempfile
import time

import psutil

from benchmarks.recorder import footage


def _held_mb(process: psutil.Process) -> float:
    """Proportional set size, which counts a shared page once, of all its processes, less the footage."""
    try:
        tree = (process, *process.children(recursive=True))
        return (sum(member.memory_full_info().pss for member in tree) - footage.BYTES) / 1e6
    except psutil.Error:
        return 0.0


def _busy_s() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system + times.steal


def run(contender: str, **settings) -> dict:
    command = [sys.executable, "-m", "benchmarks.recorder.contenders", contender, json.dumps(settings)]
    with (
        tempfile.TemporaryFile("w+") as chatter,
        psutil.Popen(command, stdout=subprocess.PIPE, stderr=chatter, bufsize=0) as child,
    ):
        child.stdout.readline()
        before_mb = peak_mb = _held_mb(child)
        began_s, busy_s, watching_s = time.monotonic(), _busy_s(), time.process_time()
        while not select.select([child.stdout], [], [], 0.25)[0]:
            peak_mb = max(peak_mb, _held_mb(child))
        busy_s = _busy_s() - busy_s - (time.process_time() - watching_s)
        if not (line := child.stdout.readline()):
            chatter.seek(0)
            raise SystemExit(f"{contender} failed:\n{chatter.read()[-2000:]}")
    result = json.loads(line)
    own_s = result["cpu_cores"] * settings["takes"] * settings["seconds"]
    result["other_load_cores"] = max(0, busy_s - own_s) / (time.monotonic() - began_s)
    result["cpu_ms_a_frame"] = 1000 * own_s / result["frames"]
    result |= {"memory_mb": peak_mb, "growth_mb": peak_mb - before_mb}
    shown = {key: round(value, 3) if isinstance(value, float) else value for key, value in result.items()}
    print(f"  {contender} {settings}: {shown}", flush=True)
    return result


def verdict(what: str, value: float, target: float) -> None:
    print(
        f"{what}: {value:.3g}, target at most {target:g}: {'met' if value <= target else 'MISSED'}",
        flush=True,
    )


def peer(seconds: float) -> None:
    theirs, ours = (run(name, cameras=3, takes=3, seconds=seconds) for name in ("lerobot", "goodtake"))
    for key, target in (("cpu_cores", 0.35), ("memory_mb", 0.4), ("wait_s", 0.25)):
        verdict(f"{key}, as a share of lerobot's", ours[key] / theirs[key], target)


def cameras(seconds: float) -> None:
    """The target is 14. More are then added until a frame is lost."""
    for count in range(14, 33, 2):
        lost = run("goodtake", cameras=count, takes=3, seconds=seconds)["lost_frames"]
        if count == 14:
            verdict("frames lost by 14 cameras", lost, 0)
        if lost:
            return


def lateness(seconds: float) -> None:
    for real_time in (True, False):
        result = run("goodtake", cameras=3, takes=1, seconds=2 * seconds, real_time=real_time)
        priority = "with" if result["real_time"] else "without"
        verdict(f"lateness p99 in ms, {priority} real-time priority", result["late_p99_ms"], 5)


def memory(seconds: float) -> None:
    short, long = (run("goodtake", cameras=3, takes=1, seconds=length) for length in (seconds, 10 * seconds))
    verdict("memory of a take ten times as long, as a multiple", long["memory_mb"] / short["memory_mb"], 1.1)


def main() -> None:
    parts = {part.__name__: part for part in (peer, cameras, lateness, memory)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--quick", action="store_true", help="takes of 4 s instead of 10")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    footage.source()
    for name in arguments.parts or parts:
        parts[name](4 if arguments.quick else 10)


if __name__ == "__main__":
    main()
