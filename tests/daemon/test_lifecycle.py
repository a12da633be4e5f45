"""Starting, stopping, dying and reloading."""

import signal
import socket

import pytest

from classads.errors import InputError
from negotiator.api.errors import NotRunning
from tests.daemon.running import shell_job, until

# Takes a lock, and leaves a mark if an earlier run of the job still has it.
EXCLUSIVE = "exec 9> lock; flock -n 9 || touch overlapped; echo run >> runs; exec sleep 600"


@pytest.mark.parametrize(
    ("how", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)], ids=["stop", "crash"]
)
def test_a_restart_loses_nothing_and_runs_no_job_twice_at_once(start_daemon, tmp_path, how, status):
    daemon = start_daemon(state=tmp_path / ("deep" * 40) / "state")
    client, runs = daemon.client, daemon.directory / "runs"
    done, running, held = daemon.submit(
        shell_job("true"), shell_job(EXCLUSIVE), shell_job("true", "JobStatus = 5")
    )
    daemon.wait_for(done, "JobStatus == 4")
    until(lambda: runs.exists() and runs.read_text())
    client.set_user_priority("ann", factor=7, ceiling=3)
    reserved, held_ad, matches = client.new_cluster(), daemon.job(held), client.matches()

    assert daemon.stop(how) == status
    with pytest.raises(NotRunning):
        client.info()
    daemon.start()

    until(lambda: runs.read_text() == "run\nrun\n")
    assert not (daemon.directory / "overlapped").exists()
    assert daemon.job(running)["NumJobStarts"] == 2
    assert daemon.job(held) == held_ad and daemon.job(done)["ExitCode"] == 0
    assert client.matches()[:2] == matches
    [ann] = client.user_priorities(constraint='Name == "ann@example.org"')
    assert (ann["PriorityFactor"], ann["Ceiling"]) == (7, 3)
    assert daemon.submit(shell_job("true")) == [f"{reserved + 1}.0"]


def test_a_second_daemon_on_the_same_state_is_refused(start_daemon):
    daemon = start_daemon()
    second = daemon.run("daemon")
    assert second.returncode == 1 and f"another daemon (pid {daemon.process.pid})" in second.stderr
    assert daemon.client.info()["pid"] == daemon.process.pid


def test_a_bad_policy_is_refused_with_its_place_and_the_last_good_one_stays(start_daemon):
    daemon = start_daemon("NUM_CPUS = 3")
    for knob in ("PREEMPTION_REQUIREMENTS", "START"):
        daemon.write_policy(f"NUM_CPUS = 5\n{knob} = (1 > ")
        with pytest.raises(InputError) as refusal:
            daemon.client.reconfig()
        last_line = len(daemon.policy_file.read_text().splitlines())
        assert (refusal.value.file, refusal.value.line) == (str(daemon.policy_file), last_line)
        assert refusal.value.column > len(knob)
    daemon.process.send_signal(signal.SIGHUP)
    until(lambda: "negotiator_refused_reconfigs_total 3.0" in daemon.client.metrics())
    assert [slot["Cpus"] for slot in daemon.client.slots()] == [3]

    daemon.write_policy("NUM_CPUS = 5")
    daemon.process.send_signal(signal.SIGHUP)
    until(lambda: daemon.client.slots(constraint="Cpus == 5"))


def test_old_history_and_events_are_pruned(start_daemon):
    daemon = start_daemon()
    [job] = daemon.submit(shell_job("true"))
    daemon.wait_for(job, "JobStatus == 4")
    daemon.client.reconfig()
    assert daemon.client.matches() and daemon.client.history()

    daemon.write_policy("EVENT_LIFETIME = 0")
    until(lambda: daemon.client.reconfig() or not daemon.client.matches())
    assert daemon.client.history()
    daemon.write_policy("HISTORY_LIFETIME = 0")
    until(lambda: daemon.client.reconfig() or not daemon.client.history())


def test_the_policy_can_be_read_again_before_each_cycle(start_daemon):
    knob = "NEGOTIATOR_READ_CONFIG_BEFORE_CYCLE = true\n"
    daemon = start_daemon(knob)
    daemon.wait_for_cycle()
    assert "Reloaded the policy" not in daemon.log
    daemon.write_policy(knob + "UID_DOMAIN = new.example.org")
    daemon.wait_for_cycle()
    assert daemon.client.info()["uid_domain"] == "new.example.org"


def test_accounts_under_the_kernels_host_name_keep_their_domain(start_daemon):
    short, default = socket.gethostname(), "UID_DOMAIN =\nNETWORK_HOSTNAME = long.example.org"
    first = start_daemon(default)
    assert first.client.info()["uid_domain"] == "long.example.org"
    first.client.set_user_priority(f"ann@{short}", factor=42)
    first.stop()
    assert start_daemon(default, state=first.state).client.info()["uid_domain"] == short
