"""The `[costs]` table of a workspace's settings."""

from pydantic import Field

from goodtake.base.toml_file import Section
from goodtake.catalog.workspace import Workspace


class CostsSection(Section):
    """The currency, and the hourly cost of a rig and of an operator who has no rate of their own."""

    currency: str = "USD"
    operator_per_hour: float | None = Field(None, ge=0)
    rig_per_hour: float = Field(0, ge=0)

    def price(self, *, work_s: float, unrated_s: float, wages: float) -> float | None:
        """Return the cost of some work: its wages, its `unrated_s` at the default rate, and the rig's time.

        None if a part is unrated and there is no default rate.
        """
        if unrated_s and self.operator_per_hour is None:
            return None
        return wages + (unrated_s * (self.operator_per_hour or 0) + work_s * self.rig_per_hour) / 3600


def cost_settings(workspace: Workspace) -> CostsSection:
    return workspace.settings("costs", CostsSection)
