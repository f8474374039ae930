"""Presents any leaders and any followers, for one arm or several, to the control loop as one `Arms`."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from goodtake.base.errors import GoodtakeError
from goodtake.rigs.interface import Follower, FollowerSample, Leader, LeaderSample
from goodtake.rigs.leaders.jog.interface import Jogging
from goodtake.rigs.leaders.power import LeaderMotors
from goodtake.rigs.wire.wiring import REAL_WIRING, Wiring
from goodtake.robots.kinematics import Floats

CUT_THE_POWER = "Support the arms and cut their power, since a motor may still be on."

_HOLD_EVERY_S = 0.05
"""How often the followers hear their targets while something is awaited. Far below any motor time-out."""
_FRESH_SAMPLES_TIMEOUT_S = 0.3
"""How long to wait for new samples after a slow step. A device that is silent for longer is really silent."""


class ComposedArms:
    """An `Arms` made of `Leader` and `Follower` parts.

    The followers' joints, laid end to end, are the embodiment's, and so are the leaders'. The two need not
    pair up: one leader may lead two arms. `refusal` is why the followers must not be switched on, if there
    is a reason.
    """

    def __init__(
        self,
        followers: Sequence[Follower],
        leaders: Sequence[Leader],
        refusal: str | None = None,
        *,
        wiring: Wiring = REAL_WIRING,
    ) -> None:
        driven, led = (
            [joint.name for part in parts for joint in part.joints] for parts in (followers, leaders)
        )
        if driven != led:
            raise GoodtakeError(
                f"The followers have the joints {', '.join(driven)}, but the leaders give {', '.join(led)}. "
                "List the same joints in the same order."
            )
        self.followers, self._leaders, self._refusal = followers, leaders, refusal
        self._follower_spans, self._leader_spans = _spans(followers), _spans(leaders)
        self.leader_motors: list[LeaderMotors] = [each for each in leaders if isinstance(each, LeaderMotors)]
        """The motors of the leaders that can carry their own weight."""
        self._feeling: list[tuple[Any, slice]] = [
            (each, span)
            for each, span in zip(leaders, self._leader_spans, strict=True)
            if getattr(each, "feedback_gain", 0)
        ]
        self.jog_leader = next((each for each in leaders if isinstance(each, Jogging)), None)
        self.gives_feedback = bool(self._feeling)
        self._command_rad: Floats | None = None
        """The latest command, or None if there has been none since the followers were last switched."""
        self._wiring, self._commanded_mono_ns = wiring, 0

    def connect(self) -> None:
        """Connect every device. One GoodtakeError names all that failed, a line each."""
        connects = [partial(follower.connect, self._keep_holding) for follower in self.followers]
        if failures := _try_all([*connects, *(leader.connect for leader in self._leaders)]):
            self.close()
            raise GoodtakeError("\n".join(dict.fromkeys(failures)))
        self._await_fresh_samples()

    def read_leaders(self) -> LeaderSample:
        samples = [leader.read() for leader in self._leaders]
        torque_nm = None
        if any(sample.torque_nm is not None for sample in samples):
            torque_nm = np.concatenate(
                [
                    np.zeros(len(each.position_rad)) if each.torque_nm is None else each.torque_nm
                    for each in samples
                ]
            )
        return LeaderSample(
            min(sample.captured_mono_ns for sample in samples),
            np.concatenate([sample.position_rad for sample in samples]),
            " ".join(sample.problem for sample in samples if sample.problem) or None,
            tuple(warning for sample in samples for warning in sample.warnings),
            torque_nm,
        )

    def feel(self, external_nm: Floats) -> None:
        """Give each leader that can push back the external torque on its follower's joints."""
        for leader, span in self._feeling:
            leader.feel(external_nm[span])

    def switch_leaders(self, switch: Callable[[Callable[[], None]], None]) -> None:
        """Run a slow step on the leaders' motors, which is given the means to keep all others fed."""
        try:
            switch(self._keep_holding)
        finally:
            self._await_fresh_samples()

    def resume_leaders(self) -> None:
        """Get the leaders ready to lead, because a person has asked to engage.

        It may wait for about half a second, and feeds the followers meanwhile. It does not raise: a leader
        that stays silent keeps its `problem`.
        """
        # The command, where there is one: starting from the measured pose would loosen a grip.
        start_rad = self.read_followers().position_rad if self._command_rad is None else self._command_rad
        was_stopped = self.read_leaders().problem
        for leader, span in zip(self._leaders, self._leader_spans, strict=True):
            leader.resume(start_rad[span].copy(), self._keep_holding)
        if was_stopped:
            self._await_fresh_samples(leaders_too=False)

    def read_followers(self) -> FollowerSample:
        samples = [follower.read() for follower in self.followers]
        placed = [(span.start, sample) for span, sample in zip(self._follower_spans, samples, strict=True)]
        return FollowerSample(
            np.concatenate([sample.captured_mono_ns for sample in samples]),
            np.concatenate([sample.position_rad for sample in samples]),
            np.concatenate([sample.velocity_rad_s for sample in samples]),
            np.concatenate([sample.torque_nm for sample in samples]),
            np.concatenate([sample.temperature_c for sample in samples]),
            {first + index: fault for first, sample in placed for index, fault in sample.faults.items()},
            sum(sample.lost_replies for sample in samples),
            tuple(first + index for first, sample in placed for index in sample.switched_on),
        )

    def enable(self) -> None:
        """Switch every follower on, or raise and leave all of them as they were found."""
        if self._refusal:
            raise GoodtakeError(self._refusal)
        for follower in self.followers:
            follower.check_ready()
        for leader in self._leaders:
            leader.engage(self._keep_holding)
        self._command_rad = None
        try:
            for follower in self.followers:
                follower.enable()
            for follower in self.followers:
                follower.finish_enable()
        except Exception as error:
            if left_on := _try_all(follower.undo_enable for follower in self.followers):
                raise GoodtakeError(" ".join([*left_on, CUT_THE_POWER, str(error)])) from error
            raise
        self._await_fresh_samples()

    def command(self, position_rad: Floats) -> None:
        """Send each follower its targets. A driver that raises keeps no other arm from getting them."""
        self._command_rad, self._commanded_mono_ns = position_rad, self._wiring.now_mono_ns()
        pairs = zip(self.followers, self._follower_spans, strict=True)
        if failures := _try_all(partial(follower.command, position_rad[span]) for follower, span in pairs):
            raise GoodtakeError(" ".join(failures))

    def disable(self) -> None:
        """Switch every motor off, and then raise GoodtakeError if any has not confirmed it."""
        self._command_rad = None
        _try_all(follower.begin_disable for follower in self.followers)  # Only `disable` can confirm.
        if left_on := _try_all(follower.disable for follower in self.followers):
            raise GoodtakeError(" ".join([*left_on, CUT_THE_POWER]))

    def clear_faults(self) -> None:
        for follower in self.followers:
            follower.clear_faults()

    def close(self) -> None:
        """Close every device. One that cannot be closed, as after being unplugged, is passed over."""
        _try_all(follower.close for follower in self.followers)
        _try_all(leader.close for leader in self._leaders)

    def _await_fresh_samples(self, leaders_too: bool = True) -> None:
        """Read until every device answers anew. After a slow step, old samples would look like silence."""
        since_ns = self._wiring.now_mono_ns()
        while self._wiring.now_mono_ns() - since_ns < _FRESH_SAMPLES_TIMEOUT_S * 1e9:
            self._keep_holding()
            followers, leaders = self.read_followers(), self.read_leaders()
            leaders_fresh = not leaders_too or leaders.captured_mono_ns > since_ns
            if leaders_fresh and followers.captured_mono_ns.min() > since_ns:
                return
            self._wiring.sleep(0.002)

    def _keep_holding(self) -> None:
        """Repeat every motor's command, so that waiting for one device does not time the others out."""
        if (now_ns := self._wiring.now_mono_ns()) - self._commanded_mono_ns > _HOLD_EVERY_S * 1e9:
            self._commanded_mono_ns = now_ns
            for follower in self.followers:
                follower.hold()
            for motors in self.leader_motors:
                motors.hold()


def _spans(parts: Sequence[Leader | Follower]) -> list[slice]:
    """Return where each part's joints lie among all of them."""
    return [slice(*ends) for ends in pairwise([0, *accumulate(len(part.joints) for part in parts)])]


def _try_all(actions: Iterable[Callable[[], None]]) -> list[str]:
    """Call every action, whatever the others raise, and return a sentence for each that failed."""
    failures = []
    for action in actions:
        try:
            action()
        except Exception as error:
            failures.append(
                str(error) if isinstance(error, GoodtakeError) else f"A driver failed: {error!r}."
            )
    return failures
