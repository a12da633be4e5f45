"""Ending claims ourselves, where no match does it for us."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from classads.ad import ClassAd
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.peers.calls import PeerCalls
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.pools.htcondor.settings import PoolSettings

STARTD_PATIENCE = 5.0


def vacate(site: PoolSettings, slots: Iterable[ClassAd], *, at_once: bool = False) -> set[str]:
    """The names of those whose startds took the order, which takes ADMINISTRATOR.

    Unless `at_once`, a job has its retirement and its vacate time, as when it is preempted.
    """
    command = Command.VACATE_CLAIM_FAST if at_once else Command.VACATE_CLAIM
    by_startd: dict[str, list[str]] = defaultdict(list)
    for slot in slots:
        by_startd[slot.string("MyAddress", "")].append(slot.string("Name", ""))

    def order(address: str) -> list[str]:
        for name in by_startd[address]:
            with site.connector.open(Address.parse(address), command, site.limits) as channel:
                channel.send(channel.message().string(name))
        return by_startd[address]

    calls = {", ".join(names): partial(order, address) for address, names in by_startd.items()}
    return {
        name
        for names in PeerCalls[list[str]]("vacate").run(calls, STARTD_PATIENCE).values()
        for name in names
    }
