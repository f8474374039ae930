"""The process that runs a twin's plant on the computer's clock, and serves its wires and its table.

Like real motors, it outlives the screen and the control process. It ends once nobody is connected and no
motor is on, or when it has been left holding for long, or when its workspace is removed.
"""

import fcntl
import gc
import json
import os
import select
import shutil
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from goodtake.base.errors import GoodtakeError
from goodtake.sim.settings import FPS
from goodtake.sim.twin.makes import TWIN_MAKES
from goodtake.sim.twin.operated import OperatedTwin
from goodtake.sim.twin.plant_link import MOST_BYTES, SOCKET, PlantMessage
from goodtake.sim.twin.rehearsals import RehearsedFault
from goodtake.sim.twin.scene_order import SceneOrder

_PERIOD_NS = 2_000_000
"""How often the physics catches up with the clock. Frames are answered in between, as they come."""
_MOST_CATCHING_UP_NS = 20_000_000
"""Time that the process has lost beyond this is skipped, so that the motors are not silent for longer."""
_UNWANTED_S = 5.0
"""How long a plant with its motors off waits for another screen."""
_ABANDONED_S = 600.0
"""How long a plant keeps arms holding with no screen. It costs part of a core meanwhile."""
_NICENESS = -10


class PlantServer:
    """Advances a twin's plant in real time, and answers its drivers, its screen and its cameras."""

    def __init__(self, twin: OperatedTwin, listener: socket.socket, workspace_root: Path) -> None:
        self._twin, self._listener, self._workspace_root = twin, listener, workspace_root
        self._clients: list[socket.socket] = []
        self._cameras: set[socket.socket] = set()
        self._ordered: PlantMessage | None = None
        self._laid: PlantMessage | None = None
        self._simulated_mono_ns = self._wanted_mono_ns = time.monotonic_ns()
        self._frame = 0
        self._has_succeeded = False

    def run(self) -> None:
        wires = self._twin.plant.wires.values()
        while self._is_wanted():
            descriptors = [each for wire in wires for each in wire.descriptors()]
            descriptors += [end.fileno() for end in (self._listener, *self._clients)]
            wait_ns = self._simulated_mono_ns + _PERIOD_NS - time.monotonic_ns()
            ready = set(select.select(descriptors, [], [], max(wait_ns, 0) / 1e9)[0])
            for wire in wires:
                wire.serve(ready)
            self._serve_clients(ready)
            self._catch_up()

    def _is_wanted(self) -> bool:
        if self._clients:
            self._wanted_mono_ns = self._simulated_mono_ns
            return True
        plant = self._twin.plant
        is_holding = any(motor.enabled for motor in (*plant.follower_motors, *plant.leader_motors))
        alone_s = (self._simulated_mono_ns - self._wanted_mono_ns) / 1e9
        return alone_s < (_ABANDONED_S if is_holding else _UNWANTED_S) and self._workspace_root.exists()

    def _catch_up(self) -> None:
        if (behind_ns := time.monotonic_ns() - self._simulated_mono_ns) < _PERIOD_NS:
            return
        self._simulated_mono_ns += behind_ns
        self._twin.let_time_pass(min(behind_ns, _MOST_CATCHING_UP_NS) / 1e9)
        if (frame := self._simulated_mono_ns * FPS // 1_000_000_000) != self._frame:
            self._frame = frame
            state = self._state()
            for camera in self._cameras:
                with suppress(OSError):  # A camera that does not keep up loses frames.
                    camera.send(state)

    def _serve_clients(self, ready: set[int]) -> None:
        for client in [client for client in self._clients if client.fileno() in ready]:
            with suppress(OSError):
                if packet := client.recv(MOST_BYTES):
                    client.send(self._state(self._carry_out(client, json.loads(packet))))
                    continue
            self._clients.remove(client)
            self._cameras.discard(client)
            client.close()
            if not self._clients:
                self._twin.mend()
        if self._listener.fileno() in ready:
            self._clients.append(self._listener.accept()[0])
            self._clients[-1].setblocking(False)

    def _carry_out(self, client: socket.socket, message: PlantMessage) -> str | None:
        """Carry out a request, and return why not if it is refused. Any other only asks for the state."""
        twin = self._twin
        self._note_scene()
        try:
            match message["request"]:
                case "film":
                    self._cameras.add(client)
                case "set_scene":
                    order = SceneOrder.model_validate(message["order"])
                    twin.set_task(order.task)
                    twin.is_scripted = order.is_scripted
                    twin.set_scene(order.cell, order.seed, order.drawn)
                    self._ordered = message["order"]
                case "start_operator":
                    twin.start_operator(message["skill"], message["seed"])
                case "start_trial":
                    twin.start_trial()
                case "judge":
                    self._has_succeeded = twin.succeeded
                case "strike":
                    twin.strike(RehearsedFault(message["fault"]))
                case "mend":
                    twin.mend()
        except GoodtakeError as error:
            return str(error)
        return None

    def _note_scene(self) -> None:
        if self._twin.ready:
            self._laid = self._ordered

    def _state(self, error: str | None = None) -> bytes:
        twin, followers = self._twin, self._twin.plant.followers
        self._note_scene()
        state = {
            "error": error,
            "pid": os.getpid(),
            "mono_ns": self._simulated_mono_ns,
            "frame": self._frame,
            "scene": self._laid,
            "qpos": followers.data.qpos.tolist(),
            "motors_on": sum(motor.enabled for motor in twin.plant.follower_motors),
            "stalled_camera": twin.stalled_camera,
            "ready": twin.ready,
            "operator_step": twin.operator_step,
            "operator_done": twin.operator_done,
            "succeeded": self._has_succeeded,
        }
        return json.dumps(state).encode()


def _main(name: str, folder: Path, workspace_root: Path) -> None:
    """Run the plant, unless another already has this folder."""
    with folder.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700)
        try:
            twin = OperatedTwin(TWIN_MAKES[name], cameras=False, folder=folder)
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
                gc.freeze()
                with suppress(OSError):  # Real motors never wait for a video encoder.
                    os.nice(_NICENESS)
                listener.bind(str(folder / SOCKET))
                listener.listen()
                PlantServer(twin, listener, workspace_root).run()
        finally:
            shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
