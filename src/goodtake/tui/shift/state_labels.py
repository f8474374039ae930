"""Chooses what the banner says, and what the pedals do, in each state of a shift and of the arms."""

from dataclasses import replace

from goodtake.catalog.episodes import EpisodeStatus
from goodtake.collect.status import ArmState, StationStatus, TakeStatus
from goodtake.episodes.episode import Ending
from goodtake.episodes.leader_names import KEYBOARD, allowed_length_s
from goodtake.qa.findings import Verdict
from goodtake.shifts.sealed_takes import TakeOutcome
from goodtake.shifts.shift import Shift
from goodtake.shifts.take_cycle import Phase
from goodtake.tui.palette import BAD, MUTED, WARN, colour_of
from goodtake.tui.shift.arm_labels import (
    arms_banner,
    first_warning,
    stopped_in_take_banner,
    with_hold_shown,
)
from goodtake.tui.shift.banner_content import (
    HOLD,
    BannerContent,
    PedalAction,
    PedalActions,
)
from goodtake.tui.shift.between_labels import between_takes_banner, break_banner
from goodtake.tui.shift.sounds import SoundCue

_STOP = PedalAction("Stop", "stop")
_VERDICT_CUES = {Verdict.PASS: SoundCue.PASS, Verdict.FLAG: SoundCue.FLAG, Verdict.REJECT: SoundCue.REJECT}
WAITS = {
    Phase.OPENING: "Opening the rig.",
    Phase.PREPARING: "Choosing the next scene.",
    Phase.CLOSED: "Closing the rig.",
}
"""The phases in which the operator can only wait, each with what the banner says."""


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
    if (break_s := shift.clock.present_break_s) is not None:
        return with_hold_shown(break_banner(status.arms, break_s), status.arms)
    if state.phase is not Phase.VERDICT:
        return with_hold_shown(between_takes_banner(shift, status), status.arms)
    outcome = state.outcomes[-1]
    content = replace(verdict_banner(outcome, number), take_number=number)
    if outcome.take.ending is Ending.INTERRUPTED:
        return content
    if status.arms.state is ArmState.HOLD and not content.detail:
        content = replace(content, detail="The arms are holding.")
    return with_hold_shown(content, status.arms, f"Take {number}: {outcome.verdict or outcome.take.ending}.")


def waiting_banner(phase: Phase) -> BannerContent:
    """Return the banner for a phase in which the operator can only wait."""
    return BannerContent("WAIT", MUTED, WAITS.get(phase, WAITS[Phase.OPENING]))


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
        if shift.rig.info.jog_leader == KEYBOARD and take.step + 1 < len(task.steps):
            detail += ". Press b when it is done."
    if task.length_s and take.elapsed_s > (
        longest_s := allowed_length_s(task.length_s, shift.leader_name)[1]
    ):
        detail = f"▲ Past the task's limit of {longest_s:g} s."
    return BannerContent(
        f"REC {minutes}:{seconds:02}",
        BAD,
        headline,
        first_warning(status) or detail,
        pedals,
        cue=SoundCue.START,
    )
