"""The slot ads that are kept between cycles are those that a fresh read would give."""

from contextlib import suppress
from random import Random

import pytest

from classads.parser import parse
from negotiator.cycle.negotiation import Negotiator, negotiate
from negotiator.model.snapshot import Snapshot
from negotiator.pools.htcondor.peers.claim_ids import ClaimIds
from negotiator.pools.htcondor.peers.collector import CLAIMS, SLOTS
from negotiator.pools.htcondor.query.pool_query import PoolQuery
from negotiator.pools.protocol import PoolError
from tests.cycle.scenario import NOW, STOCK, claimed, jobs, pslot, slot
from tests.pools.htcondor.query.stand_ins import MemoryCollector

NO_PREEMPTION = STOCK + "NEGOTIATOR_CONSIDER_PREEMPTION = false\n"
POLICIES = (
    NO_PREEMPTION,
    NO_PREEMPTION + "NEGOTIATOR_SLOT_CONSTRAINT = Shift < 3",
    NO_PREEMPTION + "NEGOTIATOR_POST_JOB_RANK = Shift",
    STOCK,
    STOCK + "PREEMPTION_REQUIREMENTS = RemoteUserPrio > 0",
)
JOBS = [*jobs("alice", 3), *jobs("bob", 3, cluster=2, cpus=2)]
LONG_AGO = 1_000_000  # the claim ids' reader distrusts times that are ahead of its own clock


class ChangingPool:
    """Slots come, change and go. Their clocks may be wrong, and two machines may use one name."""

    def __init__(self, seed):
        self.rng, self.clock, self.updates = Random(seed), LONG_AGO, 0
        self.collector = MemoryCollector(self.rng.choice(POLICIES))
        for _ in range(15):
            self.update()

    def update(self):
        rng = self.rng
        self.clock += rng.choice((0, 0, 1, 60))
        self.updates += 1
        machine, kind = f"n{rng.randrange(6)}", rng.randrange(4)
        if kind:
            ad = slot(
                f"slot1_{kind}@{machine}", DynamicSlot=True, Rank=rng.choice((0, 0, "TARGET.RequestCpus"))
            )
            ad = claimed(ad, rng.choice(("carol", "dave"))) if rng.random() < 0.8 else ad
        else:
            ad = pslot(f"slot1@{machine}", rng.randrange(4))
        stamps = {
            "MyAddress": f"<10.0.0.{rng.choice((2, 2, 2, 2, 3))}:9618>",
            "LastHeardFrom": self.clock + rng.choice((0, 0, 0, 0, -500, 500)),
            "UpdateSequenceNumber": self.updates,
            "Shift": rng.randrange(4),
        }
        self.collector.advertise(ad.updated(stamps), f"id{self.updates}")

    def change(self):
        keys, chance = list(self.collector.tables[SLOTS.command]), self.rng.random()
        if chance < 0.03:  # the collector restarts
            for key in keys:
                self.collector.invalidate(key)
        elif chance < 0.25 and keys:
            self.collector.invalidate(self.rng.choice(keys))
        else:
            self.update()

    def disturb(self, query):
        """What can happen between two queries of one cycle."""
        if query.command != CLAIMS.command and (chance := self.rng.random()) < 0.6:
            self.change()
            if chance < 0.1:
                raise PoolError("the collector failed")


@pytest.mark.parametrize("seed", range(8))
def test_the_kept_pool_equals_a_fresh_read(seed):
    pool, claim_ids, negotiator = ChangingPool(seed), ClaimIds(), Negotiator()
    kept = PoolQuery(pool.collector, claim_ids)
    for step in range(20):
        for _ in range(pool.rng.randrange(6)):
            pool.change()
        if pool.rng.random() < 0.2:  # a reconfig
            pool.collector = MemoryCollector(pool.rng.choice(POLICIES), pool.collector.tables)
            kept.use(pool.collector)
        if pool.rng.random() < 0.3:
            pool.collector.before_query = pool.disturb
            with suppress(PoolError):
                kept.read()
            pool.collector.before_query = lambda query: None

        slots, fresh = kept.read().slots, PoolQuery(pool.collector, ClaimIds()).read().slots

        assert sorted(map(_accounted, slots)) == sorted(map(_accounted, fresh))
        private = pool.collector.tables[CLAIMS.command]
        for ad in slots:
            assert claim_ids.listed(ad) == [private[ad["Name"], ad["MyAddress"]]["ClaimId"]]
        if len({ad["Name"] for ad in slots}) == len(slots):
            now, policy = NOW + 60 * step, pool.collector.site.policy
            whole = Snapshot(pool.collector.tables[SLOTS.command].values(), JOBS, now)
            assert negotiator.negotiate(Snapshot(slots, JOBS, now), policy) == negotiate(whole, policy)


def _accounted(ad):
    """A claim that was read by name has more attributes than it needs."""
    is_claim = "DynamicSlot" in ad and "RemoteUser" in ad
    return str(ad.projected(("Name", "MyAddress", "State", "RemoteUser", "Cpus")) if is_claim else ad)


def busy_pool(policy=NO_PREEMPTION):
    collector = MemoryCollector(policy)
    for number in range(1, 21):
        collector.advertise(claim(number, heard=LONG_AGO + number))
    collector.advertise(pslot("slot1@a", 0, MyAddress="<a>", LastHeardFrom=LONG_AGO))
    return collector


def claim(number, heard, user="carol"):
    ad = slot(f"slot1_{number}@a", DynamicSlot=True, MyAddress="<a>", LastHeardFrom=heard)
    return claimed(ad, user, TotalJobRunTime=heard)


def names_read(collector):
    read = (ads for query, ads in collector.served if query.command == SLOTS.command and len(query.names) > 3)
    return sorted(ad["Name"] for ads in read for ad in ads)


def test_only_what_was_heard_from_is_read_and_a_mere_heartbeat_changes_no_object():
    query = PoolQuery(collector := busy_pool())
    before = query.read().slots_by_name
    collector.advertise(claim(3, LONG_AGO + 60))
    collector.advertise(claim(4, LONG_AGO - 900, "dave"))  # forwarded late
    collector.served.clear()

    after = query.read()

    assert names_read(collector) == ["slot1_20@a", "slot1_3@a", "slot1_4@a"]  # the first was the newest
    assert [name for name, ad in after.slots_by_name.items() if ad is not before[name]] == ["slot1_4@a"]
    assert [ad["RemoteUser"] for ad in after.changed_slots] == ["dave@example.org"]


def test_a_claim_is_read_in_full_only_if_a_rule_could_preempt_it():
    for policy, is_judged in ((NO_PREEMPTION, False), (STOCK, False), (POLICIES[-1], True)):
        slots = PoolQuery(busy_pool(policy)).read().slots_by_name

        assert ("Requirements" in slots["slot1_1@a"], "Requirements" in slots["slot1@a"]) == (is_judged, True)


def test_a_full_read_mends_and_counts_what_changed_unannounced(caplog):
    query = PoolQuery(collector := busy_pool(NO_PREEMPTION + "NEGOTIATOR_FULL_READ_INTERVAL = 0"), ClaimIds())
    query.read()
    collector.advertise(claim(3, LONG_AGO + 3, "dave"))

    def update_during_the_full_read(asked):
        if asked.command == CLAIMS.command and asked.constraint is None:
            collector.advertise(claim(5, LONG_AGO + 60, "erin"))

    collector.before_query = update_during_the_full_read
    slots = query.read().slots_by_name

    assert [slots[f"slot1_{n}@a"]["RemoteUser"] for n in (3, 5)] == ["dave@example.org", "erin@example.org"]
    health = collector.peers.health()
    assert (health.full_reads, health.stale_slots) == (1, 1)
    assert "without a new LastHeardFrom, such as slot1_3@a" in caplog.text


def test_a_new_claim_id_is_never_paired_with_an_older_ad():
    query = PoolQuery(collector := busy_pool(POLICIES[-1]), claim_ids := ClaimIds())
    query.read()
    collector.advertise(claim(3, LONG_AGO + 3, "dave"), "new-id")  # its public ad keeps its old date
    key = "slot1_3@a", "<a>"
    private = collector.tables[CLAIMS.command]
    private[key] = private[key].updated({"LastHeardFrom": LONG_AGO + 60})

    ad = query.read().slots_by_name["slot1_3@a"]

    assert (ad["RemoteUser"], claim_ids.listed(ad)) == ("dave@example.org", ["new-id"])


def test_an_attribute_that_a_slot_begins_to_mention_is_read_of_all_that_can_match():
    query = PoolQuery(collector := busy_pool())
    collector.advertise(slot("slot1@b", Badge=1, LastHeardFrom=LONG_AGO))
    assert "Badge" not in query.read().slots_by_name["slot1@b"]
    collector.served.clear()

    query.projection.learn_from_jobs([JOBS[0].updated({"Rank": parse("TARGET.Badge")})])

    assert query.read().slots_by_name["slot1@b"]["Badge"] == 1
    assert not {"slot1_1@a", "slot1_2@a"} & set(names_read(collector))


def test_a_reconfig_reads_again_only_what_its_policy_needs():
    query = PoolQuery(collector := busy_pool())
    before = query.read().slots_by_name

    query.use(MemoryCollector(NO_PREEMPTION + "NEGOTIATOR_POST_JOB_RANK = LastHeardFrom", collector.tables))
    after = query.read().slots_by_name

    assert after["slot1_1@a"] is before["slot1_1@a"]
    assert "LastHeardFrom" in after["slot1@a"]
