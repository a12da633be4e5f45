"""Ending claims ourselves, where no match does it for us."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from attrs import field, frozen

from classads.ad import ClassAd
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.client import Session
from negotiator.pools.htcondor.peers.calls import PeerCalls
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.pools.htcondor.settings import PoolSettings

STARTD_PATIENCE = 5.0


@frozen
class ClaimedSlot:
    name: str
    address: str  # of its startd
    claim: str | None = field(default=None, repr=False)  # the claim id, if the claim is ours


def vacate(site: PoolSettings, slots: Iterable[ClassAd], *, at_once: bool = False) -> set[str]:
    """The names of those whose startds took the order, which takes ADMINISTRATOR.

    Unless `at_once`, a job has its retirement and its vacate time, as when it is preempted.
    """
    command = Command.VACATE_CLAIM_FAST if at_once else Command.VACATE_CLAIM
    claimed = (ClaimedSlot(slot.string("Name", ""), slot.string("MyAddress", "")) for slot in slots)
    return _send(site, command, claimed, "vacate")


def release(site: PoolSettings, slots: Iterable[ClaimedSlot]) -> None:
    """End claims of our own at once, without waiting for them to lapse."""
    _send(site, Command.RELEASE_CLAIM, slots, "release")


def _send(site: PoolSettings, command: Command, slots: Iterable[ClaimedSlot], what: str) -> set[str]:
    """Send the command once for each slot. Return the names of the slots whose startds took it.

    A claim of ours is identified and authorized by its claim id. Any other is identified by its slot's name.
    """
    by_startd: dict[str, list[ClaimedSlot]] = defaultdict(list)
    for slot in slots:
        by_startd[slot.address].append(slot)

    def order(own: list[ClaimedSlot]) -> list[str]:
        for slot in own:
            address = Address.parse(slot.address)
            session = Session.granted_by(slot.claim) if slot.claim else None
            with site.connector.open(address, command, site.limits, session=session) as channel:
                channel.send(channel.message().string(slot.claim or slot.name))
        return [slot.name for slot in own]

    calls = {", ".join(slot.name for slot in own): partial(order, own) for own in by_startd.values()}
    done = PeerCalls[list[str]](what).run(calls, STARTD_PATIENCE)
    return {name for names in done.values() for name in names}
