"""What `check` finds only with a pool."""

import pytest

from negotiator.advice.policy_check import check_against
from negotiator.model.snapshot import Snapshot
from policies.loading import load_text
from tests.cycle.scenario import NOW, claimed, jobs, pslot, slot, slots

SLOTS = [*slots(3, Rack="r1", EnteredCurrentState=NOW), claimed(slot("slot1@busy", Rack="r2"), "bob")]
JOBS = [*jobs("alice", 5, Experiment="x"), *jobs("physics.carol", 2, cluster=2, Experiment="y")]


def check(text, slot_ads=SLOTS, job_ads=JOBS):
    return check_against(load_text(text), Snapshot(slot_ads, job_ads, NOW))


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("START = HasQuantumChip", "always-undefined", "no ad has HasQuantumChip"),
        ("NEGOTIATOR_PRE_JOB_RANK = Speed * 2", "always-undefined", "always undefined"),
        ("NEGOTIATOR_POST_JOB_RANK = Rack * 2", "always-undefined", "always an error"),
        ("START = Cpus > 0 && Memory > 99999", "always-false", "the clause 'Memory > 99999' of START"),
        ('START = TARGET.Experiment == "z"', "always-false", "START is always false"),
        ('START = Rack == "r1" && Rack == "r2"', "always-false", "START is always false"),
        ('NEGOTIATOR_SLOT_CONSTRAINT = Rack == "r3"', "always-false", "NEGOTIATOR_SLOT_CONSTRAINT"),
        ('NEGOTIATOR_JOB_CONSTRAINT = Owner == "zed"', "always-false", "NEGOTIATOR_JOB_CONSTRAINT"),
        ('PREEMPTION_REQUIREMENTS = Rack == "r1"', "always-false", "PREEMPTION_REQUIREMENTS"),
        ('START = TARGET.Experimnet == "x"', "unknown-attribute", "did you mean Experiment?"),
        ("GROUP_NAMES = physics\nGROUP_QUOTA_physics = 10", "quota-sum", "add up to 10, and it has 4"),
        ("GROUP_NAMES = phisics\nGROUP_QUOTA_phisics = 1", "unknown-group", "did you mean physics?"),
    ],
)
def test_a_rule_that_cannot_work_in_this_pool(text, code, words):
    [finding] = check(text)

    assert finding.code == code
    assert words in str(finding)


@pytest.mark.parametrize(
    "text",
    [
        'START = TARGET.Experiment == "y" && Rack == "r2"',
        "START = false",
        "START = time() - EnteredCurrentState > 600",
        "START = time() - RoomFreedAt > 600",
        "PREEMPTION_REQUIREMENTS = RemoteUserPrio > 1.2 * SubmitterUserPrio",
        'RANK = TARGET.Experiment == "z"\nMAXJOBRETIREMENTTIME = 3600',
        "Fast = true\nSTARTD_ATTRS = Fast\nSTART = Fast",
    ],
)
def test_what_holds_somewhere_or_later_raises_no_alarm(text):
    assert list(map(str, check(text))) == []


def test_with_no_jobs_only_the_clauses_about_slots_are_judged():
    assert check('START = TARGET.VO =?= "cms" && Cpus > 0', job_ads=[]) == []
    assert [it.code for it in check('START = TARGET.VO =?= "cms" && Cpus > 9', job_ads=[])] == [
        "always-false"
    ]


def test_a_full_machine_is_judged_as_it_would_be_empty():
    assert check("START = Cpus >= 8", [pslot("slot1@a", 0, TotalSlotCpus=8)]) == []


def test_an_attribute_that_the_pool_has_is_not_misspelt():
    assert check("START = Memory2 > 0", slots(1, Memory2=1)) == []
