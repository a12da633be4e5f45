"""`negotiator usage` with the embedded pool."""

import csv
import signal
import sqlite3
from contextlib import closing

import pytest

from negotiator.model.usage import HOUR, HourlyUsage, Usage, UsageKey
from negotiator.store import usage
from negotiator.store.database import Database
from tests.daemon.running import shell_job, until
from tests.released.fixtures import unzipped

POLICY = """
NUM_CPUS = 3
MACHINE_RESOURCE_GPUs = 1
RANK = TARGET.VO =?= "cms"
MachineMaxVacateTime = 1
ALLOW_PSLOT_PREEMPTION = true
"""


def hours_by_group(jobs, resource):
    hours = {}
    for job in jobs:
        group = job["AccountingGroup"].partition(".")[0]
        hours[group] = hours.get(group, 0) + job["RemoteWallClockTime"] * job.number(resource, 0) / HOUR
    return pytest.approx(hours, abs=1e-7)


def test_usage_is_the_sum_of_the_jobs_own_run_times_across_a_stop_and_a_crash(cli, start_daemon):
    daemon = cli.use(start_daemon(POLICY))
    client = daemon.client

    def used(group):
        return next((row for row in client.usage(by="group")["rows"] if row["name"] == group), {})

    def let_guest_run():
        daemon.wait_for(guest, "JobStatus == 2 && time() - JobCurrentStartDate >= 1")

    (guest,) = daemon.submit(shell_job("sleep 600", 'AccountingGroup = "osg.bob"; RequestCpus = 3'))
    let_guest_run()
    assert used("osg")["cpu_hours"] > 0, "a job counts while it runs"
    for how in (signal.SIGTERM, signal.SIGKILL):
        daemon.stop(how)
        daemon.start()
        let_guest_run()
    sponsor = shell_job("sleep 1", 'AccountingGroup = "cms.ann"; VO = "cms"; RequestGpus = 1')
    for job in daemon.submit(sponsor, sponsor):
        daemon.wait_for(job, "JobStatus == 4")
    client.remove(guest)
    until(lambda: not client.jobs())

    rows = cli("usage --since 1d --by group --json").json["rows"]
    history, evictions = client.history(), len(client.evictions())
    assert {row["name"]: row["cpu_hours"] for row in rows} == hours_by_group(history, "RequestCpus")
    assert {row["name"]: row["gpu_hours"] for row in rows} == hours_by_group(history, "RequestGpus")
    osg, cms = used("osg"), used("cms")
    assert osg["evictions_suffered"] == cms["evictions_caused"] == evictions > 0
    assert osg["lost_cpu_hours"] >= 9 / HOUR - 1e-7 and cms["lost_cpu_hours"] == 0
    assert (osg["jobs_started"], cms["jobs_started"]) == (1, 2)
    assert cms["wait_max"] == max(job["InitialWaitDuration"] for job in history if "VO" in job)
    assert cms["share_due"] > 0 and osg["share_due"] + cms["share_due"] == pytest.approx(1)
    assert [row[0] for row in cli("usage").rows[-3:]] == ["bob@example.org", "ann@example.org", "Total"]


def test_a_name_stays_text_in_the_csv(cli, start_daemon):
    daemon = cli.use(start_daemon())
    assert "Nobody used the pool" in cli("usage").out
    daemon.wait_for(*daemon.submit(shell_job("true", r'VO = "=1+1,\"\033\377"')), "JobStatus == 4")

    (row,) = csv.DictReader(cli("usage --by vo --csv").out.splitlines())

    assert (row["name"], row["jobs_started"]) == ("'=1+1,\"\\x1b\\xff", "1")
    assert cli("usage --csv --json").status == cli("usage --by colour").status == 2


def test_a_released_database_gains_the_sums_and_old_hours_are_pruned(tmp_path):
    path = unzipped("daemon.db.gz", tmp_path / "state" / "state.db")
    with closing(sqlite3.connect(path)) as released:
        events = released.execute("SELECT * FROM events").fetchall()
    ann = UsageKey("ann", "", "ann")

    with closing(Database(path.parent)) as database:
        for hour, wait in ((0, 5), (5 * HOUR, 9), (5 * HOUR, 7)):
            usage.add(database, [HourlyUsage(hour, ann, Usage(cpu_seconds=10, longest_wait=wait))])
        usage.prune(database, 3 * HOUR)
        database.commit()

        assert list(usage.sums(database, 0)) == [(0, ann, Usage(cpu_seconds=20, longest_wait=9))]
        assert list(database.read("SELECT * FROM events")) == events


def test_work_that_a_checkpoint_saved_is_not_lost(start_daemon):
    daemon = start_daemon(f"{POLICY}MachineMaxVacateTime = 60")
    saving = 'ShouldTransferFiles = "YES"; WhenToTransferOutput = "ON_EXIT_OR_EVICT"'
    script = f"trap 'touch state; exit' TERM; touch {daemon.directory}/started; sleep 600 & wait"
    (guest,) = daemon.submit(shell_job(script, f'AccountingGroup = "osg.bob"; RequestCpus = 3; {saving}'))
    until((daemon.directory / "started").exists)
    daemon.wait_for(guest, "JobStatus == 2 && time() - JobCurrentStartDate >= 3")

    daemon.wait_for(*daemon.submit(shell_job("sleep 600", 'VO = "cms"')), "JobStatus == 2")

    total, (eviction,) = daemon.client.usage()["total"], daemon.client.evictions()
    unsaved = daemon.job(guest)["LastVacateTime"] - daemon.job(guest)["JobLastCheckpointTime"]
    assert eviction["lost_cpu_seconds"] == round(total["lost_cpu_hours"] * HOUR) == 3 * unsaved
    assert total["cpu_hours"] * HOUR > eviction["lost_cpu_seconds"] + 8
