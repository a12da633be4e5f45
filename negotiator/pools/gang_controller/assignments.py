"""Corrects the cycle's record of a gang. The cycle assumes that any member that left the queue succeeded,
but the controller knows which did.
"""

from collections.abc import Sequence

from attrs import evolve

from classads.ad import ClassAd
from negotiator.model.gang.state import GangRecord, MemberAssignment
from negotiator.model.jobs import job_id
from negotiator.pools.gang_controller.record import ControllerRecord


def corrected(record: GangRecord, shown: Sequence[ClassAd], life: ControllerRecord) -> GangRecord:
    """Return the record with only the members that succeeded, and those in `shown`, the jobs that the cycle
    will see.
    """
    postings = {
        name: MemberAssignment(gone.role, gone.index)
        for name, gone in life.departures.items()
        if gone.succeeded
    }
    names = list(map(job_id, shown))
    postings |= {name: record.postings[name] for name in names if name in record.postings}
    return evolve(record, postings=postings, unposted=tuple(name for name in names if name not in postings))
