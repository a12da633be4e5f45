"""A cycle on the kept state equals a cold one that takes no shortcut, whatever happens to the pool."""

from collections import Counter
from random import Random

import pytest
from attrs import evolve

from classads.ad import ClassAd
from classads.parser import parse
from classads.scalar import evaluate
from classads.values import is_true
from negotiator.cycle.build_plan import plan_of
from negotiator.cycle.negotiation import Negotiator, run_cycle
from negotiator.cycle.slots import claims
from negotiator.cycle.slots.never import NeverMatchCache
from negotiator.cycle.slots.verdicts import RequestTable
from negotiator.cycle.state import screen
from negotiator.cycle.state.cycle import Cycle
from negotiator.model.attributes import CLAIM_KEYS
from negotiator.model.jobs import job_id
from negotiator.model.memory import Memory
from negotiator.model.requests import ResourceRequest, ranges_of
from negotiator.model.snapshot import Snapshot
from policies.loading import load_text
from tests.cycle.gangs.world import members
from tests.cycle.invariants import check_plan
from tests.cycle.scenario import FITS, NOW, STOCK, claimed, jobs, pslot, slot

USERS = ("alice", "g.bob", "g.carol")
POLICIES = (
    "",
    STOCK,
    "NEGOTIATOR_CONSIDER_PREEMPTION = false\nDB_LIMIT = 6",
    "PREEMPTION_REQUIREMENTS = RemoteUserResourcesInUse > SubmitterUserResourcesInUse",
    'NEGOTIATOR_SLOT_CONSTRAINT = Site != "c"\nSLOT_WEIGHT = Cpus + Memory / 1024',
    "NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT = time() < Closes",
    "GROUP_NAMES = g\nGROUP_QUOTA_g = 20\nNEGOTIATOR_USE_SLOT_WEIGHTS = false",
)
STARTS = (
    FITS,
    f"{FITS} && time() + TARGET.Hours * 100 < Closes",
    f"{FITS} && CurrentTime - Closes >= -TARGET.Hours * 50",
    f"{FITS} && (time() < Closes || TARGET.Hours == 1) && stringListMember(Site, TARGET.Sites)",
    f"{FITS} && !(time() < Closes)",
    f"{FITS} && time() % 200 < 100",
    f"{FITS} && time() - (RoomFreedAt ?: 0) >= 20",
    f"MY.Cpus > 0 && {FITS}",
    f"{FITS} && (Cpus > 2 || TARGET.Hours > 2)",
    f"{FITS} && TARGET.SubmitterUserResourcesInUse < 9",
    f"{FITS} && TARGET.ProcId != 1",
)
WISHES = ("true", "true", 'TARGET.Site != "a"', "TARGET.Cpus == 1", f"time() > {NOW + 300}", "Memory > 9999")


class World:
    """A nearly full pool in which matches start, jobs end, and machines and clusters come and go."""

    def __init__(self, seed):
        self.rng = rng = Random(seed)
        self.policy = load_text(POLICIES[seed % len(POLICIES)])
        self.starts = [FITS, *rng.sample(STARTS, rng.choice((1, 2)))][rng.randrange(2) :]
        self.slots, self.queue, self.members = {}, {}, {}
        self.now, self.memory, self.count = NOW, Memory(), 0
        for _ in range(12):
            self.add_machine()
        for _ in range(14):
            self.add_cluster()

    def number(self):
        self.count += 1
        return self.count

    def add_machine(self):
        rng, name = self.rng, f"slot1@n{self.number():03}"
        own = {
            "Site": rng.choice("abc"),
            "Closes": NOW + rng.randrange(700),
            "Requirements": rng.choice(self.starts),
        }
        own["Rank"] = 'TARGET.Owner == "alice"' if rng.random() < 0.1 else 0
        self.slots[name] = slot(name, **own) if rng.random() < 0.2 else pslot(name, 4, **own)
        for _ in range(rng.choice((2, 4, 4)) if self.slots[name].flag("PartitionableSlot") else 1):
            self.start(name, rng.choice(USERS), f"{1000 + self.number()}.0", {"cpus": 1, "memory": 512})

    def add_cluster(self):
        rng, number = self.rng, self.number()
        wishes = {
            "Sites": rng.choice(("a", "a,b", "c")),
            "Hours": rng.randrange(5),
            "Requirements": rng.choice(WISHES),
        }
        wishes |= {"ConcurrencyLimits": "db"} if rng.random() < 0.2 else {}
        ads = jobs(rng.choice(USERS), rng.randrange(1, 6), number, rng.choice((1, 1, 1, 2, 4, 64)), **wishes)
        if rng.random() < 0.1:
            self.members |= {
                job_id(ad): ad for ad in members("Replicas = 2", cluster=number, name=f"g{number}")
            }
        else:
            self.queue[number] = ads if number % 2 else self.as_request(ads)

    @staticmethod
    def as_request(ads):
        return ResourceRequest(ads[0], len(ads), ranges_of((ad["ClusterId"], ad["ProcId"]) for ad in ads))

    def start(self, name, user, job, takes):
        parent, claim = self.slots[name], {"JobStart": self.now - self.rng.randrange(99)}
        claim |= {"ConcurrencyLimits": "db"} if self.rng.random() < 0.1 else {}
        if parent.flag("PartitionableSlot"):
            self.slots[name] = parent.updated({key: parent[key] - amount for key, amount in takes.items()})
            name = name.replace("@", f"_{self.number()}@")
            claim |= {**takes, "Name": name, "PartitionableSlot": False, "DynamicSlot": True}
        self.slots[name] = claimed(parent, user, job, **claim)

    def end(self, name):
        ad = self.slots.pop(name)
        self.members.pop(ad.string("JobId"), None)
        if not ad.flag("DynamicSlot"):
            self.slots[name] = ad.without("RemoteUser", "AccountingGroup", "JobId").updated(
                {"State": "Unclaimed"}
            )
        elif parent := self.slots.get(f"slot1@{ad['Machine']}"):
            self.slots[parent["Name"]] = parent.updated(
                {key: parent[key] + ad[key] for key in ("Cpus", "Memory")}
            )

    def snapshot(self):
        slots = self.rng.sample(list(self.slots.values()), len(self.slots))
        single = [ad for ads in self.queue.values() if isinstance(ads, list) for ad in ads]
        requests = tuple(it for it in self.queue.values() if isinstance(it, ResourceRequest))
        return Snapshot(
            slots, [*single, *self.members.values()], self.now, memory=self.memory, requests=requests
        )

    def carry_out(self, plan):
        """Most matches start at once. The rest stay in flight."""
        self.memory = plan.memory
        for match in plan.matches:
            if match.victims or (not match.gang and self.rng.random() < 0.2):
                continue
            self.start(match.slot, match.submitter.partition("@")[0], match.job, match.takes)
            if match.job in self.members:
                self.members[match.job] = self.members[match.job].updated({"JobStatus": 2})
                continue
            ads = self.queue.pop(number := match.ad["ClusterId"])
            if left := [ad for ad in (ads if number % 2 else ads.jobs()) if job_id(ad) != match.job]:
                self.queue[number] = left if number % 2 else self.as_request(left)

    def move_on(self):
        rng = self.rng
        self.now += rng.choice((0, 1, 15, 50, 50, 130, -20))
        busy = [name for name, ad in self.slots.items() if "RemoteUser" in ad]
        for name in rng.sample(busy, min(len(busy), rng.randrange(3))):
            self.end(name)
        rng.choice((self.add_cluster, self.add_cluster, self.add_machine, self.lose_a_slot, *[int] * 4))()
        if rng.random() < 0.1:  # the collector restarts, so that every ad is read anew
            self.slots = {name: ClassAd(str(ad)) for name, ad in self.slots.items()}
        if rng.random() < 0.05:
            self.policy = load_text(rng.choice(POLICIES))

    def lose_a_slot(self):
        del self.slots[self.rng.choice(sorted(self.slots))]


def without_shortcuts(snapshot, policy):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Cycle, "screen", None)
        return plan_of(run_cycle(snapshot, policy))


@pytest.fixture
def shortcuts(monkeypatch):
    """Lets the screen work in a small pool, and counts how often what was kept is used."""
    monkeypatch.setattr(screen, "FEWEST_REQUESTS", 0)
    monkeypatch.setattr(screen, "CREDIT_FOR_A_REQUEST", 3)
    used = Counter()

    def counting(owner, name):
        method = getattr(owner, name)

        def counted(*arguments, **named):
            answer = method(*arguments, **named)
            used[name] += bool(answer)
            return answer

        monkeypatch.setattr(owner, name, counted)

    for owner, name in ((screen.Screen, "rules_out"), (RequestTable, "kept"), (NeverMatchCache, "find")):
        counting(owner, name)
    return used


@pytest.mark.parametrize("first_seed", range(0, 21, 7))
def test_a_cycle_on_the_kept_state_equals_a_cold_one(first_seed, shortcuts):
    for seed in range(first_seed, first_seed + 7):
        world, warm = World(seed), Negotiator()
        for turn in range(8):
            snapshot = world.snapshot()

            plan = warm.negotiate(snapshot, world.policy)

            assert plan == without_shortcuts(snapshot, world.policy), (seed, turn)
            check_plan(snapshot.job_by_job(), world.policy, plan)
            world.carry_out(plan)
            world.move_on()
    assert min(shortcuts[name] for name in ("rules_out", "kept", "find")) > 5


@pytest.mark.parametrize("seed", range(7))
def test_a_claim_that_no_job_can_take_is_decided_alike_from_its_accounting_alone(seed):
    world = World(seed)
    snapshot, constraint = world.snapshot(), claims.unpreemptable(world.policy)
    lean = [is_true(evaluate(constraint, ad)) for ad in snapshot.slots]
    keys = sorted({*CLAIM_KEYS, "site", "closes"})
    slots = [ad.projected(keys) if is_lean else ad for ad, is_lean in zip(snapshot.slots, lean, strict=True)]

    assert lean == [claims.is_unpreemptable(ad, world.policy) for ad in snapshot.slots]
    assert any(lean) or world.policy.preemption_requirements is not parse("false")
    assert Negotiator().negotiate(evolve(snapshot, slots=slots), world.policy) == without_shortcuts(
        snapshot, world.policy
    )


def test_reasons_that_are_first_asked_for_after_a_later_cycle_are_refused():
    negotiator, policy = Negotiator(), load_text("")
    snapshot = Snapshot([slot("slot1@a")], jobs("alice", 2), NOW)
    _, earlier = negotiator.decide(snapshot, policy)
    _, later = negotiator.decide(snapshot, policy)

    assert len(later().unmatched) == 1
    with pytest.raises(RuntimeError, match="a later cycle"):
        earlier()
