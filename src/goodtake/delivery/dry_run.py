"""Says what `export` would write, and all that is in its way, without writing or recording anything."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from goodtake.base.atomic_writes import require_vacant
from goodtake.base.errors import DamagedError, GoodtakeError, RefusedError
from goodtake.base.progress import Progress, no_progress
from goodtake.catalog.workspace import Workspace
from goodtake.datasets.reshaping.dry_run import DryRun, Forecaster
from goodtake.delivery.choices import with_last_choices
from goodtake.delivery.editing import DeliveryEditing
from goodtake.delivery.order import DeliveryOrder
from goodtake.delivery.planning import plan_delivery, recipient_of
from goodtake.review.outdated import accepted_if_outdated
from goodtake.review.pending import require_gates_done


def dry_run_delivery(
    workspace: Workspace, order: DeliveryOrder, destination: Path, progress: Progress = no_progress
) -> DryRun:
    """Select the episodes as they now stand, and edit each one's rows in memory.

    It decodes no video and verifies no checksum, so damage inside a file is only found by the export.
    """
    with workspace.reading() as tx:
        recipient = recipient_of(tx, order)
        order, notes = with_last_choices(tx, order, recipient)
        forecaster = Forecaster(order.format, order)
        with _as_obstacle(forecaster):
            require_vacant(destination)
        for campaign in recipient.campaigns:
            with _as_obstacle(forecaster):
                require_gates_done(tx, campaign.id, campaign.name)
        plan = None
        with _as_obstacle(forecaster):
            plan = plan_delivery(workspace, tx, order, recipient, pseudonym_key="")
    notes += (
        f"The checks have changed since '{each.name}' was judged, so the export may take fewer episodes."
        for each in recipient.campaigns
        if accepted_if_outdated(workspace, each.name)
    )
    if plan is None:
        return forecaster.finish(notes)
    editing = DeliveryEditing(workspace, order, plan.selection.splits, plan.provenance)
    _add_episodes(editing, forecaster, progress)
    report = forecaster.finish([*notes, *plan.selection.notes, *editing.notes()])
    return replace(report, splits={split.value: len(rows) for split, rows in editing.chosen.items()})


def _add_episodes(editing: DeliveryEditing, forecaster: Forecaster, progress: Progress) -> None:
    for problem in (problems := list(editing.source_problems())):
        forecaster.obstruct(problem)
    places = [(split, index, row) for split, rows in editing.chosen.items() for index, row in enumerate(rows)]
    for done, (split, index, row) in enumerate(places, 1):
        progress("Reading", done, len(places))
        try:
            prepared = editing.prepared(editing.job_of(row), verifies_checksums=False)
            for difference in (differences := list(editing.differences(prepared))):
                forecaster.obstruct(f"It {difference}", row.id[:8])
            if not differences:
                place = {"id": row.id, "split": split.value, "index": index}
                forecaster.add(replace(prepared.episode, index=index), prepared.edited, place)
        except (DamagedError, RefusedError) as error:
            if not any(problem.endswith(str(error)) for problem in problems):
                forecaster.obstruct(error, row.id[:8])


@contextmanager
def _as_obstacle(forecaster: Forecaster) -> Iterator[None]:
    try:
        yield
    except GoodtakeError as error:
        forecaster.obstruct(error)
