"""Issues, checks and revokes the keys with which leads sign in to the web server.

A key is 100 random bits, so a plain SHA-256 protects it, and guessing needs no rate limit.
"""

import hashlib
import secrets

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.catalog.credentials import (
    Credential,
    find_credential,
    insert_credential,
    list_credentials,
    mark_revoked,
)
from goodtake.catalog.database import Transaction
from goodtake.catalog.events import EventKind, list_events, log_event
from goodtake.catalog.operators import Operator, Tier, get_operator, list_operators
from goodtake.operators.tiers import require_lead

_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
"""Crockford's base 32, which has no letters that look like digits. A key may have to be typed on a tablet."""
_LOOKALIKES = str.maketrans("ilo", "110")
_GROUPS, _GROUP_LENGTH = 5, 4


def may_sign_in(operator: Operator) -> bool:
    """True for a lead who has not been deactivated."""
    return operator.tier is Tier.LEAD and operator.active


def require_may_sign_in(operator: Operator) -> None:
    """Raise RefusedError unless the operator is a lead who has not been deactivated."""
    if not operator.active:
        raise RefusedError(f"{operator.name} has been deactivated, and may not sign in. Ask another lead.")
    require_lead(operator, "sign in")


def issue_key(tx: Transaction, lead_name: str, note: str = "") -> tuple[Credential, str]:
    """Make a key for a lead, and return its record and the key. The key cannot be had again."""
    require_may_sign_in(lead := get_operator(tx, lead_name))
    groups = ("".join(secrets.choice(_ALPHABET) for _ in range(_GROUP_LENGTH)) for _ in range(_GROUPS))
    key = "-".join(groups)
    credential = insert_credential(tx, lead.id, key_hash(key), " ".join(note.split()))
    log_event(tx, None, EventKind.CREDENTIAL_ISSUED, f"operator:{lead.id}", number=credential.id)
    return credential, key


def revoke_keys(tx: Transaction, lead_name: str, number: int | None = None) -> list[int]:
    """Revoke one of a lead's keys, or all of them, and return their numbers.

    Revoking all of them also ends the links that running servers have printed for that lead.
    """
    lead = get_operator(tx, lead_name)
    numbers = [each.id for each in list_credentials(tx, lead.id) if each.revoked_at is None]
    if number is not None:
        if number not in numbers:
            raise GoodtakeError(
                f"{lead.name} has no key {number} to revoke. `goodtake web key list` shows the numbers."
            )
        numbers = [number]
    mark_revoked(tx, numbers)
    detail = {"numbers": numbers, "all": number is None}
    log_event(tx, None, EventKind.CREDENTIAL_REVOKED, f"operator:{lead.id}", **detail)
    return numbers


def times_all_revoked(tx: Transaction, lead: Operator) -> int:
    """Count how often all of a lead's keys were revoked. A server's link ends when the count grows."""
    events = list_events(tx, EventKind.CREDENTIAL_REVOKED, subject=f"operator:{lead.id}")
    return sum(event.detail["all"] for event in events)


def key_hash(key: str) -> str:
    """Return the stored form of a key. Case, hyphens and spaces do not matter."""
    typed = "".join(filter(str.isalnum, key.lower())).translate(_LOOKALIKES)
    return hashlib.sha256(typed.encode()).hexdigest()


def key_holder(tx: Transaction, hashed: str) -> Operator:
    """Return the lead to whom a key belongs, given its hash. Raise RefusedError if it does not sign in."""
    advice = "On the server, `goodtake web key issue NAME` makes a new one."
    if (credential := find_credential(tx, hashed)) is None:
        raise RefusedError(f"That is not a key of this workspace. Check it for typing mistakes. {advice}")
    if credential.revoked_at:
        raise RefusedError(f"That key has been revoked. {advice}")
    require_may_sign_in(lead := get_operator(tx, credential.lead))
    return lead


def leads_needing_links(tx: Transaction) -> list[str]:
    """Return the leads for whom a starting server prints a link: all of them, until one has a key."""
    leads = [operator.name for operator in list_operators(tx) if may_sign_in(operator)]
    has_key = any(each.revoked_at is None and each.lead in leads for each in list_credentials(tx))
    return [] if has_key else leads
