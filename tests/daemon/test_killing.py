"""SIGKILL at random moments, under load."""

import random
import re
import signal
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

from negotiator.api.errors import DaemonError
from negotiator.model.jobs import JobStatus, job_id
from tests.daemon.forking import LONG, ForkedDaemon
from tests.daemon.running import processes_in, shell_job, until

KILLS = 200 if LONG else 6
CPUS = 6
BACKLOG = 24
POLICY = f"""
NUM_CPUS = {CPUS}
RANK = TARGET.GangName =!= undefined
ALLOW_PSLOT_PREEMPTION = true
NEGOTIATOR_ADMISSION = off
"""
# The lock is shared with a process that leaves the job's session, so an orphan shows as an overlap too.
SCRIPT = """
job=$TOKEN$GANG_RANK
exec 9> locks/$job; flock -n 9 || echo $job >> overlapped
setsid sleep 600 &
echo $job >> started; sleep {seconds}; echo $job >> ended
"""


class Users:
    """Each method is one turn of a user. They remember what the daemon acknowledged."""

    def __init__(self, daemon, work):
        self.client, self.work = daemon.client, work
        self.sent, self.acknowledged, self.reserved = {}, {}, []
        self.removed, self.half_started, self.factor = set(), [], 1
        self.stopping = False
        self._numbers = count()

    def keep(self, turn, seed):
        rng = random.Random(seed)
        while not self.stopping:
            try:
                turn(rng)
            except DaemonError as error:
                assert re.search("no daemon|did not answer|cannot reach", str(error))
            time.sleep(rng.uniform(0, 0.1))

    def submit(self, rng):
        if len(self.look()) > BACKLOG:
            return
        batch, size = next(self._numbers), rng.randint(2, 4)
        is_gang = batch % 4 == 2
        script = SCRIPT.format(seconds=rng.choice([0, 0.05, 0.2, 0.5, 1]))
        common = f'Batch = {batch}; Iwd = "{self.work}"; AccountingGroup = "team{batch % 3}"; RequestDisk = 1'
        kinds = [f'MyType = "Gang"; Name = "g{batch}"; Replicas = {size}'] if is_gang else ["A = 1"] * size
        ads = [
            shell_job(script, f'{common}; {kind}; Environment = "TOKEN={batch}-{proc}"')
            for proc, kind in enumerate(kinds)
        ]
        cluster = self.client.new_cluster() if rng.random() < 0.5 else None
        self.reserved += [cluster] if cluster else []
        self.sent[batch] = size, ads[0]["Arguments"]
        self.acknowledged[batch] = self.client.submit(ads, cluster=cluster)

    def meddle(self, rng):
        self.client.release(constraint="true")
        plain = [job_id(job) for job in self.look() if "GangName" not in job]
        if plain and rng.random() < 0.3:
            self.client.hold(rng.choice(plain))
        elif plain and rng.random() < 0.2:
            self.removed.update(self.client.remove(rng.choice(plain))["changed"])
        self.client.set_user_priority("team0", factor=self.factor + 1)
        self.factor += 1

    def look(self):
        jobs = self.client.jobs(attributes=["ClusterId", "ProcId", "JobStatus", "GangName"])
        gangs = defaultdict(set)
        for job in jobs:
            gangs[job.get("GangName")].add(job["JobStatus"])
        self.half_started += [name for name, states in gangs.items() if name and len(states) > 1]
        return jobs


def usage_of(daemon):
    return {ad["Name"]: ad.number("WeightedAccumulatedUsage", 0) for ad in daemon.client.user_priorities()}


def kill_and_restart(daemon, users, rng):
    """Returns how many processes of jobs there were."""
    if rng.random() < 0.8:  # however slow the machine, most kills come once jobs are being started
        started = users.work / "started"
        size = started.stat().st_size
        until(lambda: started.stat().st_size > size)
    usage, factor = usage_of(daemon), users.factor
    time.sleep(rng.uniform(0, 0.8))
    left = processes_in(users.work)
    daemon.stop(signal.SIGKILL)
    left |= processes_in(users.work)
    if rng.random() < 0.2:  # and once more, while it recovers
        daemon.launch()
        time.sleep(rng.uniform(0, 0.3))
        daemon.stop(signal.SIGKILL)
    daemon.start()

    assert left.isdisjoint(processes_in(users.work))
    users.look()
    assert users.half_started == []
    kept = usage_of(daemon)
    assert all(kept[name] >= before for name, before in usage.items())
    if factor > 1:
        [team] = daemon.client.user_priorities(constraint='Name == "team0@example.org"')
        assert team["PriorityFactor"] >= factor
    return len(left)


def check_history(history, users):
    by_batch = defaultdict(list)
    for job in history:
        by_batch[job["Batch"]].append(job)
    assert max(Counter(map(job_id, history)).values()) == max(Counter(users.reserved).values()) == 1
    for batch, ids in users.acknowledged.items():
        assert sorted(map(job_id, by_batch[batch])) == ids
    for batch, jobs in by_batch.items():  # acknowledged or not, it is whole
        size, arguments = users.sent[batch]
        assert [job["Arguments"] for job in jobs] == [arguments] * size
    ended = set((users.work / "ended").read_text().split())
    for job in history:
        token = job["Environment"].removeprefix("TOKEN=") + str(job.get("GangIndex", ""))
        if job["JobStatus"] == JobStatus.COMPLETED:
            assert job["ExitCode"] == 0 and token in ended and job_id(job) not in users.removed
        else:
            assert "via negotiator rm" in job["RemoveReason"]


def test_nothing_is_lost_doubled_orphaned_or_half_started(tmp_path):
    work, rng, began = tmp_path / "work", random.Random(1), time.monotonic()
    (work / "locks").mkdir(parents=True)
    with closing(ForkedDaemon(tmp_path / "daemon", POLICY)) as daemon, ThreadPoolExecutor() as threads:
        users = Users(daemon.start(), work)
        turns = (users.submit, users.submit, users.meddle)
        busy = [threads.submit(users.keep, turn, seed) for seed, turn in enumerate(turns)]
        try:
            until(lambda: users.reserved and (work / "ended").exists())
            processes = [kill_and_restart(daemon, users, rng) for _ in range(KILLS)]
        finally:
            users.stopping = True
        for user in busy:
            user.result()
        daemon.client.release(constraint="true")
        until(lambda: not users.look(), seconds=300)

        history, seconds = daemon.client.history(), time.monotonic() - began
        check_history(history, users)
        assert not (work / "overlapped").exists() and not processes_in(work) and not users.half_started
        assert sum(usage_of(daemon).values()) <= 2 * CPUS * seconds  # a victim overlaps its successor
        assert "Traceback" not in daemon.log
        assert any("GangName" in job for job in history)
        ended = Counter((work / "ended").read_text().split())
        figures = {
            "kills": KILLS,
            "of them with processes running": sum(map(bool, processes)),
            "submissions acknowledged": len(users.acknowledged),
            "submissions cut short": len(users.sent) - len(users.acknowledged),
            "jobs": len(history),
            "gangs": len({job["GangName"] for job in history if "GangName" in job}),
            "runs": len((work / "started").read_text().split()),
            "evictions": len(daemon.client.evictions()),
            "jobs that reached their last line twice": sum(times > 1 for times in ended.values()),
            "seconds": round(seconds),
        }
        print("", *(f"{name}: {figure}" for name, figure in figures.items()), sep="\n")


def test_a_submit_that_a_kill_cuts_short_is_whole_or_absent(tmp_path):
    """Nothing runs here, so most kills land inside a submit."""
    rng, numbers, acknowledged = random.Random(2), count(), {}
    held = shell_job("true", "JobStatus = 5; Requirements = false")

    def submit_until_killed():
        with suppress(DaemonError):
            for batch in numbers:
                job = held.updated({"Batch": batch})
                gang = job.updated({"MyType": "Gang", "Replicas": 3})
                acknowledged[batch] = daemon.client.submit([job, job, gang])
        return batch

    with closing(ForkedDaemon(tmp_path, POLICY)) as daemon, ThreadPoolExecutor() as threads:
        daemon.start()
        stored_unanswered, clusters = 0, set()
        for _ in range(KILLS // 2):
            before = len(acknowledged)
            submitting = [threads.submit(submit_until_killed) for _ in range(3)]
            until(lambda before=before: len(acknowledged) > before)
            time.sleep(rng.uniform(0, 0.05))
            daemon.stop(signal.SIGKILL)
            cut_short = {each.result() for each in submitting}

            queued = defaultdict(list)
            jobs = daemon.start().client.jobs(attributes=["ClusterId", "ProcId", "Batch"])
            for job in jobs:
                queued[job["Batch"]].append(job_id(job))
            assert all(len(ids) == 5 for ids in queued.values())
            answered = dict(list(acknowledged.items())[before:])
            assert {batch: ids for batch, ids in queued.items() if batch not in cut_short} == answered
            given = {job["ClusterId"] for job in jobs}
            assert clusters.isdisjoint(given)
            clusters |= given
            stored_unanswered += len(cut_short & queued.keys())
            daemon.client.remove(constraint="true")
        assert "Traceback" not in daemon.log
    print(f"\nkills: {KILLS // 2}\nacknowledged: {len(acknowledged)}\nonly stored: {stored_unanswered}")


SANDBOXED = """
executable = job.sh
arguments = $(Cluster).$(Process)
should_transfer_files = YES
transfer_input_files = input
transfer_output_remaps = "result = results/$(Cluster).$(Process)"
output = results/$(Cluster).$(Process).out
checkpoint_exit_code = 85
log = jobs.log
request_disk = 1
queue 12
"""
# Two steps, with a checkpoint between them. Each adds the input to the result.
TWO_STEPS = """#!/bin/sh
cat input >> result; sleep 0.1
[ -e halfway ] || { mkdir halfway; exit 85; }
echo $1 >> result; echo $1
"""


def test_no_output_is_lost_torn_or_left_behind(tmp_path, monkeypatch):
    work, scratch, rng, data = tmp_path / "work", tmp_path / "scratch", random.Random(3), "x" * 2**20
    results = work / "results"
    results.mkdir(parents=True)
    scratch.mkdir()
    (work / "input").write_text(data)
    (work / "job.sh").write_text(TWO_STEPS)
    monkeypatch.chdir(work)
    monkeypatch.setenv("TMPDIR", str(scratch))
    jobs = []

    def check_whole(names):
        for name in names:
            assert (results / name).read_text() == f"{data * 2}{name}\n"

    with closing(ForkedDaemon(tmp_path / "daemon", POLICY)) as daemon:
        client = daemon.start().client
        for _ in range(KILLS):
            if len(client.jobs(attributes=["ProcId"])) < CPUS:
                jobs += client.submit(SANDBOXED)
            until(lambda: any(scratch.iterdir()) or not client.jobs(limit=1))
            time.sleep(rng.uniform(0, 0.5))
            daemon.stop(signal.SIGKILL)
            check_whole(name for name in jobs[-24:] if (results / name).exists())
            daemon.start()
        ended = client.wait(*jobs, timeout=300)
        assert daemon.stop() == 0
        assert "Traceback" not in daemon.log

    assert [job["ExitCode"] for job in ended] == [0] * len(jobs)
    check_whole(jobs)
    assert [(results / f"{job}.out").read_text() for job in jobs] == [f"{job}\n" for job in jobs]
    assert len(list(results.iterdir())) == 2 * len(jobs)
    assert [
        *scratch.iterdir(),
        *(daemon.state / "spool").iterdir(),
        *(daemon.state / "exits").iterdir(),
    ] == []
    events = Counter(re.findall(r"(?m)^00[05] \(.*?\)", (work / "jobs.log").read_text()))
    assert list(events.values()) == [1] * 2 * len(jobs)  # each job is submitted once, and ends once
    print(f"\nkills: {KILLS}\njobs: {len(jobs)}\nruns: {sum(job['NumJobStarts'] for job in ended)}")
