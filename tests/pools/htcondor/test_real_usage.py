"""`negotiator usage` against `condor_history`."""

import pytest

from tests.pools.htcondor.conftest import SCHEDDS
from tests.pools.htcondor.private_pool import until


def test_usage_agrees_with_condor_history_across_a_restart(pool, negotiate):
    daemon = negotiate()

    def history():
        mine = ("-constraint", 'VO =?= "counted"')
        names = "Owner,RemoteWallClockTime,RequestCpus,RequestGPUs"
        return [
            job for at in SCHEDDS for job in pool.ads("condor_history", "-name", at, *mine, attributes=names)
        ]

    def used(field):
        rows = daemon.client.usage(by="vo")["rows"]
        return sum(row[field] for row in rows if row["name"] == "counted")

    pool.submit("alice", '+VO = "counted"\narguments = 2', 3, SCHEDDS[1])
    long = pool.submit("bob", '+VO = "counted"\nrequest_cpus = 2\nrequest_gpus = 1', schedd=SCHEDDS[0])
    until(lambda: len(history()) == 3)
    until(lambda: used("gpu_hours"))  # from the slot, as the job still runs
    daemon.stop()
    pool.run("condor_rm", "-name", SCHEDDS[0], long)
    jobs = until(lambda: len(jobs := history()) == 4 and jobs)
    daemon.start()

    for field, request in (("cpu_hours", "RequestCpus"), ("gpu_hours", "RequestGPUs")):
        seconds = sum(job["RemoteWallClockTime"] * job.get(request, 0) for job in jobs)
        assert used(field) * 3600 == pytest.approx(seconds, abs=0.01)
    assert used("jobs_started") == 4
    assert daemon.client.usage()["warnings"] == []
