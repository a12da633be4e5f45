"""The policy's lists of who may use what, inside the cycle: for files and real pools."""

import pytest

from classads.ad import ClassAd
from negotiator.model.plan import Reason
from tests.cycle.scenario import STOCK, claimed, counts, decide, jobs, slot, slots

LISTS = """
UID_DOMAIN = example.org
GROUP_NAMES = physics, physics.hep, open
GROUP_ACCEPT_SURPLUS = true
VO_USERS_cms = ann, *@cern.example
GROUP_USERS_physics = ann
GROUP_USERS_physics.hep = ann, hal
PRIORITY_CLASS_USERS_very_urgent = ann@EXAMPLE.org
"""


def job_of(user, attributes, cluster=1):
    return jobs(user, cluster=cluster)[0].updated(ClassAd(f"[ {attributes} ]"))


def refusal(job, policy=LISTS):
    """None if the job gets one of several idle slots."""
    plan = decide(slots(4), [job], policy)
    if plan.matches:
        return None
    [waiting] = plan.unmatched
    assert waiting.reason is Reason.JOB_REQUIREMENTS
    return waiting.detail


@pytest.mark.parametrize(
    ("attributes", "knob"),
    [
        ('VO = "cms"', "VO_USERS_cms"),
        ('VO = "CMS"', "VO_USERS_cms"),
        ('VO = "mine, cms"', "VO_USERS_cms"),
        ('VO = strcat("c", "ms")', "VO_USERS_cms"),
        ('VO = "mine"; x509UserProxyVOName = "cms"', "VO_USERS_cms"),
        ('x509UserProxyFirstFQAN = "/cms/Role=production"', "VO_USERS_cms"),
        ('VO = "mine"; AcctGroup = "cms.higgs"', "VO_USERS_cms"),
        ('AcctGroup = ".cms"', "VO_USERS_cms"),
        ('AcctGroup = "open"; AccountingGroup = "cms.somebody"', "VO_USERS_cms"),
        ('AccountingGroup = "cms"', "VO_USERS_cms"),
        ('AcctGroup = "physics"', "GROUP_USERS_physics"),
        ('AccountingGroup = "Physics.somebody@other.example"', "GROUP_USERS_physics"),
        ('AccountingGroup = "physics.unlisted.somebody"', "GROUP_USERS_physics"),
        ('AccountingGroup = "physics.hep.somebody"', "GROUP_USERS_physics.hep"),
        ('AccountingGroup = strcat("physics.", MY.Owner)', "GROUP_USERS_physics"),
        ('AcctGroupUser = "physics.x"; AccountingGroup = AcctGroupUser', "GROUP_USERS_physics"),
        ('PriorityClassName = "very-urgent"', "PRIORITY_CLASS_USERS_very_urgent"),
    ],
)
def test_only_those_listed_may_name_it_in_any_attribute(attributes, knob):
    assert refusal(job_of("ann", attributes)) is None
    assert refusal(job_of("bob", attributes), LISTS.replace("_USERS_", "_UNUSED_")) is None
    for policy in (LISTS, STOCK + LISTS):
        detail = refusal(job_of("bob", attributes), policy)
        assert "bob@example.org may not use" in detail and f"see {knob} in" in detail


@pytest.mark.parametrize(
    "attributes",
    [
        'VO = ifThenElse(isUndefined(TARGET.Cpus), "mine", "cms")',
        'VO = SlotID > 0 ? "cms" : "mine"',
        'VO = time() > 0 ? "cms" : "mine"',
        'VO = { "mine", "cms" }[random(2)]',
        'VO = eval("Hidden"); Hidden = "cms"',
        'VO = split("cms")',
        'AcctGroup = SubmitterUserPrio > 0 ? "physics" : "open"; SubmitterUserPrio = 0',
        "AcctGroup = AccountingGroup",
        "PriorityClassName = MY.Owner; MY = TARGET",
    ],
)
def test_a_name_that_could_change_after_the_check_is_refused(attributes):
    assert "must be a plain string" in refusal(job_of("bob", attributes))


def test_the_nearest_list_decides_for_a_subgroup():
    assert refusal(job_of("hal", 'AccountingGroup = "physics.hep.hal"')) is None
    assert refusal(job_of("hal", 'AccountingGroup = "physics.hal"'))
    assert refusal(job_of("hal", 'AccountingGroup = "physics..hep.hal"'))
    assert refusal(job_of("bob", 'AccountingGroup = "open.bob"')) is None


def test_a_namesake_from_another_domain_is_not_listed():
    assert refusal(job_of("ann", 'VO = "cms"; User = "ann@other.example"'))
    assert refusal(job_of("bob", 'VO = "cms"; User = "bob@cern.example"')) is None


def test_a_list_that_comes_to_nothing_lets_nobody_in():
    assert refusal(job_of("ann", 'VO = "cms"'), "VO_USERS_cms = $(MISSPELT)")
    assert refusal(job_of("ann", 'VO = "cms"'), "VO_USERS_cms = *") is None


def test_a_pretender_evicts_nobody_and_holds_up_nobody():
    guest = claimed(slot("slot1@a", Rank='TARGET.VO =?= "cms"'), "gus", "9.0")
    pretender, honest = job_of("bob", 'VO = "cms"'), job_of("bob", "", cluster=2)
    assert decide([guest], [pretender], LISTS).evictions == ()
    assert len(decide([guest], [job_of("ann", 'VO = "cms"')], LISTS).evictions) == 1
    assert [match.job for match in decide(slots(2), [pretender, honest], LISTS).matches] == ["2.0"]


@pytest.mark.parametrize(
    "ads",
    [
        ['MyType = "Gang"; Roles = { [ Name = "a" ], [ Name = "b"; MinAvailable = 0; VO = "cms" ] }'],
        ['Gang = [ Name = "g"; Roles = { [ Name = "a"; VO = "cms" ] } ]'],
        [
            'GangName = "g"; GangSize = 1; JobStatus = 5; AccountingGroup = "physics.x"',
            'GangName = "g"; GangSize = 1; ProcId = 1',
        ],
    ],
    ids=["role", "inherited", "held companion"],
)
def test_one_member_keeps_out_its_whole_gang(ads):
    assert counts(decide(slots(4), [job_of("ann", ad) for ad in ads], LISTS))
    plan = decide(slots(4), [job_of("bob", ad) for ad in ads], LISTS)
    assert not plan.matches and all("may not use" in waiting.detail for waiting in plan.unmatched)
    assert plan.unmatched
