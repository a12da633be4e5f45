"""The first survey learns from a few slots what to ask for."""

from negotiator.pools.htcondor.cedar.access import Level
from negotiator.pools.htcondor.cedar.server import CommandHandler
from negotiator.pools.htcondor.peers.collector import Collector
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.pools.htcondor.query import pool_query
from negotiator.pools.htcondor.settings import PoolSettings
from policies.loading import load_text
from tests.cycle.scenario import jobs, slot, slots
from tests.pools.htcondor.cedar.peers import serving
from tests.pools.htcondor.test_failing_peers import ONLY_FS, answering


def test_all_slots_are_read_once_and_one_outside_the_sample_still_gets_what_it_mentions():
    pool = [*slots(pool_query.SAMPLE_OF_SLOTS, Room="attic"), slot("slot1@odd", Requirements="TARGET.Badge")]
    (job,) = jobs("alice", Requirements='TARGET.Room == "attic"', Badge=True, Unread=1)
    slots_sent = []

    def asked_of(ads, query):
        names = query["projection"].replace("\\n", " ").split()
        return [ad.projected(names) for ad in ads[: int(query.get("limitresults", len(ads)))]]

    def collector(channel):
        message, ads = channel.message(), asked_of(pool, channel.receive().ad().fields())
        slots_sent.append(len(ads))
        for ad in ads:
            message.integer(1).ad(ad)
        channel.send(message.integer(0))

    def schedd(channel):
        (ad,) = asked_of([job], channel.receive().ad().fields())
        channel.send(channel.message().ad(ad), channel.message().ad({"Owner": 0}))

    with serving({Command.QUERY_JOB_ADS: CommandHandler(Level.READ, schedd)}) as at:
        services = {
            Command.QUERY_STARTD_ADS: CommandHandler(Level.READ, collector),
            Command.QUERY_SUBMITTOR_ADS: answering({"Name": "alice", "ScheddIpAddr": str(at)}),
        }
        with serving(services) as address:
            site = PoolSettings(load_text(ONLY_FS))
            found = pool_query.PoolQuery(Collector(str(address), site), negotiating=False).survey()

    assert slots_sent == [pool_query.SAMPLE_OF_SLOTS, len(pool)]
    assert (len(found.slots), found.slots[0]["Room"]) == (len(pool), "attic")
    assert found.jobs == [job.without("Unread")]
