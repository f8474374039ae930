"""Incidents: each hold or fault of a rig, with the joint log of the seconds before it.

A station writes each to a file in the workspace's `incidents/` folder at once, whether or not the catalogue
can be reached. From there it is moved into the catalogue.
"""

import io
import json
import logging
import uuid
import zipfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import AwareDatetime, BaseModel, ConfigDict

from goodtake.base.atomic_writes import write_atomically
from goodtake.base.errors import DamagedError, GoodtakeError, require_version
from goodtake.collect.serial_executor import SerialExecutor
from goodtake.collect.status import ArmState, StopEvent
from goodtake.episodes.take_files import JOINT_SIGNALS, tick_record
from goodtake.rigs.interface import RigInfo
from goodtake.rigs.stop_reasons import StopCause
from goodtake.robots.kinematics import Floats

FORMAT_VERSION = 1
_FOLDER = "incidents"
_log = logging.getLogger(__name__)


class IncidentHeader(BaseModel):
    """The description of one hold or fault: its rig, time, cause and joint."""

    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    id: str
    rig: str
    happened_at: AwareDatetime
    state: ArmState
    """The arms' state afterwards: HOLD or FAULT, or OFF if the trouble came while they were off."""
    cause: StopCause
    joint: str | None
    reason: str
    episode_id: str | None
    """The id of the take that was being recorded, if one was."""
    simulated: bool
    joint_names: tuple[str, ...]


@dataclass(frozen=True)
class Incident:
    """A hold or fault, with the joint log of the seconds before it."""

    header: IncidentHeader
    time_s: Floats
    """The time of each control tick [ticks], counted from the incident and so negative."""
    signals: dict[str, Floats]
    """The joint log: an array [ticks, joints] for each name in JOINT_SIGNALS."""


class IncidentWriter:
    """Writes a station's incidents to files. With `threaded`, `add` never waits for the disk."""

    def __init__(self, info: RigInfo, workspace_root: Path, *, threaded: bool) -> None:
        self.written = 0
        self._info, self._folder = info, workspace_root / _FOLDER
        self._writer = SerialExecutor("incidents", threaded=threaded)
        self._latest_at = datetime.min.replace(tzinfo=UTC)

    def add(self, stop: StopEvent, records: bytes, episode_id: str | None, now_mono_ns: int) -> None:
        """Write one hold or fault to its file. `records` are the control ticks' records that led up to it."""
        happened_at = datetime.now(UTC) - timedelta(seconds=(now_mono_ns - stop.mono_ns) / 1e9)
        # Stops arrive in order, and must keep it, though a simulated clock runs faster than the wall clock.
        self._latest_at = max(happened_at, self._latest_at + timedelta(microseconds=1))
        header = IncidentHeader(
            id=str(uuid.uuid4()),
            rig=self._info.name,
            happened_at=self._latest_at,
            state=stop.state,
            episode_id=episode_id,
            simulated=self._info.simulated or self._info.is_twin,
            joint_names=tuple(joint.name for joint in self._info.embodiment.joints),
            **vars(stop.trouble),
        )
        self._writer.put(partial(self._write, header, stop.mono_ns, records))

    def close(self) -> None:
        """Wait until every incident has been written."""
        self._writer.finish()

    def _write(self, header: IncidentHeader, mono_ns: int, records: bytes) -> None:
        record = tick_record(len(header.joint_names), self._info.leaders_have_torque)
        ticks, content = np.frombuffer(records, record), io.BytesIO()
        np.savez_compressed(
            content,
            header=header.model_dump_json(),
            time_s=(ticks["tick_mono_ns"] - mono_ns) / 1e9,
            allow_pickle=False,
            **{name: ticks[name] for name in JOINT_SIGNALS},
        )
        try:
            self._folder.mkdir(exist_ok=True)
            write_atomically(self._folder / f"{header.id}.npz", content.getvalue())
            self.written += 1
        except (GoodtakeError, OSError) as error:  # A full disk must not keep later incidents out.
            _log.error("incident %s could not be written: %s", header.model_dump_json(), error)


def waiting_files(workspace_root: Path) -> list[Path]:
    """Return the files of the incidents that are not in the catalogue yet."""
    return sorted(workspace_root.glob(f"{_FOLDER}/[!.]*.npz"))


def parse_incident(content: bytes, origin: object) -> Incident:
    """Read an incident from the bytes of its file. `origin` names them in an error."""
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            header = json.loads(str(arrays["header"]))
            require_version(header["format_version"], FORMAT_VERSION, origin)
            signals = {name: arrays[name].astype(float) for name in JOINT_SIGNALS}
            return Incident(IncidentHeader.model_validate(header), arrays["time_s"], signals)
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise DamagedError(f"{origin} is damaged, and cannot be read as an incident.") from error
