"""Replays a recorded episode's joint commands, open loop, on the simulator's motors."""

from dataclasses import dataclass

import numpy as np

from goodtake.base.errors import RefusedError
from goodtake.episodes.episode import Episode
from goodtake.robots.kinematics import Floats
from goodtake.robots.openarm import OPENARM_V2
from goodtake.sim.ground_truth import LOOK_EVERY_S, GroundTruthObserver
from goodtake.sim.scene import Scene
from goodtake.sim.settings import TICK_NS, TICK_S, SimSettings
from goodtake.sim.tasks import SimTask
from goodtake.sim.world import PhysicsWorld

ARM = np.array([not joint.is_gripper for joint in OPENARM_V2.joints])
"""A mask of the joints that are not grippers."""
_SHORTEST_S = 0.5


@dataclass(frozen=True)
class RecordedMotion:
    """An episode's commanded and measured joint positions, [ticks, joints] at the simulator's
    control rate.
    """

    commanded_rad: Floats
    position_rad: Floats

    def part(self, ticks: slice) -> "RecordedMotion":
        return RecordedMotion(self.commanded_rad[ticks], self.position_rad[ticks])


def motion_of(episode: Episode, what: str) -> RecordedMotion:
    """Resample a recorded OpenArm episode's joint log, and refuse any other episode, naming it as `what`."""
    if episode.capture is None:
        raise RefusedError(f"{what} was imported, and has no commands at the control rate to replay.")
    if episode.embodiment is None or episode.embodiment.name != OPENARM_V2.name:
        found = episode.embodiment.name if episode.embodiment else "an unknown robot"
        raise RefusedError(f"{what} is of {found}, and the simulator has only {OPENARM_V2.name}.")
    if len(episode.embodiment.arms) == 1:
        raise RefusedError(f"{what} is of one arm, and the simulator has only a pair.")
    if episode.duration_s < _SHORTEST_S:
        raise RefusedError(f"{what} lasts under {_SHORTEST_S} s, which is too short to compare.")
    log, rows_ns = episode.capture.joints, episode.capture.row_mono_ns
    first_ns = log.tick_mono_ns[np.searchsorted(log.tick_mono_ns, rows_ns[0])]
    ticks_ns = np.arange(0, rows_ns[-1] - first_ns, TICK_NS)
    in_force = np.searchsorted(log.tick_mono_ns - first_ns, ticks_ns, side="right") - 1
    # The nearest reading, since interpolating would smooth away the noise that is looked for.
    columns = []
    for measured_ns, position_rad in zip(log.measured_mono_ns.T, log.position_rad.T, strict=True):
        nearest = np.interp(ticks_ns, measured_ns - first_ns, np.arange(len(measured_ns)))
        columns.append(position_rad[np.rint(nearest).astype(int)])
    return RecordedMotion(log.commanded_rad[in_force].astype(float), np.column_stack(columns).astype(float))


@dataclass(frozen=True)
class Replay:
    """The simulator's joint positions under a recording's commands."""

    position_rad: Floats
    succeeded: bool
    """Whether the commands did the task in the simulator."""


def replay(
    motion: RecordedMotion, settings: SimSettings, scene: Scene | None = None, task: SimTask | None = None
) -> Replay:
    """Simulate a recording's commands, over a bare table unless a scene is given."""
    commands = motion.commanded_rad
    world = PhysicsWorld(scene or Scene(), settings, commands[0])
    observer = GroundTruthObserver(task, world) if task else None
    late, look_every = round(settings.command_delay_s / TICK_S), round(LOOK_EVERY_S / TICK_S)
    position_rad = np.empty_like(commands)
    for tick in range(len(commands)):
        position_rad[tick] = world.position_rad
        world.step(commands[max(tick - late, 0)])
        if observer and tick % look_every == 0:
            observer.look(position_rad[tick])
    return Replay(position_rad, observer is not None and observer.succeeded)


def delayed(values: Floats, by_s: float) -> Floats:
    """Shift values, with ticks along the first axis, later in time. The ends are held."""
    at = np.clip(np.arange(len(values)) - by_s / TICK_S, 0, len(values) - 1)
    before = np.minimum(at.astype(int), len(values) - 2)
    share = (at - before).reshape(-1, *[1] * (values.ndim - 1))
    return np.asarray(values[before] * (1 - share) + values[before + 1] * share)


def rmse_deg(first_rad: Floats, second_rad: Floats) -> float:
    """Return the RMS difference of the arm joints. A gripper stops at whatever it holds, so it is
    left out.
    """
    return float(np.degrees(np.sqrt(np.mean((first_rad - second_rad)[:, ARM] ** 2))))
