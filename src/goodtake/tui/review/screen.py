"""The review screen, on which a reviewer watches one episode at a time and decides it with one key."""

import asyncio
import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from goodtake.base.error_messages import error_message
from goodtake.base.errors import GoodtakeError
from goodtake.catalog.episodes import EpisodeStatus
from goodtake.catalog.workspace import Workspace
from goodtake.review import reviewing
from goodtake.review.decisions import REASONS, Decision, Trim
from goodtake.review.episode_view import ReviewView
from goodtake.review.labelling import open_labelled
from goodtake.review.reviewing import ReviewOutcome
from goodtake.review.stale_decisions import StaleDecisionError
from goodtake.review.trimming import keep_from, keep_to
from goodtake.tui.base_screen import BACK, BaseScreen, background_action
from goodtake.tui.dialogs import ChoiceDialog, FormDialog, FormField
from goodtake.tui.palette import MUTED, marked
from goodtake.tui.repeat_filter import RepeatFilter
from goodtake.tui.review import wording
from goodtake.tui.review.player import EpisodePlayer
from goodtake.tui.review.traces import campaign_lanes
from goodtake.tui.widgets.panel import TextPanel

_WITHOUT_AN_EPISODE = ("undo", "overrule", "back", "keys")


class ReviewScreen(BaseScreen):
    """Works through the reviewer's queue, or shows the one episode that is named."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "accept", "Accept", tooltip="Accept, with the trim and note that are set"),
        Binding("r", "reject", "Reject", tooltip="Reject, then choose the reason by its number"),
        Binding("space", "play", "Play", tooltip="Play or pause"),
        Binding("left", "step(-1)", "A frame back or on", key_display="← →", show=False),
        Binding("right", "step(1)", show=False),
        Binding("comma,shift+left", "jump(-1)", "A second back or on", key_display=", .", show=False),
        Binding("full_stop,shift+right", "jump(1)", show=False),
        Binding("home", "jump(-1e9)", "The start or the end", key_display="home end", show=False),
        Binding("end", "jump(1e9)", show=False),
        Binding("minus", "speed(-1)", "Slower or faster", key_display="- +", show=False),
        Binding("plus,equals_sign", "speed(1)", show=False),
        Binding("z", "zoom", "Enlarge each camera in turn", show=False),
        Binding("up", "lanes(-1)", "Other joints", key_display="↑ ↓", show=False),
        Binding("down", "lanes(1)", show=False),
        Binding("pagedown", "read(1)", "Scroll the text", key_display="pgup pgdn", show=False),
        Binding("pageup", "read(-1)", show=False),
        Binding(
            "left_square_bracket", "cut(True)", "Trim", key_display="[ ]", tooltip="Keep from, or to, here"
        ),
        Binding("right_square_bracket", "cut(False)", show=False),
        Binding("t", "suggested_trim", "Take the suggested trim, or clear the trim", show=False),
        Binding("n", "note", "Note", tooltip="Write a note for the decision"),
        Binding("s", "skip", "Skip this one for now", show=False),
        Binding("u", "undo", "Undo", tooltip="Take back your last decision"),
        Binding("o", "overrule", "Overrule the gate, or the other lead, with a reason", show=False),
        BACK,
    ]

    def __init__(
        self,
        workspace: Workspace,
        campaign: str | None,
        reviewer: str,
        *,
        episode_id: str | None = None,
        second_opinion: bool = False,
    ) -> None:
        super().__init__(workspace, campaign or "All campaigns", "Review")
        self.view: ReviewView | None = None
        self._campaign, self._reviewer = campaign, reviewer
        self._only, self._second_opinion = episode_id, second_opinion
        self._about, self._last, self._empty = TextPanel(), TextPanel(id="last"), TextPanel(id="empty")
        self._about_box = VerticalScroll(self._about, id="about", classes="panel", can_focus=False)
        self.player = EpisodePlayer(self._about_box)
        self.repeats = RepeatFilter()
        self._skipped: list[str] = []
        self._note = ""
        self._damage: str | None = None
        self._contested: tuple[ReviewView, Decision] | None = None
        self._holder = f"terminal:{uuid.uuid4().hex}"
        self._decided: ReviewView | None = None
        self._trims: dict[str, Trim | None] = {}
        """The trim that each episode had when it was decided. The log keeps none for a reject."""

    def body(self) -> ComposeResult:
        yield self.player
        yield self._empty
        yield self._last

    @background_action
    async def on_mount(self) -> None:
        await self._load_next()
        if self.view:
            hint = "Watch it, then accept or reject. z enlarges a camera; ? lists the keys."
            self._last.show(Text(hint, MUTED))

    def on_unmount(self) -> None:
        reviewing.release(self.workspace, holder=self._holder)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "overrule":
            return self._to_overrule() is not None
        return self.view is not None or action in _WITHOUT_AN_EPISODE

    def action_play(self) -> None:
        self.player.toggle()

    def action_step(self, rows: int) -> None:
        self.player.seek(self.player.row + rows)

    def action_jump(self, seconds: float) -> None:
        if self.player.episode:
            self.player.seek(self.player.row + seconds * self.player.episode.fps)

    def action_speed(self, steps: int) -> None:
        self.player.change_speed(steps)

    def action_zoom(self) -> None:
        self.player.zoom(1)

    def action_lanes(self, pages: int) -> None:
        self.player.traces.turn(pages)

    def action_read(self, pages: int) -> None:
        self._about_box.scroll_relative(y=pages * max(self._about_box.size.height - 1, 1))

    def action_cut(self, start: bool) -> None:
        """Trim the episode to start, or to end, with the frame on the screen."""
        if episode := self.player.episode:
            self.player.set_trim(
                (keep_from if start else keep_to)(episode, self.player.row, self.player.trim)
            )

    def action_suggested_trim(self) -> None:
        if self.view and not (self.player.trim or self.view.suggested_trim):
            self.app.tell("No trim is suggested for this one. [ and ] set your own.")
        elif self.view:
            self.player.set_trim(None if self.player.trim else self.view.suggested_trim)

    @background_action
    async def action_note(self) -> None:
        note = await self.app.push_screen_wait(
            FormDialog("Note", str, FormField("Kept with your decision", self._note))
        )
        if note is not None and self.view:
            self._note = note
            self._about.show(wording.episode_text(self.view, note, self._damage))

    @background_action
    async def action_accept(self) -> None:
        if self.repeats.counts("accept"):
            await self._submit(Decision(True, note=self._note, trim=self.player.trim))

    @background_action
    async def action_reject(self) -> None:
        if (reason := await self.app.push_screen_wait(ChoiceDialog("Why is it rejected?", REASONS))) is None:
            return
        note: str | None = self._note
        if reason == "other" and not note:
            note = await self.app.push_screen_wait(
                FormDialog("Reject", str, FormField("What is wrong with it?"))
            )
        if note is not None:
            await self._submit(Decision(False, reason, note))

    @background_action
    async def action_skip(self) -> None:
        if view := self.view:
            self._skipped.append(view.id)
            await self._load_next()

    @background_action
    async def action_undo(self) -> None:
        last, self._decided = self._decided, None
        undo = partial(
            reviewing.undo,
            self.workspace,
            self._reviewer,
            last.id if last else self._only,
            campaign=self._campaign,
            seen=last.seen if last else None,
            holder=self._holder,
        )
        await self._decide(undo)

    @background_action
    async def action_overrule(self) -> None:
        if (contested := self._to_overrule()) is None:
            return
        view, decision = contested

        def overrule(why: str) -> ReviewOutcome:
            reasoned = replace(decision, note=why)
            return reviewing.overrule(self.workspace, view.id, self._reviewer, reasoned, seen=view.seen)

        form = FormDialog(
            f"Overrule, for {view.id[:8]}", overrule, FormField("Why? It is logged.", decision.note)
        )
        if outcome := await self.app.push_screen_wait(form):
            await self._decide(lambda: outcome, decision)

    def _to_overrule(self) -> tuple[ReviewView, Decision] | None:
        """The last decision, if it did not stand; else the reject of the episode on the screen."""
        if self._contested is None and self.view and self.view.status == EpisodeStatus.REJECTED:
            return self.view, Decision(True, note=self._note, trim=self.player.trim)
        return self._contested

    async def _submit(self, decision: Decision) -> None:
        # An episode of which nothing has been shown yet cannot have been judged.
        if (view := self.view) and (self.player.frames or not self.player.cameras.pictures):
            self._trims[view.id] = self.player.trim
            submit = partial(reviewing.submit, self.workspace, view.id, self._reviewer, decision)
            try:
                await self._decide(partial(submit, seen=view.seen), decision)
            except StaleDecisionError as error:
                self._last.show(marked("warn", str(error)))
                await (self._load_next() if error.purged else self._show_again(view.id))

    async def _show_again(self, episode_id: str) -> None:
        """Show the episode as it now stands, so that deciding once more is done knowingly."""
        self.view = await asyncio.to_thread(reviewing.view, self.workspace, episode_id, self._reviewer)
        self._about.show(wording.episode_text(self.view, self._note, self._damage))
        self.app.tell("Decide again to go ahead all the same, or press s to leave it.")

    async def _decide(self, act: Callable[[], ReviewOutcome], decision: Decision | None = None) -> None:
        view, self.view = self.view, None
        try:
            outcome = await asyncio.to_thread(act)
        except GoodtakeError:
            self.view = view
            raise
        self._contested = (outcome.view, decision) if outcome.can_overrule and decision else None
        self._decided = outcome.view if decision and outcome.saved else None
        self._last.show(wording.decision_text(outcome))
        await self._load_next()

    async def _load_next(self) -> None:
        self.view, episode, self._note, self._damage = None, None, "", None
        view, waiting = await asyncio.to_thread(self._claim)
        try:
            episode = await asyncio.to_thread(open_labelled, view.workspace, view.id) if view else None
        except (GoodtakeError, OSError) as error:
            self._damage = error_message(error)
        warn = partial(self.app.tell, severity="warning")
        lanes = campaign_lanes(episode, self.workspace, view.campaign, warn) if view and episode else ()
        self.view = view
        self.set_class(view is None, "-finished")
        self.set_corner("" if self._only or self._second_opinion else f"{waiting} to review", self._reviewer)
        trim = view.review.trim if view and view.review else None
        if view and view.undone:
            self._note, trim = view.undone.note, view.undone.trim or self._trims.get(view.id)
        self.player.load(episode, lanes, view.findings if view else (), trim)
        if view:
            self._about_box.border_title = f"{view.why} · {view.id[:8]}"
            self._about_box.border_subtitle = "simulated" if view.simulated else None
            self._about.show(wording.episode_text(view, self._note, self._damage))
        else:
            self._empty.show(await asyncio.to_thread(self._summary))
        self.refresh_bindings()

    def _claim(self) -> tuple[ReviewView | None, int]:
        if self._only:
            return reviewing.view(self.workspace, self._only, self._reviewer), 0
        whose = (self.workspace, self._campaign, self._reviewer)
        views = reviewing.claim(
            *whose, skip=self._skipped, second_opinion=self._second_opinion, holder=self._holder
        )
        return next(iter(views), None), reviewing.waiting_count(*whose)

    def _summary(self) -> Text:
        return wording.empty_queue_text(self.workspace, self._campaign, self._reviewer, self._skipped)
