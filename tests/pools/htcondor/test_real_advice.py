"""`admit`, `why` and `q -better-analyze` with --pool."""

import json
from contextlib import contextmanager
from itertools import count

import pytest

from tests.pools.htcondor.conftest import SCHEDDS
from tests.pools.htcondor.delivery.test_gangs import PARTITIONABLE
from tests.pools.htcondor.private_pool import until


def test_advice_about_a_real_pool(pool, tmp_path):
    cluster = pool.submit("alice", "request_memory = 64000", schedd=SCHEDDS[0])
    held = pool.submit("alice", "hold = true", schedd=SCHEDDS[0])
    pool.await_idle_jobs(1)
    (tmp_path / "job.sub").write_text(
        'executable = /bin/true\nrequirements = TARGET.Room == "cellar"\nqueue\n'
    )

    about = json.loads(pool.negotiator("why", f"{SCHEDDS[0]}#{cluster}.0", "--json").stdout)

    assert (about["reason"], about["fixes"][0]) == ("too-big", "Ask for at most 4000 MB of memory.")
    assert f"Job {held}.0 is held" in pool.negotiator("q", "-better-analyze").stdout
    assert pool.negotiator("admit", tmp_path / "job.sub").stdout.startswith("allow")


@contextmanager
def configured(pool, lines):
    """Change the first schedd's configuration for a while."""
    before = pool.config.read_text()
    try:
        pool.config.write_text(f"{before}\n{lines}\n")
        pool.run("condor_reconfig", "-schedd")
        yield
    finally:
        pool.config.write_text(before)
        pool.run("condor_reconfig", "-schedd")


def reason_becomes(daemon, job, reason):
    return until(lambda: (about := daemon.client.why(job)[0])["reason"] == reason and about)


def test_a_schedds_limit_and_a_job_that_has_left(pool, negotiate):
    daemon = negotiate()
    with configured(pool, "MAX_JOBS_RUNNING = 1"):
        cluster = pool.submit("alice", count=2, schedd=SCHEDDS[0])
        (running,) = pool.running(cluster, 1)
        runs, waits = (
            f"{SCHEDDS[0]}#{cluster}.{proc}" for proc in (running["ProcId"], 1 - running["ProcId"])
        )

        about = reason_becomes(daemon, waits, "schedd-limit")

        assert about["summary"].endswith(
            f"its schedd {SCHEDDS[0]} runs 1 job, and its MAX_JOBS_RUNNING is 1."
        )
        assert "(schedd-limit)" in pool.negotiator("why", waits).stdout
        assert daemon.client.why(runs)[0]["state"] == "running"
        pool.run("condor_rm", "-name", SCHEDDS[0], cluster)
    until(lambda: not pool.jobs(f"ClusterId == {cluster}"))
    assert " was removed " in daemon.client.why(runs)[0]["summary"]


def test_a_submitter_that_is_not_advertised_yet(pool):
    accounts = count()
    quiet = "SCHEDD_INTERVAL = 600\nSCHEDD_MIN_INTERVAL = 600"
    with configured(pool, quiet):
        # The schedd may advertise once more. A later submitter then waits for the whole interval.
        def unadvertised():
            account = f"accounting_group = late\naccounting_group_user = u{next(accounts)}"
            job = f"{SCHEDDS[0]}#{pool.submit('bob', account, schedd=SCHEDDS[0])}.0"
            about = json.loads(pool.negotiator("why", job, "--json").stdout)
            return about["reason"] == "not-advertised" and about

        about = until(unadvertised)

    assert "has not yet advertised late.u" in about["summary"] and about["state"] == "idle"


def test_a_schedd_that_does_not_answer(pool, negotiate):
    job = f"{SCHEDDS[1]}#{pool.submit('alice', 'request_memory = 64000', schedd=SCHEDDS[1])}.0"
    pool.await_idle_jobs(1)
    daemon = negotiate()

    with pool.paused("-local-name schedd2"):
        answers = [daemon.client.why(job)[0], json.loads(pool.negotiator("why", job, "--json").stdout)]

    for about in answers:
        assert (about["state"], about["reason"]) == ("unknown", "schedd-unreachable")
        assert f"The schedd {SCHEDDS[1]} cannot be reached: it did not answer" in about["summary"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("+Picky = true", "was declined by its schedd"),
        ("+Banned = isUndefined(TARGET.LastHeardFrom)", "reached the startd, which declined it"),
    ],
    ids=["schedd", "startd"],
)
def test_a_declined_match_is_put_down_to_the_daemon_that_declined_it(pool, negotiate, line, words):
    """Only a match's slot ad has _condor_RESOURCE_PROC, and a startd's own lacks LastHeardFrom."""
    # The startd of 23.9 crashes if START turns false as a static slot is claimed (HTCONDOR-3013).
    daemon = negotiate(f"{PARTITIONABLE}NEGOTIATOR_FENCE_ALL = true")  # else the schedd tries a match twice
    choosy = "START_VANILLA_UNIVERSE = JOB.Picky =!= true || SLOT._condor_RESOURCE_PROC =?= undefined"
    with configured(pool, choosy):
        job = f"{SCHEDDS[0]}#{pool.submit('alice', line, schedd=SCHEDDS[0])}.0"

        assert words in reason_becomes(daemon, job, "match-declined")["summary"]


def test_a_job_that_its_schedd_does_not_offer(pool, negotiate):
    daemon = negotiate()
    with configured(pool, "START_VANILLA_UNIVERSE = JOB.Barred =!= true"):
        pool.submit("alice", "request_memory = 64000", count=3, schedd=SCHEDDS[0])  # these are offered
        job = f"{SCHEDDS[0]}#{pool.submit('alice', '+Barred = true', schedd=SCHEDDS[0])}.0"
        pool.await_idle_jobs(4)

        assert "did not offer it" in reason_becomes(daemon, job, "not-offered")["summary"]
