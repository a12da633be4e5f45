"""`wait`, `edit`, `vacate` and `history`, and the ways to submit from Python."""

from pathlib import Path

import pytest

import negotiator
from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.jobs import job_id
from tests.daemon.running import Daemon, shell_job


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    daemon = Daemon(tmp_path_factory.mktemp("daemon"), "VO_USERS_cms = somebody-else").start()
    yield daemon
    daemon.stop()
    assert "Traceback" not in daemon.log


@pytest.fixture
def daemon(shared, cli):
    yield cli.use(shared)
    shared.client.remove(constraint="true")


def test_wait_and_history_say_how_each_job_ended(daemon, cli):
    good, bad, killed, idle = daemon.submit(
        *map(shell_job, ("true", "exit 3", "kill -9 $$")), shell_job("", "Requirements = false")
    )
    assert cli(f"wait {good}") == (0, "", "")
    assert cli(f"wait {bad} {killed}") == (
        1,
        "",
        f"Job {bad} exited with status 3\nJob {killed} was killed by signal 9\n",
    )
    assert cli(f"wait {idle} --timeout 0.1").status == 3
    assert f"Job {idle} did not start in time" in cli("wait --timeout 0").err
    with pytest.raises(TimeoutError):
        daemon.client.wait(idle, timeout=0.1)
    daemon.client.remove(idle)
    endings = {line.split()[0]: line for line in cli("history -since 1h").out.splitlines()}
    for job, ending in {good: "exit 0", bad: "exit 3", killed: "signal 9", idle: "removed"}.items():
        assert f" {ending} " in endings[job]
    assert cli("wait 9999").status == cli("wait nobody-at-all").status == 2


def test_an_edit_lets_a_job_start(daemon, cli):
    [job] = daemon.submit(shell_job("true", "RequestMemory = 1000000"))
    assert cli(f"edit {job} RequestMemory 64 'Note=\"small\"'") == (0, f"Job {job} edited\n", "")
    [ended] = daemon.client.wait(job, timeout=60)
    assert (ended["MemoryProvisioned"], ended["Note"]) == (64, "small")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("OwnerUid 7", "only the pool sets it"),
        ("JobStatus 4", "only the pool sets it"),
        ("GangName '\"g\"'", "negotiator update"),
        ("VO '\"cms\"'", "permission denied"),
        ("RequestMemory 2GB", "a plain number of MB"),
        ("RequestMemory", "with a value"),
    ],
)
def test_an_edit_that_is_not_allowed_changes_nothing(daemon, cli, words, cause):
    [job] = daemon.submit(shell_job("true", "JobStatus = 5"))
    before = daemon.job(job)
    status, _, error = cli(f"edit {job} {words}")
    assert status and cause in error
    assert daemon.job(job) == before


def test_a_vacated_job_starts_again(daemon, cli):
    running, idle = daemon.submit(shell_job("sleep 600"), shell_job("", "Requirements = false"))
    daemon.wait_for(running, "JobStatus == 2")
    assert cli(f"vacate {running} {idle}") == (
        1,
        f"Job {running} vacated\n",
        f"error: {idle}: it is not running\n",
    )
    assert "via negotiator vacate" in daemon.wait_for(running, "NumJobStarts == 2")["VacateReason"]


def test_python_submits_commands_text_a_path_or_one_ad(daemon):
    text = "executable = /bin/echo\narguments = $(Cluster).$(Process)\noutput = $(Cluster).$(Process)\n"
    Path("job.sub").write_text(text + "queue 2")
    commands = {"queue": 2, "executable": Path("/bin/echo"), "request_memory": "64MB"}
    commands |= dict.fromkeys(("arguments", "output"), "$(Cluster).$(Process)")
    jobs = [
        job for source in (commands, text, "job.sub", Path("job.sub")) for job in daemon.client.submit(source)
    ]
    assert [job_id(job) for job in daemon.client.wait(*jobs, timeout=60)] == jobs
    assert len(jobs) == 7 and [Path(job).read_text().strip() for job in jobs] == jobs
    assert len(daemon.client.submit(ClassAd({"Cmd": "/bin/true"}))) == 1


def test_what_is_not_acted_on_is_named_with_its_consequence(daemon, cli):
    Path("job.sub").write_text(
        "executable = /bin/true\nnotify_user = ann\ntransfer_output_remaps = a=b\nlog = no/such/log\nqueue"
    )
    mail, remaps, log = cli("submit job.sub").err.splitlines()
    assert mail == "warning: notify_user is not acted on: no mail is sent"
    assert "transfer_output_remaps" in remaps and "should_transfer_files = YES" in remaps
    assert "no/such/log' cannot be written: No such file" in log
    assert "no container is run here" in cli("submit job.sub docker_image=x --admission strict").err
    with pytest.warns(UserWarning, match="no mail is sent"):
        daemon.client.submit({"executable": "/bin/true", "notify_user": "ann"})


def test_a_dag_is_sent_to_htcondor(daemon, cli):
    Path("flow.dag").write_text('# steps\nJOB A a.sub\nVARS A x="1"\nJOB B b.sub\nPARENT A CHILD B\n')
    status, _, error = cli("submit flow.dag")
    assert status == 2 and "condor_submit_dag" in error


def test_wrong_types_get_a_clear_error(daemon):
    client = daemon.client
    for call, message in [
        (lambda: client.submit([{"Cmd": "/bin/true"}]), "expected a ClassAd"),
        (lambda: client.submit(7), "submit text, a path or ClassAds, not int"),
        (lambda: client.wait("1.0", timeout="3"), "number of seconds"),
        (lambda: negotiator.negotiate(negotiator.Snapshot([], [], 1), "site.conf"), "policies.load"),
        (lambda: ClassAd(7), "a string or a dict"),
        (lambda: client.submit({"arguments": ["a", "b"]}), "a string, a number or a path"),
        (lambda: client.hold(["1.0"]), r"put \* before"),
        (lambda: client.jobs(attributes="Owner"), "a list of names"),
    ]:
        with pytest.raises(TypeError, match=message):
            call()
    with pytest.raises(InputError, match="one line"):
        client.submit({"executable": "/bin/true\nqueue 5"})
    with pytest.warns(UserWarning, match='taken as job "7.1"'):
        client.jobs(7.10)
    assert dir(negotiator) == ["Client", "DaemonError", "Snapshot", "negotiate"]
