from classads.ad import ClassAd
from negotiator.model.agreement import ShadowTotals
from negotiator.model.requests import IdRange, ResourceRequest
from negotiator.model.snapshot import Snapshot
from negotiator.pools.htcondor.shadow.pairing import SETTLING_SECONDS, CycleWatcher
from negotiator.pools.htcondor.shadow.rewind import TheirCycles, grants_of, with_jobs, without_claims
from tests.cycle.scenario import STOCK, claimed, counts, decide, jobs, pslot, slot


def test_new_claims_are_undone_and_older_ones_stay():
    older = claimed(slot("slot1_1@b", 1, DynamicSlot=True), "bob")
    new = [claimed(slot("slot1@a"), "ann"), claimed(slot("slot1_2@b", 3, DynamicSlot=True), "ann")]

    before = without_claims([pslot("slot1@b", 0), older, *new], new)

    assert {ad["Name"]: (ad["State"], ad["Cpus"]) for ad in before} == {
        "slot1@a": ("Unclaimed", 1),
        "slot1@b": ("Unclaimed", 3),
        "slot1_1@b": ("Claimed", 1),
    }
    assert counts(decide(before, jobs("cy", 2), STOCK)) == {"cy": 2}


def test_started_jobs_wait_again_and_later_clusters_are_left_out():
    (sample,), started = jobs("ann"), jobs("bob", cluster=9)
    request = ResourceRequest(sample, 7, (IdRange(1, 0, 3), IdRange(2, 0, 4)))
    snapshot = Snapshot([], jobs("cy", cluster=3), 0, requests=(request,))

    before = with_jobs(snapshot, started, late={(None, 2), (None, 3)})

    assert (list(before.jobs), [it.count for it in before.requests]) == (started, [3])


def test_each_cycle_is_taken_once_when_it_has_settled():
    def ad(*starts):
        figures = {"Time": 0, "End": 1}
        times = {f"{name}{age}": at + figures[name] for age, at in enumerate(starts) for name in figures}
        return ClassAd({f"LastNegotiationCycle{name}": at for name, at in (times | {"Matches1": 5}).items()})

    watcher = CycleWatcher(since=100)
    watcher.note(ad(160, 100, 40))
    assert watcher.take(100 + SETTLING_SECONDS) is None
    assert watcher.take(160) == TheirCycles(1, 100, 101, 160, 5, saw_jobs=True)
    watcher.note(ad(160, 100, 40))
    assert watcher.take(200) == TheirCycles(1, 160, 161, None, 0, saw_jobs=False)
    assert not watcher.has_settled(300)


def test_the_verdict_goes_by_each_submitters_slots_in_each_cycle():
    ann, bob = ([(name, f"slot1_{n % 2}@{n // 2}") for n in range(20)] for name in ("ann", "bob"))
    totals = ShadowTotals().with_grants(grants_of(ann), grants_of(ann))
    assert (totals.verdict, totals.overall.both) == ("too-early", 10)
    totals = totals.with_grants(grants_of(bob), grants_of(bob))
    assert totals.verdict == "agrees"
    swapped = totals.with_grants(grants_of(ann), grants_of(bob)).with_grants(grants_of(bob), grants_of(ann))
    assert (swapped.verdict, swapped.overall.ours, swapped.overall.theirs) == ("differs", 40, 40)
