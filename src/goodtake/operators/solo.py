"""Sets a workspace up for one person, who is its lead and reviews their own takes."""

import tomlkit
from pydantic import ConfigDict

from goodtake.base.atomic_writes import write_atomically
from goodtake.base.errors import RefusedError
from goodtake.base.text_file import read_text
from goodtake.base.toml_file import Section, key_spelling
from goodtake.catalog.names import name_key
from goodtake.catalog.operators import Operator, Tier, list_operators
from goodtake.catalog.settings import SETTINGS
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
        settings = tomlkit.parse(read_text(workspace.root / SETTINGS))
        spelt = next((key for key in settings if key_spelling(key) == _TABLE), _TABLE)
        table = settings.setdefault(spelt, tomlkit.table())
        table[next((key for key in table if key_spelling(key) == _KEY), _KEY)] = True
        write_atomically(workspace.root / SETTINGS, tomlkit.dumps(settings))
    return lead
