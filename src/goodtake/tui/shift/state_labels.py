"""Chooses what the banner says, and what the pedals do, in each state of a shift and of the arms."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from goodtake.catalog.episodes import EpisodeStatus
from goodtake.collect.status import ArmsStatus, ArmState, StationStatus, TakeStatus
from goodtake.episodes.episode import Ending
from goodtake.qa.findings import Verdict
from goodtake.rigs.stop_reasons import StopCause
from goodtake.shifts.confirmations import (
    Question,
    is_unasked_hold,
    leaders_need_power,
    question_before_following,
)
from goodtake.shifts.sealed_takes import TakeOutcome
from goodtake.shifts.shift import Shift, ShiftState
from goodtake.shifts.take_cycle import MOVING, Phase, SceneSetup
from goodtake.tui.palette import ACCENT, BAD, GOOD, MUTED, VIOLET, WARN, colour_of
from goodtake.tui.shift.sounds import SoundCue


class PedalAction(NamedTuple):
    """What a pedal does in one state: its label, and the screen's action that it runs."""

    label: str
    action: str
    """The name and arguments of a Textual action of the screen."""
    steps_through_a_list: bool = False
    """True if the action only moves a cursor, so that quick presses all count."""


type PedalActions = tuple[PedalAction | None, PedalAction | None, PedalAction | None]


@dataclass(frozen=True)
class BannerContent:
    """What the banner shows in one state, with the pedals' actions and the sound that go with it."""

    word: str
    colour: str
    headline: str
    detail: str = ""
    pedals: PedalActions = (None, None, None)
    """The actions of the left, middle and right pedal."""
    filled: bool = False
    """True if the whole banner takes the colour, and not only its word."""
    cue: SoundCue | None = None
    more: tuple[PedalAction, ...] = ()
    """Further choices. The middle pedal steps through them, and the right pedal takes one."""
    take_number: int | None = None
    """The number of the take on the banner, which is the only one that may be discarded or marked."""


def asking(label: str, question: Question) -> PedalAction:
    """Return a pedal's action that opens a question."""
    return PedalAction(label, f"ask('{question}')")


HOLD = PedalAction("Hold arms", "hold")
"""The left pedal's only meaning while a rig is open."""
ENGAGE = asking("Engage arms", Question.ENGAGE)
PARK = asking("Park…", Question.PARK)
RELEASE = asking("Release…", Question.RELEASE)
"""The choice that asks to release the arms. It comes last, so that one press too many does not reach it."""
LEAVE = PedalAction("Leave", "leave(True)")
CANCEL = PedalAction("Cancel", "cancel")
HOLD_AND_CANCEL = PedalAction("Hold and cancel", "hold")
_SKIP = PedalAction("Skip cell", "skip")
_STOP = PedalAction("Stop", "stop")
_VERDICT_CUES = {Verdict.PASS: SoundCue.PASS, Verdict.FLAG: SoundCue.FLAG, Verdict.REJECT: SoundCue.REJECT}
WAITS = {
    Phase.OPENING: "Opening the rig.",
    Phase.PREPARING: "Choosing the next scene.",
    Phase.CLOSED: "Closing the rig.",
}
"""The phases in which the operator can only wait, each with what the banner says."""


def _yes_or_cancel(label: str) -> PedalActions:
    return HOLD_AND_CANCEL, PedalAction(label, "confirm"), CANCEL


# The pedal that asks a question never confirms it, so a stuck pedal moves nothing. The right pedal asks and
# the middle one confirms, except for a take-over, which the middle one asks for.
_POWER = BannerContent(
    "POWER?", VIOLET, "The leaders' motors will switch on, and take their weight.",
    "Let each leader hang straight down, and keep clear.", _yes_or_cancel("Yes, power"),
)  # fmt: skip
QUESTIONS = {
    Question.POWER_LEADERS: _POWER,
    Question.POWER_TO_TAKE_OVER: replace(
        _POWER, pedals=(HOLD_AND_CANCEL, CANCEL, PedalAction("Yes, power", "confirm"))
    ),
    Question.ENGAGE: BannerContent(
        "ENGAGE?", VIOLET, "The followers will move to the leaders.",
        "Stand clear of the followers, and hold the leaders in the same pose.", _yes_or_cancel("Yes, engage"),
    ),
    Question.START_POLICY: BannerContent(
        "START?", VIOLET, "The policy will drive the arms.",
        "Stand clear, with a hand on the emergency stop. Any pedal stops it.", _yes_or_cancel("Yes, start"),
    ),
    Question.TAKE_OVER: BannerContent(
        "TAKEOVER?", VIOLET, "The followers will move to the leaders.",
        "Match the leaders to them. The trial then counts as failed.",
        (HOLD_AND_CANCEL, CANCEL, PedalAction("Yes, take over", "confirm")),
    ),
    Question.PARK: BannerContent(
        "PARK?", VIOLET, "The followers will move slowly to rest, then switch off.",
        "Clear their way, and empty the grippers.", _yes_or_cancel("Yes, park"),
    ),
    Question.CLEAR_FAULT: BannerContent(
        "CLEAR?", VIOLET, "Tripped motors will switch on again.",
        "Stand clear. Each joint is then held where it lies.", _yes_or_cancel("Yes, clear"),
    ),
    Question.CLEAR_WHILE_OFF: BannerContent(
        "CLEAR?", VIOLET, "The motor's fault will be cleared.",
        "The arms stay switched off.", _yes_or_cancel("Yes, clear"),
    ),
    Question.RELEASE: BannerContent(
        "RELEASE?", BAD, "The motors will switch off, and raised arms FALL.",
        "Have someone support both followers first.", _yes_or_cancel("Yes, release"), filled=True,
    ),
    Question.PARK_AND_LEAVE: BannerContent(
        "PARK?", VIOLET, "Park the arms before you leave?",
        "They move slowly to rest and switch off. Otherwise they stay holding.",
        (CANCEL, PedalAction("Park and leave", "confirm"), PedalAction("Leave holding", "close")),
    ),
    Question.PARK_AND_LEAVE_BY_PEDAL: BannerContent(
        "PARK?", VIOLET, "Park the arms before you leave?",
        "They move slowly to rest and switch off. Otherwise they stay holding.",
        (CANCEL, PedalAction("Park and leave", "confirm"), asking("Leave holding…", Question.LEAVE_HOLDING)),
    ),
    Question.LEAVE_HOLDING: BannerContent(
        "LEAVE?", VIOLET, "The arms will stay holding, with their motors on.",
        "The next start takes them back.", _yes_or_cancel("Yes, leave"),
    ),
    Question.LEAVE_WITH_FAULT: BannerContent(
        "LEAVE?", VIOLET, "The arms have a fault, and cannot be parked.",
        "Motors that are on stay on. The next start takes them back.", _yes_or_cancel("Yes, leave"),
    ),
}  # fmt: skip


def shift_banner(shift: Shift, status: StationStatus | None) -> BannerContent:
    """Return the banner for a shift's phase and the state of its arms."""
    state = shift.state
    if status is None or state.phase in WAITS:
        return waiting_banner(state.phase)
    number = state.take_number
    if state.phase is Phase.SAVING or (state.phase is Phase.RECORDING and not status.take):
        saving = f"Saving and checking take {number}."
        return BannerContent(
            "SAVING", MUTED, saving, "", (HOLD, None, None), cue=SoundCue.STOP, take_number=number
        )
    if state.phase is Phase.RECORDING and status.take:
        return replace(_recording(shift, status, status.take), take_number=number)
    if content := arms_banner(status.arms):
        return content
    if state.phase is not Phase.VERDICT:
        return with_hold_shown(_between_takes(state, status, shift.table is not None), status.arms)
    outcome = state.outcomes[-1]
    content = replace(verdict_banner(outcome, number), take_number=number)
    if outcome.take.ending is Ending.INTERRUPTED:
        return content
    if status.arms.state is ArmState.HOLD and not content.detail:
        content = replace(content, detail="The arms are holding.")
    return with_hold_shown(content, status.arms, f"Take {number}: {outcome.verdict or outcome.take.ending}.")


def with_hold_shown(content: BannerContent, arms: ArmsStatus, detail: str = "") -> BannerContent:
    """Turn a banner into an alarm, with the same pedals, if the arms hold and nobody asked them to."""
    if not is_unasked_hold(arms):
        return content
    return replace(
        content,
        word="HOLD",
        colour=WARN,
        headline=arms.reason,
        detail=detail,
        filled=True,
        cue=SoundCue.ALARM,
    )


def with_more(content: BannerContent, label: str, *more: PedalAction) -> BannerContent:
    """Return a banner with further choices behind its middle pedal."""
    left, _, right = content.pedals
    return replace(
        content, pedals=(left, PedalAction(label, "more", steps_through_a_list=True), right), more=more
    )


def choice_banner(content: BannerContent, index: int) -> BannerContent:
    """Return a banner with one of its further choices on the right pedal."""
    onward = f"Next: {content.more[index + 1].label}" if index + 1 < len(content.more) else "Back"
    choices = "   ".join(
        "▶ " * (at == index) + each.label.rstrip("…") for at, each in enumerate(content.more)
    )
    pedals = (
        HOLD_AND_CANCEL,
        PedalAction(onward.rstrip("…"), "more", steps_through_a_list=True),
        content.more[index],
    )
    return replace(content, headline="The right pedal chooses:", detail=choices, pedals=pedals)


def waiting_banner(phase: Phase) -> BannerContent:
    """Return the banner for a phase in which the operator can only wait."""
    return BannerContent("WAIT", MUTED, WAITS.get(phase, WAITS[Phase.OPENING]))


def arms_banner(arms: ArmsStatus) -> BannerContent | None:
    """Return the banner for arms that have a fault or are aligning, catching up or parking, or else None."""
    if arms.state is ArmState.FAULT:
        return _fault(arms)
    if arms.state in MOVING:
        words = {ArmState.ALIGN: "ALIGN", ArmState.RAMP: "SYNC", ArmState.PARK: "PARKING"}
        word = words.get(arms.state, "MOVING")
        return BannerContent(word, VIOLET, arms.reason, "Any pedal holds the arms.", (HOLD, HOLD, HOLD))
    return None


def tripped_banner(arms: ArmsStatus) -> BannerContent | None:
    """The banner for arms that are off, and cannot be engaged until a motor's fault is cleared."""
    if question_before_following(arms) is not Question.CLEAR_WHILE_OFF:
        return None
    pedals = (HOLD, None, asking("Clear fault…", Question.CLEAR_WHILE_OFF))
    advice = "The arms are off. Clear the fault to engage them."
    return BannerContent("TRIPPED", BAD, arms.reason, advice, pedals, cue=SoundCue.REJECT)


def stopped_in_take_banner(
    arms: ArmsStatus, take: TakeStatus, discard: PedalAction, stop: PedalAction
) -> BannerContent | None:
    """The banner for a take or a correction in which the arms no longer follow."""
    if arms.state is ArmState.FOLLOW and not take.rig_trouble:
        return None
    word, colour = ("FAULT", BAD) if arms.state is ArmState.FAULT else ("HOLD", WARN)
    content = BannerContent(word, colour, arms.reason, "Stop the take, or discard it.", (HOLD, discard, stop))
    if take.rig_trouble:
        advice = "Stop the take. It will not count against you."
        content = BannerContent(word, colour, take.rig_trouble, advice, (HOLD, None, stop))
    return replace(content, filled=True, cue=SoundCue.ALARM)


def verdict_banner(outcome: TakeOutcome, number: int) -> BannerContent:
    """The banner with a take's verdict. The middle pedal cycles it: discarded, failed, and as recorded."""
    take = outcome.take
    again = PedalAction("Try again", "next")
    if take.ending is Ending.INTERRUPTED:
        why = outcome.problem or "The recording was cut short."
        kept = f"Take {number} is kept, and not counted against you."
        return BannerContent("STOPPED", BAD, kept, why, (HOLD, None, again), filled=True, cue=SoundCue.ALARM)
    if take.ending is not Ending.COMPLETE:
        change, kept = PedalAction("Undo", "end('complete')"), "Its files stay, so this can be undone."
        if take.ending is Ending.DISCARDED:
            change = PedalAction("Mark failed", "end('failed')")
            kept = "To undo, press u, or the middle pedal twice."
        uncounted = f"Take {number} does not count."
        return BannerContent(
            take.ending.upper(), MUTED, uncounted, kept, (HOLD, change, again), cue=SoundCue.DISCARD
        )
    pedals: PedalActions = (
        HOLD,
        PedalAction(f"Discard take {number}", "end('discarded')"),
        PedalAction("Next scene", "next"),
    )
    if take.status is EpisodeStatus.REJECTED:
        pedals = (HOLD, None, again)
    if (verdict := outcome.verdict) is None:
        return BannerContent("SAVED", WARN, outcome.coaching, "", pedals, cue=SoundCue.FLAG)
    seen = outcome.fault.message if outcome.fault and outcome.fault.message != outcome.coaching else ""
    content = BannerContent(
        verdict.upper(), colour_of(verdict), outcome.coaching, outcome.quality_drop or seen, pedals
    )
    return replace(content, filled=True, cue=_VERDICT_CUES[verdict])


def _fault(arms: ArmsStatus) -> BannerContent:
    content = BannerContent("FAULT", BAD, arms.reason, filled=True, cue=SoundCue.ALARM)
    if arms.cause is StopCause.CONTROL_PROCESS_LOST:
        return replace(content, pedals=(HOLD, None, LEAVE))
    if arms.cause is StopCause.SWITCH_OFF_FAILED:
        advice, again = "Release again, or cut the arms' power.", RELEASE._replace(label="Release again…")
        content = replace(content, headline=advice, detail=arms.reason, pedals=(HOLD, None, again))
        return with_more(content, "Leave…", LEAVE)
    advice = "Fix the cause, then clear the fault."
    content = replace(
        content, detail=advice, pedals=(HOLD, None, asking("Clear fault…", Question.CLEAR_FAULT))
    )
    return with_more(content, "Leave or release…", LEAVE, RELEASE)


def _recording(shift: Shift, status: StationStatus, take: TakeStatus) -> BannerContent:
    if content := stopped_in_take_banner(
        status.arms, take, PedalAction("Discard", "end('discarded')"), _STOP
    ):
        return content
    scene = shift.state.scene
    task = shift.assignment.campaign.recordable().task_in(scene.cell.values if scene else {})
    pedals = (HOLD, PedalAction("Next step", "step") if take.step + 1 < len(task.steps) else None, _STOP)
    minutes, seconds = divmod(int(take.elapsed_s), 60)
    headline, detail = task.instruction, ""
    if task.steps:
        headline, detail = task.steps[take.step], f"Step {take.step + 1} of {len(task.steps)}"
    if task.length_s and take.elapsed_s > task.length_s[1]:
        detail = f"▲ Past the task's limit of {task.length_s[1]:g} s."
    return BannerContent(
        f"REC {minutes}:{seconds:02}",
        BAD,
        headline,
        first_warning(status) or detail,
        pedals,
        cue=SoundCue.START,
    )


def _between_takes(state: ShiftState, status: StationStatus, is_scripted: bool) -> BannerContent:
    arms, scene = status.arms, state.scene
    if scene is None:
        why = "Every cell is recorded, skipped in this shift, or waiting for a lead."
        content = BannerContent("DONE", GOOD, "No cell is open.", why, (HOLD, None, LEAVE))
        if state.halted:
            pedals = (HOLD, None, PedalAction("Check again", "next"))
            content = BannerContent("WAIT", WARN, "No take can begin now.", state.halted, pedals)
            more = (LEAVE,) if arms.state is ArmState.OFF else (PARK, LEAVE, RELEASE)
            return with_more(content, "Leave…" if arms.state is ArmState.OFF else "Park, leave…", *more)
        return (
            content if arms.state is ArmState.OFF else with_more(content, "Park or release…", PARK, RELEASE)
        )
    if tripped := tripped_banner(arms):
        return tripped
    if arms.state is not ArmState.FOLLOW:
        advice = first_warning(status) or "Set the scene, then engage the arms."
        engage = ENGAGE._replace(label="Power leaders…") if leaders_need_power(arms) else ENGAGE
        if arms.state is ArmState.OFF:
            return BannerContent("ARMS OFF", MUTED, arms.reason, advice, (HOLD, _SKIP, engage))
        content = BannerContent("HOLD", WARN, arms.reason, advice, (HOLD, None, engage), cue=SoundCue.DISCARD)
        return with_more(content, "Park, skip, leave…", PARK, _SKIP, LEAVE, RELEASE)
    if state.scene_doubts:
        return _doubted(state.scene_doubts, is_scripted)
    then = (
        "A scripted operator does the take, and stops it."
        if is_scripted
        else "Then take the leaders, and start."
    )
    detail = first_warning(status) or then
    return BannerContent(
        "READY", ACCENT, scene_instruction(scene), detail, (HOLD, _SKIP, PedalAction("Start", "start"))
    )


def _doubted(doubts: tuple[str, ...], is_scripted: bool) -> BannerContent:
    """The banner for a scene that the check questions. Overriding takes two pedals, so no slip does it."""
    mend = (
        "The scripted operator mends it, if you check again." if is_scripted else "Mend it, and check again."
    )
    pedals = (HOLD, None, PedalAction("Check again", "start"))
    content = BannerContent(
        "SCENE?", WARN, doubts[0], " ".join(doubts[1:]) or mend, pedals, cue=SoundCue.FLAG
    )
    return with_more(content, "Start anyway, skip…", PedalAction("Start anyway", "start_anyway"), _SKIP)


def scene_instruction(scene: SceneSetup) -> str:
    """Return the sentence that says what to change on the table for a scene."""
    changes = ", ".join(f"{axis} {scene.cell.values[axis]}" for axis in scene.changed)
    return "The same scene again." if scene.again else f"Set up: {changes or scene.cell}"


def first_warning(status: StationStatus) -> str:
    """Return the first problem of a camera or warning of the arms, or an empty string."""
    troubles = [*(camera.problem for camera in status.cameras if camera.problem), *status.arms.warnings]
    return f"▲ {troubles[0]}" if troubles else ""
