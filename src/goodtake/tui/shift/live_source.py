"""Words a rig for the live page, with the banner, the colours and the marks of the terminal's screen."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from goodtake.campaigns.campaign import Campaign
from goodtake.collect.status import ArmState, StationStatus
from goodtake.rigs.health import WARM_C
from goodtake.rigs.limits import LimitsInForce
from goodtake.shifts.live.source import WantedScene
from goodtake.shifts.live.view import LiveBanner, LiveReading, LiveWords
from goodtake.shifts.shift import Shift
from goodtake.shifts.take_cycle import AnyCycle, Phase
from goodtake.sim.randomising import changes_pictures, draw
from goodtake.tui.palette import MUTED, WARN
from goodtake.tui.shift.banner_content import BannerContent
from goodtake.tui.shift.panels import contact_text
from goodtake.tui.shift.state_labels import shift_banner, verdict_banner

type BannerOf = Callable[[StationStatus | None], BannerContent]

NOT_POLLED = BannerContent("WAIT", WARN, "The station's screen has stalled, so the rig's state is not known.")
_NEAR_LIMIT_DEG = 5.0
_MOST_JOINTS_NAMED = 3
"""How many joints are named as near a limit, and as warm. The worst come first."""


class RigLiveSource[Cycle: AnyCycle](ABC):
    """The `LiveSource` of a shift or of trials: the words that both have."""

    def __init__(self, cycle: Cycle, banner_of: BannerOf) -> None:
        self.cycle, self._banner_of = cycle, banner_of
        self._limits = LimitsInForce(cycle.rig.info.embodiment, cycle.rig.info.limits)
        self._joints = [joint.name for joint in cycle.rig.info.embodiment.joints]

    def words(self, status: StationStatus | None) -> LiveWords:
        content, state, info = self._banner_of(status), self.cycle.state, self.cycle.rig.info
        values = state.scene.cell.values if state.scene else {}
        changed = state.scene.changed if state.scene and state.phase is Phase.SETTING else ()
        task = self._campaign().recordable().task_in(values)
        verdict_of, verdict = self._last_verdict() or ("", None)
        return LiveWords(
            banner=live_banner(content),
            heading=f"{self._campaign().name} · {info.name}" + ", simulated" * info.marks_takes_simulated,
            instruction=task.instruction,
            steps=tuple(task.steps),
            step=self._step(status),
            scene=tuple((axis, value, axis in changed) for axis, value in values.items()),
            verdict_of=verdict_of,
            verdict=verdict,
            health=self._health(status) if status else (),
            pedals=tuple(each.label if each else "" for each in content.pedals) * any(content.pedals),
        )

    @abstractmethod
    def wanted_scene(self) -> WantedScene | None: ...

    @abstractmethod
    def _campaign(self) -> Campaign: ...

    @abstractmethod
    def _last_verdict(self) -> tuple[str, LiveBanner] | None:
        """Return the name of the latest take that has a result, and that result."""

    def _step(self, status: StationStatus | None) -> int | None:
        return status.take.step if status and status.take else None

    def _health(self, status: StationStatus) -> tuple[LiveReading, ...]:
        readings = [*self._temperatures(status), *self._near_limits(status)]
        if contact := contact_text(self.cycle.station.contacts()):
            readings.append(LiveReading(contact.plain, str(contact.spans[0].style).split()[-1]))
        return tuple(readings)

    def _temperatures(self, status: StationStatus) -> list[LiveReading]:
        named = zip(status.arms.temperature_c, self._joints, strict=False)
        hottest = sorted((pair for pair in named if math.isfinite(pair[0])), reverse=True)[
            :_MOST_JOINTS_NAMED
        ]
        if warm := [
            LiveReading(f"▲ {name} {heat_c:.0f} °C", WARN) for heat_c, name in hottest if heat_c >= WARM_C
        ]:
            return warm
        return [LiveReading(f"✓ motors {hottest[0][0]:.0f} °C", MUTED)] if hottest else []

    def _near_limits(self, status: StationStatus) -> list[LiveReading]:
        """Arms that are off rest against their limits, which is no news."""
        if status.arms.state is ArmState.OFF or len(status.arms.position_rad) != len(self._joints):
            return []
        margins_deg = np.degrees(self._limits.margins_rad(np.array(status.arms.position_rad)))
        near = [at for at in margins_deg.argsort()[:_MOST_JOINTS_NAMED] if margins_deg[at] < _NEAR_LIMIT_DEG]
        readings = []
        for at in sorted(near):
            where = f"{margins_deg[at]:.0f}° from" if margins_deg[at] >= 1 else "at"
            readings.append(LiveReading(f"▲ {self._joints[at]} {where} its limit", WARN))
        return readings or [LiveReading("✓ no joint near a limit", MUTED)]


class ShiftLiveSource(RigLiveSource[Shift]):
    """The `LiveSource` of an operator's shift, and of the demo."""

    def wanted_scene(self) -> WantedScene | None:
        state, campaign = self.cycle.state, self._campaign()
        if state.phase is not Phase.SETTING or state.scene is None:
            return None
        is_randomised = bool(self.cycle.table) and changes_pictures(draw(campaign.recordable().randomise, 0))
        return WantedScene(campaign, state.scene.cell, len(state.outcomes), is_randomised)

    def _campaign(self) -> Campaign:
        return self.cycle.assignment.campaign

    def _last_verdict(self) -> tuple[str, LiveBanner] | None:
        if not (outcomes := self.cycle.state.outcomes):
            return None
        return f"Take {len(outcomes)}", live_banner(verdict_banner(outcomes[-1], len(outcomes)))


def headless_source(shift: Shift) -> ShiftLiveSource:
    """Return the source of a shift that has no screen. Keys answer its prompts, and not pedals."""

    def banner_of(status: StationStatus | None) -> BannerContent:
        content = shift_banner(shift, status)
        detail = "" if "pedal" in content.detail else content.detail
        return replace(content, detail=detail, pedals=(None, None, None))

    return ShiftLiveSource(shift, banner_of)


def live_banner(content: BannerContent) -> LiveBanner:
    """Return what the page shows of a banner."""
    return LiveBanner(content.word, content.colour, content.headline, content.detail, content.filled)
