"""Requests with counts are decided as the jobs that they stand for would be."""

from random import Random

import pytest

from classads.parser import parse
from negotiator.cycle.negotiation import negotiate
from negotiator.model.jobs import JobKey, job_id, submitter_of
from negotiator.model.requests import SubmitterDemand
from negotiator.model.snapshot import Snapshot
from negotiator.pools.htcondor.delivery.offers import real_ids
from negotiator.pools.htcondor.peers.claim_ids import ClaimIds
from negotiator.pools.htcondor.peers.schedd import SubmitterAd
from negotiator.pools.htcondor.query import queue_reader
from negotiator.pools.htcondor.query.pool_query import PoolQuery
from negotiator.pools.htcondor.query.queue import NODE_OF, ConsecutiveJobs, QueueBuilder
from tests.cycle.scenario import FITS, NOW, STOCK, jobs, pairs, slot, slots
from tests.pools.htcondor.query.stand_ins import MemoryCollector, MemorySchedd

ALICE = "alice@example.org"


@pytest.fixture
def pool(monkeypatch):
    def make(slot_ads, job_ads, **options):
        collector = MemoryCollector(STOCK)
        for ad in slot_ads:
            collector.advertise(ad)
        return collector, MemorySchedd(monkeypatch, collector, job_ads, **options)

    return make


def read(collector, *, negotiating=True):
    return PoolQuery(collector, ClaimIds() if negotiating else None).read()


def decided(collector, schedd, ads):
    """The plan, with the real ids of its jobs."""
    plan = negotiate(Snapshot(ads.slots, ads.jobs, NOW, requests=ads.requests), collector.site.policy)
    return plan.with_job_ids(real_ids(schedd.connection, plan.matches, {it.key for it in plan.matches}))


def random_pool(rng):
    rules = (FITS, FITS, f"{FITS} && TARGET.Project != 1", *rng.choice(((), (), PER_JOB_RULES)))
    slot_ads = [
        slot(f"slot1@n{number:02}", rng.choice((1, 2)), Requirements=rng.choice(rules))
        for number in range(14)
    ]
    job_ads = []
    for cluster in range(1, 7):
        gang = {"GangName": f"g{cluster}", "GangSize": 3} if rng.random() < 0.15 else {}
        shared = {"cpus": rng.choice((1, 2)), "Project": rng.randrange(2), "JobUniverse": 5, **gang}
        for job in jobs(rng.choice(("alice", "bob")), 3 if gang else 6, cluster, QDate=cluster, **shared):
            own = {"JobPrio": rng.choice((0, 0, 0, 5)), "JobStatus": rng.choice((1, 1, 1, 1, 5))}
            job_ads.append(job if gang else job.updated(own))
    return slot_ads, job_ads


PER_JOB_RULES = (f"{FITS} && TARGET.ProcId % 2 == 1", f"{FITS} && TARGET.QDate > 3")


@pytest.mark.parametrize("way", ["negotiating", "reading", "reading after a round", "overruled", "outdated"])
@pytest.mark.parametrize("seed", range(10))
def test_the_same_jobs_get_the_same_slots(pool, seed, way, monkeypatch):
    monkeypatch.setattr(queue_reader, "_SHORT_QUEUE", 0)
    fixed = ["requestcpus"] if way == "overruled" else None
    collector, schedd = pool(*random_pool(Random(seed)), significant=fixed)
    schedd.is_busy = way == "outdated"
    if way == "reading after a round":
        read(collector)
        schedd.jobs[-2:] = (job.without("AutoClusterId", "AutoClusterAttrs") for job in schedd.jobs[-2:])

    ads = read(collector, negotiating=not way.startswith("reading"))

    whole = negotiate(Snapshot(ads.slots, schedd.jobs, NOW), collector.site.policy)
    assert pairs(decided(collector, schedd, ads)) == pairs(whole)
    assert whole.matches


def test_a_deep_queue_costs_its_schedd_no_look_at_single_jobs(pool, monkeypatch):
    monkeypatch.setattr(queue_reader, "_SHORT_QUEUE", 10)
    collector, schedd = pool(slots(2), jobs("alice", 50, JobUniverse=5))
    query = PoolQuery(collector, ClaimIds())

    (request,) = query.read().requests

    assert (request.count, request.submitter) == (50, ALICE)
    assert all(asked.get("QueryDefaultAutocluster") for asked in schedd.queries)
    assert query.read().requests[0] is request


@pytest.mark.parametrize("short", [0, 1000])
def test_a_gang_is_offered_whole_from_behind_the_jobs_on_offer(pool, monkeypatch, short):
    monkeypatch.setattr(queue_reader, "_SHORT_QUEUE", short)
    members = jobs("alice", 30, cluster=2, GangName="g", GangSize=30, JobUniverse=5)
    members[0] = members[0].updated({"JobStatus": 2})
    collector, _ = pool(slots(1), jobs("alice", 25, JobUniverse=5) + members, most=20)

    ads = read(collector)

    assert [request.count for request in ads.requests] == [20]
    assert (len(ads.jobs), len(ads.queues[0].offers)) == (30, 29)
    assert ads.demand == {ALICE: SubmitterDemand(54, 54)}


def test_a_clause_that_the_schedd_adds_binds_plain_jobs_and_gang_members(pool):
    queued = jobs("alice", 2, JobUniverse=5) + jobs("alice", 2, 2, GangName="g", GangSize=2, JobUniverse=5)
    collector, schedd = pool([*slots(3, Site="full"), slot("slot1@free", Site="free")], queued)
    schedd.changes_to_requests = {"Requirements": parse('true && !(TARGET.Site == "full")')}

    assert pairs(decided(collector, schedd, read(collector))) == {"1.0": "slot1@free"}


@pytest.mark.parametrize("ad", [{"idle_jobs": 0}, {"idle_jobs": 3, "SkipMatchmaking": True}])
@pytest.mark.parametrize("negotiating", [True, False])
def test_a_submitter_that_wants_no_match_here_gets_none(pool, ad, negotiating):
    collector, schedd = pool(slots(9), jobs("alice", 3, JobUniverse=5) + jobs("bob", 2, 2, JobUniverse=5))
    collector.advertise_submitter(ALICE, **ad, SubmitterTag="here")
    collector.advertise_submitter("bob@example.org", 2, WeightedIdleJobs=16, SubmitterTag="here")

    ads = read(collector, negotiating=negotiating)

    assert sorted(pairs(decided(collector, schedd, ads))) == ["2.0", "2.1"]
    assert ads.demand == {"bob@example.org": SubmitterDemand(2, 16)}
    assert ALICE not in schedd.asked_for


@pytest.mark.parametrize("negotiating", [True, False])
@pytest.mark.parametrize("gang", [{}, {"GangName": "g", "GangSize": 2}])
def test_the_account_is_the_one_that_the_submitter_ad_names(pool, negotiating, gang):
    queued = jobs("alice", 2, AccountingGroup="phys.alice@lab.example", JobUniverse=5, **gang)
    collector, schedd = pool(slots(2), queued)

    plan = decided(collector, schedd, read(collector, negotiating=negotiating))

    assert [match.submitter for match in plan.matches] == ["phys.alice@lab.example@example.org"] * 2


@pytest.mark.parametrize(
    ("schedd_address", "reached"),
    [
        ("<10.0.0.1:9618>", ["both", "v4", "v6-first"]),
        ("<[2001:db8::1]:9618?addrs=[2001-db8--1]-9618>", ["both", "v6", "v6-first"]),
        ("<10.0.0.1:9618?addrs=10.0.0.1-9618+[2001-db8--1]-9618>", ["both", "v4", "v6", "v6-first"]),
    ],
)
def test_a_slot_must_share_an_ip_version_with_the_schedd(pool, schedd_address, reached):
    addresses = {
        "v4": "<10.0.0.2:9618?addrs=10.0.0.2-9618&CCBID=[2001:db8::9]:9618%231>",
        "v6": "<[2001:db8::2]:9618?addrs=[2001-db8--2]-9618&sock=1>",
        "both": "<10.0.0.3:9618?addrs=10.0.0.3-9618+[2001-db8--3]-9618>",
        "v6-first": "<[2001:db8::4]:9618?addrs=[2001-db8--4]-9618+10.0.0.4-9618>",
    }
    slot_ads = [slot(name, MyAddress=address) for name, address in addresses.items()]
    collector, schedd = pool(slot_ads, jobs("alice", 9, JobUniverse=5))
    collector.advertise_submitter(ALICE, 9, ScheddIpAddr=schedd_address)

    assert sorted(pairs(decided(collector, schedd, read(collector))).values()) == reached


def test_ids_are_those_of_jobs_that_are_still_idle_and_have_no_other_match(pool):
    collector, schedd = pool(slots(4), jobs("alice", 5, JobUniverse=5))
    ads = read(collector)
    plan = negotiate(Snapshot(ads.slots, (), NOW, requests=ads.requests), collector.site.policy)
    del schedd.jobs[1]

    real = real_ids(schedd.connection, plan.matches, {JobKey("1.3", "ap")})

    assert {key.id: job for key, job in real.items()} == {"1.0+1": "1.2", "1.0+2": "1.4"}


def test_each_node_of_a_parallel_job_is_a_job_of_the_dedicated_scheduler():
    (job,) = jobs("alice", cluster=7, JobUniverse=11, MinHosts=3)
    dedicated, builder = SubmitterAd("DedicatedScheduler@ap", "ap", "<10.0.0.1:9618>", ""), QueueBuilder("ap")

    offered = builder.offered({dedicated: [ConsecutiveJobs(job, 1, ())] * 3}, [])

    for queue in (offered, builder.listed([], [job], [dedicated])):
        assert sorted(map(job_id, queue.jobs)) == ["7.0", "7.1", "7.2"]
        assert {(submitter_of(node, ""), node[NODE_OF]) for node in queue.jobs} == {(dedicated.name, 0)}
