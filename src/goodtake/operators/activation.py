"""Deactivates an operator who has left, and reactivates one who is back. Their history stays."""

from dataclasses import replace

from goodtake.base.errors import RefusedError
from goodtake.catalog.events import EventKind, log_event
from goodtake.catalog.operators import Operator, get_operator, update_operator
from goodtake.catalog.workspace import Workspace
from goodtake.operators.tiers import get_lead


def set_operator_active(
    workspace: Workspace, name: str, active: bool, lead_name: str, reason: str = ""
) -> Operator:
    """Deactivate or reactivate an operator on a lead's word, and log it.

    No lead may deactivate themselves, so a lab always keeps an active lead.
    """
    with workspace.writing() as tx:
        operator = get_operator(tx, name)
        lead = get_lead(tx, lead_name, f"{'reactivate' if active else 'deactivate'} an operator")
        if operator.active == active:
            raise RefusedError(f"{operator.name} is already {'active' if active else 'deactivated'}.")
        if operator.id == lead.id:
            raise RefusedError(
                "A lead cannot deactivate themselves, since that could leave the lab without one. "
                "Ask another lead."
            )
        update_operator(tx, operator.id, active=active)
        kind = EventKind.OPERATOR_REACTIVATED if active else EventKind.OPERATOR_DEACTIVATED
        log_event(tx, lead.name, kind, f"operator:{operator.id}", reason=reason.strip())
    return replace(operator, active=active)
