"""Lists what an amendment changes in a campaign's file, and what that does to its cells and takes."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from goodtake.base.plurals import counted
from goodtake.campaigns.campaign import Campaign
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.campaigns.replanning import PlannedCell
from goodtake.catalog.campaign_totals import campaign_funnel, count_outside_lengths
from goodtake.catalog.campaigns import CellRow
from goodtake.catalog.database import Transaction

_TABLES = ("task", "grid", "positions_cm", "plan", "randomise")
_NOTHING = "[]"


@dataclass(frozen=True)
class CampaignChange:
    """One changed key of a campaign's file, or one effect of such changes."""

    what: str
    """A key such as `target` or `task.length_s`, or an effect such as `cells_added`."""
    message: str
    old: Any = None
    new: Any = None
    count: int | None = None
    """How many cells or takes an effect concerns. None for a key."""


def list_changes(
    tx: Transaction,
    campaign: Campaign,
    new: CampaignFile,
    cells: Sequence[CellRow],
    planned: Sequence[PlannedCell],
) -> list[CampaignChange]:
    """Return the changed keys, followed by their effects on cells and then on takes."""
    effects = (*_cell_effects(cells, planned), *_take_effects(tx, campaign, new))
    return [
        *_changed_keys(campaign.recordable(), new),
        *(CampaignChange(what, message, count=count) for what, count, message in effects if count),
    ]


def _changed_keys(old: CampaignFile, new: CampaignFile) -> Iterator[CampaignChange]:
    before, after = _by_key(old), _by_key(new)
    keys: dict[str, Any] = dict.fromkeys(before | after)
    before, after = keys | before, keys | after
    for key in keys:
        if (was := before[key]) == (now := after[key]):
            continue
        words = f"{_shown(was)} becomes {_shown(now)}"
        if _NOTHING in (_shown(was), _shown(now)):
            words = f"no longer {_shown(was)}" if _shown(now) == _NOTHING else f"set to {_shown(now)}"
        if key.startswith("grid.") and set(was) != set(now):
            parts = {"adds": [v for v in now if v not in was], "drops": [v for v in was if v not in now]}
            words = "; ".join(f"{verb} {', '.join(map(_shown, of))}" for verb, of in parts.items() if of)
        yield CampaignChange(key, f"{key}: {words}.", was, now)


def _by_key(spec: CampaignFile) -> dict[str, Any]:
    content = spec.model_dump(mode="json", exclude={"format_version"})
    tables = {table: content.pop(table) or {} for table in _TABLES}
    return content | {f"{table}.{key}": value for table, of in tables.items() for key, value in of.items()}


def _shown(value: Any) -> str:
    match value:
        case None | "" | []:
            return _NOTHING
        case list():
            return f"[{', '.join(map(_shown, value))}]"
        case dict():
            return f"{{ {', '.join(f'{key} = {_shown(each)}' for key, each in value.items())} }}"
        case float():
            return f"{value:g}"
    return json.dumps(value, ensure_ascii=False)


def _cell_effects(cells: Sequence[CellRow], planned: Sequence[PlannedCell]) -> Iterator[tuple[str, int, str]]:
    pairs, added = list(zip(cells, planned, strict=False)), planned[len(cells) :]
    held = sum(cell.held_out for cell in added)
    to_record = counted(sum(cell.quota for cell in added), "take")
    uses = f"{len(added) - held} for {to_record}" + f", and {held} held out" * bool(held)
    yield "cells_added", len(added), f"Adds {counted(len(added), 'cell')}: {uses}."

    count = sum(after.held_out and not cell.held_out for cell, after in pairs)
    yield "cells_held_out", count, f"Holds out {counted(count, 'cell')} without takes."
    count = sum(cell.held_out and not after.held_out for cell, after in pairs)
    yield "cells_released", count, f"No longer holds out {counted(count, 'cell')} without takes."

    moved = [(cell.quota, after.quota) for cell, after in pairs if cell.quota != after.quota]
    raised, ended = sum(now > was for was, now in moved), sum(not now for _, now in moved)
    parts = {"up": raised, "down": len(moved) - raised - ended, "to nothing": ended}
    ways = ", ".join(f"{count:,} {way}" for way, count in parts.items() if count)
    yield "quotas_moved", len(moved), f"Moves the quota of {counted(len(moved), 'cell')}: {ways}."

    over = sum(max(min(cell.accepted + cell.pending, cell.quota) - after.quota, 0) for cell, after in pairs)
    kept = "They are kept and can be delivered, but no longer count toward the target."
    yield "takes_over_quota", over, f"Puts {counted(over, 'take')} over quota. {kept}"


def _take_effects(tx: Transaction, campaign: Campaign, new: CampaignFile) -> Iterator[tuple[str, int, str]]:
    was, now = campaign.recordable().task, new.task
    count = campaign_funnel(tx, campaign.id).recorded
    takes = counted(count, "take")
    if (was.length_s, was.bounds_cm) != (now.length_s, now.bounds_cm):
        yield (
            "takes_judged_again",
            count,
            f"The next `goodtake qa run` or export judges {takes} again, by the new limits. "
            "Leads' decisions stand.",
        )
    if now.length_s and now.length_s != was.length_s:
        outside = count_outside_lengths(tx, campaign.id, now.length_s)
        usable = counted(outside, "accepted or pending take")
        yield "takes_outside_lengths", outside, f"The new lengths do not fit {usable}."
    for note in new.placeholder_notes():
        if note not in campaign.recordable().placeholder_notes():
            yield "unknown_placeholder", 1, note
    if (was.instruction, was.steps, was.placeholders) != (now.instruction, now.steps, now.placeholders):
        yield (
            "takes_keep_wording",
            count,
            f"Leaves the recorded wording of {takes} as it is. "
            "To correct that, use `goodtake episodes label` or the episode library.",
        )
