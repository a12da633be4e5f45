"""Corrects the cycle's record of a gang. The cycle assumes that any member that left the queue succeeded,
but the controller knows which did.
"""

from collections.abc import Sequence

from attrs import evolve

from classads.ad import ClassAd
from negotiator.model.gang_state import GangRecord, Posting
from negotiator.model.jobs import job_id
from negotiator.pools.life.record import LifeRecord


def corrected(record: GangRecord, shown: Sequence[ClassAd], life: LifeRecord) -> GangRecord:
    """Return the record with only the members that the cycle is `shown` and those that succeeded."""
    postings = {
        name: Posting(gone.role, gone.index) for name, gone in life.departures.items() if gone.succeeded
    }
    names = list(map(job_id, shown))
    postings |= {name: record.postings[name] for name in names if name in record.postings}
    return evolve(record, postings=postings, unposted=tuple(name for name in names if name not in postings))
