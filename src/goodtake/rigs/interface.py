"""The protocols that a rig's author implements, and the samples that pass through them.

Arrays follow the embodiment's joints, in SI units. Times are `time.monotonic_ns()`, or a simulated rig's own
clock. The protocols of cameras and sensors are in `cameras.interface` and `sensors.interface`.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from goodtake.episodes.capture import Nanoseconds
from goodtake.rigs.cameras.interface import Camera
from goodtake.rigs.limits import Limits
from goodtake.rigs.pedals import PedalsSection
from goodtake.rigs.sensors.interface import Sensor
from goodtake.robots.embodiment import Embodiment, Joint
from goodtake.robots.kinematics import Box, Floats


@dataclass(frozen=True, slots=True)
class LeaderSample:
    """The joint targets that a leader gave, and when. Do not change its array after returning it."""

    captured_mono_ns: int
    """When its oldest joint was measured, so that stale data cannot pass as fresh."""
    position_rad: Floats
    """The targets, already mapped to the followers' joints."""
    problem: str | None = None
    """Why the sample is stale or not to be trusted, naming arm and joint. The arms then hold."""
    warnings: tuple[str, ...] = ()
    """Sentences for the operator about what looks wrong, but is no reason to stop the arms."""
    torque_nm: Floats | None = None
    """What the leader's motors exert on each joint, if it has any. See `RigInfo.leaders_have_torque`."""


class BusFault(str):
    """The text of a fault that lies with a motor's bus or adapter, and not with the motor."""


@dataclass(frozen=True, slots=True)
class FollowerSample:
    """The measured state of a follower's joints. Each array has one value a joint."""

    captured_mono_ns: Nanoseconds
    """When each motor last answered, as int64. A time that is 100 ms old is a fault."""
    position_rad: Floats
    velocity_rad_s: Floats
    torque_nm: Floats
    """Each motor's whole torque, or NaN where it reports none."""
    temperature_c: Floats
    """The hotter of each motor's sensors, or NaN where there is none."""
    faults: Mapping[int, str] = field(default_factory=dict)
    """Each fault in words, by joint index. Use a `BusFault` if the bus has failed and not the motor."""
    lost_replies: int = 0
    """How many replies have been lost since connecting."""
    switched_on: tuple[int, ...] = ()
    """The joints whose motors report that they are on. Empty where the motors do not say."""


class Leader(Protocol):
    """A device that gives joint targets to one follower arm, or to several.

    Subclass it to inherit `resume` and `engage`, which do nothing. Every method is called from the control
    loop's thread. A leader gets a lost link back by itself: that is safe, since the followers wait for a
    person before they follow again. A method that is given `while_waiting` must call it every few
    milliseconds for as long as it waits, or the followers' motors time out and the arms fall.

    A leader that can push back also has a `feedback_gain` above 0, and a method `feel(external_nm)`. On
    every tick that gets the world's torque on each of its follower's joints, or zeros while feedback is off.
    """

    joints: Sequence[Joint]
    """The follower joints that it leads, in the order of its samples."""

    @abstractmethod
    def connect(self) -> None:
        """Open the device and read it once. Move and zero nothing. On failure, raise GoodtakeError."""

    @abstractmethod
    def read(self) -> LeaderSample:
        """Return the latest targets at once, without raising. Called on every control tick.

        If the device has not answered, return the last sample with its old capture time. The arms hold when
        that is 100 ms old, or when the sample has a `problem`.
        """

    def resume(self, start_rad: Floats, while_waiting: Callable[[], None]) -> None:
        """Get ready to lead, because a person has asked to engage. Do not raise.

        A device that was stopped starts sending again. One that gives only changes, such as a gamepad,
        starts from `start_rad`, the pose in which its followers stand.
        """
        return

    def engage(self, while_waiting: Callable[[], None]) -> None:
        """Power the leader's own motors, if any, just before the followers are switched on.

        Raising GoodtakeError keeps the followers off.
        """
        return

    @abstractmethod
    def close(self) -> None:
        """Close the device. Also called after a `connect` that failed."""


class Follower(Protocol):
    """The driver of a motorised arm, or of several arms that share one connection.

    Subclass it to inherit `check_ready`, `finish_enable`, `begin_disable` and `clear_faults`, which do
    nothing. Every method is called from the control loop's thread. `read`, `command` and `hold` return at
    once and do not raise for trouble on the wire, which shows as a fault or an old time in the next sample.
    Switching on and off is done in steps, each of which is taken on all followers before the next.
    """

    joints: Sequence[Joint]
    """Its joints, in the order of its samples and commands."""

    @abstractmethod
    def connect(self, while_waiting: Callable[[], None]) -> None:
        """Open the bus and read it once. Move, zero, enable and disable nothing. May raise GoodtakeError.

        Keep `while_waiting`, and call it every few milliseconds whenever any method waits for a motor. It
        calls `hold` on every follower, so that one silent motor does not make the others time out and fall.
        """

    @abstractmethod
    def read(self) -> FollowerSample:
        """Return the latest joint state. A motor that has not answered keeps its old capture time."""

    def check_ready(self) -> None:
        """Raise GoodtakeError if the arm is not fit to be switched on. Switch nothing."""
        return

    @abstractmethod
    def enable(self) -> None:
        """Switch on the motors that are off, holding the pose that they are in. May raise GoodtakeError.

        Motors that are on already stay on and keep their targets, so that a raised arm does not sag.
        """

    def finish_enable(self) -> None:
        """Do whatever is safe only once every follower is on. May raise GoodtakeError."""
        return

    @abstractmethod
    def undo_enable(self) -> None:
        """Switch off again the motors that were found off, because some follower failed to switch on.

        It is called even if this follower's `enable` was not reached. Raise GoodtakeError, naming the
        motor, if one that was ordered on does not confirm that it is off.
        """

    @abstractmethod
    def command(self, position_rad: Floats) -> None:
        """Send joint targets, which have already been limited. Send nothing while switched off."""

    @abstractmethod
    def hold(self) -> None:
        """Send the latest targets again, so that no motor times out. Send nothing while switched off."""

    def begin_disable(self) -> None:
        """Order every motor off without waiting, so that one arm's silent motor delays no other arm."""
        return

    @abstractmethod
    def disable(self) -> None:
        """Switch every motor off. Try them all, then raise GoodtakeError naming any that did not confirm."""

    def clear_faults(self) -> None:
        """Clear the motors' latched faults, and leave those motors off until the next `enable`."""
        return

    @abstractmethod
    def close(self) -> None:
        """Close the bus, and leave the motors as they are. Also called after a `connect` that failed."""


class Arms(Protocol):
    """All of a rig's leaders and followers, as the control loop sees them.

    `ComposedArms` builds one from `Leader` and `Follower` parts. Every method is called from one thread.
    Once connected, `read_leaders`, `read_followers` and `command` do not raise for trouble on the wire and
    wait no longer than a control period: the samples grow old instead. If the object also has a method
    `resume_leaders()`, that is called whenever a person asks to engage.
    """

    def connect(self) -> None:
        """Open the buses and read. Move, zero, enable and disable nothing. May raise GoodtakeError."""

    def read_leaders(self) -> LeaderSample:
        """Return the latest target for every joint of the embodiment."""

    def read_followers(self) -> FollowerSample:
        """Return the latest state of every joint of the embodiment."""

    def enable(self) -> None:
        """Switch the followers on, holding the pose that they are in.

        On failure, raise GoodtakeError and leave every motor as it was found.
        """

    def command(self, position_rad: Floats) -> None:
        """Send joint targets, which have already been limited. Called on every tick while switched on."""

    def disable(self) -> None:
        """Switch the followers off. Raised arms fall.

        Try every motor, and then raise GoodtakeError if any has not confirmed that it is off.
        """

    def clear_faults(self) -> None:
        """Clear the motors' latched faults, and leave those motors off until the next `enable`."""

    def close(self) -> None:
        """Close the buses, and leave the motors as they are."""


@dataclass(frozen=True)
class RigInfo:
    """A rig's fixed facts: its name, robot, rates, devices and limits."""

    name: str
    embodiment: Embodiment
    control_rate_hz: float = 200.0
    fps: int = 30
    """The rate of the recorded rows and video."""
    simulated: bool = False
    """True only if the followers cannot be real. Preflight and the confirmations are then skipped."""
    rest_rad: tuple[float, ...] | None = None
    """Where the followers can be switched off without falling. None: where they were switched on."""
    workspace: Box | None = None
    """The box that the tools must stay inside, in place of the embodiment's."""
    calibration: Mapping[str, Any] | None = None
    """Any JSON that describes the rig's calibration. It is kept with each episode."""
    devices: tuple[str, ...] = ()
    """The buses and ports of the arms. They are locked, so that no two recorders share one."""
    pedals: PedalsSection | None = None
    limits: Limits = field(default_factory=Limits)
    prerecorded_cameras: tuple[str, ...] = ()
    """The names of the cameras that play a video file. That says nothing about the arms."""
    keeps_arms_apart: bool = True
    """Whether commands are kept from bringing two arms' links together, where the kinematics are known."""
    is_twin: bool = False
    """True for a built-in twin. That marks its takes as simulated, and skips no question."""
    leaders_have_torque: bool = False
    """True if takes keep the leaders' `torque_nm`, and the external torque beside it."""
    jog_leader: str | None = None
    """The driver's name if a keyboard, a gamepad or VR controllers take the place of leader arms."""

    @property
    def marks_takes_simulated(self) -> bool:
        """True if its episodes are marked as simulated, because the arms or some pictures are not real."""
        return self.simulated or self.is_twin or bool(self.prerecorded_cameras)


class Rig(Protocol):
    """A workstation's description, and the source of its devices. Making one opens nothing.

    A real rig is pickled and sent to the control process, so its class must be importable. A rig with
    further sensors also has a method `sensors()`, which returns a list of `Sensor`.
    """

    @property
    def info(self) -> RigInfo:
        """The rig's name, robot, rates and limits. It must not change while the rig is in use."""

    def arms(self) -> Arms:
        """Return the leaders and followers, not yet connected. Called in the control process."""

    def cameras(self) -> list[Camera]:
        """Return the cameras, not yet opened. Called in the recorder's process, perhaps several times."""


def sensors_of(rig: Rig) -> list[Sensor]:
    """Return a rig's further sensors, not yet opened. A rig need not have a `sensors` method."""
    return list(getattr(rig, "sensors", list)())
