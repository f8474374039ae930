"""The wiring of a twin on a stepped clock, where the real drivers and the plant take turns in one thread."""

from typing import Any

from goodtake.base.errors import GoodtakeError
from goodtake.rigs.wire.wiring import SerialLink, Wiring
from goodtake.sim.emulators.can_wire import CanWire
from goodtake.sim.emulators.serial_wire import InProcessPort, SerialWire
from goodtake.sim.twin.plant import TwinPlant


class SteppedWiring(Wiring):
    """Leads to a plant's wires by their names, and to nothing else. Waiting lets the plant's time pass."""

    def __init__(self, plant: TwinPlant) -> None:
        self._plant, self._now_mono_ns = plant, 1_000_000_000

    def now_mono_ns(self) -> int:
        return self._now_mono_ns

    def sleep(self, seconds: float) -> None:
        self._now_mono_ns += round(seconds * 1e9)
        self._plant.advance(seconds)

    def open_can_bus(self, channel: str, interface: str) -> Any:
        from goodtake.sim.emulators.python_can import EmulatedBus

        if not isinstance(wire := self._plant.wires.get(channel), CanWire) or not wire.is_plugged:
            raise OSError("the twin has no such bus")
        return EmulatedBus(wire)

    def serial_port(self, path: str, baud: int, low_latency: bool = False) -> SerialLink:
        if not isinstance(wire := self._plant.wires.get(path), SerialWire):
            raise GoodtakeError(
                f"The twin has no serial port {path}. It has: {', '.join(self._plant.wires)}."
            )
        return InProcessPort(wire, path)
