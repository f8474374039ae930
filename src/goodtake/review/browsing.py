"""Opens an episode for a lead who watches it outside the review queue, and keeps the spot check honest.

An episode that waits for a blind review is shown without its operator and verdicts. One that may yet be drawn
is shown so too, until the lead asks for them. Whoever has seen them no longer reviews that episode blind.
"""

from dataclasses import dataclass

from goodtake.base.errors import RefusedError
from goodtake.campaigns.campaign import get_campaign
from goodtake.catalog.episodes import EpisodeStatus, get_episode
from goodtake.catalog.labels import label_version
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.labels import EpisodeLabels, LabelKind
from goodtake.qa.findings import Verdict
from goodtake.review import reviewing
from goodtake.review.episode_view import ReviewView
from goodtake.review.library import EpisodeDetails, current_labels, details_of
from goodtake.review.moving import cell_choices
from goodtake.review.sightings import has_seen_unblinded, log_seen_unblinded


@dataclass(frozen=True)
class BrowsedEpisode:
    """An episode as one lead may see it now."""

    details: EpisodeDetails
    view: ReviewView
    is_withheld: bool
    """True if its operator and verdicts are left out of `details`."""
    labels: EpisodeLabels
    proposed_by: dict[LabelKind, str]
    label_version: int
    campaign_wording: str | None
    """The instruction that its campaign would give its cell today."""
    lead: str
    cell_choices: dict[str, tuple[str, ...]]
    """By axis, the values that it can be moved to."""

    @property
    def reject_overrules(self) -> bool:
        """True if another lead's decision stands, which only an overrule replaces."""
        return self.view.review is not None and self.view.review.reviewer != self.lead

    @property
    def accept_overrules(self) -> bool:
        """True if accepting it needs an overrule: of another lead, or of a gate's reject."""
        by_gate = not self.view.returned and any(gate.verdict is Verdict.REJECT for gate in self.view.gates)
        return self.reject_overrules or (by_gate and self.view.status == EpisodeStatus.REJECTED)


def open_for_lead(workspace: Workspace, id_or_prefix: str, lead: str) -> BrowsedEpisode:
    """Return an episode for a lead's eyes, and log it if that shows them what a blind review hides."""
    view = reviewing.view(workspace, id_or_prefix, lead)
    with workspace.reading() as tx:
        details, has_seen = details_of(tx, view.id), has_seen_unblinded(tx, view.id, lead)
        version, campaign = label_version(tx, view.id), get_campaign(tx, view.campaign)
        spec, choices = campaign.spec, cell_choices(campaign, get_episode(tx, view.id))
    is_withheld = view.blind or (details.summary.may_be_drawn and not has_seen)
    if is_withheld:
        details = details.without_verdicts()
    elif not has_seen:
        with workspace.writing() as tx:
            log_seen_unblinded(tx, view.id, lead)
    wording = spec.task_in(view.cell).instruction if spec and view.cell else None
    current = current_labels(workspace, details)
    return BrowsedEpisode(
        details, view, is_withheld, current.labels, current.proposed_by, version, wording, lead, choices
    )


def reveal(workspace: Workspace, id_or_prefix: str, lead: str) -> None:
    """Let a lead see the operator and verdicts of an episode that the spot check has not drawn."""
    if (view := reviewing.view(workspace, id_or_prefix, lead)).blind:
        raise RefusedError(f"{view.id[:8]} waits for a blind review. Decide it, and you will see the rest.")
    with workspace.writing() as tx:
        log_seen_unblinded(tx, view.id, lead)
