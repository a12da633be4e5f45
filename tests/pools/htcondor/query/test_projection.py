"""Asking for fewer attributes changes no decision."""

import pytest
from attrs import evolve

from classads.ad import ClassAd
from classads.formats.reading import read_ads
from classads.nodes import Reference, Select, walk
from negotiator import negotiate
from negotiator.pools.htcondor.query.projection import Projection
from negotiator.pools.htcondor.settings import PoolSettings
from policies.loading import load_text
from tests.cycle.test_recorded_cycles import each_cycle, recorded


def as_served(ad, names):
    """As a daemon projects: these attributes, and those of the same ad that they refer to."""
    kept, fresh = set(), set(names)
    while fresh := {name for name in fresh - kept if name in ad}:
        kept |= fresh
        nodes = (node for name in fresh for node in walk(ad.expr(name)))
        fresh = {node.key for node in nodes if isinstance(node, Reference | Select)}
    return ad.projected(sorted(kept)) if names else ad


@each_cycle
def test_a_projected_pool_is_decided_as_the_whole_one(folder):
    snapshot, policy, _ = recorded(folder)
    projection = Projection(PoolSettings(policy))
    for _ in range(3):
        projection.learn_from_slots(slots := [as_served(ad, projection.of_slots) for ad in snapshot.slots])
        projection.learn_from_jobs(jobs := [as_served(ad, projection.of_jobs) for ad in snapshot.jobs])

    for each in (policy, policy.stock()):
        assert negotiate(evolve(snapshot, slots=slots, jobs=jobs), each) == negotiate(snapshot, each)


def learnt(slot="", job="", policy=""):
    projection = Projection(PoolSettings(load_text(policy)))
    projection.learn_from_slots(read_ads(slot) or [ClassAd()])
    projection.learn_from_jobs(read_ads(job) or [ClassAd()])
    return projection


def test_what_slots_and_policy_read_of_jobs_is_significant_unless_it_is_per_job():
    projection = learnt(
        'Site = "a"\nStart = TARGET.Project == Site && Shift > 1 && TARGET.QDate < 5 && "Not Me" > Noise',
        policy="PREEMPTION_REQUIREMENTS = TARGET.Urgent && RemoteUserPrio > 1\n"
        "REMOVE_SIGNIFICANT_ATTRIBUTES = Noise",
    )

    assert projection.significant == ["project", "shift", "urgent"]
    assert {"project", "shift", "urgent", "qdate", "noise"} <= projection.of_jobs


def test_a_slots_own_resources_are_asked_for_on_both_sides():
    projection = learnt('MachineResources = "Cpus Swap FPGAs"')

    assert {"fpgas", "consumptionfpgas"} <= projection.of_slots
    assert "requestfpgas" in projection.of_jobs


@pytest.mark.parametrize("expression", ['eval(strcat("Has", Tool))', 'TARGET[strcat("Has", Tool)]'])
def test_a_computed_name_needs_whole_slots(expression):
    assert learnt(job="Requirements = TARGET.HasTool").of_slots
    assert not learnt(job=f"Requirements = {expression}").of_slots
