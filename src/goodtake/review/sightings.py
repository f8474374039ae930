"""Records that a lead has seen an episode's operator and verdicts, after which their review is not blind."""

from goodtake.catalog.database import Transaction
from goodtake.catalog.events import EventKind, list_events, log_event
from goodtake.catalog.names import name_key


def has_seen_unblinded(tx: Transaction, episode_id: str, lead_name: str) -> bool:
    """True if the lead has looked at this episode's operator and verdicts. It takes the full id."""
    events = list_events(tx, EventKind.SEEN_UNBLINDED, subject=f"episode:{episode_id}")
    return any(name_key(event.actor or "") == name_key(lead_name) for event in events)


def log_seen_unblinded(tx: Transaction, episode_id: str, lead_name: str) -> None:
    """Log that the lead has looked at this episode's operator and verdicts, unless that is logged already."""
    if not has_seen_unblinded(tx, episode_id, lead_name):
        log_event(tx, lead_name, EventKind.SEEN_UNBLINDED, f"episode:{episode_id}")
