"""The banner of each question that is asked before the arms move or switch off."""

from dataclasses import replace

from goodtake.collect.control.clutch import MAX_OFFSET_RAD, widest_gap
from goodtake.collect.status import ArmsStatus
from goodtake.robots.embodiment import Embodiment
from goodtake.shifts.confirmations import (
    Question,
)
from goodtake.tui.palette import BAD, VIOLET
from goodtake.tui.shift.banner_content import (
    CANCEL,
    HOLD_AND_CANCEL,
    BannerContent,
    PedalAction,
    PedalActions,
    asking,
)
from goodtake.tui.shift.sounds import SoundCue

_OFFERED_SHARE = 0.9
"""The share of the clutch's largest offset up to which a release is offered. Hands move before it arrives."""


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
    Question.GO_TO_START: BannerContent(
        "MOVE?", VIOLET, "The followers will move slowly to the start pose.",
        "Clear their way. Grippers may open.", _yes_or_cancel("Yes, move"),
    ),
    Question.RELEASE_CLUTCH: BannerContent(
        "CLUTCH", VIOLET, "Move the leaders. The followers stay.", "",
        (HOLD_AND_CANCEL, PedalAction("Follow from here", "confirm"), PedalAction("Keep holding", "cancel")),
    ),
    Question.START_POLICY: BannerContent(
        "START?", VIOLET, "The policy will drive the arms.",
        "Stand clear, with a hand on the emergency stop. Any pedal stops it.", _yes_or_cancel("Yes, start"),
    ),
    Question.REPLAY: BannerContent(
        "REPLAY?", VIOLET, "The arms go slowly to its start, then replay at FULL SPEED.",
        "Stand clear, with a hand on the emergency stop.", _yes_or_cancel("Yes, replay"),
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


def question_banner(question: Question, embodiment: Embodiment, arms: ArmsStatus | None) -> BannerContent:
    """Return the banner of an open question. The clutch's offers a yes only while the leaders are near."""
    content = replace(QUESTIONS[question], cue=SoundCue.QUESTION)
    if arms and arms.jog and question in (Question.ENGAGE, Question.TAKE_OVER):
        clear = "Stand clear of them." if question is Question.ENGAGE else "The trial then counts as failed."
        return replace(content, headline="The followers will obey the controls below.", detail=clear)
    if question is not Question.RELEASE_CLUTCH or arms is None:
        return content
    joint, gap_rad = widest_gap(embodiment, arms.leader_rad, arms.held_rad)
    if gap_rad <= _OFFERED_SHARE * MAX_OFFSET_RAD:
        return replace(content, detail="They will follow from wherever you then are.")
    left, _, right = content.pedals
    return replace(content, detail=f"▲ Bring {joint} nearer to its follower.", pedals=(left, None, right))
