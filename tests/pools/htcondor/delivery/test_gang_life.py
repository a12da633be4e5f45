"""The gang controller, and `submit --pool`, in a real pool."""

import json
import os
import signal

import pytest
import yaml

from tests.daemon.running import shell_job
from tests.examples.all_reduce import PATH, walk_through
from tests.pools.htcondor.delivery.test_gangs import one_machine
from tests.pools.htcondor.private_pool import until
from tests.workloads.manifests.test_operators import training

pytestmark = pytest.mark.htcondor

PARTITIONABLE = 'NEGOTIATOR_SLOT_CONSTRAINT = SlotType != "Static"\n'
TWO_ON_EACH = 'NEGOTIATOR_SLOT_CONSTRAINT = SlotType == "Static" && SlotID <= 2\n'
SMALL = "RequestMemory = 128; RequestDisk = 1024"


@pytest.fixture
def home(pool, request):
    """A folder that both the pool's users and the test can use."""
    folder = pool.home / request.node.originalname[:40]
    folder.mkdir()
    folder.chmod(0o777)
    return folder


def submit(pool, home, name, text, *options):
    (home / name).write_text(text)
    done = pool.submit_with_negotiator("alice", home, name, "--terse", *options)
    assert done.returncode == 0, done.stderr
    return int(done.stdout.partition(".")[0])


def gang_ad(name, script, attributes):
    return str(shell_job(script, f'MyType = "Gang"; Name = "{name}"; {SMALL}; {attributes}'))


def ended(pool, cluster, count, attributes="ProcId,JobStatus,RemoveReason,NumJobStarts"):
    def history():
        jobs = pool.ads("condor_history", cluster, attributes=attributes)
        return sorted(jobs, key=lambda job: job["ProcId"]) if len(jobs) == count else None

    return until(history)


def test_the_all_reduce_example_on_two_execution_points(pool, negotiate, home):
    daemon = negotiate(TWO_ON_EACH)

    def submit_file(*words):
        done = pool.submit_with_negotiator(
            "bob" if "sponsor.sub" in words else "alice", home, *words, path=PATH
        )
        assert (done.returncode, done.stderr) == (0, "")

    walk_through(home, submit_file, lambda: pool.processes("python3 all_reduce.py"))

    assert {row["slot"].split("@")[1] for row in daemon.client.matches() if row["gang"]} == {"east", "west"}
    assert "rank" in {row["reason"] for row in daemon.client.evictions()}


def test_members_start_in_order_with_their_text_and_variables_intact(pool, negotiate, home):
    older = pool.submit("alice")  # the schedd keeps its claim, and must start no member on it
    negotiate(PARTITIONABLE)
    pool.running(older, 1)
    roles = (
        '{ [ Name = "first"; Ready = false ], [ Name = "then"; Replicas = 2; StartsAfter = { "first" } ] }'
    )
    script = "[ $GANG_RANK = 0 ] && sleep 2; echo $GANG_ROLE >> order; echo $GANG_RANK $GANG_SIZE"
    ordered = submit(pool, home, "g.ad", gang_ad("g", script, f'Roles = {roles}; Out = "out.$(Process)"'))
    words = ['a "b" \'c\'\n\\\n\\"$HOME $ENV(HOME) $(x) $$$(y) \\', "", "#, )"]
    program = "import json, os, sys\nprint(json.dumps([sys.argv[1:], json.loads(os.environ['TF_CONFIG'])]))"
    manifest = training("TFJob", {"Worker": 2}, ["/usr/bin/python3", "-c", program, *words])
    tensorflow = submit(pool, home, "tf.yaml", yaml.safe_dump(manifest), "--run-on-host")
    lines = "executable = /usr/bin/env\nenvironment = A=x y;B=$(Process)\noutput = env.$(Process)\n"
    lines += 'requirements = TARGET.Room == "cellar"\n'
    plain = submit(pool, home, "p.sub", f'{lines}+GangName = "p"\n+GangSize = 2\nqueue 2\n# the end\n')
    pool.run("condor_rm", older)

    for cluster, count in ((ordered, 3), (tensorflow, 2), (plain, 2)):
        assert {job["JobStatus"] for job in ended(pool, cluster, count)} == {4}
    assert (home / "order").read_text().split() == ["first", "then", "then"]
    assert [(home / f"out.{proc}").read_text() for proc in range(3)] == ["0 3\n", "1 3\n", "2 3\n"]
    arguments, config = json.loads((home / f"j.{tensorflow}.1.out").read_text())
    assert arguments == [words[0].replace("$$$(", "$$("), *words[1:]]
    assert (config["task"], len(set(config["cluster"]["worker"]))) == ({"type": "worker", "index": 1}, 2)
    wanted = {"A=x y", "B=1", "GANG_RANK=1", "GANG_MASTER_ADDR=127.0.0.1", "_CONDOR_NPROCS=2"}
    assert wanted <= set((home / "env.1").read_text().splitlines())


def test_a_gang_restarts_in_its_own_room_and_is_removed_when_it_fails_or_times_out(pool, negotiate, home):
    daemon = negotiate(PARTITIONABLE)
    rule = 'Replicas = 4; RequestCpus = 2; OnMemberFailure = "restart"; MaxRestarts = 1'
    cluster = submit(pool, home, "g.ad", gang_ad("g", "echo >> starts; exec sleep 60$GANG_RANK", rule))
    pool.running(cluster, 4)
    rival = pool.submit("bob")
    hasty = submit(pool, home, "h.ad", gang_ad("h", "true", "Replicas = 99; ScheduleTimeout = 2"))
    assert "ScheduleTimeout of 2 s" in ended(pool, hasty, 99)[0]["RemoveReason"]

    os.kill(*until(lambda: pool.processes("sleep 601 ")), signal.SIGKILL)
    until(lambda: (home / "starts").stat().st_size == 8)
    until(lambda: [(row["phase"], row["restarts"]) for row in daemon.client.gangs()] == [("Ready", 1)])
    assert not pool.jobs(f"ClusterId == {rival} && JobCurrentStartDate =!= undefined")

    os.kill(*until(lambda: pool.processes("sleep 601 ")), signal.SIGKILL)
    jobs = ended(pool, cluster, 4)
    assert [job["NumJobStarts"] for job in jobs] == [2] * 4
    assert f"as job {cluster}.1 failed" in jobs[0]["RemoveReason"]
    pool.running(rival, 1)


def test_where_we_may_not_remove_jobs_the_members_of_a_failed_gang_remove_themselves(tmp_path):
    config = "SCHEDD.DENY_WRITE = condor@example.org\nPERIODIC_EXPR_INTERVAL = 1"
    with one_machine("sid", config, tmp_path) as (pool, daemon):
        rule = 'Replicas = 3; OnMemberFailure = "fail"'
        cluster = submit(pool, pool.home, "g.ad", gang_ad("g", "[ $GANG_RANK != 0 ] && exec sleep 600", rule))

        jobs = ended(pool, cluster, 3, "ProcId,JobStatus,LastRejMatchReason")

        assert [job["JobStatus"] for job in jobs] == [4, 3, 3]
        assert f"as job {cluster}.0 failed" in jobs[2]["LastRejMatchReason"]
        assert "Could not remove a gang's jobs" in daemon.log
