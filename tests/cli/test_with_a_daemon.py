"""The commands as users run them, against a real daemon."""

import subprocess
import sys
from pathlib import Path

import pytest

from negotiator.api.client import Client
from negotiator.cli.waiting import wait_for
from tests.daemon.running import until

QUICK = "NEGOTIATOR_CYCLE_DELAY = 0\nNEGOTIATOR_MIN_INTERVAL = 0\n"
ONE_SPONSORED_SLOT = (
    QUICK + 'NUM_CPUS = 1\nNUM_SLOTS = 1\nRANK = TARGET.VO =?= "cms"\nMachineMaxVacateTime = 1\n'
)


@pytest.fixture(autouse=True)
def submit_files(cli):
    Path("sleep.sub").write_text("executable = /bin/sleep\narguments = 600\nqueue\n")
    Path("stuck.sub").write_text("executable = /bin/sleep\nrequirements = false\nqueue 3\n")


@pytest.fixture
def daemon(cli, start_daemon):
    return cli.use(start_daemon(QUICK))


def test_an_empty_daemon_answers_every_query_with_an_empty_array(cli, daemon):
    for query in ("q", "history", "matches", "evictions", "evictions -summary", "status -submitters"):
        assert cli(f"{query} --json").json == []
        assert cli(query).status == 0
    assert cli("status -constraint false -json").json == []
    assert "Number of users: 0" in cli("userprio").out


def test_jobs_are_submitted_changed_and_removed(cli, daemon):
    assert cli("submit stuck.sub").out.endswith("3 job(s) submitted to cluster 1.\n")
    assert cli("submit -terse stuck.sub '+Tag=\"c$(Cluster)\"' -batch-name second").out == "2.0 - 2.2\n"
    assert cli("q 2.1 -af Tag JobBatchName").out == "c2 second\n"

    assert cli("hold 1.1 -reason 'no input'") == (0, "Job 1.1 held\n", "")
    assert "no input" in cli("q -hold").out
    assert cli("hold 1.1").status == cli("release 1.0").status == cli("rm 9").status == 1
    assert "6 jobs; 0 completed, 0 removed, 5 idle, 0 running, 1 held" in cli("q").out.splitlines()[-2]
    assert cli("release 1").out == "Job 1.1 released\n"

    assert cli("prio -p 10 1").status == cli("prio -3 1.0").status == 0
    assert cli("q 1 -af JobPrio").out.split() == ["7", "10", "10"]

    assert (
        cli("rm -constraint 'ProcId == 2'").out == "Job 1.2 marked for removal\nJob 2.2 marked for removal\n"
    )
    assert cli("rm -constraint false") == (1, "", "error: no job matches\n")
    assert cli("q -format '%d.' ClusterId -af ProcId -limit 3").out == "1.0\n1.1\n2.0\n"
    assert cli("rm -all").status == 0
    assert cli("q -json").json == []
    assert len(cli("history -since 1h").rows) == 1 + 6
    assert cli("history 2.0 -l -attributes JobStatus").out == "JobStatus = 3\n\n"


def test_a_bad_constraint_is_bad_input(cli, daemon):
    status, _, err = cli("q -constraint 'Owner =='")
    assert status == 2
    assert "in the constraint" in err


def test_a_user_sees_their_own_jobs_unless_they_ask_for_all(cli, daemon, monkeypatch):
    cli("submit stuck.sub")
    as_seen_by_another = {**daemon.client.info(), "caller": "carol", "administrator": False}
    monkeypatch.setattr(Client, "info", lambda client: as_seen_by_another)
    assert "Total for carol@example.org: 0 jobs" in cli("q").out
    assert [len(cli(f"q {words} -json").json) for words in ("", "-allusers", "1")] == [0, 3, 3]


def test_a_running_job_shows_in_every_table(cli, daemon):
    cli("submit sleep.sub 'batch_name=\x1b[2Jwiped'")
    slot = daemon.wait_for("1.0", "JobStatus == 2")["RemoteHost"]
    assert r"\x1b[2Jwiped" in cli("q").out
    assert cli("q -run").rows[-1][-1] == slot
    assert cli("q -nobatch").rows[2][-2:] == ["sleep", "600"]
    assert cli("status -claimed").rows[1][0] == slot
    assert cli("status -compact").rows[1][2:4] == ["1", "2"]
    assert cli("status -submitters").rows[-1] == ["Total", "1", "0", "0"]
    assert [row["job"] for row in cli("matches -by 1 -json").json] == ["1.0"]
    assert cli("matches").rows[1][2] == "1.0"
    until(lambda: "Number of users: 1" in cli("userprio").out)


def test_priorities_are_set_and_shown(cli, daemon):
    assert (
        cli("userprio -setfactor alice 10").out == "The priority factor of alice@example.org was set to 10\n"
    )
    assert cli("userprio -setprio alice 3 -setceil alice 8 -setfloor alice 2").status == 0
    assert cli("userprio alice -af 'round(Priority)' Ceiling Floor").out == "30 8 2\n"
    assert "alice" not in cli("userprio").out
    assert "alice" in cli("userprio -allusers").out
    assert cli("userprio -setfactor alice 0").status == 2
    cli("userprio -delete alice")
    assert cli("userprio alice -json").json == []


def test_reconfig_refuses_a_bad_policy(cli, daemon):
    daemon.write_policy("PREEMPTION_REQUIREMENTS = 1 +")
    status, _, err = cli("reconfig")
    assert status == 2
    assert "policy.conf" in err
    daemon.write_policy(QUICK + "GROUP_NAMES = physics\nGROUP_QUOTA_physics = 1")
    assert cli("reconfig").status == cli("reschedule").status == 0
    until(lambda: ["physics", "1.00", "1.00"] in [row[:3] for row in cli("userprio -quotas").rows])


def test_advertised_slots_join_the_pool(cli, daemon):
    Path("slots").write_text(
        '[Name = "slot1@far"; Machine = "far"; Cpus = 4; Memory = 9; State = "Unclaimed"]'
    )
    assert cli("advertise slots").out == "1 slot(s) advertised.\n"
    assert cli("status far -af:h Name Cpus").rows == [["Name", "Cpus"], ["slot1@far", "4"]]


def test_wait_tells_success_from_failure_and_from_no_room(cli, daemon):
    Path("job.ad").write_text('Cmd = "/bin/true"\n')
    assert cli("submit job.ad --wait").status == 0
    assert cli("submit sleep.sub -a executable=/bin/false --wait")[::2] == (
        1,
        "Job 2.0 exited with status 1\n",
    )
    status, _, err = cli("submit stuck.sub --wait --timeout 0.2")
    assert status == 3
    assert "Job 3.0 did not start in time" in err
    assert cli("q -json").json == []
    assert cli("submit stuck.sub --timeout 0 --keep").status == 3
    assert len(cli("q -json").json) == 3


def test_an_evicted_guest_is_reported(cli, start_daemon):
    daemon = cli.use(start_daemon(ONE_SPONSORED_SLOT))
    cli("submit sleep.sub accounting_group_user=guest")
    daemon.wait_for("1.0", "JobStatus == 2")
    cli("submit sleep.sub accounting_group_user=sponsor '+VO=\"cms\"'")
    daemon.wait_for("2.0", "JobStatus == 2")

    (row,) = cli("evictions -since 1h -by 2 -json").json
    assert (row["job"], row["by"], row["reason"]) == ("1.0", "2.0", "rank")
    assert {"1.0", "guest@example.org", "2.0", "sponsor@example.org", "rank:"} <= set(
        cli("evictions").rows[1]
    )
    assert cli("evictions -summary").rows[1][:4] == ["guest@example.org", "sponsor@example.org", "rank", "1"]
    assert cli("evictions -by nobody -json").json == cli("evictions -since 2999-01-01 -json").json == []
    assert wait_for(daemon.client, ["1.0"], timeout=0, keep=True) == 4


def test_q_loads_neither_numpy_nor_lark(cli, daemon):
    cli("submit stuck.sub")
    script = """if True:
        import sys
        from negotiator.cli.main import run
        for line in ("q", "q -nobatch", "q -idle", "q -af RequestMemory", "q -long"):
            assert run(line.split()) == 0
        print(*sys.modules)
    """
    modules = subprocess.check_output(
        [sys.executable, "-c", script], env=daemon.environment, text=True
    ).split()
    assert "negotiator.cli.commands.q" in modules
    assert not {"numpy", "lark"} & set(modules)
