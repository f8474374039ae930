"""For each state of a shift: the word on the banner, what it says beside it, and what the pedals do."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from goodtake.catalog.episodes import Status
from goodtake.collect.status import ArmsStatus, ArmState, StationStatus, TakeStatus
from goodtake.episodes.episode import Ending
from goodtake.tui.palette import ACCENT, BAD, GOOD, MUTED, VIOLET, WARN, colour_of
from goodtake.tui.shift.driver import ShiftState
from goodtake.tui.shift.sounds import Cue
from goodtake.tui.shift.worker import MOVING, Phase
from goodtake.workflows.recording import Scene
from goodtake.workflows.takes import TakeOutcome


class Control(NamedTuple):
    label: str
    action: str
    """Of the screen."""


type Controls = tuple[Control | None, Control | None, Control | None]


@dataclass(frozen=True)
class Face:
    word: str
    colour: str
    headline: str
    detail: str = ""
    controls: Controls = (None, None, None)
    """Left, middle and right."""
    filled: bool = False
    """The whole banner takes the colour."""
    cue: Cue | None = None


HOLD = Control("Hold arms", "hold")
_SKIP = Control("Skip cell", "skip")
LEAVE = Control("Leave", "leave")
CANCEL = Control("Cancel", "cancel")
_DISCARD = Control("Discard", "end('discarded')")
_UNDO = Control("Undo", "undo")
_VERDICT_CUES = {"pass": Cue.PASS, "flag": Cue.FLAG, "reject": Cue.REJECT}

# A move is asked for on an outer pedal and confirmed on the middle one, so a stuck pedal moves nothing.
QUESTIONS = {
    "engage": Face(
        "ENGAGE?", VIOLET, "The followers will move to the leaders.",
        "Stand clear of the followers, and hold the leaders in a like pose.",
        (CANCEL, Control("Yes, engage", "confirm"), CANCEL),
    ),
    "start": Face(
        "START?", VIOLET, "The policy will drive the arms.",
        "Stand clear, with a hand on the emergency stop. Any pedal stops it.",
        (CANCEL, Control("Yes, start", "confirm"), CANCEL),
    ),
    "take_over": Face(
        "TAKEOVER?", VIOLET, "The followers will move to the leaders.",
        "Hold the leaders in a like pose. The trial then counts as a failure.",
        (CANCEL, Control("Yes, take over", "confirm"), CANCEL),
    ),
    "park": Face(
        "PARK?", VIOLET, "The followers will move slowly to rest, then switch off.",
        "Clear their way, and empty the grippers.",
        (CANCEL, Control("Yes, park", "confirm"), CANCEL),
    ),
    "release": Face(
        "RELEASE?", BAD, "The motors will switch off, and raised arms FALL.",
        "Have someone support both followers first.",
        (CANCEL, Control("Yes, release", "confirm"), CANCEL), filled=True,
    ),
    "leave": Face(
        "PARK?", VIOLET, "Park the arms before you leave?",
        "They move slowly to rest and switch off. Otherwise they stay holding.",
        (CANCEL, Control("Park and leave", "confirm"), Control("Leave holding", "close")),
    ),
    "abandon": Face(
        "LEAVE?", VIOLET, "The arms have a fault, and cannot be parked.",
        "Motors that still work stay on. The next start takes them back.",
        (CANCEL, Control("Yes, leave", "close"), CANCEL),
    ),
}  # fmt: skip


def face_of(state: ShiftState, status: StationStatus | None, simulated: bool) -> Face:
    if status is None or state.phase in (Phase.OPENING, Phase.CLOSED):
        return waiting_face(state.phase)
    if state.phase is Phase.SAVING:
        return Face("SAVING", MUTED, "Sealing and checking the take.", "", (HOLD, None, None), cue=Cue.STOP)
    if state.phase is Phase.RECORDING and status.take:
        return _recording(state, status, status.take)
    if face := arms_face(status.arms):
        return face
    if state.phase is Phase.VERDICT:
        return verdict_face(state.outcomes[-1])
    return _between_takes(state, status, simulated)


def waiting_face(phase: Phase) -> Face:
    return Face("WAIT", MUTED, "Opening the rig." if phase is Phase.OPENING else "Closing the rig.")


def arms_face(arms: ArmsStatus) -> Face | None:
    """For arms that have a fault, or are on their way somewhere."""
    if arms.state is ArmState.FAULT:
        advice = "Mend the cause, then clear the fault. If it stays, support the arms and release them."
        controls = (Control("Release…", "ask('release')"), None, Control("Clear fault", "clear_fault"))
        return Face("FAULT", BAD, arms.reason, advice, controls, filled=True, cue=Cue.ALARM)
    if arms.state in MOVING:
        word = {ArmState.ALIGN: "ALIGN", ArmState.RAMP: "SYNC", ArmState.PARK: "PARKING"}[arms.state]
        return Face(word, VIOLET, arms.reason, "Any pedal holds the arms.", (HOLD, HOLD, HOLD))
    return None


def verdict_face(outcome: TakeOutcome) -> Face:
    take = outcome.take
    again = Control("Try again", "next")
    if take.ending is Ending.INTERRUPTED:
        why = outcome.problem or "The recording was cut short."
        kept = "What was recorded is kept, and never counted."
        return Face("STOPPED", BAD, why, kept, (HOLD, None, again), filled=True, cue=Cue.ALARM)
    if take.ending is not Ending.COMPLETE:
        undo = (_UNDO, None, again) if take.ending is Ending.DISCARDED else (None, _UNDO, again)
        kept = "Its files stay, so this can be undone."
        return Face(take.ending.upper(), MUTED, "The take does not count.", kept, undo, cue=Cue.DISCARD)
    controls: Controls = (_DISCARD, Control("Mark failed", "end('failed')"), Control("Next scene", "next"))
    if take.status is Status.REJECTED:
        controls = (HOLD, None, again)
    if (verdict := outcome.verdict) is None:
        return Face("SAVED", WARN, outcome.coaching, "", controls, cue=Cue.FLAG)
    seen = outcome.fault.message if outcome.fault and outcome.fault.message != outcome.coaching else ""
    face = Face(verdict.upper(), colour_of(verdict), outcome.coaching, outcome.sag or seen, controls)
    return replace(face, filled=True, cue=_VERDICT_CUES[verdict])


def _recording(state: ShiftState, status: StationStatus, take: TakeStatus) -> Face:
    task = state.assignment.campaign.recordable().task
    more = Control("Next step", "step") if take.step + 1 < len(task.steps) else None
    controls = (_DISCARD, more, Control("Stop", "end('complete')"))
    if status.arms.state is not ArmState.FOLLOW:
        word, colour = ("FAULT", BAD) if status.arms.state is ArmState.FAULT else ("HOLD", WARN)
        advice = "The arms have stopped following. Stop the take, or discard it."
        return Face(word, colour, status.arms.reason, advice, controls, filled=True, cue=Cue.ALARM)
    minutes, seconds = divmod(int(take.elapsed_s), 60)
    headline, detail = task.instruction, ""
    if task.steps:
        headline, detail = task.steps[take.step], f"Step {take.step + 1} of {len(task.steps)}"
    if task.length_s and take.elapsed_s > task.length_s[1]:
        detail = f"▲ Past the task's limit of {task.length_s[1]:g} s."
    return Face(
        f"REC {minutes}:{seconds:02}", BAD, headline, trouble_of(status) or detail, controls, cue=Cue.START
    )


def _between_takes(state: ShiftState, status: StationStatus, simulated: bool) -> Face:
    arms, scene = status.arms, state.scene
    left = {ArmState.OFF: LEAVE, ArmState.HOLD: Control("Park…", "ask('park')")}.get(arms.state, HOLD)
    if scene is None:
        why = "Each is recorded, skipped in this shift, or waiting for a lead."
        return Face("DONE", GOOD, "No cell is open.", why, (left, None, LEAVE))
    if arms.state is not ArmState.FOLLOW:
        controls = (left, _SKIP, Control("Engage arms", "ask('engage')"))
        advice = trouble_of(status) or "Set the scene, then engage the arms."
        if arms.state is ArmState.OFF:
            return Face("ARMS OFF", MUTED, arms.reason, advice, controls)
        return Face("HOLD", WARN, arms.reason, advice, controls, cue=Cue.DISCARD)
    then = (
        "A scripted operator does the take, and stops it."
        if simulated
        else "Then take the leaders, and start."
    )
    detail = trouble_of(status) or then
    return Face("READY", ACCENT, set_up(scene), detail, (left, _SKIP, Control("Start", "start")))


def set_up(scene: Scene) -> str:
    changes = ", ".join(f"{axis} {scene.cell.values[axis]}" for axis in scene.changed)
    return "The same scene again." if scene.again else f"Set up: {changes or scene.cell}"


def trouble_of(status: StationStatus) -> str:
    troubles = [*(camera.problem for camera in status.cameras if camera.problem), *status.arms.warnings]
    return f"▲ {troubles[0]}" if troubles else ""
