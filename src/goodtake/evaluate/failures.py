"""The kinds of failure that a trial can be scored with, and the usual reasons for excluding one."""

from collections.abc import Collection

from goodtake.rigs.stop_reasons import StopCause

UNSAFE = "unsafe"
FAILURES = {
    "no_attempt": "Froze, or never went for the object",
    "wrong_target": "Went for the wrong object or place",
    "missed_grasp": "Closed on nothing",
    "dropped": "Dropped the object",
    "misplaced": "Put it down in the wrong place",
    "collision": "Hit something, or the other arm",
    UNSAFE: "Was stopped by a safety limit or by the operator",
    "timeout": "Ran out of time",
    "other": "Something else",
}
"""Each kind of failure, by the key under which it is stored, with what it means."""
RIG_FAILED = "the rig or a camera failed"
SERVER_FAILED = "the policy server failed"
USUAL_EXCLUSIONS = ("the scene was set wrongly", RIG_FAILED, "someone got in the way", SERVER_FAILED)
"""The reasons for excluding a trial that an operator can give without typing."""


def exclusion_for(cause: StopCause | None) -> str | None:
    """Return the reason for excluding a trial that ended so, or None if the equipment was not at fault."""
    if cause is StopCause.POLICY_SERVER_FAILED:
        return SERVER_FAILED
    return RIG_FAILED if cause and cause.is_the_rigs else None


def failure_in_simulation(faults: Collection[str]) -> str:
    """Return the kind of failure for a trial that did not succeed, from the faults the simulator saw."""
    return next((kind for kind in ("dropped", "missed_grasp") if kind in faults), "timeout")
