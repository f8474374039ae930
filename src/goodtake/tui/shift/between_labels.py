"""The banners and the menu of a shift between takes."""

from goodtake.campaigns.problem_reports import PROBLEM_WORDS
from goodtake.collect.status import ArmsStatus, ArmState, StationStatus
from goodtake.shifts.confirmations import (
    Question,
    leaders_need_power,
)
from goodtake.shifts.shift import Shift
from goodtake.shifts.take_cycle import SceneSetup
from goodtake.tui.palette import ACCENT, GOOD, MUTED, WARN
from goodtake.tui.shift.arm_labels import (
    first_warning,
    tripped_banner,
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
from goodtake.tui.shift.sounds import SoundCue

_SKIP = PedalAction("Skip cell", "skip", hint="Pass over this scene for the rest of the shift")
_START = PedalAction("Start", "start")
_START_FROM_HERE = PedalAction("Start here", "start", hint="Record without going to the start pose")
_GO_TO_START = asking("Start pose…", Question.GO_TO_START)._replace(hint="Move the followers there, slowly")
_CLUTCH = asking("Clutch", Question.RELEASE_CLUTCH)._replace(hint="Move the leaders without the followers")
_FOLLOW_FROM_HERE = _CLUTCH._replace(label="Follow…")
_ENGAGE_IN_STEP = ENGAGE._replace(hint="Move the followers to the leaders, with no offset")
_WATCH = PedalAction("Watch take", "watch", hint="Play the last one again, with what the gates saw")
_BREAK = PedalAction("Take a break", "break", hint="Hold the arms, and stop the shift's clock")
_REPORT = PedalAction("Report…", "list_problems", hint="Tell a lead of a problem with the rig or the scene")
_END_SHIFT = LEAVE._replace(label="End shift", hint="Leave the rig, and see the shift's summary")
_MORE = "More…"
PROBLEM_CHOICES = tuple(
    PedalAction(kind.capitalize(), f"report('{kind}')", hint=words) for kind, words in PROBLEM_WORDS.items()
)


def between_takes_banner(shift: Shift, status: StationStatus) -> BannerContent:
    """Return the banner while a scene is being set up, or none is left."""
    state, arms = shift.state, status.arms
    if state.scene is None:
        return _no_scene(shift, arms)
    if tripped := tripped_banner(arms):
        return with_more(tripped, _MORE, _REPORT, _END_SHIFT)
    if arms.state is not ArmState.FOLLOW:
        return _not_following(shift, status)
    if left_s := shift.countdown.left_s:
        cancel = PedalAction("Cancel", "cancel_countdown")
        headline, pedals = "Get ready. The take is about to start.", (HOLD, cancel, cancel)
        return BannerContent(f"GO IN {left_s}", WARN, headline, "", pedals)
    choices = (_SKIP, *_arm_choices(shift), *_shift_choices(shift), _END_SHIFT)
    if state.scene_doubts:
        return _doubted(state.scene_doubts, shift.is_scripted, choices)
    then, right = "Then take the leaders, and start.", _START
    if shift.rig.info.jog_leader:
        then = "Start, and drive with the controls below."
    if shift.is_scripted:
        then = "A scripted operator does the take, and stops it."
    elif state.needs_start_pose:
        then, right, choices = "First go to the start pose.", _GO_TO_START, (_START_FROM_HERE, *choices)
    content = BannerContent(
        "READY", ACCENT, scene_instruction(state.scene), first_warning(status) or then, (HOLD, None, right)
    )
    return with_more(content, "Skip, break, more…", *(each for each in choices if each is not right))


def break_banner(arms: ArmsStatus, length_s: float) -> BannerContent:
    """Return the banner during a break. Its time changes once a minute, so that the screen lies still."""
    since = f"On a break, for {length_s // 60:.0f} min so far." if length_s >= 60 else "On a break."
    resume = PedalAction("Resume", "resume")
    if arms.state is ArmState.OFF:
        content = BannerContent("BREAK", MUTED, since, "The arms are off.", (HOLD, None, resume))
        return with_more(content, _MORE, _END_SHIFT)
    advice = "The arms hold with their motors on. Park them before you walk away."
    content = BannerContent("BREAK", WARN, since, advice, (HOLD, None, resume))
    return with_more(content, "Park, more…", PARK, _END_SHIFT, RELEASE)


def watching_banner(number: int) -> BannerContent:
    """Return the banner above a take that is being watched again."""
    pedals = (HOLD, PedalAction("Pause or play", "play"), PedalAction("Back", "cancel"))
    return BannerContent(
        "PLAYBACK", MUTED, f"Take {number}, as recorded.", "The terminal's pictures are not live.", pedals
    )


def scene_instruction(scene: SceneSetup) -> str:
    """Return the sentence that says what to change on the table for a scene."""
    changes = ", ".join(f"{axis} {scene.cell.values[axis]}" for axis in scene.changed)
    return "The same scene again." if scene.again else f"Set up: {changes or scene.cell}"


def _no_scene(shift: Shift, arms: ArmsStatus) -> BannerContent:
    park, release = ((), ()) if arms.state is ArmState.OFF else ((PARK,), (RELEASE,))
    watch = (_WATCH,) if shift.state.outcomes else ()
    if halted := shift.state.halted:
        pedals = (HOLD, None, PedalAction("Check again", "next"))
        content = BannerContent("WAIT", WARN, "No take can begin now.", halted, pedals)
        return with_more(content, _MORE, *park, _END_SHIFT, *watch, _BREAK, _REPORT, *release)
    why = "Every cell is recorded, skipped in this shift, or waiting for a lead."
    content = BannerContent("DONE", GOOD, "No cell is open.", why, (HOLD, None, _END_SHIFT))
    return with_more(content, _MORE, *park, *watch, _REPORT, *release)


def _not_following(shift: Shift, status: StationStatus) -> BannerContent:
    arms = status.arms
    advice = first_warning(status) or "Set the scene, then engage the arms."
    engage = ENGAGE._replace(label="Power leaders…") if leaders_need_power(arms) else ENGAGE
    if arms.state is ArmState.OFF:
        content = BannerContent("ARMS OFF", MUTED, arms.reason, advice, (HOLD, None, engage))
        return with_more(content, "Skip, break, more…", _SKIP, *_shift_choices(shift), _END_SHIFT)
    content = BannerContent("HOLD", WARN, arms.reason, advice, (HOLD, None, engage), cue=SoundCue.DISCARD)
    arm_choices = _arm_choices(shift)
    if arms.has_arrived and shift.scene:
        right, arm_choices = (_FOLLOW_FROM_HERE, [_ENGAGE_IN_STEP]) if shift.has_clutch else (engage, [])
        detail = first_warning(status) or arms.reason
        content = BannerContent(
            "AT START", ACCENT, scene_instruction(shift.scene), detail, (HOLD, None, right), cue=SoundCue.STEP
        )
    choices = (PARK, _SKIP, _END_SHIFT, *arm_choices, *_shift_choices(shift), RELEASE)
    return with_more(content, "Park, skip, more…", *choices)


def _arm_choices(shift: Shift) -> list[PedalAction]:
    task = shift.assignment.campaign.recordable().task
    has_start_pose = not shift.is_scripted if shift.table else task.start_pose_deg
    return [each for each, is_on in ((_GO_TO_START, has_start_pose), (_CLUTCH, shift.has_clutch)) if is_on]


def _shift_choices(shift: Shift) -> list[PedalAction]:
    label = "Stop counting down" if shift.countdown.length_s else "Count down"
    countdown = PedalAction(label, "countdown", hint="A few seconds between Start and the take")
    return [*([_WATCH] if shift.state.outcomes else []), _BREAK, _REPORT, countdown]


def _doubted(doubts: tuple[str, ...], is_scripted: bool, choices: tuple[PedalAction, ...]) -> BannerContent:
    """The banner for a scene that the check questions. Overriding takes two pedals, so no slip does it."""
    mend = (
        "The scripted operator mends it, if you check again." if is_scripted else "Mend it, and check again."
    )
    pedals = (HOLD, None, PedalAction("Check again", "start"))
    content = BannerContent(
        "SCENE?", WARN, doubts[0], " ".join(doubts[1:]) or mend, pedals, cue=SoundCue.FLAG
    )
    return with_more(content, "Start anyway, skip…", PedalAction("Start anyway", "start_anyway"), *choices)
