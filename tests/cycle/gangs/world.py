"""Gang ads in few words, and a pool that runs cycle after cycle on a virtual clock."""

from attrs import evolve

from classads.ad import ClassAd
from negotiator.model.gang.members import expand
from negotiator.model.jobs import JobKey, job_id
from negotiator.model.memory import Memory
from negotiator.pools.startd import actions, events
from negotiator.pools.startd.invariants import check
from negotiator.pools.startd.machine import ClaimMachine
from tests.cycle.scenario import NOW, decide, slot

SPONSORED = 'TARGET.Owner == "sponsor"'
MERGING = "ALLOW_PSLOT_PREEMPTION = true\n"


def gang(text, user="ann", cluster=7, name="train"):
    basics = f'MyType = "Gang"; Name = "{name}"; ClusterId = {cluster}'
    basics += f'; Owner = "{user}"; User = "{user}@example.org"'
    return ClassAd(f"[ {basics}; RequestCpus = 1; RequestMemory = 64; {text} ]")


def members(*arguments, **details):
    return expand(gang(*arguments, **details))


def racks(*sizes, **attributes):
    """`slot1@a0`, `slot1@a1`, ... in rack `a`, and so on."""
    return [
        slot(f"slot1@{rack}{number}", Rack=rack, **attributes)
        for rack, size in zip("abcdefgh", sizes, strict=False)
        for number in range(size)
    ]


def racks_of(plan, role=None):
    return "".join(sorted(match.slot[6] for match in plan.matches if role in (None, match.role)))


def detail(plan):
    (row,) = plan.unmatched
    return row.detail


class World:
    """A job runs for its `RunsFor` seconds, or for ever, and dies at SIGTERM."""

    def __init__(self, slots, policy="", memory=None):
        self.policy, self.memory, self.now = policy, memory or Memory(), NOW
        self.machine = ClaimMachine()
        self.jobs = {}
        self.running = {}
        self.started_at = {}
        self.evicted = []
        self.refused = []
        self.plan = None
        self.configure(slots)

    def configure(self, slots):
        self.send(events.Configured(slots))

    def submit(self, ads):
        self.jobs |= {job_id(job): job for ad in ads for job in expand(ad)}

    def finish(self, *jobs):
        for job in jobs:
            self.send(events.Exited(JobKey(job)))

    def negotiate(self):
        queue = [ad.updated({"JobStatus": 2 if job in self.running else 1}) for job, ad in self.jobs.items()]
        memory = evolve(self.memory, in_flight=self.machine.in_flight())
        self.plan = decide(self.machine.slot_ads(), queue, self.policy, self.now, memory=memory)
        self.memory = self.plan.memory
        return self.plan

    def deliver(self):
        self.send(events.Planned(self.plan.matches, self.plan.evictions))

    def cycle(self, after=0):
        self.now += after
        self.send(events.TimePassed())
        ends = {job: self.started_at[job] + self.jobs[job].number("RunsFor", 1e9) for job in self.running}
        self.finish(*(job for job, end in ends.items() if end <= self.now))
        self.negotiate()
        self.deliver()
        return self.plan

    def stands_still(self):
        before = dict(self.running)
        plans = [self.cycle(after=60) for _ in range(5)]
        return self.running == before and not any(plan.matches or plan.evictions for plan in plans)

    def count(self, cluster):
        return sum(job.startswith(f"{cluster}.") for job in self.running)

    def send(self, event):
        done = self.machine.handle(event, self.now)
        check(self.machine)
        for action in done:
            match action:
                case actions.Start(match=match):
                    self.running[match.job], self.started_at[match.job] = match.slot, self.now
                case actions.Refused(match=match):
                    self.refused.append(match.job)
                case actions.Finished(job=job):
                    del self.running[job.id], self.jobs[job.id]
                case actions.Requeue(job=job):
                    del self.running[job.id]
                case actions.EvictionEnded(record=record):
                    self.evicted.append(record.job.id)
        self.finish(*(action.job.id for action in done if isinstance(action, actions.Terminate)))
