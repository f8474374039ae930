"""Says what `export` would write, and all that is in its way, without writing or recording anything."""

from collections import Counter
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
from goodtake.delivery.order import DeliveryOrder, Split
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
    splits = _add_episodes(editing, forecaster, progress)
    if unfit := len(editing.chosen.get(Split.FAILED, ())) - splits[Split.FAILED]:
        notes.append(
            f"{unfit} of the failed takes are damaged or do not fit the others, and would be left out."
        )
    report = forecaster.finish([*notes, *plan.selection.notes, *editing.notes()])
    return replace(report, splits={split.value: count for split, count in splits.items()})


def _add_episodes(editing: DeliveryEditing, forecaster: Forecaster, progress: Progress) -> Counter[Split]:
    """Give the forecaster each episode, or what is in its way. Returns how many each split would have."""
    for problem in (problems := list(editing.source_problems())):
        forecaster.obstruct(problem)
    places, counts = (
        [(split, row) for split, rows in editing.chosen.items() for row in rows],
        Counter[Split](),
    )
    for done, (split, row) in enumerate(places, 1):
        progress("Reading", done, len(places))
        try:
            prepared = editing.prepared(editing.job_of(row), verifies_checksums=False)
            if not (reasons := [f"It {difference}" for difference in editing.differences(prepared)]):
                place = {"id": row.id, "split": split.value, "index": counts[split]}
                forecaster.add(replace(prepared.episode, index=counts[split]), prepared.edited, place)
                counts[split] += 1
        except (DamagedError, RefusedError) as error:
            reasons = [] if any(problem.endswith(str(error)) for problem in problems) else [str(error)]
        for reason in () if split is Split.FAILED else reasons:
            forecaster.obstruct(reason, row.id[:8])
    return counts


@contextmanager
def _as_obstacle(forecaster: Forecaster) -> Iterator[None]:
    try:
        yield
    except GoodtakeError as error:
        forecaster.obstruct(error)
