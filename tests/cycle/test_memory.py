"""What one cycle remembers for the next."""

import pytest

from negotiator.model.jobs import JobKey
from tests.cycle.scenario import NOW, accounts, claimed, counts, decide, jobs, pairs, pslot, slot, slots

SPONSOR = 'TARGET.Owner == "alice"'


def test_a_limit_holds_while_the_slot_ads_are_a_cycle_stale():
    queue, policy = jobs("alice", 10, ConcurrencyLimits="db"), "DB_LIMIT = 2"
    first = decide(slots(10), queue, policy)
    stale = decide(slots(10), queue, policy, NOW + 60, memory=first.memory)
    running = {match.slot: match.job for match in first.matches}
    pool = [
        claimed(ad, "alice", running[ad["Name"]], ConcurrencyLimits="db") if ad["Name"] in running else ad
        for ad in slots(10)
    ]
    fresh = decide(pool, queue[2:], policy, NOW + 90, memory=stale.memory)

    assert (len(first.matches), stale.matches, fresh.matches) == (2, (), ())
    assert (len(stale.memory.in_flight), fresh.memory.in_flight) == (2, ())
    assert fresh.shares[0].usage == 2


def test_room_in_flight_is_not_matched_twice():
    pool = [pslot("slot1@a", 4)]
    first = decide(pool, jobs("alice", 3))

    second = decide(pool, jobs("alice", 3) + jobs("bob", 3, cluster=2), memory=first.memory)

    assert counts(second) == {"bob": 1}


def test_a_match_that_never_ran_expires_or_is_settled():
    first = decide(slots(1), jobs("alice"))
    refused = first.memory.settled({JobKey("1.0")})

    assert not decide(slots(1), jobs("alice"), now=NOW + 119, memory=first.memory).matches
    assert decide(slots(1), jobs("alice"), now=NOW + 120, memory=first.memory).matches
    assert decide(slots(1), jobs("alice"), now=NOW + 1, memory=refused).matches


def test_a_victim_cannot_take_back_the_room_that_it_left():
    room = slot("slot1@a", Rank=SPONSOR)
    first = decide([claimed(room, "guest", "2.0")], jobs("alice"))

    second = decide([room], jobs("alice") + jobs("guest", cluster=2), now=NOW + 5, memory=first.memory)

    (eviction,) = first.evictions
    assert (eviction.job, eviction.by, eviction.reason, eviction.retires_at) == ("2.0", "1.0", "rank", NOW)
    assert not second.matches


def test_priority_moves_half_way_to_usage_in_a_half_life():
    pool = [claimed(ad, "alice") for ad in slots(10)]
    first = decide(pool, [], memory=accounts(alice={"real_priority": 2}, gone={"real_priority": 8}))

    later = decide(pool, [], "PRIORITY_HALFLIFE = 100", NOW + 100, memory=first.memory).memory.accounts

    assert first.shares[0].priority == 2000
    assert later["alice@example.org"].real_priority == pytest.approx(6)
    assert later["alice@example.org"].accumulated_usage == 1000
    assert later["gone@example.org"].real_priority == pytest.approx(4)


def test_a_start_delay_counts_from_when_room_was_last_freed():
    def pool(free):
        return [pslot("slot1@a", free, Requirements="time() - RoomFreedAt >= 30")]

    memory = decide(pool(0), []).memory
    outcomes = []
    for seconds in (100, 129, 130):
        plan = decide(pool(2), jobs("guest"), now=NOW + seconds, memory=memory)
        memory = plan.memory
        outcomes.append(pairs(plan))

    assert outcomes == [{}, {}, {"1.0": "slot1@a"}]
