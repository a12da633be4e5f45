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
from negotiator.pools.htcondor.cedar.errors import PeerError
from negotiator.pools.htcondor.peers.calls import PeerCalls
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.pools.htcondor.peers.startd import STARTD_PATIENCE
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


def carve(site: PoolSettings, orders: Mapping[str, CarveRequest]) -> dict[JobKey, str]:
    """Claim a dynamic slot for each offered job. Return the slot's name for each job that got one."""
    carved: dict[JobKey, str] = {}
    calls = {slot: partial(_fill, site, order, carved) for slot, order in orders.items()}
    PeerCalls[None]("divide").run(calls, STARTD_PATIENCE)
    return carved.copy()  # a late call still writes to it


def _fill(site: PoolSettings, order: CarveRequest, carved: dict[JobKey, str]) -> None:
    claim: str | None = order.claim
    for offer in order.offers:
        if claim is None:
            raise PeerError("it does not hand out what is left of a slot")
        carved[job_key(offer.job)], claim = _claim(site, Address.parse(order.address), claim, offer)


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
            raise PeerError("it refused the claim")
        _, slot = reply.string(), reply.ad()
        return slot.field("Name") or "", reply.string() if reply.integer() == _WITH_LEFTOVERS else None
