"""The cycle takes a member that has left the queue for one that has done its part. Here we know better."""

from collections.abc import Sequence

from attrs import evolve

from classads.ad import ClassAd
from negotiator.model.gang_state import GangRecord, Posting
from negotiator.model.jobs import job_id
from negotiator.pools.life.company import departure_of
from negotiator.pools.life.record import LifeRecord


def corrected(record: GangRecord, shown: Sequence[ClassAd], life: LifeRecord) -> GangRecord:
    """With postings for the members that the cycle is `shown` and those that succeeded, and for no others."""
    postings = {
        name: Posting(gone.role, gone.index) for name, gone in life.departures.items() if gone.succeeded
    }
    if postings and shown:  # a record that names no queued job would pass for that of an earlier gang
        seat = departure_of(shown[0])
        postings[job_id(shown[0])] = Posting(seat.role, seat.index)
    postings |= {name: record.postings[name] for name in map(job_id, shown) if name in record.postings}
    return evolve(record, postings=postings)
