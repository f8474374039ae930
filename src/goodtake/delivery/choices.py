"""Remembers each customer's format and edits in the event log, and fills them into their next order.

They are taken unasked only if the last delivery used an option that no release had without this memory. So a
script that gives only older options keeps getting what it names, and nothing else.
"""

from collections.abc import Sequence
from typing import Any

from goodtake.base.errors import RefusedError
from goodtake.catalog.database import Transaction
from goodtake.catalog.deliveries import DeliveryRow
from goodtake.catalog.events import EventKind, list_events, log_event
from goodtake.datasets.extras.table import EXTRAS, checked_extras
from goodtake.datasets.formats.table import DEFAULT_FORMAT
from goodtake.datasets.reshaping.options import Reshaping
from goodtake.delivery.order import DeliveryOrder
from goodtake.delivery.planning import Recipient

_REMEMBERED = {*Reshaping.model_fields, "format", "trim_idle"}
"""The fields that shape the dataset. Those that select episodes are never remembered."""
_OLDER_OPTIONS = {"format", "trim_idle", "fps", "cameras", "extras"}
_OLDER_EXTRAS = {"subtasks", "outcome", "quality"}


def remember_choices(tx: Transaction, delivery: DeliveryRow, order: DeliveryOrder) -> None:
    """Log the choices that a delivery was made with."""
    detail = {"delivery": delivery.id, "choices": _choices_of(order)}
    log_event(tx, None, EventKind.DELIVERY_CHOICES, f"customer:{delivery.customer_key}", **detail)


def with_last_choices(
    tx: Transaction, order: DeliveryOrder, recipient: Recipient
) -> tuple[DeliveryOrder, list[str]]:
    """Fill in what an order does not state from the customer's last delivery that is not void.

    Returns the order to carry out, and notes that say what was filled in. A delivery for nobody in particular
    is only followed by a top-up.
    """
    if order.extras:
        order = order.model_copy(update={"extras": checked_extras(order.extras)})
    number, last = (0, None) if order.afresh else _last_choices(tx, recipient.ledger.deliveries)
    if last is None:
        if order.as_before:
            raise RefusedError(
                "No choices are stored for this customer, so --as-before has none to take. An earlier "
                "delivery's are under `order` in its delivery.json."
            )
        return order, []
    unstated = {key: value for key, value in last.items() if key not in order.model_fields_set}
    if "rename" in unstated and "extras" not in unstated:
        dropped = {EXTRAS[name].column for name in last.get("extras", ()) if name not in order.extras}
        unstated["rename"] = {old: new for old, new in unstated["rename"].items() if old not in dropped}
        unstated = {key: value for key, value in unstated.items() if value != {}}
    flags = " ".join(_as_flags(DeliveryOrder.model_validate({"campaigns": (), **unstated})))
    if not unstated:
        return order, []
    if not (order.as_before or (_has_newer_option(last) and (recipient.customer or order.top_up))):
        hint = f"Delivery {number} was made with {flags}, and this one is not. --as-before makes them alike."
        return order, [hint] * order.top_up
    filled = DeliveryOrder.model_validate(order.model_dump() | unstated)
    return filled, [
        f"As in delivery {number}: {flags}. Other values override these, and --afresh drops them."
    ]


def _last_choices(tx: Transaction, earlier: Sequence[DeliveryRow]) -> tuple[int, dict[str, Any] | None]:
    if not (standing := [row for row in earlier if row.stands]):
        return 0, None
    last = standing[-1]
    events = list_events(tx, EventKind.DELIVERY_CHOICES, subject=f"customer:{last.customer_key}")
    return last.version, next(
        (each.detail["choices"] for each in events if each.detail["delivery"] == last.id), None
    )


def _choices_of(order: DeliveryOrder) -> dict[str, Any]:
    return order.model_dump(mode="json", include=_REMEMBERED, exclude_defaults=True)


def _has_newer_option(choices: dict[str, Any]) -> bool:
    return bool(choices.keys() - _OLDER_OPTIONS or set(choices.get("extras", ())) - _OLDER_EXTRAS)


def _as_flags(order: DeliveryOrder) -> list[str]:
    to = [f"--to {order.format}"] * (order.format != DEFAULT_FORMAT)
    return [*to, *order.as_flags(), *["--trim-idle"] * order.trim_idle]
