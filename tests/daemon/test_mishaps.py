"""A full disk, a damaged database, a jumping clock, a death at the wrong moment, and the way back."""

import os
import resource
import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest

from classads.ad import ClassAd
from negotiator.api.errors import DaemonError
from tests.daemon.running import shell_job, until

HELD = "JobStatus = 5"
UNTIL_TOLD = "echo run >> runs; until test -e go; do sleep 0.1; done"
YEAR = 365 * 86400
# SIGUSR1 moves this one process's clock by the seconds that the file `jump` holds.
TIME_TRAVELLER = """
import pathlib, signal, time, time_machine
from negotiator.cli.main import main
clock, jump = time_machine.travel(time.time()).start(), pathlib.Path("jump")
signal.signal(signal.SIGUSR1, lambda *_: clock.shift(int(jump.read_text())))
if jump.exists():
    clock.shift(int(jump.read_text()))
main()
"""


def runs(daemon):
    path = daemon.directory / "runs"
    return len(path.read_text().split()) if path.exists() else 0


def has_noted_an_exit(daemon):
    return any(note.read_text().strip() for note in (daemon.state / "exits").iterdir())


@pytest.mark.parametrize("code", [0, 7])
def test_a_job_that_ends_just_before_the_daemon_dies_does_not_run_again(start_daemon, code):
    daemon = start_daemon()
    [job] = daemon.submit(shell_job(f"{UNTIL_TOLD}; exit {code}"))
    until(lambda: runs(daemon))
    daemon.process.send_signal(signal.SIGSTOP)
    (daemon.directory / "go").touch()
    until(lambda: has_noted_an_exit(daemon))
    daemon.stop(signal.SIGKILL)
    daemon.start()

    assert daemon.wait_for(job, "JobStatus == 4")["ExitCode"] == code
    assert runs(daemon) == 1 and not any((daemon.state / "exits").iterdir())


def test_a_job_that_exits_0_because_the_daemon_stops_it_runs_again(start_daemon):
    daemon = start_daemon()
    daemon.submit(shell_job(f"trap 'exit 0' TERM; {UNTIL_TOLD}"))
    until(lambda: runs(daemon))
    daemon.stop()
    daemon.start()
    until(lambda: runs(daemon) == 2)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if os.geteuid() or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "none", disk]).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with pytest.raises(OSError, match="No space"), open(disk / "ballast", "ab", buffering=0) as ballast:
        while True:
            ballast.write(bytes(4096))


def submit_until_refused(daemon):
    """The last pages of the log may still have room."""
    acknowledged = []
    with pytest.raises(DaemonError, match=r"cannot write .*state\.db"):
        for _ in range(1000):
            acknowledged += daemon.submit(shell_job("true", HELD))
    return acknowledged


def test_on_a_full_disk_changes_are_refused_and_even_a_crash_loses_nothing(small_disk, start_daemon):
    daemon = start_daemon("SAVED_CYCLES_MAX_MB = 0", state=small_disk / "state")
    [running] = daemon.submit(shell_job(UNTIL_TOLD))
    until(lambda: runs(daemon))
    fill(small_disk)
    held = submit_until_refused(daemon)
    assert len(daemon.client.jobs()) == len(held) + 1
    (daemon.directory / "go").touch()
    until(lambda: "nothing starts until it can be written" in daemon.log and has_noted_an_exit(daemon))

    daemon.stop(signal.SIGKILL)
    (small_disk / "ballast").unlink()
    daemon.start()
    assert daemon.wait_for(running, "JobStatus == 4")["NumJobStarts"] == runs(daemon) == 1
    assert len(daemon.client.jobs()) == len(held)

    daemon.stop()
    fill(small_disk)
    refused = daemon.run("daemon")
    assert refused.returncode == 1 and "disk" in refused.stderr and "damaged" not in refused.stderr


def test_once_there_is_room_again_the_daemon_goes_on_by_itself(start_daemon):
    daemon = start_daemon("SAVED_CYCLES_MAX_MB = 0")
    running, waiting = daemon.submit(*(shell_job(UNTIL_TOLD, "RequestCpus = 2") for _ in range(2)))
    until(lambda: runs(daemon))
    size = (daemon.state / "state.db-wal").stat().st_size
    unlimited = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, unlimited[1]))
    held = submit_until_refused(daemon)
    with pytest.raises(DaemonError, match="cannot write"):
        daemon.client.remove(waiting)
    (daemon.directory / "go").touch()
    until(lambda: "No cycle" in daemon.log)
    assert runs(daemon) == 1

    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, unlimited)
    for job in (running, waiting):
        assert daemon.wait_for(job, "JobStatus == 4")["NumJobStarts"] == 1
    assert len(daemon.client.jobs()) == len(held)


@pytest.mark.parametrize("seconds", [10 * YEAR, -10 * YEAR], ids=["forward", "back"])
def test_a_jump_of_the_clock_ends_nothing_and_stalls_nothing(start_daemon, seconds):
    policy = "RANK = TARGET.Urgent =?= true\nALLOW_PSLOT_PREEMPTION = true\nMachineMaxVacateTime = 2"
    daemon = start_daemon(policy, program=[sys.executable, "-c", TIME_TRAVELLER])
    client = daemon.client
    client.advertise([ClassAd({"Name": "slot1@far", "Cpus": 1, "Memory": 1, "Requirements": False})])
    [done] = daemon.submit(shell_job("true"))
    daemon.wait_for(done, "JobStatus == 4")
    stubborn = shell_job(f"trap '' TERM; {UNTIL_TOLD}", "RequestCpus = 2; AllowedJobDuration = 3600")
    [guest] = daemon.submit(stubborn)
    until(lambda: runs(daemon))

    (daemon.directory / "jump").write_text(str(seconds))
    daemon.process.send_signal(signal.SIGUSR1)
    until(lambda: f"clock jumped by {seconds:+}"[:-2] in daemon.log)
    cycles = client.info()["cycles"]
    until(lambda: client.info()["cycles"] >= cycles + 2)
    client.reconfig()  # which prunes
    assert daemon.job(guest)["JobStatus"] == 2 and client.slots("slot1@far") and client.history(done)
    assert max(ad.number("AccumulatedUsage", 0) for ad in client.user_priorities()) < 3600
    [lag] = [line.split()[1] for line in client.metrics().splitlines() if line.startswith("negotiator_clock")]
    assert float(lag) == pytest.approx(seconds, abs=60)

    [urgent] = daemon.submit(shell_job("true", "Urgent = true"))  # it needs the SIGKILL to come
    daemon.wait_for(urgent, "JobStatus == 4")
    daemon.wait_for(guest, "JobStatus == 2 && NumJobStarts == 2")
    daemon.wait_for_cycle()

    daemon.stop(signal.SIGKILL)
    daemon.start().wait_for_cycle()  # under the wrong date
    assert client.history(done) and client.matches(by=done) and client.jobs(guest)
    assert max(ad.number("AccumulatedUsage", 0) for ad in client.user_priorities()) < 3600


def test_a_backup_of_a_running_daemon_brings_back_its_state_and_no_id_is_given_twice(start_daemon, cli):
    daemon = cli.use(start_daemon())
    done, running, held = daemon.submit(shell_job("true"), shell_job(UNTIL_TOLD), shell_job("true", HELD))
    daemon.wait_for(done, "JobStatus == 4")
    until(lambda: runs(daemon))
    daemon.client.set_user_priority("ann", factor=7)
    held_ad = daemon.job(held)

    assert "2 queued jobs, 1 in the history, 2 events" in cli("backup monday.db").out
    assert stat.S_IMODE(os.stat("monday.db").st_mode) == 0o600
    assert "exists already" in cli("backup monday.db").err
    assert daemon.submit(shell_job("true", HELD)) == ["2.0"]
    daemon.client.remove(held)
    assert "another daemon" in cli("restore monday.db").err
    daemon.stop(signal.SIGKILL)

    restored = cli("restore monday.db")
    assert (restored.status, restored.err) == (0, "")
    daemon.start()
    until(lambda: runs(daemon) == 2)
    assert (
        daemon.client.jobs(held) == [held_ad] and daemon.client.jobs(running) and not daemon.client.jobs("2")
    )
    assert daemon.client.history(done) and daemon.client.user_priorities(constraint="PriorityFactor == 7")
    assert daemon.submit(shell_job("true", HELD)) == ["3.0"]
    [replaced] = daemon.state.glob("replaced-*/state.db")
    with closing(sqlite3.connect(replaced)) as old:
        assert (2,) in old.execute("SELECT cluster FROM jobs")


def test_a_damaged_database_is_refused_untouched_until_a_sound_backup_replaces_it(start_daemon, cli):
    daemon = cli.use(start_daemon())
    [job] = daemon.submit(shell_job("true", HELD))
    cli("backup good.db")
    daemon.stop()
    database = daemon.state / "state.db"
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE clusters SET ad = substr(ad, 1, 50)")
    before = database.read_bytes()

    refused = daemon.run("daemon")
    assert refused.returncode == 1 and "is damaged" in refused.stderr and "Traceback" not in refused.stderr
    assert database.read_bytes() == before

    database.write_bytes(before[:5000])
    os.link(database, "bad.db")
    assert "is damaged" in cli("restore bad.db").err and database.read_bytes() == before[:5000]
    assert cli("backup other.db").status == 1 and not os.path.exists("other.db")
    assert "may be given again" in cli("restore good.db").err
    assert daemon.start().job(job)["JobStatus"] == 5
