"""Real members that die, restart and are probed, on a real daemon."""

import os
import signal
import socket
import sys

import yaml

from tests.daemon.running import shell_job, until
from tests.daemon.test_gang_life import gang, standing

NOTE_PID = "echo $$ >> pids.$GANG_INDEX; exec sleep 600"


def pids(daemon, index):
    path = daemon.directory / f"pids.{index}"
    return list(map(int, path.read_text().split())) if path.exists() else []


def starts(daemon, count):
    return [len(pids(daemon, index)) for index in range(count)]


def fill_the_pool_with_a_rival_waiting(daemon, attributes=""):
    members = shell_job(NOTE_PID, f'MyType = "Gang"; Replicas = 2; AccountingGroup = "a.ann"; {attributes}')
    daemon.submit(members)
    until(lambda: starts(daemon, 2) == [1, 1])
    daemon.submit(shell_job("sleep 600", 'AccountingGroup = "b.bob"'))
    daemon.wait_for_cycle()


def test_a_member_that_is_replaced_keeps_its_slot_and_one_that_has_failed_frees_them_all(start_daemon):
    daemon = start_daemon()
    fill_the_pool_with_a_rival_waiting(daemon, "MaxRestarts = 1")

    os.kill(pids(daemon, 1)[0], signal.SIGKILL)
    until(lambda: starts(daemon, 2) == [1, 2])
    daemon.wait_for_cycle()
    assert daemon.job("2.0")["NumJobStarts"] == 0

    os.kill(pids(daemon, 1)[1], signal.SIGKILL)
    assert "cannot have its minimum" in daemon.wait_for("1.0", 'Outcome == "failed"')["RemoveReason"]
    daemon.wait_for("2.0", "NumJobStarts == 1")


def test_a_gang_restarts_whole_on_its_own_slots(start_daemon):
    daemon = start_daemon()
    fill_the_pool_with_a_rival_waiting(daemon, 'OnMemberFailure = "restart"')

    os.kill(pids(daemon, 1)[0], signal.SIGKILL)

    until(lambda: starts(daemon, 2) == [2, 2] and standing(daemon, "phase", "restarts") == [("Ready", 1)])
    assert not os.path.exists(f"/proc/{pids(daemon, 0)[0]}")
    assert [daemon.job(job)["NumJobCompletions"] for job in ("1.0", "1.1")] == [0, 1]
    assert daemon.job("2.0")["NumJobStarts"] == 0


def test_a_killed_node_of_a_parallel_job_does_not_run_again_alone(cli, start_daemon, tmp_path):
    cli.use(start_daemon("NUM_CPUS = 3"))
    script = "case $GANG_RANK in 1) touch died; kill -9 $$;; 2) exec sleep 600;; esac\n"
    (tmp_path / "node.sh").write_text(f"#!/bin/sh\n{script}until [ -e died ]; do sleep 0.1; done; exit 1\n")
    (tmp_path / "node.sh").chmod(0o755)
    (tmp_path / "p.sub").write_text("universe = parallel\nexecutable = node.sh\nmachine_count = 3\nqueue\n")

    assert cli("submit p.sub --wait --timeout 60").status == 1

    assert cli("history -af NumJobStarts Outcome").rows == [["1", "failed"]] * 3


def test_a_role_waits_for_the_readiness_probe_of_the_one_before(cli, start_daemon, tmp_path):
    daemon = cli.use(start_daemon())

    def clique(name, script, container, **spec):
        pod = {"containers": [{"name": "c", "image": "x", "command": ["/bin/sh", "-c", script], **container}]}
        spec = {"roleName": name, "podSpec": pod, **spec}
        return {
            "apiVersion": "grove.io/v1alpha1",
            "kind": "PodClique",
            "metadata": {"name": name},
            "spec": spec,
        }

    command = ["sh", "-c", "echo >> probed; test -e up"]
    probe = {"readinessProbe": {"exec": {"command": command}, "periodSeconds": 1, "failureThreshold": 1}}
    cliques = [clique("ps", "sleep 600", probe), clique("w", "sleep 600", {}, startsAfter=["ps"])]
    (tmp_path / "g.yaml").write_text(yaml.safe_dump_all(cliques))
    assert cli("submit g.yaml --run-on-host").status == 0

    until(lambda: (tmp_path / "probed").exists() and (tmp_path / "probed").stat().st_size >= 2)
    assert standing(daemon, "phase", "initializing_replicas") == [("Starting", 1)]
    (tmp_path / "up").touch()
    until(lambda: standing(daemon, "phase", "ready_replicas") == [("Ready", 2)])
    (tmp_path / "up").unlink()
    until(lambda: standing(daemon, "phase", "ready_replicas") == [("Failed", 1)])


def test_a_probe_may_ask_a_web_server(start_daemon):
    with socket.create_server(("127.0.0.1", 0)) as server:
        unused_port = server.getsockname()[1]
    daemon = start_daemon()
    probe = f'ReadinessProbe = [ Port = {unused_port}; Path = "/up"; Period = 1 ]; Err = "requests"'
    daemon.submit(gang(probe, f"exec {sys.executable} -m http.server --bind 127.0.0.1 {unused_port}"))

    until(lambda: (log := daemon.directory / "requests").exists() and " 404 " in log.read_text())
    assert standing(daemon, "phase") == [("Starting",)]
    (daemon.directory / "up").touch()
    until(lambda: standing(daemon, "phase") == [("Ready",)])


def test_what_members_really_use_scales_their_role(start_daemon):
    daemon = start_daemon()
    desired = "MaxReplicas = 2; ScaleWindow = 1; DesiredReplicas = sum(Reports.MemoryUtilization) / 50"
    hog = "import os, time; held = b'x' * 2**26 * (os.environ['GANG_INDEX'] == '0')\n"
    hog += "while not os.path.exists('enough'): time.sleep(0.1)\ndel held; time.sleep(600)"
    daemon.submit(gang(f"RequestMemory = 128; {desired}", f'exec {sys.executable} -S -c "{hog}"'))

    until(lambda: standing(daemon, "ready_replicas") == [(2,)])
    (daemon.directory / "enough").touch()
    until(lambda: standing(daemon, "replicas") == [(1,)])
