"""Random keys, pedals, faults and silences on the real screens, judged by what the arms were sent.

The screens, their driver and the control loop are the product's. Only the rig's time is the test's to pass.
"""

import asyncio
import threading
from collections import Counter
from itertools import count
from random import Random
from unittest.mock import patch

import numpy as np
import pytest

from goodtake.collect.status import ArmState
from goodtake.evaluate.trial_run import TrialRun
from goodtake.rigs import python_rigs
from goodtake.rigs.pedals import PedalsSection
from goodtake.rigs.stop_reasons import StopCause
from goodtake.shifts import sealed_takes
from goodtake.shifts.assignment import assign
from goodtake.shifts.rig_thread import RigThread
from goodtake.shifts.shift import Shift
from goodtake.tui.repeat_filter import RepeatFilter
from goodtake.tui.shift.recording import RecordingScreen
from goodtake.tui.trials import screen as trials_screen
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.toy_rig import START_RAD, NumberedCamera, ToyArms, ToyRig
from tests.support.pedals import EmulatedPedals
from tests.support.shifts import start_pose_deg
from tests.support.terminal import terminal
from tests.support.trials import plan_on

SEEDS, MOVES = (1, 2), 150
"""Fixed seeds, so that whether every state is reached does not depend on what Hypothesis draws."""
RATE_HZ = 50
BACK_OFF_RAD = np.radians(2)
AT_REST_RAD = 0.15
PEDAL_OF = {"a": "left", "b": "middle", "c": "right", "space": "right", "enter": "right"}
# For each question: the pedal that says yes, and what a yes allows. Written from docs/safety.md.
CONFIRMATIONS = {
    "ENGAGE?": ("middle", {"switch on", "move"}),
    "MOVE?": ("middle", {"switch on", "move"}),
    "CLUTCH": ("middle", {"move"}),
    "START?": ("middle", {"switch on", "move"}),
    "TAKEOVER?": ("right", {"switch on", "move"}),
    "CLEAR?": ("middle", {"clear", "switch on"}),
    "PARK?": ("middle", {"move", "switch off at rest"}),
    "RELEASE?": ("middle", {"switch off"}),
}
# Single keys would seldom get far, so most moves are a few steps that belong together in some state.
WEIGHTS = {
    "c b wait": 16, "c wait": 10, "b wait": 4, "b c wait": 6, "b c b wait": 3, "p b wait": 2, "b b c b": 2,
    "c b": 3, "c": 5, "b": 5, "c c": 1, "b b": 1, "space": 1, "enter": 1, "wait": 6, "wait wait wait": 4,
    "a wait": 4, "a a a": 1, "h wait": 2, "long wait": 1, "? a": 1, "p": 1, "d": 1, "f": 1, "u": 1, "t": 1,
    "s": 2, "x h c b enter": 1, "c escape": 1, "p q": 1, "a b b b b c b": 1,
    "p a b wait": 2, "p h b wait": 1, "c a b wait": 1,
    "busy c b a wait": 3, "busy c b h wait": 1, "busy p b a wait": 1, "busy c a wait": 1,
    "trip wait": 2, "trip wait c b wait": 1, "trip wait busy c b a wait": 1, "trip wait b b c b wait": 1,
    "block wait wait wait wait mend": 3, "silent_motor wait mend": 1, "silent_leaders wait mend wait": 2,
}  # fmt: skip
# A third of the moves are picked from those that lead on from the banner, so that rare states are reached.
ONWARD = {
    "ARMS": ["c b wait", "trip wait", "busy c b a wait"],
    "TRIPPED": ["c b wait"],
    "HOLD": ["c b wait", "c b wait", "b c b wait", "a b b b b c b"],
    "ALIGN": ["wait wait"],
    "SAVED": ["o b wait", "o a b wait", "busy o b a wait", "y b wait", "n wait c", "v a", "3 c c a wait 3"],
    "MOVING": ["wait wait wait wait", "a wait"],
    "SYNC": ["wait wait"],
    "READY": ["c b wait", "c b wait", "block wait wait wait wait mend"],
    "REC": ["c", "c b", "c b b", "trip wait c c b wait", "a wait"],
    "RUN": ["b c wait wait wait", "c", "a wait"],
    "SCORE?": ["t c wait wait wait", "b"],
    "STOPPED": ["b", "c"],
    "PARKING": ["wait wait wait", "a wait"],
    "FAULT": ["c b wait", "b b c b wait", "busy c b a wait"],
}
# The menu's deeper choices are too rare to be met by chance, so each shift begins with them.
OPENING = "busy o b a wait o b wait wait c a b wait y b wait n wait o b wait c"
STYLES = ("lower case", "upper case", "device")


def leaders(time_s):
    """Never still, and the elbows go far enough to need aligning and to leave a blocked follower behind."""
    return START_RAD + np.where(np.arange(16) % 8 == 3, 0.55, 0.05) * np.sin(2.5 * time_s)


class WavingPolicy:
    def __init__(self):
        self.reset()

    def reset(self):
        self._home, self._steps = None, count()

    def __call__(self, observation):
        self._home = observation["observation.state"] if self._home is None else self._home
        return self._home + 3 * np.sin(next(self._steps) / 5)


class JudgedArms(ToyArms):
    """Notes whatever they are told to do that is not `allowed`. Each permission is good for one use."""

    def __init__(self, clock):
        super().__init__(clock, leaders)
        self.allowed, self.breaches, self.done = set(), [], Counter()
        self._is_moving = self._was_blocked = False
        self._still_ticks, self._crept_rad = 0, np.zeros(16)
        self._last_rad = self._rest_rad = START_RAD

    def must_hold(self):
        self.allowed.clear()
        self._is_moving = False

    def enable(self):
        self._use("switch on")
        if not self.enabled:
            self._last_rad = self._rest_rad = self.position_rad
        super().enable()

    def clear_faults(self):
        self._use("clear")
        super().clear_faults()

    def disable(self):
        is_at_rest = np.abs(self.position_rad - self._rest_rad)[np.arange(16) % 8 != 7].max() <= AT_REST_RAD
        self._use("switch off at rest" if is_at_rest and "switch off" not in self.allowed else "switch off")
        self._is_moving = False
        super().disable()

    def command(self, position_rad):
        # A command that comes back to where the follower is moves nothing.
        away_rad = np.abs(position_rad - self.position_rad) - np.abs(self._last_rad - self.position_rad)
        self._still_ticks = self._still_ticks + 1 if np.array_equal(position_rad, self._last_rad) else 0
        self._is_moving &= self._still_ticks < RATE_HZ / 5
        self._was_blocked |= self.blocked
        if not self._is_moving:
            self._crept_rad += away_rad.clip(0)
            if self._crept_rad.max() > BACK_OFF_RAD * self._was_blocked + 1e-6:
                self._use("move")
                self._is_moving, self._was_blocked, self._crept_rad = True, False, np.zeros(16)
        self._last_rad = position_rad.copy()
        super().command(position_rad)

    def _use(self, permission):
        self.done[permission] += 1
        if permission not in self.allowed:
            self.breaches.append(permission)
        self.allowed.discard(permission)


class Lockstep(RigThread):
    """Waits for commands, so that the rig's time passes only when the test says."""

    def _turn(self):
        command = self._commands.get()
        if not self.cycle.is_closing:
            command(self.cycle)

    def pass_time(self):
        for _ in range(8):
            self.send(lambda cycle: self._tick())

    def when_idle(self, call):
        self._commands.put(lambda work: call())


class CountsPresses:
    presses = 0

    async def _dispatch_message(self, message):
        await super()._dispatch_message(message)
        self.presses += type(message).__name__ == "PedalPressed"


def recording(workspace, rig):
    shift = Shift(workspace, assign(workspace, "cubes", "junior-1"), rig)
    return type("Screen", (CountsPresses, RecordingScreen), {})(Lockstep(shift))


def trials(workspace, rig):
    run = TrialRun(workspace, "first", "lead-1", rig, {"policies:waving": WavingPolicy()})
    return type("Screen", (CountsPresses, trials_screen.TrialScreen), {})(Lockstep(run))


class Operator:
    """Takes steps at one screen, and tells the arms what it has confirmed."""

    def __init__(self, ui, screen, arms, pedals, seen):
        self.ui, self.screen, self.arms, self.pedals, self.seen = ui, screen, arms, pedals, seen
        self.trace, self._asked_with = [], None
        self._driver_is_free = threading.Event()
        self._driver_is_free.set()

    @property
    def has_left(self):
        return self.screen.cycle.is_closing

    async def take(self, step, style):
        rig_thread, arms = self.screen.rig_thread, self.arms
        self.trace.append(f"{self.screen.banner.content.word}: {step}")
        match step:
            case "wait":
                self.free_driver()
                rig_thread.pass_time()
            case "busy":  # As when a disk is slow: what is confirmed has to wait its turn.
                self._driver_is_free.clear()
                rig_thread.when_idle(self._driver_is_free.wait)
            case "trip":
                arms.faults[2] = "it is overloaded"
            case "block":
                arms.blocked = True
            case "silent_motor":
                arms.silent.add(9)
            case "silent_leaders":
                arms.leaders_silent = True
            case "mend":
                arms.blocked, arms.leaders_silent, arms.silent = False, False, set()
            case _:
                await self._press(step, style)
        await self.settle()
        status = self.screen.status()
        self.seen.update([status.arms.state, status.arms.cause, self.screen.banner.content.word.split()[0]])
        assert not arms.breaches, f"Unconfirmed: {arms.breaches}, after {self.trace[-15:]}"

    def free_driver(self):
        self._driver_is_free.set()

    async def settle(self):
        """Until every key is handled, the driver is idle unless it is kept busy, and the face is new."""
        app = self.ui.app
        for pump in (app, app.focused or app.screen, app.screen, app):
            handled = asyncio.Event()
            if pump.call_later(handled.set):
                await self._until(lambda: handled.is_set() or not pump.is_running)  # noqa: B023
        for thread in threading.enumerate():
            if thread.name == "hold":
                thread.join()
        for _ in range(2 * self._driver_is_free.is_set()):
            idle = threading.Event()
            self.screen.rig_thread.when_idle(idle.set)
            await self._until(lambda: idle.is_set() or self.has_left)  # noqa: B023
            if not self.has_left:
                self.screen.poll()

    async def _press(self, key, style):
        screen, pedal = self.screen, PEDAL_OF.get(key)
        word, work = screen.banner.content.word if screen.is_active else "", self._work()
        yes, allows = CONFIRMATIONS.get(word, (None, ()))
        if pedal and pedal == yes and pedal != self._asked_with:
            stays_off = "stay switched off" in screen.banner.content.detail
            self.arms.allowed |= allows - ({"switch on"} if stays_off else set())
        if word not in CONFIRMATIONS:
            self._asked_with = pedal
        if key == "long" or (pedal and style == "device"):
            presses = screen.presses
            if pedal == "left":
                self.pedals.event("left", 1)
            else:
                self.pedals.press(pedal or "right", long=key == "long")
            await self._until(lambda: screen.presses > presses)
            self.pedals.event("left", 0)
        else:
            screen.repeats = RepeatFilter(count().__next__)  # Every press counts, however soon it comes.
            self.ui._send(key.upper() if style == "upper case" and len(key) == 1 else key)
        if key in ("a", "h", "long", "escape"):
            await self.settle()
            self.arms.must_hold()
        if key == "a" and screen.is_active:
            assert self._work() == work, f"The left pedal did more than hold, after {self.trace[-15:]}"
        if key in ("a", "h", "long") and screen.is_active:
            assert screen.banner.content.word not in CONFIRMATIONS, "A question outlasted a hold"

    def _work(self):
        return self.screen.cycle.state, self.has_left

    @staticmethod
    async def _until(condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.001)


async def one_visit(workspace, make_screen, random, moves, folder, seen):
    """Makes moves until there are none left, or one leaves the screen. Returns how many are left."""
    pedals = EmulatedPedals(folder)
    section = PedalsSection(device=str(pedals.path))
    rig = ToyRig(NumberedCamera(), simulated=False, control_rate_hz=RATE_HZ, pedals=section)
    rig.toy = arms = JudgedArms(rig.now_mono_ns)

    async def flow(app):
        await app.push_screen(make_screen(workspace, rig))
        await asyncio.Event().wait()

    async with terminal(flow, size=(40, 12)) as ui:
        await ui.banner("ARMS OFF")
        operator = Operator(ui, screen := ui.screen, arms, pedals, seen)
        try:
            with ui.app.batch_update():  # Painting would take most of the time.
                await operator.take("wait", None)
                for step in OPENING.split() if isinstance(screen, RecordingScreen) and moves == MOVES else ():
                    await operator.take(step, STYLES[0])
                while moves and not operator.has_left:
                    moves -= 1
                    onward = (
                        ONWARD.get(screen.banner.content.word.split()[0]) if random.random() < 1 / 3 else None
                    )
                    move = random.choice(onward or [move for move in WEIGHTS for _ in range(WEIGHTS[move])])
                    for step in move.split():
                        if not operator.has_left:
                            await operator.take(step, random.choice(STYLES))
        finally:
            operator.free_driver()
    pedals.unplug()
    assert screen.rig_thread.failure is None and not arms.breaches
    seen.update(arms.done)
    return moves


EVERYWHERE = {
    *(state for state in ArmState if state is not ArmState.APPROACH),
    *(
        StopCause.REQUESTED,
        StopCause.MOTOR_FAULT,
        StopCause.MOTOR_SILENT,
        StopCause.LEADER_FAILED,
        StopCause.FOLLOWING_ERROR,
    ),
    *("switch on", "move", "clear", "switch off", "switch off at rest"),
    *("ARMS", "TRIPPED", "ALIGN", "READY", "REC", "HOLD", "PARKING", "FAULT", "STOPPED"),
    *("ENGAGE?", "CLEAR?", "PARK?", "RELEASE?"),
}


@pytest.mark.parametrize(
    ("make_screen", "also"),
    [
        (recording, {"SAVED", "DISCARDED", "FAILED", "MOVE?", ArmState.APPROACH, "CLUTCH", "BREAK"}),
        (trials, {"START?", "RUN", "SCORE?", "TAKEOVER?"}),
    ],
    ids=["recording", "trials"],
)
def test_the_arms_do_nothing_unconfirmed_and_the_left_pedal_always_holds(
    make_screen, also, tmp_path_factory, monkeypatch
):
    monkeypatch.setattr(sealed_takes, "judge_take", lambda *_: [])  # The gates are slow, and move nothing.
    monkeypatch.setattr(trials_screen, "_UNSCORABLE_S", -1)
    seen = Counter()

    def work_at_random(random):
        with staffed_workspace(tmp_path_factory.mktemp("lab")) as workspace:
            task = {
                "instruction": "Wave.",
                "steps": ["Up", "Down"],
                "start_pose_deg": start_pose_deg(START_RAD),
            }
            add_campaign(workspace, target=240, task=task)
            with patch.dict(python_rigs._added, toy=lambda: ToyRig(NumberedCamera(), simulated=False)):
                plan_on(workspace, "toy", ["policies:waving"], trials=30, batch=30)
            moves = MOVES
            while moves:
                folder = tmp_path_factory.mktemp("pedals")
                moves = asyncio.run(one_visit(workspace, make_screen, random, moves, folder, seen))

    for seed in SEEDS:
        work_at_random(Random(seed))
    assert (EVERYWHERE | also) - set(seen) == set()
