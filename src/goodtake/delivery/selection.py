"""Chooses the accepted episodes of a delivery, and divides them into training, validation and held-out
splits.
"""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from goodtake.base.errors import RefusedError
from goodtake.base.plurals import counted
from goodtake.campaigns.grid import matches
from goodtake.catalog.episodes import EpisodeRow, EpisodeStatus
from goodtake.datasets.extras.table import FAILURES
from goodtake.delivery.order import DeliveryOrder, Split
from goodtake.delivery.picking import picked_episodes
from goodtake.review.sampling import share_of
from goodtake.review.withdrawals import Withdrawal
from goodtake.rigs.cell import cell_key


@dataclass(frozen=True)
class SelectionConstraints:
    """What the catalogue knows of the candidates beyond their own rows."""

    held_out: Mapping[str, str] = field(default_factory=dict)
    """The name of a campaign that holds an episode out, by the episode's identity."""
    withdrawn: Mapping[str, Withdrawal] = field(default_factory=dict)
    """Why an episode must not be used, by its id."""
    earlier: Mapping[str, Split] = field(default_factory=dict)
    """The split in which the customer already has an episode, by its identity."""
    void_splits: Mapping[str, Split] = field(default_factory=dict)
    """The same for void deliveries. Their episodes are delivered again, but may have been trained on."""
    earlier_failures: Container[str] = frozenset()
    """The identities that the customer already has as failed takes."""
    has_customer: bool = True
    """False for a delivery to nobody in particular, which may divide its episodes anew."""
    last_labelled: Mapping[str, int] = field(default_factory=dict)
    """The newest edit of an episode's labels that is in force, by its id."""


@dataclass(frozen=True)
class Selection:
    """The chosen episodes by split, and notes on what was left out."""

    splits: dict[Split, list[EpisodeRow]]
    """The episodes of each non-empty split, with the training split first."""
    notes: list[str]


def select(
    candidates: Sequence[EpisodeRow],
    order: DeliveryOrder,
    known: SelectionConstraints,
    failures: Sequence[EpisodeRow] = (),
) -> Selection:
    """Apply an order's filters, mix and validation share to the accepted episodes.

    Each identity is chosen at most once, and keeps the split in which the customer already has it.
    """
    notes: list[str] = []
    usable = picked_episodes(_usable(candidates, order, known, notes), candidates, order, notes)
    rows = _one_of_each(_filtered(usable, order, notes), known, notes)
    if order.top_up:
        if not known.earlier:
            raise RefusedError("This customer has had no delivery to top up. Export without --top-up.")
        if not (rows := [row for row in rows if row.identity not in known.earlier]):
            raise RefusedError(
                "Nothing is new since this customer's last delivery. To tell them of episodes that were "
                "withdrawn or relabelled since, use `goodtake delivery notice`."
            )
    mixed = _is_mixed(candidates, order)
    if mixed and order.simulated_per_real is None and (count := sum(row.simulated for row in rows)):
        simulated_ones = counted(count, "simulated episode: it is", "simulated episodes: they are")
        notes.append(f"Left out {simulated_ones} mixed in only at a stated ratio.")
        rows = [row for row in rows if not row.simulated]

    fixed = {**known.void_splits, **known.earlier} if known.has_customer else {}
    held, rows = _set_apart_held_out(rows, known.held_out, fixed, notes)
    main = [row for row in rows if not (mixed and row.simulated)]
    validation = _validation(main, order.validation_share, known.earlier, fixed, notes)
    train = [row for row in main if row.id not in validation]
    if not train:
        raise RefusedError(
            "No episode is left to train on, once held-out cells, validation and simulated episodes are "
            f"set apart. {' '.join([*notes, 'Record more, or ask for less validation.'])}"
        )
    if order.simulated_per_real is not None:
        simulated = [row for row in rows if row.simulated and fixed.get(row.identity) is not Split.VALIDATION]
        train += _mixed_in(simulated, len(train), order.simulated_per_real, notes)
    splits = {
        Split.TRAIN: train,
        Split.VALIDATION: [row for row in main if row.id in validation],
        Split.HELD_OUT: held,
        Split.FAILED: _wanted_failures(
            [row for row in failures if not (mixed and row.simulated)], order, known
        ),
    }
    if FAILURES in order.extras and not splits[Split.FAILED]:
        notes.append("There is no failed take to deliver.")
    return Selection({split: members for split, members in splits.items() if members}, notes)


def _wanted_failures(
    failures: Sequence[EpisodeRow], order: DeliveryOrder, known: SelectionConstraints
) -> list[EpisodeRow]:
    """Keep the failed takes of the wanted cells that are not held out, and never went as demonstrations."""
    return [
        row
        for row in failures
        if matches(row.cell, order.cells)
        if not any(row.identity in each for each in (known.held_out, known.earlier, known.void_splits))
        if not (order.top_up and row.identity in known.earlier_failures)
    ]


def _usable(
    candidates: Sequence[EpisodeRow], order: DeliveryOrder, known: SelectionConstraints, notes: list[str]
) -> list[EpisodeRow]:
    """Keep the accepted episodes, except those of which a copy was purged or rejected."""
    accepted = [row for row in candidates if row.status is EpisodeStatus.ACCEPTED]
    if not accepted:
        why = f"all {len(candidates)} were rejected" if candidates else "there is none yet"
        if pending := sum(row.status is EpisodeStatus.PENDING for row in candidates):
            why = f"{pending} of {len(candidates)} are still pending"
        raise RefusedError(
            f"No episode of {' or '.join(order.campaigns)} is accepted: {why}. "
            "`goodtake campaign status` shows where a campaign stands."
        )
    if withdrawals := [known.withdrawn[row.id] for row in accepted if row.id in known.withdrawn]:
        first = withdrawals[0]
        because = f"{first.decided_on.id[:8]}, for one, was {first.cause}"
        if len(withdrawals) == len(accepted):
            raise RefusedError(
                f"Every accepted episode is a copy of one that must not be used: {because} in "
                f"'{first.decided_on.campaign}'. If a reject was wrong, overrule it there."
            )
        copies = counted(
            len(withdrawals),
            "accepted episode that is a copy of a rejected or purged one",
            "accepted episodes that are copies of rejected or purged ones",
        )
        notes.append(f"Left out {copies}: {because}.")
    return [row for row in accepted if row.id not in known.withdrawn]


def _one_of_each(rows: list[EpisodeRow], known: SelectionConstraints, notes: list[str]) -> list[EpisodeRow]:
    """Keep one copy of each episode: one marked as simulated, else the last relabelled, else the oldest."""
    kept: dict[str, str] = {}
    for row in sorted(
        rows, key=lambda row: (not row.simulated, -known.last_labelled.get(row.id, 0), row.number)
    ):
        kept.setdefault(row.identity, row.id)
    if repeats := len(rows) - len(kept):
        copies = counted(repeats, "further copy of an episode that is", "further copies of episodes that are")
        notes.append(f"Left out {copies} held more than once.")
    return [row for row in rows if kept[row.identity] == row.id]


def _set_apart_held_out(
    rows: list[EpisodeRow], held_out: Mapping[str, str], fixed: Mapping[str, Split], notes: list[str]
) -> tuple[list[EpisodeRow], list[EpisodeRow]]:
    """Return the episodes of the held-out split, and those that may be trained or validated on."""
    seen_before = {key for key in held_out if fixed.get(key, Split.HELD_OUT) is not Split.HELD_OUT}
    if seen_before:
        notes.append(
            f"Earlier deliveries gave for training or validation {len(seen_before)} of the episodes whose "
            "cells are now held out. They are not delivered again, and a policy that was trained on them "
            "has seen those cells."
        )
    rows = [row for row in rows if row.identity not in seen_before]
    held = [row for row in rows if row.identity in held_out or fixed.get(row.identity) is Split.HELD_OUT]
    if others := sum(held_out.get(row.identity, row.campaign) != row.campaign for row in held):
        episodes = counted(others, "episode")
        notes.append(f"Set apart {episodes} that another campaign with this instruction holds out.")
    held_ids = {row.id for row in held}
    return held, [row for row in rows if row.id not in held_ids]


def _filtered(rows: list[EpisodeRow], order: DeliveryOrder, notes: list[str]) -> list[EpisodeRow]:
    for axis, values in order.cells.items():
        known = dict.fromkeys(row.cell[axis.lower()] for row in rows if axis.lower() in row.cell)
        if not known:
            axes = ", ".join(dict.fromkeys(name for row in rows for name in row.cell)) or "none"
            raise RefusedError(f"No accepted episode has the axis '{axis}'. The axes are: {axes}.")
        if strange := [value for value in values if value.lower() not in map(str.lower, known)]:
            raise RefusedError(
                f"No accepted episode has {axis} '{strange[0]}'. There are: {', '.join(known)}."
            )
    kept = [
        row for row in rows if matches(row.cell, order.cells) and (row.score or 0) >= (order.min_score or 0)
    ]
    if not kept:
        raise RefusedError(
            f"None of the {len(rows)} accepted episodes gets through the filters. Loosen them."
        )
    if len(kept) < len(rows):
        notes.append(f"The filters left out {len(rows) - len(kept)} of {len(rows)} accepted episodes.")
    return kept


def _is_mixed(candidates: Sequence[EpisodeRow], order: DeliveryOrder) -> bool:
    """True if the candidates are partly real and partly simulated.

    Campaigns that are all simulated may be exported as they are, but mixing one with a real one needs a
    ratio.
    """
    real = {row.campaign for row in candidates if not row.simulated}
    simulated = {row.campaign for row in candidates if row.simulated}
    if order.simulated_per_real is not None and not (real and simulated):
        raise RefusedError(f"There is nothing to mix: every episode is {'real' if real else 'simulated'}.")
    if order.simulated_per_real is None and real and (wholly := sorted(simulated - real)):
        raise RefusedError(
            f"'{wholly[0]}' is simulated and '{min(real)}' is real. State the ratio of real to simulated "
            "episodes, such as --mix 1:3."
        )
    return bool(real and simulated)


def _validation(
    rows: Sequence[EpisodeRow],
    share: float,
    earlier: Mapping[str, Split],
    fixed: Mapping[str, Split],
    notes: list[str],
) -> set[str]:
    """Choose the validation episodes. Those in `fixed` keep their split, and the other `earlier` ones do if
    the share allows.
    """
    preference = {Split.VALIDATION: 0, None: 1}
    free = [row for row in _interleaved_by_cell(rows) if row.identity not in fixed]
    free.sort(key=lambda row: preference.get(earlier.get(row.identity), 2))
    wanted = share_of(len(rows), share)
    chosen = {row.id for row in rows if fixed.get(row.identity) is Split.VALIDATION}
    chosen.update([row.id for row in free[: max(wanted - len(chosen), 0)]])
    if len(chosen) != wanted:
        notes.append(
            f"Validation has {counted(len(chosen), 'episode')} where {counted(wanted, 'was', 'were')} asked "
            "for, because every episode of an earlier delivery keeps its split."
        )
    return chosen


def _mixed_in(rows: Sequence[EpisodeRow], real: int, per_real: float, notes: list[str]) -> list[EpisodeRow]:
    wanted = round(real * Fraction(str(per_real)))
    if len(rows) < wanted:
        notes.append(
            f"A mix of 1:{per_real:g} takes {wanted} simulated episodes and there are {len(rows)}, "
            f"so the mix is 1:{len(rows) / real:.2g}."
        )
    return sorted(_interleaved_by_cell(rows)[:wanted], key=lambda row: row.number)


def _interleaved_by_cell(rows: Sequence[EpisodeRow]) -> list[EpisodeRow]:
    """Order episodes so that every prefix covers the cells evenly. Within that, their random ids decide."""
    taken: Counter[str] = Counter()
    turn = {}
    for row in sorted(rows, key=lambda row: row.id):
        taken[cell_key(row.cell)] += 1
        turn[row.id] = taken[cell_key(row.cell)]
    return sorted(rows, key=lambda row: (turn[row.id], row.id))
