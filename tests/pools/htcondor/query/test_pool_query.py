"""The first reading of a pool learns from a few slots what to ask for."""

from negotiator.pools.htcondor.peers.collector import SLOTS
from negotiator.pools.htcondor.query.pool_query import PoolQuery
from negotiator.pools.htcondor.query.slots import SAMPLE_OF_SLOTS
from tests.cycle.scenario import jobs, slot, slots
from tests.pools.htcondor.query.stand_ins import MemoryCollector, MemorySchedd


def test_all_slots_are_read_once_and_one_outside_the_sample_still_gets_what_it_mentions(monkeypatch):
    collector = MemoryCollector()
    for ad in (*slots(SAMPLE_OF_SLOTS, Room="attic"), slot("slot1@odd", Requirements="TARGET.Badge")):
        collector.advertise(ad)
    queued = jobs("alice", Requirements='TARGET.Room == "attic"', Badge=True, Unread=1, JobUniverse=5)
    MemorySchedd(monkeypatch, collector, queued)

    found = PoolQuery(collector).read()

    read = [ads for query, ads in collector.served if query.command == SLOTS.command and len(query.names) > 3]
    assert [len(ads) for ads in read if ads] == [SAMPLE_OF_SLOTS, SAMPLE_OF_SLOTS + 1]
    assert found.slots_by_name["slot1@n00"]["Room"] == "attic"
    assert ("Badge" in found.requests[0].ad, "Unread" in found.requests[0].ad) == (True, False)
