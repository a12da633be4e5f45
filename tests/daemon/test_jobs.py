"""A job's life, from submit to history."""

import os
import pwd

import pytest

from classads.ad import ClassAd
from classads.errors import InputError
from tests.daemon.running import shell_job, until

ME = pwd.getpwuid(os.getuid()).pw_name
NO_SLOTS = "START = false"


def test_with_no_configuration_a_job_runs_at_once_and_reaches_the_history(start_daemon):
    daemon = start_daemon(None)
    until(lambda: daemon.client.info()["cycles"])
    [job] = daemon.submit(shell_job("echo hello; exit 3", 'Out = "out"'))

    done = daemon.wait_for(job, "JobStatus == 4")
    assert (job, done["ExitCode"], done["ExitBySignal"], done["NumJobStarts"]) == ("1.0", 3, False, 1)
    assert done["JobStartDate"] - done["QDate"] < 50  # it did not wait for the next regular cycle
    assert done["LastRemoteHost"].startswith("slot1_1@")
    assert (daemon.directory / "out").read_text() == "hello\n"
    assert daemon.client.jobs() == []
    [match] = daemon.client.matches()
    assert match["slot"].startswith("slot1@") and match["submitter"] == done["User"]


def test_a_user_cannot_say_whose_a_job_is_or_how_it_stands(start_daemon):
    daemon = start_daemon(NO_SLOTS)
    claims = (
        'Owner = "x"; User = "x@y"; OwnerUid = 77; QDate = 5; JobStatus = 2; remotehost = "h"; ProcId = 9'
    )
    [name] = daemon.submit(shell_job("true", f"{claims}; SubmitterUserPrio = 0.1; Color = 3"))

    job = daemon.job(name)
    assert (job["Owner"], job["User"], job["OwnerUid"]) == (ME, f"{ME}@example.org", os.getuid())
    assert (job["ProcId"], job["JobStatus"], job["Color"], job["RequestCpus"]) == (0, 1, 3, 1)
    assert job["GlobalJobId"].endswith(f"#1.0#{job['QDate']}") and job["QDate"] > 5
    assert "RemoteHost" not in job and "SubmitterUserPrio" not in job


def test_a_submit_is_whole_or_nothing_and_a_reserved_id_serves_once(start_daemon):
    daemon = start_daemon(NO_SLOTS)
    bad_gang = ClassAd('[ MyType = "Gang"; Name = "g"; Roles = { [ Name = "a"; MinAvailable = 5 ] } ]')
    for bad in (bad_gang, ClassAd('[ GangName = "g" ]'), ClassAd('[ MyType = "Machine" ]')):
        with pytest.raises(InputError):
            daemon.submit(shell_job("true"), bad)
    assert daemon.client.jobs() == []

    cluster = daemon.client.new_cluster()
    assert daemon.submit(shell_job("true")) == ["2.0"]
    assert daemon.client.submit([shell_job("true")] * 2, cluster=cluster) == ["1.0", "1.1"]
    with pytest.raises(InputError, match="not reserved"):
        daemon.client.submit([shell_job("true")], cluster=cluster)
    assert [job["ClusterId"] for job in daemon.client.jobs()] == [1, 1, 2]


def test_a_gang_starts_whole_or_not_at_all(start_daemon):
    daemon = start_daemon()
    gang = 'MyType = "Gang"; Name = "{}"; Roles = {{ [ Name = "worker"; Replicas = {}; Owner = "x" ] }}'
    assert daemon.submit(shell_job("true", gang.format("big", 3))) == ["1.0", "1.1", "1.2"]
    members = daemon.submit(shell_job("true", gang.format("small", 2)))

    assert [daemon.wait_for(job, "JobStatus == 4")["Owner"] for job in members] == [ME, ME]
    assert [(row["gang"], row["role"]) for row in daemon.client.matches()] == [("small", "worker")] * 2
    assert [job["NumJobStarts"] for job in daemon.client.jobs("1")] == [0, 0, 0]


def test_hold_release_and_remove_stop_and_restart_a_running_job(start_daemon):
    daemon = start_daemon()
    client = daemon.client
    [job] = daemon.submit(shell_job("sleep 600"))
    daemon.wait_for(job, "JobStatus == 2")

    assert client.hold(job, reason="tea") == {"changed": [job], "refused": {}}
    assert daemon.job(job)["HoldReason"] == f"tea (by user {ME})"
    assert client.hold("1", "9.9")["refused"] == {
        "1": "it is already held",
        "9.9": "no such job is in the queue",
    }
    client.release(ME)
    assert daemon.wait_for(job, "NumJobStarts == 2")["LastHoldReasonCode"] == 1
    client.set_job_priority(job, priority=5)
    client.set_job_priority(constraint="JobPrio == 5", priority=-2, relative=True)
    client.remove(job)

    [gone] = until(lambda: client.history(job))
    assert (gone["JobStatus"], gone["JobPrio"]) == (3, 3)
    assert [slot["Cpus"] for slot in client.slots()] == [2]
    assert client.evictions() == []


def test_jobs_follow_their_own_rules(start_daemon):
    daemon = start_daemon("NUM_CPUS = 8")
    retried, failed, overlong, bored, patient, missing = daemon.submit(
        shell_job("exit 1", "OnExitRemove = NumJobCompletions >= 3"),
        shell_job(
            "kill -9 $$", 'OnExitHold = ExitBySignal; OnExitHoldReason = strcat("signal ", ExitSignal)'
        ),
        shell_job("sleep 600", "AllowedExecuteDuration = 1"),
        shell_job("true", "Requirements = false; PeriodicRemove = time() > QDate"),
        shell_job("true", "JobStatus = 5; PeriodicRelease = true"),
        ClassAd({"Cmd": "/no/such/program"}),
    )
    assert daemon.wait_for(retried, "JobStatus == 4")["NumJobStarts"] == 3
    assert daemon.wait_for(failed, "JobStatus == 5")["HoldReason"] == "signal 9"
    assert daemon.wait_for(overlong, "JobStatus == 5 && RemoteHost is undefined")["HoldReasonCode"] == 47
    assert "PeriodicRemove" in daemon.wait_for(bored, "JobStatus == 3")["RemoveReason"]
    assert daemon.wait_for(patient, "JobStatus == 4")["LastHoldReasonCode"] == 15
    assert "/no/such/program" in daemon.wait_for(missing, "JobStatus == 5")["HoldReason"]


def test_queries_are_evaluated_in_the_daemon_and_say_why_a_job_waits(start_daemon):
    daemon = start_daemon()
    client = daemon.client
    daemon.submit(*(shell_job("true", f"RequestCpus = {cpus}") for cpus in (10, 20, 30)))
    assert daemon.wait_for("1.2", "IdleReason isnt undefined")["IdleReasonDetail"]

    found = client.jobs(
        constraint="RequestCpus > 15", attributes=["ProcId"], values={"x": "RequestCpus * 2"}, limit=1
    )
    assert found == [ClassAd({"ProcId": 1, "x": 40})]
    assert [(ad["Name"], ad["IdleJobs"]) for ad in client.submitters()] == [(f"{ME}@example.org", 3)]
    assert f'negotiator_idle_jobs{{reason="{daemon.job("1.0")["IdleReason"]}"}} 3.0' in client.metrics()
    with pytest.raises(InputError, match="in the constraint"):
        client.jobs(constraint="RequestCpus >")
