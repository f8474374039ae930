"""The recording screen and the headless prompts, through the real control process on the emulated DK1."""

import asyncio
import os
import pty
import sys
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from goodtake.cli import prompted
from goodtake.collect.status import ArmState
from goodtake.rigs.calibration import write_calibration
from goodtake.rigs.rig_file import load_rig
from goodtake.shifts.assignment import assign
from goodtake.shifts.shift import open_shift
from testbed.powered_leaders import HANGING_RAD, POWERED, powered_rig
from testbed.workstation import Workstation
from tests.support.shifts import at_the_rig

pytestmark = pytest.mark.realtime

OVERLOAD = 0xE


def video_file_camera(folder):
    """TOML for a camera that plays a file."""
    writer = cv2.VideoWriter(str(path := folder / "head.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 30, (64, 48))
    for number in range(60):
        writer.write(np.full((48, 64, 3), 60 + 2 * number, np.uint8))
    writer.release()
    return f'[cameras.head]\ndriver = "uvc"\npath = "{path}"\nwidth = 64\nheight = 48\n'


async def test_real_arms_with_a_video_file_as_a_camera_ask_before_every_move(workspace, tmp_path):
    with Workstation("dk1", tmp_path, extra=video_file_camera(tmp_path)) as dk1:
        async with at_the_rig(workspace, load_rig(dk1.rig_file), engaged=False) as ui:
            station = ui.screen.cycle.station
            try:
                await ui.press("c")
                await asyncio.sleep(0.5)
                assert (ui.screen.banner.content.word, dk1.enabled.any()) == ("ENGAGE?", False)
                assert "real arms, video file" in ui.words()
                await ui.press("b")
                await ui.banner("READY")

                await ui.press("escape")
                await ui.until("Park the arms before you leave?")
                await ui.press("a")
                dk1.motors[5].trip(OVERLOAD)
                await ui.banner("FAULT")
                assert "cable" not in ui.words() and "wiring" not in ui.words()
                for pedal in "abc":
                    await ui.press(pedal)
                    await asyncio.sleep(0.2)
                    assert (~dk1.enabled).nonzero()[0].tolist() == [5]
                    await ui.press("h")
                await ui.press("b", "b", "c")
                await asyncio.sleep(0.3)
                assert (ui.screen.banner.content.word, dk1.enabled.sum()) == ("RELEASE?", 13)
                await ui.press("b")
                await ui.until(lambda: not dk1.enabled.any())

                await ui.banner("TRIPPED")
                await ui.press("c", "b")
                await ui.banner("ARMS OFF")
                assert (dk1.motors[5].status, dk1.enabled.any()) == (0, False)
            finally:
                station.release()


class Prompts:
    """The headless prompts on a terminal of their own."""

    def __init__(self, keyboard, station):
        self.said, self._keyboard, self._station = [], keyboard, station

    def type(self, keys):
        self.said.clear()
        os.write(self._keyboard, keys.encode())

    def until(self, wanted):
        """For words, or for a state of the arms."""
        deadline_s = time.monotonic() + 15
        while not (
            self._station.status().arms.state is wanted
            if isinstance(wanted, ArmState)
            else any(wanted in line for line in self.said)
        ):
            assert time.monotonic() < deadline_s, (wanted, self.said)
            time.sleep(0.01)


@contextmanager
def prompts_on(dk1, workspace, monkeypatch):
    keyboard, screen = pty.openpty()
    assignment = assign(workspace, "cubes", "junior-1")
    with ExitStack() as stack:
        monkeypatch.setattr(sys, "stdin", stack.enter_context(os.fdopen(screen)))
        stack.callback(os.close, keyboard)
        shift = stack.enter_context(open_shift(workspace, assignment, load_rig(dk1.rig_file)))
        stack.callback(shift.station.release)
        prompts = Prompts(keyboard, shift.station)
        monkeypatch.setattr(
            "goodtake.cli.prompts.click", Mock(echo=lambda text, **_: prompts.said.append(text))
        )
        running = stack.enter_context(ThreadPoolExecutor()).submit(list, prompted.prompted_takes(shift, 1))
        try:
            yield prompts
        finally:
            prompts.type("\n\x04" if running.running() and sys.exc_info()[0] else "\x04")
            prompts.type("\x04")
        running.result(30)
        assert termios.tcgetattr(screen)[3] & termios.ICANON


def test_the_prompts_hold_on_one_key_while_aligning_waiting_recording_and_parking(
    workspace, tmp_path, monkeypatch
):
    def hold_and_engage(key):
        prompts.type(key)
        prompts.until(ArmState.HOLD)
        prompts.until("Enter engages")
        prompts.type("\n")  # This ends the hold's line, and agrees to nothing.
        prompts.until("Enter engages")
        prompts.until(ArmState.HOLD)
        dk1.move_leaders(dk1.start_rad + 0.45 * np.eye(14)[0])
        prompts.type("\n")
        prompts.until("Enter starts")

    with Workstation("dk1", tmp_path) as dk1, prompts_on(dk1, workspace, monkeypatch) as prompts:
        dk1.move_leaders(dk1.start_rad + np.eye(14)[0])
        prompts.until("Enter engages")
        prompts.type("\n")
        prompts.until(ArmState.ALIGN)
        hold_and_engage("H")
        hold_and_engage("a")
        prompts.type("\n")
        prompts.until("Recording.")
        prompts.type("h\n")
        prompts.until("stopped following")
        prompts.type("d\n")
        prompts.until("Enter parks")
        prompts.type("\n")
        prompts.until(ArmState.PARK)
        prompts.type("H")
        prompts.until("Enter parks")
        assert dk1.enabled.all()


def test_the_prompts_clear_a_fault_only_on_a_question_that_says_so(workspace, tmp_path, monkeypatch):
    with Workstation("dk1", tmp_path) as dk1, prompts_on(dk1, workspace, monkeypatch) as prompts:
        prompts.until("Enter engages")
        prompts.type("\n")
        prompts.until("Enter starts")
        dk1.motors[5].trip(OVERLOAD)
        prompts.until("Enter clears the fault, which switches tripped motors on again")
        assert not dk1.motors[5].enabled
        prompts.type("\n")
        prompts.until("Enter engages")
        prompts.until(ArmState.HOLD)
        assert dk1.enabled.all()


def test_the_prompts_ask_before_they_power_the_leaders(workspace, tmp_path, monkeypatch):
    with Workstation("openarm-v2", tmp_path, settings=POWERED) as bench:
        write_calibration(bench.rig_file.with_suffix(""), powered_rig(bench).calibration)
        with prompts_on(bench, workspace, monkeypatch) as prompts:
            prompts.until("Let the leaders hang")
            prompts.type("\n")
            prompts.until("hang straight down")
            assert not any(motor.enabled for motor in bench.leader_parts)
            bench.move_leaders(HANGING_RAD)
            prompts.until("Let the leaders hang")
            time.sleep(0.1)
            prompts.type("\n")
            prompts.until("Enter engages")
            assert all(motor.enabled for motor in bench.leader_parts) and not bench.enabled.any()
