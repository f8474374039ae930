"""Sets a workspace up for one person, who is its lead and reviews their own takes."""

from pydantic import ConfigDict

from goodtake.base.errors import RefusedError
from goodtake.base.toml_file import Section
from goodtake.catalog.names import name_key
from goodtake.catalog.operators import Operator, Tier, list_operators
from goodtake.catalog.settings import SETTINGS
from goodtake.catalog.settings_edits import update_settings
from goodtake.catalog.workspace import Workspace
from goodtake.operators.roster import add_operator

_TABLE, _KEY = "review", "allow_own_takes"


class _OwnTakesSection(Section):
    """The one key of the `[review]` table that concerns who may review."""

    model_config = ConfigDict(extra="ignore")

    allow_own_takes: bool = False


def allows_own_takes(workspace: Workspace) -> bool:
    """True if the workspace's settings let leads review their own takes."""
    return workspace.settings(_TABLE, _OwnTakesSection).allow_own_takes


def set_up_solo(workspace: Workspace, name: str) -> Operator:
    """Make this person the lab's lead, and let them review their own takes, which every datasheet states.

    It is refused where there is another lead, who can do the reviews.
    """
    with workspace.writing() as tx:
        leads = [each for each in list_operators(tx) if each.active and each.tier is Tier.LEAD]
        if others := [lead.name for lead in leads if name_key(lead.name) != name_key(name)]:
            raise RefusedError(
                f"{others[0]} is a lead here, so this is not a lab of one. To let leads review their own "
                f"takes anyway, set {_KEY} = true under [{_TABLE}] in {SETTINGS}."
            )
        lead = leads[0] if leads else add_operator(tx, name, Tier.LEAD)
    if not allows_own_takes(workspace):
        update_settings(workspace.root, _TABLE, {_KEY: True})
    return lead
