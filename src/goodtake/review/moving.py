"""Moves an episode to the cell that it really shows. The move is logged, and the recording stays as it is."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.campaigns.campaign import Campaign, get_campaign
from goodtake.campaigns.campaign_file import TaskSection
from goodtake.campaigns.grid import fits_any
from goodtake.campaigns.history import all_files
from goodtake.catalog.campaigns import CellRow, insert_cells, list_cells
from goodtake.catalog.database import Transaction
from goodtake.catalog.episode_search import awaiting_blind_review
from goodtake.catalog.episodes import EpisodeRow, get_episode, set_cell
from goodtake.catalog.events import EventKind, log_event
from goodtake.catalog.labels import append_edit, corrections_of
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import EpisodeKind
from goodtake.episodes.labels import EpisodeLabels, LabelSource, merged
from goodtake.episodes.manifest import EpisodeManifest, read_manifest
from goodtake.operators.tiers import get_lead
from goodtake.review.decisions import checked_note
from goodtake.review.history import deliveries_holding, move_in_words
from goodtake.review.labelling import sealed_labels
from goodtake.review.library import was_purged
from goodtake.review.sightings import log_seen_unblinded


@dataclass(frozen=True)
class EpisodeMove:
    """What a move has done. If the episode was in that cell already, `was` equals `cell`."""

    id: str
    was: dict[str, str]
    cell: dict[str, str]
    instruction: str
    held_out: bool
    message: str


def move_episode(
    workspace: Workspace, episode_id: str, by: str, values: Mapping[str, str], why: str = ""
) -> EpisodeMove:
    """Give an episode other values on some axes of its campaign's grid. To undo that, move it back.

    It then counts for that cell, which is added with no quota if it was not planned. An instruction and steps
    that the campaign worded for the old cell are worded for the new one, as an edit of its labels.
    """
    with workspace.reading() as tx:
        episode_id = get_episode(tx, episode_id).id
    manifest = None
    with suppress(GoodtakeError):  # Without its files, its steps keep their wording.
        manifest = read_manifest(workspace.episode_folder(episode_id))
    with workspace.writing() as tx:
        lead = get_lead(tx, by, "move an episode")
        row = get_episode(tx, episode_id)
        _require_movable(tx, row)
        campaign = get_campaign(tx, row.campaign)
        if (wanted := row.cell | _on_the_grid(campaign, row, values)) == row.cell:
            message = "Nothing changed: it is in that cell already."
            return EpisodeMove(row.id, row.cell, row.cell, row.instruction, row.held_out, message)
        cell = _cell_with(tx, campaign, wanted)
        set_cell(tx, row.id, cell.id)
        subject, note = f"episode:{row.id}", checked_note(why)
        labels = merged(sealed_labels(row, manifest), corrections_of(tx, [row.id])[row.id])
        change = _reworded(tx, campaign, labels, row.cell, wanted)
        edit = append_edit(tx, lead.id, LabelSource.SCRIPT, {row.id: change}) if change.kinds else None
        log_event(
            tx, lead.name, EventKind.EPISODE_MOVED, subject, was=row.cell, cell=wanted, why=note, edit=edit
        )
        if not awaiting_blind_review(tx, [row.id]):  # The move may clear its flag, and it may then be drawn.
            log_seen_unblinded(tx, row.id, lead.name)
        moved = get_episode(tx, row.id)
        message = " ".join(_consequences(tx, row, moved, cell, merged(labels, change), manifest))
    return EpisodeMove(row.id, row.cell, moved.cell, moved.instruction, moved.held_out, message)


def cell_choices(campaign: Campaign, row: EpisodeRow) -> dict[str, tuple[str, ...]]:
    """Return by axis the values that an episode can be given, or nothing if it cannot be moved.

    Its own are among them, even if an amendment has taken them off the grid.
    """
    grid = campaign.spec.grid if campaign.spec and row.cell and row.kind is not EpisodeKind.TRIAL else {}
    return {axis: tuple(dict.fromkeys([*values, row.cell[axis]])) for axis, values in grid.items()}


def _require_movable(tx: Transaction, row: EpisodeRow) -> None:
    if was_purged(tx, row):
        raise RefusedError(f"{row.id[:8]} was purged, so it cannot be moved.")
    if not row.cell:
        raise RefusedError(f"{row.id[:8]} was not recorded on a grid, so it has no cell to be moved from.")
    if row.kind is EpisodeKind.TRIAL:
        raise RefusedError(f"{row.id[:8]} is a trial, whose evaluation fixes its cell. Exclude it instead.")


def _on_the_grid(campaign: Campaign, row: EpisodeRow, values: Mapping[str, str]) -> dict[str, str]:
    """Return axes and values as the campaign's file spells them."""
    grid, spelt = cell_choices(campaign, row), {}
    if not values:
        raise RefusedError("Say which values it really shows, as AXIS=VALUE.")
    for given, value in values.items():
        if (axis := given.strip().lower()) not in grid:
            raise RefusedError(f"'{campaign.name}' has no axis '{given}'. Its axes are: {', '.join(grid)}.")
        same = [each for each in grid[axis] if each.lower() == " ".join(str(value).lower().split())]
        if not same:
            raise RefusedError(
                f"'{campaign.name}' has no {axis} '{value}'. Choose from {', '.join(grid[axis])}, or add it "
                "with `goodtake campaign amend`."
            )
        spelt[axis] = same[0]
    return spelt


def _cell_with(tx: Transaction, campaign: Campaign, values: dict[str, str]) -> CellRow:
    cells = list_cells(tx, campaign.id)
    if planned := next((cell for cell in cells if cell.values == values), None):
        return planned
    is_held_out = fits_any(values, campaign.recordable().plan.hold_out_cells)
    insert_cells(tx, campaign.id, [(values, 0, is_held_out)], first_number=len(cells) + 1)
    return list_cells(tx, campaign.id)[-1]


def _reworded(
    tx: Transaction, campaign: Campaign, labels: EpisodeLabels, old: dict[str, str], new: dict[str, str]
) -> EpisodeLabels:
    """Return the instruction and subtasks for the new cell, where they are the campaign's for the old one."""

    def texts(task: TaskSection) -> tuple[str, ...]:
        return task.instruction, *task.steps

    wording = {
        before: after
        for spec in all_files(tx, campaign)
        for before, after in zip(texts(spec.task_in(old)), texts(spec.task_in(new)), strict=True)
        if before != after
    }
    subtasks = tuple(replace(span, text=wording.get(span.text, span.text)) for span in labels.subtasks or ())
    return EpisodeLabels(
        instruction=wording.get(labels.instruction or ""),
        subtasks=subtasks if subtasks != (labels.subtasks or ()) else None,
    )


def _consequences(
    tx: Transaction,
    before: EpisodeRow,
    after: EpisodeRow,
    cell: CellRow,
    labels: EpisodeLabels,
    manifest: EpisodeManifest | None,
) -> list[str]:
    """Return a sentence for the move, and one for each thing about it that a lead may not expect."""
    left = [value for axis, value in before.cell.items() if after.cell[axis] != value]
    texts = [after.instruction, *(labels.paraphrases or ()), *(span.text for span in labels.subtasks or ())]
    stale = [value for value in left if re.search(rf"(?i)(?<!\w){re.escape(value)}(?!\w)", "\n".join(texts))]
    sentences = {
        f"Moved {after.id[:8]} to cell {cell.number}: {move_in_words(before.cell, after.cell)}.": True,
        f'Its instruction is now "{after.instruction}".': after.instruction != before.instruction,
        f"Its labels still say '{', '.join(stale)}'. Correct them if that is wrong.": bool(stale),
        "Its files are not at hand, so its steps keep their wording.": manifest is None,
        "That cell is held out, so it is kept out of training.": after.held_out,
        "That cell has no quota, so it does not count toward the target.": not (cell.quota or cell.held_out),
        "It has been delivered with its old cell.": bool(deliveries_holding(tx, after.id)),
        "`goodtake qa run` judges its scene again.": after.gate1 is not None,
    }
    return [sentence for sentence, holds in sentences.items() if holds]
