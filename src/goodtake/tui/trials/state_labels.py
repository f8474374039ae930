"""Chooses the banner, the pedals' actions and the panels' text in each state of a trial.

None of them may tell which policy is running.
"""

from rich.text import Text

from goodtake.base.plurals import counted
from goodtake.catalog.trials import Trial
from goodtake.collect.status import ArmState, StationStatus, TakeStatus
from goodtake.episodes.episode import Ending
from goodtake.evaluate.failures import SERVER_FAILED
from goodtake.evaluate.trial_run import TrialRun
from goodtake.evaluate.trial_state import TrialState
from goodtake.shifts.confirmations import Question
from goodtake.shifts.take_cycle import Phase
from goodtake.tui.palette import ACCENT, BAD, GOOD, MUTED, VIOLET, WARN, marked
from goodtake.tui.shift.arm_labels import (
    arms_banner,
    first_warning,
    stopped_in_take_banner,
    tripped_banner,
    with_hold_shown,
)
from goodtake.tui.shift.banner_content import (
    ENGAGE,
    HOLD,
    LEAVE,
    PARK,
    RELEASE,
    BannerContent,
    PedalAction,
    asking,
    with_more,
)
from goodtake.tui.shift.between_labels import scene_instruction
from goodtake.tui.shift.sounds import SoundCue
from goodtake.tui.shift.state_labels import WAITS, waiting_banner
from goodtake.tui.trials.scores import ScoreOption
from goodtake.tui.widgets.panel import clipped, lines, progress_bar


def trial_banner(
    run: TrialRun, state: TrialState, status: StationStatus | None, chosen: ScoreOption | None
) -> BannerContent:
    """Return the banner for a trial's phase. `chosen` is the score that the middle pedal may give now."""
    if status is None or state.phase in WAITS:
        return waiting_banner(state.phase)
    if state.phase is Phase.STARTING:
        headline = "The policy is about to start."
        if state.server_wait_s:
            headline = (
                f"Waiting for the policy server, {state.server_wait_s} s. Its first answer can take minutes."
            )
        return BannerContent("WAIT", VIOLET, headline, "Any pedal holds the arms.", (HOLD,) * 3)
    if state.phase is Phase.SAVING or (state.mid_take and not status.take):
        return BannerContent(
            "SAVING", MUTED, "Saving the recording.", "", (HOLD, None, None), cue=SoundCue.STOP
        )
    if state.mid_take and status.take:
        return _under_way(run, state, status, status.take)
    if content := arms_banner(status.arms):
        return content
    if state.phase is Phase.HANDING_OVER:
        return BannerContent("SYNC", VIOLET, status.arms.reason, "Any pedal holds the arms.", (HOLD,) * 3)
    if state.phase is Phase.VERDICT:
        content = _scoring(run, state, chosen)
        return content if content.filled else with_hold_shown(content, status.arms, "Score the trial.")
    return with_hold_shown(_between_trials(state, status, run.rig.info.simulated), status.arms)


def trial_position(state: TrialState) -> str:
    """Return where the trial is in the plan, such as "Warm-up 2 of 10"."""
    if (trial := state.trial) is None:
        return ""
    done, planned = _count(state, trial.batch)
    if not trial.batch:
        return f"Warm-up {done + 1} of {planned}"
    return f"Trial {done + 1} of {planned}, batch {trial.batch} of {state.evaluation_status.trials[-1].batch}"


def progress_text(state: TrialState, width: int, height: int) -> Text:
    """Return a progress bar for each batch, from the one before this, and then the score so far."""
    results, trials = state.evaluation_status.results, state.evaluation_status.trials
    now = next((trial.batch for trial in trials if trial.waiting), trials[-1].batch)
    totals = [marked("ok", f"{results.overall.successes} of {results.overall.trials}")]
    if excluded := sum(results.exclusions.values()):
        totals.append(marked("warn", f"{excluded} excluded"))
    batches = sorted({trial.batch for trial in trials if trial.batch >= now - 1})
    rows = []
    for batch in batches[: max((height - len(totals)) // 2, 2)]:
        done, planned = _count(state, batch)
        name = f"Batch {batch}" if batch else "Warm-ups"
        rows.append(clipped(f"{name} {done}/{planned}", width, "bold" if batch == now else MUTED))
        rows.append(progress_bar(done, planned, width))
    return lines(*rows, *totals)


def latest_text(trials: list[Trial], width: int, height: int) -> Text:
    """Return a line for each of the latest trials, with its score."""
    rows = []
    for trial in [trial for trial in trials if not trial.waiting][::-1][:height]:
        outcome = marked("ok", "success") if trial.success else marked("fail", trial.failure or "failed")
        row = Text.assemble(
            (f"{trial.number:>3} ", MUTED),
            marked("warn", "excluded") if trial.excluded else outcome,
            ("" if trial.batch else "  warm-up", MUTED),
        )
        row.truncate(width, overflow="ellipsis")
        rows.append(row)
    return lines(*rows) if rows else Text("No trials yet.", MUTED)


def _count(state: TrialState, batch: int) -> tuple[int, int]:
    waiting = [trial.waiting for trial in state.evaluation_status.trials if trial.batch == batch]
    return waiting.count(False), len(waiting)


def _under_way(run: TrialRun, state: TrialState, status: StationStatus, take: TakeStatus) -> BannerContent:
    clock = "{}:{:02}".format(*divmod(int(take.elapsed_s), 60))
    if state.phase is Phase.RECORDING:
        detail = first_warning(status) or f"The policy drives, for at most {run.longest_s:g} s."
        running = (HOLD, PedalAction("Take over…", "take_over"), PedalAction("Stop and score", "stop"))
        return BannerContent(f"RUN {clock}", BAD, run.task.instruction, detail, running, cue=SoundCue.START)
    discard = PedalAction("Discard", f"stop('{Ending.DISCARDED}')")
    stop = PedalAction("Stop", "stop")
    if content := stopped_in_take_banner(status.arms, take, discard, stop):
        return content
    pedals = (HOLD, None, stop)
    detail = first_warning(status) or "It is recorded as a correction."
    return BannerContent(
        f"REC {clock}", BAD, "You have the arms. Finish the task.", detail, pedals, cue=SoundCue.START
    )


def _scoring(run: TrialRun, state: TrialState, chosen: ScoreOption | None) -> BannerContent:
    pedals = (
        HOLD,
        PedalAction(chosen.pedal_label, chosen.action) if chosen else None,
        PedalAction("Next in list", "move(1)", steps_through_a_list=True),
    )
    headline, detail = f"Success means: {run.task.success or run.task.instruction}", "Did the policy succeed?"
    if run.simulator:
        detail = f"The simulator says: {state.suggested_failure or 'success'}."
    if state.taken_over:
        headline, detail = "You took over. How did the policy fail?", "No correction was recorded."
        if kept := state.correction:
            detail = f"The correction: {kept.verdict or kept.take.ending}. {kept.coaching}"
    elif state.early_end:
        advice = "If the policy was not the cause, exclude the trial."
        if state.suggested_exclusion == SERVER_FAILED:
            advice = "The arms hold. Exclude the trial, unless the policy had failed already."
        elif state.suggested_exclusion:
            advice = "The rig failed. Exclude the trial, unless the policy caused that."
        return BannerContent(
            "STOPPED", WARN, state.early_end.reason, advice, pedals, filled=True, cue=SoundCue.ALARM
        )
    return BannerContent("SCORE?", ACCENT, headline, detail, pedals, cue=SoundCue.QUESTION)


def _between_trials(state: TrialState, status: StationStatus, simulated: bool) -> BannerContent:
    arms, results = status.arms, state.evaluation_status.results
    if state.trial is None or state.scene is None:
        if results.waiting:
            left = counted(results.waiting, "trial is", "trials are")
            then = f"{left} left. The cameras are checked again first."
            pedals = (HOLD, None, PedalAction("Next batch", "next_batch"))
            content = BannerContent("BREAK", GOOD, "This batch is done.", then, pedals, cue=SoundCue.PASS)
            return with_more(content, "Leave…", LEAVE)
        then = f"`goodtake eval report {state.evaluation_status.evaluation.name}` has the full results."
        return BannerContent(
            "DONE", GOOD, f"Success: {results.overall}", then, (HOLD, None, LEAVE), cue=SoundCue.PASS
        )
    headline, start = scene_instruction(state.scene), asking("Start…", Question.START_POLICY)
    if simulated or arms.state is ArmState.FOLLOW:
        detail = "Then start the policy." if simulated else "Bring the arms to the start pose, then start."
        word, colour = ("READY", ACCENT) if state.trial.batch else ("WARM UP", VIOLET)
        uncounted = "" if state.trial.batch else " It does not count."
        pedals = (HOLD, None, start._replace(label="Start") if simulated else start)
        return BannerContent(word, colour, headline, first_warning(status) or detail + uncounted, pedals)
    advice = first_warning(status) or "Engage the arms, to lead them to the start pose."
    if arms.state is ArmState.OFF:
        return tripped_banner(arms) or BannerContent(
            "ARMS OFF", MUTED, headline, advice, (HOLD, None, ENGAGE)
        )
    content = BannerContent("HOLD", WARN, headline, advice, (HOLD, None, ENGAGE))
    return with_more(
        content, "Start here, park…", start._replace(label="Start from here…"), PARK, LEAVE, RELEASE
    )
