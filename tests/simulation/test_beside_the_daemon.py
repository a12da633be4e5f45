"""The simulator and the real daemon, with real processes, decide one scenario alike."""

from classads.ad import ClassAd
from tests.daemon.running import BASE_POLICY, shell_job, until
from tests.simulation.scenario import job, simulate

# The jobs share an owner, as a daemon's do when one user submits them, and differ in VO.
POLICY = """
NUM_SLOTS_TYPE_1 = 2
use POLICY : SponsorFirst(cms)
PREEMPTION_RANK = SlotID
EVICTED_JOB_GUARANTEE = 100000
"""


def in_the_daemon(daemon):
    """Each step waits for the last, so that the order of events does not hang on this machine's speed."""

    def submit(vo, name):
        waits = f"while [ ! -e {name} ]; do sleep 0.05; done"
        return daemon.submit(shell_job(waits, f'VO = "{vo}"'))[0]

    def end(job_id, name):
        (daemon.directory / name).touch()
        daemon.wait_for(job_id, "JobStatus == 4")

    def running(job_id, start=1):
        daemon.wait_for(job_id, f"JobStatus == 2 && NumJobStarts == {start}")
        return job_id

    first, second = running(submit("d0", "first")), running(submit("d0", "second"))
    end(running(submit("cms", "third")), "third")
    running(second, start=2)
    end(running(submit("cms", "fourth")), "fourth")
    running(first, start=2)
    fifth = submit("cms", "fifth")
    assert "EVICTED_JOB_GUARANTEE" in daemon.wait_for(fifth, 'IdleReason == "retirement"')["IdleReasonDetail"]
    end(second, "second")
    end(running(fifth), "fifth")
    end(first, "first")
    until(lambda: not daemon.client.jobs())
    return [
        [(row["job"], row["slot"].partition("@")[0]) for row in rows]
        for rows in (daemon.client.matches(), daemon.client.evictions())
    ]


def test_the_same_jobs_start_on_the_same_slots_and_the_same_are_evicted(start_daemon):
    plan = [("d0", 0, 1000), ("d0", 10, 500), ("cms", 20, 10), ("cms", 40, 10), ("cms", 60, 10)]
    ads = [
        job("me", at, runs).updated(ClassAd({"VO": vo, "ClusterId": cluster}))
        for cluster, (vo, at, runs) in enumerate(plan, 1)
    ]
    stays = sorted(simulate(BASE_POLICY + POLICY, *ads).job_runs, key=lambda stay: stay.began_at)
    matches = [(stay.job, stay.slot.partition("@")[0]) for stay in stays]
    evictions = [(stay.job, stay.slot.partition("@")[0]) for stay in stays if stay.evicted]
    assert (len(matches), len(evictions)) == (7, 2)
    real_matches, real_evictions = in_the_daemon(start_daemon(POLICY))
    assert (real_matches, sorted(real_evictions)) == (matches, sorted(evictions))
