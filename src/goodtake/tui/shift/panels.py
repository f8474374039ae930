"""Formats the recording screen's smaller panels: task steps, latest episodes and the rig's health."""

import math
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from goodtake.base.plurals import counted
from goodtake.campaigns.campaign_file import TaskSection
from goodtake.collect.status import ArmContact, ArmState, CameraStatus, StationStatus
from goodtake.qa.findings import gravest_first
from goodtake.rigs.health import WARM_C
from goodtake.shifts.sealed_takes import TakeOutcome
from goodtake.tui.palette import ACCENT, GOOD, MUTED, WARN, marked, plain
from goodtake.tui.widgets.panel import clipped, lines

_ARMS = {
    ArmState.OFF: ("off", "arms off"),
    ArmState.ALIGN: ("warn", "aligning"),
    ArmState.RAMP: ("warn", "catching up"),
    ArmState.FOLLOW: ("ok", "following"),
    ArmState.HOLD: ("warn", "holding"),
    ArmState.PARK: ("warn", "parking"),
    ArmState.APPROACH: ("warn", "moving"),
    ArmState.FAULT: ("fail", "arm fault"),
}
_HARD_N = 30
"""A contact from this force on is shown as a warning. Gate 1 flags none below it."""


def task_text(task: TaskSection, step: int | None, console: Console, width: int, height: int) -> Text:
    """Return the instruction and its steps, with the current step marked, fitted to a panel.

    Short of room, it drops the success criterion, then wrapping, then the steps furthest from this one.
    """
    width = max(width, 4)
    head = list(plain(task.instruction, "bold").wrap(console, width))
    steps = []
    for number, words in enumerate(task.steps):
        mark, style = (f"{number + 1} ", "")
        if step is not None:
            mark, style = ("✓ ", MUTED) if number < step else (mark, "")
            mark, style = ("▶ ", f"bold {ACCENT}") if number == step else (mark, style)
        steps.append((Text(mark, GOOD if mark == "✓ " else style or MUTED), words, style))
    wrapped = [
        Text.assemble("  " if row else mark, line)
        for mark, words, style in steps
        for row, line in enumerate(plain(words, style).wrap(console, width - 2))
    ]
    success = list(plain(f"Success: {task.success}", MUTED).wrap(console, width)) if task.success else []
    for rows in ([*head, Text(), *wrapped, Text(), *success], [*head, *wrapped, *success], [*head, *wrapped]):
        if len(rows) <= height:
            return lines(*rows)
    room = max(height - len(head), 1)
    first = max(min((step or 0) - room // 2, len(steps) - room), 0)
    shown = (mark + clipped(words, width - 2, style) for mark, words, style in steps[first : first + room])
    return lines(*head, *shown)


def takes_text(outcomes: Sequence[TakeOutcome], width: int, height: int) -> Text:
    """Return a line for each of the latest takes, with its verdict, length and fault."""
    rows = []
    for number, outcome in list(enumerate(outcomes, 1))[::-1][:height]:
        row = Text.assemble((f"{number:>2} ", MUTED), marked(outcome.verdict or outcome.take.ending))
        row.truncate(max(row.cell_len, 11), pad=True)
        row.append(f" {outcome.take.duration_s:4.1f} s ", MUTED)
        row.append(plain(outcome.fault.check.replace("_", " ") if outcome.fault else ""))
        row.truncate(width, overflow="ellipsis")
        rows.append(row)
    return lines(*rows) if rows else Text("No takes yet.", MUTED)


def findings_text(outcome: TakeOutcome, console: Console, width: int, height: int) -> Text:
    """Return each fault that the gates found in a take or, if there is none, its verdict.

    Short of room, the last faults are only counted. Rejects come first, and the first is always given whole.
    """
    findings = [seen for result in outcome.results for seen in result.findings if seen.verdict != "pass"]
    faults = [marked(seen.verdict) + plain(f"  {seen.message}") for seen in gravest_first(findings)]
    if not faults:
        remark = "The gates found no fault." if outcome.verdict else "The gates have not judged it."
        return marked(outcome.verdict or outcome.take.ending) + Text(f"  {remark}", MUTED)
    text = lines(*faults)
    for shown in range(len(faults) - 1, 0, -1):
        if len(text.wrap(console, width)) > height:
            rest = f"And {len(faults) - shown} more: goodtake episodes show {outcome.take.id[:8]}"
            text = lines(*faults[:shown], Text(rest, MUTED))
    return text


def camera_caption(camera: CameraStatus) -> Text:
    """Return a camera's measured frame rate, or a warning if it has a problem."""
    return Text("▲ trouble", f"bold {WARN}") if camera.problem else Text(f"{camera.fps:.0f} fps", MUTED)


def contact_text(contacts: Sequence[ArmContact]) -> Text:
    """Return which arms touch something and how hard, in round figures. It is empty while none does."""
    forces_n = {each.arm: _rounded_n(each.force_n) for each in contacts if each.force_n}
    if not forces_n:
        return Text()
    words = "contact: " + ", ".join(f"{arm} {force_n} N".lstrip() for arm, force_n in forces_n.items())
    return (
        plain(f"▲ {words}", f"bold {WARN}")
        if max(forces_n.values()) >= _HARD_N
        else plain(f"● {words}", ACCENT)
    )


def _rounded_n(force_n: float) -> int:
    """The estimate is no finer than this, and a figure that keeps changing draws the eye."""
    step_n = 5 if force_n < _HARD_N else 10
    return step_n * round(force_n / step_n)


def health_text(status: StationStatus, contacts: Sequence[ArmContact] = (), width: int = 0) -> Text:
    """Return one line on the arms' state, the motors' heat, lost replies and the cameras, and any contact.

    Contact stands at the right end of `width`. Short of room, it takes the place of what is in order.
    """
    arms = status.arms
    parts = [marked(*_ARMS[arms.state]) + Text(f" {arms.rate_hz:.0f} Hz", MUTED)]
    if temperatures_c := [
        temperature_c for temperature_c in arms.temperature_c if math.isfinite(temperature_c)
    ]:
        hottest_c = max(temperatures_c)
        parts.append(marked("warn" if hottest_c >= WARM_C else "ok", f"motors {hottest_c:.0f} °C"))
    if offset_deg := round(math.degrees(max(map(abs, arms.leader_offset_rad), default=0))):
        parts.append(Text(f"offset {offset_deg}°", MUTED))
    if arms.lost_replies:
        parts.append(marked("warn", f"{arms.lost_replies:,} lost replies"))
    if failing := [camera.name for camera in status.cameras if camera.problem]:
        parts.append(marked("fail", ", ".join(failing)))
    elif status.cameras:
        slowest = min(camera.fps for camera in status.cameras)
        parts.append(marked("ok", "cameras") + Text(f" {slowest:.0f} fps", MUTED))
    if status.take and status.take.repeated_frames:
        parts.append(marked("warn", f"{counted(status.take.repeated_frames, 'frame')} missed"))
    gap = Text("   ")
    if not (contact := contact_text(contacts)):
        return gap.join(parts)
    room = max(width - contact.cell_len - 2, 1)
    for part in parts[:0:-1]:
        if gap.join(parts).cell_len > room and part.plain.startswith("✓"):
            parts.remove(part)
    health = gap.join(parts)
    health.truncate(room, overflow="ellipsis", pad=True)
    return Text.assemble(health, "  ", contact)
