import json

import pytest

from negotiator.model.jobs import job_id
from negotiator.model.requests import IdRange, ResourceRequest
from negotiator.model.snapshot import Snapshot
from negotiator.pools.htcondor.shadow.offers import WaitingSubmitters, only_of, within_limits
from tests.cycle.scenario import jobs
from tests.pools.htcondor.private_pool import private_pool, until
from tests.pools.htcondor.query.stand_ins import MemoryCollector


def job(user, cluster, schedd="ap", **more):
    names = {"User": user, "GlobalJobId": f"{schedd}#{cluster}.0#0"}
    return jobs(user, cluster=cluster)[0].updated(names | more)


def request(user, cluster, count, **more):
    return ResourceRequest(job(user, cluster, **more), count, (IdRange(cluster, 0, count),), user)


def test_a_submitter_is_not_offered_unless_its_ad_was_there_during_the_cycle():
    collector, waiting = MemoryCollector(), WaitingSubmitters()
    collector.advertise_submitter("ann", 5, LastHeardFrom=99)
    collector.advertise_submitter("bob", 5, LastHeardFrom=100)
    collector.advertise_submitter("cy", 0, LastHeardFrom=90)
    snapshot = Snapshot([], [], 0, requests=tuple(request(user, 1, 5) for user in ("ann", "bob", "cy", "di")))

    def offered(began):
        return [it.submitter for it in only_of(snapshot, waiting.during_cycle(collector, began)).requests]

    assert offered(100) == ["ann"]
    collector.advertise_submitter("bob", 4, LastHeardFrom=162)
    assert offered(160) == ["ann", "bob"]


def test_each_submitters_first_jobs_are_offered_up_to_its_schedds_limit():
    urgent, elsewhere = request("ann", 4, 2, JobPrio=5), request("ann", 1, 9, schedd="other")
    requests = (request("ann", 2, 10**6), urgent, request("ann", 5, 1), request("bob", 6, 9), elsewhere)
    snapshot = Snapshot([], [job("ann", 1), job("ann", 3), job("ann", 7, JobStatus=2)], 0, requests=requests)

    offered = within_limits(snapshot, {"ap": 4, "other": 0})

    assert list(map(job_id, offered.jobs)) == ["1.0", "7.0"]
    assert [each.ids for each in offered.requests] == [((2, 0, 1),), ((4, 0, 2),), ((6, 0, 4),), ((1, 0, 9),)]


@pytest.mark.htcondor
def test_the_shadow_agrees_where_the_schedd_holds_jobs_back(tmp_path):
    settings = """
        NUM_CPUS = 8
        MEMORY = 8000
        NUM_SLOTS = 8
        STARTD_DETECT_GPUS =
        NEGOTIATOR_INTERVAL = 100000
        NEGOTIATOR_CYCLE_DELAY = 1
        NEGOTIATOR_MIN_INTERVAL = 1
        SCHEDD_SEND_RESCHEDULE = false
        SCHEDD_MIN_INTERVAL = 1
        MAX_CONCURRENT_UPLOADS = 15
    """
    with private_pool("sid", settings, tmp_path) as pool:
        until(lambda: len(pool.slots()) == 8 and pool.attempt("condor_q").returncode == 0)
        (theirs,) = until(pool.negotiators)
        until(lambda: "Finished Negotiation Cycle" in pool.log("NegotiatorLog"))
        shadow = pool.daemon(tmp_path, "", "--shadow").start()
        try:
            pool.submit("alice", count=8)
            pool.await_idle_jobs(8)
            pool.run("condor_reschedule", "-addr", theirs["MyAddress"])

            until(lambda: "Beside the pool's negotiator" in shadow.log)
            totals = json.loads(shadow.run("shadow", "--json").stdout)
        finally:
            shadow.stop()
        assert (totals["our_matches"], totals["their_matches"]) == (3, 3)
        assert "could not be delivered" not in shadow.log
