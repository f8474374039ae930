"""Chooses a cell's reference take, whose first pictures the live page can lay over the live ones."""

from goodtake.catalog.campaigns import list_cells
from goodtake.catalog.episodes import EpisodeRow, EpisodeStatus, list_episodes
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import EpisodeKind
from goodtake.qa.findings import Verdict
from goodtake.shifts.live.source import WantedScene
from goodtake.shifts.live.view import GhostTake


def reference_take(workspace: Workspace, rig_name: str, wanted: WantedScene) -> GhostTake | None:
    """Return the cell's first accepted demonstration on this rig, or else its first that passed the gates.

    The first is taken, and not the latest, so that scenes do not drift from take to take. A trial's cell that
    has neither gets its first trial. Only takes whose files are on this machine count.
    """

    def demonstrations(reached: Workspace) -> list[EpisodeRow]:
        with reached.reading() as tx:
            cells = list_cells(tx, wanted.campaign.id)
            cell_id = next((cell.id for cell in cells if cell.values == wanted.cell.values), None)
            rows = list_episodes(tx, cell_id=cell_id, rig=rig_name, candidates=True) if cell_id else []
        return [row for row in rows if row.kind is EpisodeKind.DEMONSTRATION]

    rows = workspace.at_rig(demonstrations)
    choices = [
        *((row.id, "first accepted take") for row in rows if row.status is EpisodeStatus.ACCEPTED),
        *((row.id, "first take that passed") for row in rows if _has_passed(row)),
        *([(wanted.earlier_trial_id, "first trial")] if wanted.earlier_trial_id else []),
    ]
    for episode_id, which in choices:
        if (folder := workspace.local_folder(episode_id)).is_dir():
            return GhostTake(episode_id, str(folder), f"Ghost: the start of this cell's {which}.")
    return None


def _has_passed(row: EpisodeRow) -> bool:
    is_unflagged = row.gate1 == Verdict.PASS and row.gate2 in (None, Verdict.PASS)
    return row.status is EpisodeStatus.PENDING and is_unflagged
