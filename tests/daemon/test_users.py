"""Two ordinary users, with uids of their own, on a daemon that root runs."""

import multiprocessing
import os
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.api.errors import DaemonError
from negotiator.workloads.reading import read_jobs
from tests.daemon.running import Daemon, shell_job, until

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root to be somebody else")

ANN, BOB = 61001, 61002
POLICY = f"""
NUM_CPUS = 16
NEGOTIATOR_ADMISSION = off
VO_USERS_cms = uid{ANN}
GROUP_USERS_physics = uid{ANN}
PRIORITY_CLASS_USERS_urgent = uid{ANN}
"""
SMALL = "RequestDisk = 1; RequestMemory = 1"
HELD = f"JobStatus = 5; {SMALL}"
FORGED = """
    Owner = "root"; User = "root@example.org"; OwnerUid = 0; QDate = 1; NumJobStarts = 99; NumVacates = 99;
    RemoteHost = "slot1@forged"; Assignment = "forged"; SubmitterUserPrio = 99; RemoteUserPrio = 99;
    RoomFreedAt = 99; GlobalJobId = "forged#1.0#1"; GangCluster = 99; Outcome = "forged"
"""
POD = """
apiVersion: v1
kind: Pod
metadata: { name: p }
spec:
  priorityClassName: urgent
  containers: [ { name: c, command: [ /bin/true ] } ]
"""


class User:
    """Has the methods of the client, and calls them in a process of that uid."""

    def __init__(self, uid, client):
        self._client = client
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _become, (uid,))

    def call(self, function, *arguments, **options):
        return self._process.submit(function, *arguments, **options).result()

    def __getattr__(self, name):
        return lambda *arguments, **options: self.call(getattr(self._client, name), *arguments, **options)

    def close(self):
        self._process.shutdown()


def _become(uid):
    os.chdir("/")
    os.setgroups([])
    os.setgid(uid)
    os.setuid(uid)


@pytest.fixture(scope="module")
def shared_daemon():
    with tempfile.TemporaryDirectory() as directory, pytest.MonkeyPatch.context() as patch:
        os.chmod(directory, 0o1777)
        patch.setenv("DAEMON_SECRET", "hunter2")
        daemon = Daemon(Path(directory), POLICY).start()
        yield daemon
        daemon.stop()
        print(daemon.log)
        assert "Traceback" not in daemon.log


@pytest.fixture
def daemon(shared_daemon):
    yield shared_daemon
    shared_daemon.client.remove(constraint="true")
    until(lambda: not shared_daemon.client.jobs())


@pytest.fixture
def ann(daemon):
    with closing(User(ANN, daemon.client)) as user:
        yield user


@pytest.fixture
def bob(daemon):
    with closing(User(BOB, daemon.client)) as user:
        yield user


def gang(attributes="", role="", name="g"):
    roles = f'Roles = {{ [ Name = "w"; Replicas = 2; {role} ] }}'
    return shell_job("exec sleep 600", f'MyType = "Gang"; Name = "{name}"; {roles}; {SMALL}; {attributes}')


def member(role):
    return shell_job(
        "exec sleep 600", f'{SMALL}; Gang = [ Name = "h"; Roles = {{ [ Name = "w"; {role} ] }} ]'
    )


def test_a_user_can_neither_change_anothers_jobs_nor_read_their_environment(daemon, ann, bob):
    job, _ = ann.submit([gang(role='Environment = "TOKEN=hunter2"')])
    before = daemon.wait_for(job, "NumJobStarts == 1")
    reserved = ann.new_cluster()

    for change in (bob.remove, bob.hold, bob.release):
        assert "permission denied" in change(job)["refused"][job]
    assert bob.set_job_priority(f"uid{ANN}", priority=9)["changed"] == []
    for attempt in (
        lambda: bob.scale("g", 1),
        lambda: bob.update([gang()]),
        lambda: bob.report(job, {"A": 1}),
    ):
        with pytest.raises(DaemonError, match="permission denied"):
            attempt()
    with pytest.raises(InputError, match="not reserved for you"):
        bob.submit([shell_job("true", HELD)], cluster=reserved)
    assert daemon.job(job) == before

    assert "hunter2" in str(ann.jobs())
    views = [bob.jobs(), bob.jobs(values={"E": "Gang.Roles[0].Environment"}), bob.slots(), bob.gangs()]
    assert "hunter2" not in str([*views, bob.why(job), bob.why("g"), bob.matches(), bob.metrics()])
    ann.remove("g")
    daemon.wait_for(job, "JobStatus == 3 && RemoteHost =?= undefined")
    assert bob.history(job) and "hunter2" not in str(bob.history())
    for private in (daemon.state / "cycles", daemon.state / "exits"):
        with pytest.raises(PermissionError):
            bob.call(os.listdir, private)


def test_a_hold_reason_does_not_quote_the_environment(daemon, ann, bob):
    [job] = ann.submit([shell_job("true", f'{SMALL}; Environment = "TOKEN=my hunter2"')])
    assert "environment is malformed" in daemon.wait_for(job, "JobStatus == 5")["HoldReason"]
    assert "hunter2" not in str(bob.jobs())


def test_a_user_cannot_charge_a_job_to_another(bob):
    for account in (f'"uid{ANN}"', '"open.root"', '"root@example.org"', 'time() > 5 ? "root" : "mine"'):
        with pytest.raises(DaemonError, match="permission denied: AccountingGroup"):
            bob.submit([shell_job("true", f"{HELD}; AccountingGroup = {account}")])
    for account in ('strcat("open.", Owner)', '"open.production"'):
        assert bob.submit([shell_job("true", f"{HELD}; AccountingGroup = {account}")])


@pytest.mark.parametrize("claim", ['VO = "cms"', 'AcctGroup = "physics"', 'PriorityClassName = "urgent"'])
def test_the_policys_lists_bind_on_every_way_into_the_queue(daemon, ann, bob, claim):
    bob.submit([gang("JobStatus = 5")])
    ann.submit([gang("JobStatus = 5")])
    queue = daemon.client.jobs(f"uid{BOB}")
    for verb, ad in (
        ("submit", shell_job("true", f"{HELD}; {claim}")),
        ("submit", gang(f"JobStatus = 5; {claim}", name="a")),
        ("submit", gang("JobStatus = 5", role=f'{claim}; User = "uid{ANN}@example.org"', name="b")),
        ("submit", member(claim)),
        ("update", gang(role=f'{claim}; User = "uid{ANN}@example.org"')),
    ):
        with pytest.raises(DaemonError, match=f"uid{BOB}@example.org may not use the"):
            getattr(bob, verb)([ad])
        getattr(ann, verb)([ad])
    with pytest.raises(DaemonError, match="may not use the"):
        daemon.submit(shell_job("true", claim))
    assert daemon.client.jobs(f"uid{BOB}") == queue


def test_the_lists_bind_manifests_too(ann, bob, tmp_path):
    (tmp_path / "pod.yaml").write_text(POD)
    ads = list(read_jobs(str(tmp_path / "pod.yaml"), owner=f"uid{ANN}", cwd="/").ads)
    with pytest.raises(DaemonError, match="may not use the priority class urgent"):
        bob.submit(ads)
    assert ann.submit(ads)


def test_a_queued_job_waits_with_the_reason_once_its_user_is_struck_off(daemon, ann):
    [job] = ann.submit([shell_job("true", f'{HELD}; VO = "cms"')])
    daemon.write_policy(POLICY + "VO_USERS_cms = somebody")
    daemon.client.reconfig()
    ann.release(job)
    daemon.wait_for(job, 'regexp("may not use the VO cms", IdleReasonDetail)')
    daemon.write_policy(POLICY)
    daemon.client.reconfig()
    daemon.wait_for(job, "JobStatus == 4")


def test_no_route_lets_a_user_set_what_is_the_negotiators(daemon, bob):
    forged = ClassAd(f"[ {FORGED} ]")
    bob.submit([shell_job("exec sleep 600", f"{SMALL}; {FORGED}"), gang(FORGED, role=FORGED)])
    [reporter] = bob.submit([member(FORGED)])
    *_, added = bob.scale("g", 3)
    scaled = daemon.job(added)
    bob.update([gang(FORGED, role=f"Version = 2; {FORGED}")])
    until(lambda: len(daemon.client.jobs(constraint="Version == 2 && NumJobStarts == 1")) == 2)
    daemon.wait_for(reporter, "NumJobStarts == 1")
    for name in forged:
        with pytest.raises(InputError, match="not the job's to report"):
            bob.report(reporter, {name: 99})

    for job in (scaled, *daemon.client.jobs()):
        assert (job["Owner"], job["OwnerUid"]) == (f"uid{BOB}", BOB)
        assert [name for name in forged if job.get(name) == forged[name]] == []
    assert "SubmitterUserPrio" not in daemon.job(reporter).text("Gang")


def test_all_that_the_queue_writes_into_a_job_is_dropped_from_a_submitted_one(daemon):
    [job] = daemon.submit(shell_job("test -e again || { touch again; exec sleep 600; }", SMALL))
    submitted = shell_job("", SMALL)
    until((daemon.directory / "again").exists)
    running = daemon.job(job)
    daemon.client.hold(job)
    held = daemon.wait_for(job, "RemoteHost =?= undefined")
    daemon.client.release(job)
    written = {*running, *held, *daemon.wait_for(job, "JobStatus == 4")} - {*submitted}
    the_users = {
        "Iwd",
        "JobPrio",
        "JobUniverse",
        "Rank",
        "Requirements",
        "RequestCpus",
        "TransferInputSizeMB",
    }
    measured = {"ImageSize", "MemoryUsage", "ResidentSetSize"}  # a job may bring its own first guess

    names = written - the_users - measured - {"MyType"}
    [copy] = daemon.submit(submitted.updated(dict.fromkeys(names, -7)).updated({"Requirements": False}))
    assert len(names) > 40 and [name for name in names if daemon.job(copy).get(name) == -7] == []


def test_a_job_has_none_of_the_daemons_descriptors_secrets_or_privileges(daemon, bob):
    script = "ls /proc/self/fd/; env; cat /proc/self/status /proc/$PPID/environ -"
    streams = f'Iwd = "{daemon.directory}"; Out = "seen"; In = "/dev/stderr"; Err = "/dev/stderr"'
    [job] = bob.submit([shell_job(script, f"{SMALL}; {streams}")])
    daemon.wait_for(job, "JobStatus == 4")

    seen = (daemon.directory / "seen").read_text()
    assert (daemon.directory / "seen").stat().st_uid == BOB
    assert re.findall(r"(?m)^\d+$", seen) == ["0", "1", "2", "3"]  # the last is the listing itself
    assert "hunter2" not in seen and "Serving the embedded pool" not in seen
    status = {name: value.split() for name, value in re.findall(r"(?m)^(\w+):(.*)$", seen)}
    assert (status["Uid"], status["Gid"], status["Groups"]) == ([str(BOB)] * 4, ["65534"] * 4, [])
    assert [int(status[kind][0], 16) for kind in ("CapEff", "CapPrm", "CapAmb")] == [0, 0, 0]


def test_a_link_does_not_lend_a_job_the_daemons_rights(daemon, bob):
    link = daemon.directory / "link"
    bob.call(os.symlink, daemon.policy_file, link)
    [job] = bob.submit([shell_job("echo spoilt", f'{SMALL}; Out = "{link}"')])
    assert "Permission denied" in daemon.wait_for(job, "JobStatus == 5")["HoldReason"]
    assert POLICY in daemon.policy_file.read_text()


def test_one_users_flood_is_refused_and_the_others_are_served(daemon, ann, bob):
    daemon.write_policy(POLICY + "MAX_REQUEST_RATE = 0.5")
    daemon.client.reconfig()
    answered = 0
    with pytest.raises(DaemonError, match=r"too many requests: MAX_REQUEST_RATE is 0\.5"):
        while answered < 100:
            answered += bool(bob.info())
    assert answered >= 5 and ann.info() and all(daemon.client.info() for _ in range(20))
    daemon.write_policy(POLICY)
    daemon.client.reconfig()
