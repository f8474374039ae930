"""The demo's people and campaign, and the shift in which its scripted operators take turns."""

from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import cast

from goodtake.base.toml_file import parse_toml
from goodtake.campaigns.campaign import create_campaign
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.campaigns.drafting import template_text
from goodtake.catalog.campaigns import find_campaign_row
from goodtake.catalog.database import Transaction
from goodtake.catalog.operators import Tier, find_operator
from goodtake.catalog.rig_files import SIM
from goodtake.catalog.workspace import Workspace
from goodtake.operators.roster import add_operator
from goodtake.shifts.assignment import assign
from goodtake.shifts.rig_choice import rig_for
from goodtake.shifts.shift import Shift
from goodtake.shifts.take_cycle import SceneSetup
from goodtake.sim.rig import SimRig

REVIEWER = "demo-lead"
_OPERATORS = {
    "sim-senior": (Tier.SENIOR, 0.9, 36.0),
    "sim-junior": (Tier.JUNIOR, 0.65, 28.0),
    "sim-novice": (Tier.JUNIOR, 0.3, 24.0),
}
"""The demo's operators, each with a tier, a skill from 0 to 1 and an hourly rate."""
_TAKES_A_TURN = 3
"""How many episodes in a row one scripted operator records before the next operator has a turn."""


def add_demo_people(tx: Transaction) -> None:
    """Add the demo's operators and its lead to the roster, unless they are there."""
    for operator, (tier, skill, rate) in _OPERATORS.items():
        if not find_operator(tx, operator):
            add_operator(tx, operator, tier, hourly_rate=rate, simulated_skill=skill)
    if not find_operator(tx, REVIEWER):
        add_operator(tx, REVIEWER, Tier.LEAD)


def prepare_demo(workspace: Workspace, seed: int = 0) -> str:
    """Add the demo's people and a fresh campaign, and return the campaign's name."""
    with workspace.writing() as tx:
        add_demo_people(tx)
        names = ("demo" if number == 1 else f"demo-{number}" for number in count(1))
        name = next(name for name in names if not find_campaign_row(tx, name))
        spec = parse_toml(template_text("sim-l1", name), "sim-l1", CampaignFile)
        # Short runs, so that even twenty takes show several backgrounds.
        plan = spec.plan.model_copy(update={"takes_between_slow_changes": _TAKES_A_TURN, "seed": seed})
        return create_campaign(tx, spec.model_copy(update={"plan": plan}))[0].name


def operator_of_take(number: int) -> str:
    """Return the name of the operator who records this take, counting takes from 0."""
    return list(_OPERATORS)[number // _TAKES_A_TURN % len(_OPERATORS)]


class DemoShift(Shift):
    """A shift on a simulated rig in which the demo's operators take turns."""

    def __init__(
        self, workspace: Workspace, campaign: str, *, with_forecast: bool = False, rig_name: str = SIM
    ) -> None:
        self.takes_on_other_rigs = 0
        """How many takes the demo's other rigs have begun. They count towards the operators' turns."""
        first = assign(workspace, campaign, operator_of_take(0))
        rig = cast(SimRig, rig_for(workspace, SIM, first.campaign))
        rig.info = replace(rig.info, name=rig_name)
        super().__init__(workspace, first, rig, with_forecast=with_forecast)

    def next_scene(self, *, skip: bool = False) -> SceneSetup | None:
        """Hand the rig to the operator whose turn it is, and choose the next scene."""
        operator = operator_of_take(self.takes_on_other_rigs + len(self.state.outcomes))
        self.assignment = assign(self.workspace, self.assignment.campaign.name, operator)
        return super().next_scene(skip=skip)


def delivery_folder(workspace: Workspace, campaign: str) -> Path:
    """Return the folder to which the unattended demo delivers a campaign."""
    return workspace.root / "deliveries" / campaign
