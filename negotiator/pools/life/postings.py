"""The cycle takes a member that has left the queue for one that has done its part. Here we know better."""

from collections.abc import Sequence

from attrs import evolve

from classads.ad import ClassAd
from negotiator.model.gang_state import GangRecord, Posting
from negotiator.model.jobs import job_id
from negotiator.pools.life.record import LifeRecord


def corrected(record: GangRecord, shown: Sequence[ClassAd], life: LifeRecord) -> GangRecord:
    """With postings for the members that the cycle is `shown` and those that succeeded, and for no others."""
    postings = {
        name: Posting(gone.role, gone.index) for name, gone in life.departures.items() if gone.succeeded
    }
    names = list(map(job_id, shown))
    postings |= {name: record.postings[name] for name in names if name in record.postings}
    return evolve(record, postings=postings, unposted=tuple(name for name in names if name not in postings))
