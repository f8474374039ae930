"""The keys with which a person drives the arms, and the two lines that explain each leader without arms."""

from rich.text import Text

from goodtake.collect.status import ArmsStatus, ArmState
from goodtake.episodes.leader_names import GAMEPAD, KEYBOARD, VR
from goodtake.rigs.leaders.jog.interface import JogStatus, KeyAction
from goodtake.robots.embodiment import Embodiment
from goodtake.shifts.shift import Shift
from goodtake.shifts.take_cycle import AnyCycle
from goodtake.sim.driving_hints import DrivingHint, next_hint
from goodtake.tui.palette import ACCENT, GOOD, MUTED, WARN, plain
from goodtake.tui.widgets.panel import lines

DRIVING_KEYS = {
    "up": KeyAction.FORWARD,
    "down": KeyAction.BACK,
    "left": KeyAction.LEFT,
    "right": KeyAction.RIGHT,
    "w": KeyAction.UP,
    "s": KeyAction.DOWN,
    "pageup": KeyAction.UP,
    "pagedown": KeyAction.DOWN,
    "z": KeyAction.TURN_LEFT,
    "x": KeyAction.TURN_RIGHT,
    "i": KeyAction.TILT_UP,
    "k": KeyAction.TILT_DOWN,
    "j": KeyAction.ROLL_LEFT,
    "l": KeyAction.ROLL_RIGHT,
    "g": KeyAction.GRIP,
    "tab": KeyAction.NEXT_ARM,
    "e": KeyAction.FINE,
}
"""None of these is a hold key or a pedal's, with or without Shift."""
TOGGLES = (KeyAction.GRIP, KeyAction.NEXT_ARM, KeyAction.FINE)
"""The actions that a key must not repeat while it is held."""
_ARROWS = {"up": "↑", "down": "↓", "left": "←", "right": "→"}
_KEY_OF = {action: _ARROWS.get(key, key) for key, action in reversed(DRIVING_KEYS.items())}
_CONTROLS = {
    KEYBOARD: (
        ("↑↓←→", "move"), ("w s", "up, down"), ("g", "gripper"), ("tab", "other hand"), ("z x", "turn"),
        ("e", "fine"), ("i k", "tilt"), ("j l", "roll"),
    ),
    GAMEPAD: (
        ("LB RB", "hold to drive"), ("left stick", "move"), ("right", "up, turn"), ("A", "gripper"),
        ("B", "fine"), ("d-pad", "tilt, roll"),
    ),
    VR: (("grip", "hold to drive that hand"), ("trigger", "gripper"), ("A or X", "fine")),
}  # fmt: skip
_DEAD_MAN = {GAMEPAD: "a bumper", VR: "a grip button"}


def controls_in_words(leader: str) -> list[str]:
    """Return all of a leader's controls, for the list of keys."""
    words = " · ".join(f"{control} {does}" for control, does in _CONTROLS[leader])
    return ["", f"Driving: {words}"]


def advice_and_state(cycle: AnyCycle, leader: str, arms: ArmsStatus) -> tuple[Text, Text]:
    """Return what the person who drives should do next, and which hand they drive and how finely."""
    robot, sketch = cycle.rig.info.embodiment, cycle.sketch
    jog = arms.jog or JogStatus((), False, ())
    state = _state(leader, robot, jog)
    advice = Text()
    if arms.state is not ArmState.FOLLOW:
        advice = Text("The controls work once the arms follow.", MUTED)
    elif isinstance(cycle, Shift) and not cycle.state.mid_take:
        advice = Text("Nothing is recorded until you start a take.", MUTED)
    elif not jog.driving:
        advice = Text(f"Hold {_DEAD_MAN[leader]} to move an arm.", MUTED)
    elif sketch and (hint := next_hint(sketch, jog.driving[0], jog.is_open[jog.driving[0]])):
        advice = _hint(hint, leader)
        if hint.action is None and cycle.state.mid_take:
            advice.append(" Press space to stop the take.", "bold")
    return advice, state


def jog_text(cycle: AnyCycle, leader: str, arms: ArmsStatus, width: int) -> Text:
    """Return a line with the next move and the leader's state, above a line with as many controls as fit."""
    robot, (advice, state) = cycle.rig.info.embodiment, advice_and_state(cycle, leader, arms)
    advice.truncate(max(width - state.cell_len - 1, 1), overflow="ellipsis", pad=True)
    controls = Text()
    for control, does in _CONTROLS[leader]:
        if control == "tab" and len(robot.arms) == 1:
            continue
        if controls.cell_len + len(control) + len(does) < width:
            controls += Text.assemble((control, f"bold {ACCENT}"), (f" {does}  ", MUTED))
    return lines(Text.assemble(advice, " ", state), controls)


def _state(leader: str, robot: Embodiment, jog: JogStatus) -> Text:
    hands = " and ".join(robot.arms[index].name for index in jog.driving) if len(robot.arms) > 1 else ""
    parts = [plain(f"{hands} hand", "bold") if hands else Text(leader, MUTED)]
    if jog.is_fine:
        parts.append(Text("fine", f"bold {WARN}"))
    if jog.dropped_packets:
        parts.append(Text(f"▲ {jog.dropped_packets:,} packets dropped", WARN))
    return Text(" · ", MUTED).join(parts)


def _hint(hint: DrivingHint, leader: str) -> Text:
    if hint.action is None:
        return Text.assemble(("✓ ", GOOD), (hint.words, f"bold {GOOD}"))
    key = Text.assemble((f" {_KEY_OF[hint.action]} ", f"bold reverse {ACCENT}"), " ")
    return Text.assemble(
        ("Next: ", MUTED), key if leader == KEYBOARD else "", (hint.words, "bold"), plain(f", {hint.purpose}")
    )
