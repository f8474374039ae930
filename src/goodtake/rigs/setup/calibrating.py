"""Runs the steps of `rig calibrate`: zeros, leaders' weights, camera latency, views and the table's plane."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from goodtake.base.errors import GoodtakeError
from goodtake.base.progress import Progress, no_progress
from goodtake.rigs.calibration import (
    Calibration,
    CameraLatency,
    ReferenceView,
    camera_mode,
    read_calibration,
    write_calibration,
)
from goodtake.rigs.file_rig import FileRig
from goodtake.rigs.interface import Arms, Rig
from goodtake.rigs.setup.latency import measure_delay
from goodtake.rigs.setup.passive_recording import PassiveRecording, connected, watch
from goodtake.rigs.setup.prompter import CalibrationPrompter
from goodtake.rigs.setup.table import LAY_THE_MAT, calibrate_table
from goodtake.rigs.setup.views import save_view
from goodtake.rigs.setup.weighing import powered_slots, weigh_leaders
from goodtake.rigs.setup.zeroing import measure_zeros, require_limp

STEPS = ("zeros", "leaders", "latency", "views")
"""The steps that are done unless others are chosen. The step `table` needs a printed mat."""
NUDGING_S = 15.0
"""How long a person moves the followers about while the cameras' latency is measured."""
SETTLING_S = 1.5
"""How long the cameras run before their views are saved, so that automatic exposure can settle."""


@dataclass(frozen=True)
class CalibrationOutcome:
    """The calibration after `rig calibrate`, and what could not be measured."""

    calibration: Calibration
    problems: tuple[str, ...]
    """A sentence for each camera that could not be measured. It keeps what it had."""


def calibrate(
    rig: Rig,
    folder: Path,
    prompter: CalibrationPrompter,
    steps: Collection[str] = STEPS,
    keep_motor_zeros: bool = False,
    progress: Progress = no_progress,
) -> CalibrationOutcome:
    """Guide a person through the chosen steps, and save each in `folder` as soon as it is done."""
    calibration, problems = read_calibration(folder), list[str]()

    def save(**changes: object) -> Calibration:
        write_calibration(folder, updated := calibration.model_copy(update=changes))
        return updated

    if "zeros" in steps and isinstance(rig, FileRig) and rig.needs_zeros:
        calibration = save(zeros=measure_zeros(rig, prompter, keep_motor_zeros))
        rig = replace(rig, calibration=calibration)
    if "leaders" in steps and isinstance(rig, FileRig) and powered_slots(rig):
        calibration = save(leader_weights=weigh_leaders(rig, prompter))
    elif set(steps) == {"leaders"}:
        problems.append("No leader was weighed: the rig file powers none. Set `powered_leaders = true`.")
    if "table" in steps and not rig.cameras():
        problems.append("The table was not calibrated: the rig has no camera.")
    if rig.cameras() and {"latency", "views", "table"} & set(steps):
        with connected(rig.arms()) as arms:
            if "latency" in steps:
                _go_limp(rig, arms, prompter)
                prompter.ask(
                    f"For {NUDGING_S:g} s, nudge the followers about by hand, first one and then the other, "
                    "in view of the cameras: short, irregular moves with stops between them."
                )
                measured = _latencies(watch(rig, arms, NUDGING_S, progress), problems)
                calibration = save(latencies=calibration.latencies | measured)
            if "views" in steps:
                prompter.ask(
                    "Put the followers where they rest, clear the table and step out of the cameras' view."
                )
                calibration = save(
                    views=calibration.views | _views(watch(rig, arms, SETTLING_S), folder, problems)
                )
            if "table" in steps:
                prompter.ask(LAY_THE_MAT)
                filmed = watch(rig, arms, SETTLING_S).cameras
                pictures = {each.info.name: each.picture for each in filmed if each.picture is not None}
                try:
                    calibration = save(table=(table := calibrate_table(pictures, folder)))
                    prompter.say(f"{table.plane.summary} The mat can now be taken away.")
                except GoodtakeError as error:
                    problems.append(f"The table was not calibrated. {error}")
    return CalibrationOutcome(calibration, tuple(problems))


def _go_limp(rig: Rig, arms: Arms, prompter: CalibrationPrompter) -> None:
    """Make sure that the followers can be moved by hand. Those that are zeroed by hand are never switched."""
    if isinstance(rig, FileRig) and rig.file.zero_pose:
        require_limp(rig, arms)
    else:
        prompter.ask("The followers will now be switched off. Support them, or they may FALL.")
        arms.disable()


def _latencies(recording: PassiveRecording, problems: list[str]) -> dict[str, CameraLatency]:
    latencies = {}
    for samples in recording.cameras:
        info = samples.info
        try:
            delay = measure_delay(
                np.array(samples.time_s), samples.flow(), recording.joint_s, recording.position_rad
            )
        except GoodtakeError as error:
            problems.append(
                f"The latency of {info.name} was not measured: {error}. Try again with `--only latency`."
            )
            continue
        latencies[info.name] = CameraLatency(
            measured_at=datetime.now(UTC),
            latency_ms=round(max(delay.seconds, 0) * 1000),
            fit=round(delay.fit, 2),
            mode=camera_mode(info),
        )
    return latencies


def _views(recording: PassiveRecording, folder: Path, problems: list[str]) -> dict[str, ReferenceView]:
    views = {}
    for samples in recording.cameras:
        name = samples.info.name
        if samples.picture is None:
            problems.append(f"{name} gave no picture to keep. Run `goodtake rig check`.")
            continue
        save_view(folder / f"{name}.png", samples.picture)
        views[name] = ReferenceView(
            measured_at=datetime.now(UTC), position_rad=recording.position_rad[-1].tolist()
        )
    return views
