"""Who records which campaign, and what kind of take."""

from dataclasses import dataclass

from goodtake.base.errors import RefusedError
from goodtake.campaigns.campaign import Campaign, get_campaign
from goodtake.campaigns.states import require_may_record
from goodtake.catalog.operators import Operator, Tier, get_operator
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import EpisodeKind
from goodtake.shifts.sealed_takes import catch_up
from goodtake.sim.twin.rehearsals import RehearsedFault

_SKILL = {Tier.JUNIOR: 0.55, Tier.SENIOR: 0.8, Tier.LEAD: 0.95}
"""The scripted operator's skill, from 0 to 1, by the tier of the person that it stands in for."""


@dataclass(frozen=True)
class Assignment:
    """Which operator records which campaign, and what kind of take. Creating one checks that
    the campaign is open, and that the operator may record it.
    """

    campaign: Campaign
    operator: Operator
    kind: EpisodeKind = EpisodeKind.DEMONSTRATION
    held_out: bool = False
    """True to record the cells that are held out for evaluation, instead of those for training."""
    rehearsed: tuple[RehearsedFault, ...] = ()
    """The faults of which one is to happen in each take. That needs a twin, and practice takes."""

    def __post_init__(self) -> None:
        if self.rehearsed and (self.kind is not EpisodeKind.PRACTICE or self.held_out):
            raise RefusedError("A rehearsal's takes are practice, and cannot be held out or count.")
        require_may_record(self.campaign, self.operator, self.kind)

    @property
    def fills_quotas(self) -> bool:
        """True if its takes count toward the campaign's target, so that their cells are leased."""
        return self.kind is not EpisodeKind.PRACTICE and not self.held_out


def assign(
    workspace: Workspace,
    campaign: str,
    operator: str,
    kind: EpisodeKind = EpisodeKind.DEMONSTRATION,
    held_out: bool = False,
) -> Assignment:
    """Look up a campaign and an operator by name, and return their assignment. Works offline too."""

    def look_up(workspace: Workspace) -> Assignment:
        try:
            with workspace.reading() as tx:
                return Assignment(get_campaign(tx, campaign), get_operator(tx, operator), kind, held_out)
        except RefusedError:
            catch_up(workspace)  # So that the standby refuses too, should the rig go offline now.
            raise

    return workspace.at_rig(look_up)


def scripted_skill(operator: Operator) -> float:
    """Return the skill, from 0 to 1, of the script that stands in for this operator on the simulated rig."""
    return _SKILL[operator.tier] if operator.simulated_skill is None else operator.simulated_skill
