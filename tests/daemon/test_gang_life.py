"""Gangs on a real daemon. The rules themselves are tested in tests/pools/life."""

import signal
from collections import Counter

import pytest

from classads.ad import ClassAd
from negotiator.api.errors import DaemonError
from tests.daemon.running import shell_job, until

ANY_SIZE = "NEGOTIATOR_ADMISSION = off\n"


def gang(attributes, script="exec sleep 600"):
    return shell_job(
        script, f'MyType = "Gang"; Name = "g"; RequestCpus = 0.25; RequestDisk = 1; {attributes}'
    )


def nodes(*names, rack="r1"):
    size = "Cpus = 1; Memory = 1024; Disk = 10000000; Requirements = true"
    return [ClassAd(f'[ Name = "slot1@{name}"; Rack = "{rack}"; Remote = true; {size} ]') for name in names]


def standing(daemon, *fields):
    return [tuple(row[field] for field in fields) for row in daemon.client.gangs()]


def assigned(daemon):
    return {job["ProcId"]: (job["RemoteHost"], job["Assignment"]) for job in daemon.client.assignments()}


def test_a_broken_gang_is_released_and_waits_again_and_one_that_never_started_is_left_alone(start_daemon):
    daemon = start_daemon(ANY_SIZE)
    daemon.client.advertise(nodes(*"abcd"))
    wants = "Requirements = TARGET.Remote; TerminationDelay = 1; "
    daemon.submit(gang(wants + "Replicas = 4"), gang(wants + "Replicas = 9"))
    until(lambda: len(assigned(daemon)) == 4)

    daemon.client.withdraw("slot1@d")
    until(lambda: [order for _, order in assigned(daemon).values()] == ["terminate"] * 3)
    for proc in assigned(daemon):
        daemon.client.report_end(f"1.{proc}", signal=15)
        daemon.wait_for_cycle()

    assert standing(daemon, "phase", "scheduled_replicas", "requeues") == [
        ("Scheduling", 0, 1),
        ("Scheduling", 0, 0),
    ]
    assert {slot["State"] for slot in daemon.client.slots()} == {"Unclaimed"}
    daemon.client.advertise(nodes("e"))
    until(lambda: standing(daemon, "phase", "ready_replicas")[0] == ("Ready", 4))


def test_a_lost_member_is_replaced_in_its_domain_also_by_a_daemon_that_was_killed_meanwhile(start_daemon):
    daemon = start_daemon(ANY_SIZE)
    daemon.client.advertise(nodes("a", "b"))
    daemon.submit(gang("Requirements = TARGET.Remote; Replicas = 2; Pack = { [ By = TARGET.Rack ] }"))
    until(lambda: len(assigned(daemon)) == 2)
    daemon.client.advertise(nodes("x", "y", rack="r2"))
    daemon.client.withdraw("slot1@b")
    until(lambda: standing(daemon, "phase") == [("Failed",)])
    before = standing(daemon, "phase", "requeue_at", "conditions")

    daemon.stop(signal.SIGKILL)
    daemon.start().wait_for_cycle()
    assert standing(daemon, "phase", "requeue_at", "conditions") == before

    daemon.client.advertise(nodes("c"))
    until(lambda: standing(daemon, "phase", "requeue_at") == [("Ready", None)])
    assert sorted(slot for slot, _ in assigned(daemon).values()) == ["slot1@a", "slot1@c"]


def test_a_restart_keeps_the_scale_and_the_order_and_runs_no_finished_member_again(cli, start_daemon):
    daemon = cli.use(start_daemon())
    roles = """{ [ Name = "init"; Arguments = "-c true"; Ready = false ],
                 [ Name = "ps"; StartsAfter = { "init" }; Ready = false ],
                 [ Name = "worker"; StartsAfter = { "ps" } ] }"""
    daemon.submit(gang(f"Roles = {roles}"))
    daemon.wait_for("1.1", "NumJobStarts == 1")
    assert cli("scale g worker 2").status == 0
    assert cli("report --job 1.1 Ready=true").status == 0
    until(lambda: standing(daemon, "phase", "ready_replicas") == [("Ready", 3)])

    daemon.stop(signal.SIGKILL)
    daemon.start().wait_for("1.1", "NumJobStarts == 2")
    until(lambda: standing(daemon, "phase", "initializing_replicas") == [("Starting", 2)])
    assert "Role worker waits for ps." in cli("gangs").out
    metrics = daemon.client.metrics()
    assert 'negotiator_gangs{phase="Starting"} 1.0' in metrics
    assert 'negotiator_gang_conditions{condition="Available"} 0.0' in metrics
    assert 'negotiator_gang_scheduled_replicas{gang="g#1"} 3.0' in metrics
    with pytest.raises(DaemonError, match="not running"):
        daemon.client.report("1.2", {"Loss": 1})

    assert cli("hold g").status == 0
    until(lambda: len(daemon.client.slots()) == 1)
    assert cli("release g").status == 0
    daemon.wait_for("1.1", "NumJobStarts == 3")
    assert cli("rm g").status == 0
    until(lambda: not daemon.client.gangs())
    assert sorted(cli("history -af ProcId NumJobStarts Outcome").rows) == [
        ["0", "1", "completed"],
        ["1", "3", "removed"],
        ["2", "1", "removed"],
        ["3", "1", "removed"],
    ]


def test_reports_scale_a_role_and_an_update_replaces_its_members(cli, start_daemon, tmp_path):
    daemon = cli.use(start_daemon("MAX_JOBS_SUBMITTED = 3"))
    elastic = "Replicas = 1; MaxReplicas = 9; DesiredReplicas = sum(Reports.Backlog) / 10; ScaleWindow = 1"
    script = "echo $GANG_INDEX >> {}; exec sleep 600"
    (tmp_path / "g.ad").write_text(str(gang(elastic, script.format("old"))))
    assert cli("submit g.ad").status == 0
    daemon.wait_for("1.0", "NumJobStarts == 1")

    daemon.client.report("1.0", {"Backlog": 500})
    until(lambda: standing(daemon, "replicas", "ready_replicas") == [(3, 3)])
    assert "MAX_JOBS_SUBMITTED leaves room for 0 more" in cli("scale g 4").err
    daemon.client.report("1.0", {"Backlog": 11})
    until(lambda: standing(daemon, "ready_replicas") == [(2,)])

    new = tmp_path / "new"
    new.touch()
    (tmp_path / "g.ad").write_text(str(gang("Replicas = 2", script.format(new))))
    assert cli("update g.ad").status == 0
    until(lambda: sorted(new.read_text().split()) == ["0", "1"])
    until(lambda: standing(daemon, "phase", "replicas", "updated_replicas") == [("Ready", 2, 2)])


def test_each_member_is_told_its_numa_node_and_gpus_of_that_node(start_daemon):
    policy = "MACHINE_RESOURCE_GPUs = 4\nNumaNodes = { [ Gpus = 1 ], [ Gpus = 3 ] }\nSTARTD_ATTRS = NumaNodes"
    daemon = start_daemon(policy)
    roles = '{ [ Name = "wide"; RequestGpus = 3 ], [ Name = "narrow"; RequestGpus = 1 ] }'
    script = "echo $GANG_RANK $_CONDOR_AssignedNumaNode $CUDA_VISIBLE_DEVICES > $GANG_ROLE"
    daemon.submit(gang(f'NumaPolicy = "single-numa"; Roles = {roles}', script))
    until(lambda: len(daemon.client.history()) == 2)

    assert (daemon.directory / "wide").read_text() == "0 1 1,2,3\n"
    assert (daemon.directory / "narrow").read_text() == "1 0 0\n"


def test_unavailable_evicted_and_failed_differ_in_exit_status_history_and_metrics(
    cli, start_daemon, tmp_path
):
    once_only = "START = TARGET.NumJobStarts == 0\nPREEMPT = TARGET.Unwelcome =?= true\n"
    daemon = cli.use(start_daemon(ANY_SIZE + once_only))

    def wait(ad, options=""):
        (tmp_path / "job.ad").write_text(str(ad))
        status = cli(f"submit job.ad --wait {options}").status
        until(lambda: not daemon.client.jobs())
        return status, daemon.client.history(limit=1)[0]["Outcome"]

    assert wait(gang("Replicas = 20; ScheduleTimeout = 1")) == (3, "unavailable")
    assert wait(shell_job("true", "RequestCpus = 9"), "--timeout 0.2") == (3, "unavailable")
    unwelcome = shell_job("sleep 600", "Unwelcome = true")  # on a slow machine it may not start in time
    until(lambda: wait(unwelcome, "--timeout 2") == (4, "evicted"))
    roles = '{ [ Name = "a"; Ready = false ], [ Name = "b"; StartsAfter = { "a" } ] }'
    assert wait(gang(f"Roles = {roles}", "exit 7")) == (1, "failed")
    assert wait(gang("Replicas = 2", "true")) == (0, "completed")

    for outcome, count in Counter(job["Outcome"] for job in daemon.client.history()).items():
        assert f'negotiator_ended_jobs_total{{outcome="{outcome}"}} {count}.0' in daemon.client.metrics()
