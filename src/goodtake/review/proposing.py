"""Logs the subtasks and mistakes that goodtake proposes, from what gate 1 has measured of each episode."""

from collections.abc import Iterable
from itertools import batched

from goodtake.campaigns.campaign import Campaign, get_campaign
from goodtake.catalog.episodes import EpisodeRow, episodes_by_id
from goodtake.catalog.measurements import read_measurements
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.labels import EpisodeLabels
from goodtake.qa.checks.stored_measurements import unpack_measurements
from goodtake.qa.proposals.labels import MODEL_NAME, proposed_labels, stored_events
from goodtake.qa.proposals.steps import steps_of_instruction
from goodtake.review.proposed_labels import propose_labels

_EPISODES_A_TRANSACTION = 200


def propose_from_motion(workspace: Workspace, episode_ids: Iterable[str]) -> None:
    """Bring these episodes' proposed subtasks and mistakes up to date. It opens none of their files."""
    for batch in batched(episode_ids, _EPISODES_A_TRANSACTION):
        with workspace.reading() as tx:
            rows, measured = episodes_by_id(tx, batch), read_measurements(tx, 1, batch)
            campaigns = {name: get_campaign(tx, name) for name in {row.campaign for row in rows.values()}}
        proposals: dict[str, EpisodeLabels] = {}
        for key, (_, content) in measured.items():
            if events := stored_events(unpack_measurements(content)):
                proposals[key] = proposed_labels(events, _steps(campaigns[rows[key].campaign], rows[key]))
        if proposals:
            with workspace.writing() as tx:
                propose_labels(tx, proposals, MODEL_NAME)


def _steps(campaign: Campaign, row: EpisodeRow) -> tuple[str, ...]:
    steps = campaign.spec.task_in(row.cell).steps if campaign.spec else ()
    return steps or steps_of_instruction(row.instruction)
