"""Real processes."""

import os
import queue
import resource
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from classads.ad import ClassAd
from classads.formats.reading import read
from negotiator.model.jobs import JobKey
from negotiator.pools.embedded.starter.runner import Runner
from tests.daemon.running import until

JOB = JobKey("1.0")
SLOT = ClassAd(
    {"Name": "slot1_2@a", "Cpus": 3, "MachineResources": "Cpus GPUs"}
    | {"GPUs": 2, "TotalGPUs": 4, "AssignedGPUs": "CUDA1,CUDA3"}
)
NOBODY = 65534
PATIENCE = 60
FAMILY = """
sleep 600 & echo $! >> pids
setsid sleep 600 & echo $! >> pids
echo $$ >> pids; echo $PPID > supervisor; echo $TMPDIR > scratch; touch ready
"""

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can run another user's job")


class Bench:
    def __init__(self, directory):
        self.directory = directory
        self.exits = queue.Queue()
        self.runner = Runner(directory, self.exits.put)

    def ad(self, script, **attributes):
        program = self.directory / "job.sh"
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        return ClassAd({"Cmd": "job.sh", "Iwd": str(self.directory), "Out": "out", "Err": "err"} | attributes)

    def start(self, script, uid=None, **attributes):
        self.runner.start(JOB, self.ad(script, **attributes), SLOT, os.geteuid() if uid is None else uid)

    def run(self, script, **attributes):
        self.start(script, **attributes)
        return self.exit()

    def exit(self):
        return self.exits.get(timeout=PATIENCE)

    def read(self, name):
        return (self.directory / name).read_text()

    def until_ready(self, name="ready"):
        deadline = time.monotonic() + PATIENCE
        while not (self.directory / name).exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def survivors(self):
        return set(map(int, self.read("pids").split())) & set(psutil.pids())


@pytest.fixture
def bench():
    with tempfile.TemporaryDirectory() as directory:  # other users cannot enter pytest's own
        os.chmod(directory, 0o777)
        made = Bench(Path(directory))
        yield made
        made.runner.close()


def test_a_job_gets_its_arguments_and_files_and_reports_its_status(bench):
    (bench.directory / "in").write_text("input\n")
    ended = bench.run('cat; echo "$2"; echo oops >&2; exit 3', In="in", Arguments="one 'twö words'")
    assert (ended.job, ended.code, ended.signal, ended.failure) == (JOB, 3, None, None)
    assert (bench.read("out"), bench.read("err")) == ("input\ntwö words\n", "oops\n")


def test_output_and_error_can_share_a_file(bench):
    bench.run("echo one; echo two >&2; echo three", Err="./out")
    assert bench.read("out") == "one\ntwo\nthree\n"


def test_cpu_time_counts_the_jobs_children(bench):
    ended = bench.run(f"{sys.executable} -c 'import time\nwhile time.process_time() < 0.2: pass'; true")
    assert ended.user_cpu + ended.system_cpu >= 0.19


def test_a_job_is_told_where_it_runs_and_nothing_of_the_daemon(bench, monkeypatch):
    monkeypatch.setenv("SECRET", "hush")
    bench.run("env; cp $_CONDOR_JOB_AD job.ad", Environment="MINE=1 OMP_NUM_THREADS=9 CUDA_VISIBLE_DEVICES=0")
    seen = dict(line.split("=", 1) for line in bench.read("out").splitlines())
    assert (seen["MINE"], seen["OMP_NUM_THREADS"], seen["GOMAXPROCS"]) == ("1", "9", "3")
    assert (seen["_CONDOR_SLOT"], seen["CUDA_VISIBLE_DEVICES"]) == ("slot1_2", "1,3")
    assert "SECRET" not in seen
    assert read(bench.directory / "job.ad")[0]["Cmd"] == "job.sh"
    assert not Path(seen["_CONDOR_SCRATCH_DIR"]).exists()


def test_a_job_inherits_no_descriptor(bench):
    with open(os.devnull) as file:
        os.set_inheritable(file.fileno(), True)
        bench.run("", Cmd="/bin/ls", Arguments="/proc/self/fd")
    assert bench.read("out").split() == ["0", "1", "2", "3"]  # the last is the listing itself


def test_a_job_inherits_no_blocked_or_ignored_signal(bench):
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGCHLD])
    handler = signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    try:
        bench.run("", Cmd="/bin/cat", Arguments="/proc/self/status")
    finally:
        signal.signal(signal.SIGUSR1, handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    status = dict(line.split(":", 1) for line in bench.read("out").splitlines())
    standard = 2**31 - 1
    assert int(status["SigBlk"], 16) == int(status["SigIgn"], 16) & standard == 0


@pytest.mark.parametrize(
    ("attributes", "code", "words"),
    [
        ({"Cmd": "/no/such"}, 6, "/no/such: No such file"),
        ({"Cmd": "/etc/passwd"}, 6, "Permission denied"),
        ({"Cmd": ""}, 6, "no Cmd"),
        ({"Arguments": "'unclosed"}, 6, "quote"),
        ({"Out": "/no/such/out"}, 7, "standard output"),
        ({"In": "missing"}, 8, "standard input"),
        ({"Iwd": "/no/such"}, 14, "/no/such"),
    ],
)
def test_a_job_that_cannot_start_has_a_hold_reason(bench, attributes, code, words):
    failure = bench.run("true", **attributes).failure
    assert failure.code == code
    assert words in failure.reason


def test_sigterm_reaches_the_whole_group_and_sigkill_ends_it(bench):
    child = "trap 'touch ready; exit' TERM; touch ready; while :; do sleep 0.05; done"
    bench.start(f"({child}) &\ntrap '' TERM\nwhile [ ! -e ready ]; do :; done; touch deaf; sleep 600")
    bench.until_ready()
    bench.until_ready("deaf")
    (bench.directory / "ready").unlink()
    bench.runner.terminate(JOB)
    bench.until_ready()
    bench.runner.kill(JOB)
    assert bench.exit().signal == signal.SIGKILL


@pytest.mark.parametrize(("kill_sig", "number"), [("nonsense", 15), ("SIGUSR1", 10), (12, 12)])
def test_a_signal_sent_at_the_very_start_is_not_lost(bench, kill_sig, number):
    bench.start("exec sleep 600", KillSig=kill_sig)
    bench.runner.terminate(JOB)
    assert bench.exit().signal == number


def test_stragglers_are_gone_before_the_exit_is_reported(bench):
    assert bench.run(FAMILY).code == 0
    assert not bench.survivors()


def test_closing_kills_all_and_reports_nothing(bench):
    bench.start(FAMILY + "wait")
    bench.until_ready()
    assert len(bench.survivors()) == 3
    bench.runner.close()
    assert not bench.survivors()
    assert bench.exits.empty()


def test_a_job_dies_with_its_supervisor(bench):
    bench.start(FAMILY + "wait")
    bench.until_ready()
    os.kill(int(bench.read("supervisor")), signal.SIGKILL)
    assert bench.exit().signal == signal.SIGKILL
    assert not bench.survivors()


DAEMON = """
import os, sys, time, pathlib
from classads.ad import ClassAd
from negotiator.model.jobs import JobKey
from negotiator.pools.embedded.starter.runner import Runner
Runner(pathlib.Path(sys.argv[1]), print).start(JobKey("1.0"), ClassAd(sys.argv[2]), ClassAd(), os.geteuid())
time.sleep(600)
"""


def test_the_next_daemon_waits_until_a_killed_daemons_jobs_are_gone(bench):
    bench.runner.close()
    ad = bench.ad(FAMILY + "wait")
    with subprocess.Popen([sys.executable, "-c", DAEMON, bench.directory, str(ad)]) as daemon:
        try:
            bench.until_ready()
            supervisor = int(bench.read("supervisor"))
            os.kill(supervisor, signal.SIGSTOP)  # slow to clear up
        finally:
            daemon.kill()
    waking = threading.Timer(0.3, os.kill, [supervisor, signal.SIGCONT])
    waking.start()
    bench.runner = Runner(bench.directory, print)
    assert not bench.survivors()
    assert not Path(bench.read("scratch").strip()).exists()


@as_root
def test_a_job_runs_and_opens_its_files_as_its_submitter(bench):
    assert bench.run("id -u; id -G; touch $TMPDIR/mine", uid=NOBODY).code == 0
    user, *groups = bench.read("out").split()
    assert int(user) == (bench.directory / "out").stat().st_uid == NOBODY
    assert "0" not in groups
    private = bench.directory / "private"
    private.write_text("root's")
    private.chmod(0o600)
    assert bench.run("true", uid=NOBODY, In="private").failure.code == 8
    assert bench.run("true", uid=NOBODY, Out="private").failure.code == 7
    assert private.read_text() == "root's"


def test_an_ordinary_daemon_runs_no_other_users_job(bench, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert "runs as root" in bench.run("true", uid=1001).failure.reason


@as_root
@pytest.mark.parametrize(
    ("script", "attributes", "code"),
    [
        ("true", {"TransferInput": "private"}, 13),
        ("ln -s {private} stolen", {"TransferOutput": "stolen"}, 12),
        ("echo mine > private", {}, 12),
        ("echo mine > a", {"TransferOutputRemaps": "a = private"}, 12),
        ("mkfifo pipe", {"TransferOutput": "pipe"}, 12),
    ],
)
def test_a_sandboxs_files_are_copied_with_the_submitters_rights(bench, script, attributes, code):
    private = bench.directory / "private"
    private.write_text("root's")
    private.chmod(0o600)
    ended = bench.run(script.format(private=private), uid=NOBODY, ShouldTransferFiles="YES", **attributes)
    assert ended.failure.code == code
    assert private.read_text() == "root's"
    assert {path.name for path in bench.directory.iterdir() if path.is_file()} <= {
        *("private", "job.sh", "jobs.lock", "out", "err")
    }


@as_root
def test_outputs_and_checkpoints_belong_to_the_submitter(bench):
    script = "[ -e step ] || { touch step; exit 85; }; id -u > made; echo gone > dropped"
    sandbox = {"ShouldTransferFiles": "YES", "TransferOutputRemaps": "dropped = /dev/null"}
    assert bench.run(script, uid=NOBODY, SuccessCheckpointExitCode=85, **sandbox).code == 0
    assert int(bench.read("made")) == (bench.directory / "made").stat().st_uid == NOBODY
    assert [path.stat().st_uid for path in bench.directory.glob("spool/*/1/step")] == [NOBODY]
    assert Path(os.devnull).is_char_device() and not (bench.directory / "dropped").exists()


def test_a_shortage_of_descriptors_is_no_fault_of_the_job(bench, monkeypatch):
    monkeypatch.setattr("negotiator.pools.embedded.starter.runner.SHORTAGE_PAUSE", 0)
    ad, limits = bench.ad("true"), resource.getrlimit(resource.RLIMIT_NOFILE)
    bench.run("kill -9 $PPID")  # nothing remains to be imported, and no supervisor waits
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        bench.runner.start(JOB, ad, SLOT, os.geteuid())
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    bench.runner.tick()
    ended = bench.exit()
    assert (ended.failure, ended.shortage) == (None, "Too many open files")
    assert bench.run("true").code == 0


def test_jobs_outlive_the_launcher_and_the_next_gets_a_new_one(bench):
    bench.start("echo $PPID > supervisor; touch ready; while [ ! -e go ]; do sleep 0.05; done")
    bench.until_ready()
    psutil.Process(int(bench.read("supervisor"))).parent().kill()
    (bench.directory / "go").touch()
    assert bench.exit().code == 0
    assert bench.run("exit 4").code == 4


def test_a_supervisor_takes_the_next_job_and_keeps_nothing_of_the_last(bench):
    hog = "import time; x = bytearray(b'x') * 2**26\nwhile time.process_time() < 0.3: pass"
    first = bench.run(f'echo $PPID > first; {sys.executable} -c "{hog}"')
    second = bench.run("echo $PPID > second")
    assert bench.read("first") == bench.read("second")
    assert second.max_rss_kb < 2**16 < first.max_rss_kb
    assert second.user_cpu + second.system_cpu < 0.29 < first.user_cpu + first.system_cpu
    supervisor = psutil.Process(int(bench.read("second")))
    supervisor.kill()
    supervisor.wait(PATIENCE)
    # The runner hears of the death a moment later. A job started before that would wait for a second try.
    assert select.select([channel for _, channel in bench.runner._idle], [], [], PATIENCE)[0]
    assert bench.run("exit 5").code == 5


def test_a_jobs_group_dies_even_if_the_launcher_is_killed_with_the_supervisor(bench):
    bench.start(FAMILY.replace("setsid ", "") + "wait")
    bench.until_ready()
    supervisor = psutil.Process(int(bench.read("supervisor")))
    family = supervisor.children(recursive=True)
    supervisor.parent().kill()
    supervisor.kill()
    assert bench.exit().signal == signal.SIGKILL

    def is_gone(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    until(lambda: all(map(is_gone, family)))


def test_a_job_that_waits_to_open_a_named_pipe_can_be_stopped_or_served(bench):
    os.mkfifo(bench.directory / "pipe")
    bench.start("cat", In="pipe")
    bench.runner.terminate(JOB)
    assert not bench.exit().unprompted
    bench.start("cat", In="pipe")
    (bench.directory / "pipe").write_text("through the pipe")
    assert (bench.exit().code, bench.read("out")) == (0, "through the pipe")
