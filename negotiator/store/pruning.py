"""Deletes old history, events and usage."""

from negotiator.store import history, usage
from negotiator.store.database import Database
from negotiator.store.documents import load_document, save_document
from negotiator.store.events import EventLog
from policies.policy import Policy

_PRUNED_AT = "pruned_at"
_LONGEST_STEP = 6 * 3600


def prune(database: Database, events: EventLog, policy: Policy, now: int) -> None:
    """Delete what is past its lifetime. The cutoff moves six hours a call at most, in case the date is
    wrong.
    """
    believed = min(now, load_document(database, _PRUNED_AT, now) + _LONGEST_STEP)
    save_document(database, _PRUNED_AT, believed)
    events.prune(believed - policy.event_lifetime)
    history.prune(database, believed - policy.history_lifetime)
    usage.prune(database, believed - policy.usage_lifetime)
