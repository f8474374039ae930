"""For each state of a trial: the banner, the pedals and the panels. None may tell which policy runs."""

from rich.text import Text

from goodtake.catalog.trials import Trial
from goodtake.collect.campaign_file import Task
from goodtake.collect.status import ArmState, StationStatus
from goodtake.episodes.episode import Ending
from goodtake.tui.palette import ACCENT, BAD, GOOD, MUTED, VIOLET, WARN, marked
from goodtake.tui.shift.faces import HOLD, LEAVE, Control, Face, arms_face, set_up, trouble_of, waiting_face
from goodtake.tui.shift.sounds import Cue
from goodtake.tui.shift.worker import Phase
from goodtake.tui.trials.driver import TrialState
from goodtake.tui.trials.scores import Score
from goodtake.tui.widgets.panel import clipped, lines, meter


def trial_face(
    state: TrialState, status: StationStatus | None, task: Task, simulated: bool, chosen: Score | None
) -> Face:
    """`chosen` is the score that the middle pedal would give, once it may give one."""
    if status is None or state.phase in (Phase.OPENING, Phase.CLOSED):
        return waiting_face(state.phase)
    if state.phase is Phase.STARTING:
        return Face("WAIT", VIOLET, "The policy is about to start.", "Any pedal holds the arms.", (HOLD,) * 3)
    if state.phase is Phase.SAVING or (state.mid_take and not status.take):
        return Face("SAVING", MUTED, "Sealing the recording.", "", (HOLD, None, None), cue=Cue.STOP)
    if state.mid_take and status.take:
        return _under_way(state, status, task, status.take.elapsed_s)
    if face := arms_face(status.arms):
        return face
    if state.phase is Phase.HANDING_OVER:
        return Face("SYNC", VIOLET, status.arms.reason, "Any pedal holds the arms.", (HOLD,) * 3)
    if state.phase is Phase.VERDICT:
        return _scoring(state, task, simulated, chosen)
    return _between_trials(state, status, simulated)


def place_of(state: TrialState) -> str:
    """Such as "Warm-up 2 of 10"."""
    if (trial := state.trial) is None:
        return ""
    done, planned = _count(state, trial.batch)
    if not trial.batch:
        return f"Warm-up {done + 1} of {planned}"
    return f"Trial {done + 1} of {planned}, batch {trial.batch} of {state.standing.trials[-1].batch}"


def progress_text(state: TrialState, width: int, height: int) -> Text:
    """The warm-ups and the batches, from the one before this. Then the score so far."""
    results, trials = state.standing.results, state.standing.trials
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
        rows.append(meter(done, planned, width))
    return lines(*rows, *totals)


def latest_text(trials: list[Trial], width: int, height: int) -> Text:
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
    waiting = [trial.waiting for trial in state.standing.trials if trial.batch == batch]
    return waiting.count(False), len(waiting)


def _under_way(state: TrialState, status: StationStatus, task: Task, elapsed_s: float) -> Face:
    clock = "{}:{:02}".format(*divmod(int(elapsed_s), 60))
    if state.phase is Phase.RECORDING:
        detail = trouble_of(status) or f"The policy drives, for at most {state.longest_s:g} s."
        controls = (Control("Take over…", "take_over"), HOLD, Control("Stop and score", "stop"))
        return Face(f"RUN {clock}", BAD, task.instruction, detail, controls, cue=Cue.START)
    controls = (
        Control("Discard", f"stop_correction('{Ending.DISCARDED}')"),
        HOLD,
        Control("Stop", f"stop_correction('{Ending.COMPLETE}')"),
    )
    if status.arms.state is not ArmState.FOLLOW:
        word, colour = ("FAULT", BAD) if status.arms.state is ArmState.FAULT else ("HOLD", WARN)
        advice = "The arms have stopped following. Stop the correction, or discard it."
        return Face(word, colour, status.arms.reason, advice, controls, filled=True, cue=Cue.ALARM)
    detail = trouble_of(status) or "It is recorded as a correction."
    return Face(f"REC {clock}", BAD, "You have the arms. Finish the task.", detail, controls, cue=Cue.START)


def _scoring(state: TrialState, task: Task, simulated: bool, chosen: Score | None) -> Face:
    confirm = chosen and Control(f"Score: {chosen.name}", chosen.action)
    controls = (Control("Up", "move(-1)"), confirm, Control("Down", "move(1)"))
    headline, detail = f"Success: {task.success or task.instruction}", "Was it one?"
    if simulated:
        detail = f"The simulator says: {state.suggestion or 'success'}."
    if state.taken_over:
        headline, detail = "You took over. How did the policy fail?", "No correction was recorded."
        if kept := state.correction:
            detail = f"The correction: {kept.verdict or kept.take.ending}. {kept.coaching}"
    elif state.ended_by:
        advice = "If the policy was not the cause, exclude the trial."
        return Face("STOPPED", WARN, state.ended_by, advice, controls, filled=True, cue=Cue.ALARM)
    return Face("SCORE?", ACCENT, headline, detail, controls, cue=Cue.QUESTION)


def _between_trials(state: TrialState, status: StationStatus, simulated: bool) -> Face:
    arms, results = status.arms, state.standing.results
    if state.trial is None or state.scene is None:
        if results.waiting:
            then = f"{results.waiting:,} trials are left. The cameras are checked again first."
            controls = (LEAVE, None, Control("Next batch", "next_batch"))
            return Face("BREAK", GOOD, "This batch is done.", then, controls, cue=Cue.PASS)
        then = f"`goodtake eval report {state.standing.evaluation.name}` has the rest."
        return Face("DONE", GOOD, f"Success: {results.overall}", then, (None, None, LEAVE), cue=Cue.PASS)
    headline, start = set_up(state.scene), Control("Start…", "ask('start')")
    if simulated or arms.state is ArmState.FOLLOW:
        detail = "Then start the policy." if simulated else "Bring the arms to the start pose, then start."
        word, colour = ("READY", ACCENT) if state.trial.batch else ("WARM UP", VIOLET)
        uncounted = "" if state.trial.batch else " It does not count."
        controls = (LEAVE, None, start._replace(label="Start")) if simulated else (HOLD, None, start)
        return Face(word, colour, headline, trouble_of(status) or detail + uncounted, controls)
    engage = Control("Engage arms", "ask('engage')")
    advice = trouble_of(status) or "Engage the arms, to lead them to the start pose."
    if arms.state is ArmState.OFF:
        return Face("ARMS OFF", MUTED, headline, advice, (LEAVE, None, engage))
    return Face("HOLD", WARN, headline, advice, (start._replace(label="Start from here…"), None, engage))
