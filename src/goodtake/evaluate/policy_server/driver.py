"""Drives one trial from a policy server, and asks for each chunk while the one before is being played."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.collect.observation import Observation
from goodtake.evaluate.policy_drivers import PolicyInputs
from goodtake.evaluate.policy_server.connection import OPEN_TIMEOUT_S, ServerConnection, ServerMessage
from goodtake.evaluate.policy_server.errors import PolicyServerError
from goodtake.evaluate.policy_server.identity import PolicyServer, checksum_of
from goodtake.evaluate.policy_server.messages import (
    decode_actions_rad,
    encode_observation,
    require_same_joints,
)
from goodtake.evaluate.policy_server.trajectory import BLEND_S, BlendedTrajectory, chunk_duration_s
from goodtake.rigs.interface import Rig
from goodtake.rigs.stepped import SteppedRig
from goodtake.robots.kinematics import Floats

WARM_UP_TIMEOUT_S = 300
"""How long an answer is awaited while no arm depends on it. JAX compiles a model at its first request."""
_WARM_UP_REQUESTS = 3
"""How many answers in a row must be too slow before a server is refused."""
_LOOKAHEAD_PERIODS = 2
"""How far ahead each target lies. With more than one period, a step that comes late leaves no pause."""
_POLL_S = 0.05


@dataclass
class _OpenRequest:
    observed_s: float
    asked_s: float
    answer: ServerMessage | None = None


class ServerDriver:
    """The `PolicyDriver` of a policy server.

    A simulator's clock stands still while an answer is awaited, and the answer is then held back until its
    latency has passed on that clock. The arms so move as they would in real time, however fast the
    simulator runs. `keep_waiting` is called throughout any wait with its seconds so far, and ends it by
    returning False.
    """

    def __init__(
        self,
        server: PolicyServer,
        rig: Rig,
        now_mono_ns: Callable[[], int],
        inputs: PolicyInputs,
        keep_waiting: Callable[[float], bool],
    ) -> None:
        self._server, self._now_mono_ns = server, now_mono_ns
        self._inputs, self._keep_waiting = inputs, keep_waiting
        self._embodiment, self._period_s = rig.info.embodiment, 1 / rig.info.fps
        self._is_stepped = isinstance(rig, SteppedRig)
        self._fixed_latency_s = server.address.simulated_latency_s if self._is_stepped else None
        self._trajectory: BlendedTrajectory | None = None
        self._request: _OpenRequest | None = None
        self._ask_at_s, self._has_chunk = 0.0, False
        self._stalled_s, self._steered_until_s = 0.0, math.inf
        self._connection = ServerConnection(server.address)

    def prepare(self, seen: Observation) -> None:
        """Warm the server up. Refuses one that has changed, does not fit the rig, or could not keep up.

        Errors name the server, so in a blind evaluation prepare every server before each trial.
        """
        try:
            self._require_same_policy(self._await_before_start(OPEN_TIMEOUT_S + 1).content)
            self._warm_up(seen)
        except PolicyServerError as error:
            raise GoodtakeError(f"{self._server.address.url}: {error}") from error

    def next_target(self, seen: Observation) -> tuple[Floats, float]:
        """Return the target and the time in which to reach it. Raises PolicyServerError if there is none."""
        now_s = self._trial_time_s()
        if self._trajectory is None:
            self._trajectory = BlendedTrajectory(
                self._embodiment, self._period_s, seen.latest_position_rad, now_s
            )
        self._take_answer(self._trajectory, now_s)
        if (left_s := self._trajectory.end_s - now_s) < self._period_s:
            waited = (
                f"It had not answered for {now_s - self._request.asked_s:.1f} s." if self._request else ""
            )
            raise PolicyServerError("The policy server was late, and its actions ran out.", waited)
        if self._request is None and now_s >= self._ask_at_s:
            self._ask(seen)
            self._request = _OpenRequest(seen.captured_mono_ns / 1e9 - self._stalled_s, now_s)
        over_s = min(_LOOKAHEAD_PERIODS * self._period_s, left_s)
        self._steered_until_s = now_s + over_s
        return self._trajectory.target_rad(now_s + over_s), over_s

    def close(self) -> None:
        self._connection.close()

    def _trial_time_s(self) -> float:
        """Return the rig's time, less all the time for which the arms stood waiting for this computer.

        After a stall they so go on from where they stopped, and do not rush to catch up.
        """
        now_s = self._now_mono_ns() / 1e9
        self._stalled_s += max(now_s - self._stalled_s - self._steered_until_s, 0)
        return now_s - self._stalled_s

    def _require_same_policy(self, metadata: bytes) -> None:
        if checksum_of(self._server.address, metadata) != self._server.checksum:
            raise PolicyServerError(
                "The policy server's metadata has changed, so it may serve another policy.",
                "Start it as it was when the evaluation was planned.",
            )
        require_same_joints(metadata, self._embodiment)

    def _warm_up(self, seen: Observation) -> None:
        age_s = (self._now_mono_ns() - seen.captured_mono_ns) / 1e9
        for _ in range(_WARM_UP_REQUESTS):
            self._ask(seen)
            answer = self._await_before_start(WARM_UP_TIMEOUT_S)
            lasts_s = chunk_duration_s(decode_actions_rad(answer.content, self._embodiment), self._period_s)
            # A chunk must last until the next has come. Each answer is found at the step after it.
            allowed_s = (lasts_s - age_s - self._period_s) / 2 - self._period_s
            if self._latency_s(answer) <= allowed_s:
                return
        raise PolicyServerError(
            "The policy server is too slow to keep the arms moving.",
            f"It answers in {self._latency_s(answer):.2f} s, and its chunks of {lasts_s:.2f} s allow "
            f"{max(allowed_s, 0):.2f} s. Use a faster computer or network, or longer chunks.",
        )

    def _take_answer(self, trajectory: BlendedTrajectory, now_s: float) -> None:
        """Blend in the answer to the open request if it has come, and set the time of the next request."""
        message = self._connection.receive()  # With no request open too, so that a dead server is noticed.
        if (request := self._request) is None:
            return
        request.answer = request.answer or message
        if request.answer is None and self._is_stepped:
            is_fixed = self._fixed_latency_s is not None
            request.answer = self._await(WARM_UP_TIMEOUT_S if is_fixed else trajectory.end_s - now_s)
        if request.answer is None:
            return
        latency_s = self._latency_s(request.answer)
        if self._is_stepped and now_s < request.asked_s + latency_s:
            return
        chunk_rad = decode_actions_rad(request.answer.content, self._embodiment)
        # The arms stood still for the first chunk, so none of its rows is past.
        first_row_s = request.observed_s if self._has_chunk else now_s
        trajectory.add(chunk_rad, first_row_s, now_s)
        self._request, self._has_chunk = None, True
        # Halfway through the chunk, or sooner if a slow answer would then leave no overlap to blend.
        self._ask_at_s = min((first_row_s + trajectory.end_s) / 2, trajectory.end_s - 2 * latency_s - BLEND_S)

    def _ask(self, seen: Observation) -> None:
        self._connection.send(encode_observation(self._inputs(seen), self._server.address))

    def _latency_s(self, answer: ServerMessage) -> float:
        return answer.latency_s if self._fixed_latency_s is None else self._fixed_latency_s

    def _await_before_start(self, timeout_s: float) -> ServerMessage:
        if (message := self._await(timeout_s)) is None:
            raise RefusedError("The trial was called off before it began.")
        return message

    def _await(self, timeout_s: float) -> ServerMessage | None:
        """Wait for the next message. Returns None if the wait is called off, and raises at the timeout."""
        began_s = time.monotonic()
        while (message := self._connection.receive(_POLL_S)) is None:
            if (waited_s := time.monotonic() - began_s) > timeout_s:
                raise PolicyServerError(
                    "The policy server was late.", f"It did not answer in {waited_s:.1f} s."
                )
            if not self._keep_waiting(waited_s):
                break
        return message
