"""The banners for arms that are moving, held or faulted, whichever screen shows them."""

from dataclasses import replace

from goodtake.collect.status import ArmsStatus, ArmState, StationStatus, TakeStatus
from goodtake.rigs.stop_reasons import StopCause
from goodtake.shifts.confirmations import (
    Question,
    is_unasked_hold,
    question_before_following,
)
from goodtake.shifts.take_cycle import MOVING
from goodtake.tui.palette import BAD, VIOLET, WARN
from goodtake.tui.shift.banner_content import (
    HOLD,
    LEAVE,
    RELEASE,
    BannerContent,
    PedalAction,
    asking,
    with_more,
)
from goodtake.tui.shift.sounds import SoundCue


def with_hold_shown(content: BannerContent, arms: ArmsStatus, detail: str = "") -> BannerContent:
    """Return the HOLD alarm in place of a banner if a problem has stopped the arms. The pedals stay."""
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


def first_warning(status: StationStatus) -> str:
    """Return the first problem of a camera or warning of the arms, or an empty string."""
    troubles = [*(camera.problem for camera in status.cameras if camera.problem), *status.arms.warnings]
    return f"▲ {troubles[0]}" if troubles else ""
