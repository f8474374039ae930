"""What a banner holds: its words, its sound and what each pedal does, with the actions that screens share."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from goodtake.shifts.confirmations import (
    Question,
)
from goodtake.tui.shift.sounds import SoundCue


class PedalAction(NamedTuple):
    """What a pedal does in one state: its label, and the screen's action that it runs."""

    label: str
    action: str
    """The name and arguments of a Textual action of the screen."""
    steps_through_a_list: bool = False
    """True if the action only moves a cursor, so that quick presses all count."""
    hint: str = ""
    """What it does in a few more words, for the menu of further choices."""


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
PARK = asking("Park…", Question.PARK)._replace(hint="Move the arms slowly to rest, and switch them off")
RELEASE = asking("Release…", Question.RELEASE)._replace(hint="Switch the arms off. Raised arms fall")
"""The choice that asks to release the arms. It comes last, so that one press too many does not reach it."""
LEAVE = PedalAction("Leave", "leave(True)")
CANCEL = PedalAction("Cancel", "cancel")
HOLD_AND_CANCEL = PedalAction("Hold and cancel", "hold")


def with_more(content: BannerContent, label: str, *more: PedalAction) -> BannerContent:
    """Return a banner with further choices behind its middle pedal."""
    left, _, right = content.pedals
    return replace(
        content, pedals=(left, PedalAction(label, "more", steps_through_a_list=True), right), more=more
    )


def choice_banner(content: BannerContent, index: int) -> BannerContent:
    """Return a banner with one of its further choices on the right pedal."""
    onward = "Next choice" if index + 1 < len(content.more) else "Back"
    pedals = (
        HOLD_AND_CANCEL,
        PedalAction(onward, "more", steps_through_a_list=True),
        content.more[index],
    )
    headline, detail = f"▶ {content.more[index].label.rstrip('…')}", "The right pedal chooses it."
    return replace(content, headline=headline, detail=detail, pedals=pedals)
