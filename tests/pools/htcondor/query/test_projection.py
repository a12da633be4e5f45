"""Asking for fewer attributes changes no decision."""

import pytest
from attrs import evolve

from classads.ad import ClassAd
from classads.formats.reading import read_ads
from negotiator import negotiate
from negotiator.cycle.slots.claims import is_unpreemptable
from negotiator.pools.htcondor.query.projection import Projection
from negotiator.pools.htcondor.settings import PoolSettings
from policies.loading import load_text
from tests.cycle.test_recorded_cycles import each_cycle, recorded
from tests.pools.htcondor.query.stand_ins import as_served


@each_cycle
def test_a_projected_pool_is_decided_as_the_whole_one(folder):
    snapshot, policy, _ = recorded(folder)
    projection = Projection(PoolSettings(policy))
    for _ in range(3):
        projection.learn_from_slots(slots := [as_served(ad, projection.of_slots) for ad in snapshot.slots])
        projection.learn_from_jobs(jobs := [as_served(ad, projection.of_jobs.names) for ad in snapshot.jobs])

    for each in (policy, policy.stock()):
        of_claims = learned_from(snapshot, each).of_claims
        read = [as_served(ad, of_claims) if is_unpreemptable(ad, each) else ad for ad in slots]
        assert negotiate(evolve(snapshot, slots=read, jobs=jobs), each) == negotiate(snapshot, each)


def learned_from(snapshot, policy):
    projection = Projection(PoolSettings(policy))
    projection.learn_from_slots(snapshot.slots)
    projection.learn_from_jobs(snapshot.jobs)
    return projection


def learned(slot="", job="", policy=""):
    projection = Projection(PoolSettings(load_text(policy)))
    projection.learn_from_slots(read_ads(slot) or [ClassAd()])
    projection.learn_from_jobs(read_ads(job) or [ClassAd()])
    return projection


def test_what_slots_and_policy_read_of_jobs_is_significant_unless_it_is_per_job():
    projection = learned(
        'Site = "a"\nStart = TARGET.Project == Site && Shift > 1 && TARGET.QDate < 5 && "Not Me" > Noise',
        policy="PREEMPTION_REQUIREMENTS = TARGET.Urgent && RemoteUserPrio > 1\n"
        "REMOVE_SIGNIFICANT_ATTRIBUTES = Noise",
    )

    asked, usual = projection.of_jobs, learned().of_jobs
    assert set(asked.significant) - set(usual.significant) == {"project", "shift", "urgent"}
    assert (asked.per_job, usual.per_job) == ({"qdate", "noise"}, set())
    assert {"project", "shift", "urgent", "qdate", "noise"} <= asked.names


def test_a_slots_own_resources_are_asked_for_on_both_sides():
    projection = learned('MachineResources = "Cpus Swap FPGAs"')

    assert {"fpgas", "consumptionfpgas"} <= projection.of_slots
    assert "requestfpgas" in projection.of_jobs.significant


@pytest.mark.parametrize("expression", ['eval(strcat("Has", Tool))', 'TARGET[strcat("Has", Tool)]'])
def test_a_computed_name_needs_whole_slots(expression):
    assert learned(job="Requirements = TARGET.HasTool").of_slots
    assert not learned(job=f"Requirements = {expression}").of_slots


def test_a_definition_in_a_nested_ad_is_no_significant_attribute():
    projection = Projection(PoolSettings(load_text("")))
    projection.learn_from_slots(
        [ClassAd("[ Gpu = [ Cores = Wanted ]; Start = A == 1 || B =?= 2 || C =!= 3 ]")]
    )

    significant = set(projection.of_jobs.significant)
    assert {"wanted", "a", "b", "c"} <= significant
    assert "cores" not in significant


def test_htcondors_rule_for_catalogs_needs_neither_single_jobs_nor_whole_slots():
    rule = 'string(TARGET[ScopeType]) == Scope && split(GlobalJobID,"#")[0] == AccessPoint'
    projection = learned(f"WithinResourceLimits = {rule}")

    assert projection.of_slots
    assert not projection.of_jobs.per_job
    assert learned('Start = split(GlobalJobID,"#")[1] == "7.0"').of_jobs.per_job == {"globaljobid"}
    assert not learned("Start = MY[Chosen]").of_slots
