"""A twin's rig file: its make's own lines, and those that a workspace adds, which may name no device."""

from functools import partial
from pkgutil import resolve_name
from tomllib import loads
from typing import Annotated, Any, cast

from pydantic import BeforeValidator, RootModel

from goodtake.base.errors import require_version
from goodtake.base.toml_file import KeyMistakeError, key_spelling, parse_toml
from goodtake.rigs.drivers import FOLLOWERS
from goodtake.rigs.schema.rig import FORMAT_VERSION, RigFile, VersionedSection
from goodtake.sim.sim_robot import SIDES
from goodtake.sim.twin.makes import TwinMake

_DEVICES = ("can_interface", "ker", "leader", "arm", "cameras", "sensors", "pedals")
_BUILT_IN = ("robot", "arm_spacing_m", *_DEVICES)
_OF_A_LEADER = ("driver", "bus", "port", "can_interface")


def parse_twin_file(make: TwinMake, text: str, origin: str) -> RigFile:
    """Return a twin's rig file with these lines added. `origin` names them in an error."""
    require_version(parse_toml(text, origin, VersionedSection).format_version, FORMAT_VERSION, origin)
    model: Any = Annotated[resolve_name(FOLLOWERS[make.robot]), BeforeValidator(partial(_completed, make))]
    return cast(RigFile, parse_toml(text, origin, RootModel[model]).root)


def _completed(make: TwinMake, added: dict[str, Any]) -> dict[str, Any]:
    _refuse(added, _BUILT_IN)
    arms = {side: _arm(make, side, _entry(added, side)) for side in SIDES}
    others = {key: value for key, value in added.items() if key_spelling(key) not in SIDES}
    return {"robot": make.robot, **loads(make.settings), **others, **arms}


def _arm(make: TwinMake, side: str, added: Any) -> Any:
    """Return one arm's table. Its `leader` may be a table of settings, which then gets the driver."""
    if not isinstance(added, dict):
        return added
    leader = _entry(added, "leader")
    _refuse(added, ("follower",) if isinstance(leader, dict) else ("follower", "leader"), side)
    _refuse(leader, _OF_A_LEADER, side, "leader")
    wire = f"{side}-leader"
    own = (
        {"driver": "openarm", "bus": wire} if make.has_motorised_leaders else {"driver": "dk1", "port": wire}
    )
    others = {key: value for key, value in added.items() if key_spelling(key) != "leader"}
    return {**others, "follower": f"{side}-follower", "leader": leader | own if leader else wire}


def _entry(table: dict[str, Any], name: str) -> Any:
    return next((value for key, value in table.items() if key_spelling(key) == name), {})


def _refuse(table: dict[str, Any], names: tuple[str, ...], *above: str) -> None:
    for key in table:
        if key_spelling(key) in names:
            raise KeyMistakeError(
                f"A twin has its own robot and devices, and never opens a real one, so remove '{key}'. "
                "If this file describes a real rig, give it another name",
                *above,
                key,
            )
