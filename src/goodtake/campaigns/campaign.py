"""Creates campaigns in the catalogue from their files, and looks them up."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from goodtake.base.errors import GoodtakeError
from goodtake.base.toml_file import read_toml
from goodtake.campaigns.campaign_file import POSITION, CampaignFile, TaskSection
from goodtake.campaigns.grid import GridPlan, plan_grid
from goodtake.catalog.campaigns import (
    CampaignRow,
    CampaignState,
    find_campaign_row,
    get_campaign_row,
    insert_campaign,
    insert_cells,
    list_campaign_rows,
    update_campaign,
)
from goodtake.catalog.database import Transaction
from goodtake.catalog.names import clean_name

_ENOUGH_OF_ONE_SCENE = 500
"""Above this target, a lead is advised to add variety to the grid and not more takes."""


@dataclass(frozen=True)
class Campaign:
    """A campaign in the catalogue: a task to record over a grid of scenes, or a home for imported
    episodes.
    """

    id: int
    name: str
    spec: CampaignFile | None
    """The campaign's file. None for a campaign that only holds imports, which has no task, grid or target."""
    state: CampaignState = CampaignState.OPEN
    length_revision: int = 0
    """How often the task's `length_s` has been amended."""
    bounds_revision: int = 0

    @property
    def task(self) -> TaskSection | None:
        return self.spec.task if self.spec else None

    @property
    def customer(self) -> str:
        return self.spec.customer if self.spec else ""

    def recordable(self) -> CampaignFile:
        """Return the campaign's file, or raise an error if it only holds imports and so cannot be
        recorded.
        """
        if self.spec is None:
            raise GoodtakeError(
                f"'{self.name}' holds imported episodes and has no task to record. "
                "Draft a campaign with `goodtake campaign new`."
            )
        return self.spec


def read_campaign_file(path: Path) -> CampaignFile:
    """Read a campaign file. A campaign that gives no name is named after the file."""
    spec = read_toml(path, CampaignFile)
    return spec if spec.name else spec.model_copy(update={"name": path.stem})


def campaign_text(tx: Transaction, campaign: Campaign) -> str:
    """Return a campaign's present file as TOML: as its lead wrote it, or else rebuilt without comments."""
    content = campaign.recordable().model_dump(mode="json", exclude_defaults=True)
    return get_campaign_row(tx, campaign.name).file_text or tomlkit.dumps(content)


def create_campaign(
    tx: Transaction, spec: CampaignFile, text: str | None = None
) -> tuple[Campaign, GridPlan]:
    """Plan a campaign's grid, and add the campaign and its cells to the catalogue.

    `text` is the file that `spec` was read from, which is kept so that it can be edited later.
    """
    spec.require_no_typo()
    require_positions_in_reach(spec)
    plan = plan_grid(spec)
    campaign = insert_planned(tx, spec, plan.quotas, plan.held_out)
    update_campaign(tx, campaign.id, file_text=text)
    return campaign, plan


def require_positions_in_reach(spec: CampaignFile) -> None:
    """Refuse a simulated task's position that the simulated arms cannot reach."""
    if spec.task.simulation and spec.positions_cm:
        from goodtake.sim.scene import require_in_reach

        for name in spec.grid.get(POSITION, ()):
            if position_m := spec.cell({POSITION: name}).position_m:
                require_in_reach(position_m, name)


def insert_planned(
    tx: Transaction,
    spec: CampaignFile,
    quotas: Sequence[tuple[dict[str, str], int]],
    held_out: Sequence[dict[str, str]],
) -> Campaign:
    """Add a campaign whose cells are already chosen. A name that is taken is refused."""
    name = clean_name(spec.name or "", "campaign")
    if existing := find_campaign_row(tx, name):
        raise GoodtakeError(
            f"There is already a campaign named '{existing.name}'. Give this one another name."
        )
    row = insert_campaign(tx, name, spec.model_dump(mode="json"))
    to_record = [(values, quota, False) for values, quota in quotas]
    insert_cells(tx, row.id, to_record + [(values, 0, True) for values in held_out])
    return Campaign(row.id, name, spec)


def advice(spec: CampaignFile, plan: GridPlan) -> list[str]:
    """Return warnings about a plan that a lead should read before anyone records it."""
    notes = spec.placeholder_notes()
    if plan.pairs_covered < plan.pairs_possible:
        notes.append(
            f"The plan covers {plan.pairs_covered:,} of the {plan.pairs_possible:,} pairs of values. "
            "To cover them all, raise the target, hold out less or drop some values."
        )
    if spec.target > _ENOUGH_OF_ONE_SCENE:
        notes.append(
            f"Past {_ENOUGH_OF_ONE_SCENE} demonstrations, new objects and scenes teach a policy more than "
            "further takes of the same ones. Consider adding values to the grid."
        )
    return notes


def campaign_for_imports(tx: Transaction, name: str) -> Campaign:
    """Return the campaign of that name, creating one with no task if there is none."""
    name = clean_name(name, "campaign")
    return _campaign(find_campaign_row(tx, name) or insert_campaign(tx, name, {}))


def get_campaign(tx: Transaction, name: str) -> Campaign:
    return _campaign(get_campaign_row(tx, name))


def list_campaigns(tx: Transaction) -> list[Campaign]:
    return [_campaign(row) for row in list_campaign_rows(tx)]


def _campaign(row: CampaignRow) -> Campaign:
    spec = CampaignFile.model_validate(row.spec) if row.spec else None
    return Campaign(row.id, row.name, spec, row.state, row.length_revision, row.bounds_revision)
