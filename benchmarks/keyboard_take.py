"""Does `sim-l1` with the keyboard in tmux, from the screen's text alone, and delivers what passes.

    python -m benchmarks.keyboard_take [--takes 8]

A script stands in for a first-time user. It sees only what `tmux capture-pane` prints, and presses real keys:
it reads the line that says what to do next, takes a moment, and taps that key, too often or too seldom.
"""

import argparse
import os
import random
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from goodtake.campaigns.verdict_log import latest_results
from goodtake.catalog.episodes import list_episodes
from goodtake.catalog.workspace import Workspace
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.demo.campaign import REVIEWER
from goodtake.review.qa_run import run_qa
from testbed.peers import load_in_lerobot
from testbed.reviewing import review_all

_HINT = re.compile(r"Next:  (\S+)  \D+?(?:(\d+)( cm|°))?,")
_TMUX_KEYS = {"↑": "Up", "↓": "Down", "←": "Left", "→": "Right", "tab": "Tab"}
_READING_S, _TAP_S, _MISCOUNT = (0.6, 1.4), (0.12, 0.22), 0.15
"""How long the user takes to read a hint and for one tap, and by what share they miscount the taps."""
_LONGEST_S = 180


class Terminal:
    """The demo in an 80x24 pane of a private tmux server."""

    def __init__(self, folder: Path) -> None:
        self._tmux = ["tmux", "-S", str(folder / "tmux")]
        demo = [sys.executable, "-m", "goodtake", "demo", "--workspace", str(folder / "workspace")]
        self._run("new-session", "-d", "-x", "80", "-y", "24", shlex.join(demo))

    def text(self) -> str:
        return self._run("capture-pane", "-p")

    def press(self, key: str) -> None:
        self._run("send-keys", _TMUX_KEYS.get(key, key))

    def wait_for(self, words: str) -> None:
        deadline_s = time.monotonic() + _LONGEST_S
        while not re.search(words, self.text()):
            if time.monotonic() > deadline_s:
                raise TimeoutError(f"The screen never showed {words!r}:\n{self.text()}")
            time.sleep(0.1)

    def close(self) -> None:
        self._run("kill-server")

    def _run(self, *arguments: str) -> str:
        return subprocess.check_output([*self._tmux, *arguments], text=True)


def do_a_take(terminal: Terminal, rng: random.Random) -> tuple[bool, int]:
    """Follow the hints until the task is done. Returns whether it was, and the number of presses."""
    presses, deadline_s = 0, time.monotonic() + _LONGEST_S
    terminal.press("Space")
    while time.monotonic() < deadline_s:
        time.sleep(rng.uniform(*_READING_S))
        if "The task is done" in (text := terminal.text()):
            return True, presses
        if hint := _HINT.search(text):
            key, amount, unit = hint.groups()
            wanted = int(amount) / (5 if unit == "°" else 1) if amount else 0
            for _ in range(max(round(wanted * rng.gauss(1, _MISCOUNT)), 1)):
                terminal.press(key)
                presses += 1
                time.sleep(rng.uniform(*_TAP_S))
    return False, presses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=8)
    takes, rng = parser.parse_args().takes, random.Random(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        terminal = Terminal(folder)
        try:
            terminal.wait_for("Drive it yourself")
            terminal.press("t")
            for number in range(1, takes + 1):
                terminal.wait_for("space  Start")
                time.sleep(1)
                began_s = time.monotonic()
                is_done, presses = do_a_take(terminal, rng)
                took_s = time.monotonic() - began_s
                print(f"Take {number}: {'done' if is_done else 'NOT done'} in {took_s:.0f} s, {presses} keys")
                terminal.press("Space")
                terminal.wait_for("Next scene|Try again")
                time.sleep(1)
                terminal.press("Space")
            terminal.wait_for("space  Start")
        finally:
            terminal.close()
        with Workspace(folder / "workspace") as workspace:
            _deliver(workspace, folder / "delivery")
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


def _deliver(workspace: Workspace, destination: Path) -> None:
    """Print the verdicts, and deliver with a simulated review that accepts whatever is put to it."""
    with workspace.reading() as tx:
        rows = [row for row in list_episodes(tx) if row.leader == "keyboard"]
        results = latest_results(tx, [row.id for row in rows])
    for number, row in enumerate(rows, 1):
        faults = [
            each.message for result in results[row.id] for each in result.findings if each.verdict != "pass"
        ]
        print(f"Take {number}: {row.duration_s:.0f} s, gate 1 {row.gate1}, gate 2 {row.gate2}.", *faults)
    run_qa(workspace, "demo")
    review_all(workspace, "demo", reviewer=REVIEWER, simulated=True)
    delivery = deliver(workspace, DeliveryOrder(campaigns=("demo",)), destination)
    print(f"lerobot loads {load_in_lerobot(delivery.path).num_episodes} episodes.")


if __name__ == "__main__":
    main()
