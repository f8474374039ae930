"""The names by which an episode records what drove the arms, and how much longer each leader may take."""

LEADER_ARMS, SCRIPT, POLICY = "arms", "script", "policy"
KEYBOARD, GAMEPAD, VR = JOG_LEADERS = ("keyboard", "gamepad", "vr")
"""The leaders without arms, as rig files and `--leader` name them too."""

_LENGTH_FACTORS = {KEYBOARD: 4.0, GAMEPAD: 3.0, VR: 1.5}
"""A task's longest length is written for leader arms. A keyboard moves one hand along one axis at a time."""
_IN_WORDS = {
    LEADER_ARMS: "with leader arms",
    SCRIPT: "by a scripted operator",
    POLICY: "by a policy",
    VR: "with VR controllers",
}


def allowed_length_s(task_length_s: tuple[float, float], leader: str | None) -> tuple[float, float]:
    """Return a task's shortest and longest length for a take with this leader."""
    shortest_s, longest_s = task_length_s
    return shortest_s, longest_s * _LENGTH_FACTORS.get(leader or LEADER_ARMS, 1.0)


def driven_by(leader: str) -> str:
    """Return the words that say how a take was driven, such as `with a keyboard`."""
    return _IN_WORDS.get(leader, f"with a {leader}")
