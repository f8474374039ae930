"""The operator's station: frames lost with the UI running, stop to verdict, heartbeat gaps and start-up.

GOODTAKE_TEST_DATA=... python -m benchmarks.station [--quick]
"""

import asyncio
import ctypes
import fcntl
import json
import os
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections import Counter, defaultdict
from contextlib import suppress
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

from benchmarks.recorder.rig import FootageRig, lost_frames
from goodtake import add_check
from goodtake.base.errors import GoodtakeError
from goodtake.campaigns.campaign import create_campaign
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.catalog.operators import Tier
from goodtake.catalog.workspace import Workspace
from goodtake.collect.control.channel import MessageChannel
from goodtake.collect.status import ArmState
from goodtake.episodes.manifest import read_manifest
from goodtake.operators.roster import add_operator
from goodtake.shifts.assignment import assign
from goodtake.shifts.rig_thread import RigThread
from goodtake.shifts.sealed_takes import judge_in_this_process
from goodtake.shifts.shift import Shift, open_shift
from goodtake.tui.app import GoodtakeApp
from goodtake.tui.shift.recording import RecordingScreen

QUICK = "--quick" in sys.argv
TAKES, TAKE_S = (2, 5) if QUICK else (3, 10)
TERMINALS = {"80x24": (80, 24), "200x56": (200, 56)}


def prepared(root: Path):
    workspace = Workspace.create(root)
    spec = {"name": "bench", "target": 50, "task": {"instruction": "Wave."}, "grid": {"object": ["a", "b"]}}
    with workspace.writing() as tx:
        add_operator(tx, "junior-1", Tier.JUNIOR)
        create_campaign(tx, CampaignFile.model_validate(spec))
    return workspace, assign(workspace, "bench", "junior-1")


def without_ui(root: Path) -> dict:
    workspace, assignment = prepared(root)
    verdict_s, busy_s = [], 0.0
    with open_shift(workspace, assignment, FootageRig(cameras=3)) as shift:
        shift.engage()
        for _ in range(TAKES):
            shift.next_scene()
            shift.advance(1)
            shift.start()
            busy_s -= time.process_time()
            shift.advance(TAKE_S)
            busy_s += time.process_time()
            stopped_s = time.monotonic()
            shift.stop()
            verdict_s.append(time.monotonic() - stopped_s)
        shift.station.release()
    return {"verdict_s": verdict_s, "busy_s": busy_s, "pictures": 0}


def holds_the_lock(episode) -> None:
    """A check that keeps the interpreter's lock for a second, as a careless compiled library does."""
    ctypes.PyDLL(None).usleep(1_000_000)


def heartbeat_gaps(root: Path) -> None:
    """Print the longest wait between two messages to the control process, from a stop to its verdict.

    Takes are judged in turn by the worker and in the station's process, with its libraries loaded first.
    """
    workspace, assignment = prepared(root)
    sent_s, send = [], MessageChannel.send
    for module in ("scipy.ndimage", "sklearn.linear_model"):
        import_module(module)
    print("\n| Checks | Judged in | Longest heartbeat gap, each take | Takes after which the arms held |")
    print("|---|---|---|---|")
    with (
        patch.object(MessageChannel, "send", lambda *both: (sent_s.append(time.monotonic()), send(*both))[1]),
        open_shift(workspace, assignment, FootageRig(cameras=3)) as shift,
    ):
        judges = {"The station's process": judge_in_this_process, "The worker": shift._judge}
        for checks in ("Built in", "And one that holds the lock for 1 s"):
            gaps_ms, holds = defaultdict(list), Counter()
            for place in list(judges) * TAKES:
                shift._judge = judges[place]
                shift.next_scene()
                shift.engage()
                shift.start()
                shift.advance(TAKE_S)
                sent_s[:] = [time.monotonic()]
                shift.stop()
                shift.advance(0.2)
                gaps_ms[place].append(f"{max(b - a for a, b in pairwise(sorted(sent_s))) * 1e3:.0f}")
                holds[place] += shift.station.status().arms.state is ArmState.HOLD
            for place in judges:
                print(f"| {checks} | {place} | {', '.join(gaps_ms[place])} ms | {holds[place]} of {TAKES} |")
            add_check(holds_the_lock)
        shift.station.release()


def with_ui(root: Path) -> dict:
    """The real application on this process's terminal, with its pedals pressed by a task beside it."""
    workspace, assignment = prepared(root)
    rig_thread = RigThread(Shift(workspace, assignment, FootageRig(cameras=3), with_forecast=True))
    result = {"verdict_s": [], "busy_s": 0.0, "pictures": 0}

    async def flow(app: GoodtakeApp) -> None:
        await app.push_screen(screen := RecordingScreen(rig_thread))

        async def press(key: str, *words: str) -> None:
            app.simulate_key(key)
            deadline_s = time.monotonic() + 15
            while not screen.banner.content.word.startswith(words):
                if rig_thread.has_ended:
                    raise rig_thread.failure
                if time.monotonic() > deadline_s:
                    raise GoodtakeError(f"Waited for {words}, and the banner says {screen.banner.content}.")
                await asyncio.sleep(0.01)

        await press("home", "ARMS OFF")
        rig_thread.cycle.station.engage()
        await press("home", "READY")
        for _ in range(TAKES):
            await asyncio.sleep(1)
            await press("c", "REC")
            result["busy_s"] -= time.process_time()
            picture, shown, end_s = (
                next(iter(screen.cameras.pictures.values())),
                None,
                time.monotonic() + TAKE_S,
            )
            while time.monotonic() < end_s:
                result["pictures"] += picture.image is not shown
                shown = picture.image
                await asyncio.sleep(0.05)
            result["busy_s"] += time.process_time()
            stopped_s = time.monotonic()
            await press("c", "PASS", "FLAG", "REJECT")
            result["verdict_s"].append(time.monotonic() - stopped_s)
            await asyncio.sleep(1)
            await press("c", "READY")
        rig_thread.cycle.station.release()
        await press("home", "ARMS OFF")

    app = GoodtakeApp(flow)
    app.run()
    if app.failure:
        raise app.failure
    return result


def run(name: str, root: Path) -> dict:
    """In a fresh process on a pseudo-terminal, so that the first verdict is cold and the drawing is real."""
    ours, theirs = os.openpty()
    columns, rows = TERMINALS.get(name, (80, 24))
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
    command = [sys.executable, "-m", "benchmarks.station", "--child", name, str(root), *sys.argv[1:]]
    environment = {
        key: value
        for key, value in os.environ.items()
        if key not in ("COLUMNS", "LINES", "NO_COLOR", "SSH_CONNECTION")
    }
    environment |= {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
    child = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    output = bytearray()
    with suppress(OSError):
        while chunk := os.read(ours, 1 << 16):
            output += chunk
    if child.wait():
        raise SystemExit(output[-4000:].decode(errors="replace"))
    folders = list((root / "episodes").iterdir())
    manifests = [read_manifest(folder) for folder in folders]
    return json.loads((root / "result.json").read_text()) | {
        "lost": sum(map(lost_frames, folders)),
        "frames": sum(3 * manifest.rows for manifest in manifests),
        "late_ms": max(manifest.timing["control"]["lateness_ms"]["p99"] for manifest in manifests),
        "bytes": len(output),
    }


def median_s(times: int, *command: str) -> float:
    def once() -> float:
        began_s = time.monotonic()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.monotonic() - began_s

    return statistics.median(once() for _ in range(times))


def main() -> None:
    print("| Screen | Frames lost | Tick late, p99 | Process CPU | Pictures | Output | Stop to verdict |")
    print("|---|---|---|---|---|---|---|")
    recorded_s = TAKES * TAKE_S
    for name in ("none", *TERMINALS):
        with tempfile.TemporaryDirectory() as folder:
            got = run(name, Path(folder))
        verdicts = ", ".join(f"{verdict_s:.2f}" for verdict_s in got["verdict_s"])
        print(
            f"| {name} | {got['lost']} of {got['frames']:,} | {got['late_ms']:.1f} ms "
            f"| {got['busy_s'] / recorded_s:.0%} | {got['pictures'] / recorded_s:.1f}/s "
            f"| {got['bytes'] / recorded_s / 1e3:.0f} kB/s | {verdicts} s |",
            flush=True,
        )
    with tempfile.TemporaryDirectory() as folder:
        heartbeat_gaps(Path(folder))
    help_s = median_s(5, str(Path(sys.executable).with_name("goodtake")), "--help")
    lerobot_s = median_s(1 if QUICK else 3, sys.executable, "-c", "import lerobot.datasets")
    print(f"\ngoodtake --help: {help_s:.3f} s. import lerobot.datasets: {lerobot_s:.2f} s.")
    print(f"Ratio: {help_s / lerobot_s:.3f} (target: under 0.1).")


if __name__ == "__main__":
    if "--child" in sys.argv:
        name, root = sys.argv[2], Path(sys.argv[3])
        (root / "result.json").write_text(json.dumps((with_ui if name in TERMINALS else without_ui)(root)))
    else:
        main()
