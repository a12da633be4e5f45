"""Which jobs go into a snapshot, given what their schedd asks for."""

from classads.ad import ClassAd
from classads.parser import parse
from negotiator.model.jobs import job_id, submitter_of
from negotiator.pools.htcondor.peers.schedd import SubmitterAd
from negotiator.pools.htcondor.query.queue import NODE_OF, listed, offered
from tests.cycle.scenario import jobs

ALICE = SubmitterAd("alice@example.org", "ap", "<10.0.0.1:9618>", "")
DEDICATED = SubmitterAd("DedicatedScheduler@ap", "ap", "<10.0.0.1:9618>", "")


def request(job, count, **more):
    return job.updated({"_condor_RESOURCE_COUNT": count, **more})


def ids(queue):
    return sorted(map(job_id, queue.jobs))


def test_only_as_many_as_the_schedd_will_run_from_its_first_unmatched_job_on():
    alices, bobs = jobs("alice", 9, AutoClusterId=1), jobs("bob", 2, cluster=2, AutoClusterId=1)

    queue = offered(alices[::-1] + bobs, {ALICE: [request(alices[2], 3)]})

    assert ids(queue) == ["1.2", "1.3", "1.4"]
    assert {offer.submitter for offer in queue.offers.values()} == {ALICE}


def test_a_gang_is_offered_whole_with_its_running_members():
    members = jobs("alice", 30, AutoClusterId=1, GangName="g", GangSize=30)
    members[0] = members[0].updated({"JobStatus": 2})

    queue = offered(members, {ALICE: [request(members[1], 20)]})

    assert (len(queue.jobs), len(queue.offers)) == (30, 29)
    assert not offered(members, {ALICE: []}).offers


def test_the_schedds_own_start_rule_binds_every_job_of_the_request():
    alices = jobs("alice", 2, AutoClusterId=1)
    rule = {
        "_condor_RESOURCE_CONSTRAINT": False,
        "Requirements": parse("_condor_RESOURCE_CONSTRAINT && true"),
    }

    queue = offered(alices, {ALICE: [request(alices[0], 2, **rule)]})

    assert [job["Requirements"] for job in queue.jobs] == [False, False]


def test_each_node_of_a_parallel_job_is_a_job_of_the_dedicated_scheduler():
    (job,) = jobs("alice", cluster=7, JobUniverse=11, MinHosts=3)

    for queue in (offered([job], {DEDICATED: [job] * 3}), listed([job], "ap")):
        assert ids(queue) == ["7.0", "7.1", "7.2"]
        assert {(submitter_of(node, ""), node[NODE_OF]) for node in queue.jobs} == {(DEDICATED.name, 0)}


def test_a_request_for_a_job_that_has_since_gone_is_passed_over():
    assert not offered([], {ALICE: [request(ClassAd({"ClusterId": 1, "ProcId": 0}), 5)]}).jobs
