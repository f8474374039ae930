"""The dialogs for a lead operator's longer jobs: running quality checks, sampling more reviews, exporting."""

from pathlib import Path

from goodtake.base.atomic_writes import require_vacant
from goodtake.base.plurals import counted
from goodtake.campaigns.campaign import get_campaign
from goodtake.catalog.workspace import Workspace
from goodtake.datasets.formats.table import WRITABLE_FORMATS
from goodtake.delivery.default_folder import vacant_delivery_folder
from goodtake.delivery.delivering import DeliveryResult, deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.review import assurance
from goodtake.review.bound_costs import reviews_by_bound
from goodtake.review.pending import require_gates_done
from goodtake.review.qa_run import run_qa
from goodtake.tui.app import GoodtakeApp
from goodtake.tui.dialogs import ChoiceDialog, FormDialog, FormField, ProgressDialog
from goodtake.tui.screens.forms import typed_path


async def run_gates(app: GoodtakeApp, workspace: Workspace, campaign: str) -> None:
    """Run gates 1 and 2 on a campaign and draw its sample, with a progress bar, and report the totals."""
    work = ProgressDialog("Gates 1 and 2", lambda progress: run_qa(workspace, campaign, progress))
    if totals := await app.push_screen_wait(work):
        said = (
            f"The gates have passed {totals.passed}, flagged {totals.flagged} and rejected {totals.rejected}."
        )
        app.tell(" ".join([said, *totals.notices()]))


async def tighten(app: GoodtakeApp, workspace: Workspace, campaign: str, lead: str) -> None:
    """Show how many more reviews each bound on bad episodes takes, and queue those of the chosen one."""
    counting = ProgressDialog("Bounds", lambda _: reviews_by_bound(workspace, campaign))
    if (reviews := await app.push_screen_wait(counting)) is None:
        return
    options = {
        str(share): f"at most {share:3.0%} bad: "
        + (f"{counted(more, 'more review')}, all good" if more else "proved already")
        for share, more in reviews.items()
    }
    if share := await app.push_screen_wait(
        ChoiceDialog("Choose a bound for each lot, to queue its reviews", options)
    ):
        await app.push_screen_wait(
            ProgressDialog("Bounds", lambda _: assurance.tighten(workspace, campaign, float(share), lead))
        )


async def export(app: GoodtakeApp, workspace: Workspace, campaign: str) -> DeliveryResult | None:
    """Ask for a folder and a format, and deliver a campaign. Returns None if that is cancelled or fails."""
    with workspace.reading() as tx:
        require_gates_done(tx, get_campaign(tx, campaign).id, campaign)

    def checked(folder: str, format: str) -> tuple[DeliveryOrder, Path]:
        require_vacant(destination := typed_path(workspace, folder))
        return DeliveryOrder(campaigns=(campaign,), format=format), destination

    fields = (
        FormField("Folder", vacant_delivery_folder(workspace, campaign)),
        FormField("Format", choices=dict.fromkeys(WRITABLE_FORMATS, "")),
    )
    if (asked := await app.push_screen_wait(FormDialog(f"Export {campaign}", checked, *fields))) is None:
        return None
    delivered = await app.push_screen_wait(
        ProgressDialog("Exporting", lambda progress: deliver(workspace, *asked, progress))
    )
    if delivered:
        episodes = counted(delivered.episodes, "episode")
        news = f"Delivered {episodes} ({delivered.frames:,} frames) to {delivered.path}"
        app.tell("\n".join([news, *delivered.notes]))
        app.exit_messages.append(news)
    return delivered
