"""Divides a partitionable slot before its matches are sent, so that several can be delivered at once.

A partitionable slot offers one claim id at a time. The collector hears of the next a second later, but
whoever claims the slot is told at once. So we claim a dynamic slot for each job ourselves, and leave it idle.
The claim ids of these slots reach the collector together. The schedd then uses them to preempt our idle
claims, so no work is lost.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from negotiator.model.gang.variables import HAS_GANG_MATCH
from negotiator.model.jobs import JobKey, job_key
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.client import Session
from negotiator.pools.htcondor.cedar.errors import PeerError, PeerHungUp
from negotiator.pools.htcondor.peers.calls import PeerCalls
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.pools.htcondor.peers.startd import STARTD_PATIENCE, ClaimedSlot
from negotiator.pools.htcondor.query.queue import OfferedJob
from negotiator.pools.htcondor.settings import PoolSettings

# We send no keep-alives. After missing six, a startd ends a claim of ours that no schedd has taken over.
_ALIVE_SECONDS = 4
_WITH_LEFTOVERS, _WITH_SLOT_AD = 5, 7
_OPTIONS = {
    "_condor_SEND_LEFTOVERS": True,
    "_condor_SECURE_CLAIM_ID": True,
    "_condor_SEND_CLAIMED_AD": True,
    "StartdSendsAlives": False,
    HAS_GANG_MATCH: True,
}


class CarveRequest(NamedTuple):
    address: str
    claim: str
    offers: Sequence[OfferedJob]

    def __repr__(self) -> str:
        return f"<order for {self.address}>"


class Carving(NamedTuple):
    slots: dict[JobKey, ClaimedSlot]
    """The new slot of each job that got one."""
    refused: set[JobKey]
    """The jobs whose startds were reached, but refused or hung up. A schedd is unlikely to fare better."""


class _Refused(PeerError):
    """The startd answered a claim request with no."""


def carve(site: PoolSettings, orders: Mapping[str, CarveRequest]) -> Carving:
    """Claim a dynamic slot for each offered job."""
    done = Carving({}, set())
    calls = {slot: partial(_fill, site, order, done) for slot, order in orders.items()}
    PeerCalls[None]("divide").run(calls, STARTD_PATIENCE)
    return Carving(done.slots.copy(), done.refused.copy())  # a late call still writes to them


def _fill(site: PoolSettings, order: CarveRequest, done: Carving) -> None:
    claim: str | None = order.claim
    for position, offer in enumerate(order.offers):
        if claim is None:
            raise PeerError("it does not hand out what is left of a slot")
        try:
            name, next_claim = _claim(site, Address.parse(order.address), claim, offer)
        except (_Refused, PeerHungUp):
            done.refused.update(job_key(each.job) for each in order.offers[position:])
            raise
        done.slots[job_key(offer.job)] = ClaimedSlot(name, order.address, claim)
        claim = next_claim


def _claim(site: PoolSettings, address: Address, claim: str, offer: OfferedJob) -> tuple[str, str | None]:
    """Claim part of a partitionable slot for one job.

    Return the new dynamic slot's name, and the claim id with which the next part can be claimed.
    """
    session = Session.granted_by(claim)
    with site.connector.open(address, Command.REQUEST_CLAIM, site.limits, session=session) as channel:
        request = channel.message().string(claim).ad(offer.job.updated(_OPTIONS))
        channel.send(request.string(offer.submitter.address).integer(_ALIVE_SECONDS).integer(0))
        reply = channel.receive()
        if reply.integer() != _WITH_SLOT_AD:
            raise _Refused("it refused the claim")
        _, slot = reply.string(), reply.ad()
        return slot.field("Name") or "", reply.string() if reply.integer() == _WITH_LEFTOVERS else None
