"""The registry of sensor drivers from outside goodtake, behind `goodtake.add_sensor`."""

import inspect
from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any, Self, cast

from pydantic import ConfigDict, model_validator

from goodtake.base.errors import GoodtakeError
from goodtake.base.toml_file import key_spelling
from goodtake.rigs.driver_settings import DriverSettings, parse_driver_settings
from goodtake.rigs.drivers import SENSORS
from goodtake.rigs.sensors.interface import Sensor
from goodtake.rigs.sensors.settings import SensorSettings

type SensorMaker = Callable[..., Sensor]

_GROUP = "goodtake.sensors"
_added: dict[str, SensorMaker] = {}


def add_sensor(driver: str, make: SensorMaker) -> None:
    """Offer a sensor of your own to this process's rig files, as `driver = "NAME"` under `[sensors.NAME]`.

    `make` is called with the table's name, and its other keys as keyword arguments. It returns a `Sensor` of
    that name and opens nothing, so a class will do. For the command line, declare `make` as an entry point of
    your package in the group `goodtake.sensors`.
    """
    _added[key_spelling(driver)] = make


def parse_sensor_settings(table: Any) -> DriverSettings:
    """Validate a rig file's table of a sensor, whose driver is built in or was added."""
    names = (*(point.name for point in entry_points(group=_GROUP)), *_added)
    added = dict.fromkeys(names, f"{__name__}:{AddedSensorSettings.__name__}")
    return parse_driver_settings({**added, **SENSORS}, table)


class AddedSensorSettings(SensorSettings):
    """The settings of an added sensor, which are whatever its maker takes."""

    model_config = ConfigDict(extra="allow")

    def sensor(self, name: str) -> Sensor:
        try:
            sensor = self._maker()(name, **(self.model_extra or {}))
        except (TypeError, ValueError) as error:
            raise GoodtakeError(
                f"[sensors.{name}] in the rig file does not suit its driver: {error}."
            ) from error
        if sensor.info.name != name:
            raise GoodtakeError(
                f"The driver {self.driver} calls [sensors.{name}] {sensor.info.name!r}. It must use the name "
                "that it is given."
            )
        return sensor

    def _maker(self) -> SensorMaker:
        if (driver := key_spelling(self.driver)) in _added:
            return _added[driver]
        point = next(each for each in entry_points(group=_GROUP) if key_spelling(each.name) == driver)
        return cast(SensorMaker, point.load())

    @model_validator(mode="after")
    def _require_the_makers_keys(self) -> Self:
        try:
            signature = inspect.signature(self._maker())
        except ImportError as error:
            raise ValueError(f"the driver {self.driver} cannot be imported: {error}") from error
        try:
            signature.bind("name", **(self.model_extra or {}))
        except TypeError as error:
            keys = ", ".join(list(signature.parameters)[1:]) or "no settings"
            raise ValueError(f"the driver {self.driver} takes {keys}, but {error}") from error
        return self
