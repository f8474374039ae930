"""The public Python interface to a workspace."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from goodtake.base.errors import GoodtakeError
from goodtake.base.text_file import read_text
from goodtake.campaigns.amending import amend_campaign
from goodtake.campaigns.campaign import get_campaign, list_campaigns
from goodtake.campaigns.forecast import campaign_forecast
from goodtake.campaigns.period_report import period_report
from goodtake.campaigns.states import set_campaign_state
from goodtake.catalog.campaigns import CampaignState
from goodtake.catalog.episodes import EpisodeStatus, get_episode, list_episodes
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import Episode, TaskOutcome
from goodtake.episodes.labels import EpisodeLabels, LabelledSpan, LabelSource
from goodtake.episodes.sealed import open_episode
from goodtake.operators.activation import set_operator_active
from goodtake.review import labelling, library
from goodtake.review.moving import move_episode
from goodtake.review.search import query_from_words


class OpenWorkspace:
    """A workspace's campaigns and episodes. Close it, or use it in a `with` block.

    A method that changes something takes `by`, the lead under whose name it is logged.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def campaigns(self) -> list[str]:
        """Return the names of all campaigns, oldest first."""
        with self._workspace.reading() as tx:
            return [campaign.name for campaign in list_campaigns(tx)]

    def status(self, campaign: str) -> dict[str, Any]:
        """Return the figures that `goodtake campaign status --json` prints."""
        return campaign_forecast(self._workspace, campaign).as_json()

    def episode_ids(self, campaign: str, status: str | None = None) -> list[str]:
        """Return the ids of a campaign's episodes that may be trained on, oldest first.

        `status` keeps only the `accepted`, `rejected` or `pending` ones.
        """
        wanted = None if status is None else _one_of(EpisodeStatus, status, "status")
        with self._workspace.reading() as tx:
            campaign_id = get_campaign(tx, campaign).id
            return [
                row.id for row in list_episodes(tx, campaign_id=campaign_id, status=wanted, candidates=True)
            ]

    def episode(self, episode_id: str, *, as_recorded: bool = False) -> Episode:
        """Open an episode by its id, or the start of it. It has its latest labels, unless `as_recorded`."""
        with self._workspace.reading() as tx:
            row = get_episode(tx, episode_id)
        if as_recorded:
            return open_episode(self._workspace.episode_folder(row.id))
        return labelling.open_labelled(self._workspace, row.id)

    def find_episodes(
        self, campaign: str | None = None, *, sort: str = "oldest", limit: int | None = None, **filters: Any
    ) -> list[dict[str, Any]]:
        """Return the `episodes` of `goodtake episodes list --json`.

        The filters are that command's options, as in `status="accepted"` and `cell={"object": "cube"}`.
        """
        with self._workspace.reading() as tx:
            found = library.search(tx, query_from_words(campaign=campaign, sort=sort, **filters), limit=limit)
        return [_plain(each.as_json()) for each in found.episodes]

    def episode_details(self, episode_id: str) -> dict[str, Any]:
        """Return what `goodtake episodes show --json` prints."""
        with self._workspace.reading() as tx:
            details = library.details_of(tx, episode_id)
        return _plain(details.as_json(library.current_labels(self._workspace, details)))

    def label(
        self,
        episode_ids: str | Iterable[str],
        *,
        by: str,
        source: str = "script",
        instruction: str | None = None,
        paraphrases: Sequence[str] | None = None,
        outcome: str | None = None,
        subtasks: Sequence[tuple[float, float, str]] | None = None,
        mistakes: Sequence[tuple[float, float, str]] | None = None,
    ) -> dict[str, Any]:
        """Set labels as one edit, and return what `goodtake episodes label --json` prints.

        A span is (start_s, end_s, text), and an empty list clears a label. `source` is what made the labels:
        `script`, `model`, `simulator` or `person`.
        """
        if isinstance(paraphrases, str):
            paraphrases = [paraphrases]
        change = EpisodeLabels(
            instruction,
            None if paraphrases is None else tuple(paraphrases),
            None if outcome is None else _one_of(TaskOutcome, outcome, "outcome"),
            None if subtasks is None else tuple(LabelledSpan(*span) for span in subtasks),
            None if mistakes is None else tuple(LabelledSpan(*span) for span in mistakes),
        )
        ids = [episode_ids] if isinstance(episode_ids, str) else episode_ids
        made_by = _one_of(LabelSource, source, "source")
        return labelling.label_episodes(self._workspace, ids, by, change, source=made_by).as_json()

    def undo_labels(self, *, by: str, edit: int | None = None) -> dict[str, Any]:
        """Undo the edit of that number, or else the lead's latest, as `goodtake episodes undo` does."""
        return labelling.undo_labels(self._workspace, by, edit_id=edit).as_json()

    def move_episode(
        self, episode_id: str, *, by: str, cell: Mapping[str, str], why: str = ""
    ) -> dict[str, Any]:
        """Move an episode to the cell that it really shows, as in `cell={"object": "cube"}`.

        Returns what `goodtake episodes move --json` prints.
        """
        return asdict(move_episode(self._workspace, episode_id, by, cell, why))

    def amend_campaign(
        self, campaign: str, file: Path | str, *, by: str, dry_run: bool = False
    ) -> dict[str, Any]:
        """Amend a campaign from an edited file, and return what `goodtake campaign amend --json` prints."""
        text = read_text(Path(file))
        return _plain(
            amend_campaign(self._workspace, campaign, text, by, origin=str(file), dry_run=dry_run).as_json()
        )

    def set_campaign_state(self, campaign: str, state: str, *, by: str, reason: str = "") -> None:
        """Make a campaign `open`, `paused`, `closed` or `archived`."""
        set_campaign_state(self._workspace, campaign, _one_of(CampaignState, state, "state"), by, reason)

    def set_operator_active(self, operator: str, active: bool, *, by: str, reason: str = "") -> None:
        """Deactivate an operator, or make them active again."""
        set_operator_active(self._workspace, operator, active, by, reason)

    def report(
        self, campaign: str | None = None, *, since: date | None = None, until: date | None = None
    ) -> dict[str, Any]:
        """Return what `goodtake report --json` prints. Both days are included."""
        return _plain(period_report(self._workspace, since, until, campaign).as_json())

    def close(self) -> None:
        self._workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_workspace(path: Path | str) -> OpenWorkspace:
    """Open the workspace in a folder."""
    return OpenWorkspace(Workspace(Path(path)))


def _one_of[E: StrEnum](choices: type[E], word: str, what: str) -> E:
    if word not in choices:
        raise GoodtakeError(f"'{word}' is no {what}. There are: {', '.join(choices)}.")
    return choices(word)


def _plain(result: dict[str, Any]) -> dict[str, Any]:
    """Return a result as a reader of the command's JSON gets it, so that no private type becomes public."""
    plain: dict[str, Any] = json.loads(json.dumps(result, default=str))
    return plain
