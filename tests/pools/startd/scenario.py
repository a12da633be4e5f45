"""A claim machine on a virtual clock, checked and stored after every step."""

from classads.ad import ClassAd
from classads.parser import parse
from negotiator.model.jobs import JobKey
from negotiator.model.plan import Cause, Eviction, Match
from negotiator.pools.embedded.host import Host
from negotiator.pools.embedded.slots import configure
from negotiator.pools.startd import events
from negotiator.pools.startd.ads import as_of
from negotiator.pools.startd.invariants import check
from negotiator.pools.startd.machine import ClaimMachine
from policies.loading import load_text

HOST = Host("a", cpus=4, memory=4096, disk=1_000_000)
T0 = 1_000_000
SPONSORED = 'RANK = TARGET.Owner == "sponsor"\nMAXJOBRETIREMENTTIME = 100\nMachineMaxVacateTime = 10\n'


def match(job, slot="slot1@a", *, owner="guest", cpus=1, gpus=0, victims=(), gang=None, **attributes):
    cluster, proc = job.split(".")
    ad = ClassAd(
        {"ClusterId": int(cluster), "ProcId": int(proc), "Owner": owner, "User": f"{owner}@x"}
        | {"RequestCpus": cpus, "RequestMemory": 100, "RequestDisk": 1, "RequestGpus": gpus}
        | {name: parse(str(text)) for name, text in attributes.items()}
    )
    takes = {"cpus": cpus, "memory": 100, "disk": 1} | ({"gpus": gpus} if gpus else {})
    preempts = Cause.RANK if victims else None
    return Match(job, slot, f"{owner}@x", ad, preempts, gang, takes=takes, victims=tuple(victims), cost=cpus)


def eviction(job, slot, by=None, reason=Cause.RANK):
    return Eviction(job, slot, "guest@x", by, reason, 0, "sponsor@x" if by else None, "RANK 1 beats 0")


def told(actions):
    """`["Start 1.0", ...]`"""

    def job_of(action):
        return action.match.job if hasattr(action, "match") else getattr(action, "record", action).job.id

    return [f"{type(action).__name__} {job_of(action)}" for action in actions]


class Pool:
    def __init__(self, policy=""):
        self.machine = ClaimMachine()
        self.now = T0
        self.records = {}
        self.actions = []
        self.configure(policy)

    def send(self, event):
        self.actions = self.machine.handle(event, self.now)
        check(self.machine)
        deadline = self.machine.next_deadline()
        assert deadline is None or deadline > self.now
        self.records |= self.machine.take_changes()
        self.records = {key: text for key, text in self.records.items() if text is not None}
        return told(self.actions)

    def configure(self, policy):
        return self.send(configure(load_text(policy), HOST))

    def plan(self, *matches, evictions=()):
        """As a cycle would, it lists an eviction for each victim that it sees."""
        seen = {ad["Name"]: ad.string("JobId") for ad in self.machine.slot_ads()}
        implied = [eviction(seen.get(name), name, each.job) for each in matches for name in each.victims]
        return self.send(events.Planned(matches, [*implied, *evictions]))

    def at(self, seconds):
        self.now = T0 + seconds
        return self.send(events.TimePassed())

    def exit(self, job, **details):
        return self.send(events.Exited(JobKey(job), **details))

    def cancel(self, job):
        return self.send(events.Cancelled(JobKey(job)))

    def advertise(self, *texts):
        return self.send(events.Advertised([ClassAd(text) for text in texts]))

    def reload(self):
        self.machine = ClaimMachine(self.records)

    @property
    def deadline(self):
        deadline = self.machine.next_deadline()
        return deadline and deadline - T0

    @property
    def ads(self):
        return {ad["Name"]: as_of(ad, self.now) for ad in self.machine.slot_ads()}

    def says(self, name, *attributes):
        return tuple(self.ads[name].get(attribute) for attribute in attributes)
