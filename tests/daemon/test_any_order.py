"""Any order of commands, cycles and restarts, on the daemon's own parts: real SQLite and real processes."""

import os
import shutil
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from classads.errors import InputError
from negotiator.daemon.service import Options, Service
from negotiator.model.events import Evicted
from negotiator.model.jobs import JobStatus, job_id
from negotiator.pools.schedd import changes
from negotiator.pools.schedd.callers import Caller
from negotiator.pools.schedd.job_states import GATED, is_placed, status_of
from negotiator.pools.startd import invariants
from negotiator.pools.startd.machine import ClaimMachine
from negotiator.store import history
from negotiator.store.claims import load_claims
from negotiator.store.jobs import JobTable
from policies.loading import load_text
from tests.daemon.forking import LONG
from tests.daemon.running import BASE_POLICY, processes_in, shell_job, until

POLICY = f"{BASE_POLICY}RANK = TARGET.Level\nALLOW_PSLOT_PREEMPTION = true\nSAVED_CYCLES_MAX_MB = 0\n"
ADMINISTRATOR = Caller(os.geteuid(), "admin")
has_jobs = precondition(lambda self: self.queued)
any_one = st.integers(0, 100)


def spelled(jobs):
    """The order of attributes is not stored."""
    return {name: {attribute: job.text(attribute) for attribute in job} for name, job in jobs.items()}


class Pool(RuleBasedStateMachine):
    """A cluster is held or removed as a whole. The model is which jobs are queued, held and removed."""

    def __init__(self):
        super().__init__()
        self.work = Path(tempfile.mkdtemp())
        self.policy, self.cleanup = POLICY, ExitStack()
        self.queued, self.held, self.removed = {}, set(), set()
        self.last_cluster, self.usage = 0, {}
        self.start()

    def start(self):
        self.service = Service(Options(self.work / "state", lambda: load_text(self.policy)), self.cleanup)
        self.pool = self.service.pool
        self.driver = self.pool._driver

    def teardown(self):
        self.cleanup.close()
        assert not processes_in(self.work)
        shutil.rmtree(self.work)

    @rule(size=st.integers(1, 3), is_gang=st.booleans(), level=st.integers(0, 2))
    def submit(self, size, is_gang, level):
        kinds = [f'MyType = "Gang"; Replicas = {size}'] if is_gang else ["A = 1"] * size
        common = f'Level = {level}; AccountingGroup = "team{level}"; RequestDisk = 1'
        ads = [shell_job("exec sleep 600", f"{common}; {kind}") for kind in kinds]
        ids = self.pool.queue.submit(ADMINISTRATOR, ads, None, str(self.work), print)
        self.last_cluster += 1
        assert ids == [f"{self.last_cluster}.{proc}" for proc in range(size)]
        self.queued[self.last_cluster] = ids

    @rule()
    def cycle(self):
        self.service.cycles.run(self.service.policy)
        self.pool.tick()

    @precondition(lambda self: any(map(is_placed, self.pool.jobs())))
    @rule()
    def evict(self):
        """By a gang that outranks all others."""
        self.submit(size=2, is_gang=True, level=3 + self.last_cluster)
        self.cycle()

    @has_jobs
    @rule(which=any_one)
    def remove(self, which):
        ids = self.queued.pop(self.cluster(which))
        assert self.change(ids, changes.removal) == ids
        self.removed.update(ids)
        self.held -= {*ids}

    @has_jobs
    @rule(which=any_one)
    def hold_or_release(self, which):
        ids = self.queued[self.cluster(which)]
        assert self.change(ids, changes.releasing if ids[0] in self.held else changes.holding) == ids
        self.held ^= {*ids}

    @rule(cpus=st.integers(2, 4), extra=st.sampled_from(["", "MAXJOBRETIREMENTTIME = 3600", "START = ("]))
    def reconfig(self, cpus, extra):
        before, self.policy = self.policy, f"{POLICY}NUM_CPUS = {cpus}\n{extra}"
        try:
            self.service.reconfigure()
        except InputError:
            assert extra == "START = ("
            self.policy = before

    @rule()
    def restart(self):
        events = list(self.service.events.newest_first(Evicted))
        self.cleanup.close()
        assert not processes_in(self.work)
        self.start()
        assert len(list(self.service.events.newest_first(Evicted))) >= len(events)

    @invariant()
    def all_is_in_order(self):
        self.service.state_writer.request(self.check_the_books)
        until(lambda: self.service.state_writer.request(self.is_at_rest))

    def check_the_books(self):
        """These hold at any moment."""
        database, jobs = self.service.database, self.pool.queue.table.published
        invariants.check(self.driver.machine)
        assert spelled(JobTable(database).published) == spelled(jobs)
        assert ClaimMachine(load_claims(database)).registry.running == self.driver.machine.registry.running
        placed = {name for name, job in jobs.items() if is_placed(job)}
        assert placed == {key.id for key in self.driver.machine.registry.running}

        everywhere = [*jobs.values(), *history.newest_first(database)]
        queued = [name for ids in self.queued.values() for name in ids]
        assert sorted(map(job_id, everywhere)) == sorted([*queued, *self.removed])
        for status, expected in ((JobStatus.HELD, self.held), (JobStatus.REMOVED, self.removed)):
            assert {job_id(job) for job in everywhere if status_of(job) is status} == expected

        usage = {name: account.accumulated_usage for name, account in self.service.accounts().items()}
        assert all(usage[name] >= before for name, before in self.usage.items())
        self.usage = usage

    def is_at_rest(self):
        """Once signalled jobs have gone: one process for each running job, and each gang whole or absent."""
        jobs, gangs = self.pool.jobs(), defaultdict(set)
        for job in jobs:
            if "GangName" in job:
                gangs[job["ClusterId"]].add(is_placed(job))
        running = [job for job in jobs if status_of(job) is JobStatus.RUNNING and GATED not in job]
        is_even = len(running) == sum(map(is_placed, jobs)) == len(processes_in(self.work))
        return is_even and all(len(states) == 1 for states in gangs.values())

    def cluster(self, which):
        return list(self.queued)[which % len(self.queued)]

    def change(self, ids, change):
        return self.pool.queue.change(ADMINISTRATOR, ids, change("a test")).changed


TestPool = Pool.TestCase
TestPool.settings = settings(
    max_examples=20 if LONG else 5, stateful_step_count=40 if LONG else 25, phases=[Phase.generate]
)
