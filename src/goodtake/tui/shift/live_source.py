"""Describes a rig for the live page, with the banner, the colours and the marks of the terminal's screen."""

from collections.abc import Callable
from dataclasses import replace

from goodtake.campaigns.campaign import Campaign
from goodtake.collect.status import StationStatus
from goodtake.shifts.live.source import WantedScene
from goodtake.shifts.live.view import LiveBanner, LiveWords
from goodtake.shifts.shift import Shift
from goodtake.shifts.take_cycle import AnyCycle, Phase
from goodtake.sim.randomising import changes_pictures, draw
from goodtake.tui.palette import WARN
from goodtake.tui.shift.banner_content import BannerContent
from goodtake.tui.shift.jog_controls import advice_and_state, controls_in_words
from goodtake.tui.shift.live_health import HealthReadings
from goodtake.tui.shift.state_labels import shift_banner, verdict_banner

type BannerOf = Callable[[StationStatus | None], BannerContent]

NOT_POLLED = BannerContent("WAIT", WARN, "The station's screen has stalled, so the rig's state is not known.")
"""The page's banner while the terminal's is not being kept up to date."""


class RigLiveSource[Cycle: AnyCycle]:
    """The `LiveSource` of any open rig: its banner, pedals and health. Subclasses add a campaign's task."""

    def __init__(self, cycle: Cycle, banner_of: BannerOf) -> None:
        self.cycle, self._banner_of = cycle, banner_of
        self._health = HealthReadings(cycle.rig.info)

    def words(self, status: StationStatus | None) -> LiveWords:
        content, state, info = self._banner_of(status), self.cycle.state, self.cycle.rig.info
        words = LiveWords(
            banner=live_banner(content),
            heading=info.name + ", simulated" * info.marks_takes_simulated,
            health=self._health.of(status.arms, self.cycle.station.contacts()) if status else (),
            pedals=tuple(each.label if each else "" for each in content.pedals) * any(content.pedals),
        )
        if status and info.jog_leader:
            driving = advice_and_state(self.cycle, info.jog_leader, status.arms)
            controls = "".join(controls_in_words(info.jog_leader))
            words = replace(words, driving=tuple(each.plain for each in driving), controls=controls)
        if (campaign := self._campaign()) is None:
            return words
        values = state.scene.cell.values if state.scene else {}
        changed = state.scene.changed if state.scene and state.phase is Phase.SETTING else ()
        task = campaign.recordable().task_in(values)
        verdict_of, verdict = self._last_verdict() or ("", None)
        return replace(
            words,
            heading=f"{campaign.name} · {words.heading}",
            instruction=task.instruction,
            steps=tuple(task.steps),
            step=self._step(status),
            scene=tuple((axis, value, axis in changed) for axis, value in values.items()),
            verdict_of=verdict_of,
            verdict=verdict,
        )

    def wanted_scene(self) -> WantedScene | None:
        return None

    def _campaign(self) -> Campaign | None:
        return None

    def _step(self, status: StationStatus | None) -> int | None:
        """Return the index of the task's step that is under way, where somebody marks the steps."""
        return None

    def _last_verdict(self) -> tuple[str, LiveBanner] | None:
        """Return the name of the latest take that has a result, and that result."""
        return None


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

    def _step(self, status: StationStatus | None) -> int | None:
        return status.take.step if status and status.take else None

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
