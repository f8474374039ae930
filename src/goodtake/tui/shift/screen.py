"""The base screens that show an open rig: its banner, cameras, health and pedals, and a shift's progress."""

import time
from functools import partial
from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid
from textual.widget import Widget

from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.collect.control.safety import ENGAGED
from goodtake.collect.status import StationStatus
from goodtake.episodes.episode import EpisodeKind
from goodtake.episodes.leader_names import KEYBOARD
from goodtake.rigs.stepped import SteppedRig
from goodtake.rigs.stop_reasons import StopCause, StopReason
from goodtake.shifts.live.source import LiveSource
from goodtake.shifts.rig_thread import RigThread
from goodtake.shifts.shift import Shift
from goodtake.shifts.take_cycle import Phase
from goodtake.tui.base_screen import BaseScreen
from goodtake.tui.pacing import RedrawLimiter
from goodtake.tui.palette import WARN, plain
from goodtake.tui.repeat_filter import RepeatFilter
from goodtake.tui.shift import panels
from goodtake.tui.shift.banner import Banner, PedalBar
from goodtake.tui.shift.banner_content import BannerContent
from goodtake.tui.shift.jog_controls import DRIVING_KEYS, TOGGLES, controls_in_words, jog_text
from goodtake.tui.shift.live_source import NOT_POLLED, BannerOf, RigLiveSource, ShiftLiveSource
from goodtake.tui.shift.scene_map import SceneMap
from goodtake.tui.shift.sounds import SoundCue, SoundPlayer
from goodtake.tui.shift.state_labels import shift_banner
from goodtake.tui.shift.table_view import TableView
from goodtake.tui.widgets.cameras import CameraStrip
from goodtake.tui.widgets.cell_grid import CellGrid
from goodtake.tui.widgets.panel import TextPanel

_POLL_S = 0.1
"""The time between two looks at the rig's state."""
_FROZEN_S = 1.0
"""The time without such a look after which the live page no longer shows the banner as the rig's state."""
_FOCUS_LOST = StopReason(StopCause.REQUESTED, "Held, because the terminal lost the focus.")
_SHARE_OF_A_CORE = {False: 0.1, True: 0.35}
"""How much of one core drawing may take, by whether the rig is the simulator.

The simulator waits for the recorder, and real cameras do not.
"""


class RigScreen(BaseScreen):
    """Polls a rig's thread and shows its state. Each pedal does what the banner's content says it does."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "pedal(0)", "Left pedal", show=False),
        Binding("b", "pedal(1)", "Middle pedal", show=False),
        Binding("c,space,enter", "pedal(2)", "Right pedal", show=False, key_display="c space"),
        Binding("m", "mute", "Sound on or off", show=False),
    ]

    def __init__(self, rig_thread: RigThread[Any], spec: CampaignFile | None, *path: str) -> None:
        self.rig_thread, self.cycle = rig_thread, rig_thread.cycle
        super().__init__(self.cycle.workspace, *path)
        self.repeats, self._toggle_repeats = RepeatFilter(), RepeatFilter()
        self.banner, self.cameras = Banner(), CameraStrip()
        self._spec, self._map, self._pedal_bar = spec, SceneMap(spec), PedalBar()
        self._steps = TextPanel(f"Task · {spec.task.level}" if spec else "Task", id="task")
        self._health, self._jog_lines = TextPanel(id="health"), TextPanel(id="jog")
        self._table_view = TableView()
        self._limiter = RedrawLimiter(
            _SHARE_OF_A_CORE[self.cycle.rig.info.simulated and isinstance(self.cycle.rig, SteppedRig)]
        )
        self._sounds = SoundPlayer(lambda: self.app.bell())
        self._drawn: object = None
        self._step = 0
        self._polled_mono_s = time.monotonic()

    def body(self) -> ComposeResult:
        yield self.banner
        yield Grid(*self.tiles(), id="station")
        if self.cycle.rig.info.jog_leader:
            self.add_class("-jogging")
            yield self._jog_lines
        yield self._health
        yield self._pedal_bar

    def on_mount(self) -> None:
        self.rig_thread.open()
        self.set_interval(_POLL_S, self.poll)
        self.watch(self.app, "app_focus", self._hold_without_focus, init=False)
        if (page := self.app.live_page) and page.address:
            page.show(self.live_source(self._banner_for_live_page))
            self._address_panel().border_subtitle = plain(f"Live page {page.address}")

    def on_unmount(self) -> None:
        if page := self.app.live_page:
            page.show(None)
        self.rig_thread.close()
        self.rig_thread.join()

    def status(self) -> StationStatus | None:
        """Return the station's status, or None until the rig is open."""
        return self.rig_thread.status()

    def banner_content(self, status: StationStatus | None) -> BannerContent:
        """Return the banner and the pedals' actions for the present state."""
        raise NotImplementedError

    def tiles(self) -> list[Widget]:
        """Return the widgets between the banner and the line on the rig's health."""
        raise NotImplementedError

    def live_source(self, banner_of: BannerOf) -> LiveSource:
        """Return the source from which the live page reads this rig. `banner_of` gives the present banner."""
        return RigLiveSource(self.cycle, banner_of)

    def notes_below_keys(self) -> list[str]:
        page, leader = self.app.live_page, self.cycle.rig.info.jog_leader
        notes = controls_in_words(leader) if leader else []
        return [*notes, "", *page.announcement] if page and page.announcement else notes

    def on_key(self, event: events.Key) -> None:
        """Send a driving key to the keyboard leader. A trial that runs or is scored keeps its keys."""
        action, state = DRIVING_KEYS.get(event.key), self.cycle.state
        is_trials = self.cycle.policy_period_s or (state.awaits_score and not state.mid_take)
        if action and self.cycle.rig.info.jog_leader == KEYBOARD and not is_trials:
            event.stop()
            if not self._is_view_covered() and (action not in TOGGLES or self._toggle_repeats.counts(action)):
                self.rig_thread.send_key(action)

    def poll(self) -> None:
        """Show the rig's present state and its messages, and leave the screen once the rig is closed."""
        state, status = self.cycle.state, self.status()
        while not self.rig_thread.messages.empty():
            self.app.tell(self.rig_thread.messages.get(), "warning")
        if self.rig_thread.has_ended:
            self.action_back()
            return
        self._show_banner(self._content_to_show(status))
        self._polled_mono_s = time.monotonic()
        take = status and status.take
        if take and take.step > self._step:
            self._sound(SoundCue.STEP)
        self._step = take.step if take else 0
        # Laying text out costs more than all the rest, so it is done only when something has changed.
        if (drawn := (state, take and take.step, self._steps.size)) != self._drawn:
            self._drawn = drawn
            self._show_work(take.step if take else None)
        if status and (leader := self.cycle.rig.info.jog_leader):
            self._jog_lines.show(jog_text(self.cycle, leader, status.arms, self._jog_lines.size.width))
            self._table_view.show(self.cycle.sketch, status.arms.jog.driving if status.arms.jog else ())
        is_open = state.phase is not Phase.OPENING
        if status and is_open and self._limiter.due(self.cameras.size.area):
            self._health.show(
                panels.health_text(status, self.cycle.station.contacts(), self._health.size.width)
            )
            self.cameras.set_cameras(camera.name for camera in status.cameras)
            problems = {camera.name: camera.problem for camera in status.cameras if camera.problem}
            self.cameras.show(self.cycle.station.previews(), problems)
            for camera in status.cameras:
                self.cameras.pictures[camera.name].caption(panels.camera_caption(camera))

    async def action_pedal(self, pedal: int) -> None:
        pedal_action = self.banner.content.pedals[pedal]
        if self.repeats.counts(pedal, may_be_quick=bool(pedal_action and pedal_action.steps_through_a_list)):
            await self._press(pedal)

    def action_mute(self) -> None:
        self._sounds.muted = not self._sounds.muted
        self.app.tell("Sound is off, except for alarms." if self._sounds.muted else "Sound is on.")

    async def _press(self, pedal: int) -> None:
        # What the operator can see decides what a pedal does, even if the rig has just moved on.
        if self.is_active and (pedal_action := self.banner.content.pedals[pedal]):
            await self.run_action(pedal_action.action)

    def _is_view_covered(self) -> bool:
        """True while something else than the rig has the operator's eyes, so that no key may move an arm."""
        return self._key_list.has_class("-open")

    def _hold_without_focus(self, has_focus: bool) -> None:
        """Hold arms that have no leader arms once the terminal loses the focus, and with it the hold key."""
        status = self.status()
        if not has_focus and status and status.arms.jog and status.arms.state in ENGAGED:
            self.rig_thread.hold(_FOCUS_LOST)

    def _content_to_show(self, status: StationStatus | None) -> BannerContent:
        return self.banner_content(status)

    def _show_banner(self, content: BannerContent) -> None:
        if content.cue and content.cue is not self.banner.content.cue:
            self._sound(content.cue)
        self.banner.show(content)
        self._pedal_bar.show(content.pedals)

    def _address_panel(self) -> Widget:
        """Return the panel on whose frame the live page's address stands."""
        return self._steps

    def _banner_for_live_page(self, status: StationStatus | None) -> BannerContent:
        return self.banner.content if time.monotonic() - self._polled_mono_s < _FROZEN_S else NOT_POLLED

    def _show_work(self, step: int | None) -> None:
        raise NotImplementedError

    def _show_task_and_rig(self, step: int | None, *corner: str) -> None:
        info = self.cycle.rig.info
        rig = "simulated rig" if info.simulated else info.name + ", simulated" * info.is_twin
        if info.prerecorded_cameras and not info.simulated:
            rig += ": real arms, video file"
        self.set_corner(*corner, rig)
        if self._spec:
            scene = self.cycle.state.scene
            task = self._spec.task_in(scene.cell.values if scene else {})
            self._steps.show(panels.task_text(task, step, self.app.console, *self._steps.size))

    def _sound(self, cue: SoundCue) -> None:
        # Not a coroutine, which would never be awaited if the screen closed before the worker started.
        self.run_worker(partial(self._sounds.play, cue))  # type: ignore[arg-type]


class ShiftScreen(RigScreen):
    """Shows a shift's cameras, grid, task, scene and takes, whether a person or the demo records."""

    rig_thread: RigThread[Shift]
    cycle: Shift

    def __init__(self, rig_thread: RigThread[Shift]) -> None:
        campaign = rig_thread.cycle.assignment.campaign
        self._grid, self._takes = CellGrid(), TextPanel("Takes", id="takes")
        super().__init__(rig_thread, campaign.recordable(), campaign.name)

    def tiles(self) -> list[Widget]:
        info = self.cycle.rig.info
        if info.jog_leader and (info.simulated or info.is_twin):
            self.add_class("-table-view")
            return [self.cameras, self._table_view, self._steps]
        return [self.cameras, self._grid, self._steps, self._map, self._takes]

    def banner_content(self, status: StationStatus | None) -> BannerContent:
        return shift_banner(self.cycle, status)

    def live_source(self, banner_of: BannerOf) -> ShiftLiveSource:
        return ShiftLiveSource(self.cycle, banner_of)

    def _show_work(self, step: int | None) -> None:
        state, assignment = self.cycle.state, self.cycle.assignment
        if (spec := assignment.campaign.recordable()) != self._spec:  # It has been amended.
            self._spec, self._steps.border_title = spec, f"Task · {spec.task.level}"
            self._map.set_places(spec)
        mode = (
            "REHEARSAL"
            if assignment.rehearsed
            else "PRACTICE"
            if assignment.kind is EpisodeKind.PRACTICE
            else "HELD OUT"
            if assignment.held_out
            else ""
        )
        self._show_task_and_rig(step, mode, assignment.operator.name)
        if state.rehearsal_advice:
            self._steps.show(plain(state.rehearsal_advice, WARN))
        self._takes.show(panels.takes_text(state.outcomes, *self._takes.size))
        self._map.show(state.scene)
        if state.forecast:
            self._grid.show(state.forecast, state.scene.number if state.scene else None)
