"""A request with a count is decided as its jobs would be, one ad each."""

from random import Random

import pytest
from attrs import evolve

from classads.parser import parse
from negotiator.cycle.negotiation import negotiate
from negotiator.model.jobs import JobKey
from negotiator.model.requests import IdRange, ResourceRequest, SubmitterDemand, ranges_of
from negotiator.model.snapshot import Snapshot
from policies.loading import load_text
from tests.cycle.scenario import FITS, NOW, jobs, pairs, slots
from tests.cycle.test_warm_cycles import POLICIES, STARTS, cluster, machine

PER_JOB = (f"{FITS} && TARGET.ProcId % 2 == 1", f"{FITS} && TARGET.ClusterId > 2")


def random_request(rng, number):
    ids = [(number + 10 * rng.randrange(2), proc) for proc in rng.sample(range(9), rng.randrange(1, 8))]
    ad = cluster(rng, number)[0].updated({"GlobalJobId": f"ap{rng.randrange(2)}#{number}.0#5"})
    return ResourceRequest(ad, len(ids), ranges_of(ids))


@pytest.mark.parametrize("seed", range(30))
def test_requests_are_decided_as_their_jobs_are(seed):
    rng = Random(seed)
    policy = load_text(rng.choice((*POLICIES[:4], "NEGOTIATOR_JOB_CONSTRAINT = ProcId != 3")))
    starts = rng.sample((*STARTS, *PER_JOB), rng.choice((1, 2, 6)))
    ads = [ad for number in range(20) for ad in machine(rng, number, starts)]
    snapshot = Snapshot(ads, (), NOW, requests=tuple(random_request(rng, n) for n in range(1, 7)))

    for _ in range(2):  # the second time, the first matches are in flight
        plan = negotiate(snapshot, policy)

        assert plan == negotiate(snapshot.job_by_job(), policy)
        assert plan.matches or plan.unmatched
        snapshot = evolve(snapshot, memory=plan.memory)


def test_jobs_beyond_the_known_ids_get_provisional_ones():
    request = ResourceRequest(jobs("alice", cluster=7)[0], 10**9, (IdRange(7, 0, 2),))

    plan = negotiate(Snapshot(slots(4), (), NOW, requests=(request,)), load_text(""))

    assert [match.job for match in plan.matches] == ["7.0", "7.1", "7.1+1", "7.1+2"]
    assert {match.request for match in plan.matches} == {request}
    assert [(len(row.jobs), row.requests) for row in plan.unmatched] == [(10**9 - 4, (request,))]
    named = plan.with_job_ids({JobKey("7.1+1"): "7.5", JobKey("7.1+2"): "8.0"})
    assert [match.job for match in named.matches] == ["7.0", "7.1", "7.5", "8.0"]
    assert [match.job.id for match in named.memory.in_flight] == ["7.0", "7.1", "7.5", "8.0"]


def test_a_request_is_charged_to_the_account_that_its_schedd_names():
    request = ResourceRequest(jobs("alice")[0], 1, submitter="alice@elsewhere")

    plan = negotiate(Snapshot(slots(1), (), NOW, requests=(request,)), load_text(""))

    assert [match.submitter for match in plan.matches] == ["alice@elsewhere"]


def test_a_submitter_ad_states_the_demand_of_which_a_schedd_offers_part():
    policy = load_text("GROUP_NAMES = a\nGROUP_QUOTA_a = 5")
    request = ResourceRequest(
        jobs("alice")[0].updated({"Requirements": parse("true")}), 2, submitter="a.al@x"
    )
    demand = {"a.al@x": SubmitterDemand(50, 100.0)}

    plan = negotiate(Snapshot(slots(9), (), NOW, requests=(request,), demand=demand), policy)

    assert len(pairs(plan)) == 2
    assert {group.group: group.demand for group in plan.groups}["a"] == 100
    assert [share.idle_jobs for share in plan.shares] == [48]
