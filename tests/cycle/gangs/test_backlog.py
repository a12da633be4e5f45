"""A long queue of gangs is judged by counting, which changes no decision."""

from random import Random

import pytest

from negotiator import Snapshot, negotiate
from negotiator.cycle.gangs import backlog, domains, kinds, problem
from negotiator.cycle.negotiation import Negotiator
from negotiator.model.plan import Reason
from policies.loading import load_text
from tests.cycle.gangs.test_any_workload import arrival, random_world
from tests.cycle.gangs.world import gang
from tests.cycle.scenario import NOW, accounts, claimed, decide, reasons, slots


def queue(count, text="Replicas = 3"):
    return [gang(f"{text}; RequestMemory = {n + 1}", "ann", n + 1, f"g{n}") for n in range(count)]


def decisions(seed):
    rng = Random(seed)
    world = random_world(rng)
    for cluster in range(1, 15):
        world.submit(arrival(rng, cluster))
    for _ in range(8):
        plan = world.cycle(after=120)
        permanent = {job for row in plan.unmatched if row.permanent for job in row.jobs}
        yield plan.matches, plan.evictions, plan.reservations, permanent


@pytest.mark.parametrize("seed", range(5))
def test_counting_and_searching_decide_alike(seed, monkeypatch):
    searched = list(decisions(seed))
    monkeypatch.setattr(backlog, "LONG_QUEUE", 0)

    assert list(decisions(seed)) == searched


@pytest.mark.parametrize("seed", range(5, 8))
def test_sharing_evaluations_between_gangs_changes_no_decision(seed, monkeypatch):
    shared = list(decisions(seed))
    for module in (kinds, domains):
        monkeypatch.setattr(module, "reused", lambda cycle, question, job, reads, work: work(reads))

    assert list(decisions(seed)) == shared


def test_a_waiting_gang_is_searched_for_again_only_when_it_has_the_places(monkeypatch):
    searches, place = [], problem.place_with_affinity
    monkeypatch.setattr(problem, "place_with_affinity", lambda *given: searches.append(1) or place(*given))
    pool, waiting, policy = slots(3), queue(30), load_text("RESERVATION_MAX_COUNT = 0")
    full, engine = [claimed(ad, "bob") for ad in pool], Negotiator()
    engine.negotiate(Snapshot(full, waiting, NOW), policy)
    searches.clear()

    one_free = Snapshot([pool[0], *full[1:]], waiting, NOW + 60)
    plan = engine.negotiate(one_free, policy)
    assert searches == []
    assert plan == negotiate(one_free, policy)
    assert plan.unmatched[0].detail.endswith("it needs 3 places, and the slots for it have 1, 2 short.")

    assert len(engine.negotiate(Snapshot(pool, waiting, NOW + 120), policy).matches) == 3


def test_a_pool_that_shrinks_makes_the_refusal_permanent():
    full, waiting, policy, engine = (
        [claimed(ad, "bob") for ad in slots(3)],
        queue(30),
        load_text(""),
        Negotiator(),
    )

    before, after = (engine.negotiate(Snapshot(pool, waiting, NOW), policy) for pool in (full, full[:2]))

    assert {row.permanent for row in before.unmatched} == {False}
    assert {row.permanent for row in after.unmatched} == {True}


def test_counting_names_the_reservation_that_keeps_a_gang_out():
    pool = [claimed(*slots(1, "a"), "bob"), *slots(2)]

    plan = decide(pool, [gang("Replicas = 3", "al", 99, "first"), *queue(30, "Replicas = 2")])

    assert reasons(plan)["1.0"] is Reason.RESERVED
    assert any(row.detail.endswith("reserved for first.") for row in plan.unmatched)


@pytest.mark.parametrize(("replicas", "permanent"), [(3, False), (5, True)])
def test_a_ceiling_refuses_for_ever_only_a_gang_that_exceeds_all_of_it(replicas, permanent):
    pool = [claimed(ad, "ann") for ad in slots(2, "a")] + slots(6)

    (row,) = decide(pool, [gang(f"Replicas = {replicas}")], memory=accounts(ann={"ceiling": 4})).unmatched

    assert (row.reason, row.permanent) == (Reason.CEILING, permanent)
