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
from goodtake.campaigns.creating import create_from_file
from goodtake.campaigns.forecast import campaign_forecast
from goodtake.campaigns.importing import import_dataset
from goodtake.campaigns.period_report import period_report
from goodtake.campaigns.states import set_campaign_state
from goodtake.catalog.campaigns import CampaignState
from goodtake.catalog.episodes import EpisodeStatus, get_episode, list_episodes
from goodtake.catalog.operators import Tier
from goodtake.catalog.workspace import Workspace
from goodtake.delivery.listing import details_of_delivery, find_delivery, summaries
from goodtake.delivery.order import checked_order
from goodtake.delivery.returning import take_returns
from goodtake.episodes.episode import Episode, TaskOutcome
from goodtake.episodes.labels import EpisodeLabels, LabelledSpan, LabelSource
from goodtake.episodes.sealed import open_episode
from goodtake.episodes.trim import Trim
from goodtake.operators.activation import set_operator_active
from goodtake.operators.roster import add_operator
from goodtake.operators.solo import set_up_solo
from goodtake.review import labelling, library, reviewing
from goodtake.review.moving import move_episode
from goodtake.review.search import query_from_words


class OpenWorkspace:
    """A workspace's campaigns, episodes and deliveries. Close it, or use it in a `with` block.

    A method that changes something takes `by`, the lead under whose name it is logged.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def campaigns(self) -> list[str]:
        """Return the names of all campaigns, oldest first."""
        with self._workspace.reading() as tx:
            return [campaign.name for campaign in list_campaigns(tx)]

    def add_operator(
        self, name: str, tier: str, *, started: date | None = None, rate: float | None = None
    ) -> None:
        """Add a `junior`, `senior` or `lead` to the roster. `rate` is what an hour of theirs costs."""
        with self._workspace.writing() as tx:
            add_operator(tx, name, _one_of(Tier, tier, "tier"), started_on=started, hourly_rate=rate)

    def create_campaign(self, file: Path | str) -> dict[str, Any]:
        """Create a campaign from its file, and return what `goodtake campaign create --json` prints."""
        return _plain(create_from_file(self._workspace, Path(file)).as_json())

    def import_dataset(
        self,
        path: Path | str,
        campaign: str,
        *,
        fps: float | None = None,
        task: str | None = None,
        simulated: bool = False,
        topics: Path | str | None = None,
    ) -> dict[str, Any]:
        """Copy a dataset, given by its path or Hub id, into a campaign, which is created if it is new.

        Returns what `goodtake import --json` prints. Episodes that cannot be read are under `skipped`.
        """
        done = import_dataset(
            self._workspace, path, campaign, fps=fps, task=task, simulated=simulated, topics=topics
        )
        return _plain(done.as_json())

    def run_gates(self, campaign: str) -> dict[str, Any]:
        """Run gates 1 and 2 and draw the spot check. Returns what `goodtake qa run --json` prints."""
        from goodtake.review.qa_summary import run_and_summarise

        return _plain(run_and_summarise(self._workspace, campaign).as_json())

    def review_queue(self, campaign: str, *, reviewer: str | None = None) -> list[dict[str, Any]]:
        """Return the `queue` of `goodtake review list --json`: all, or what one lead may review."""
        return [asdict(each) for each in reviewing.queue(self._workspace, campaign, reviewer)]

    def review(
        self,
        episode_id: str,
        *,
        by: str,
        accept: bool,
        reason: str = "",
        note: str = "",
        trim: tuple[float, float] | None = None,
        overrule: bool = False,
        simulated: bool = True,
    ) -> dict[str, Any]:
        """Accept or reject an episode, and return what `goodtake review submit --json` prints.

        Datasheets say that no person looked, unless `simulated` is False. `trim` is the seconds to keep.
        """
        if trim and not accept:
            raise GoodtakeError("A trim goes with accept=True.")
        kept = Trim(*trim) if trim else None
        outcome = reviewing.submit_in_words(
            self._workspace,
            episode_id,
            by,
            accept,
            reason,
            note,
            kept,
            overruling=overrule,
            simulated=simulated,
        )
        return _plain(outcome.as_json())

    def export(
        self,
        campaigns: str | Iterable[str],
        destination: Path | str,
        to: str | None = None,
        *,
        customer: str | None = None,
        top_up: bool = False,
        cell: Mapping[str, str | Iterable[str]] | None = None,
        episodes: str | Iterable[int] | Iterable[str] | None = None,
        min_score: float | None = None,
        validation: float = 0.0,
        mix: str | None = None,
        licence: str | None = None,
        trim_idle: bool | None = None,
        lower_fps: float | None = None,
        cameras: str | Iterable[str] | None = None,
        rename: Mapping[str, str] | None = None,
        resize: str | tuple[int, int] | None = None,
        units: str | None = None,
        actions: str | None = None,
        extras: str | Iterable[str] | None = None,
        repair: bool | None = None,
        afresh: bool = False,
        as_before: bool = False,
        dry_run: bool = False,
    ) -> dict[str, Any]:
        """Deliver the accepted episodes of campaigns, and return what `goodtake export --json` prints.

        Each keyword is the command's option of that name, and `extras` are the values of `--with`. A format
        or an edit that is left as None may be filled in from the customer's last delivery.
        """
        from goodtake.delivery.delivering import deliver
        from goodtake.delivery.dry_run import dry_run_delivery

        edits = {"lower_fps": lower_fps, "cameras": cameras, "rename": rename, "resize": resize}
        order = checked_order(
            campaigns,
            {**edits, "units": units, "actions": actions, "extras": extras, "repair": repair},
            to=to,
            cell=cell,
            episodes=episodes,
            min_score=min_score,
            validation=validation,
            mix=mix,
            customer=customer,
            top_up=top_up,
            licence=licence,
            trim_idle=trim_idle,
            afresh=afresh,
            as_before=as_before,
        )
        run = dry_run_delivery if dry_run else deliver
        return _plain(run(self._workspace, order, Path(destination)).as_json())

    def deliveries(self, customer: str | None = None) -> list[dict[str, Any]]:
        """Return the `deliveries` of `goodtake delivery list --json`."""
        with self._workspace.reading() as tx:
            return [_plain(asdict(each)) for each in summaries(tx, customer)]

    def delivery_details(self, delivery: int | str, *, customer: str | None = None) -> dict[str, Any]:
        """Return what `goodtake delivery show --json` prints, for a number or for `CUSTOMER:NUMBER`."""
        with self._workspace.reading() as tx:
            return _plain(details_of_delivery(tx, find_delivery(tx, delivery, customer)).as_json())

    def void_delivery(
        self,
        delivery: int | str,
        *,
        by: str,
        customer: str | None = None,
        why: str = "",
        unsent: bool = False,
    ) -> dict[str, Any]:
        """Cancel a delivery for good, and return what `goodtake delivery void --json` prints."""
        from goodtake.delivery.voiding import void_delivery

        return _plain(
            asdict(void_delivery(self._workspace, delivery, by, customer=customer, why=why, unsent=unsent))
        )

    def take_returns(
        self,
        delivery: int | str,
        file: Path | str,
        *,
        by: str,
        customer: str | None = None,
        dry_run: bool = False,
    ) -> dict[str, Any]:
        """Enter a customer's list of episodes, and return what `goodtake delivery returns --json` prints."""
        return _plain(
            asdict(
                take_returns(self._workspace, delivery, Path(file), by, customer=customer, dry_run=dry_run)
            )
        )

    def write_notice(self, customer: str, destination: Path | str) -> dict[str, Any]:
        """Write a customer's notice, and return what `goodtake delivery notice --json` prints."""
        from goodtake.delivery.notice import write_notice

        return _plain(write_notice(self._workspace, customer, Path(destination)).as_json(Path(destination)))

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


def create_workspace(path: Path | str, *, solo: str | None = None) -> OpenWorkspace:
    """Create a workspace in a folder and open it, as `goodtake init` does. An existing one is kept.

    `solo` names the lead of a lab of one, who may review their own takes.
    """
    with Workspace.create(Path(path)) as workspace:
        if solo is not None:
            set_up_solo(workspace, solo)
    return open_workspace(path)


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
