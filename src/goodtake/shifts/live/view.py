"""What the live page shows, and the messages that carry it from the station to the page's server.

The server asks with one line of JSON: a `ViewRequest`. The station writes the pictures that are new to a file
that both have open, and answers with one line of JSON: a `LiveView`. Nothing else passes, so nothing that a
browser sends can reach the rig.
"""

import socket
from dataclasses import dataclass

type Outline = tuple[tuple[float, float], ...]
"""The points of a line in a camera's picture, in pixels."""


@dataclass(frozen=True)
class ViewLink:
    """One end of the connection between the station and the page's server."""

    messages: socket.socket
    pictures: int
    """The descriptor of a nameless file, in which the RGB bytes of a view's new pictures follow one another.

    Through the socket they would pass in many pieces, each waiting for its turn on a busy computer.
    """


@dataclass(frozen=True)
class ViewRequest:
    """The server's request for the next view."""

    wants_scene: bool
    """True if a viewer has an overlay switched on. Otherwise the table is not measured."""


@dataclass(frozen=True)
class LiveBanner:
    """A state or a verdict, in the words and the colour that the terminal's banner gives it."""

    word: str
    colour: str
    headline: str
    detail: str = ""
    filled: bool = False


@dataclass(frozen=True)
class LiveReading:
    """One item on the rig's health, such as the hottest motor."""

    text: str
    colour: str


@dataclass(frozen=True)
class LiveWords:
    """All the text that the page shows around the pictures."""

    banner: LiveBanner
    heading: str = ""
    instruction: str = ""
    steps: tuple[str, ...] = ()
    step: int | None = None
    """The index of the step that the operator is at, during a take."""
    scene: tuple[tuple[str, str, bool], ...] = ()
    """Each axis of the cell, its value, and whether that has changed since the last take."""
    verdict_of: str = ""
    """What `verdict` is about, such as "Take 3"."""
    verdict: LiveBanner | None = None
    health: tuple[LiveReading, ...] = ()
    driving: tuple[str, ...] = ()
    """The next move and the leader's state, on a rig that is driven without leader arms."""
    controls: str = ""
    """What that leader's keys or buttons do."""
    pedals: tuple[str, ...] = ()
    """What the left, middle and right pedal do. Empty where the pedals are not in use."""


@dataclass(frozen=True)
class TableMarks:
    """Where the object goes and where it is, in the picture of the camera that is calibrated to the table."""

    camera: str
    ring: Outline
    """The edge of the area in which the object counts as on its mark."""
    centre: tuple[float, float]
    arrow: Outline = ()
    """The object's orientation, if the cell has one."""
    found: Outline = ()
    """The outline of the object's base, if the scene check has found it."""


@dataclass(frozen=True)
class SceneAnswer:
    """What the scene check says of the table as it is now."""

    agrees: bool | None
    """Whether the scene is right, or None if the scene check cannot tell."""
    text: str


@dataclass(frozen=True)
class GhostTake:
    """The take whose first pictures are laid over the live ones."""

    episode_id: str
    folder: str
    """The episode's folder, for the server alone. The browser is not told."""
    caption: str


@dataclass(frozen=True)
class SceneOverlay:
    """What can be drawn over the pictures while a scene is being set."""

    marks: TableMarks | None
    answer: SceneAnswer
    ghost: GhostTake | None


@dataclass(frozen=True)
class LiveCamera:
    """One camera at one moment. A camera with a `problem` has no picture."""

    name: str
    width: int
    height: int
    is_on_arm: bool
    problem: str | None
    age_ms: int
    """How long ago its picture was exposed. 0 on a simulated clock, whose world waits with its cameras."""
    is_new: bool
    """True if the picture has changed since the last view, and so is in the link's file."""


@dataclass(frozen=True)
class LiveView:
    """A rig at one moment, as the page shows it."""

    sampled_mono_ns: int
    words: LiveWords | None
    """The page's text, or None while no rig is open."""
    cameras: tuple[LiveCamera, ...] = ()
    overlay: SceneOverlay | None = None
